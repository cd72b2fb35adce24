"""dm_env's interface, with an OLT (observation, legal actions, terminal) for each agent, as in Acme and Mava."""

import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from reprise.host.errors import UsageError, blame
from reprise.host.games.game import Game, wrong_result
from reprise.host.games.open_spiel import is_competitive
from reprise.host.layout import AgentSpaces
from reprise.host.spaces import Space, space_like
from reprise.v1.tensor_pb2 import STANDING_TERMINATED, STANDING_TRUNCATED

# Where Mava's extras hold the global state.
_STATE_KEYS = ("s_t", "env_states")


class DmEnv(Game):
    """Agents come in a dict or in a list, or there is just one. The specs do not say which, so this takes a reset."""

    def __init__(self, env: Any) -> None:
        first, self._extras = _split("reset", env.reset())
        observed, observation_spec, action_spec = first.observation, env.observation_spec(), env.action_spec()
        self._by_name = _is_by_agent(observation_spec, action_spec)
        self._by_number = isinstance(observed, (list, tuple)) and len(observed) > 0 and _is_olt(observed[0])
        if self._by_name and (_is_olt(observed) or not isinstance(observed, Mapping)):
            raise UsageError(
                "a dm_env with several agents must give an observation for each of them at every step. If it wraps a "
                "PettingZoo or OpenSpiel game, return that game instead"
            )
        keys = list(observation_spec) if self._by_name else list(range(len(observed) if self._by_number else 1))
        self._action_specs = self._by_agent(action_spec, keys)
        agents = {}
        for key, spec in self._by_agent(observation_spec, keys).items():
            name = str(key) if self._by_name else f"player_{key}" if len(keys) > 1 else None
            observations = space_like(spec.observation if _is_olt(spec) else spec)
            agents[key] = AgentSpaces(name, observations, _action_space(self._action_specs[key]))
        super().__init__(env, agents)
        self._turn = "current_agent" if self._by_name else "current_player"
        self.turn_based = len(keys) > 1 and hasattr(env, self._turn) and getattr(env, "is_turn_based", True)
        wraps_open_spiel = hasattr(getattr(env, "game", None), "get_type")
        usual = is_competitive(env.game) if wraps_open_spiel else self.turn_based
        self.competitive = bool(getattr(env, "metadata", {}).get("competitive", usual))

    def reset(self, seed: int | None) -> None:
        if seed is not None and callable(getattr(self.env, "seed", None)):
            self.env.seed(seed)
        self._take(*_split("reset", self.env.reset()))

    def step(self, actions: Sequence[Any]) -> None:
        if self.turn_based:
            action = self._action(self._mover, actions)
            joint = action if self._by_name else [action]
        else:
            joint = {agent: self._action(agent, actions) for agent in self._observed}
            if not self._by_name:
                joint = list(joint.values()) if self._by_number else joint[0]
        timestep, extras = _split("step", self.env.step(joint))
        if timestep.reward is not None:
            for agent, reward in self._by_agent(timestep.reward, self._keys).items():
                self.seats[agent].pay(reward)
        self._take(timestep, extras)

    def state_space(self) -> Space | None:
        self._state_key = next((key for key in _STATE_KEYS if key in self._extras), "")
        return space_like(self.state()) if self._state_key else None

    def state(self) -> Any:
        if self._state_key not in self._extras:
            raise UsageError(f"the extras have no '{self._state_key}'")
        return self._extras[self._state_key]

    def render(self) -> Any:
        if hasattr(self.env, "render"):
            return super().render()
        if hasattr(self.env, "get_state"):  # OpenSpiel's.
            return str(self.env.get_state)
        raise UsageError("it cannot be rendered: it has no render()")

    def _by_agent(self, value: Any, keys: Sequence[Any]) -> Mapping[Any, Any]:
        """Spreads over the agents what is given once for all."""
        if self._by_name and isinstance(value, Mapping):
            return value
        listed = (isinstance(value, (list, tuple)) and not _is_olt(value)) or getattr(value, "ndim", 0) > 0
        if not (self._by_number and listed):
            return dict.fromkeys(keys, value)
        if len(value) != len(keys):
            raise UsageError(f"expected a value for each of {len(keys)} agents, received {reprlib.repr(value)}")
        return dict(enumerate(value))

    def _action(self, agent: Any, actions: Sequence[Any]) -> Any:
        seat = self.seats[agent]
        if seat.playing:
            action = actions[seat.index]
        else:
            with blame(seat.name):
                action = seat.actions.first_legal(_parts(self._observed[agent])[1])
        dtype = getattr(self._action_specs[agent], "dtype", None)
        return action if dtype is None else np.asarray(action, dtype)[()]

    def _take(self, timestep: Any, extras: Mapping[str, Any]) -> None:
        self.info = self._extras = extras
        self._observed = self._by_agent(timestep.observation, self._keys)
        last = timestep.last()
        discounts = self._by_agent(timestep.discount, self._keys) if last else {}
        if self.turn_based and not last:
            mover = getattr(self.env, self._turn)
            self._mover = mover() if callable(mover) else mover
            if self.seats[self._mover].finished or self._mover not in self._observed:
                raise UsageError(f"it is the turn of agent '{self.seats[self._mover].name}', which is not in the game")
        for agent, observed in self._observed.items():
            seat = self.seats[agent]
            if _is_olt(observed) and np.any(getattr(observed, "terminal", False)):
                seat.end(STANDING_TERMINATED, *_parts(observed))
            elif last:
                goes_on = np.any(discounts.get(agent))
                seat.end(STANDING_TRUNCATED if goes_on else STANDING_TERMINATED, *_parts(observed))
            elif seat.finished:
                continue
            elif self.turn_based and agent != self._mover:
                seat.wait()
            else:
                seat.show(*_parts(observed))
        for agent in self.seats.keys() - self._observed.keys():
            self.seats[agent].end(STANDING_TERMINATED)


