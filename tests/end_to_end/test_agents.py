"""Runs with several agents. Limits are in updates, so a loaded machine only makes them slower."""

import pytest
from conftest import EXAMPLES

TAG = ("env.name=pettingzoo:mpe2.simple_tag_v4", "actor.env_copies=2", "eval.episodes=4", "stop.updates=3")


@pytest.mark.parametrize(("algorithm", "score"), [("qmix", 8), ("vdn", 7)])
def test_the_two_step_game(workspace, algorithm, score):
    workspace.train(EXAMPLES / "two_step.yaml", f"algorithm={algorithm}")
    result = workspace.evaluate("--latest")
    assert result["mean_return"] == score
    assert [agent["mean_return"] for agent in result["agents"].values()] == [score, score]
    assert workspace.evaluate("--latest", "env.team_reward=sum")["mean_return"] == 2 * score


def test_the_tuned_player_never_loses_and_can_be_an_opponent(workspace):
    workspace.train(EXAMPLES / "tictactoe.yaml", "--deterministic")
    every_line = f"env.name=python:{EXAMPLES}/tictactoe_lines.py:EveryLine"
    check = (every_line, "agents.self_play=off", "eval.env_copies=1", "--episodes", 1400)
    info = workspace.evaluate(*check)["info"]
    assert info["player_0/all_played"] > 0
    assert info["player_0/lost"] == 0

    result = workspace.evaluate("--opponent", "random", "--episodes", 200)
    assert [agent["episodes"] for agent in result["agents"].values()] == [100, 100]
    assert (result["losses"], result["wins"] + result["draws"]) == (0, 200)
    assert result["mean_return"] == pytest.approx(result["wins"] / 200)
    assert workspace.evaluate("--opponent", "run")["draws"] == 2000
    assert " to move" in workspace.call("eval", "run", "--render").stdout

    workspace.train("env.name=tictactoe", "algorithm=ppo", "stop.updates=1", run="novice")
    assert workspace.evaluate(*check, run="novice")["info"]["player_0/lost"] > 0
    assert workspace.evaluate("--opponent", "run", run="novice")["wins"] == 0
    summary = workspace.train("env.name=tictactoe", "agents.policies.player_1=run", "stop.updates=300", run="pupil")
    assert summary["eval_return"] <= 0
    assert f"player_1: {workspace.run}" in (workspace.path / "pupil/config.yaml").read_text().replace('"', "")
    assert "did not train player_1" in workspace.refusal("eval", "run", "--opponent", "pupil")


@pytest.mark.parametrize(
    "settings",
    [
        ("stop.updates=20000",),
        ("stop.updates=1500", "algorithm=ppo", "agents.sharing=separate"),
        ("stop.updates=60000", "algorithm=dqn", "model.core=gru"),
    ],
)
def test_self_play_beats_random_moves(workspace, settings):
    assert workspace.train("env.name=tictactoe", "stop.eval_return=0.8", *settings)["reached_target"]
    scored = [line for line in workspace.lines("metrics.jsonl") if "eval/return" in line]
    assert max(line["eval/win_share/player_0"] for line in scored) > 0.7


@pytest.mark.parametrize("algorithm", ["r2d2", "ppo", "qmix", "mappo"])
def test_a_team_trains_against_a_fixed_agent(workspace, algorithm):
    workspace.train(*TAG, f"algorithm={algorithm}", "agents.policies.agent=random")
    for line in workspace.lines("episodes.jsonl"):
        assert line["return"] == pytest.approx(sum(line[f"return/adversary_{i}"] for i in range(3)) / 3)
    assert len(workspace.evaluate()["agents"]) == 4


def test_mappo_takes_box_actions(workspace):
    continuous = "env.args.continuous_actions=true"
    assert "use algorithm=mappo" in workspace.refusal("train", *TAG, continuous, "algorithm=qmix")
    assert workspace.train(*TAG, continuous, "algorithm=mappo")["updates"] == 3


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (("env.name=tictactoe", "algorithm=vdn"), "is turn-based: use algorithm=ppo"),
        (("env.name=cartpole", "algorithm=mappo"), "has one: use algorithm=ppo"),
        (("env.name=tictactoe", "agents.policies.playr_0=random"), "names 'playr_0'"),
        (("env.name=tictactoe", "agents.policies.player=random"), "leaves no agent to learn"),
        (("env.name=tictactoe", "eval.opponent=nowhere"), "/nowhere' is neither"),
        ((*TAG, "agents.weights={agent: all, adversary: all}"), "need the same spaces"),
    ],
)
def test_what_cannot_work_is_refused(workspace, settings, cause):
    assert cause in workspace.refusal("train", *settings)


SEATS = """
import numpy as np
from gymnasium.spaces import Discrete
from pettingzoo import AECEnv

class Seats(AECEnv):
    '''The boss is paid for repeating a cue. Then the worker moves `moves` times, and is paid 1 for each.'''
    metadata = {"competitive": False}
    possible_agents = ["boss", "worker"]

    def __init__(self, moves, endless=False):
        self.moves, self.endless, self.spaces = moves, endless, (Discrete(3), Discrete(2))

    def observation_space(self, agent):
        return self.spaces[0]

    def action_space(self, agent):
        return self.spaces[1]

    def observe(self, agent):
        return self.cue if agent == self.agent_selection else 2

    def reset(self, seed=None, options=None):
        self.agents, self.cue, self.clock = list(self.possible_agents), np.random.randint(2), 0
        self.show(0, 0)

    def step(self, action):
        self.clock += 1
        self.show(*((self.endless or action == self.cue, 0) if self.agent_selection == "boss" else (0, 1)))

    def show(self, *rewards):
        self.agent_selection = self.agents[self.clock % (self.moves + 1) > 0]
        self.rewards = dict(zip(self.agents, map(float, rewards)))
        self.terminations = dict.fromkeys(self.agents, self.clock > self.moves and not self.endless)
        self.truncations, self.infos = dict.fromkeys(self.agents, False), dict.fromkeys(self.agents, {})
"""
SMALL = ("env.name=python:seats:Seats", "actor.count=1", "actor.env_copies=4", "model.width=16", "--deterministic")


def test_ppo_trains_a_seat_that_seldom_moves(workspace):
    (workspace.path / "seats.py").write_text(SEATS)
    settings = ("env.args.moves=60", "ppo.rollout_rows=16", "stop.updates=300", "eval.enabled=false")
    workspace.train(*SMALL, "algorithm=ppo", *settings)
    assert workspace.evaluate("--episodes", 30)["agents"]["boss"]["mean_return"] == 1


def test_a_seat_that_is_cut_off_while_it_waits_keeps_its_value(workspace):
    (workspace.path / "seats.py").write_text(SEATS)
    game = ("env.args.moves=1", "env.args.endless=true", "env.max_episode_steps=4", "learner.discount=0.8")
    pace = ("learner.target_period_updates=20", "replay.min_items=100", "stop.updates=1000", "eval.enabled=false")
    workspace.train(*SMALL, "algorithm=dqn", *game, *pace)
    assert workspace.lines("episodes.jsonl")[-1]["mean_q"] == pytest.approx(1 / (1 - 0.8), abs=0.2)


def test_a_cooperative_card_game_is_scored_without_an_opponent(workspace):
    assert workspace.train("env.name=openspiel:tiny_hanabi", "stop.eval_return=7.9", "stop.updates=20000")[
        "reached_target"
    ]
    assert "opponent" not in workspace.evaluate()


@pytest.mark.slow
def test_the_speaker_is_listened_to(workspace):
    assert workspace.train(EXAMPLES / "speaker_listener.yaml")["reached_target"]
