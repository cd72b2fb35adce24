import json
import os
import signal
import sys

import pytest
from conftest import ROOT, wait_for

import reprise

MEMORY_CHAIN = ROOT / "examples" / "memory_chain.yaml"
SPY = """
import json, sys, gymnasium

def make(out, **arguments):
    with open(out, "w") as file:
        json.dump([sys.executable, arguments], file, sort_keys=True)
    return gymnasium.make("CartPole-v1")
"""


def test_a_file_with_overrides_trains_and_resumes(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run = reprise.train(MEMORY_CHAIN, {"stop": {"eval_return": None, "updates": 20}, "env.args.length": 3})
    assert run.directory.parent == tmp_path / "runs" and run.updates >= 20 and not run.reached_target
    assert "Reached stop.updates" in capsys.readouterr().err
    longer = reprise.train({"stop.updates": run.updates + 20}, run_dir=run.directory, resume=True, progress=False)
    assert longer.updates >= run.updates + 20
    assert capsys.readouterr().err == ""
    with pytest.raises(reprise.TrainingError):  # It reaches the program with no config.
        reprise.train(run_dir=tmp_path / "none", resume=True)


def test_an_environment_gets_this_interpreter_and_its_arguments_unchanged(tmp_path, monkeypatch):
    (tmp_path / "spy.py").write_text(SPY)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    texts = ["3", "yes", "null", "", "--resume", "$(touch x)", "a: [b, #c", "!tag *x", "'\"\\\n", "\u00e9\U0001f600"]
    arguments = {"texts": texts, "a.b": {"c": [1, 2.0, 1e-05, None, True]}}
    environment = {"name": "python:spy:make", "args": {"out": tmp_path / "seen", **arguments}}
    reprise.train({"env": environment, "stop.env_steps": 100, "eval.enabled": False}, run_dir="-run dir")
    assert (tmp_path / "seen").read_text() == json.dumps([sys.executable, arguments], sort_keys=True)
    assert (tmp_path / "-run dir" / "summary.json").exists()


def test_a_failure_raises_with_the_runs_error(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(reprise.TrainingError, match="stop.secnods"):
        reprise.train(MEMORY_CHAIN, {"stop.secnods": 1})
    assert not list(tmp_path.iterdir())
    (tmp_path / "bad.py").write_text("def make():\n    raise OSError('the simulator is out')")
    with pytest.raises(reprise.TrainingError, match="the simulator is out"):
        reprise.train({"env.name": "python:bad.py:make"})


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_run_saves_and_ends_with_its_caller(scripts, number):
    process = scripts.start("""
    import reprise
    try:
        reprise.train({"env.name": "memory_chain"}, run_dir="run", progress=False)
    except KeyboardInterrupt:
        print(open("run/summary.json").read())
    """)
    metrics = scripts.path / "run" / "metrics.jsonl"
    wait_for(lambda: metrics.exists() and any(json.loads(x)["updates"] for x in metrics.read_text().split("\n")[:-1]))
    os.killpg(process.pid, number)
    out, _ = process.communicate(timeout=60)
    wait_for(lambda: not scripts.processes())
    assert (scripts.path / "run" / "checkpoints" / "latest.safetensors").exists()
    assert json.loads(out if number == signal.SIGINT else (scripts.path / "run" / "summary.json").read_text())[
        "updates"
    ]
