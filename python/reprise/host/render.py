"""What `reprise eval --render` shows."""

import io
import reprlib
from contextlib import redirect_stdout
from typing import Any

import numpy as np

from reprise.host.errors import UsageError
from reprise.v1.environment_pb2 import Rendering

# Neither needs a display.
_MODES = ("rgb_array", "ansi")


def choose_mode(env: Any) -> str | None:
    """The render mode to make it with, or None if it should stay as it is."""
    if getattr(env, "render_mode", None) is not None:
        return None
    return next((mode for mode in _MODES if mode in _offered(env)), None)


def draw(env: Any) -> Any:
    """What `render` returns, or else what it prints."""
    # Only for this call, as an environment in that mode also renders by itself at each step.
    as_for_human = getattr(env, "render_mode", "") is None and "human" in _offered(env)
    if as_for_human:
        env.unwrapped.render_mode = "human"
    try:
        with redirect_stdout(io.StringIO()) as printed:
            drawn = env.render()
    except NotImplementedError:
        raise UsageError("it cannot be rendered: it does not implement render()") from None
    except Exception as error:
        if not as_for_human:
            raise
        raise UsageError(f"it has no render mode rgb_array or ansi, and its human mode failed: {error}") from None
    if as_for_human:
        env.unwrapped.render_mode = None
    return printed.getvalue() if drawn is None or isinstance(drawn, bool) else drawn


def to_rendering(drawn: Any, env: Any) -> Rendering:
    if isinstance(drawn, io.StringIO):
        drawn = drawn.getvalue()
    if isinstance(drawn, str):
        return Rendering(text=drawn.encode(errors="replace").decode())
    picture = np.asarray(drawn)
    if picture.ndim == 2:
        picture = picture[..., None]
    if picture.ndim != 3 or picture.shape[2] not in (1, 3, 4) or picture.dtype.kind not in "iuf":
        raise UsageError(f"render() must return text or a [height, width, 3] picture, but gave {reprlib.repr(drawn)}")
    if picture.dtype != np.uint8:
        picture = np.clip(picture * 255 if picture.dtype.kind == "f" and picture.max() <= 1 else picture, 0, 255)
    height, width, _ = picture.shape
    pixels = np.broadcast_to(picture[..., :3], (height, width, 3)).astype(np.uint8).tobytes()
    return Rendering(pixels=pixels, height=height, width=width, frames_per_second=_metadata(env).get("render_fps") or 0)


def _offered(env: Any) -> Any:
    return _metadata(env).get("render_modes") or ()


def _metadata(env: Any) -> dict[str, Any]:
    return getattr(env, "metadata", None) or {}
