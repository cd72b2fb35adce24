"""Environments of noise, which are only there to give a run its spaces."""

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv


def box(*shape, dtype=np.float32, low=-2, high=5):
    return spaces.Box(low, high, shape, dtype)


def pixels(*shape):
    return box(*shape, dtype=np.uint8, low=0, high=255)


OBSERVATIONS = {
    "vector": lambda: box(5),
    "keys": lambda: spaces.Dict(
        arm=spaces.Dict(grip=spaces.MultiBinary(2), joints=box(3, dtype=np.float64, low=1e9, high=1e9 + 1)),
        board=box(3, 20, 20),
        count=box(2, dtype=np.uint16, low=0, high=900),
        history=box(4, 3),
        map=spaces.MultiDiscrete(np.tile([2, 3], (5, 6, 1))),
        mode=spaces.Discrete(3),
        moves=spaces.MultiDiscrete(np.tile([3, 2], (3, 1))),
        secret=box(2),
        words=spaces.MultiDiscrete([200, 100]),
    ),
    "cameras": lambda: spaces.Dict(
        depth=pixels(30, 57), front=pixels(50, 90, 3), rear=pixels(3, 41, 47), sonar=pixels(2, 44, 44)
    ),
    "frames": lambda: spaces.Dict(colour=pixels(37, 42, 3), stack=pixels(2, 36, 36, 2)),
}
ACTIONS = {
    "discrete": lambda: spaces.Discrete(12),
    "choices": lambda: spaces.MultiDiscrete([9, 4, 6]),
    "box": lambda: spaces.Box(np.float32([-np.inf, -1e-3, -np.inf, -3]), np.float32([np.inf, np.inf, 0, 3])),
}


class Noise(gymnasium.Env):
    def __init__(self, observations, actions):
        self.observation_space = OBSERVATIONS[observations]()
        self.action_space = ACTIONS[actions]()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None:
            self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), self.np_random.normal(), self.np_random.random() < 0.2, False, {}


class Crew(ParallelEnv):
    metadata = {}
    possible_agents = ["scout_0", "scout_1", "pilot", "bird"]

    def __init__(self):
        seen = [box(3), box(3), spaces.Dict(position=box(2), secret=box(1)), box(3)]
        done = [ACTIONS[name]() for name in ("choices", "choices", "box", "discrete")]
        self.observation_spaces = dict(zip(self.possible_agents, seen, strict=True))
        self.action_spaces = dict(zip(self.possible_agents, done, strict=True))

    def observation_space(self, agent):
        return self.observation_spaces[agent]

    def action_space(self, agent):
        return self.action_spaces[agent]

    def reset(self, seed=None, options=None):
        if seed is not None:
            for index, space in enumerate(self.observation_spaces.values()):
                space.seed(seed + index)
        self.agents, self.steps = list(self.possible_agents), 0
        return self._observe(), {}

    def step(self, actions):
        self.steps += 1
        observations, agents, over = self._observe(), self.agents, self.steps == 5
        self.agents = [] if over else agents
        return observations, dict.fromkeys(agents, 1.0), dict.fromkeys(agents, over), dict.fromkeys(agents, False), {}

    def _observe(self):
        return {agent: space.sample() for agent, space in self.observation_spaces.items()}
