"""What the host sends for each kind of space, mask and info."""

import gymnasium
import numpy as np
import popgym  # noqa: F401
import pytest
from gymnasium import spaces
from host_support import Table, host, make
from reprise.v1.environment_pb2 import COMMAND_LAST_STEP, COMMAND_RESET, COMMAND_STEP, PlayResponse
from reprise.v1.tensor_pb2 import STANDING_TERMINATED, STANDING_TRUNCATED, DataType

from reprise.host.errors import UsageError

VECTOR = spaces.Box(-1, 1, (2,))


class Fixed(gymnasium.Env):
    def __init__(self, space=VECTOR, observation=(0, 0), info=None, reward=0, ends=(False, False), actions=None):
        self.observation_space = space
        self.action_space = spaces.Discrete(3) if actions is None else actions
        self.result = (observation, reward, *ends, info or {})
        self.received = []

    def reset(self, *, seed=None, options=None):
        return self.result[0], self.result[-1]

    def step(self, action):
        self.received.append(action)
        return self.result


def obey(copies, command=COMMAND_STEP, actions=(0,)):
    response = PlayResponse(commands=bytes([command] * len(actions)), actions=np.int32(actions).tobytes())
    return copies.obey(response).steps


def step(*arguments, **keywords):
    return obey(host(Fixed(*arguments, **keywords)))


def decode(space, observation):
    """{name: (type, categories, value)}, in the spec's order."""
    copies = host(Fixed(space, observation))
    leaves = {}
    for spec, data in zip(copies.spec.observations, obey(copies).observations, strict=True):
        dtype = DataType.Name(spec.tensor.data_type).removeprefix("DATA_TYPE_").lower()
        value = np.frombuffer(data, dtype).reshape(spec.tensor.shape).tolist()
        leaves[spec.tensor.name] = (dtype, list(spec.categories), value)
    return leaves


@pytest.mark.parametrize(
    ("space", "observation", "expected"),
    [
        (spaces.Box(-np.inf, np.inf, (1,), np.float64), [0.1], ("float64", [], [0.1])),
        (spaces.Box(-1e10, 1e10, (1,)), np.float64([3]), ("float32", [], [3])),
        (spaces.Box(0, 1, (1,), np.float16), np.float16([0.5]), ("float32", [], [0.5])),
        (spaces.Box(0, 1, ()), 0.25, ("float32", [], 0.25)),
        (spaces.Box(-5, 5, (2,), np.int8), [-3, 4], ("int8", [], [-3, 4])),
        (spaces.Box(0, 1, (2,), bool), np.array([True, False]), ("bool", [], [True, False])),
        (spaces.Box(0, 9, (2, 2), np.uint8), np.uint8([[1, 2], [3, 4]]).T, ("uint8", [], [[1, 3], [2, 4]])),
        (spaces.Discrete(3, start=-1), np.int64(-1), ("int32", [3], 0)),
        (spaces.Discrete(3, start=-1), np.array(1.0), ("int32", [3], 2)),
        (spaces.MultiDiscrete([2, 3]), [1, 2], ("int32", [2, 3], [1, 2])),
        (spaces.MultiDiscrete([[2], [3]], start=[[5], [-1]]), [[6], [-1]], ("int32", [2, 3], [[1], [0]])),
        (spaces.MultiBinary([1, 2]), np.array([[True, False]]), ("int8", [], [[1, 0]])),
    ],
)
def test_leaves_keep_their_type_and_value(space, observation, expected):
    assert decode(space, observation) == {"observation": expected}


def test_nested_keys_are_sorted_whatever_their_order():
    parts = [("z", spaces.Discrete(2)), ("arm", spaces.Tuple([VECTOR, spaces.Dict(grip=spaces.Discrete(4))]))]
    values = [("z", 1), ("arm", ([1, 2], {"grip": 3}))]
    expected = [("arm/0", ("float32", [], [1, 2])), ("arm/1/grip", ("int32", [4], 3)), ("z", ("int32", [2], 1))]
    for space_order in (1, -1):
        for value_order in (1, -1):
            assert list(decode(spaces.Dict(parts[::space_order]), dict(values[::value_order])).items()) == expected


