"""PPO, DQN, and the single-agent examples. Limits are in updates, so a loaded machine only makes the runs slower."""

import json
from xml.etree import ElementTree

import pytest
from conftest import EXAMPLES

PPO = ("algorithm=ppo", "stop.updates=1500", "stop.seconds=1e6")
Q = ("algorithm=r2d2", "stop.updates=30000", "stop.seconds=1e6")

ACTIONS = """
import gymnasium, numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete

class Choices(gymnasium.Env):
    '''Repeat a cue in both choices, though one value of the second is masked.'''
    observation_space = MultiDiscrete([2, 3, 3])
    action_space = MultiDiscrete([2, 3], start=[-1, 5])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        wanted, banned = self.np_random.choice(3, 2, replace=False)
        self.cue = np.array([self.np_random.integers(2), wanted, banned])
        return self.cue, {"action_mask": np.arange(5) != 2 + banned}

    def step(self, action):
        assert self.action_space.contains(action) and action[1] - 5 != self.cue[2], action
        return self.cue, float((action - [-1, 5] == self.cue[:2]).all()), True, False, {}

class Aim(gymnasium.Env):
    '''The best second element is at a bound.'''
    observation_space = Discrete(2)
    action_space = Box(np.float32([10, -3]), np.float32([30, -1]))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue = int(self.np_random.integers(2))
        return self.cue, {}

    def step(self, action):
        assert self.action_space.contains(action), action
        return self.cue, float(action[1] + 1 - abs(action[0] - (15, 25)[self.cue]) / 10), True, False, {}
"""


def test_ppo_learns_the_first_example_on_fresh_rows(workspace):
    assert workspace.train(EXAMPLES / "stateless_cartpole.yaml", *PPO)["reached_target"]
    lines = [line for line in workspace.lines("metrics.jsonl") if "learner/stale_share" in line]
    assert min(line["learner/stale_share"] for line in lines) < 0.1
    curve = ElementTree.parse(workspace.run / "learning_curve.svg").getroot()
    assert "stateless_cartpole" in "".join(curve.itertext())


def test_ppo_stops_at_gradients_that_are_never_finite(workspace):
    huge = ("learner.normalize_rewards=false", "learner.reward_factor=1e25")
    assert "not finite in 10 updates" in workspace.refusal("train", "env.name=cartpole", *PPO, *huge)


def test_weights_of_another_family_are_refused(workspace):
    workspace.train("env.name=cartpole", "algorithm=ppo", "stop.updates=1")
    assert "do not fit r2d2" in workspace.refusal("train", "env.name=cartpole", "--init-from", "run")


def test_ppo_pauses_its_actors(workspace):
    summary = workspace.train("env.name=nim", "algorithm=ppo", "ppo.epochs=40", "stop.updates=10")
    assert summary["env_steps"] < 32 * 32 * (10 + 6)


@pytest.mark.parametrize("algorithm", ["ppo", "dqn"])
def test_a_deterministic_run_repeats_and_resumes(workspace, algorithm):
    settings = ("env.name=cartpole", f"algorithm={algorithm}", "stop.updates=12", "--deterministic")
    for run in ("first", "run"):
        workspace.train(*settings, run=run)
    first, second = (workspace.path / run / "episodes.jsonl" for run in ("first", "run"))
    assert first.read_text() == second.read_text() != ""
    first, second = (workspace.evaluate("--latest", "--seed", 1, run=run) for run in ("first", "run"))
    assert first == second
    assert workspace.train("--resume", "stop.updates=20")["updates"] == 20


@pytest.mark.parametrize("settings", [PPO, Q, (*Q, "algorithm=dqn", "model.dueling=false")])
def test_several_masked_choices_are_learnt(workspace, settings):
    (workspace.path / "mine.py").write_text(ACTIONS)
    assert workspace.train("env.name=python:mine:Choices", "stop.eval_return=1", *settings)["reached_target"]


def test_quantities_are_learnt_within_their_bounds_and_only_by_ppo(workspace):
    (workspace.path / "mine.py").write_text(ACTIONS)
    assert "use algorithm=ppo" in workspace.refusal("train", "env.name=python:mine:Aim")
    assert workspace.train("env.name=python:mine:Aim", "stop.eval_return=-0.05", *PPO)["reached_target"]


def test_rl4js_file_keeps_its_meaning(workspace):
    job = json.loads((EXAMPLES / "rl4j_cartpole.json").read_text()) | {"maxStep": 1500, "maxEpochStep": 30}
    (workspace.path / "job.json").write_text(json.dumps(job))
    summary = workspace.train("job.json", "env.name=cartpole", "--deterministic")
    assert summary["updates"] == pytest.approx(summary["env_steps"] - job["updateStart"] - job["batchSize"], abs=3)
    episodes = workspace.lines("episodes.jsonl")
    assert [line["episode"] for line in episodes] == list(range(1, len(episodes) + 1))
    assert max(line["length"] for line in episodes) <= 30
    steps = 0
    for line in episodes:
        steps += line["length"]
        assert line["env_steps"] == steps
        assert line["return"] == line["length"]
        assert line["epsilon"] == pytest.approx(min(max(1 - (steps - 1 - 10) / 1000, 0.1), 1))
    assert {"first_q", "mean_q", "loss"} <= set(episodes[-1])


@pytest.mark.parametrize("algorithm", [PPO, Q])
@pytest.mark.parametrize("form", ["routed", "lookback"])
def test_the_dict_task_is_solved(workspace, form, algorithm):
    assert workspace.train(EXAMPLES / f"dict_{form}.yaml", *algorithm)["reached_target"]


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", [("algorithm=ppo", "stop.updates=100"), ("algorithm=r2d2", "stop.updates=600")])
@pytest.mark.parametrize("without", ["env.without_keys=RNN", "env.without_keys=CNN", "model.core=none"])
def test_the_dict_task_needs_both_inputs_and_memory(workspace, without, algorithm):
    assert workspace.train(EXAMPLES / "dict_routed.yaml", without, *algorithm)["eval_return"] < 0.6


def test_the_solver_shows_its_work(workspace):
    assert workspace.train(EXAMPLES / "equation.yaml", *Q)["reached_target"]
    assert "x = -a1/a0" in workspace.call("eval", "run").stdout


def test_pong_trains_and_is_drawn(workspace):
    small = ("ppo.rollout_rows=4", "actor.env_copies=2", "eval.enabled=false")
    workspace.train(EXAMPLES / "pong.yaml", "stop.updates=2", *small)
    workspace.call("eval", "run", "--render", "eval.max_episode_steps=5")
    assert (workspace.run / "episode.gif").read_bytes().startswith(b"GIF89a")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("CartPole-v1", 475),
        ("popgym:popgym-RepeatPreviousEasy-v0", 0.95),
        ("Pendulum-v1", -200),
        ("minigrid:MiniGrid-DoorKey-5x5-v0", 0.9),
    ],
)
def test_ppos_defaults_learn_gymnasium_environments(workspace, name, target):
    assert workspace.train(f"env.name=gymnasium:{name}", f"stop.eval_return={target}", *PPO)["reached_target"]


@pytest.mark.slow
def test_rl4js_file_learns(workspace):
    settings = ("env.name=gymnasium:CartPole-v1", "stop.eval_return=195")
    assert workspace.train(EXAMPLES / "rl4j_cartpole.json", *settings)["reached_target"]
