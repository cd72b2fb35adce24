import dataclasses
import os
import pickle
import signal
import threading
import time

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
        ({"capacity_items": 1.5}, "capacity_items must be a whole number"),
        ({"slack_items": np.inf}, "slack_items must be a finite number"),
        ({"seed": -1}, "seed must be"),
        ({"columns": np.zeros(3)}, "columns must be a mapping"),
        ({"columns": {"x": np.float32}}, "'x' is a type"),
        ({"columns": {"x": reprise.Column(np.float32, (None, 3))}}, "'x' has the shape"),
        ({"extras": {"x": reprise.Column(np.uint8, (4,), compressed=True)}}, "cannot be compressed"),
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
        client = reprise.Client(server.address, timeout=1e6)
        for call in (client.statistics, client.writer, client.clear, lambda table: client.sampler(table, 1)):
            with pytest.raises(reprise.NotFoundError, match="nowhere"):
                call("nowhere")
        with pytest.raises(reprise.UnavailableError, match="cannot listen"):
            reprise.Server(address=server.address)
    with pytest.raises(ConnectionError, match=server.address):
        reprise.Client(server.address, timeout=0.1).tables()


def test_a_table_is_waited_for_on_request(client):
    threading.Timer(0.2, client.create_table, [queue()]).start()
    assert reprise.Client(client.addresses, wait_for_tables=True).clear("t") == 0


@pytest.mark.parametrize("timeout", [None, np.inf, -1])
def test_a_client_needs_a_finite_timeout(timeout):
    with pytest.raises(reprise.InvalidArgumentError, match="timeout must be"):
        reprise.Client("unix:unused", timeout)


@pytest.mark.filterwarnings("ignore:.*dropped")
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


def test_an_idle_writer_loses_nothing_to_a_restart(tmp_path):
    options = {"address": f"unix:{tmp_path}/s", "snapshot_dir": tmp_path}
    client = reprise.Client(options["address"])
    with reprise.Server([queue(window=3)], **options):
        writer = client.writer("t")
        writer.extend({"n": np.arange(10)})
        writer.flush()
    with reprise.Server(**options):
        time.sleep(1)
        writer.extend({"n": np.arange(10, 10_000)})
        writer.close()
        assert drain(client).data["n"].tolist() == [[n, n + 1, n + 2] for n in range(9998)]


def test_items_in_flight_at_a_restart_are_warned_of(tmp_path):
    address = f"unix:{tmp_path}/s"
    with reprise.Server([queue(capacity_items=1)], address=address):
        writer = reprise.Client(address).writer("t")
        writer.append({"n": 0})
        writer.flush()
        writer.append({"n": 1})
        with pytest.raises(TimeoutError):
            writer.flush(0.1)
    with reprise.Server([queue()], address=address), pytest.warns(RuntimeWarning, match="1 items were dropped"):
        writer.close()


@pytest.mark.parametrize("from_file", [False, True])
def test_a_failed_start_saves_nothing(tmp_path, from_file):
    with reprise.Server([reprise.Table(name, NUMBER) for name in "tu"], snapshot_dir=tmp_path) as server:
        fill(reprise.Client(server.address), 100)
    path = tmp_path / "tables.yaml"
    path.write_text("tables: {t: {capacity_items: 5}, u: {capacity_items: 5, window_rows: 2}}")
    tables = [reprise.Table("t", NUMBER, capacity_items=5), reprise.Table("u", NUMBER, window=2)]
    with pytest.raises(reprise.Error, match="windows of 1 rows"):
        reprise.Server(path if from_file else tables, snapshot_dir=tmp_path)
    with reprise.Server(snapshot_dir=tmp_path) as server:
        assert reprise.Client(server.address).statistics("t")[0].items == 100


def test_a_table_that_one_shard_refuses_changes_none(two_shards):
    first, second = map(reprise.Client, two_shards.addresses)
    first.create_table(reprise.Table("t", NUMBER))
    second.create_table(reprise.Table("t", NUMBER, window=2))
    fill(first, 100)
    with pytest.raises(reprise.FailedPreconditionError, match=second.addresses[0]):
        two_shards.create_table(reprise.Table("t", NUMBER, capacity_items=5))
    assert first.statistics("t")[0].items == 100


def test_a_files_tables_share_rows_with_pythons(tmp_path):
    path = tmp_path / "tables.yaml"
    path.write_text("""tables:
      a: {capacity_items: 9, row_columns: {y: {dtype: int64}, x: {dtype: int64}}}
      b: {capacity_items: 9}
    """)
    step = {"y": 1, "x": 2}
    with reprise.Server(path) as server:
        client = reprise.Client(server.address)
        client.create_table(reprise.Table("a", step, capacity_items=20))
        client.create_table(reprise.Table("c", step))
        client.writer("b", columns=step, window=3).close()
        with client.writer(["a", "b", "c"], columns=step) as writer:
            assert [table.window for table in writer.tables] == [1, 3, 1]
        with pytest.raises(reprise.FailedPreconditionError, match="row column"):
            client.writer("a", columns=NUMBER)
        with pytest.raises(reprise.FailedPreconditionError, match="window of 1, not 3"):
            client.writer("a", window=3)


def test_stopping_a_killed_server_raises():
    server = reprise.Server()
    os.kill(server.pid, signal.SIGKILL)
    with pytest.raises(reprise.Error, match="status -9"):
        server.stop()