def test_keys_of_several_copies_do_not_mix():
    space = spaces.Tuple([spaces.Discrete(9), spaces.Discrete(9)])
    steps = obey(host(Fixed(space, (1, 2)), Fixed(space, (3, 4))), actions=(0, 0))
    assert [np.frombuffer(data, np.int32).tolist() for data in steps.observations] == [[1, 3], [2, 4]]


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (Fixed(observation=np.float32([1])), "'observation' of shape [2], received [1]"),
        (Fixed(spaces.Box(0, 1, (2, 3)), np.zeros((3, 2), np.float32)), "of shape [2, 3], received [3, 2]"),
        (Fixed(observation=None), "expected numbers for 'observation', received None"),
        (Fixed(observation=[1, [2]]), "expected numbers"),
        (Fixed(spaces.Dict(a=VECTOR), {"b": 1}), "the observation has no 'a'"),
        (Fixed(spaces.Box(0, 255, (1,), np.uint8), [0.5]), "uint8 cannot hold"),
        (Fixed(spaces.Box(0, 255, (1,), np.uint8), [np.nan]), "uint8 cannot hold"),
        (Fixed(spaces.Discrete(2), 2**32), "int32 cannot hold"),
        (Fixed(reward=None), "expected numbers for 'reward'"),
        (Fixed(reward=[1, 2]), "'reward' of shape [], received [2]"),
        (Fixed(info={"action_mask": [1, 1]}), "'action_mask' of shape [3], received [2]"),
        (Fixed(info={"action_mask": [0, -np.inf, 0]}), "bool cannot hold"),
        (Fixed(ends=(False,)), "step() must return (observation, reward, terminated, truncated, info)"),
        (Fixed(actions=spaces.Text(3)), "but must be Discrete, MultiDiscrete"),
        (Fixed(actions=spaces.Tuple([VECTOR, spaces.Discrete(2)])), "either discrete parts or Box parts"),
        (Fixed(spaces.Dict(mission=spaces.Text(5))), "nothing is left to observe"),
    ],
)
def test_mistakes_are_named(env, message):
    with pytest.raises(UsageError) as error:
        obey(host(env))
    assert message in str(error.value)


def test_a_reset_without_info_is_refused():
    env = Fixed()
    env.reset = lambda: (0.0, 0.0)
    with pytest.raises(UsageError, match=r"reset\(\) must return \(observation, info\)"):
        obey(host(env), COMMAND_RESET)


def test_copies_must_agree():
    with pytest.raises(UsageError, match="the same spaces"):
        host(Fixed(), Fixed(actions=spaces.Discrete(4)))


def test_actions_count_from_the_start_of_their_space():
    env = Fixed(actions=spaces.Discrete(3, start=-1))
    obey(host(env, env, env), actions=(0, 1, 2))
    assert env.received == [-1, 0, 1]


def test_a_mask_in_the_observation_is_not_an_input():
    space = spaces.Dict(observation=VECTOR, action_mask=spaces.MultiBinary(3))
    observation = {"observation": [1, 2], "action_mask": np.int8([0, 1, 1])}
    assert list(decode(space, observation)) == ["observation"]
    assert step(space, observation).legal == b"\0\1\1"


def test_a_copy_without_a_mask_may_do_anything():
    assert step().legal == b""
    assert step(info={"action_mask": np.ones(())}).legal == b""
    copies = host(Fixed(), Fixed(info={"action_mask": [True, False, 1.0]}))
    assert obey(copies, actions=(0, 0)).legal == b"\1\1\1\1\0\1"


def test_only_a_last_step_sends_its_numbers():
    info = {"won": True, "lives": np.int8(3), "hit": np.True_, "episode": {"r": np.array([1.5])}, 7: 0.5}
    info |= {"name": "x", "path": np.zeros(3), "nothing": None, "label": np.str_("y")}
    expected = {"won": 1, "lives": 3, "hit": 1, "episode/r": 1.5, "7": 0.5}
    assert not step(info=info).infos
    for steps in (step(info=info, ends=(False, True)), obey(host(Fixed(info=info)), COMMAND_LAST_STEP)):
        assert {entry.name: entry.value for entry in steps.infos} == expected


def test_termination_outranks_truncation():
    assert step(ends=(True, True)).standings[0] == STANDING_TERMINATED
    assert step(ends=(False, np.True_)).standings[0] == STANDING_TRUNCATED


@pytest.mark.parametrize("reward", [2, np.float64(2), np.array(2.0), np.array([2.0]), [2]])
def test_a_reward_is_any_single_number(reward):
    assert np.frombuffer(step(reward=reward).rewards, np.float32).tolist() == [2]


@pytest.mark.parametrize("name", [name for name in gymnasium.registry if name.startswith("popgym-") and "Easy" in name])
def test_popgym_plays(name):
    table = Table(gymnasium.make(name, disable_env_checker=True))
    sizes = [len(data) for data in table.steps.observations]
    for _ in range(120):
        table.reset() if table.over else table.step()
        assert [len(data) for data in table.steps.observations] == sizes


PAIR = spaces.MultiDiscrete([2, 3])
NEST = spaces.Dict(move=spaces.Discrete(2, start=4), use=spaces.Tuple([spaces.Discrete(3)]))


