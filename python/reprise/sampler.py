"""Batches from one table on any number of shards."""

import threading
import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from time import monotonic
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from reprise import table
from reprise._bridge import SLICE_SECONDS, Bridge, Reply, deadline_after
from reprise._keys import KEY, Keys, by_origin, to_keys, to_priorities
from reprise.columns import Column, unflatten
from reprise.errors import DeadlineExceededError

# How long one thread waits for a batch before it lets the others in.
_SHARED_SLICE_SECONDS = 0.02


@dataclass(frozen=True, eq=False)
class Batch:
    """The arrays are the caller's to keep and to change. Their memory is reused once no view of any is left."""

    data: dict[str, Any]  # A nest of [items, window, ...].
    extras: dict[str, Any]  # A nest of [items, ...].
    keys: Keys  # [items], to slice, mask or concatenate like any array.
    weights: NDArray[np.float32]  # [items]: importance weights, at most 1.
    probabilities: NDArray[np.float64]  # [items]: each item's chance within its shard.
    table_items: int  # On that shard.


class Sampler:
    """Made by Client.sampler. It is an endless iterator of batches, and is thread-safe."""

    def __init__(self, bridge: Bridge, opened: dict[str, Any], shards: int, batch_size: int) -> None:
        spec = opened["table"]
        self.table = table.from_spec(spec)
        self._bridge = bridge
        self._shards = shards
        self._batch_size = batch_size
        self._batch_bytes: int = opened["bytes"]
        self._data = _Layout(table.row_columns(spec), opened["columns"], (batch_size, self.table.window))
        self._extras = _Layout(table.item_columns(spec), opened["extras"], (batch_size,))
        self._weights: int = opened["weights"]
        self._turns = _Turns()
        self._released: deque[int] = deque()
        # The number of the request for a batch whose reply is not yet used, and that reply once it has been read.
        self._asked: tuple[int, Reply | None] = (0, None)

    def sample(self, timeout: float | None = None) -> Batch:
        """Waits for the next batch. DeadlineExceededError says what the shards are waiting for."""
        deadline = deadline_after(timeout)
        reply = None
        while True:
            with self._turns.take(deadline) as taken:
                if not taken:
                    break
                reply = self._collect()
                if reply is None or reply.timed_out:
                    longest = _SHARED_SLICE_SECONDS if self._turns.contended else SLICE_SECONDS
                    seconds = min(max(deadline - monotonic(), 0), longest)
                    released = [self._released.pop() for _ in range(len(self._released))]
                    self._asked = (self._bridge.requests() + 1, None)
                    reply = self._bridge.call("next", released=released, timeout=seconds)
                self._asked = (0, None)
                if not reply.timed_out or monotonic() >= deadline:
                    break
        if reply is None:
            raise DeadlineExceededError("another thread is waiting for a batch from this sampler")
        return self._to_batch(reply.checked())

    def update_priorities(self, keys: Keys, priorities: ArrayLike) -> None:
        """With prefetch it does not wait for the shards. Keys of items that are gone are ignored."""
        keys = to_keys(keys, self._shards)
        values = to_priorities(priorities, len(keys))
        with self._turns.take():
            self._collect()
            for shard, boot, chosen in by_origin(keys):
                payload = keys["item"][chosen].tobytes() + values[chosen].tobytes()
                self._bridge.call("reprioritize", payload, shard=shard, boot=boot).checked()

    def close(self) -> None:
        """Batches that it has given stay valid. Those fetched ahead, and priorities still on their way, are lost."""
        self._bridge.child.owned = False  # Stops a thread that waits in `sample`.
        with self._turns.take():
            self._bridge.close()

    def __iter__(self) -> "Sampler":
        return self

    def __next__(self) -> Batch:
        return self.sample()

    def __enter__(self) -> "Sampler":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _collect(self) -> Reply | None:
        """What came for a `sample` that Ctrl-C cut short."""
        self._bridge.check_open()
        number, reply = self._asked
        if reply is None and number == self._bridge.requests():
            reply = self._bridge.reply()
        self._asked = (0, reply)
        return reply

    def _to_batch(self, reply: Reply) -> Batch:
        memory = self._bridge.data(reply.fields["offset"], self._batch_bytes)
        weakref.finalize(memory, self._released.append, reply.fields["offset"]).atexit = False
        keys = np.empty(self._batch_size, KEY)
        keys["shard"], keys["boot"] = reply.fields["shard"], reply.fields["boot"]
        keys["item"] = np.frombuffer(reply.payload, np.uint64, self._batch_size)
        return Batch(
            self._data.view(memory),
            self._extras.view(memory),
            keys,
            np.ndarray(self._batch_size, np.float32, memory, self._weights),
            np.frombuffer(reply.payload, np.float64, offset=keys["item"].nbytes).copy(),
            reply.fields["table_items"],
        )


class _Turns:
    """A lock that a thread cannot take again ahead of one that waits, because that one holds the door."""

    def __init__(self) -> None:
        # These know their owner, so one can be released after a KeyboardInterrupt that may have come before it was won.
        self._door, self._room = threading.RLock(), threading.RLock()
        self.contended = False

    @contextmanager
    def take(self, deadline: float = np.inf) -> Iterator[bool]:
        """Gives False if the deadline passed first."""
        try:
            try:
                taken = self._acquire(self._door, deadline) and self._acquire(self._room, deadline)
            finally:
                with suppress(RuntimeError):
                    self._door.release()
            yield taken
        finally:
            with suppress(RuntimeError):
                self._room.release()

    def _acquire(self, lock: "threading.RLock", deadline: float) -> bool:
        if lock.acquire(blocking=False):
            return True
        self.contended = True
        return lock.acquire(timeout=min(max(deadline - monotonic(), 0), threading.TIMEOUT_MAX))


class _Layout:
    def __init__(self, columns: dict[str, Column], offsets: list[int], leading: tuple[int, ...]) -> None:
        self._arrays = [
            (name, leading + column.shape, column.dtype, offset)
            for (name, column), offset in zip(columns.items(), offsets, strict=True)
        ]

    def view(self, memory: NDArray[np.uint8]) -> dict[str, Any]:
        """Each array keeps `memory` alive."""
        return unflatten({name: np.ndarray(shape, dtype, memory, at) for name, shape, dtype, at in self._arrays})
