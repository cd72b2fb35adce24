"""Reprise's programs as child processes that end with this one."""

import fcntl
import os
import shutil
import signal
import subprocess
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from reprise.errors import NotFoundError

_BIN = Path(__file__).resolve().parents[2] / "bin"
_children: "weakref.WeakSet[Child]" = weakref.WeakSet()


class Child:
    """Gets SIGTERM when this process ends, however it ends. Ctrl-C at the terminal does not reach it."""

    def __init__(self, program: str, arguments: Sequence[str], pass_fds: Sequence[int] = (), **options: Any) -> None:
        path = shutil.which(program, path=os.pathsep.join([str(_BIN), *os.get_exec_path()]))
        if path is None:
            raise NotFoundError(f"{program} is neither in {_BIN} nor on PATH; `./run install PYTHON` builds it")
        # The kernel signals the owner of a pipe's reading end when the writing end closes. PR_SET_PDEATHSIG would fire
        # as soon as the starting thread ends.
        theirs, self._tether = os.pipe()
        try:
            self.process: subprocess.Popen[bytes] = subprocess.Popen(
                [path, *arguments],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs, *pass_fds],
                start_new_session=True,
                **options,
            )
            fcntl.fcntl(theirs, fcntl.F_SETOWN, self.process.pid)
            fcntl.fcntl(theirs, fcntl.F_SETSIG, signal.SIGTERM)
            fcntl.fcntl(theirs, fcntl.F_SETFL, os.O_ASYNC)
        except BaseException:
            os.close(self._tether)
            raise
        finally:
            os.close(theirs)
        # False once it is stopped, and in a forked copy of this process.
        self.owned = True
        self._stop = weakref.finalize(self, _stop, self.process, self._tether)
        _children.add(self)

    def stop(self) -> None:
        """Sends SIGTERM, and waits."""
        self.owned = False
        self._stop()

    def _disown(self) -> None:
        self.owned = False
        if self._stop.detach():
            os.close(self._tether)


def _stop(process: "subprocess.Popen[bytes]", tether: int) -> None:
    try:
        process.terminate()
        process.wait()
    finally:
        os.close(tether)


def _disown_all() -> None:
    for child in _children:
        child._disown()


os.register_at_fork(after_in_child=_disown_all)
