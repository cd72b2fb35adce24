"""The C++ replay client, in a `reprise-bridge` process. replay_server/binding/channel.h describes the shared memory."""

import ctypes
import json
import mmap
import os
import select
import socket
import struct
import time
import weakref
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from reprise import errors
from reprise._child import Child

_REQUEST, _REPLY, _DATA, _END = 0, 1 << 28, 1 << 29, 1 << 40
_NUMBER = struct.Struct("q")
_SIZES = struct.Struct("qq")
_HEADER_BYTES = _NUMBER.size + _SIZES.size
# The longest that one request waits, so that the next is not held up for long after Ctrl-C.
SLICE_SECONDS = 0.25

_ERRORS: dict[str, type[errors.Error]] = {
    "INVALID_ARGUMENT": errors.InvalidArgumentError,
    "NOT_FOUND": errors.NotFoundError,
    "FAILED_PRECONDITION": errors.FailedPreconditionError,
    "RESOURCE_EXHAUSTED": errors.ResourceExhaustedError,
    "DEADLINE_EXCEEDED": errors.DeadlineExceededError,
    "UNAVAILABLE": errors.UnavailableError,
    "CANCELLED": errors.UnavailableError,
    "DATA_LOSS": errors.DataLossError,
}


class Reply(NamedTuple):
    fields: dict[str, Any]
    payload: bytes

    @property
    def timed_out(self) -> bool:
        return self.fields.get("code") == "DEADLINE_EXCEEDED"

    def checked(self) -> "Reply":
        if "code" in self.fields:
            raise _ERRORS.get(self.fields["code"], errors.Error)(self.fields["message"])
        return self


def deadline_after(timeout: float | None) -> float:
    if timeout is not None and not timeout >= 0:
        raise errors.InvalidArgumentError(f"a timeout must be None or not negative, but is {timeout}")
    return time.monotonic() + (np.inf if timeout is None else timeout)


def slices(timeout: float | None) -> Iterator[float]:
    """The timeouts of requests that add up to `timeout`. There is at least one."""
    deadline = deadline_after(timeout)
    while (left := deadline - time.monotonic()) > SLICE_SECONDS:
        yield SLICE_SECONDS
    yield max(left, 0)


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    raise errors.InvalidArgumentError(f"expected a number or text, received {value!r}")


_encode = json.JSONEncoder(allow_nan=False, default=_plain).encode


class Bridge:
    """One request at a time. Its state is all in the shared memory, so KeyboardInterrupt may come at any point."""

    def __init__(self) -> None:
        self._file = _memory_file()
        self._bell, theirs = socket.socketpair()
        self._release = weakref.finalize(self, _release, self._file, self._bell)
        with theirs:
            os.ftruncate(self._file, _END)  # Only the pages that are touched exist.
            self._messages = mmap.mmap(self._file, _DATA)
            descriptors = [theirs.fileno(), self._file]
            self.child = Child("reprise-bridge", list(map(str, descriptors)), descriptors)
        self._poll = select.poll()
        self._poll.register(self._bell, select.POLLIN)
        self._rung = 0
        self._data = memoryview(b"")

    def close(self) -> None:
        self.child.stop()
        self._release()
        self._data = memoryview(b"")
        self._messages.close()

    def check_open(self) -> None:
        if not self.child.owned:
            raise errors.FailedPreconditionError("this writer or sampler is closed, or was made by another process")

    def call(self, name: str, payload: bytes = b"", /, **fields: Any) -> Reply:
        self.post(name, payload, **fields)
        return self.reply()

    def post(self, name: str, payload: bytes = b"", /, **fields: Any) -> None:
        """Waits only for the request before it, whose reply is then gone."""
        try:
            text = _encode({"call": name, **fields}).encode()
        except ValueError as error:
            raise errors.InvalidArgumentError(str(error)) from None
        end = _HEADER_BYTES + len(text) + len(payload)
        if end > _REPLY:
            raise errors.ResourceExhaustedError(f"a request is at most {_REPLY} bytes, but this one has {end}")
        self.wait()
        self._messages[_NUMBER.size : end] = _SIZES.pack(len(text), len(payload)) + text + payload
        self._messages[: _NUMBER.size] = _NUMBER.pack(self.requests() + 1)
        self._ring()

    def requests(self) -> int:
        """How many have been posted."""
        return int(_NUMBER.unpack_from(self._messages, _REQUEST)[0])

    def answered(self) -> bool:
        return bool(_NUMBER.unpack_from(self._messages, _REPLY)[0] == self.requests())

    def wait(self) -> None:
        self.check_open()
        if self._rung != self.requests():
            self._ring()
        while not self.answered():
            self._poll.poll()
            try:
                alive = bool(self._bell.recv(4096))
            except ConnectionError:
                alive = False
            if not alive:
                raise self._ended()

    def reply(self) -> Reply:
        """To the latest request."""
        self.wait()
        text_bytes, payload_bytes = _SIZES.unpack_from(self._messages, _REPLY + _NUMBER.size)
        text = _REPLY + _HEADER_BYTES
        payload = text + text_bytes
        fields = json.loads(self._messages[text:payload].decode(errors="replace"))
        return Reply(fields, self._messages[payload : payload + payload_bytes])

    def data(self, offset: int, size: int) -> NDArray[np.uint8]:
        """Bytes of the data area, which outlive the bridge."""
        if offset + size > len(self._data):  # Each mapping holds a file descriptor, so there must be few.
            self._data = memoryview(mmap.mmap(self._file, min(4 * (offset + size), _END - _DATA), offset=_DATA))
        return np.frombuffer(self._data, np.uint8, size, offset)

    def _ring(self) -> None:
        try:
            self._bell.send(b"\0", socket.MSG_NOSIGNAL)
        except ConnectionError:
            raise self._ended() from None
        self._rung = self.requests()

    def _ended(self) -> errors.Error:
        return errors.Error(f"reprise-bridge ended with status {self.child.process.wait()}")


def _memory_file() -> int:
    """conda's Python has no os.memfd_create."""
    close_on_exec = 1
    file: int = ctypes.CDLL(None, use_errno=True).memfd_create(b"reprise-bridge", close_on_exec)
    if file < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return file


def _release(file: int, bell: socket.socket) -> None:
    os.close(file)
    bell.close()
