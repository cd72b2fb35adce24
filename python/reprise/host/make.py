"""Makes one copy of the environment that a configuration names, inside its wrappers."""

import importlib
import inspect
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias

import gymnasium

from reprise.host.errors import UsageError
from reprise.v1.config_pb2 import EnvConfig, Value

Env: TypeAlias = gymnasium.Env[Any, Any]


def make_environment(config: EnvConfig, *, index: int, seed: int, evaluation: bool) -> Env:
    kind, _, name = config.name.partition(":")
    arguments = _to_dict(config.args)
    if kind == "gymnasium":
        env = _make_registered(name, arguments)
    else:
        factory = _load(name)
        env = factory(**_named_by(factory, index=index, seed=seed, evaluation=evaluation) | arguments)
    _expect_environment(env, name)
    for entry in map(_to_python, config.wrappers):
        wrapper: dict[str, Any] = {"name": entry} if isinstance(entry, str) else entry
        env = _load(wrapper["name"])(env, **wrapper.get("args", {}))
        _expect_environment(env, wrapper["name"])
    return env


def _make_registered(name: str, arguments: dict[str, Any]) -> Env:
    module, _, identifier = name.rpartition(":")
    if module:
        _import(module)
    try:
        # The actor checks every step, so Gymnasium's checker would only cost time.
        return gymnasium.make(identifier, **{"disable_env_checker": True, **arguments})
    except gymnasium.error.Error as error:
        raise UsageError(error) from None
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


def _expect_environment(env: object, maker: str) -> None:
    for name in ("observation_space", "action_space", "reset", "step"):
        if not hasattr(env, name):
            raise UsageError(f"{maker} must return a Gymnasium environment, but its {type(env).__name__} has no {name}")


def _load(path: str) -> Callable[..., Any]:
    """What MODULE:NAME refers to."""
    module, _, name = path.rpartition(":")
    found: object = _import(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    if not callable(found):
        raise UsageError(f"'{module}' has no function or class '{name}'")
    return found


def _import(name: str) -> ModuleType:
    """A module, or a file, whose folder then goes on the path as it would for a script."""
    if not name.endswith(".py"):
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError as error:
            if not f"{name}.".startswith(f"{error.name}."):
                raise  # The module is there, and one of its own imports failed.
            raise UsageError(f"no module '{name}' in {Path.cwd()} or among the packages of {sys.executable}") from None
    file = Path(name).absolute()
    if not file.is_file():
        raise UsageError(f"there is no file {file}")
    if "." in file.stem:
        raise UsageError(f"Python cannot import {file}: rename it without the extra dot")
    if sys.path[0] != str(file.parent):
        sys.path.insert(0, str(file.parent))
    module = importlib.import_module(file.stem)
    if not file.samefile(getattr(module, "__file__", None) or "/"):
        raise UsageError(f"{file} has the name of another module, '{file.stem}': rename it")
    return module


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
