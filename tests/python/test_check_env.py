"""`reprise check-env`, as typed."""

import os
import subprocess
from pathlib import Path

import pytest

SOURCE = """
import os
import gymnasium
from gymnasium import spaces

class Dull(gymnasium.Env):
    observation_space = spaces.Dict(noise=spaces.Discrete(256), stuck=spaces.Discrete(2), note=spaces.Text(5),
                                    void=spaces.Box(0, 1, (0,)))
    action_space = spaces.Box(-1, 1, (2,))
    count = 0

    def reset(self, seed=None):
        return {"noise": os.urandom(1)[0], "stuck": 0}, {}

    def step(self, action):
        self.count += 1
        if self.count == 3:
            breakpoint()
        return self.reset()[0], 0, False, False, {}

class Broken(Dull):
    def step(self, action):
        return 1 / 0

class Pair:
    possible_agents = ["early", "late"]
    clock = 0

    def __init__(self, fault=None):
        self.fault = fault

    def observation_space(self, agent):
        return spaces.Discrete(9)

    def action_space(self, agent):
        return spaces.Discrete(3 if (self.fault, self.clock, agent) == ("space", 2, "late") else 2)

    def reset(self, seed=None):
        self.agents, self.clock = self.possible_agents, 0
        return dict.fromkeys(self.agents, 0), {}

    def step(self, actions):
        self.clock += 1
        self.agents = ["late"] if self.clock < 3 else []
        ends = {agent: agent not in self.agents for agent in actions}
        cuts = {"ghost": True} if (self.fault, self.clock) == ("ghost", 2) else {}
        return dict.fromkeys(actions, self.clock), dict.fromkeys(self.possible_agents, 1), ends, cuts, {}
"""


@pytest.fixture
def check(tmp_path):
    (tmp_path / "mine.py").write_text(SOURCE)

    def check(name, *settings, typed=""):
        command = [Path(os.environ["REPRISE_BIN"], "reprise"), "check-env", name, *settings, "--steps", "100"]
        return subprocess.run(command, cwd=tmp_path, input=typed, capture_output=True, text=True, timeout=120)

    return check


def test_a_sound_game_is_described(check):
    result = check("openspiel:tiny_hanabi")
    assert result.returncode == 0, result.stderr
    for line in ("2 agents, who act in turns", "finished 50 episodes", "length: always 2", "Nothing looks wrong"):
        assert line in result.stdout


def test_a_breakpoint_takes_commands_and_doubts_are_warnings(check):
    result = check("python:mine.py:Dull", typed="p self.count * 111\ncontinue\n")
    assert result.returncode == 0, result.stderr
    assert "(Pdb) 333" in result.stdout
    for line in (
        "note: left out",
        "void: left out",
        "train would refuse these settings: algorithm=r2d2",
        "no episode ended",
        "every reward was 0",
        "'stuck' never changed",
        "will not repeat",
    ):
        assert line in result.stdout
    assert "'noise' never changed" not in result.stdout


def test_an_exception_is_an_error_with_its_place(check):
    result = check("python:mine.py:Broken")
    assert result.returncode != 0
    for line in ("episode 1, step 1", 'mine.py", line', "ZeroDivisionError"):
        assert line in result.stderr


def test_settings_that_train_refuses_are_a_warning(check):
    result = check("cartpole", "model.encoders.foo=cnn")
    assert result.returncode == 0, result.stderr
    assert "train would refuse these settings: model.encoders names `foo`" in result.stdout
    assert "Nothing looks wrong" not in result.stdout


def test_pay_after_an_agents_end_is_a_warning(check):
    result = check("python:mine.py:Pair")
    assert "'early' was paid after its own end" in result.stdout, result.stderr
    assert "'late' was paid" not in result.stdout


@pytest.mark.parametrize(("fault", "message"), [("space", "'late': its spaces changed"), ("ghost", "agent 'ghost'")])
def test_an_agents_fault_is_named_at_its_step(check, fault, message):
    result = check("python:mine.py:Pair", f"env.args.fault={fault}")
    assert result.returncode != 0
    assert "episode 1, step 2" in result.stderr and message in result.stderr
