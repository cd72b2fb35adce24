"""What the user is told when something goes wrong in a host."""

import traceback
from pathlib import Path

_HOST_FOLDER = Path(__file__).parent
_MAX_CHARACTERS = 20_000


class UsageError(Exception):
    """A mistake that its message explains in full, so it is shown without a traceback."""


def describe(error: BaseException) -> str:
    """The message of a UsageError, and otherwise the traceback without the host's and the importer's frames."""
    if isinstance(error, UsageError):
        text = str(error)
    else:
        report = traceback.TracebackException.from_exception(error)
        report.stack[:] = [
            frame
            for frame in report.stack
            if Path(frame.filename).parent != _HOST_FOLDER and "importlib" not in frame.filename
        ]
        text = ("\n" if report.stack else "") + "".join(report.format()).rstrip()
    if len(text) > _MAX_CHARACTERS:
        text = f"{text[: _MAX_CHARACTERS // 2]}\n...\n{text[-_MAX_CHARACTERS // 2 :]}"
    return text.encode(errors="backslashreplace").decode()
