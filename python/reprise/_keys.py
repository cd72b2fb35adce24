"""Items' keys and priorities, as callers give them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from reprise.columns import Column, convert
from reprise.errors import InvalidArgumentError

# `shard` counts within the client's addresses, and `boot` names one life of the table there.
KEY = np.dtype([("shard", np.int64), ("boot", np.uint64), ("item", np.uint64)])
MAX_PRIORITY = float(np.finfo(np.float32).max)

Keys = NDArray[np.void]


def to_keys(keys: Any, shards: int) -> Keys:
    array = np.asarray(keys).reshape(-1)
    if array.size == 0:
        return np.empty(0, KEY)
    if array.dtype != KEY:
        raise InvalidArgumentError(f"expected keys taken from Batch.keys, received {array.dtype}")
    if not 0 <= array["shard"].min() <= array["shard"].max() < shards:
        raise InvalidArgumentError(f"these keys are not from this client's {shards} shards")
    return array


def to_priorities(priorities: ArrayLike, count: int) -> NDArray[np.float32]:
    """Checked here as well as by the shard, so that a bad one fails its own call and nothing of that call is sent."""
    array = convert("priorities", Column(np.float64), priorities, (count,))
    if count > 0 and not (array.min() >= 0 and float(array.max()) <= MAX_PRIORITY):
        raise bad_priority(next(each for each in array.tolist() if not 0 <= each <= MAX_PRIORITY))
    return array.astype(np.float32, copy=False)


def bad_priority(priority: float) -> InvalidArgumentError:
    return InvalidArgumentError(f"a priority must be finite and not negative, but is {priority}")


def by_origin(keys: Keys) -> Iterator[tuple[int, int, NDArray[np.bool_]]]:
    """Each shard and boot, and which keys have them."""
    left = np.ones(len(keys), np.bool_)
    while left.any():
        shard, boot, _ = keys[left.argmax()]
        chosen = (keys["shard"] == shard) & (keys["boot"] == boot)
        left &= ~chosen
        yield int(shard), int(boot), chosen
