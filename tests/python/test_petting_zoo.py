"""PettingZoo's real games, and random scripted ones, against what its own loop reports."""

import random

import numpy as np
import pytest
from gymnasium import spaces
from host_support import ABSENT, Table, make
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.classic.tictactoe import tictactoe
from pettingzoo.utils import parallel_to_aec
from reprise.v1.environment_pb2 import COMMAND_LAST_STEP
from reprise.v1.tensor_pb2 import STANDING_RUNNING, STANDING_TERMINATED, STANDING_TRUNCATED, STANDING_WAITING

from reprise.host.errors import UsageError

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
ENDS = (STANDING_TERMINATED, STANDING_TRUNCATED)


class Script:
    """Agents join, are paid, die and are cut off at random. Each observes the clock, and `paid` keeps the books."""

    metadata = {"name": "script"}
    possible_agents = ["a_0", "a_1", "b_0", "b_1"]

    def observation_space(self, agent):
        return spaces.Box(0, 99, (1,))

    def action_space(self, agent):
        return spaces.Discrete(3)

    def begin(self, seed):
        if seed is not None:
            self.random = random.Random(seed)
        self.agents, self.late = self.possible_agents[:2], self.possible_agents[2:]
        self.clock, self.paid, self.ends = 0, dict.fromkeys(self.possible_agents, 0), {}

    def advance(self):
        self.clock += 1
        rewards = {agent: self.random.choice([0, 1, -2]) for agent in self.agents}
        for agent in self.agents:
            self.paid[agent] += rewards[agent]
            if agent not in self.ends and self.random.random() < 0.15:
                self.ends[agent] = self.random.choice(ENDS)
        if self.late and self.random.random() < 0.3 and any(agent not in self.ends for agent in self.agents):
            self.agents = [*self.agents, self.late.pop()]
        return dict.fromkeys(self.agents, 0) | rewards

    def flags(self, standing):
        return {agent: self.ends.get(agent) == standing for agent in self.agents}

    def masks(self):
        return {agent: {"action_mask": np.arange(3) == self.clock % 3} for agent in self.agents}


class ParallelScript(Script, ParallelEnv):
    render_mode = None

    def reset(self, seed=None, options=None):
        self.begin(seed)
        return dict.fromkeys(self.agents, [0]), self.masks()

    def step(self, actions):
        assert actions == dict.fromkeys(self.agents, self.clock % 3)
        rewards = self.advance()
        result = dict.fromkeys(self.agents, [self.clock]), rewards, *map(self.flags, ENDS), self.masks()
        self.agents = [agent for agent in self.agents if agent not in self.ends]
        return result


class TurnScript(Script, AECEnv):
    """The next turn is anyone's: the same agent's again, or a dead one's, who has been paid meanwhile."""

    def reset(self, seed=None, options=None):
        self.begin(seed)
        self.publish(dict.fromkeys(self.agents, 0))

    def observe(self, agent):
        return [self.clock]

    def step(self, action):
        if self.agent_selection in self.ends:
            assert action is None
            self.agents.remove(self.agent_selection)
            self.publish(dict.fromkeys(self.agents, 0))
        else:
            assert action == self.clock % 3
            self.publish(self.advance())

    def publish(self, rewards):
        self.rewards, self.infos = rewards, self.masks()
        self.terminations, self.truncations = map(self.flags, ENDS)
        self.agent_selection = self.random.choice(self.agents) if self.agents else None


@pytest.mark.parametrize("kind", [ParallelScript, TurnScript])
def test_each_agent_gets_its_rewards_and_ends_once(kind):
    env = kind()
    table = Table(env)
    for episode in range(300):
        earned, ends = np.zeros(4), {}
        while not table.over:
            cut = env.clock == 6 and episode % 2
            table.step(command=COMMAND_LAST_STEP) if cut else table.step()
            earned += table.rewards
            for slot, (agent, standing) in enumerate(zip(env.possible_agents, table.standings, strict=True)):
                if agent in ends or agent in env.late:
                    assert (standing, table.rewards[slot], table.seen["observation"][slot]) == (ABSENT, 0, 0)
                    continue
                assert standing != ABSENT
                if standing == STANDING_WAITING:
                    assert table.spec.turn_based and not table.over
                else:
                    assert table.seen["observation"][slot] == env.clock
                if standing in ENDS:
                    ends[agent] = standing
            if cut:
                break
        assert earned.tolist() == list(env.paid.values())
        # An AEC agent's end comes as its turn, which the step limit may forestall.
        still_waiting = {a for a, s in zip(env.possible_agents, table.standings, strict=True) if s == STANDING_WAITING}
        assert {agent: ends[agent] for agent in env.ends.keys() - still_waiting}.items() <= env.ends.items()
        table.reset()


