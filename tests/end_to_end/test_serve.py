"""`reprise serve` on the stored run, which repeats a cue after two more steps. test_export.py serves other models."""

import shutil
import signal
import time
from pathlib import Path

import grpc
import numpy as np
import pytest
from reprise.v1.environment_pb2 import COMMAND_RESET, COMMAND_STEP, Failure, Join, PlayRequest, Steps
from reprise.v1.tensor_pb2 import STANDING_TERMINATED
from serving import STORED_RUN, Client, Server, trained_spec

SPEC = trained_spec(STORED_RUN)
Code = grpc.StatusCode


@pytest.fixture
def server(workspace):
    return Server(workspace, STORED_RUN)


def episode(client, cue):
    """Yields after each step, and checks the answer."""
    assert client.response.commands == bytes([COMMAND_RESET])
    for step in range(3):
        observation = np.float32([2 * cue - 1 if step == 0 else 0, step / 3, step == 2])
        (action,) = client.step(observation, legal=[1, step == 2])
        assert action == (cue if step == 2 else 0)
        yield
    client.step(np.float32([0, 1, 0]), standings=[STANDING_TERMINATED])
    yield


def refusal(action):
    with pytest.raises(grpc.RpcError) as caught:
        action()
    return caught.value.code(), caught.value.details()


def test_each_client_has_its_own_memory(server):
    assert server.address.startswith("127.0.0.1:")
    assert "The best checkpoint" in server.banner
    assert "Expects {observation: float32[3]}, 2 actions" in server.banner
    clients = [server.join(SPEC) for _ in range(8)]
    assert len({seed for client in clients for seed in client.seeds}) == 8
    random = np.random.default_rng(0)
    for _ in range(3):
        episodes = [episode(client, random.integers(2)) for client in clients]
        for index in random.permutation(np.repeat(range(8), 4)):
            next(episodes[index])


def test_bad_and_stalled_clients_harm_no_other(server):
    good = server.join(SPEC)
    steps = episode(good, 1)
    next(steps)
    silent, stalled, cancelled = Client(server), server.join(SPEC), server.join(SPEC)
    cancelled.requests.put(PlayRequest(steps=Steps(observations=[bytes(12)])))
    cancelled.call.cancel()
    cancelled.requests.put(None)

    wrong = trained_spec(STORED_RUN)
    wrong.observations[0].tensor.shape[0] = 4
    zeros = np.zeros(3, np.float32)
    for action, code, text in [
        (lambda: server.join(wrong), Code.FAILED_PRECONDITION, "[3]}, 2 actions, received {observation: float32[4]}"),
        (lambda: server.join(None), Code.INVALID_ARGUMENT, "observation keys"),
        (lambda: server.join(SPEC, copies=0), Code.INVALID_ARGUMENT, "copies"),
        (lambda: server.join(SPEC, copies=65536), Code.RESOURCE_EXHAUSTED, "at most 65536"),
        (lambda: Client(server).step(zeros), Code.INVALID_ARGUMENT, "must be a Join"),
        (lambda: server.join(SPEC).send(join=Join()), Code.INVALID_ARGUMENT, "must be Steps"),
        (lambda: server.join(SPEC).step(zeros[:2]), Code.INVALID_ARGUMENT, "expected 12 bytes"),
        (lambda: server.join(SPEC).step(zeros + np.nan), Code.INVALID_ARGUMENT, "nan"),
        (lambda: server.join(SPEC).step(zeros, legal=[0, 0]), Code.INVALID_ARGUMENT, "mask is empty"),
        (lambda: server.join(SPEC).send(failure=Failure(message="no power")), Code.ABORTED, "no power"),
    ]:
        received, details = refusal(action)
        assert received == code and text in details, details
    list(steps)
    list(episode(stalled, 0))
    silent.leave()


def test_options_and_no_step_limit(workspace):
    shutil.copytree(STORED_RUN, workspace.run)
    config = workspace.run / "config.yaml"
    config.write_text(config.read_text().replace("max_episode_steps: 0", "max_episode_steps: 2"))
    server = Server(workspace, "run", "--latest", "--listen", f"unix:{workspace.path}/s")
    assert "The latest checkpoint" in server.banner
    client = server.join(SPEC, copies=2)
    for _ in range(5):
        client.step(np.zeros((2, 3), np.float32))
        assert client.response.commands == bytes([COMMAND_STEP] * 2)
    assert "cannot listen" in workspace.refusal("serve", "run", "--listen", server.address)
    assert "not a run directory" in workspace.refusal("serve", "elsewhere")


def test_ctrl_c_ends_every_stream_with_ok(server):
    client = server.join(SPEC)
    server.process.send_signal(signal.SIGINT)
    assert server.process.wait(60) == 0
    assert list(client.call) == [] and client.call.code() == Code.OK
    client.requests.put(None)


def test_clients_that_left_cost_no_memory_and_waiting_no_cpu(server):
    def stat():
        return Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()

    def pages_after_visits(count):
        for _ in range(count):
            copies = next(sizes)
            client = server.join(SPEC, copies)
            client.step(np.zeros((copies, 3), np.float32))
            client.leave()
        return int(stat()[21])

    # Together they are far past the server's limit on copies, and would hold over 50 MB.
    sizes = iter(range(3000, 0, -1))
    before = pages_after_visits(20)
    assert (pages_after_visits(200) - before) * 4096 < 16e6

    waiting = server.join(SPEC)
    ticks = sum(map(int, stat()[11:13]))
    time.sleep(1)
    assert sum(map(int, stat()[11:13])) - ticks < 10
    waiting.leave()