def _is_olt(value: Any) -> bool:
    return hasattr(value, "legal_actions")


def _is_by_agent(observation_spec: Any, action_spec: Any) -> bool:
    if not isinstance(observation_spec, Mapping):
        return False
    same_keys = isinstance(action_spec, Mapping) and action_spec.keys() == observation_spec.keys()
    return same_keys or all(map(_is_olt, observation_spec.values()))


def _split(method: str, result: Any) -> tuple[Any, Mapping[str, Any]]:
    if hasattr(result, "step_type"):
        return result, {}
    if isinstance(result, tuple) and len(result) == 2 and hasattr(result[0], "step_type"):
        return result[0], result[1] or {}
    raise wrong_result(method, "a TimeStep, or a TimeStep and extras", result)


def _parts(observed: Any) -> tuple[Any, Any]:
    """The observation and the mask."""
    return (observed.observation, observed.legal_actions) if _is_olt(observed) else (observed, None)


def _action_space(spec: Any) -> Space:
    if isinstance(spec, spaces.Space):
        return spec
    if isinstance(spec, Mapping):
        return spaces.Dict({key: _action_space(child) for key, child in spec.items()})
    if isinstance(spec, (tuple, list)):
        return spaces.Tuple([_action_space(child) for child in spec])
    dtype = np.dtype(spec.dtype)
    if dtype.kind != "f" and not hasattr(spec, "minimum"):
        raise UsageError(f"an action spec of integers needs bounds, but is {spec}")
    low = np.broadcast_to(getattr(spec, "minimum", -np.inf), spec.shape).astype(dtype)
    high = np.broadcast_to(getattr(spec, "maximum", np.inf), spec.shape).astype(dtype)
    if dtype.kind == "f":
        return spaces.Box(low, high, spec.shape, dtype.type)
    low, counts = low.astype(np.int64), high.astype(np.int64) - low + 1
    return spaces.MultiDiscrete(counts, start=low) if spec.shape else spaces.Discrete(int(counts), start=int(low))
