import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import grpc
import pytest
from conftest import BIN, EXAMPLES, wait_for
from remote_client import Client, join, read_address

import reprise
from reprise.v1 import environment_pb2, tensor_pb2

ROOT = EXAMPLES.parent
GO = ROOT / ".deps/go/usr"
SMALL = ("env.name=remote", "model.core=none", "actor.env_copies=4", "eval.episodes=20")


def built_with(name):
    """An entry of the build's CMake cache."""
    lines = (BIN.parent / "CMakeCache.txt").read_text().splitlines()
    return next(line.partition("=")[2] for line in lines if line.startswith(name + ":"))


def call(*command, **options):
    subprocess.run([str(word) for word in command], check=True, **options)


def python_client(folder):
    protoc = Path(built_with("CMAKE_COMMAND")).with_name("protoc")
    call(
        protoc,
        "-I",
        ROOT / "proto",
        f"--python_out={folder}",
        *(f"reprise/v1/{n}.proto" for n in ("environment", "tensor")),
    )
    return ["env", f"PYTHONPATH={folder}", sys.executable, "-B", EXAMPLES / "remote/python/cartpole.py"]


def cpp_client(folder):
    cmake = built_with("CMAKE_COMMAND")
    call(cmake, "--install", BIN.parent, "--prefix", folder / "installed")
    source = shutil.copytree(EXAMPLES / "remote/cpp", folder / "source")
    tools = [
        f"-D{name}={built_with(name)}"
        for name in ("CMAKE_CXX_COMPILER", "CMAKE_MAKE_PROGRAM", "CMAKE_EXE_LINKER_FLAGS")
    ]
    call(cmake, "-S", source, "-B", folder / "build", "-GNinja", f"-DCMAKE_PREFIX_PATH={folder}/installed", *tools)
    call(cmake, "--build", folder / "build")
    return [folder / "build/cartpole"]


def go_client(folder):
    if not shutil.which("apt-get"):
        pytest.skip("./run test takes Go from apt")
    source = shutil.copytree(EXAMPLES / "remote/go", folder / "src/cartpole")
    environment = {
        **{name: value for name, value in os.environ.items() if not name.startswith("GO")},
        "PATH": f"{GO}/bin:{Path(built_with('CMAKE_COMMAND')).parent}:{os.environ['PATH']}",
        "GO111MODULE": "off",
        "GOPATH": f"{folder}:{GO}/share/gocode",
        "GOCACHE": str(BIN.parent / "go-cache"),
        "CGO_ENABLED": "0",
    }
    call("./generate.sh", ROOT / "proto", cwd=source, env=environment)
    call("go", "build", cwd=source, env=environment)
    return [source / "cartpole"]


def command(*words):
    return "env.args.command=" + json.dumps([str(word) for word in words])


def start(workspace, *arguments):
    process = workspace.start(*arguments)
    return process, read_address(process)


def scores(workspace):
    return [line for line in workspace.lines("metrics.jsonl") if "eval/return" in line]


@pytest.mark.parametrize("build", [python_client, cpp_client, go_client])
def test_the_example_clients_learn_cartpole(workspace, build):
    summary = workspace.train(EXAMPLES / "remote/cartpole.yaml", command(*build(workspace.path)), "stop.seconds=240")
    assert summary["reached_target"]
    assert summary["eval_return"] >= 475
    result = workspace.evaluate("env.args.processes=2")
    assert result["episodes"] == 100
    assert result["mean_return"] > 400
    assert not workspace.processes()


@pytest.mark.parametrize("algorithm", ["ppo", "r2d2"])
def test_clients_that_stall_leave_or_err_hold_up_nobody(workspace, algorithm):
    train, address = start(
        workspace, "train", "--run-dir", "run", *SMALL, f"algorithm={algorithm}", "eval.period_updates=4"
    )
    stalled = Client(address).play(steps=3)
    steady = Client(address).play_in_background()
    Client(address).play(steps=40).channel.close()
    for message, code, words in [
        (join(), grpc.StatusCode.INVALID_ARGUMENT, "must be Steps"),
        (environment_pb2.PlayRequest(steps={"observations": [b"abc"]}), grpc.StatusCode.INVALID_ARGUMENT, "received 3"),
        (environment_pb2.PlayRequest(failure={"message": "no \x1b[2J fuel"}), grpc.StatusCode.ABORTED, "fuel"),
        (b"\xff\xff\xff", grpc.StatusCode.INVALID_ARGUMENT, "not a PlayRequest"),
    ]:
        client = Client(address).play(steps=2)
        next(client.responses)
        client.send(message)
        assert client.outcome()[0] == code
        assert words in client.outcome()[1]
    assert Client(address, join(action_count=3)).outcome()[0] == grpc.StatusCode.FAILED_PRECONDITION
    assert Client(address, join(copies=65536)).outcome()[0] == grpc.StatusCode.RESOURCE_EXHAUSTED

    before = len(scores(workspace))
    wait_for(lambda: len(scores(workspace)) >= before + 3, seconds=150)
    train.terminate()
    assert "\x1b" not in train.communicate()[1]
    assert {(line["eval/return"], line["eval/episodes"]) for line in scores(workspace)} == {(5, 20)}
    assert {line["return"] for line in workspace.lines("episodes.jsonl")} == {5}
    assert steady.outcome()[0] == grpc.StatusCode.OK
    stalled.channel.close()


