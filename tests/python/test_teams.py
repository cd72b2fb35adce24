"""Gymnasium's Tuple of agents, and dm_envs with an OLT for each agent."""

import warnings
from collections import namedtuple

import dm_env
import gymnasium
import numpy as np
import pytest
from dm_env import specs
from gymnasium import spaces
from host_support import ABSENT, Table, make
from open_spiel.python import rl_environment
from reprise.v1.tensor_pb2 import STANDING_RUNNING, STANDING_TERMINATED, STANDING_TRUNCATED, STANDING_WAITING

from reprise.host.errors import UsageError

OLT = namedtuple("OLT", "observation legal_actions terminal")
FORAGING = "Foraging-5x5-2p-1f-v3"


def test_foraging_is_a_team_and_pays_what_its_twin_does():
    table, twin = Table(make(f"gymnasium:{FORAGING}"), seed=1), make(f"gymnasium:lbforaging:{FORAGING}")
    assert [agent.name for agent in table.spec.agents] == ["agent_0", "agent_1"]
    twin.reset(seed=1)
    total = 0
    for actions in np.random.default_rng(0).integers(6, size=(600, 2)).tolist():
        observations, rewards, terminated, _, _ = twin.step(actions)
        table.step(*actions)
        np.testing.assert_equal(table.seen["observation"], observations)
        assert table.rewards == pytest.approx(rewards)
        assert table.over == terminated
        total += sum(rewards)
        if terminated:
            table.reset(), twin.reset()
    assert total > 0


class Pair(gymnasium.Env):
    observation_space = spaces.Tuple([spaces.Discrete(9)] * 2)
    action_space = spaces.Tuple([spaces.Discrete(3)] * 2)
    info = {"action_mask": ([0, 1, 1], [0, 0, 1])}

    def __init__(self, reward, terminated=False):
        self.reward, self.terminated = reward, terminated

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return (0, 0), dict(self.info)

    def step(self, action):
        assert action[0] > 0 and action[1] == 2
        return action, self.reward, self.terminated, False, dict(self.info)


def test_the_reward_tells_a_team_from_one_agent_with_tuple_spaces():
    solo = Table(Pair(1.0)).step([1, 2])
    assert (solo.spec.agent_count, solo.spec.actions.choices, list(solo.seen)) == (1, [3, 3], ["0", "1"])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        team = Table(gymnasium.wrappers.PassiveEnvChecker(Pair([1, 2]))).step(1, 2)
    assert (team.spec.agent_count, team.spec.action_count, team.rewards) == (2, 3, [1, 2])
    assert team.legal.tolist() == solo.legal[0].reshape(2, 3).tolist() == [[0, 1, 1], [0, 0, 1]]


def test_a_team_goes_on_with_a_legal_action_for_its_dead():
    table = Table(Pair([1, 2], [False, True]))
    assert table.step(1, 2).standings == [STANDING_RUNNING, STANDING_TERMINATED]
    assert table.step(1, 0).standings == [STANDING_RUNNING, ABSENT]


class Squad(dm_env.Environment):
    """As Mava's wrappers give it. The scout dies at step 1, and the time is up at step 3."""

    def __init__(self, mask=(0, 1, 0)):
        self.mask = mask

    def observation_spec(self):
        return {
            "scout_0": OLT(specs.Array((1,), np.float32), specs.Array((3,), np.int64), specs.Array((1,), np.float32)),
            "tank_0": OLT((np.zeros(2), specs.DiscreteArray(4)), specs.Array((), np.int64), None),
        }

    def action_spec(self):
        return {"scout_0": specs.DiscreteArray(3), "tank_0": specs.BoundedArray((2,), np.int32, [0, 1], [1, 3])}

    def reset(self):
        self.clock = 0
        return dm_env.restart(self.observe()), {"s_t": np.float32([0])}

    def step(self, actions):
        for agent, spec in self.action_spec().items():
            spec.validate(actions[agent])
        assert actions["scout_0"] == 1
        self.clock += 1
        build = dm_env.truncation if self.clock == 3 else dm_env.transition
        return build({"scout_0": 0, "tank_0": self.clock}, self.observe()), {"s_t": np.float32([self.clock])}

    def observe(self):
        return {
            "scout_0": OLT(np.float32([self.clock]), np.array(self.mask), np.float32([self.clock >= 1])),
            "tank_0": OLT((np.ones(2), self.clock), np.ones(2), np.float32([0])),
        }


