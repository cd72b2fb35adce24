"""`reprise train`, from Python."""

import codecs
import json
import os
import re
import secrets
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from reprise._child import Child
from reprise.errors import InvalidArgumentError, TrainingError

_KEPT_CHARACTERS = 1 << 18


@dataclass(frozen=True)
class Run:
    """A run that has ended: its directory, and its summary.json."""

    directory: Path
    env_steps: int
    updates: int
    seconds: float
    eval_return: float | None
    reached_target: bool


def train(
    config: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    *,
    run_dir: str | os.PathLike[str] | None = None,
    resume: bool = False,
    init_from: str | os.PathLike[str] | None = None,
    deterministic: bool = False,
    progress: bool = True,
) -> Run:
    """Trains until a `stop` key is reached, or raises TrainingError. Python environments run in this interpreter.

    `config` is a YAML file or a mapping of keys, nested or dotted, and `settings` overrides it. After Ctrl-C the run
    saves, and KeyboardInterrupt goes on.
    """
    if run_dir is None and resume:
        raise InvalidArgumentError("resume needs a run_dir")
    if config is None and not resume:
        raise InvalidArgumentError("a new run needs a config")
    config = {} if config is None else config
    fresh = Path("runs", f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}")
    directory = Path(fresh if run_dir is None else run_dir).absolute()
    arguments = ["train", "--run-dir", str(directory)]
    arguments += ["--resume"] * resume + ["--deterministic"] * deterministic
    if init_from is not None:
        arguments += ["--init-from", os.path.abspath(init_from)]
    arguments += ["--", *(_overrides(config) if isinstance(config, Mapping) else [os.path.abspath(config)])]
    arguments += _overrides(settings or {})

    search_path = os.pathsep.join(map(os.path.abspath, sys.path))
    environment = {**os.environ, "REPRISE_PYTHON": sys.executable, "PYTHONPATH": search_path}
    child = Child("reprise", arguments, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    try:
        output = _relay(child.process, progress)
    finally:
        child.stop()
    if (code := child.process.returncode) != 0:
        error = re.search(r"^error: (.*)", output, re.MULTILINE | re.DOTALL)
        raise TrainingError(error[1].rstrip() if error else f"reprise ended with status {code}:\n{output[-2000:]}")
    summary = json.loads((directory / "summary.json").read_text())
    return Run(directory, **{field.name: summary[field.name] for field in fields(Run)[1:]})


def _overrides(settings: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in settings.items():
        key = f"{prefix}{name}"
        if "=" in key:
            raise InvalidArgumentError(f"there is no key {key!r}")
        if isinstance(value, Mapping) and "args" not in key.split("."):
            yield from _overrides(value, f"{key}.")
        else:
            yield f"{key}={_yaml(value, key)}"


def _yaml(value: Any, key: str) -> str:
    """Text is always quoted, so that it is never read as a number, a list or a tag."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_yaml(str(name), key)}: {_yaml(each, key)}" for name, each in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(_yaml(each, key) for each in value) + "]"
    if value is not None and not isinstance(value, str | int | float):
        raise InvalidArgumentError(f"{key} must be made of numbers, text, lists and mappings, but holds {value!r}")
    text = json.dumps(value, ensure_ascii=False)
    return {"Infinity": ".inf", "-Infinity": "-.inf", "NaN": ".nan"}.get(text, text)


def _relay(process: "subprocess.Popen[bytes]", show: bool) -> str:
    """Returns the end of the output. It goes through sys.stderr, because a notebook shows nothing else."""
    assert process.stdout is not None
    decode = codecs.getincrementaldecoder("utf-8")("replace").decode
    output, interrupted = "", False
    with process.stdout:
        while True:
            try:
                if not (chunk := os.read(process.stdout.fileno(), 1 << 16)):
                    process.wait()
                    break
                text = decode(chunk)
                output = (output + text)[-_KEPT_CHARACTERS:]
                if show:
                    print(text, end="", file=sys.stderr, flush=True)
            except KeyboardInterrupt:
                interrupted = True
                process.send_signal(signal.SIGINT)  # The first saves, and a second ends it at once.
    if interrupted and process.returncode != 1:  # A failed save must not pass for a good one.
        raise KeyboardInterrupt
    return output
