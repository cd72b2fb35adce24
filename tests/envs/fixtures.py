"""Environments for the tests beside this file."""

import os
import signal
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces


class Counter(gymnasium.Env):
    """Counts to `length` in one buffer that all copies share."""

    observation_space = spaces.Box(-np.inf, np.inf, (2,), np.float32)
    action_space = spaces.Discrete(3, start=-1)
    buffer = np.zeros(2, np.float32)

    def __init__(self, index, length=3, fault=None, folder=None):
        self.index, self.length, self.fault, self.folder = index, length, fault, folder
        self.mark(f"pid-{os.getpid()}")

    def mark(self, name):
        if self.folder:
            Path(self.folder, name).touch()

    def reset(self, *, seed=None, options=None):
        self.count = 0
        self.buffer[:] = 0, self.index
        return self.buffer, {}

    def step(self, action):
        self.count += 1
        self.buffer[:] = self.count, self.index
        result = [self.buffer, action, self.count == self.length, False, {"count": self.count, "nan": np.nan}]
        if self.index == 1 and self.count == 2:
            self.misbehave(result)
        return result

    def misbehave(self, result):
        match self.fault:
            case "raise":
                raise KeyError("the simulator broke")
            case "die":
                os.kill(os.getpid(), signal.SIGKILL)
            case "hang":
                self.mark("hanging")
                time.sleep(600)
            case "shape":
                result[0] = np.zeros((2, 1), np.float32)
            case "observation":
                result[0] = [0, np.nan]
            case "reward":
                result[1] = np.inf
            case "mask":
                result[4] = {"action_mask": [0, 0, 0]}

    def close(self):
        self.mark(f"closed-{self.index}")


class Unclosable(Counter):
    def close(self):
        time.sleep(600)


class Seeded(Counter):
    observation_space = spaces.Box(0, 2**31, (4,), np.int64)

    def __init__(self, index, seed, evaluation):
        super().__init__(index)
        self.made_with = [index, seed, evaluation]

    def reset(self, *, seed=None, options=None):
        return [*self.made_with, -1 if seed is None else seed], {}


class Scaled(gymnasium.RewardWrapper):
    def __init__(self, env, factor=2, offset=0):
        super().__init__(env)
        self.factor, self.offset = factor, offset

    def reward(self, reward):
        return reward * self.factor + self.offset


def cartpole_from(index, starts):
    class Placed(gymnasium.Wrapper):
        def reset(self, **arguments):
            result = self.env.reset(**arguments)
            self.unwrapped.state = np.array(starts[4 * index : 4 * index + 4])
            return result

    return Placed(gymnasium.make("CartPole-v1"))


def uneven(index):
    return gymnasium.make("CartPole-v1" if index == 0 else "Acrobot-v1")


def talkative(index):
    print("hello from copy", index)
    return Counter(index)


class Mixed(gymnasium.Env):
    """Observes the action that it got, and has a key that is not numeric."""

    def __init__(self, box=False):
        self.action_space = spaces.Box(-1, 2, (2,), np.float64) if box else spaces.MultiDiscrete([2, 3], start=[5, -1])
        self.observation_space = spaces.Dict(got=spaces.Box(-9, 9, (2,)), note=spaces.Text(9), junk=spaces.Discrete(2))

    def reset(self, *, seed=None, options=None):
        return self.step([0, 0])[0], {"action_mask": (np.int8([1, 1]), np.int8([0, 1, 1]))}

    def step(self, action):
        return {"got": action, "note": "hello", "junk": None}, 0, False, False, {}
