"""Reprise: a distributed actor-learner service for recurrent reinforcement learning. docs/python.md is the manual."""

import importlib

# Every environment host imports this package, so a name's module is imported only on first use.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from reprise.client import Client as Client
    from reprise.client import Snapshot as Snapshot
    from reprise.client import Statistics as Statistics
    from reprise.columns import Column as Column
    from reprise.errors import DataLossError as DataLossError
    from reprise.errors import DeadlineExceededError as DeadlineExceededError
    from reprise.errors import Error as Error
    from reprise.errors import FailedPreconditionError as FailedPreconditionError
    from reprise.errors import InvalidArgumentError as InvalidArgumentError
    from reprise.errors import NotFoundError as NotFoundError
    from reprise.errors import ResourceExhaustedError as ResourceExhaustedError
    from reprise.errors import TrainingError as TrainingError
    from reprise.errors import UnavailableError as UnavailableError
    from reprise.sampler import Batch as Batch
    from reprise.sampler import Sampler as Sampler
    from reprise.server import Server as Server
    from reprise.table import Table as Table
    from reprise.training import Run as Run
    from reprise.training import train as train
    from reprise.writer import Writer as Writer
else:
    _MODULES = {
        name: module
        for module, names in {
            "client": "Client Snapshot Statistics",
            "columns": "Column",
            "errors": "DataLossError DeadlineExceededError Error FailedPreconditionError InvalidArgumentError "
            "NotFoundError ResourceExhaustedError TrainingError UnavailableError",
            "sampler": "Batch Sampler",
            "server": "Server",
            "table": "Table",
            "training": "Run train",
            "writer": "Writer",
        }.items()
        for name in names.split()
    }
    __all__ = sorted(_MODULES)

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module 'reprise' has no attribute '{name}'")
        return getattr(importlib.import_module(f"reprise.{_MODULES[name]}"), name)

    def __dir__():
        return __all__
