"""OpenSpiel's games."""

import difflib
import random
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from reprise.host.errors import UsageError
from reprise.host.games.game import Game
from reprise.host.layout import AgentSpaces
from reprise.host.load import import_module
from reprise.v1.tensor_pb2 import STANDING_TERMINATED

_CHANCE, _SIMULTANEOUS, _TERMINAL = -1, -2, -4
# They pay all players alike, but are registered as general-sum.
_COOPERATIVE_GAMES = ("lewis_signaling", "trade_comm")
_MAX_DEALS = 1000


def load_game(text: str, arguments: Mapping[str, Any], seed: int) -> Any:
    """`text` is a name or a game string, such as kuhn_poker(players=3). The arguments outrank its parameters."""
    pyspiel = import_module("pyspiel")
    if "python_" in text:
        import_module("open_spiel.python.games")
    try:
        parameters = pyspiel.game_parameters_from_string(text) | dict(arguments)
        name = parameters.pop("name")
        # pyspiel would print these mistakes itself, at great length.
        kinds = {kind.short_name: kind for kind in pyspiel.registered_games()}
        if name not in kinds:
            nearest = difflib.get_close_matches(name, kinds, 1)
            raise UsageError(f"OpenSpiel has no game '{name}'" + (f". Did you mean '{nearest[0]}'?" if nearest else ""))
        defaults = kinds[name].parameter_specification
        for key, value in parameters.items():
            if key not in defaults:
                raise UsageError(f"{name} has no parameter '{key}'. It has: {', '.join(sorted(defaults)) or 'none'}")
            if type(value) is int and type(defaults[key]) is float:
                parameters[key] = float(value)
        if kinds[name].chance_mode.name == "SAMPLED_STOCHASTIC":
            parameters = {key: seed for key in ("seed", "rng_seed") if key in defaults} | parameters
        return pyspiel.load_game(name, parameters)
    except pyspiel.SpielError as error:
        raise UsageError(error) from None


def is_competitive(game: Any) -> bool:
    kind = game.get_type()
    return kind.utility.name != "IDENTICAL" and kind.short_name not in _COOPERATIVE_GAMES


class OpenSpiel(Game):
    def __init__(self, game: Any) -> None:
        kind = game.get_type()
        if kind.dynamics.name == "MEAN_FIELD":
            raise UsageError(f"{kind.short_name} is a mean-field game, and those are not supported")
        hides_something = kind.information.name != "PERFECT_INFORMATION"
        if kind.provides_information_state_tensor and (hides_something or not kind.provides_observation_tensor):
            self._tensor, shape = "information_state_tensor", game.information_state_tensor_shape()
        elif kind.provides_observation_tensor:
            self._tensor, shape = "observation_tensor", game.observation_tensor_shape()
        else:
            raise UsageError(f"{kind.short_name} has neither an observation tensor nor an information state tensor")
        self._shape = tuple(shape)
        observations, actions = spaces.Box(-np.inf, np.inf, self._shape), spaces.Discrete(game.num_distinct_actions())
        self._players = range(game.num_players())
        names = [f"player_{player}" for player in self._players] if len(self._players) > 1 else [None]
        super().__init__(game, {player: AgentSpaces(name, observations, actions) for player, name in enumerate(names)})
        self.turn_based = kind.dynamics.name == "SEQUENTIAL"
        self.competitive = is_competitive(game)
        self._chance = random.Random()
        self._mover = _TERMINAL
        self._only_pass = b"\1".ljust(int(actions.n), b"\0")

    def reset(self, seed: int | None) -> None:
        if seed is not None:
            self._chance.seed(seed)
        for _ in range(_MAX_DEALS):  # Chance alone may end a game, which leaves nothing to play.
            self._state = self.env.new_initial_state()
            if self._roll() != _TERMINAL:
                break
        else:
            raise UsageError(f"{_MAX_DEALS} games in a row ended before any player could move")
        self._observe = getattr(self._state, self._tensor)
        self._returns = [0.0] * len(self._players)
        for seat in self.seats.values():
            seat.wait()
        self._show_movers()

    def step(self, actions: Sequence[Any]) -> None:
        state = self._state
        if self._mover == _SIMULTANEOUS:
            state.apply_actions(actions)
        else:
            state.apply_action(actions[self._mover])
            self.seats[self._mover].wait()
        over = self._roll() == _TERMINAL
        # Unlike rewards(), these keep what was paid between chance nodes.
        returns = state.returns()
        if returns != self._returns:
            for seat, now, before in zip(self.seats.values(), returns, self._returns, strict=True):
                seat.pay(now - before)
            self._returns = returns
        if over:
            self._end_all(STANDING_TERMINATED)
        else:
            self._show_movers()

    def render(self) -> Any:
        return str(self._state)

    def _roll(self) -> int:
        """Plays chance's moves, and says who is next."""
        state = self._state
        mover: int
        while (mover := state.current_player()) == _CHANCE:
            outcomes, weights = zip(*state.chance_outcomes(), strict=True)
            state.apply_action(self._chance.choices(outcomes, weights)[0])
        self._mover = mover
        return mover

    def _observation(self, player: int) -> NDArray[np.float32]:
        return np.array(self._observe(player), np.float32).reshape(self._shape)

    def _mask(self, player: int) -> bytes:
        return bytes(self._state.legal_actions_mask(player))

    def _show_movers(self) -> None:
        if self.turn_based:
            self.seats[self._mover].show(self._observation(self._mover), self._mask(self._mover))
            return
        for player, seat in self.seats.items():
            mask = self._mask(player)
            seat.show(self._observation(player), mask if 1 in mask else self._only_pass)

    def _end_all(self, standing: int) -> None:
        for player, seat in self.seats.items():
            seat.end(standing, self._observation(player), self._mask(player))
