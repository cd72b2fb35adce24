"""Run directories, resuming, determinism and refusals."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open

SHORT = ("env.name=stateless_cartpole", "stop.updates=120")


def checkpoint(run, name="latest"):
    with safe_open(run / "checkpoints" / f"{name}.safetensors", "np") as file:
        tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        return tensors, json.loads(file.metadata()["checkpoint"])


def same_bits(one, other):
    return one.keys() == other.keys() and all(one[key].tobytes() == other[key].tobytes() for key in one)


@pytest.mark.parametrize(
    "settings",
    [[], ["env.name=gymnasium:CartPole-v1", "actor.env_copies=4", "env.copies_per_process=2", "eval.env_copies=3"]],
)
def test_a_deterministic_run_repeats_its_bits(workspace, settings):
    arguments = (*SHORT, "--deterministic", "eval.period_updates=50", *settings)
    one, two = (workspace.train(*arguments, run=name) for name in ("run", "again"))
    assert {**one, "seconds": 0} == {**two, "seconds": 0}
    for name in ("latest", "best"):
        assert same_bits(checkpoint(workspace.run, name)[0], checkpoint(workspace.path / "again", name)[0])
    by_actor = [
        [line["length"] for line in workspace.lines("episodes.jsonl") if line["actor"] == actor] for actor in (0, 1)
    ]
    assert by_actor[0][:20] != by_actor[1][:20]
    workspace.train(*arguments, "seed=1", run="other")
    assert not same_bits(checkpoint(workspace.run)[0], checkpoint(workspace.path / "other")[0])


def test_the_limiter_holds_the_ratio(workspace):
    settings = ("replay.ratio=6", "replay.window_rows=30", "learner.batch_items=16", "actor.count=3")
    summary = workspace.train("env.name=signal_match", "stop.updates=3000", "eval.enabled=false", *settings)
    assert summary["eval_return"] is None
    assert summary["updates"] * 16 * 30 / summary["env_steps"] == pytest.approx(6, rel=0.25)


def test_resume_goes_on_with_new_stops_rates_and_counts(workspace):
    first = workspace.train(*SHORT)
    second = workspace.train(
        "--resume", "stop.updates=200", "learner.learning_rate=1e-4", "actor.count=1", "replay.shards=1"
    )
    assert (first["updates"], second["updates"]) == (120, 200)
    assert second["env_steps"] > first["env_steps"]
    assert second["eval_return"] >= first["eval_return"]
    assert checkpoint(workspace.run)[1]["version"] == {"epoch": "1", "updates": "200"}
    rates = [line["learner/learning_rate"] for line in workspace.lines("metrics.jsonl") if "learner/q" in line]
    assert rates[-1] == pytest.approx(1e-4, rel=0.1)


def test_init_from_takes_the_weights_and_starts_the_counts_again(workspace):
    workspace.train(*SHORT)
    summary = workspace.train(
        "env.name=stateless_cartpole", "stop.updates=1", "learner.learning_rate=0", "--init-from", "run", run="new"
    )
    assert summary["updates"] == 1
    source, copy = checkpoint(workspace.run, "best")[0], checkpoint(workspace.path / "new")[0]
    np.testing.assert_array_equal(copy["online/core.input.weight"], source["online/core.input.weight"])
    assert "model.width" in workspace.refusal("train", *SHORT, "model.width=7", "--init-from", "run")
    assert "float32[4]" in workspace.refusal("train", "env.name=cartpole", "--init-from", "run")


def test_refusals_overwrite_nothing(workspace):
    workspace.train(*SHORT)
    resume = ("train", "--run-dir", "run", "--resume")
    before = workspace.files()
    assert "--resume" in workspace.refusal("train", "--run-dir", "run", *SHORT)
    refusal = workspace.refusal(*resume, "model.width=7", "model.core=none")
    assert "model.width" in refusal
    assert "model.core" in refusal
    assert workspace.files() == before

    latest = workspace.run / "checkpoints" / "latest.safetensors"
    workspace.train(*SHORT, "model.width=7", run="narrow")
    for contents in (
        latest.read_bytes()[:-100],
        (workspace.path / "narrow/checkpoints/latest.safetensors").read_bytes(),
        None,
    ):
        latest.unlink()
        if contents:
            latest.write_bytes(contents)
        before = workspace.files()
        assert "latest.safetensors" in workspace.refusal(*resume)
        assert "latest.safetensors" in workspace.refusal("eval", "run", "--latest")
        assert workspace.files() == before


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "env.name"),
        (["env.name=cartpol"], "cartpole"),
        (["env.name=cartpole", "learner.learnin_rate=1"], "learner.learning_rate"),
        (["env.name=cartpole", "replay.period_rows=1000"], "period_rows"),
        (["env.name=cartpole", "model.stacked_frames=4"], "stacked_frames"),
        (["env.name=cartpole", "replay.ratio=0", "--deterministic"], "replay.ratio"),
        (["env.name=gymnasium:NoSuchGame-v0"], "NoSuchGame"),
        (["env.name=gymnasium:Pendulum-v1"], "use algorithm=ppo"),
        (["env.name=python:nowhere:make"], "nowhere"),
        (["missing.yaml"], "missing.yaml"),
    ],
)
def test_a_wrong_start_gets_one_message_and_leaves_the_directory_usable(workspace, arguments, cause):
    assert cause in workspace.refusal("train", "--run-dir", "run", *arguments)
    assert not workspace.processes()
    assert not workspace.files()


def test_asking_for_a_gpu_where_there_is_none_is_an_error(workspace, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "learner.device=cpu" in workspace.refusal("train", *SHORT, "learner.device=cuda")


def test_pixels_train(workspace):
    settings = ("model.stacked_frames=2", "learner.batch_items=2", "replay.min_items=8", "eval.episodes=4")
    assert workspace.train("env.name=cued_catch", "stop.updates=10", *settings)["updates"] == 10
    assert workspace.evaluate("--latest")["mean_length"] == 20


TASK = """
import gymnasium, numpy as np

