"""env.grey and env.resize, in the integer arithmetic of actor/envs/resizer.cc, so that every level is the same."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from reprise.policy.description import Preprocessing

_LEAST_SIDE = 16
_MOST_CHANNELS = 4
_LUMA = np.array([19595, 38470, 7470], np.uint32)


def preprocess(frames: NDArray[Any], how: Preprocessing) -> NDArray[Any]:
    """[B, ...]. What is not pixels comes back as it is."""
    shape = frames.shape[1:]
    if frames.dtype != np.uint8 or len(shape) not in (2, 3):
        return frames
    channels_first = len(shape) == 3 and shape[0] <= _MOST_CHANNELS
    x: NDArray[Any] = np.moveaxis(frames, 1, -1) if channels_first else frames.reshape(*frames.shape[:3], -1)
    _, height, width, channels = x.shape
    if min(height, width) < _LEAST_SIDE or channels > _MOST_CHANNELS:
        return frames
    to_height, to_width = how["resize"] or (height, width)
    to_grey = how["grey"] and channels == 3

    rows, weights = _filter(height, to_height)
    x = (((x[:, rows].astype(np.uint32) << 8) * weights[:, :, None, None]) >> 16).sum(2, dtype=np.uint32)
    if to_grey:
        x = ((x * _LUMA) >> 16).sum(3, dtype=np.uint32, keepdims=True)
    columns, weights = _filter(width, to_width)
    sums = (x[:, :, columns] * weights[:, :, None]).sum(3, dtype=np.uint32)
    levels: NDArray[np.uint8] = ((sums + (1 << 23)) >> 24).astype(np.uint8)
    if to_grey or len(shape) == 2:
        return levels[..., 0]
    return np.moveaxis(levels, -1, 1) if channels_first else levels


def _filter(size: int, to: int) -> tuple[NDArray[np.int64], NDArray[np.uint32]]:
    """[to, taps]: the inputs that each output covers, and their shares of it in 65,535ths."""
    starts = np.arange(to)[:, None] * size
    edges = starts // to + np.arange(size // to + 3)
    covered = np.clip(edges * to - starts, 0, size) * 65535 // size
    return np.minimum(edges[:, :-1], size - 1), np.diff(covered).astype(np.uint32)
