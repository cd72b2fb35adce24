"""Plays a host's copies as an actor would, without the stream."""

import numpy as np
from reprise.v1.config_pb2 import EnvConfig
from reprise.v1.environment_pb2 import COMMAND_RESET, COMMAND_STEP, PlayResponse
from reprise.v1.host_pb2 import HostTask
from reprise.v1.tensor_pb2 import STANDING_RUNNING, ActionSpec, DataType

from reprise.host.copies import Copies
from reprise.host.make import make_environment, open_game

ABSENT = 0


def host(*envs, wants_state=False, **settings):
    return Copies([open_game(env) for env in envs], HostTask(env=EnvConfig(**settings), wants_state=wants_state))


def make(name, *, seed=0, render=False, **settings):
    return make_environment(EnvConfig(name=name, **settings), index=0, seed=seed, evaluation=False, render=render)


def unpack(tensor, data):
    dtype = DataType.Name(tensor.data_type).removeprefix("DATA_TYPE_").lower()
    return np.frombuffer(data, dtype).reshape(-1, *tensor.shape)


class Table:
    """One copy, and its latest step by agent. The standing of an agent that is not present is ABSENT."""

    def __init__(self, env, seed=0, **settings):
        self.copies = host(env, **settings)
        self.spec = spec = self.copies.spec
        self.random = np.random.default_rng(seed)
        common = spec.actions if spec.HasField("actions") else ActionSpec(choices=[spec.action_count])
        self.actions = [agent.actions if agent.HasField("actions") else common for agent in spec.agents] or [common]
        self.width = max(len(actions.choices) + len(actions.lows) for actions in self.actions)
        self.reset(seeds=[seed])

    @property
    def over(self):
        return STANDING_RUNNING not in self.standings

    def reset(self, **fields):
        return self.send(COMMAND_RESET, [], **fields)

    def step(self, *actions, command=COMMAND_STEP, **fields):
        """An action for each agent, as its words or its one word. With none, they are random and legal."""
        return self.send(command, actions or [self.sample(agent) for agent in range(len(self.actions))], **fields)

    def sample(self, agent):
        spec = self.actions[agent]
        if spec.lows:
            return np.float32(self.random.uniform(spec.lows, spec.highs)).view(np.int32)
        if self.standings[agent] != STANDING_RUNNING:
            return 0
        masks = np.split(self.legal[agent], np.cumsum(spec.choices))[:-1]
        return [self.random.choice(np.flatnonzero(mask)) for mask in masks]

    def send(self, command, actions, **fields):
        count = self.spec.agent_count
        words = np.zeros((count, self.width), np.int32)
        for row, action in zip(words, actions, strict=False):
            row[: np.size(action)] = action
        self.steps = steps = self.copies.obey(
            PlayResponse(commands=bytes([command]), actions=words.tobytes(), **fields)
        ).steps
        present = steps.present or b"\1" * count
        self.standings = [standing * here for standing, here in zip(steps.standings, present, strict=True)]
        self.rewards = np.frombuffer(steps.rewards, np.float32).tolist()
        mask_width = max(sum(actions.choices) for actions in self.actions) or 1
        self.legal = np.frombuffer(steps.legal or b"\1" * count * mask_width, np.uint8).reshape(count, mask_width)
        keys = zip(self.spec.observations, steps.observations, strict=True)
        self.seen = {key.tensor.name: unpack(key.tensor, data) for key, data in keys}
        self.infos = {info.name: info.value for info in steps.infos}
        return self
