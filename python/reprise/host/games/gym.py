"""Gymnasium's interface: for one agent, or for a Tuple of agents with a list of rewards."""

import reprlib
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from reprise.host.actions import Actions
from reprise.host.batch import Seat, mask_in
from reprise.host.errors import UsageError, blame
from reprise.host.games.game import Game, split_reset, wrong_step
from reprise.host.layout import AgentSpaces
from reprise.host.spaces import MASK_KEY, Space
from reprise.v1.tensor_pb2 import STANDING_TERMINATED, STANDING_TRUNCATED


def open_gym(env: Any) -> Game:
    return AgentTuple(env) if _has_several_agents(env) else OneAgent(env)


class OneAgent(Game):
    def __init__(self, env: Any) -> None:
        super().__init__(env, {0: AgentSpaces(None, env.observation_space, env.action_space)})
        self._step = env.step

    def seat(self, seats: Sequence[Seat]) -> None:
        super().seat(seats)
        self._seat = seats[0]

    def reset(self, seed: int | None) -> None:
        observation, info = _reset(self.env, seed)
        self._seat.show(observation, info.get(MASK_KEY))

    def step(self, actions: Sequence[Any]) -> None:
        stepped = self._step(actions[0])
        try:
            observation, reward, terminated, truncated, info = stepped
        except (TypeError, ValueError):
            raise wrong_step(stepped) from None
        self.info = info
        seat = self._seat
        seat.pay(reward)
        seat.show(observation, info.get(MASK_KEY) if info else None)
        if terminated or truncated:
            seat.end(STANDING_TERMINATED if terminated else STANDING_TRUNCATED)

    def check_frame_skip(self) -> None:
        own = getattr(getattr(self.env, "unwrapped", None), "_frameskip", 1)  # Atari's.
        if own != 1:
            raise UsageError(
                f"this game already takes each action {own} times, and env.frame_skip would multiply that. Leave "
                "env.frame_skip out, or set env.args.frameskip=1"
            )

    def state_space(self) -> Space | None:
        return None


class AgentTuple(Game):
    def __init__(self, env: Any) -> None:
        pairs = zip(env.observation_space, env.action_space, strict=True)
        super().__init__(env, {index: AgentSpaces(f"agent_{index}", *pair) for index, pair in enumerate(pairs)})
        self._count = len(self.spaces)
        if not hasattr(env, "state"):  # Gymnasium's wrappers pass no attributes on.
            self._state_holder = getattr(env, "unwrapped", env)
        self._idle_actions: dict[int, Any] = {}

    def reset(self, seed: int | None) -> None:
        observations, info = _reset(self.env, seed)
        self._idle_actions = {}
        masks = _masks(info, self._count)
        for seat, observation in zip(self.seats.values(), _each(observations, self._count, "observation"), strict=True):
            seat.show(observation, masks[seat.index])

    def step(self, actions: Sequence[Any]) -> None:
        if self._idle_actions:
            actions = tuple(self._idle_actions.get(index, action) for index, action in enumerate(actions))
        stepped = self.env.step(actions)
        try:
            observations, rewards, terminated, truncated, self.info = stepped
        except (TypeError, ValueError):
            raise wrong_step(stepped) from None
        count = self._count
        for seat, observation, mask, reward, is_terminated, is_truncated in zip(
            self.seats.values(),
            _each(observations, count, "observation"),
            _masks(self.info, count),
            _each(rewards, count, "reward"),
            _each_or_all(terminated, count, "terminated"),
            _each_or_all(truncated, count, "truncated"),
            strict=True,
        ):
            seat.pay(reward)
            if is_terminated or is_truncated or seat.finished:
                seat.end(STANDING_TERMINATED if is_terminated else STANDING_TRUNCATED, observation, mask)
                with blame(seat.name):
                    self._idle_actions[seat.index] = seat.actions.first_legal(mask_in(observation, mask))
            else:
                seat.show(observation, mask)


def _reset(env: Any, seed: int | None) -> tuple[Any, Mapping[Any, Any]]:
    return split_reset(env.reset() if seed is None else env.reset(seed=seed))


def _has_several_agents(env: Any) -> bool:
    """One agent may have Tuple spaces too. Only the reward tells them apart, so this takes a step."""
    both = (env.observation_space, env.action_space)
    if not all(isinstance(space, (spaces.Tuple, tuple, list)) for space in both):
        return False
    count = len(env.action_space)
    if not isinstance(env.action_space, spaces.Tuple):
        return len(_each(env.observation_space, count, "observation_space")) > 0
    if len(env.observation_space) != count or count < 2:
        return False
    with warnings.catch_warnings():
        # Gymnasium's passive checker looks at the first step only, and objects to a list of rewards.
        warnings.simplefilter("ignore")
        observations, info = _reset(env, 0)
        stepped = env.step(_first_legal(env.action_space, _each(observations, count, "observation"), info))
    if not isinstance(stepped, (tuple, list)) or len(stepped) != 5:
        raise wrong_step(stepped)
    return np.size(stepped[1]) > 1


def _first_legal(space: "spaces.Tuple[Any]", observations: Sequence[Any], info: Mapping[Any, Any]) -> Any:
    mask = mask_in(info)
    if mask is not None and len(mask) != len(space):
        return Actions(space).first_legal(mask)
    actions = []
    for index, own_mask in enumerate(_masks(info, len(space))):
        with blame(f"agent_{index}"):
            actions.append(Actions(space[index]).first_legal(mask_in(observations[index], own_mask)))
    return tuple(actions)


def _masks(info: Any, count: int) -> Sequence[Any]:
    masks = mask_in(info)
    return (None,) * count if masks is None else _each(masks, count, MASK_KEY)


def _each(values: Any, count: int, name: str) -> Sequence[Any]:
    try:
        if len(values) == count and not isinstance(values, dict):
            return values  # type: ignore[no-any-return]
    except TypeError:
        pass
    raise UsageError(f"expected '{name}' for each of {count} agents, received {reprlib.repr(values)}")


def _each_or_all(flags: Any, count: int, name: str) -> Sequence[Any]:
    per_agent = isinstance(flags, (list, tuple)) or getattr(flags, "ndim", 0) > 0
    return _each(flags, count, name) if per_agent else (flags,) * count
