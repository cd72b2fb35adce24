import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import numpy as np
import pytest

import reprise

ROOT = Path(__file__).resolve().parents[2]
NUMBER = {"n": reprise.Column(np.int64)}


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


def queue(name="t", columns=NUMBER, **settings):
    return reprise.Table(name, columns, selector="fifo", **settings)


def drain(client, table="t"):
    """Every item of a queue on one shard, in one batch."""
    [statistics] = client.statistics(table)
    with client.sampler(table, statistics.items, prefetch=0) as sampler:
        return sampler.sample(timeout=30)


def fill(client, count, table="t", **options):
    with client.writer(table) as writer:
        writer.extend({"n": np.arange(count)}, **options)


@pytest.fixture
def client():
    with reprise.Server() as server:
        yield reprise.Client(server.address)


@pytest.fixture
def two_shards():
    with reprise.Server() as first, reprise.Server() as second:
        yield reprise.Client([first.address, second.address])


class Scripts:
    """Starts Python programs, and knows every process that they start."""

    def __init__(self, path):
        self.path = path
        self.started = []

    def start(self, code, *arguments):
        (self.path / "script.py").write_text(textwrap.dedent(code))
        process = subprocess.Popen(
            [sys.executable, "script.py", *arguments],
            cwd=self.path,
            env={**os.environ, "REPRISE_TEST_WORKSPACE": str(self.path)},
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.started.append(process)
        return process

    def run(self, code, *arguments):
        process = self.start(code, *arguments)
        out, _ = process.communicate(timeout=120)
        assert process.returncode == 0
        return out

    def processes(self):
        found = []
        for folder in Path("/proc").glob("[0-9]*"):
            try:
                if f"REPRISE_TEST_WORKSPACE={self.path}\0".encode() in (folder / "environ").read_bytes():
                    found.append(int(folder.name))
            except OSError:
                continue
        return found


@pytest.fixture
def scripts(tmp_path):
    scripts = Scripts(tmp_path)
    yield scripts
    for process in scripts.started:
        process.kill()
        process.communicate()
    wait_for(lambda: not scripts.processes())
