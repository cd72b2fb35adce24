"""Your own environment: ./run train env.name=python:examples/my_env.py:make stop.eval_return=0.9"""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

Observation = NDArray[np.float32]
FORWARD, LEFT, RIGHT = range(3)


class Corridor(gymnasium.Env[Observation, np.int64]):
    """A sign at the start of a corridor says which way to turn at its end. The right turn pays 1."""

    def __init__(self, length: int) -> None:
        self.observation_space = spaces.Box(-1, 1, (2,), np.float32)
        self.action_space = spaces.Discrete(3)
        self._length = length
        self._position = 0
        self._goal = LEFT

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self._position = 0
        self._goal = LEFT if self.np_random.random() < 0.5 else RIGHT
        return self._observe(), {"action_mask": self._mask()}

    def step(self, action: np.int64) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if action == FORWARD:
            self._position += 1
            return self._observe(), 0.0, False, False, {"action_mask": self._mask()}
        success = action == self._goal
        return self._observe(), float(success), True, False, {"success": success}

    def _observe(self) -> Observation:
        sign = 0 if self._position > 0 else -1 if self._goal == LEFT else 1
        return np.array([sign, self._position / self._length], np.float32)

    def _mask(self) -> list[bool]:
        at_end = self._position == self._length
        return [not at_end, at_end, at_end]


def make(length: int = 5) -> Corridor:
    return Corridor(length)
