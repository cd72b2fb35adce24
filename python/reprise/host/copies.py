"""Resets and steps a host's copies as the actor commands."""

import reprlib
from array import array
from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from gymnasium import spaces

from reprise.host.errors import UsageError
from reprise.host.make import Env
from reprise.host.spaces import MASK_KEY, as_reward, encode_mask, lay_out
from reprise.v1.environment_pb2 import COMMAND_LAST_STEP, COMMAND_RESET, PlayRequest, PlayResponse
from reprise.v1.tensor_pb2 import STANDING_RUNNING, STANDING_TERMINATED, STANDING_TRUNCATED


class Copies:
    def __init__(self, envs: Sequence[Env]) -> None:
        layouts = [lay_out(env.observation_space, env.action_space) for env in envs]
        self.spec = layouts[0].spec
        for env, layout in zip(envs, layouts, strict=True):
            if layout.spec != self.spec:
                raise UsageError(f"all copies must have the same spaces, but {_spaces(envs[0])} is not {_spaces(env)}")
        # The copy that is at work, and so at fault if `obey` raises.
        self.current = 0
        self._copies = [
            (copy, env.reset, env.step, layout.first_action, layout.encoders)
            for copy, (env, layout) in enumerate(zip(envs, layouts, strict=True))
        ]
        self._keys = len(self.spec.observations)
        self._actions: int = self.spec.action_count
        self._observation_may_hold_mask = isinstance(envs[0].observation_space, spaces.Dict)
        self._no_rewards = bytes(4 * len(envs))
        self._all_running = bytes([STANDING_RUNNING]) * len(envs)

    def obey(self, response: PlayResponse) -> PlayRequest:
        """The hot loop. It is one function because a call costs a few percent of a quick environment's step."""
        request = PlayRequest()
        steps = request.steps
        parts: list[bytes] = []  # [copies, keys]
        rewards = array("f", self._no_rewards)
        standings = bytearray(self._all_running)
        masks: dict[int, bytes] = {}
        observation_may_hold_mask = self._observation_may_hold_mask
        work = zip(self._copies, response.commands, array("i", response.actions), strict=False)
        for (copy, reset, step, first_action, encoders), command, action in work:
            self.current = copy
            if command == COMMAND_RESET:
                started = reset(seed=response.seeds[copy]) if response.seeds else reset()
                if not (isinstance(started, (tuple, list)) and len(started) == 2 and isinstance(started[1], Mapping)):
                    raise _wrong_result("reset", "(observation, info)", started)
                observation, info = started
            else:
                stepped = step(action + first_action)
                try:
                    observation, reward, terminated, truncated, info = stepped
                except (TypeError, ValueError):
                    raise _wrong_result("step", "(observation, reward, terminated, truncated, info)", stepped) from None
                try:
                    rewards[copy] = reward  # type: ignore[call-overload]
                except TypeError:
                    rewards[copy] = as_reward(reward)
                if terminated or truncated:
                    standings[copy] = STANDING_TERMINATED if terminated else STANDING_TRUNCATED
                if info and (terminated or truncated or command == COMMAND_LAST_STEP):
                    for name, value in _numbers(info):
                        steps.infos.add(copy=copy, name=name, value=value)
            for encode in encoders:
                parts.append(encode(observation))
            if info or observation_may_hold_mask:
                mask = observation.get(MASK_KEY) if isinstance(observation, dict) else None
                if mask is None and info:
                    mask = info.get(MASK_KEY)
                if mask is not None:
                    masks[copy] = encode_mask(mask, self._actions)

        for key in range(self._keys):
            steps.observations.append(b"".join(parts[key :: self._keys]))
        steps.rewards = rewards.tobytes()
        steps.standings = bytes(standings)
        if masks:
            all_legal = b"\1" * self._actions
            steps.legal = b"".join([masks.get(copy, all_legal) for copy in range(len(standings))])
        return request


def _numbers(info: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, float]]:
    for key, value in info.items():
        name = f"{prefix}{key}"
        if isinstance(value, Mapping):
            yield from _numbers(value, f"{name}/")
        elif name == MASK_KEY:
            continue
        elif isinstance(value, (np.ndarray, np.generic)):
            if value.size == 1 and value.dtype.kind in "biuf":
                yield name, float(value.item())
        elif isinstance(value, Real):
            yield name, float(value)


def _spaces(env: Env) -> str:
    return f"{env.observation_space} with {env.action_space}"


def _wrong_result(method: str, expected: str, result: object) -> UsageError:
    return UsageError(f"{method}() must return {expected}, but returned {reprlib.repr(result)}")
