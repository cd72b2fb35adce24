"""The agents that play with one network, and their memory."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from reprise.policy import layers
from reprise.policy.description import Actions, Description, Encoder, Input
from reprise.policy.layers import Tensors, Values

# Bounds as wide as this stand for none.
_WIDEST_RANGE = 1e9


def action_words(actions: Actions) -> int:
    return len(actions.get("choices") or actions["lows"])


class Team:
    """Its tensors have a row for each slot of the batch: environments times agents, also those of other teams."""

    def __init__(self, description: Description, index: int, tensors: Tensors, environments: int) -> None:
        self._network = description["networks"][index]
        self._tensors = tensors
        self._device = next(iter(tensors.values())).device
        agents = description["agents"]
        self._actions = next(agent["actions"] for agent in agents if agent["network"] == index)
        self._counts = {key["name"]: self._integers(key["categories"]) for key in description["observations"]}
        self._choices = self._integers(self._actions.get("choices", []))
        self._agent_count = len(agents)
        self.members = self._integers([agent["network"] == index for agent in agents] * environments).bool()

        slots = len(self.members)
        core = self._network["core"]
        self._state = layers.zero_state(tensors, core, slots) if core else torch.zeros(slots, device=self._device)
        self._no_action = -1.0 if len(self._choices) else 0.0
        self._previous = torch.full((slots, action_words(self._actions)), self._no_action, device=self._device)
        self._frames: dict[str, Tensor] = {}

    def forget(self, slots: Tensor) -> None:
        self._state[slots] = 0
        self._previous[slots] = self._no_action
        for frames in self._frames.values():
            frames[slots] = 0

    def act(self, slots: Tensor, observations: Mapping[str, Tensor], legal: Tensor) -> Tensor:
        """The actions of the slots with these indices, [B, words], in float32."""
        routes: dict[str, list[Tensor]] = {"core": [], "around": []}
        for encoder in self._network["encoders"]:
            inputs = [self._read(encoder, each, slots, observations) for each in encoder["inputs"]]
            routes[encoder["route"]].append(layers.encode(self._tensors, encoder, inputs))
        if core := self._network["core"]:
            self._state[slots] = layers.recur(self._tensors, core, torch.cat(routes["core"], 1), self._state[slots])
            routes["core"] = [self._state[slots, 0]]
        *hidden, output = self._network["head"]
        x = layers.dense(self._tensors, hidden, torch.cat(routes["core"] + routes["around"], 1))
        scores = layers.linear(self._tensors, output, x)
        if scores.isnan().any():
            raise ValueError("the model gave an action a score of NaN: look for huge observations")
        if self._actions["selection"] == "argmax":
            words = self._previous[slots] = self._best(scores, legal[slots, : scores.shape[1]])
            return words
        means = self._previous[slots] = scores[:, : self._previous.shape[1]]
        return self._to_bounds(means)

    def _integers(self, values: Sequence[int]) -> Tensor:
        return torch.tensor(values, dtype=torch.int64, device=self._device)

    def _read(self, encoder: Encoder, what: Input, slots: Tensor, observations: Mapping[str, Tensor]) -> Values:
        if what["source"] == "previous_action":
            return Values(self._previous[slots], self._choices)
        if what["source"] == "agent":
            return Values(slots % self._agent_count, self._integers([self._agent_count]))
        key = what["key"]
        data = observations[key][slots]
        if encoder["kind"] == "pixels":
            if key not in self._frames:
                self._frames[key] = data.new_zeros(len(self.members), encoder["stacked_frames"], *data.shape[1:])
            data = self._frames[key][slots] = torch.cat([data.unsqueeze(1), self._frames[key][slots, :-1]], 1)
        return Values(data, self._counts[key])

    def _best(self, scores: Tensor, legal: Tensor) -> Tensor:
        scores = scores.nan_to_num().masked_fill(~legal, -torch.inf)
        return torch.stack([each.argmax(1) for each in scores.split(self._actions["choices"], 1)], 1).float()

    def _to_bounds(self, means: Tensor) -> Tensor:
        means = means.double()
        largest = torch.finfo(torch.float32).max
        lows = means.new_tensor([-largest if low is None else low for low in self._actions["lows"]])
        highs = means.new_tensor([largest if high is None else high for high in self._actions["highs"]])
        unbounded = torch.zeros_like(lows).clamp(lows, highs) + means
        values = torch.where(highs - lows < _WIDEST_RANGE, torch.lerp(lows, highs, (means + 1) / 2), unbounded)
        return values.clamp(lows, highs).float()
