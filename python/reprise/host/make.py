"""Makes one copy of the environment that a configuration names, inside its wrappers."""

import inspect
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import gymnasium
from gymnasium.wrappers import OrderEnforcing, TimeLimit

from reprise.host.errors import UsageError
from reprise.host.games.dm import DmEnv
from reprise.host.games.game import Game
from reprise.host.games.gym import open_gym
from reprise.host.games.open_spiel import OpenSpiel, load_game
from reprise.host.games.petting_zoo import open_petting_zoo
from reprise.host.load import import_module, load_callable
from reprise.host.render import choose_mode
from reprise.v1.config_pb2 import EnvConfig, Value

# The modules that register the IDs which start like this.
_REGISTRARS = {
    "ALE/": "ale_py",
    "BabyAI-": "minigrid",
    "Foraging-": "lbforaging",
    "MiniGrid-": "minigrid",
    "popgym-": "popgym",
}


def make_environment(config: EnvConfig, *, index: int, seed: int, evaluation: bool, render: bool = False) -> Any:
    kind, _, name = config.name.partition(":")
    arguments = _to_dict(config.args)
    takes_render_mode = True
    make: Callable[..., Any]
    if kind == "gymnasium":
        make = partial(_make_registered, name)
    elif kind == "pettingzoo":
        make = partial(_make_petting_zoo, name)
    elif kind == "openspiel":
        make = lambda **parameters: load_game(name, parameters, seed)  # noqa: E731
    else:
        make = load_callable(name)
        arguments = _named_by(make, index=index, seed=seed, evaluation=evaluation) | arguments
        takes_render_mode = bool(_named_by(make, render_mode=None))
    env = make(**arguments)
    if render and (mode := choose_mode(env)):
        if takes_render_mode:
            env.close()
            env = make(**arguments | {"render_mode": mode})
        else:
            env.unwrapped.render_mode = mode
    _opener(env, name)
    for entry in map(_to_python, config.wrappers):
        wrapper: dict[str, Any] = {"name": entry} if isinstance(entry, str) else entry
        env = load_callable(wrapper["name"])(env, **wrapper.get("args", {}))
        _opener(env, wrapper["name"])
    return env


def open_game(env: Any) -> Game:
    return _opener(env, "the factory")(env)


def _opener(env: Any, maker: str) -> Callable[[Any], Game]:
    # A wrapper often passes on the attributes of what it wraps, which may have another interface.
    if hasattr(env, "new_initial_state") and not hasattr(env, "step"):
        return OpenSpiel
    if hasattr(type(env), "get_time_step"):  # OpenSpiel's rl_environment.
        return lambda environment: OpenSpiel(environment.game)
    if hasattr(type(env), "observation_spec") or not hasattr(env, "action_space") and hasattr(env, "action_spec"):
        return DmEnv
    for name in ("observation_space", "action_space", "reset", "step"):
        if not hasattr(env, name):
            raise UsageError(
                f"{maker} must return a Gymnasium, PettingZoo or dm_env environment or an OpenSpiel game, but its "
                f"{type(env).__name__} has no {name}"
            )
    return open_petting_zoo if callable(env.action_space) else open_gym


def _make_registered(name: str, /, **arguments: Any) -> Any:
    module, _, identifier = name.rpartition(":")
    if not module and identifier not in gymnasium.registry:
        module = next((module for start, module in _REGISTRARS.items() if identifier.startswith(start)), "")
    if module:
        import_module(module)
    try:
        # The actor checks every step and keeps the order of calls, so Gymnasium's checks would only cost time.
        env = _call(partial(gymnasium.make, identifier), {"disable_env_checker": True, **arguments})
    except gymnasium.error.Error as error:
        raise UsageError(error) from None
    if type(env) is TimeLimit and type(env.env) is OrderEnforcing:
        env.env = env.env.env
    return env


def _make_petting_zoo(name: str, /, **arguments: Any) -> Any:
    if re.search(r"-v\d+$", name):  # An ID in its registry, such as classic/tictactoe-v3.
        library = import_module("pettingzoo")
        if name not in library.aec_registry and name not in library.parallel_registry:
            raise UsageError(f"PettingZoo has no ID '{name}'. It has: {', '.join(sorted(library.aec_registry))}")
        return _call(partial(library.make, "parallel" if name in library.parallel_registry else "aec", name), arguments)
    module = import_module(name)
    for factory in ("parallel_env", "env", "raw_env"):
        if callable(getattr(module, factory, None)):
            return _call(getattr(module, factory), arguments)
    raise UsageError(f"'{name}' has neither parallel_env() nor env()")


def _call(make: Callable[..., Any], arguments: Mapping[str, Any]) -> Any:
    """A library's traceback would add nothing to a misspelt argument."""
    try:
        return make(**arguments)
    except TypeError as error:
        if any(f"unexpected keyword argument '{key}'" in str(error) for key in arguments):
            raise UsageError(error) from None
        raise


def _named_by(factory: Callable[..., Any], **offered: object) -> dict[str, object]:
    try:
        parameters = inspect.signature(factory).parameters
    except ValueError:  # Compiled functions may have no signature.
        return {}
    return {name: value for name, value in offered.items() if name in parameters}


def _to_dict(values: Mapping[str, Value]) -> dict[str, Any]:
    return {key: _to_python(values[key]) for key in sorted(values)}


def _to_python(value: Value) -> Any:
    match value.WhichOneof("kind"):
        case None:
            return None
        case "list":
            return [_to_python(item) for item in value.list.items]
        case "map":
            return _to_dict(value.map.entries)
        case scalar:
            return getattr(value, scalar)
