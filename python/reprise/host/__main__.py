"""Started by an actor as `python -m reprise.host TASK_FILE`."""

import os
import signal
import sys
import threading
import time
from pathlib import Path

_ORPHAN_GRACE_SECONDS = 3


def _end_with_parent(parent: int) -> None:
    """The actor's death sends SIGTERM. This covers an environment that is stuck, or that hangs while it closes."""
    while os.getppid() == parent:
        time.sleep(1)
    time.sleep(_ORPHAN_GRACE_SECONDS)
    # In the foreground, the process group is the terminal's job and not this host's own.
    os.kill(0 if os.getpgrp() == os.getpid() else os.getpid(), signal.SIGKILL)


def main() -> int:
    threading.Thread(target=_end_with_parent, args=(os.getppid(),), daemon=True).start()
    try:
        from reprise.host.serve import serve
    except Exception as error:  # Such as a missing package, or a protobuf that is too old.
        print(f"{sys.executable}: {error}", file=sys.stderr)
        return os.EX_UNAVAILABLE
    serve(Path(sys.argv.pop()).read_bytes())  # Popped, as some environments parse the command line.
    return os.EX_OK


if __name__ == "__main__":
    sys.exit(main())
