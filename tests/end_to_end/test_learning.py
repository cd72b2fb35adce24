"""Runs that must learn. Their limits are in updates, so a loaded machine only makes them slower."""

import pytest
from conftest import EXAMPLES

LIMITS = ("stop.updates=30000", "stop.seconds=1e6")


def test_the_first_example_learns_and_its_score_holds(workspace):
    summary = workspace.train(EXAMPLES / "stateless_cartpole.yaml", *LIMITS)
    assert summary["reached_target"]
    assert summary["eval_return"] >= 450
    result = workspace.evaluate("--episodes", 500)
    assert result["episodes"] == 500
    assert result["mean_return"] > 400


def test_the_memory_chain_is_remembered(workspace):
    assert workspace.train(EXAMPLES / "memory_chain.yaml", *LIMITS)["reached_target"]
    assert workspace.evaluate("--episodes", 1000)["info"]["success"] >= 0.95


@pytest.mark.parametrize(
    "settings",
    [
        ["model.core=lstm", "model.precision=fp32"],
        ["model.core=none", "replay.sampling=uniform", "learner.target_step=0.05", "learner.target_period_updates=1"],
        ["replay.sampling=fifo", "replay.capacity_items=256", "replay.shards=3", "actor.count=1"],
    ],
)
def test_a_game_with_illegal_moves_is_won(workspace, settings):
    assert workspace.train("env.name=nim", "stop.eval_return=0.95", *LIMITS, *settings)["reached_target"]


def test_a_factory_in_the_working_directory_learns(workspace):
    (workspace.path / "mine.py").write_text(
        """
import gymnasium, numpy as np

class Recall(gymnasium.Env):
    observation_space = gymnasium.spaces.Dict(cue=gymnasium.spaces.Discrete(3), noise=gymnasium.spaces.Box(-1e10, 1e10))
    action_space = gymnasium.spaces.Discrete(2, start=1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.steps = int(self.np_random.integers(1, 3)), 0
        return self.observe(self.cue), {}

    def step(self, action):
        self.steps += 1
        right = self.steps == 4 and action == self.cue
        return self.observe(0), 1e-5 * right, self.steps == 4, False, {"success": right}

    def observe(self, cue):
        return {"cue": cue, "noise": self.np_random.normal(1e4, 1e3, 1).astype(np.float32)}

def make(index, evaluation):
    if index == 0 and not evaluation:
        print("hello from copy 0")
    return Recall()
"""
    )
    err = workspace.call(
        "train", "--run-dir", "run", "env.name=python:mine:make", "stop.eval_return=0.99e-5", *LIMITS
    ).stderr
    assert "hello from copy 0" in err
    assert "Reached stop.eval_return" in err
    assert workspace.evaluate()["info"]["success"] > 0.95
    assert {line["info"]["success"] for line in workspace.lines("episodes.jsonl")} == {0, 1}

    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    events = EventAccumulator(str(workspace.run / "tensorboard")).Reload()
    assert events.Scalars("eval/info/success")[-1].value > 0.95
    assert {"train/info/success", "train/return", "learner/squared_error"} <= set(events.Tags()["scalars"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("CartPole-v1", 475),
        ("popgym:popgym-RepeatPreviousEasy-v0", 0.95),
        ("popgym:popgym-PositionOnlyCartPoleEasy-v0", 0.95),
    ],
)
def test_the_defaults_learn_gymnasium_environments(workspace, name, target):
    assert workspace.train(f"env.name=gymnasium:{name}", f"stop.eval_return={target}", *LIMITS)["reached_target"]


@pytest.mark.slow
def test_without_a_core_nothing_is_remembered(workspace):
    name = "env.name=gymnasium:popgym:popgym-RepeatPreviousEasy-v0"
    assert workspace.train(name, "model.core=none", "stop.updates=10000")["eval_return"] < -0.3


@pytest.mark.slow
def test_the_defaults_make_progress_at_100_steps_a_second(workspace):
    (workspace.path / "slow.py").write_text(
        """
import gymnasium, time

def make():
    return gymnasium.wrappers.TransformReward(gymnasium.make("CartPole-v1"), lambda reward: time.sleep(0.01) or reward)
"""
    )
    assert workspace.train("env.name=python:slow:make", "stop.env_steps=40000")["eval_return"] > 30
    returns = [line["return"] for line in workspace.lines("episodes.jsonl")]
    assert sum(returns[-50:]) > 2 * sum(returns[:50])
