"""What the user is told when something goes wrong in a host."""

import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_HOST_FOLDER = Path(__file__).parent
_MAX_CHARACTERS = 20_000
# What to install for the modules that well-known environments import.
_PACKAGES = {name: name for name in ("lbforaging", "minigrid", "mpe2", "pettingzoo", "popgym")} | {
    "ale_py": "ale-py",
    "chess": "'pettingzoo[classic]'",
    "dm_env": "dm-env",
    "open_spiel": "open-spiel",
    "pygame": "pygame-ce",
    "pymunk": "'pettingzoo[butterfly]'",
    "pyspiel": "open-spiel",
    "rlcard": "'pettingzoo[classic]'",
    "shimmy": "'pettingzoo[classic]'",
}


class UsageError(Exception):
    """A mistake that its message explains in full, so it is shown without a traceback."""


def name_agent(name: str | None, error: UsageError) -> UsageError:
    return error if name is None else UsageError(f"agent '{name}': {error}")


@contextmanager
def blame(agent: str | None) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise name_agent(agent, error) from None


def how_to_install(module: str) -> str:
    command = os.environ.get("REPRISE_COMMAND", f"{sys.executable} -m") + " pip install"
    if module in _PACKAGES:
        return f"Install it with: {command} {_PACKAGES[module]}"
    return f"To add a package: {command} PACKAGE"


def describe(error: BaseException, *, whole: bool = False) -> str:
    """The message of a UsageError, or else the traceback. Only a whole one has the host's and the importer's frames."""
    if isinstance(error, UsageError):
        text = str(error)
    else:
        report = traceback.TracebackException.from_exception(error)
        report.stack[:] = [
            frame
            for frame in report.stack
            if whole or not (Path(frame.filename).is_relative_to(_HOST_FOLDER) or "importlib" in frame.filename)
        ]
        text = ("\n" if report.stack else "") + "".join(report.format()).rstrip()
        if isinstance(error, ModuleNotFoundError) and error.name in _PACKAGES:
            text += f". {how_to_install(error.name)}"
    if len(text) > _MAX_CHARACTERS:
        text = f"{text[: _MAX_CHARACTERS // 2]}\n...\n{text[-_MAX_CHARACTERS // 2 :]}"
    return text.encode(errors="backslashreplace").decode()
