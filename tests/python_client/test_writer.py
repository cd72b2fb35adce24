import collections
import re

import numpy as np
import pytest
from conftest import NUMBER, drain, fill, queue, wait_for

import reprise
from reprise import Column

TYPES = ["bool", "float32", "float64", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))]


@pytest.mark.parametrize("seed", range(4))
def test_random_calls_give_the_windows_of_a_model(client, seed):
    random = np.random.default_rng(seed)
    windows = {name: int(random.integers(1, 7)) for name in "ab"}
    periods = {name: int(random.integers(1, 9)) for name in "ab"}
    for name, window in windows.items():
        client.create_table(queue(name, window=window))
    episodes, expected = collections.defaultdict(list), {"a": [], "b": []}

    def model(stream, n):
        episodes[stream].append(n)
        for name, window in windows.items():
            if (past := len(episodes[stream]) - window) >= 0 and past % periods[name] == 0:
                expected[name].append(episodes[stream][-window:])

    with client.writer(["a", "b"], period=periods, buffer_steps=int(random.integers(1, 40))) as writer:
        for first in range(0, 30_000, 100):
            stream, numbers = int(random.integers(3)), first + np.arange(random.integers(30))
            streams = np.full_like(numbers, stream)
            match random.integers(5):
                case 0:
                    for n in numbers:
                        writer.append({"n": n}, stream=stream)
                case 1:
                    writer.extend({"n": numbers}, stream=stream)
                case 2:
                    streams = random.integers(3, size=len(numbers))
                    writer.extend({"n": numbers}, stream=streams)
                case 3:
                    writer.end_episode(stream)
                    episodes[stream].clear()
                    continue
                case 4:
                    if len(episodes[stream]) >= windows["b"]:
                        writer.add_item("b", stream=stream)
                        expected["b"].append(episodes[stream][-windows["b"] :])
                    continue
            for pair in zip(streams.tolist(), numbers.tolist(), strict=True):
                model(*pair)
            assert writer.episode_steps(stream) == len(episodes[stream])
    for name in "ab":
        assert drain(client, name).data["n"].tolist() == expected[name]


def test_every_type_comes_back_from_steps_and_from_strided_arrays(client):
    random = np.random.default_rng(0)
    steps = {
        f"{kind}{len(shape)}": random.integers(100, size=(*shape, 6)).astype(kind).T
        for kind in TYPES
        for shape in [(), (3, 2)]
    }
    columns = {name: Column(array.dtype, array.shape[1:], compressed="8" in name) for name, array in steps.items()}
    client.create_table(queue(columns=columns, window=6))
    with client.writer("t", period=6) as writer:
        writer.extend(steps)
        for plain in (False, True):
            for row in range(6):
                writer.append({name: array[row].tolist() if plain else array[row] for name, array in steps.items()})
    for name, array in drain(client).data.items():
        np.testing.assert_array_equal(array, np.stack([steps[name]] * 3), strict=True)


def test_nests_and_extras(client):
    Arm = collections.namedtuple("Arm", "joints grip")
    step = {"arm": Arm(np.float32([1, 2]), True), "eyes": (np.uint8(3), np.uint8(4))}
    client.create_table(queue(columns=step, extras={"state": {"h": Column(np.float32, (2,))}}))
    with pytest.raises(reprise.InvalidArgumentError, match="period=None"):
        client.writer("t")
    with client.writer("t", period=None) as writer:
        with pytest.raises(reprise.FailedPreconditionError, match="needs 1 steps, but there are 0"):
            writer.add_item(extras={"state": {"h": (0, 0)}})
        writer.append(step)
        with pytest.raises(reprise.InvalidArgumentError, match="state/h"):
            writer.add_item()
        writer.add_item(extras={"state": {"h": (5, 6)}})
    batch = drain(client)
    assert batch.data["arm"]["joints"].tolist() == [[[1, 2]]]
    assert batch.data["eyes"]["1"].tolist() == [[4]]
    assert batch.extras["state"]["h"].tolist() == [[5, 6]]


def test_a_declared_table_takes_its_first_writers_columns(client):
    client.create_table(queue(columns=None, window=2))
    with client.writer("t", columns=NUMBER) as writer:
        writer.extend({"n": [1, 2]})
    assert drain(client).data["n"].tolist() == [[1, 2]]