class Cue(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (1,), np.float64)
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, pay=1.0, flip=0, offset=0.0, broken=False):
        self.pay, self.flip, self.offset, self.broken = pay, flip, offset, broken

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue = int(self.np_random.integers(2))
        return np.array([self.offset + self.cue]), {}

    def step(self, action):
        assert not self.broken
        return np.array([self.offset]), self.pay * (action == self.cue ^ self.flip), True, False, {}
"""


@pytest.fixture
def cue(workspace):
    (workspace.path / "cue.py").write_text(TASK)
    return ("env.name=python:cue:Cue", "stop.updates=3000")


def test_a_large_offset_costs_float64_observations_nothing(workspace, cue):
    assert workspace.train(*cue, "env.args.offset=1e10", "stop.eval_return=1")["reached_target"]


def test_a_new_task_inherits_neither_a_best_score_nor_a_reward_scale(workspace, cue):
    assert workspace.train(*cue, "env.args.pay=1e9", "stop.eval_return=1e9")["reached_target"]
    assert workspace.train(*cue, "env.args.flip=1", "stop.eval_return=1", "--init-from", "run", run="new")[
        "reached_target"
    ]
    harder = ("env.args.pay=5e8", "env.args.flip=1", "stop.eval_return=5e8", "stop.updates=20000")
    assert workspace.train("--resume", *harder)["eval_return"] == 5e8
    assert workspace.evaluate()["mean_return"] == 5e8
    assert checkpoint(workspace.run, "best-0")[1]["evaluation"]["mean_return"] == 1e9


def test_a_value_that_breaks_the_first_step_overwrites_nothing(workspace, cue):
    assert "AssertionError" in workspace.refusal("train", "--run-dir", "run", *cue, "env.args.broken=true")
    workspace.train(*cue, "stop.updates=10")
    kept = {path: data for path, data in workspace.files().items() if path.suffix in (".yaml", ".safetensors", ".json")}
    workspace.refusal("train", "--run-dir", "run", "--resume", "stop.updates=99", "env.args.broken=true")
    assert kept.items() <= workspace.files().items()


def test_eval_obeys_or_refuses_each_override(workspace):
    workspace.train("env.name=memory_chain", "eval.args.length=3", "stop.updates=1")
    assert workspace.evaluate("env.args.length=20")["mean_length"] == workspace.evaluate()["mean_length"] + 17
    assert "--seed" in workspace.refusal("eval", "run", "seed=3")
    assert "model.core" in workspace.refusal("eval", "run", "model.core=lstm")


def test_hurried_evaluations_are_whole_rounds_and_never_end_the_run(workspace):
    settings = ("eval.max_seconds=0", "eval.env_copies=3", "eval.period_updates=1", "eval.time_share=1")
    assert workspace.train("env.name=cartpole", "stop.eval_return=100", "stop.updates=30000", *settings)[
        "reached_target"
    ]
    counts = [line["eval/episodes"] for line in workspace.lines("metrics.jsonl") if "eval/return" in line]
    assert counts[0] == 3
    assert counts[-1] == 100


@pytest.mark.parametrize(
    "stored", sorted(Path(__file__).with_name("stored_runs").iterdir()), ids=lambda path: path.name
)
def test_a_run_stored_in_any_released_format_still_plays_and_resumes(workspace, stored):
    shutil.copytree(stored, workspace.run)
    assert workspace.evaluate()["mean_return"] == workspace.evaluate("--latest")["mean_return"] == 1
    assert workspace.train("--resume", "stop.updates=410")["updates"] == 410
    assert workspace.evaluate("--latest")["mean_return"] == 1


def test_a_resume_restores_replay_unless_its_rows_no_longer_fit(workspace):
    def restored_items(*settings):
        updates = json.loads((workspace.run / "summary.json").read_text())["updates"]
        err = workspace.call("train", "--run-dir", "run", "--resume", f"stop.updates={updates + 1}", *settings).stderr
        return int(re.search(r"Replay starts with (\d+) items", err)[1])

    def folders():
        return [folder.name for folder in workspace.run.glob("replay/*")]

    workspace.train("env.name=cartpole", "replay.min_items=3000", "stop.updates=5", "eval.enabled=false")
    resume = ("train", "--run-dir", "run", "--resume", "stop.updates=100")
    assert "capacity_bytes must hold" in workspace.refusal(*resume, "replay.capacity_bytes=4000")
    assert "needs a seat" in workspace.refusal(*resume, "replay.window_rows=30", "agents.self_play=on")
    assert folders() == ["1"]
    assert restored_items("learner.learning_rate=1e-3", "replay.capacity_items=20000") >= 1500
    assert restored_items("--deterministic", "replay.min_items=64") >= 1500
    assert restored_items("replay.window_rows=30") == 0
    assert folders() == ["2"]
    assert restored_items() > 0
    assert restored_items("replay.snapshot_seconds=0") == 0
    assert folders() == []
