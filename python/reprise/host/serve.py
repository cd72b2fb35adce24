"""A host's life: make the copies, obey the actor until the stream ends, and close them."""

import gc
import os
import random
import signal
import sys
from contextlib import suppress
from typing import Any

import numpy as np

from reprise.host.copies import Copies
from reprise.host.errors import describe
from reprise.host.make import make_environment, open_game
from reprise.host.stream import Stream
from reprise.v1.environment_pb2 import Failure, Join, PlayRequest, PlayResponse
from reprise.v1.host_pb2 import HostTask


class _Terminated(BaseException):
    """Not an Exception, so that an environment does not catch it by accident."""


def _terminate(number: int, frame: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise _Terminated


def serve(serialized_task: bytes) -> None:
    task = HostTask.FromString(serialized_task)
    envs: list[Any] = []
    with suppress(_Terminated):
        signal.signal(signal.SIGTERM, _terminate)
        _play(task, envs)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    for env in envs:
        try:
            if hasattr(env, "close"):
                env.close()
        except Exception as error:
            print(f"closing environment '{task.env.name}': {describe(error)}", file=sys.stderr)


def _play(task: HostTask, envs: list[Any]) -> None:
    # For environments that draw from the global generators.
    random.seed(task.seeds[0])
    np.random.seed(task.seeds[0])
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    if task.render and "render_mode" not in task.env.args:
        os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    stream = Stream(task.address)
    copies = None
    try:
        for index, seed in enumerate(task.seeds, task.first_copy):
            render = task.render and not envs
            envs.append(make_environment(task.env, index=index, seed=seed, evaluation=task.evaluation, render=render))
        copies = Copies([open_game(env) for env in envs], task)
        gc.freeze()  # What the imports made is not garbage, and need not be searched again and again.
        request = PlayRequest(join=Join(spec=copies.spec, copies=len(envs), host=task.host))
        while (response := stream.exchange(request.SerializeToString())) is not None:
            request = copies.obey(PlayResponse.FromString(response))
    except KeyboardInterrupt as error:  # Only in the foreground. It shows where a slow environment was.
        print(describe(error), file=sys.stderr)
    except (Exception, SystemExit) as error:
        failure = Failure(message=describe(error, whole=task.foreground), copy=copies.current if copies else 0)
        stream.exchange(PlayRequest(failure=failure).SerializeToString())
