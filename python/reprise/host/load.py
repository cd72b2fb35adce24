"""Finds the modules, functions and classes that a configuration names."""

import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from reprise.host.errors import UsageError, how_to_install


def load_callable(path: str) -> Callable[..., Any]:
    """What MODULE:NAME refers to."""
    module, _, name = path.rpartition(":")
    found: object = import_module(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    if not callable(found):
        raise UsageError(f"'{module}' has no function or class '{name}'")
    return found


def import_module(name: str) -> ModuleType:
    """A module, or a file, whose folder then goes on the path as it would for a script."""
    if not name.endswith(".py"):
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError as error:
            if not f"{name}.".startswith(f"{error.name}."):
                raise  # The module is there, and one of its own imports failed.
            where = f"in {Path.cwd()} or among the packages of {sys.executable}"
            advice = "" if "." in str(error.name) else f". {how_to_install(str(error.name))}"
            raise UsageError(f"no module '{name}' {where}{advice}") from None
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
