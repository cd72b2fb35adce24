"""How names, arguments and wrappers become an environment, and what the user reads when they cannot."""

import sys

import pytest
from google.protobuf import text_format
from reprise.v1.config_pb2 import EnvConfig

from reprise.host.errors import describe
from reprise.host.make import make_environment

SOURCE = """
import gymnasium

def make(seed, **arguments):
    env = gymnasium.make("CartPole-v1")
    env.made_with = {"seed": seed, **arguments}
    return env

def plain():
    return 3
"""


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(SOURCE)
    (tmp_path / "needy.py").write_text("import absent_simulator\n")
    (tmp_path / "random.py").write_text("")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("mine", None)


def make(name, settings=""):
    return make_environment(text_format.Parse(settings, EnvConfig(name=name)), index=1, seed=2, evaluation=False)


def error_of(name, settings=""):
    with pytest.raises(Exception) as error:  # noqa: B017
        make(name, settings)
    return describe(error.value)


@pytest.mark.parametrize("module", ["mine", "mine.py", "./mine.py"])
def test_a_factory_gets_the_arguments_and_only_what_it_names(module):
    value = "list { items { integer: 1 } items {} items { map { entries { key: 'b' value { boolean: true } } } } }"
    env = make(f"python:{module}:make", f"args {{ key: 'a' value {{ {value} }} }}")
    assert env.made_with == {"seed": 2, "a": [1, None, {"b": True}]}


def test_the_configuration_outranks_what_is_offered():
    assert make("python:mine:make", "args { key: 'seed' value { integer: 9 } }").made_with == {"seed": 9}


def test_gymnasium_takes_arguments_and_wrappers():
    settings = "args { key: 'map_name' value { text: '8x8' } } "
    settings += "wrappers { text: 'gymnasium.wrappers:FlattenObservation' }"
    assert make("gymnasium:FrozenLake-v1", settings).observation_space.shape == (64,)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("gymnasium:Nothing-v0", "", "`Nothing` doesn't exist"),
        ("gymnasium:CartPole-v9", "", "`v9`"),
        ("gymnasium:absent.package:Game-v0", "", "no module 'absent.package'"),
        ("gymnasium:CartPole-v1", "args { key: 'speed' value {} }", "unexpected keyword argument 'speed'"),
        ("gymnasium:CartPole-v1", "wrappers { text: 'gymnasium.wrappers:Nope' }", "has no function or class 'Nope'"),
        ("pettingzoo:mine", "", "'mine' has neither parallel_env() nor env()"),
        ("pettingzoo:classic/nothing-v0", "", "classic/tictactoe-v3"),
        ("pettingzoo:mpe2.simple_v3", "args { key: 'speed' value {} }", "unexpected keyword argument 'speed'"),
        ("openspiel:kuhn", "", "OpenSpiel has no game 'kuhn'"),
        ("openspiel:kuhn_poker(speed=1)", "", "no parameter 'speed'. It has: players"),
        ("python:absent.py:make", "", "there is no file"),
        ("python:random.py:make", "", "has the name of another module"),
        ("python:mine:absent", "", "'mine' has no function or class 'absent'"),
        ("python:mine:plain", "", "its int has no observation_space"),
        ("python:mine:plain", "args { key: 'speed' value {} }", "unexpected keyword argument 'speed'"),
    ],
)
def test_a_wrong_name_is_one_line(name, settings, message):
    # The traceback of a real host starts inside the host, so this file's frames are not part of it.
    text = error_of(name, settings).splitlines()
    assert message in text[-1]
    assert all("test_make.py" in line for line in text if line.startswith("  File"))


@pytest.mark.parametrize(
    ("name", "module", "package"),
    [("openspiel:catch", "pyspiel", "open-spiel"), ("gymnasium:ALE/Nothing-v5", "ale_py", "ale-py")],
)
def test_a_missing_package_says_how_to_get_it(name, module, package, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.setenv("REPRISE_COMMAND", "./run")
    assert error_of(name).endswith(f"Install it with: ./run pip install {package}")


def test_a_modules_own_failure_shows_where():
    text = error_of("python:needy:make")
    assert 'needy.py", line 1' in text
    assert text.endswith("No module named 'absent_simulator'")
    assert "importlib" not in text