def test_a_bad_step_is_named_and_changes_nothing(client):
    good = {"v": np.float32([1, 2]), "n": 7}
    client.create_table(queue(columns={"v": Column(np.float32, (2,)), "n": Column(np.int8)}))
    with client.writer("t") as writer:
        for step, message in [
            ({"v": good["v"]}, "expected the columns ['n', 'v'], received ['v']"),
            ({**good, "more": 1}, "'more'"),
            ({**good, "v": 1.0}, "'v' needs the shape (2,), but has ()"),
            ({**good, "v": np.float32([1])}, "but has (1,)"),
            ({**good, "v": [[1], [1, 2]]}, "'v' is not an array"),
            ({**good, "v": ["a", "b"]}, "'v' needs float32"),
            ({**good, "v": [1e300, 1]}, "does not fit in float32"),
            ({**good, "n": 1.5}, "'n' needs int8, but has float64"),
            ({**good, "n": 300}, "does not fit in int8"),
            ({**good, "n": None}, "'n' needs int8"),
            (3, "expected a mapping"),
        ]:
            with pytest.raises(reprise.InvalidArgumentError, match=re.escape(message)):
                writer.append(step)
        for priority in (-1, np.nan, np.inf, 1e39):
            with pytest.raises(ValueError, match="a priority must be"):
                writer.append(good, priority=priority)
            with pytest.raises(ValueError, match="a priority must be"):
                writer.extend({"v": np.ones((2, 2)), "n": [1, 2]}, priorities=[1, priority])
        with pytest.raises(ValueError, match="needs the shape"):
            writer.extend({"v": np.ones((3, 2)), "n": [1, 2]})
        writer.append(good)
    assert drain(client).data["n"].tolist() == [[7]]
    with pytest.raises(reprise.FailedPreconditionError, match="closed"):
        writer.append(good)


def test_a_full_queue_times_out_and_loses_nothing(client):
    client.create_table(queue(capacity_items=10))
    numbers, taken, received, timeouts = np.arange(300), 0, [], 0
    with client.writer("t", buffer_steps=4) as writer, client.sampler("t", 10, prefetch=0) as sampler:
        while len(received) < len(numbers):
            try:
                left, taken = numbers[taken:], len(numbers)
                writer.extend({"n": left}, timeout=0.02)
                writer.flush(timeout=0.02)
            except reprise.DeadlineExceededError as error:
                assert "holding inserts back" in str(error)
                timeouts += 1
                if writer.episode_steps() < len(numbers):
                    taken += error.steps_taken - len(left)
            if client.statistics("t")[0].items >= 10:
                received += sampler.sample().data["n"].ravel().tolist()
    assert received == numbers.tolist()
    assert timeouts > 0


def test_an_item_gets_the_priority_of_its_last_step(client):
    client.create_table(reprise.Table("t", NUMBER, window=2, selector="highest_priority", max_times_sampled=1))
    fill(client, 5, priorities=[9, 1, 4, 2, 3])
    assert drain(client).data["n"][:, 1].tolist() == [2, 4, 3, 1]


def test_a_float_that_is_too_large_is_refused_but_infinity_is_not(client):
    client.create_table(queue(columns={"x": np.float32(0)}))
    with client.writer("t") as writer:
        with pytest.raises(reprise.InvalidArgumentError, match="does not fit in float32"):
            writer.append({"x": 1e300})
        writer.append({"x": np.inf})
    assert drain(client).data["x"].tolist() == [[np.inf]]


def test_an_episodes_end_and_a_dropped_writers_steps_arrive(client):
    client.create_table(queue())
    writer = client.writer("t")
    for n in range(10):
        writer.append({"n": n})
        if n == 0:
            writer.flush()
    writer.end_episode()
    wait_for(lambda: client.statistics("t")[0].items == 10)
    for n in range(100):
        writer.append({"n": n})
    del writer
    wait_for(lambda: client.statistics("t")[0].items == 110)


@pytest.mark.parametrize(
    "settings", [{"queue": True, "capacity_items": 10}, {"samples_per_insert": 2, "slack_items": 20}]
)
def test_a_limiter_is_overshot_by_little_and_an_abandoned_writer_warns(client, settings):
    client.create_table(reprise.Table("t", NUMBER, **settings))
    writer = client.writer("t")
    writer.extend({"n": np.arange(5000)})
    with pytest.warns(RuntimeWarning, match="never closed"):
        del writer
    assert 10 <= client.statistics("t")[0].items <= 20


def test_an_item_larger_than_its_table_is_named(client):
    client.create_table(reprise.Table("t", NUMBER, capacity_bytes=100))
    client.create_table(reprise.Table("long", NUMBER, window=50))
    with client.writer(["t", "long"], period=None) as writer:
        writer.extend({"n": np.arange(50)})
        writer.add_item()  # It holds the longer window's rows.
    with pytest.raises(reprise.ResourceExhaustedError, match="for one item, but"):
        fill(client, 1)
