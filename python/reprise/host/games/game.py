"""One copy of an environment, whichever interface it has."""

import reprlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from reprise.host.batch import Seat
from reprise.host.errors import UsageError
from reprise.host.layout import AgentSpaces
from reprise.host.render import draw
from reprise.host.spaces import Space, space_like


class Seats(dict[Any, Seat]):
    """By the environment's own key for each agent."""

    def __missing__(self, agent: Any) -> NoReturn:
        raise UsageError(f"unknown agent '{agent}': the agents are {reprlib.repr(list(self))}")


class Game(ABC):
    """After `reset` and `step`, it has shown, paid and ended its seats as the environment says."""

    turn_based = False
    competitive = False
    # Whether checks that are too slow for training are made at every step.
    thorough = False

    def __init__(self, env: Any, agents: Mapping[Any, AgentSpaces]) -> None:
        self.env = env
        self.spaces = list(agents.values())
        self.seats = Seats()
        # Read when the episode is over or cut.
        self.info: Any = None
        self._keys = list(agents)
        self._state_holder = env

    def __str__(self) -> str:
        return "; ".join(f"{agent.observations} with {agent.actions}" for agent in self.spaces)

    def seat(self, seats: Sequence[Seat]) -> None:
        """Takes a seat for each of `spaces`, before the first reset."""
        self.seats.update(zip(self._keys, seats, strict=True))

    @abstractmethod
    def reset(self, seed: int | None) -> None: ...

    @abstractmethod
    def step(self, actions: Sequence[Any]) -> None:
        """There is an action for each seat, but only those of running agents mean anything."""

    def check_frame_skip(self) -> None:
        if self.turn_based and len(self.spaces) > 1:
            raise UsageError("env.frame_skip does not apply to a game that is played in turns")

    def state_space(self) -> Space | None:
        """None if it has no global state. It may reset the environment."""
        if not callable(getattr(self._state_holder, "state", None)):
            return None
        declared = getattr(self._state_holder, "state_space", None)
        if declared is not None:
            return space_like(declared)
        self.env.reset(seed=0)
        try:
            example = self.state() if callable(self._state_holder.state) else None
        except NotImplementedError:
            return None
        return None if example is None else space_like(example)

    def state(self) -> Any:
        return self._state_holder.state()

    def render(self) -> Any:
        return draw(self.env)


def wrong_result(method: str, expected: str, result: object) -> UsageError:
    return UsageError(f"{method}() must return {expected}, but returned {reprlib.repr(result)}")


def split_reset(result: Any) -> tuple[Any, Mapping[Any, Any]]:
    if isinstance(result, (tuple, list)) and len(result) == 2 and isinstance(result[1], Mapping):
        return result[0], result[1]
    raise wrong_result("reset", "(observation, info)", result)


def wrong_step(result: object) -> UsageError:
    return wrong_result("step", "(observation, reward, terminated, truncated, info)", result)