def test_mavas_dicts_and_extras():
    table = Table(Squad(), wants_state=True)
    assert list(table.seen) == ["scout/observation", "tank/0", "tank/1"]
    assert table.legal[0, :3].tolist() == [0, 1, 0]
    assert table.legal[1].tolist() == [1] * 5
    steps = [(table.step().standings, table.rewards[1], table.steps.state) for _ in range(3)]
    assert steps == [
        ([STANDING_TERMINATED, STANDING_RUNNING], 1, np.float32(1).tobytes()),
        ([ABSENT, STANDING_RUNNING], 2, np.float32(2).tobytes()),
        ([ABSENT, STANDING_TRUNCATED], 3, np.float32(3).tobytes()),
    ]
    with pytest.raises(UsageError, match=r"agent 'scout_0': expected 'action_mask' of shape \[3\], received \[2\]"):
        Table(Squad([1, 0]))


class Listed(dm_env.Environment):
    """As Acme's OpenSpiel wrapper gives it: a list of OLTs, one spec for all, and a list that holds the action."""

    def __init__(self, name):
        self.inner = rl_environment.Environment(name)

    def __getattr__(self, name):
        return getattr(self.inner, name)

    @property
    def current_player(self):
        return self.inner.get_state.current_player()

    def observation_spec(self):
        return OLT(specs.Array(self.inner.observation_spec()["info_state"], np.float32), None, None)

    def action_spec(self):
        return specs.DiscreteArray(self.game.num_distinct_actions())

    def reset(self):
        return dm_env.restart(self.observe(self.inner.reset()))

    def step(self, actions):
        step = self.inner.step(actions)
        build = dm_env.termination if step.last() else dm_env.transition
        return build(np.array(step.rewards), self.observe(step))

    def observe(self, step):
        actions = np.arange(self.game.num_distinct_actions())
        players = zip(step.observations["info_state"], step.observations["legal_actions"], strict=True)
        return [OLT(np.float32(seen), np.float32(np.isin(actions, legal)), [step.last()]) for seen, legal in players]


def test_acmes_lists_in_turns_and_at_once():
    table = Table(Listed("tic_tac_toe"))
    assert table.spec.turn_based and table.spec.competitive
    assert table.step(0, 0).standings == [STANDING_WAITING, STANDING_RUNNING]
    assert table.legal[1].tolist() == [0] + [1] * 8
    assert [table.step(square, square).rewards for square in (3, 1, 4, 2)] == [[0, 0]] * 3 + [[1, -1]]
    assert table.standings == [STANDING_TERMINATED] * 2
    assert not Table(Listed("tiny_hanabi")).spec.competitive
    assert Table(Listed("matrix_rps")).step(0, 1).rewards == [-1, 1]


def test_a_plain_dm_env_is_one_agent():
    class Echo(dm_env.Environment):
        def observation_spec(self):
            return {"heard": specs.Array((2,), np.float64)}

        def action_spec(self):
            return specs.BoundedArray((2,), np.float64, -1, 1)

        def reset(self):
            return dm_env.restart({"heard": np.zeros(2)})

        def step(self, action):
            return dm_env.termination(2.0, {"heard": self.action_spec().validate(action)})

    table = Table(Echo()).step(np.float32([0.5, -1]).view(np.int32))
    assert (table.seen["heard"].tolist(), table.rewards, table.standings) == ([[0.5, -1]], [2], [STANDING_TERMINATED])
