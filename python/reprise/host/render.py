"""What `reprise eval --render` shows."""

import io
import reprlib
from typing import Any

import numpy as np

from reprise.host.errors import UsageError
from reprise.v1.environment_pb2 import Rendering

# Neither needs a display.
_MODES = ("rgb_array", "ansi")


def choose_mode(env: Any) -> str | None:
    """The render mode to make it with, or None if it should stay as it is."""
    offered = _metadata(env).get("render_modes")
    if not offered or getattr(env, "render_mode", None) is not None:
        return None
    for mode in _MODES:
        if mode in offered:
            return mode
    raise UsageError(f"it cannot be rendered: that takes the mode rgb_array or ansi, but it offers {list(offered)}")


def to_rendering(drawn: Any, env: Any) -> Rendering:
    if isinstance(drawn, io.StringIO):
        drawn = drawn.getvalue()
    if drawn is None:  # It has shown itself.
        return Rendering()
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


def _metadata(env: Any) -> dict[str, Any]:
    return getattr(env, "metadata", None) or {}
