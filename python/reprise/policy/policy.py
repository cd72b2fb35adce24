"""An exported policy over a batch of environments. All that a caller passes is checked here."""

import json
import os
from collections.abc import Iterator, Mapping
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from safetensors import SafetensorError, safe_open

from reprise.policy.description import FORMAT_VERSION, Description, Observation
from reprise.policy.layers import Tensors
from reprise.policy.pixels import preprocess
from reprise.policy.team import Team, action_words


def load_policy(path: str | os.PathLike[str], device: str | torch.device = "cpu") -> "Policy":
    """Reads a file that `reprise export` wrote. Any other raises ValueError."""
    if os.path.isdir(path):
        raise ValueError(f"{path} is a directory: pass the file that `reprise export RUN_DIR` writes")
    try:
        with safe_open(os.fspath(path), "pt") as file:
            description = json.loads((file.metadata() or {}).get("policy", "null"))
            tensors = {name: file.get_tensor(name).to(device, copy=True) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, json.JSONDecodeError) as error:
        raise ValueError(f"{path} is cut, damaged or not in the safetensors format: {error}") from error
    if not isinstance(description, dict) or "format_version" not in description:
        raise ValueError(f"{path} is not an exported policy: `reprise export RUN_DIR` writes one")
    if (version := description["format_version"]) != FORMAT_VERSION:
        raise ValueError(f"{path} has format {version}, and this release reads format {FORMAT_VERSION}")
    return Policy(cast(Description, description), tensors)


