"""A replay shard that belongs to this process."""

import os
import queue
import shutil
import socket
import struct
import sys
import tempfile
import threading
import weakref
from collections.abc import Iterable
from contextlib import suppress
from subprocess import PIPE, STDOUT
from typing import IO

from reprise._child import Child
from reprise.client import Client
from reprise.errors import Error, UnavailableError
from reprise.table import Table

_LISTENING, _ERROR = "listening on ", "error: "


class Server:
    """A `reprise-replay` child with these tables, or those of a YAML file. It never outlives this object or process.

    `address` is HOST:PORT, where port 0 picks a free one, or unix:PATH. By default it is a socket that only this user
    can reach. With `snapshot_dir` it starts from the latest snapshot there, and saves when it stops. `arguments`
    are further options of the program.
    """

    def __init__(
        self,
        tables: Iterable[Table] | str | os.PathLike[str] = (),
        *,
        address: str | None = None,
        snapshot_dir: str | os.PathLike[str] | None = None,
        arguments: Iterable[str] = (),
    ) -> None:
        folder = None
        if address is None:
            folder = tempfile.mkdtemp(prefix="reprise-", dir="/tmp")  # TMPDIR may be too long for a socket's name.
            address = f"unix:{folder}/replay"
        options = ["--listen", address, *arguments]
        if snapshot_dir is not None:
            options += ["--snapshot-dir", os.path.abspath(snapshot_dir)]
        if isinstance(tables, str | os.PathLike):
            options.append(os.path.abspath(tables))
            tables = ()
        self._child = Child("reprise-replay", options, stdout=PIPE, stderr=STDOUT)
        self._stop = weakref.finalize(self, _stop, self._child, folder)
        self.pid = self._child.process.pid
        self._news: queue.SimpleQueue[str] = queue.SimpleQueue()
        try:
            self.address = self._wait_until_listening(address)
            client = Client(self.address)
            for table in tables:
                client.create_table(table)
        except BaseException:
            self._child.process.kill()  # It must not save what the earlier tables have changed.
            self._stop()
            raise

    def stop(self) -> None:
        """Raises if the last snapshot cannot be saved, or if the shard had been killed."""
        owned = self._child.owned
        self._stop()
        if owned and self._child.process.returncode == 1:
            raise Error(list(iter(self._news.get, ""))[-1].removeprefix(_ERROR))
        if owned and (status := self._child.process.returncode) != 0:
            raise Error(f"reprise-replay had ended with status {status}, and saved nothing as it did")

    def wait(self) -> int:
        """Waits until it ends, and returns its exit status."""
        return self._child.process.wait()

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _wait_until_listening(self, address: str) -> str:
        threading.Thread(target=_relay, args=(self._child.process.stdout, self._news), daemon=True).start()
        # On a Unix socket it does not announce itself.
        while not (address.startswith("unix:") and _listener(address.removeprefix("unix:")) == self.pid):
            with suppress(queue.Empty):
                line = self._news.get(timeout=0.01)
                if line.startswith(_LISTENING):
                    return line.removeprefix(_LISTENING)
                raise UnavailableError(line.removeprefix(_ERROR) or f"reprise-replay ended with status {self.wait()}")
        return address


def _relay(output: IO[bytes], news: "queue.SimpleQueue[str]") -> None:
    with output:
        for line in (raw.decode(errors="replace").rstrip() for raw in output):
            if line.startswith((_LISTENING, _ERROR)):
                news.put(line)
            if not line.startswith(_LISTENING):
                print(f"[reprise-replay] {line}", file=sys.stderr)
    news.put("")


def _listener(path: str) -> int | None:
    """The id of the process that listens there."""
    with socket.socket(socket.AF_UNIX) as probe, suppress(OSError):
        probe.connect(path)
        return int(struct.unpack("3i", probe.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0])
    return None


def _stop(child: Child, folder: str | None) -> None:
    owned = child.owned
    child.stop()
    if owned and folder is not None:
        shutil.rmtree(folder, ignore_errors=True)