@pytest.mark.parametrize(
    ("module", "turn_based", "competitive"),
    [
        ("pettingzoo.classic.tictactoe_v3", True, True),
        ("pettingzoo.classic.connect_four_v3", True, True),
        ("pettingzoo.classic.rps_v2", False, True),
        ("mpe2.simple_speaker_listener_v4", False, False),
        ("mpe2.simple_tag_v4", False, False),
    ],
)
def test_real_games_pay_and_show_what_their_own_loop_does(module, turn_based, competitive):
    table = Table(make(f"pettingzoo:{module}"), seed=3)
    assert (table.spec.turn_based, table.spec.competitive) == (turn_based, competitive)
    twin = __import__(module, fromlist=["env"]).env()
    names = [agent.name for agent in table.spec.agents]
    for episode in range(6):
        twin.reset(seed=3 if episode == 0 else None)
        earned, paid = np.zeros(len(names)), np.zeros(len(names))
        while twin.agents:
            actions = [table.sample(slot) for slot in range(len(names))]
            for _ in range(len(names) if table.over else table.standings.count(STANDING_RUNNING)):
                slot = names.index(twin.agent_selection)
                observation, reward, terminated, truncated, _ = twin.last()
                paid[slot] += reward
                (seen,) = [list(table.seen.values())[key][slot] for key in table.spec.agents[slot].observations or [0]]
                np.testing.assert_equal(seen, observation["observation"] if turn_based else observation)
                expected = STANDING_TERMINATED if terminated else STANDING_TRUNCATED if truncated else STANDING_RUNNING
                assert table.standings[slot] == expected
                twin.step(None if table.over else int(actions[slot][0]))
            if not table.over:
                earned += table.step(*actions).rewards
        np.testing.assert_allclose(earned, paid, rtol=1e-5)
        table.reset()


def test_a_waiting_player_is_not_observed():
    env = tictactoe.raw_env()
    observed, observe = [], env.observe
    env.observe = lambda agent: observed.append(agent) or observe(agent)
    table = Table(env).step(4, 0)
    assert observed == ["player_1", "player_2"]
    table.step(0, 0, command=COMMAND_LAST_STEP)
    assert table.standings == [STANDING_RUNNING, STANDING_WAITING]
    assert observed == ["player_1", "player_2", "player_1"]


def test_agents_of_one_type_with_other_spaces_get_their_own_keys():
    env = ParallelScript()
    env.observation_space = lambda agent: spaces.Box(0, 99, (1,), np.int8 if agent == "b_1" else np.float32)
    spec = Table(env).spec
    assert [key.tensor.name for key in spec.observations] == ["a/observation", "b_0/observation", "b_1/observation"]
    assert [list(agent.observations) for agent in spec.agents] == [[0], [0], [1], [2]]
    assert spec.action_count == 3


def test_a_state_is_sent_only_if_it_is_wanted_and_there():
    env = ParallelScript()
    assert not Table(env, wants_state=True).spec.HasField("state")
    env.state = lambda: {"clock": np.float32([env.clock]), "agents": np.float32([len(env.agents)])}
    assert not Table(env).spec.HasField("state")
    assert np.frombuffer(Table(env, wants_state=True).steps.state, np.float32).tolist() == [2, 0]


def test_continuous_agents_may_differ_in_size():
    env = make("pettingzoo:mpe2.simple_speaker_listener_v4", args={"continuous_actions": {"boolean": True}})
    message = np.float32([0.25, 0.5, 1])
    table = Table(env).step(message.view(np.int32), 0)
    assert [len(agent.actions.lows) for agent in table.spec.agents] == [3, 5]
    assert table.seen["listener/observation"][1, -3:].tolist() == message.tolist()


def test_a_converted_parallel_game_is_played_as_one():
    assert not Table(parallel_to_aec(ParallelScript())).step().spec.turn_based


def test_frames_are_skipped_only_where_all_act_at_once():
    table = Table(make("pettingzoo:pettingzoo.classic.rps_v2"), frame_skip=10)
    assert [table.step(0, 1).rewards for _ in range(2)] == [[-10, 10], [-5, 5]]
    with pytest.raises(UsageError, match="played in turns"):
        Table(TurnScript(), frame_skip=2)


@pytest.mark.parametrize("kind", [ParallelScript, TurnScript])
@pytest.mark.parametrize(
    ("name", "fault", "message"),
    [
        (
            "masks",
            lambda: {"a_0": {"action_mask": [1]}, "a_1": {"action_mask": [1]}},
            r"agent 'a_.': expected 'action_",
        ),
        ("late", ["ghost"] * 99, "unknown agent 'ghost'"),
        ("action_space", lambda agent: spaces.Discrete(4), "agent '[ab]_[01]': its spaces changed"),
    ],
)
def test_a_fault_names_the_agent(kind, name, fault, message):
    env = kind()
    table = Table(env)
    with pytest.raises(UsageError, match=message):
        for _ in range(200):
            setattr(env, name, fault)
            table.reset() if table.over else table.step()


@pytest.mark.parametrize("kind", [ParallelScript, TurnScript])
def test_a_changed_space_is_noticed_when_its_agent_joins(kind):
    env = kind()
    env.action_space = lambda agent: spaces.Discrete(4 if agent == "b_1" and getattr(env, "clock", 0) else 3)
    table = Table(env)
    with pytest.raises(UsageError, match="agent 'b_1': its spaces changed"):
        for _ in range(1000):
            assert "b_1" not in env.agents
            table.reset() if table.over else table.step()


def test_an_unknown_agent_among_the_flags_of_turns_is_an_error():
    env = TurnScript()
    table = Table(env)
    flags = env.flags
    env.flags = lambda standing: flags(standing) | {"ghost": False}
    with pytest.raises(UsageError, match="unknown agent 'ghost'"):
        table.step()
