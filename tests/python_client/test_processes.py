import concurrent.futures
import multiprocessing
import os
import signal
import time

import pytest
from conftest import drain, fill, queue, wait_for

import reprise

START = """
    import os, sys, time
    import numpy as np, reprise
    server = reprise.Server([reprise.Table("t", {"n": 0}, selector="fifo", capacity_items=100_000)])
    client = reprise.Client(server.address)
    writer, sampler = client.writer("t"), client.sampler("t", 1)
"""


def test_importing_the_package_imports_nothing_else(scripts):
    code = "import sys, reprise.host; print([name for name in sys.modules if name.startswith(('numpy', 'reprise.'))])"
    assert scripts.run(code) == "['reprise.host']\n"


def test_every_public_name_is_there():
    assert [getattr(reprise, name).__name__ for name in reprise.__all__] == dir(reprise)


def test_nothing_outlives_a_killed_parent_even_with_a_fork_alive(scripts):
    process = scripts.start(START + "\n    if os.fork() == 0: print(os.getpid(), flush=True)\n    time.sleep(100)")
    fork = int(process.stdout.readline())
    try:
        assert len(scripts.processes()) >= 5
        process.kill()
        wait_for(lambda: scripts.processes() == [fork])
    finally:
        os.kill(fork, signal.SIGKILL)


def test_a_server_outlives_the_thread_that_started_it():
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        server = pool.submit(reprise.Server, [queue()]).result()
    with server:
        assert list(reprise.Client(server.address).tables()) == ["t"]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_actors_use_the_client_but_not_its_writer(client):
    client.create_table(queue())
    with client.writer("t") as writer:

        def act():
            with pytest.raises(reprise.FailedPreconditionError, match="another process"):
                writer.append({"n": -1})
            writer.close()
            fill(client, 3)
            assert client.statistics("t")[0].items == 3

        actor = multiprocessing.get_context("fork").Process(target=act)
        actor.start()
        actor.join()
        assert actor.exitcode == 0
        writer.append({"n": 3})
    assert drain(client).data["n"].ravel().tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "waiting",
    [
        "sampler.sample()",
        "reprise.Client(server.address, wait_for_tables=True).sampler('absent', 1)",
        "reprise.Client(server.address, wait_for_tables=True).clear('absent')",
        "client.writer('t').extend({'n': np.full(10**6, 7)})",
    ],
)
def test_ctrl_c_ends_a_wait_and_everything_still_works(scripts, waiting):
    process = scripts.start(f"""{START}
    try:
        print(flush=True)
        {waiting}
    except KeyboardInterrupt:
        client.clear("t")
        writer.append({{"n": 7}})
        writer.append({{"n": 7}})
        print(sampler.sample(timeout=30).data["n"].item(), list(client.tables()))
    """)
    process.stdout.readline()
    time.sleep(0.3)
    os.killpg(process.pid, signal.SIGINT)
    assert process.communicate(timeout=20)[0] == "7 ['t']\n"


def test_interrupts_at_random_points_neither_repeat_nor_reorder_steps(scripts):
    scripts.run(f"""{START}
    import signal
    armed, returned, received = False, set(), []
    def interrupt(*_):
        global armed
        if armed:
            armed = False
            raise KeyboardInterrupt
    signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, 0.0003, 0.0003)
    writer = client.writer("t", buffer_steps=8)
    for n in range(3000):
        try:
            armed = True
            writer.append({{"n": n}})
            armed = False
            returned.add(n)
        except KeyboardInterrupt:
            pass
    signal.setitimer(signal.ITIMER_REAL, 0)
    writer.close()
    for _ in range(client.statistics("t")[0].inserted_items):
        received.append(sampler.sample(timeout=30).data["n"].item())
    assert received == sorted(set(received)) and returned <= set(received) and len(returned) < 3000
    """)


def test_a_killed_bridge_is_an_error(client):
    client.create_table(queue())
    with client.sampler("t", 1) as sampler:
        sampler._bridge.child.process.kill()
        with pytest.raises(reprise.Error, match="reprise-bridge ended"):
            sampler.sample()


@pytest.mark.parametrize("grpc_first", [False, True])
def test_it_shares_a_process_with_grpcio(scripts, grpc_first):
    others = "\n    import grpc, google.protobuf.empty_pb2\n"
    out = scripts.run(f"""{others + START if grpc_first else START + others}
    writer.append({{"n": 5}})
    writer.flush()
    channel = grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)])
    print(channel.unary_unary("/grpc.health.v1.Health/Check")(b"", timeout=30), sampler.sample().data["n"].item())
    """)
    assert out == "b'\\x08\\x01' 5\n"


def test_an_unclosed_writer_is_flushed_at_exit(scripts, client):
    client.create_table(queue())
    code = """
    import sys, reprise
    writer = reprise.Client(sys.argv[1]).writer("t")
    for n in range(100):
        writer.append({"n": n})
    """
    scripts.run(code, client.addresses[0])
    assert client.statistics("t")[0].items == 100
