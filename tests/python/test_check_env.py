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
    observation_space = spaces.Dict(noise=spaces.Discrete(256), stuck=spaces.Discrete(2), note=spaces.Text(5))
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
"""


@pytest.fixture
def check(tmp_path):
    (tmp_path / "mine.py").write_text(SOURCE)

    def check(name, typed=""):
        command = [Path(os.environ["REPRISE_BIN"], "reprise"), "check-env", name, "--steps", "100"]
        return subprocess.run(command, cwd=tmp_path, input=typed, capture_output=True, text=True, timeout=120)

    return check


def test_a_sound_game_is_described(check):
    result = check("openspiel:tiny_hanabi")
    assert result.returncode == 0, result.stderr
    for line in ("2 agents, who act in turns", "finished 50 episodes", "length: always 2", "Nothing looks wrong"):
        assert line in result.stdout


def test_a_breakpoint_takes_commands_and_doubts_are_warnings(check):
    result = check("python:mine.py:Dull", "p self.count * 111\ncontinue\n")
    assert result.returncode == 0, result.stderr
    assert "(Pdb) 333" in result.stdout
    for line in (
        "note: left out",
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
