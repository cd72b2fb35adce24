"""Resets and steps a host's copies as the actor commands."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np

from reprise.host.actions import Words
from reprise.host.batch import Batch, Seat
from reprise.host.errors import UsageError
from reprise.host.games.game import Game
from reprise.host.layout import Layout, lay_out, state_leaf
from reprise.host.render import to_rendering
from reprise.host.spaces import MASK_KEY
from reprise.v1.environment_pb2 import COMMAND_LAST_STEP, COMMAND_RESET, PlayRequest, PlayResponse, Steps
from reprise.v1.host_pb2 import HostTask
from reprise.v1.tensor_pb2 import STANDING_RUNNING

_MAX_INFOS = 1024


class Copies:
    def __init__(self, games: Sequence[Game], task: HostTask) -> None:
        layouts = [lay_out(game.spaces, task.env.without_keys) for game in games]
        for game, layout in zip(games, layouts, strict=True):
            if not _alike(layout, layouts[0]):
                raise UsageError(f"all copies must have the same spaces, but {games[0]} is not {game}")
        self.spec = layouts[0].spec
        self.spec.turn_based = games[0].turn_based and self.spec.agent_count > 1
        self.spec.competitive = games[0].competitive and self.spec.agent_count > 1
        # Every copy is asked, as the answer may take a reset, and none may depend on its place in a process.
        state_space = [game.state_space() for game in games][0] if task.wants_state else None
        self._state = None if state_space is None else state_leaf(state_space)
        if self._state:
            self.spec.state.CopyFrom(self._state.spec)
        self._repeats = max(task.env.frame_skip, 1) - 1
        if self._repeats:
            games[0].check_frame_skip()

        # The copy that is at work, and so at fault if `obey` raises.
        self.current = 0
        self._games = games
        self._numbered = list(enumerate(games))
        self._batch = Batch(layouts[0], len(games))
        self._agents = len(layouts[0].agents)
        self._decoders = [agent.actions.decode for agent in layouts[0].agents]
        self._leaving: list[Seat] = []
        for copy, (game, layout) in enumerate(zip(games, layouts, strict=True)):
            game.thorough = task.foreground
            first = copy * self._agents
            game.seat([Seat(self._batch, agent, index, first + index) for index, agent in enumerate(layout.agents)])

    def obey(self, response: PlayResponse) -> PlayRequest:
        """The hot loop: each call in it costs a percent or two of a quick environment's step."""
        request = PlayRequest()
        steps = request.steps
        while self._leaving:
            self._leaving.pop().vacate()
        words = np.frombuffer(response.actions, np.int32).reshape(len(self._games), self._agents, -1)
        all_actions = zip(*[decode(words[:, agent]) for agent, decode in enumerate(self._decoders)], strict=True)
        ended, repeats, state = self._batch.ended, self._repeats, self._state
        states = []
        for (copy, game), command, actions in zip(self._numbered, response.commands, all_actions, strict=True):
            self.current = copy
            if command == COMMAND_RESET:
                for seat in game.seats.values():
                    seat.vacate()
                    seat.finished = False
                game.reset(response.seeds[copy] if response.seeds else None)
            elif repeats:
                self._repeat(game, actions, words[copy])
            else:
                game.step(actions)
            if ended or command == COMMAND_LAST_STEP:
                self._conclude(game, command, steps)
            if state:
                states.append(state.encode(game.state()))

        self._batch.flush(steps)
        if state:
            steps.state = b"".join(states)
        if response.render:
            self.current = 0
            steps.rendering.CopyFrom(to_rendering(self._games[0].render(), self._games[0].env))
        return request

    def _standings(self) -> bytearray:
        return self._batch.standings[self.current * self._agents : (self.current + 1) * self._agents]

    def _repeat(self, game: Game, actions: Sequence[Any], words: Words) -> None:
        """Stops early if an agent leaves or joins, or an action is no longer legal."""
        standings = self._standings()
        choices = [(seat, words[seat.index].tolist()) for seat in game.seats.values() if seat.playing]
        game.step(actions)
        for _ in range(self._repeats):
            if self._standings() != standings or not all(seat.actions.allows(seat.legal, own) for seat, own in choices):
                return
            game.step(actions)

    def _conclude(self, game: Game, command: int, steps: Steps) -> None:
        if STANDING_RUNNING in self._standings() and command != COMMAND_LAST_STEP:
            self._leaving += self._batch.ended
            self._batch.ended.clear()
            return
        self._batch.ended.clear()
        if game.info and isinstance(game.info, Mapping):
            for name, value in islice(_numbers(game.info), _MAX_INFOS):
                steps.infos.add(copy=self.current, name=name, value=value)


def _alike(one: Layout, other: Layout) -> bool:
    pairs = zip(one.agents, other.agents, strict=False)
    return one.spec == other.spec and all(first.actions.space == second.actions.space for first, second in pairs)


def _numbers(info: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, float]]:
    for key, value in info.items():
        name = f"{prefix}{key}"
        if key == MASK_KEY:
            continue
        elif isinstance(value, Mapping):
            yield from _numbers(value, f"{name}/")
        elif isinstance(value, (np.ndarray, np.generic)):
            if value.size == 1 and value.dtype.kind in "biuf":
                yield name, float(value.item())
        elif isinstance(value, Real):
            yield name, float(value)
