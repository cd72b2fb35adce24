import concurrent.futures
import gc
import os

import numpy as np
import pytest
from conftest import NUMBER, fill, queue

import reprise

PRIORITIZED = reprise.Table("t", NUMBER, selector="prioritized")


def test_arrays_are_aligned_and_writable_and_outlive_their_sampler(client):
    client.create_table(queue())
    fill(client, 4000)
    descriptors = len(os.listdir("/proc/self/fd"))
    kept = []
    with client.sampler("t", 2) as sampler:
        for number, batch in zip(range(2000), sampler, strict=False):
            for array in (batch.data["n"], batch.weights):
                assert array.flags.writeable and array.flags.c_contiguous and array.ctypes.data % 64 == 0
            if number % 2:
                kept.append(batch.data["n"][1:])  # Only a view.
        assert len(os.listdir("/proc/self/fd")) < descriptors + 20
    del sampler, batch
    gc.collect()
    assert np.ravel(kept).tolist() == list(range(3, 4000, 4))


def test_the_memory_of_dropped_batches_is_reused(client):
    client.create_table(PRIORITIZED)
    fill(client, 10)
    with client.sampler("t", 8) as sampler:
        assert len({sampler.sample().weights.ctypes.data for _ in range(300)}) < 20


@pytest.mark.parametrize("through", ["sampler", "client"])
def test_keys_of_several_shards_can_be_mixed(two_shards, through):
    two_shards.create_table(PRIORITIZED)
    fill(two_shards, 20, stream=np.arange(20) % 2)
    with two_shards.sampler("t", 500, prefetch=0) as sampler:
        batches = [sampler.sample(), sampler.sample()]
        keys = np.concatenate([batch.keys for batch in batches])
        numbers = np.concatenate([batch.data["n"][:, 0] for batch in batches])
        assert set(numbers) == set(range(20))
        priorities = np.select([numbers < 2, numbers < 4], [3.0, 1.0])
        if through == "sampler":
            sampler.update_priorities(keys, priorities)
        else:
            two_shards.update_priorities("t", keys, priorities)
        for batch in (sampler.sample(), sampler.sample()):
            assert batch.table_items == 10 and batch.data["n"].max() < 4
            np.testing.assert_allclose(batch.probabilities, np.where(batch.data["n"][:, 0] < 2, 0.75, 0.25))
    assert two_shards.delete("t", keys[numbers < 6]) == 6
    assert [(shard.items, shard.deleted_items) for shard in two_shards.statistics("t")] == [(7, 3), (7, 3)]
    assert two_shards.clear("t") == 14


def test_importance_weights(client):
    client.create_table(PRIORITIZED)
    fill(client, 2, priorities=[1, 4])
    with client.sampler("t", 100, importance_exponent=0.5) as sampler:
        batch = sampler.sample()
    np.testing.assert_allclose(batch.weights, np.where(batch.data["n"][:, 0] == 0, 1, 0.5), rtol=1e-6)


def test_bad_updates_are_refused(client):
    client.create_table(PRIORITIZED)
    fill(client, 2)
    with client.sampler("t", 2, prefetch=0) as sampler:
        keys = sampler.sample().keys
        for arguments, message in [
            ((keys, [5, np.nan]), "finite and not negative, but is nan"),
            ((keys, [5]), "needs the shape"),
            (([1, 2], [5, 1]), "Batch.keys"),
        ]:
            with pytest.raises(reprise.InvalidArgumentError, match=message):
                sampler.update_priorities(*arguments)
        assert sampler.sample().probabilities.tolist() == [0.5, 0.5]


def test_a_timeout_says_what_is_missing(client):
    client.create_table(reprise.Table("t", NUMBER, min_items=5))
    fill(client, 2)
    with client.sampler("t", 1, prefetch=0) as sampler:
        with pytest.raises(TimeoutError, match="waits for 3 more inserted items"):
            sampler.sample(timeout=0.3)
        fill(client, 3)
        assert sampler.sample(timeout=30).table_items == 5


def test_threads_share_a_sampler_and_closing_wakes_them(client):
    client.create_table(queue())
    fill(client, 400)
    with concurrent.futures.ThreadPoolExecutor(4) as pool, client.sampler("t", 1) as sampler:
        assert sorted(pool.map(lambda _: sampler.sample().data["n"].item(), range(400))) == list(range(400))
        waiting = pool.submit(sampler.sample)
    assert isinstance(waiting.exception(), reprise.FailedPreconditionError)


def test_a_waiting_thread_does_not_shut_the_others_out(client):
    client.create_table(queue())
    fill(client, 1)
    with concurrent.futures.ThreadPoolExecutor(1) as pool, client.sampler("t", 1) as sampler:
        keys = sampler.sample().keys
        waiting = pool.submit(sampler.sample)
        for _ in range(10):
            with pytest.raises(TimeoutError):
                sampler.sample(timeout=0.01)
            sampler.update_priorities(keys, [1])
        fill(client, 1)
        assert waiting.result().data["n"].item() == 0
