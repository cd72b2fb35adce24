"""Runs with several agents. Limits are in updates, so a loaded machine only makes them slower."""

import pytest
from conftest import EXAMPLES

TAG = ("env.name=pettingzoo:mpe2.simple_tag_v3", "actor.env_copies=2", "eval.episodes=4", "stop.updates=3")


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
        (("env.name=tictactoe", "eval.opponent=nowhere"), "'nowhere' is neither"),
        ((*TAG, "agents.weights={agent: all, adversary: all}"), "need the same spaces"),
    ],
)
def test_what_cannot_work_is_refused(workspace, settings, cause):
    assert cause in workspace.refusal("train", *settings)


def test_a_cooperative_card_game_is_scored_without_an_opponent(workspace):
    assert workspace.train("env.name=openspiel:tiny_hanabi", "stop.eval_return=7.9", "stop.updates=20000")[
        "reached_target"
    ]
    assert "opponent" not in workspace.evaluate()


@pytest.mark.slow
def test_the_speaker_is_listened_to(workspace):
    assert workspace.train(EXAMPLES / "speaker_listener.yaml")["reached_target"]