@pytest.mark.parametrize(
    ("space", "words", "expected"),
    [
        (PAIR, [1, 2], [1, 2]),
        (spaces.MultiDiscrete([[2], [3]], np.int8, start=[[5], [-1]]), [1, 0], [[6], [-1]]),
        (spaces.MultiBinary([1, 2]), [0, 1], [[0, 1]]),
        (NEST, [1, 2], {"move": 5, "use": (2,)}),
        (spaces.Box(-1, 1, (2, 1)), np.float32([-1, 0.5]), [[-1], [0.5]]),
        (spaces.Box(-1, 1, ()), np.float32([0.5]), 0.5),
        (spaces.Box(-0.1, 0.1, (2,), np.float64), np.float32([-0.1, 0.1]), [-0.1, 0.1]),
        (spaces.Box(0, 9, (2,), np.uint8), np.float32([1.6, 9]), [2, 9]),
        (spaces.Tuple([VECTOR, spaces.Box(0, 5, (1,))]), np.float32([0, 1, 4]), ([0, 1], [4])),
    ],
)
def test_an_action_is_of_its_space(space, words, expected):
    env = Fixed(actions=space)
    Table(env).step(words.view(np.int32) if isinstance(words, np.ndarray) else words)
    assert space.contains(env.received[0])
    np.testing.assert_equal(env.received[0], expected)


@pytest.mark.parametrize(
    ("space", "mask", "expected"),
    [
        (PAIR, None, "11111"),
        (PAIR, np.int8([0, 1, 1, 0, 1]), "01101"),
        (PAIR, (np.int8([0, 1]), np.int8([1, 0, 1])), "01101"),
        (PAIR, np.ones(2), "11111"),
        (spaces.MultiDiscrete([2, 2]), np.array([[0, 1], [1, 0]]), "0110"),
        (spaces.MultiDiscrete([[1], [2]]), (([1],), ([1, 0],)), "110"),
        (spaces.MultiBinary(3), np.int8([0, 1, 2]), "100111"),
        (NEST, {"use": ([0, 0, 1],), "move": None}, "11001"),
        (VECTOR, np.zeros(2), "1"),
    ],
)
def test_masks_lie_end_to_end(space, mask, expected):
    assert "".join(map(str, Table(Fixed(actions=space, info={"action_mask": mask})).legal[0])) == expected


@pytest.mark.parametrize("mask", [[1, 0], ([1, 1, 1], [1, 1]), ([1, 1],), "11111"])
def test_a_mask_must_fit_each_choice(mask):
    with pytest.raises(UsageError, match="action_mask"):
        Table(Fixed(actions=PAIR, info={"action_mask": mask}))


def test_keys_are_left_out_by_name_or_for_not_being_numeric():
    space = spaces.Dict(arm=spaces.Tuple([VECTOR, VECTOR]), armour=VECTOR, note=spaces.Text(3), tag=spaces.Text(3))
    table = Table(Fixed(space, {"armour": [1, 2]}), without_keys=["arm", "tag"])
    assert list(table.seen) == ["armour"]
    assert table.spec.left_out == ["note"]
    with pytest.raises(UsageError, match="has 'ar', but the keys are arm/0, arm/1, armour, note, tag"):
        host(Fixed(space), without_keys=["ar"])


def test_minigrid_plays_without_its_mission():
    table = Table(make("gymnasium:minigrid:MiniGrid-DoorKey-5x5-v0")).step()
    assert {name: value.shape[1:] for name, value in table.seen.items()} == {"direction": (), "image": (7, 7, 3)}
    assert table.spec.left_out == ["mission"]


class Countdown(Fixed):
    """Pays 1 a step and ends at the seventh. From the fourth, action 0 is not legal."""

    def step(self, action):
        self.received.append(action)
        count = len(self.received)
        return [count, 0], 1, count == 7, False, {"action_mask": [count < 4, 1, 1]}


def test_a_skip_stops_at_an_illegal_action_and_at_the_end():
    env = Countdown()
    table = Table(env, frame_skip=3)
    assert [table.step(action).rewards[0] for action in (0, 0, 1)] == [3, 1, 3]
    assert env.received == [0, 0, 0, 0, 1, 1, 1]
    assert table.standings == [STANDING_TERMINATED]


def test_atari_plays_and_is_not_skipped_twice():
    env = make("gymnasium:ALE/Pong-v5")
    assert Table(env).step().seen["observation"].shape == (1, 210, 160, 3)
    with pytest.raises(UsageError, match="already takes each action 4 times"):
        host(env, frame_skip=4)


def test_renderings_are_pictures_or_text():
    picture = Table(make("gymnasium:CartPole-v1", render=True)).step(render=True).steps.rendering
    assert (picture.height, picture.width, picture.frames_per_second, len(picture.pixels)) == (400, 600, 50, 720_000)
    lake = make("gymnasium:FrozenLake-v1", render=True, args={"render_mode": {"text": "ansi"}})
    assert "FHFH" in Table(lake).step(render=True).steps.rendering.text
    board = Table(make("openspiel:tic_tac_toe", render=True)).step(4, 0, render=True)
    assert board.steps.rendering.text == "...\n.x.\n..."


def test_what_a_human_mode_prints_is_its_text():
    env = Fixed()
    env.metadata = {"render_modes": ["human"]}
    env.render = lambda: print("mode", env.render_mode)
    assert Table(env).step(render=True).steps.rendering.text == "mode human\n"
    assert env.render_mode is None
