"""Signals, failures, and the roles on their own."""

import json
import os
import queue
import signal
import stat
from pathlib import Path

import grpc
import numpy as np
import pytest
from conftest import wait_for

from reprise.v1 import environment_pb2, tensor_pb2

ENVIRONMENTS = """
import gymnasium

class Breaks(gymnasium.Wrapper):
    steps = 0

    def step(self, action):
        self.steps += 1
        if self.steps == 300:
            raise RuntimeError("the simulator broke")
        return self.env.step(action)

def breaks(evaluation):
    env = gymnasium.make("CartPole-v1")
    return env if evaluation else Breaks(env)

def overflows():
    return gymnasium.wrappers.TransformReward(gymnasium.make("CartPole-v1"), lambda reward: 3e38)
"""


def saved_updates(workspace):
    return workspace.evaluate("--latest", "--episodes", 1)["updates"]


def test_ctrl_c_saves_and_leaves_no_process(workspace):
    process = workspace.start_training("env.name=gymnasium:CartPole-v1")
    process.send_signal(signal.SIGINT)
    err = process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert "--resume" in err
    assert "error" not in err
    assert not workspace.processes()
    assert saved_updates(workspace) == json.loads((workspace.run / "summary.json").read_text())["updates"] > 0


def test_ctrl_z_suspends_every_role(workspace):
    process = workspace.start_training("env.name=cartpole")

    def stopped():
        return {"T (stopped)" in Path(f"/proc/{pid}/status").read_text() for pid in workspace.processes()}

    process.send_signal(signal.SIGTSTP)
    wait_for(lambda: stopped() == {True})
    process.send_signal(signal.SIGCONT)
    wait_for(lambda: stopped() == {False})


def test_a_local_run_listens_only_in_a_private_folder(workspace):
    process = workspace.start_training("env.name=gymnasium:CartPole-v1")
    processes = workspace.processes()
    sockets = {os.readlink(link) for pid in processes for link in Path(f"/proc/{pid}/fd").iterdir() if link.exists()}
    tables = [Path("/proc/net", name) for name in ("tcp", "tcp6")]
    on_the_network = {line.split()[9] for table in tables if table.exists() for line in table.read_text().splitlines()}
    assert not sockets & {f"socket:[{inode}]" for inode in on_the_network}
    folders = {Path(word[5:]).parent for words in processes.values() for word in words if word.startswith("unix:")}
    assert {stat.S_IMODE(folder.stat().st_mode) for folder in folders} == {0o700}
    assert "still running" in workspace.refusal("train", "--run-dir", "run", "--resume")
    process.terminate()
    process.communicate(timeout=60)
    assert not any(folder.exists() for folder in folders)


@pytest.mark.parametrize("victim", ["reprise-replay", "actor"])
def test_a_killed_child_ends_the_run_with_a_save(workspace, victim):
    process = workspace.start_training("env.name=cartpole")
    pid = next(pid for pid, words in workspace.processes().items() if victim in (Path(words[0]).name, words[1]))
    os.kill(pid, signal.SIGKILL)
    err = process.communicate(timeout=60)[1]
    assert process.returncode == 1
    assert err.count("error: ") == 1
    assert "signal 9" in err
    assert not workspace.processes()
    assert saved_updates(workspace) > 0


def test_killing_the_command_itself_still_saves_and_ends_every_role(workspace):
    workspace.start_training("env.name=gymnasium:CartPole-v1").kill()
    wait_for(lambda: not workspace.processes())
    assert saved_updates(workspace) > 0


def test_an_environments_exception_reaches_the_user_once(workspace):
    (workspace.path / "faulty.py").write_text(ENVIRONMENTS)
    refusal = workspace.refusal("train", "--run-dir", "run", "env.name=python:faulty:breaks")
    assert "RuntimeError: the simulator broke" in refusal
    assert 'faulty.py", line 10' in refusal
    assert not workspace.processes()
    assert saved_updates(workspace) > 0


def test_gradients_that_stay_infinite_stop_the_run_and_are_never_saved(workspace):
    (workspace.path / "faulty.py").write_text(ENVIRONMENTS)
    settings = ("env.name=python:faulty:overflows", "learner.normalize_rewards=false")
    assert "not finite" in workspace.refusal("train", "--run-dir", "run", *settings)
    assert saved_updates(workspace) == 0


def test_the_roles_work_on_their_own_in_any_order(workspace):
    learner = f"unix:{workspace.path}/l"
    players = [workspace.start("actor", "--learner", learner, *role) for role in ([], ["--evaluate"])]
    shards = [workspace.start("--listen", "127.0.0.1:0", program="reprise-replay") for _ in range(2)]
    addresses = [word for shard in shards for word in ("--shard", shard.stdout.readline().split()[-1])]
    settings = ("env.name=nim", "stop.eval_return=0.95", "stop.updates=30000", "actor.count=1")
    workspace.call("learner", "--listen", learner, *addresses, "--run-dir", "run", *settings)
    assert json.loads((workspace.run / "summary.json").read_text())["reached_target"]
    assert [player.wait(timeout=60) for player in players] == [0, 0]

    # The shards still hold the table, and a resumed learner takes it over.
    players = [workspace.start("actor", "--learner", learner)]
    more = ("stop.eval_return=null", "eval.enabled=false", f"stop.updates={saved_updates(workspace) + 50}")
    workspace.call("learner", "--listen", learner, *addresses, "--run-dir", "run", "--resume", *more)
    assert players[0].wait(timeout=60) == 0


def play_remotely(address, copies, most_steps):
    """Episodes of one step, where action 1 pays 1. Returns the last actions."""
    tensor = {"name": "x", "data_type": tensor_pb2.DATA_TYPE_FLOAT32}
    spec = {"observations": [{"tensor": tensor}], "action_count": 2, "agent_count": 1}
    requests = queue.SimpleQueue()
    requests.put(environment_pb2.PlayRequest(join={"spec": spec, "copies": copies}))
    with grpc.insecure_channel(address) as channel:
        play = channel.stream_stream(
            "/reprise.v1.EnvironmentService/Play",
            environment_pb2.PlayRequest.SerializeToString,
            environment_pb2.PlayResponse.FromString,
        )
        responses = play(iter(requests.get, None), wait_for_ready=True, timeout=120)
        for _, response in zip(range(most_steps), responses, strict=False):
            stepped = np.frombuffer(response.commands, np.uint8) != environment_pb2.COMMAND_RESET
            actions = np.frombuffer(response.actions, np.int32)
            if stepped.all():
                last = actions
            standings = np.where(stepped, tensor_pb2.STANDING_TERMINATED, tensor_pb2.STANDING_RUNNING)
            steps = {
                "observations": [bytes(4 * copies)],
                "rewards": (actions * stepped).astype(np.float32).tobytes(),
                "standings": standings.astype(np.uint8).tobytes(),
            }
            requests.put(environment_pb2.PlayRequest(steps=steps))
        requests.put(None)
    return last


def test_remote_environments_come_and_go(workspace):
    learner, shard, actor = (f"unix:{workspace.path}/{name}" for name in "lsa")
    workspace.start("--listen", shard, program="reprise-replay")
    settings = ("env.name=remote", "eval.enabled=false", "stop.updates=300")
    roles = [
        workspace.start("learner", "--listen", learner, "--shard", shard, *settings),
        workspace.start("actor", "--learner", learner, "--listen", actor),
    ]
    play_remotely(actor, copies=3, most_steps=51)
    assert play_remotely(actor, copies=32, most_steps=10**9).mean() > 0.75
    assert [role.wait(timeout=60) for role in roles] == [0, 0]