def test_an_episode_that_is_cut_off_is_stored_as_truncated(workspace):
    learner, shard, actor = (f"unix:{workspace.path}/{name}" for name in "lsa")
    workspace.start("--listen", shard, program="reprise-replay")
    settings = ("env.name=remote", "eval.enabled=false", "replay.sampling=uniform", "replay.ratio=0")
    workspace.start("learner", "--listen", learner, "--shard", shard, *settings)
    read_address(workspace.start("actor", "--learner", learner, "--listen", actor))
    leaver = Client(actor, join(copies=64), length=1000).play(steps=30)
    next(leaver.responses)
    leaver.channel.close()
    Client(actor, join(copies=64)).play(steps=400)
    with reprise.Client([shard]).sampler("tape", batch_size=256) as sampler:
        rows = sampler.sample(timeout=60).data
    ages = rows["observation"]["x"]
    assert ages.max() == 29
    assert set(rows["standing"][ages == 29]) == {tensor_pb2.STANDING_TRUNCATED}
    assert set(rows["standing"][ages == 28]) == {tensor_pb2.STANDING_RUNNING}


def test_a_resumed_run_keeps_its_spec_and_its_best_score(workspace):
    train, address = start(workspace, "train", "--run-dir", "run", *SMALL, "algorithm=ppo", "stop.updates=1")
    Client(address, reward=2).play()
    assert train.wait(timeout=60) == 0
    elsewhere = f"env.args.listen=unix:{workspace.path}/s"
    train, address = start(workspace, "train", "--run-dir", "run", "--resume", "stop.updates=3", elsewhere)
    assert Client(address, join(action_count=3)).outcome()[0] == grpc.StatusCode.FAILED_PRECONDITION
    Client(address).play()
    assert train.wait(timeout=60) == 0
    assert json.loads((workspace.run / "summary.json").read_text())["eval_return"] == 10


def test_one_simulator_with_one_copy_both_trains_and_evaluates(workspace):
    settings = (*SMALL, "algorithm=ppo", "stop.eval_return=7", "eval.max_episode_steps=7")
    train, address = start(workspace, "train", "--run-dir", "run", *settings)
    Client(address, join(copies=1), length=9).play()
    assert train.wait(timeout=60) == 0
    assert [line["eval/return"] for line in scores(workspace)] == [7]
    assert {line["return"] for line in workspace.lines("episodes.jsonl")} == {9}


@pytest.mark.parametrize("fault", ["leaves", "stalls", "crawls"])
def test_a_client_that_drops_out_of_an_evaluation_counts_for_nothing(workspace, fault):
    train, address = start(workspace, "train", "--run-dir", "run", *SMALL, "algorithm=ppo", "stop.updates=1")
    Client(address).play()
    assert train.wait(timeout=60) == 0
    evaluation, address = start(workspace, "eval", "run", "--json")
    faulty = Client(address, length=30, reward=1000).play(steps=33)  # A whole episode of each copy, and a bit.
    next_response = next(faulty.responses)
    if fault == "leaves":
        faulty.channel.close()
    elif fault == "crawls":
        faulty.answer(next_response)
        faulty.play_in_background(pause=1)
    Client(address).play()
    result = json.loads(evaluation.communicate(timeout=60)[0])
    assert (result["mean_return"], result["episodes"]) == (5, 20)


def test_an_unfit_first_client_is_refused_alone_and_any_actor_evaluates(workspace):
    socket = f"unix:{workspace.path}/s"
    settings = (*SMALL, "algorithm=dqn", "actor.count=2", f"env.args.listen={socket}", "eval.period_updates=10")
    train = workspace.start("train", "--run-dir", "run", *settings)
    assert {read_address(train), read_address(train)} == {socket, socket + ".1"}
    quantities = join(action_count=0, actions={"lows": [0], "highs": [1]})
    assert Client(socket, quantities).outcome()[0] == grpc.StatusCode.INVALID_ARGUMENT

    first = Client(socket)
    while not scores(workspace):
        first.play(steps=50)
    assert Client(socket + ".1", join(action_count=3)).outcome()[0] == grpc.StatusCode.FAILED_PRECONDITION
    first.channel.close()
    Client(socket + ".1", reward=2).play_in_background()
    wait_for(lambda: scores(workspace)[-1]["eval/return"] == 10, seconds=150)


def test_a_command_is_restarted_and_gets_its_words_as_they_are(workspace):
    (workspace.path / "flaky.py").write_text(
        f"""
import os, subprocess, sys
sys.path.append({str(Path(__file__).parent)!r})
from remote_client import Client
subprocess.Popen(["sleep", "600"])
print(os.environ["REPRISE_INDEX"], sys.argv[1:], file=open("starts", "a"), flush=True)
Client(os.environ["REPRISE_ADDRESS"]).play(steps=100)
os._exit(3)
"""
    )
    words = ["$(touch x); 'a b'", "007"]
    settings = ("algorithm=ppo", "eval.enabled=false", "stop.env_steps=2500", "env.args.processes=2")
    workspace.train(*SMALL, *settings, command(sys.executable, "-B", "flaky.py", *words))
    starts = (workspace.path / "starts").read_text().splitlines()
    assert len(starts) > 6
    assert set(starts) == {f"0 {words}", f"1 {words}"}
    assert not workspace.processes()


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        (
            "env.args.command=echo no licence; exit 4",
            "5 times in a row without finishing an episode. It last exited with code 4",
        ),
        ("env.args.command=[./absent]", "cannot start './absent'"),
        ("env.args.command=[]", "must be a line for the shell"),
        ("env.args.processes=2", "needs env.args.command"),
        ("env.args.listen=7000", "must be HOST:PORT"),
        ("env.args.listne=x", "did you mean 'listen'"),
        ("eval.args.level=2", "eval.args does not apply"),
    ],
)
def test_a_command_or_setting_that_cannot_work_ends_the_run(workspace, setting, words):
    assert words in workspace.refusal("train", "env.name=remote", setting)
    assert not workspace.processes()
