"""PettingZoo's two interfaces: parallel, and agent by agent (AEC)."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from reprise.host.actions import Actions
from reprise.host.batch import mask_in
from reprise.host.errors import UsageError
from reprise.host.games.game import Game, split_reset, wrong_result, wrong_step
from reprise.host.layout import AgentSpaces, signature
from reprise.v1.tensor_pb2 import STANDING_TERMINATED, STANDING_TRUNCATED

# PettingZoo's wrappers that only check actions and the order of calls, or that turn one interface into the other, and
# where each keeps what it wraps. The actor makes those checks, and they would cost more than a small game's own step.
_NEEDLESS_WRAPPERS = {
    "AssertOutOfBoundsWrapper": "env",
    "ClipOutOfBoundsWrapper": "env",
    "OrderEnforcingWrapper": "env",
    "TerminateIllegalWrapper": "env",
    "aec_to_parallel_wrapper": "aec_env",
    "parallel_to_aec_wrapper": "env",
}


def open_petting_zoo(env: Any) -> Game:
    while type(env).__module__.startswith("pettingzoo.") and type(env).__name__ in _NEEDLESS_WRAPPERS:
        env = getattr(env, _NEEDLESS_WRAPPERS[type(env).__name__])
    if not hasattr(env, "agent_iter"):
        return Parallel(env)
    return Rounds(env) if getattr(env, "metadata", {}).get("is_parallelizable") else Turns(env)


class _PettingZoo(Game):
    def __init__(self, env: Any) -> None:
        if not hasattr(env, "possible_agents"):
            raise UsageError("a PettingZoo environment must list every agent that may appear in `possible_agents`")
        super().__init__(env, {agent: _spaces_of(env, agent) for agent in env.possible_agents})
        metadata = getattr(env, "metadata", {})
        name = str(metadata.get("name", ""))
        usual = not name.startswith("hanabi") if self.turn_based else name.startswith("rps")
        self.competitive = bool(metadata.get("competitive", usual))

    def _expect_known(self, *by_agent: Mapping[Any, Any]) -> None:
        seats = self.seats
        for values in by_agent:
            for agent in values:
                if agent != "common":  # PettingZoo's key for what belongs to no agent.
                    seats[agent]

    def _expect_same_spaces(self, agents: Iterable[Any]) -> None:
        env = self.env
        for agent in agents:
            known = self.spaces[self.seats[agent].index]
            observations, actions = env.observation_space(agent), env.action_space(agent)
            if observations is known.observations and actions is known.actions:
                continue
            if observations == known.observations and actions == known.actions:
                continue
            if (
                signature(observations) != signature(known.observations)
                or Actions(actions).spec != self.seats[agent].actions.spec
            ):
                raise UsageError(
                    f"agent '{agent}': its spaces changed from {known.observations} with {known.actions} to "
                    f"{observations} with {actions}"
                )


class Parallel(_PettingZoo):
    def reset(self, seed: int | None) -> None:
        observations, infos = split_reset(self.env.reset(seed=seed))
        if not isinstance(observations, Mapping):
            raise wrong_result("reset", "an observation for each agent, in a dict", observations)
        self._expect_same_spaces(self.seats)
        self._show_all(observations, infos, {}, {})

    def step(self, actions: Sequence[Any]) -> None:
        seats = self.seats
        stepped = self.env.step({agent: actions[seats[agent].index] for agent in self._movers})
        try:
            observations, rewards, terminations, truncations, infos = stepped
        except (TypeError, ValueError):
            raise wrong_step(stepped) from None
        if not all(isinstance(part, (dict, Mapping)) for part in stepped):
            raise wrong_result("step", "five dicts, each by agent", stepped)
        self.info = infos
        for agent, reward in rewards.items():
            seats[agent].pay(reward)
        staying = set(self.env.agents)
        self._expect_same_spaces(staying if self.thorough else staying.difference(self._movers))
        for agent in self._movers:
            terminated, truncated = terminations.get(agent), truncations.get(agent)
            if terminated or truncated or agent not in staying:
                standing = STANDING_TRUNCATED if truncated and not terminated else STANDING_TERMINATED
                seats[agent].end(standing, observations.get(agent), mask_in(infos.get(agent)))
        self._show_all(observations, infos, terminations, truncations)

    def _show_all(self, observations: Any, infos: Any, terminations: Any, truncations: Any) -> None:
        self._expect_known(observations, terminations, truncations)
        self._movers: list[Any] = []
        for agent in self.env.agents:
            seat = self.seats[agent]
            if terminations.get(agent) or truncations.get(agent):
                continue
            if seat.finished:
                raise _came_back(agent)
            if agent not in observations:
                raise UsageError(f"agent '{agent}' is in `agents`, but has no observation")
            seat.show(observations[agent], mask_in(infos.get(agent)))
            self._movers.append(agent)


class _AgentByAgent(_PettingZoo):
    """Rewards are read after each real move. `_cumulative_rewards` repeats them, and a step of None clears them."""

    def _start(self, seed: int | None) -> None:
        self.env.reset(seed=seed)
        self._expect_same_spaces(self.seats)
        self.info = {}
        self._roster: list[Any] = []
        self._update_roster()

    def _end_all(self) -> None:
        for agent, seat in self.seats.items():
            if seat.playing:
                self._end(agent)

    def _move(self, agent: Any, actions: Sequence[Any]) -> None:
        env, seats = self.env, self.seats
        seat = seats[agent]
        seat.wait()
        env.step(actions[seat.index])
        for paid, reward in env.rewards.items():
            seats[paid].pay(reward)
        self._expect_known(env.terminations, env.truncations)
        if self.thorough:
            self._expect_same_spaces(env.agents)
        if env.agents != self._roster:
            self._update_roster()

    def _next_mover(self) -> Any:
        """Ends the agents whose turn it is to leave. None if the game is over."""
        env = self.env
        for _ in range(2 * len(self.seats) + 1):
            if not self._roster:
                return None
            agent = env.agent_selection
            if not self._is_done(agent):
                if self.seats[agent].finished:
                    raise _came_back(agent)
                return agent
            if all(map(self._is_done, self._roster)):
                self._end_all()
                return None
            self._end(agent)
            env.step(None)
            self._update_roster()
        raise UsageError(f"agent '{agent}' is done, but step(None) does not pass the turn on")

    def _is_done(self, agent: Any) -> Any:
        try:
            return self.env.terminations[agent] or self.env.truncations[agent]
        except KeyError:
            raise UsageError(f"agent '{self.seats[agent].name}' is not in `terminations` and `truncations`") from None

    def _update_roster(self) -> None:
        roster = list(self.env.agents)
        for agent in set(self._roster).difference(roster):
            self.seats[agent].end(STANDING_TERMINATED)
        for agent in roster:
            seat = self.seats[agent]
            if not seat.finished and not seat.playing:
                if self._roster:  # A reset has checked the first ones.
                    self._expect_same_spaces([agent])
                seat.wait()
        self._roster = roster

    def _show(self, agent: Any) -> None:
        info = self.env.infos.get(agent)
        self.seats[agent].show(self.env.observe(agent), mask_in(info) if info else None)

    def _end(self, agent: Any) -> None:
        env = self.env
        standing = STANDING_TERMINATED if env.terminations.get(agent) else STANDING_TRUNCATED
        self.info[agent] = info = env.infos.get(agent)
        self.seats[agent].end(standing, env.observe(agent), mask_in(info) if info else None)


class Turns(_AgentByAgent):
    turn_based = True

    def reset(self, seed: int | None) -> None:
        self._start(seed)
        self._pass_turn()

    def step(self, actions: Sequence[Any]) -> None:
        self._move(self._mover, actions)
        self._pass_turn()

    def _pass_turn(self) -> None:
        self._mover = self._next_mover()
        if self._mover is not None:
            self._show(self._mover)


class Rounds(_AgentByAgent):
    """An AEC environment that promises to change only when every agent has moved, so all can choose at once."""

    def reset(self, seed: int | None) -> None:
        self._start(seed)
        self._begin_round(self._next_mover())

    def step(self, actions: Sequence[Any]) -> None:
        pending, agent = self._pending, self._first
        while agent in pending:
            pending.remove(agent)
            self._move(agent, actions)
            agent = self._next_mover()
        if any(self.seats[skipped].playing and not self._is_done(skipped) for skipped in pending):
            raise UsageError(f"agent '{agent}' moves twice in a round, so `is_parallelizable` must not be set")
        self._begin_round(agent)

    def _begin_round(self, first: Any) -> None:
        self._first = first
        self._pending: set[Any] = set()
        for agent in self._roster:
            if self.seats[agent].finished:
                continue
            if self._is_done(agent):
                self._end(agent)
            else:
                self._show(agent)
                self._pending.add(agent)


def _spaces_of(env: Any, agent: Any) -> AgentSpaces:
    return AgentSpaces(str(agent), env.observation_space(agent), env.action_space(agent))


def _came_back(agent: Any) -> UsageError:
    return UsageError(
        f"agent '{agent}' is still in `agents` after its episode ended. One that returns needs a new name"
    )
