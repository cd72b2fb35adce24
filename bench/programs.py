"""Benchmark programs and peer scripts. Each prints one JSON object a line."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
PEERS = ROOT / "bench" / "peers"
# Of one update of the peers' network, which lacks the previous action that ours also takes.
GFLOP = {"update/small": 0.293, "update/vector": 5.80, "update/pixels-small": 38.0}

Figure = dict[str, Any]


@dataclass(frozen=True)
class Setting:
    bin: Path
    device: str
    seeds: int


def figures(*command: str | Path) -> Iterator[Figure]:
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        yield from map(json.loads, process.stdout or ())
    if process.returncode != 0:
        sys.exit(f"error: {command[0]} exited with code {process.returncode}")


def native(program: str) -> Callable[[Setting, list[str]], Iterator[Figure]]:
    return lambda setting, cases: figures(setting.bin / program, *cases)


def update(setting: Setting, cases: list[str]) -> Iterator[Figure]:
    """In the default precision, and on a processor that defaults to bf16 also in fp32."""
    command = (setting.bin / "bench_update", *cases, f"learner.device={setting.device}")
    if setting.device == "cuda":
        yield from figures(*command)
        return
    ceilings = {figure["case"][-4:]: figure["value"] for figure in figures(setting.bin / "bench_ceiling")}
    for precision in sorted(ceilings):
        for figure in figures(*command, f"model.precision={precision}"):
            if figure["case"] in GFLOP:
                figure["share_of_ceiling"] = round(
                    1e3 * GFLOP[figure["case"]] / figure["value"] / ceilings[precision], 3
                )
            yield figure


def replay(setting: Setting, cases: list[str]) -> Iterator[Figure]:
    """Through the C++ client, and then through the Python one."""
    python = [case for case in cases if case.startswith("replay/python/")]
    if others := [case for case in cases if case not in python]:
        yield from figures(setting.bin / "bench_replay", *others)
    if python:
        package = f"PYTHONPATH={setting.bin.parent / 'python'}"
        yield from figures("env", package, sys.executable, ROOT / "bench" / "python_replay.py", *python)


def peer_python(name: str, conda_packages: list[str], requirements: Path) -> Path:
    """The interpreter of a peer's own environment, which is installed on first use."""
    prefix = ROOT / ".deps" / f"peer-{name}"
    python, stamp = prefix / "bin" / "python", prefix / "installed"
    if not stamp.exists():
        print(f"Installing {name} into .deps/{prefix.name}", file=sys.stderr)
        verb = "install" if python.exists() else "create"
        conda = [os.environ["REPRISE_CONDA"], verb, "--yes", "--quiet", "--prefix", str(prefix), "--override-channels"]
        subprocess.run([*conda, "--channel", "conda-forge", *conda_packages], check=True, stdout=sys.stderr)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "-r", requirements], check=True, stdout=sys.stderr)
        stamp.touch()
    return python


def pytorch(setting: Setting, cases: list[str], script: str = "torch_r2d2.py") -> Iterator[Figure]:
    if setting.device == "cpu":
        python = peer_python("torch", ["python=3.12", "pip", "gxx=14"], PEERS / "requirements-torch.txt")
        os.environ["CXX"] = str(python.with_name("g++"))  # For torch.compile.
    else:
        # A packed build has no .deps, and is run with the Python that has its wheel.
        built_against = ROOT / ".deps" / "torch" / "bin" / "python"
        python = built_against if built_against.exists() else Path(sys.executable)
    return figures(python, PEERS / script, "--device", setting.device, *cases)


def python_loop(_setting: Setting, _cases: list[str]) -> Iterator[Figure]:
    return figures(os.environ["REPRISE_PYTHON"], PEERS / "python_loop.py")


def reverb(_setting: Setting, cases: list[str]) -> Iterator[Figure]:
    python = peer_python("reverb", ["python=3.11", "pip"], PEERS / "requirements-reverb.txt")
    return figures(python, PEERS / "reverb_replay.py", *cases)