class Policy:
    """Plays N environments greedily, and remembers each one's episode.

    Arrays start with the axis [N], or with [N, A] where an environment has several agents.
    """

    def __init__(self, description: Description, tensors: Tensors) -> None:
        self.description = description
        self.tensors = tensors
        self._device = next(iter(tensors.values())).device
        actions = [agent["actions"] for agent in description["agents"]]
        self._agent_axis = (len(actions),) if len(actions) > 1 else ()
        self._words = max(map(action_words, actions))
        self._mask_width = max(sum(each.get("choices", [1])) for each in actions)
        self._has_quantities = any(each["selection"] == "mean" for each in actions)
        self._teams: list[Team] = []
        self._batch: tuple[int, ...] = ()

    def reset(self) -> None:
        """Starts a new episode in every environment. The next call of `act` may have another number of them."""
        self._teams = []

    def act(
        self,
        observations: ArrayLike | Mapping[str, Any],
        *,
        first: ArrayLike = False,
        legal: ArrayLike = True,
        acting: ArrayLike = True,
    ) -> NDArray[Any]:
        """Takes one step in each environment. A call that is refused changes nothing.

        observations: as the environment gives them, before env.grey and env.resize. Keys that the policy does not
            read are ignored.
        first: where this is an episode's first step. [N] stands for all of an environment's agents.
        legal: [..., M], the masks of all choices end to end.
        acting: the agents that must act. The others keep their memory, and get the action 0.

        Returns [...] int64 for a single choice, [..., W] int64 for several, and [..., W] float32 for quantities.
        """
        leaves = self._leaves(observations)
        name, any_leaf = next(iter(leaves.items()))
        if any_leaf.ndim == 0 or len(any_leaf) == 0:
            raise ValueError(f"'{name}' needs a first axis of environments")
        batch = self._batch if self._teams else (len(any_leaf), *self._agent_axis)
        is_first = _flags("first", first, batch)
        is_acting = _flags("acting", acting, batch)
        is_legal = self._mask(legal, batch, is_acting)
        keys = self.description["observations"]
        inputs = {key["name"]: self._tensor(self._check(key, leaves[key["name"]], batch)) for key in keys}

        if not self._teams:
            networks = range(len(self.description["networks"]))
            self._teams = [Team(self.description, index, self.tensors, batch[0]) for index in networks]
            self._batch = batch
        actions = torch.zeros(len(is_acting), self._words, device=self._device)
        for team in self._teams:
            team.forget(self._tensor(is_first))
            slots = (team.members & self._tensor(is_acting)).nonzero().flatten()
            if len(slots) > 0:
                words = team.act(slots, inputs, self._tensor(is_legal))
                actions[slots, : words.shape[1]] = words
        result: NDArray[Any] = actions.cpu().numpy().reshape(*batch, self._words)
        if self._has_quantities:
            return result
        return (result[..., 0] if self._words == 1 else result).astype(np.int64)

    def _tensor(self, array: NDArray[Any]) -> torch.Tensor:
        return torch.from_numpy(array.copy()).to(self._device)

    def _leaves(self, observations: object) -> dict[str, NDArray[Any]]:
        names = [key["name"] for key in self.description["observations"]]
        given = dict(_walk(observations))
        if list(given) == [""] and len(names) == 1:
            return {names[0]: np.asarray(observations)}
        if missing := [name for name in names if name not in given]:
            raise ValueError(f"the observations lack {', '.join(missing)}")
        return {name: np.asarray(given[name]) for name in names}

    def _check(self, key: Observation, given: NDArray[Any], batch: tuple[int, ...]) -> NDArray[Any]:
        """[slots, ...], in a type that PyTorch can index."""
        name, shape = key["name"], tuple(key["shape"])
        values = given
        if given.shape[: len(batch)] == batch:
            values = given.reshape(-1, *given.shape[len(batch) :])
            if values.shape[1:] != shape:
                values = preprocess(values, self.description["preprocessing"])
        if given.shape[: len(batch)] != batch or values.shape[1:] != shape:
            raise ValueError(f"expected the shape {[*batch, *shape]} for '{name}', received {list(given.shape)}")
        if values.dtype.kind == "f" and not (np.abs(values) <= np.finfo(np.float32).max).all():
            raise ValueError(f"'{name}' is not finite")
        typed = values.astype(key["dtype"])
        if typed.dtype.kind != "f" and (typed != values).any():
            raise ValueError(f"'{name}' holds values that are not {key['dtype']}")
        if key["categories"] and ((typed < 0) | (typed >= np.reshape(key["categories"], shape))).any():
            raise ValueError(f"'{name}' holds a category that is out of range: they count from 0")
        return typed if typed.dtype == np.uint8 else typed.astype(np.float64)

    def _mask(self, legal: ArrayLike, batch: tuple[int, ...], acting: NDArray[np.bool_]) -> NDArray[np.bool_]:
        if np.shape(legal) not in ((), shape := (*batch, self._mask_width)):
            raise ValueError(f"expected the shape {list(shape)} for legal, received {list(np.shape(legal))}")
        mask = _flags("legal", legal, shape).reshape(batch[0], -1, self._mask_width)
        for index, agent in enumerate(self.description["agents"]):
            own = mask[acting.reshape(batch[0], -1)[:, index], index]
            for choice in np.split(own, np.cumsum(agent["actions"].get("choices", []), dtype=int), 1)[:-1]:
                if not choice.any(1).all():
                    raise ValueError(f"{agent['name']} must act, but has no legal action")
        return mask.reshape(-1, self._mask_width)


def _walk(observations: object, path: str = "") -> Iterator[tuple[str, object]]:
    if not isinstance(observations, Mapping | tuple):
        yield path, observations
        return
    for name, child in observations.items() if isinstance(observations, Mapping) else enumerate(observations):
        yield from _walk(child, f"{path}/{name}" if path else str(name))


def _flags(name: str, given: ArrayLike, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """Flat. A flag stands for all axes that follow its own."""
    flags = np.asarray(given, bool)
    if flags.shape != shape[: flags.ndim]:
        raise ValueError(f"expected the shape {list(shape)} for {name}, received {list(flags.shape)}")
    return np.broadcast_to(flags.reshape(flags.shape + (1,) * (len(shape) - flags.ndim)), shape).flatten()
