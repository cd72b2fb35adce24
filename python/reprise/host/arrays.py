"""Checks and converts the numbers that an environment returns.

Only what bytes cannot show is checked here: shapes, and numbers that a type cannot hold. The actor checks the rest.
"""

import reprlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reprise.host.errors import UsageError


def as_numbers(value: Any, name: str) -> NDArray[Any]:
    try:
        array = np.asarray(value)
        if array.dtype.kind in "biuf":
            return array
    except ValueError:  # It is ragged.
        pass
    raise UsageError(f"expected numbers for '{name}', received {reprlib.repr(value)}")


def as_reward(reward: Any) -> float:
    array = as_numbers(reward, "reward")
    expect_shape(array.squeeze(), (), "reward")
    return float(array.item())


def expect_shape(array: NDArray[Any], shape: tuple[int, ...], name: str) -> None:
    if array.shape != shape:
        raise UsageError(f"expected '{name}' of shape {list(shape)}, received {list(array.shape)}")


def convert(array: NDArray[Any], dtype: np.dtype[Any], name: str) -> NDArray[Any]:
    if dtype.kind == "f" or array.dtype == dtype:
        return array.astype(dtype, copy=False)
    if array.dtype.kind != "f" or np.isfinite(array).all():
        converted = array.astype(dtype)
        if not np.count_nonzero(converted != array):
            return converted
    raise UsageError(f"'{name}' has values that {dtype.name} cannot hold: {reprlib.repr(array.tolist())}")
