import json
import os
import subprocess
import time
from pathlib import Path

import pytest

BIN = Path(os.environ["REPRISE_BIN"])
EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result


class Workspace:
    """A working directory in which to type commands. It knows every process that they start."""

    def __init__(self, path):
        self.path = path
        self.run = path / "run"
        self.started = []

    def start(self, *arguments, program="reprise", **options):
        environment = {**os.environ, "REPRISE_TEST_WORKSPACE": str(self.path)}
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
        command = [BIN / program, *map(str, arguments)]
        self.started.append(subprocess.Popen(command, cwd=self.path, env=environment, **options))
        return self.started[-1]

    def call(self, *arguments, code=0):
        process = self.start(*arguments)
        out, err = process.communicate(timeout=280)
        assert process.returncode == code, err
        return subprocess.CompletedProcess(arguments, code, out, err)

    def train(self, *arguments, run="run"):
        self.call("train", "--run-dir", run, *arguments)
        return json.loads((self.path / run / "summary.json").read_text())

    def start_training(self, *arguments):
        """Returns once it has made updates."""
        process = self.start("train", "--run-dir", "run", *arguments)
        wait_for(lambda: any(line["updates"] > 0 for line in self.lines("metrics.jsonl")))
        return process

    def evaluate(self, *arguments, run="run"):
        return json.loads(self.call("eval", run, "--json", *arguments).stdout)

    def refusal(self, *arguments):
        """The one error of a command that fails."""
        err = self.call(*arguments, code=1).stderr
        assert err.count("error: ") == 1, err
        return err[err.index("error: ") :]

    def lines(self, name):
        path = self.run / name
        return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []

    def files(self):
        """The run's contents, apart from its logs and its shards' snapshots."""
        files = (path for path in self.run.rglob("*") if path.is_file())
        return {path: path.read_bytes() for path in files if not path.parent.name.startswith(("logs", "shard-"))}

    def processes(self):
        """Each live process's arguments, by its id."""
        found = {}
        for folder in Path("/proc").glob("[0-9]*"):
            try:
                if f"REPRISE_TEST_WORKSPACE={self.path}\0".encode() in (folder / "environ").read_bytes():
                    found[int(folder.name)] = (folder / "cmdline").read_text().split("\0")
            except OSError:
                continue
        return found


@pytest.fixture
def workspace(tmp_path):
    workspace = Workspace(tmp_path)
    yield workspace
    for process in workspace.started:
        process.kill()
        process.communicate()
    wait_for(lambda: not workspace.processes())
