"""The arrays of a Steps message, and each agent's place in them."""

from array import array
from collections.abc import Mapping
from typing import Any

from reprise.host.arrays import as_reward
from reprise.host.errors import UsageError, name_agent
from reprise.host.layout import AgentLayout, Layout
from reprise.host.spaces import MASK_KEY
from reprise.v1.environment_pb2 import Steps
from reprise.v1.tensor_pb2 import STANDING_RUNNING, STANDING_TERMINATED, STANDING_WAITING

# The standing of an empty slot, which travels as `present`.
_ABSENT = 0
_TO_PRESENT = bytes([0] + [1] * 255)
_TO_STANDING = bytes([STANDING_TERMINATED, *range(1, 256)])


class Batch:
    """All but the rewards stay as they are from step to step, so that only agents who act cost time."""

    def __init__(self, layout: Layout, copies: int) -> None:
        slots = copies * len(layout.agents)
        sizes = {key: leaf.size for agent in layout.agents for key, leaf in agent.leaves.items()}
        self.observations = [bytearray(slots * sizes[key]) for key in range(len(sizes))]
        self.mask_width = max(agent.actions.mask_width for agent in layout.agents)
        self.legal = bytearray(b"\1" * (slots * self.mask_width))
        self.standings = bytearray(slots)
        self.rewards = array("f", bytes(4 * slots))
        # Those whose episode has ended since this was last cleared.
        self.ended: list[Seat] = []
        self._no_rewards = self.rewards[:]

    def flush(self, steps: Steps) -> None:
        steps.observations.extend(map(bytes, self.observations))
        steps.rewards = self.rewards.tobytes()
        self.rewards[:] = self._no_rewards
        steps.standings = bytes(self.standings.translate(_TO_STANDING))
        if _ABSENT in self.standings:
            steps.present = bytes(self.standings.translate(_TO_PRESENT))
        if 0 in self.legal:
            steps.legal = bytes(self.legal)


class Seat:
    """One agent of one copy."""

    def __init__(self, batch: Batch, agent: AgentLayout, index: int, slot: int) -> None:
        self.name = agent.name
        self.actions = agent.actions
        # Among the copy's agents.
        self.index = index
        # Whether its part in this episode is over.
        self.finished = False
        self._slot = slot
        self._parts = [
            (memoryview(batch.observations[key]), slice(slot * leaf.size, (slot + 1) * leaf.size), leaf.encode)
            for key, leaf in agent.leaves.items()
        ]
        self._mask = slice(slot * batch.mask_width, slot * batch.mask_width + agent.actions.mask_width)
        self._masked = False
        self._legal = batch.legal
        self._standings = batch.standings
        self._rewards = batch.rewards
        self._ended = batch.ended

    @property
    def playing(self) -> bool:
        return self._standings[self._slot] in (STANDING_RUNNING, STANDING_WAITING)

    @property
    def legal(self) -> bytearray:
        return self._legal[self._mask]

    def show(self, observation: Any, mask: Any) -> None:
        """It must act on this. A mask in the observation outranks the other."""
        try:
            for buffer, place, encode in self._parts:
                buffer[place] = encode(observation)
            if isinstance(observation, dict):
                mask = mask_in(observation, mask)
            if mask is not None:
                self._legal[self._mask] = self.actions.encode_mask(mask)
                self._masked = True
            elif self._masked:
                self._legal[self._mask] = self.actions.all_legal
                self._masked = False
        except UsageError as error:
            raise name_agent(self.name, error) from None
        self._standings[self._slot] = STANDING_RUNNING

    def wait(self) -> None:
        self._standings[self._slot] = STANDING_WAITING

    def pay(self, reward: Any) -> None:
        try:
            self._rewards[self._slot] += reward
        except TypeError:
            try:
                self._rewards[self._slot] += as_reward(reward)
            except UsageError as error:
                raise name_agent(self.name, error) from None

    def end(self, standing: int, observation: Any = None, mask: Any = None) -> None:
        """Does nothing to an agent that is not playing. Without an observation, its latest one stands."""
        if not self.playing:
            return
        if observation is not None:
            self.show(observation, mask)
        self._standings[self._slot] = standing
        self.finished = True
        self._ended.append(self)

    def vacate(self) -> None:
        for buffer, place, _ in self._parts:
            buffer[place] = bytes(place.stop - place.start)
        self._standings[self._slot] = _ABSENT


def mask_in(holder: Any, otherwise: Any = None) -> Any:
    """The mask in an observation or an info."""
    mask = holder.get(MASK_KEY) if type(holder) is dict or isinstance(holder, Mapping) else None
    return otherwise if mask is None else mask
