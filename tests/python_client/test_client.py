import dataclasses
import pickle

import numpy as np
import pytest
from conftest import NUMBER, drain, fill, queue, wait_for

import reprise


def test_a_table_reads_back_as_it_was_made(client):
    table = reprise.Table(
        't "\n\u00e9',
        {"a/b": reprise.Column(np.dtype("uint8"), (2, 3), compressed=True)},
        window=3,
        extras={"h": reprise.Column(np.dtype("float64"))},
        selector="prioritized",
        remover="lowest_priority",
        priority_exponent=0.5,
        capacity_items=70,
        capacity_bytes=1 << 33,
        max_times_sampled=4,
        min_items=5,
        samples_per_insert=2.5,
        slack_items=40,
        transient=True,
        seed=(1 << 64) - 1,
    )
    client.create_table(table)
    assert pickle.loads(pickle.dumps(client)).tables() == {table.name: table}
    with pytest.raises(reprise.FailedPreconditionError, match="windows of 3 rows"):
        client.create_table(dataclasses.replace(table, window=4))


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"selector": "best"}, "'best' is not one of"),
        ({"capacity_items": 0}, "capacity_items"),
        ({"window": -1}, "window_rows"),
        ({"columns": {"h": np.float16(0)}}, "'h' is float16"),
        ({"columns": {"a": 0, "a/b": 0}}, "a/b"),
    ],
)
def test_a_bad_table_is_refused(client, settings, message):
    with pytest.raises(reprise.InvalidArgumentError, match=message):
        client.create_table(dataclasses.replace(reprise.Table("t", NUMBER), **settings))
    assert client.tables() == {}


def test_a_missing_table_or_shard_is_named(tmp_path):
    with reprise.Server(address=f"unix:{tmp_path}/s") as server:
        client = reprise.Client(server.address, timeout=0.1)
        for call in (client.statistics, client.writer, lambda table: client.sampler(table, 1)):
            with pytest.raises(reprise.NotFoundError, match="nowhere"):
                call("nowhere")
        with pytest.raises(reprise.UnavailableError, match="cannot listen"):
            reprise.Server(address=server.address)
    with pytest.raises(ConnectionError, match=server.address):
        client.tables()


def test_a_writer_and_a_sampler_carry_on_after_a_restart(tmp_path):
    address = f"unix:{tmp_path}/s"
    client = reprise.Client(address)
    with reprise.Server([queue()], address=address):
        writer, sampler = client.writer("t"), client.sampler("t", 1)
        writer.append({"n": 1})
        writer.flush()
        assert sampler.sample().data["n"].item() == 1
    with reprise.Server([queue()], address=address), writer, sampler:

        def is_stored():
            writer.append({"n": 2})
            writer.flush()
            return client.statistics("t")[0].inserted_items

        wait_for(is_stored)
        assert sampler.sample(timeout=30).data["n"].item() == 2
        assert writer.dropped_items == writer.episode_steps() - 2


def test_a_snapshot_comes_back_in_a_new_server(client, tmp_path):
    with pytest.raises(reprise.FailedPreconditionError, match="snapshot"):
        client.snapshot()
    with reprise.Server([queue()], snapshot_dir=tmp_path) as server:
        saved = reprise.Client(server.address)
        fill(saved, 5)
        [snapshot] = saved.snapshot()
        assert snapshot.items == 5 and (tmp_path / snapshot.path).stat().st_size == snapshot.bytes
    with reprise.Server(snapshot_dir=tmp_path) as server:
        assert drain(reprise.Client(server.address)).data["n"].ravel().tolist() == [0, 1, 2, 3, 4]


def test_a_failed_last_snapshot_is_raised(tmp_path):
    server = reprise.Server([queue()], snapshot_dir=tmp_path / "gone")
    (tmp_path / "gone").rename(tmp_path / "moved")
    (tmp_path / "gone").touch()
    with pytest.raises(reprise.Error, match="gone"):
        server.stop()
