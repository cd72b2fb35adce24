"""Steps and items, into tables on any number of shards."""

import operator
import threading
import warnings
import weakref
from collections import Counter
from contextlib import suppress
from math import isinf
from time import monotonic
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from reprise import table
from reprise._bridge import Bridge, slices
from reprise._keys import MAX_PRIORITY, bad_priority, to_priorities
from reprise.columns import Column, Nest, convert, match
from reprise.errors import DeadlineExceededError, Error, FailedPreconditionError, InvalidArgumentError

# As in replay_server/binding/shared_writer.h.
_STEP, _END_EPISODE, _NO_PRIORITY = -1, -2, -1.0
_BUFFER_SECONDS = 0.005
_EPISODE_END_SECONDS = 0.05
_UNCLOSED_SECONDS = 2.0
_INTEGERS = (int, bool, np.int32, np.int64)
# By the kind of a column: what a memoryview of it takes as `convert` would.
_SCALAR_TYPES = {"b": (bool,), "i": _INTEGERS, "u": _INTEGERS, "f": (float, np.float64, np.float32, *_INTEGERS)}


class Writer:
    """Made by Client.writer. It is not thread-safe.

    Each stream, named by any integer, holds one episode at a time. Steps are buffered and sent by a later call, so
    `flush` before waiting for them. A call waits while a limiter holds the writer back.
    """

    def __init__(self, bridge: Bridge, opened: dict[str, Any]) -> None:
        self._bridge = bridge
        specs = opened["tables"]
        self.tables = [table.from_spec(spec) for spec in specs]
        # Lost because their shard restarted before it had acknowledged them.
        self.dropped_items = self._reported_drops = 0
        self._slots: int = opened["slots"]
        memory = bridge.data(0, opened["bytes"])

        def view(column: Column, offset: int) -> NDArray[Any]:
            return np.ndarray((self._slots, *column.shape), column.dtype, memory, offset)

        self._columns = table.row_columns(specs[0])
        self._arrays = {name: view(column, opened["columns"][name]) for name, column in self._columns.items()}
        self._extras = [table.item_columns(spec) for spec in specs]
        self._extra_arrays = [
            {name: view(column, offsets[name]) for name, column in columns.items()}
            for columns, offsets in zip(self._extras, opened["extras"], strict=True)
        ]
        self._actions = view(Column(np.int32), opened["actions"])
        self._streams = view(Column(np.int64), opened["streams"])
        self._priorities = view(Column(np.float32), opened["priorities"])
        # For single values, a memoryview is three times as fast as an array, and refuses integers that do not fit.
        self._labels: tuple[Any, Any, Any] = (self._actions.data, self._streams.data, self._priorities.data)
        self._fast: list[tuple[str, Any, tuple[type, ...], tuple[int, ...], np.dtype[Any]]] = [
            (name, array, (), array.shape[1:], array.dtype)
            if array.ndim > 1
            else (name, array.data, (array.dtype.type, *_SCALAR_TYPES[array.dtype.kind]), (), array.dtype)
            for name, array in self._arrays.items()
        ]
        # A memoryview turns a float that is too large into infinity.
        self._narrow = [(name, view) for name, view, _, shape, dtype in self._fast if dtype == np.float32 and not shape]
        self._is_flat = not any("/" in name for name in self._columns)

        self._episode_steps: Counter[int] = Counter()
        # Slots count from the start. Those before _posted are the bridge's, and those before _limit may be filled.
        self._written = self._posted = self._flushed = 0
        self._limit = self._slots // 2
        self._due = 0.0
        # The timer's thread shares the bridge. It posts slots early, and changes none of the counts.
        self._lock = threading.RLock()
        self._timer: threading.Timer | None = None
        # At exit it runs before the bridge's and the server's. It also keeps the bridge out of a collected cycle.
        weakref.finalize(self, _close_if_alive, weakref.ref(self), bridge)

    def append(
        self, step: Nest, *, priority: float | None = None, stream: SupportsIndex = 0, timeout: float | None = None
    ) -> None:
        """Adds one step. An item that ends at it gets `priority`, or else the table's greatest."""
        slot = self._claim(timeout)
        if not (self._is_flat and type(step) is dict and step.keys() == self._columns.keys()):
            step = match(self._columns, step)
        for name, target, scalar_types, shape, dtype in self._fast:
            value = step[name]
            kind = type(value)
            if kind in scalar_types or (kind is np.ndarray and shape and value.shape == shape and value.dtype == dtype):
                try:
                    target[slot] = value
                    continue
                except (ValueError, OverflowError):
                    pass
            self._arrays[name][slot] = convert(name, self._columns[name], value)
        for name, target in self._narrow:
            if isinf(target[slot]):
                convert(name, self._columns[name], step[name])
        stream = operator.index(stream)
        self._commit(slot, _STEP, stream, priority)
        self._episode_steps[stream] += 1

    def extend(
        self, steps: Nest, *, priorities: ArrayLike | None = None, stream: ArrayLike = 0, timeout: float | None = None
    ) -> None:
        """Appends each step along the arrays' first axis. `stream` is one integer, or one for each step."""
        leaves = match(self._columns, steps)
        name = next(iter(self._columns))
        try:
            count = len(leaves[name])
        except TypeError:
            raise InvalidArgumentError(f"column '{name}' needs a first axis of steps") from None
        arrays = [(self._arrays[name], convert(name, self._columns[name], leaves[name], (count,))) for name in leaves]
        if priorities is not None:
            arrays.append((self._priorities, to_priorities(priorities, count)))
        streams = convert("stream", Column(np.int64), stream, (count,) if np.ndim(stream) else ())
        deadline = None if timeout is None else monotonic() + timeout
        done = 0
        while done < count:
            try:
                slot = self._claim(None if deadline is None else max(deadline - monotonic(), 0))
            except DeadlineExceededError as error:
                error.steps_taken = done
                raise
            size = min(count - done, self._limit - self._written, self._slots - slot)
            source, target = slice(done, done + size), slice(slot, slot + size)
            self._actions[target], self._priorities[target] = _STEP, _NO_PRIORITY
            self._streams[target] = streams[source] if streams.ndim else streams
            for array, values in arrays:
                array[target] = values[source]
            self._written += size
            self._episode_steps.update(streams[source].tolist() if streams.ndim else {int(streams): size})
            done += size
        if count > 0 and monotonic() >= self._due:
            self._send_if_ready()

    def add_item(
        self,
        table: str | None = None,
        *,
        priority: float | None = None,
        extras: Nest | None = None,
        stream: SupportsIndex = 0,
        timeout: float | None = None,
    ) -> None:
        """Adds an item over the stream's latest steps, by default to the writer's first table."""
        names = [each.name for each in self.tables]
        if table is not None and table not in names:
            raise InvalidArgumentError(f"this writer's tables are {names}, not {table!r}")
        index = 0 if table is None else names.index(table)
        if (steps := self.episode_steps(stream)) < (window := self.tables[index].window):
            raise FailedPreconditionError(f"an item of '{names[index]}' needs {window} steps, but there are {steps}")
        slot = self._claim(timeout)
        for name, value in match(self._extras[index], extras or {}).items():
            self._extra_arrays[index][name][slot] = convert(name, self._extras[index][name], value)
        self._commit(slot, index, operator.index(stream), priority)

    def end_episode(self, stream: SupportsIndex = 0, *, timeout: float | None = None) -> None:
        """No item spans this point. The episode is sent soon, even if no other call follows."""
        stream = operator.index(stream)
        self._commit(self._claim(timeout), _END_EPISODE, stream, None)
        self._episode_steps.pop(stream, 0)
        if self._timer is None and self._posted < self._written:  # Sending each at once would slow short episodes.
            self._timer = timer = threading.Timer(_EPISODE_END_SECONDS, self._send_leftovers)
            timer.daemon = True
            timer.start()

    def episode_steps(self, stream: SupportsIndex = 0) -> int:
        return self._episode_steps[operator.index(stream)]

    def flush(self, timeout: float | None = None) -> None:
        """Returns once every item is stored, and warns if a restart has dropped any."""
        self._flush(timeout, last=False)

    def close(self, timeout: float | None = None) -> None:
        """Flushes, and is closed even if that fails."""
        try:
            if self._bridge.child.owned:
                self._flush(timeout, last=True)
        finally:
            self._close_bridge()

    def __enter__(self) -> "Writer":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.close()
        else:  # A flush could wait for ever.
            self._close_bridge()

    def __del__(self) -> None:
        if self._bridge.child.owned and self._flushed < self._written:
            try:
                self.close(_UNCLOSED_SECONDS)
            except Error as error:
                warnings.warn(f"a writer that was never closed lost steps: {error}", RuntimeWarning, stacklevel=1)

    def _close_bridge(self) -> None:
        if not self._bridge.child.owned:  # A fork may have copied the lock while it was held.
            self._bridge.close()
            return
        with self._lock:
            self._bridge.close()

    def _send_leftovers(self) -> None:
        with self._lock, suppress(Error):  # The next call raises it.
            self._timer = None
            if self._posted < self._written:
                self._bridge.call("write", end=self._written, timeout=0)

    def _claim(self, timeout: float | None) -> int:
        """The next slot, once it is free."""
        if self._written >= self._limit or not self._bridge.child.owned:
            self._bridge.check_open()
            with self._lock:
                self._wait_for_room(timeout)
                self._send()
        return self._written % self._slots

    def _commit(self, slot: int, action: int, stream: int, priority: float | None) -> None:
        if priority is not None and not 0 <= float(priority) <= MAX_PRIORITY:
            raise bad_priority(priority)
        actions, streams, priorities = self._labels
        actions[slot] = action
        streams[slot] = stream
        priorities[slot] = _NO_PRIORITY if priority is None else priority
        self._written += 1
        if monotonic() >= self._due:
            self._send_if_ready()

    def _send_if_ready(self) -> None:
        with self._lock:
            if self._bridge.answered() and "code" not in self._bridge.reply().fields:
                self._send()
            else:
                self._limit = self._written  # So the next call waits, or raises.

    def _send(self) -> None:
        self._bridge.post("write", end=self._written, timeout=0)
        self._posted = self._written
        self._limit = self._posted + self._slots // 2
        self._due = monotonic() + _BUFFER_SECONDS

    def _wait_for_room(self, timeout: float | None) -> None:
        reply = self._bridge.reply()
        for seconds in slices(timeout):
            if not reply.timed_out:
                break
            reply = self._bridge.call("write", end=self._posted, timeout=seconds)
        self.dropped_items = reply.checked().fields.get("dropped_items", 0)

    def _flush(self, timeout: float | None, last: bool) -> None:
        self._limit = self._written  # If it times out, the next call waits rather than pile more on.
        self._bridge.check_open()
        for seconds in slices(timeout):
            with self._lock:
                reply = self._bridge.call("write", end=self._written, timeout=seconds, flush=True, last=last)
            if not reply.timed_out:
                break
        self.dropped_items = reply.checked().fields["dropped_items"]
        self._posted = self._flushed = self._written
        self._limit = self._posted + self._slots // 2
        dropped, self._reported_drops = self.dropped_items - self._reported_drops, self.dropped_items
        if dropped:
            warnings.warn(f"{dropped} items were dropped because their shard restarted", RuntimeWarning, stacklevel=3)


def _close_if_alive(reference: "weakref.ref[Writer]", _: Bridge) -> None:
    if (writer := reference()) is not None:
        writer.__del__()
