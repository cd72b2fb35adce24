import json

import numpy as np
import pytest
from conftest import EXAMPLES

RUNNING = 1
RLLIB_JOB = [
    EXAMPLES / "dict_routed.yaml",
    *["actor.count=1", "actor.env_copies=1", "ppo.rollout_rows=100", "ppo.sequence_rows=5", "ppo.epochs=10"],
]
# Its observation counts every step of the process, and each is paid what the next one shows.
CLOCK = """
import gymnasium, numpy as np

class Clock(gymnasium.Env):
    observation_space = gymnasium.spaces.Dict({'a "b"': gymnasium.spaces.Box(0, 1e6, (1,), np.float64)})
    action_space = gymnasium.spaces.Box(-5, 5, (2,))
    time = -1

    def reset(self, seed=None, options=None):
        return self.step(None)[0], {}

    def step(self, action):
        self.time += 1
        return {'a "b"': np.array([self.time], np.float64)}, self.time, False, self.time % 8 == 7, {}
"""


def inspect(workspace, *arguments):
    batch = json.loads(workspace.call("inspect", "--json", *arguments).stdout)
    for name, key in batch["keys"].items():
        batch[name] = np.array(key["values"], key["dtype"])
        assert list(batch[name].shape) == key["shape"]
        assert key["shape"][:2] == [len(batch["sequences"]), len(batch["uses"])]
    learns = np.array(batch["uses"])[:, None] == "learn"
    assert (batch["loss_mask"] == (learns & batch["present"] & (batch["standing"] == RUNNING))).all()
    assert batch["loss_mask"].any()
    return batch


def test_shows_four_sequences_of_five_from_a_hundred_steps(workspace):
    arguments = [*RLLIB_JOB, "ppo.minibatch_sequences=4"]
    text = workspace.call("inspect", *arguments).stdout
    assert "1 x 100 rows" in text and "20 sequences of 5" in text and "5 minibatches" in text
    assert "lstm" in text and "observation/CNN: float32[4, 5, 1, 9, " in text
    batch = inspect(workspace, *arguments)
    tables = [part.split("\n\n")[0].splitlines()[2:] for part in text.split("\nSequence ")[1:]]
    assert len(tables) == 4
    for index, table in enumerate(tables):
        first = batch["sequences"][index]["first_row"]
        assert [line.split()[:3] for line in table] == [
            [str(first + row), "learn", str(int(batch["loss_mask"][index, row, 0]))] for row in range(5)
        ]
        assert ["start" in line for line in table] == list(batch["first"][index, :, 0])
    assert workspace.call("inspect", *arguments, "--sequences", 1).stdout.count("\nSequence ") == 1
    assert not list(workspace.path.iterdir())


def test_an_epoch_is_a_seeded_shuffle_of_the_rollouts(workspace):
    (workspace.path / "clock.py").write_text(CLOCK)
    arguments = ["env.name=python:clock.py:Clock", "algorithm=ppo", "actor.count=1", "actor.env_copies=1"]
    arguments += ["ppo.batch_rollouts=2", "ppo.rollout_rows=50", "ppo.sequence_rows=5", "ppo.minibatch_sequences=20"]
    batch = inspect(workspace, *arguments)
    times = batch['observation/a "b"'][:, :, 0, 0]
    starts = [50 * sequence["item"] + sequence["first_row"] for sequence in batch["sequences"]]
    assert sorted(starts) == list(range(0, 100, 5)) != starts
    assert (times == np.add.outer(starts, range(5))).all()
    assert (batch["first"][..., 0] == (times % 8 == 0)).all()
    assert (batch["loss_mask"][..., 0] == (times % 8 != 7)).all()
    assert (batch["reward"][..., 0] == np.where(times % 8 == 7, 0, times + 1)).all()
    assert batch["action"].dtype == np.float32 and batch["action"].shape == (20, 5, 1, 2)
    assert inspect(workspace, *arguments, "seed=1")["sequences"] != batch["sequences"]


@pytest.mark.parametrize(
    ("settings", "uses", "slots"),
    [
        ("env.name=cartpole", {"burn-in": 4, "learn": 35, "bootstrap": 1}, 1),
        ("env.name=cartpole algorithm=dqn learner.return_steps=3", {"learn": 1, "bootstrap": 3}, 1),
        ("env.name=nim replay.sampling=fifo replay.window_rows=21", {"burn-in": 4, "learn": 16, "bootstrap": 1}, 1),
        ("env.name=two_step algorithm=vdn", None, 2),
        ("env.name=two_step algorithm=qmix", None, 2),
        ("env.name=two_step algorithm=mappo ppo.rollout_rows=6", {"learn": 6}, 2),
    ],
)
def test_every_algorithm(workspace, settings, uses, slots):
    batch = inspect(workspace, *settings.split())
    assert uses is None or batch["uses"] == [use for use, rows in uses.items() for _ in range(rows)]
    assert batch["present"].shape[2] == slots
    assert ("state" in batch) == ("qmix" in settings or "mappo" in settings)
    assert "Sequence 4 of" in workspace.call("inspect", *settings.split()).stdout


@pytest.mark.parametrize("algorithm", ["r2d2", "ppo"])
def test_a_sequence_of_a_turn_based_game_is_one_seats(workspace, algorithm):
    batch = inspect(workspace, "env.name=tictactoe", f"algorithm={algorithm}", "seed=1")
    assert batch["agents"] == ["player_0", "player_1"]
    assert all(len(set(agent[present])) == 1 for agent, present in zip(batch["agent"], batch["present"], strict=True))
    boards = batch["observation/observation"][batch["loss_mask"]]
    assert ((boards == 2).sum(1) - (boards == 1).sum(1) == batch["agent"][batch["loss_mask"]]).all()
    assert (boards[np.arange(len(boards)), batch["action"][batch["loss_mask"]][:, 0]] == 0).all()


@pytest.mark.parametrize("settings", ["algorithm=dqn learner.batch_items=8", "algorithm=ppo ppo.sequence_rows=2"])
def test_stacks_come_with_the_frames_before_them(workspace, settings):
    arguments = ["env.name=cued_catch", "model.stacked_frames=3", "actor.env_copies=1", *settings.split()]
    batch = inspect(workspace, *arguments)
    assert batch["uses"][:3] == ["stack", "stack", "learn"] and len(batch["uses"]) == 4
    frames = batch["observation/observation"]
    assert frames.dtype == np.uint8 and (frames.reshape(*batch["present"].shape, -1).any(-1) == batch["present"]).all()


def test_refusals(workspace):
    assert "env.name is required" in workspace.refusal("inspect")
    assert "remote" in workspace.refusal("inspect", "env.name=remote")
    assert "algorithm=ppo" in workspace.refusal("inspect", "env.name=cartpole", "algorithm=qmix")
    assert "--sequences" in workspace.refusal("inspect", "env.name=cartpole", "--sequences=-1")
