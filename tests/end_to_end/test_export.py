"""An exported policy in PyTorch gives the actions that `reprise serve` gives."""

import json
import os
import shutil
import sys
from pathlib import Path

import grpc
import numpy as np
import pytest
from reprise.v1.environment_pb2 import COMMAND_RESET
from reprise.v1.tensor_pb2 import STANDING_RUNNING, STANDING_TERMINATED, STANDING_WAITING, DataType
from safetensors.numpy import save_file
from serving import STORED_RUN, Server, trained_spec

HERE = Path(__file__).resolve().parent
STORED_POLICY = HERE / "stored_policies" / "format-1.safetensors"
COPIES = 6


@pytest.fixture(scope="module")
def load_policy():
    # The wheel that the CUDA build links to, so that no second PyTorch has to be installed.
    sys.path += map(str, HERE.parents[1].glob(f".deps/torch/lib/python3.{sys.version_info.minor}/site-packages"))
    pytest.importorskip("torch", reason="needs PyTorch: run scripts/gpu-setup").set_num_threads(1)
    from reprise.policy import load_policy

    return load_policy


def noise(observations, actions):
    return f"env.name=python:noise_envs:Noise env.args.observations={observations} env.args.actions={actions}"


PPO = "algorithm=ppo ppo.rollout_rows=8"
MAPPO = "algorithm=mappo ppo.rollout_rows=8"
SHORT_WINDOWS = "replay.min_items=8 learner.batch_items=4 replay.window_rows=8 replay.period_rows=2"
ENCODERS = (
    "model.encoders.arm.route=around model.encoders.count.kind=mlp model.encoders.map=cnn model.encoder_layers=2 "
    "model.encoders.history.kind=lookback model.encoders.history.route=around model.encoders.moves.kind=lookback "
    "model.encoders.moves.cell=gru model.encoders.moves.width=5 env.without_keys=secret"
)
# Settings, and the keys that a client sends differently from how the model sees them. Quantities show every small
# difference, so the encoders are tested with them.
RUNS = {
    "encoders": (f"{noise('keys', 'box')} {PPO} {ENCODERS} model.core=lstm", {"secret": [2]}),
    "grey": (
        f"{noise('cameras', 'box')} {PPO} env.grey=true env.resize=[38,41] model.stacked_frames=3",
        {"depth": [30, 57], "front": [50, 90, 3], "rear": [3, 41, 47], "sonar": [2, 44, 44]},
    ),
    "colour": (
        f"{noise('frames', 'box')} {PPO} env.resize=[36,39] model.stacked_frames=2 model.encoders.stack.route=around",
        {"colour": [37, 42, 3]},
    ),
    "no_core": (
        f"{noise('vector', 'discrete')} algorithm=dqn replay.min_items=8 model.normalize_observations=false",
        {},
    ),
    "choices": (f"{noise('vector', 'choices')} {SHORT_WINDOWS} model.core=lstm", {}),
    "crew": (
        f"env.name=python:noise_envs:Crew {MAPPO} agents.policies.bird=random env.without_keys=secret",
        {"pilot/secret": [1]},
    ),
    "state": (f"env.name=two_step algorithm=qmix agents.sharing=separate {SHORT_WINDOWS}", {}),
    "turns": (f"env.name=tictactoe {SHORT_WINDOWS}", {}),
}


def raw_spec(run, shapes):
    spec = trained_spec(run)
    keys = {key.tensor.name: key for key in spec.observations}
    for name, shape in shapes.items():
        key = keys.get(name) or spec.observations.add(tensor={"name": name, "data_type": "DATA_TYPE_FLOAT32"})
        key.tensor.shape[:] = shape
    names = [key.tensor.name for key in spec.observations]
    spec.observations.sort(key=lambda key: key.tensor.name)
    for agent in filter(lambda agent: agent.observations, spec.agents):
        seen = {names[index] for index in agent.observations} | {n for n in names if n.startswith(f"{agent.name}/")}
        agent.observations[:] = sorted(map(sorted(names).index, seen))
    return spec


def observe(key, batch, random):
    shape = (*batch, *key.tensor.shape)
    dtype = np.dtype(DataType.Name(key.tensor.data_type).removeprefix("DATA_TYPE_").lower())
    if key.categories:
        return random.integers(np.reshape(key.categories, key.tensor.shape), size=shape, dtype=dtype)
    if dtype.kind != "f":
        return random.integers(2 if dtype.kind == "b" else min(256, np.iinfo(dtype).max), size=shape).astype(dtype)
    # Some are far enough out to be clipped.
    values = 2 * random.standard_t(2, shape)
    return (values + (1e9 if key.tensor.name == "arm/joints" else 0)).astype(dtype)


def play_both(client, policy, spec):
    """Plays a random game in which agents end at different times. Returns the served and the exported actions."""
    random = np.random.default_rng(0)
    agents = policy.description["agents"]
    slots = (COPIES, len(agents))
    batch = slots if len(agents) > 1 else (COPIES,)
    choices = [agent["actions"].get("choices", []) for agent in agents]
    words = max(len(own or agent["actions"]["lows"]) for own, agent in zip(choices, agents, strict=True))
    playing = np.zeros(slots, bool)
    served, exported = [[] for _ in agents], [[] for _ in agents]
    for _ in range(30):
        first = np.frombuffer(client.response.commands, np.uint8) == COMMAND_RESET
        present = playing | first[:, None]
        ending = random.random((COPIES, 1) if spec.turn_based else slots) < 0.12
        playing = present & (first[:, None] | ~ending)
        acting = playing & (random.integers(len(agents), size=(COPIES, 1)) == range(len(agents)))
        acting = acting if spec.turn_based else playing
        standings = np.where(acting, STANDING_RUNNING, np.where(playing, STANDING_WAITING, STANDING_TERMINATED))
        legal = random.random((*slots, max(sum(own or [1]) for own in choices))) < 0.7
        for agent, own in enumerate(choices):
            for end, count in zip(np.cumsum(own), own, strict=True):
                legal[range(COPIES), agent, end - 1 - random.integers(count, size=COPIES)] = True
        keys = {key.tensor.name: observe(key, batch, random) for key in spec.observations}

        theirs = client.step(*keys.values(), standings=standings, present=present, legal=legal).reshape(*slots, words)
        ours = policy.act(keys, first=first, legal=legal.reshape(*batch, -1), acting=acting.reshape(batch))
        for index, agent in enumerate(agents):
            if agent["network"] is not None:
                own = np.s_[acting[:, index], index, : len(choices[index] or agent["actions"]["lows"])]
                served[index] += list(theirs[own].view(np.int32 if choices[index] else np.float32))
                exported[index] += list(ours.reshape(*slots, words)[own])
    return [(np.array(one), np.array(other)) for one, other in zip(served, exported, strict=True) if one]


def expect_same_actions(workspace, policy, run, spec):
    server = Server(workspace, run)
    client = server.join(spec, COPIES)
    pairs = play_both(client, policy, spec)
    client.leave()
    assert len(pairs) == sum(agent["network"] is not None for agent in policy.description["agents"])
    for served, exported in pairs:
        spread = served.std(0).max()
        assert spread > 0
        np.testing.assert_allclose(exported, served, rtol=0, atol=1e-4 * spread)
    return server


@pytest.mark.parametrize("name", RUNS)
def test_pytorch_acts_as_the_server_does(workspace, load_policy, monkeypatch, name):
    settings, shapes = RUNS[name]
    monkeypatch.setenv("PYTHONPATH", str(HERE), prepend=os.pathsep)
    small = "stop.updates=3 model.width=12 actor.count=1 actor.env_copies=4 replay.shards=1 eval.enabled=false"
    workspace.train("--deterministic", *small.split(), *settings.split())
    assert "policy.safetensors" in workspace.call("export", "run").stdout
    spec = raw_spec(workspace.run, shapes)
    server = expect_same_actions(workspace, load_policy(workspace.run / "policy.safetensors"), workspace.run, spec)

    spec.observations[0].tensor.shape.extend([5, 5, 5])
    spec.observations[0].ClearField("categories")
    with pytest.raises(grpc.RpcError) as caught:
        server.join(spec)
    assert caught.value.code() == grpc.StatusCode.FAILED_PRECONDITION
    assert "5, 5, 5]" in caught.value.details().partition("received")[2]


def test_the_stored_run_and_its_stored_export(workspace, load_policy):
    workspace.call("export", STORED_RUN, "--output", "fresh.safetensors")
    for path in (workspace.path / "fresh.safetensors", STORED_POLICY):
        expect_same_actions(workspace, load_policy(path), STORED_RUN, trained_spec(STORED_RUN))


def test_a_refused_call_leaves_the_memory_alone(load_policy):
    policy = load_policy(STORED_POLICY)
    assert policy.act([[-1, 0, 0], [1, 0, 0]], legal=[[1, 0], [1, 0]]).tolist() == [0, 0]
    middle = np.float32([[0, 1 / 3, 0]] * 2)
    for observations, options, text in [
        (middle[:1], {}, r"shape \[2, 3\] for 'observation', received \[1, 3\]"),
        ({"other": middle}, {}, "lack observation"),
        (middle * np.nan, {}, "not finite"),
        (middle, {"legal": [1, 0]}, r"shape \[2, 2\] for legal"),
        (middle, {"legal": [[1, 0], [0, 0]]}, "no legal action"),
        (middle, {"acting": [1, 1, 1]}, "for acting"),
    ]:
        with pytest.raises(ValueError, match=text):
            policy.act(observations, first=True, **options)
    policy.act(middle, legal=[[1, 0], [1, 0]])
    assert policy.act([[0, 2 / 3, 1]] * 2).tolist() == [0, 1]
    policy.reset()
    assert policy.act(middle[:1]).shape == (1,)


def test_other_files_are_refused_by_name(tmp_path, load_policy):
    (tmp_path / "cut").write_bytes(STORED_POLICY.read_bytes()[:-1])
    save_file({}, tmp_path / "later", {"policy": json.dumps({"format_version": 2})})
    for path, text in [
        (tmp_path / "cut", "cut is cut"),
        (tmp_path / "later", "later has format 2"),
        (STORED_RUN / "checkpoints" / "best.safetensors", "best.safetensors is not an exported policy"),
    ]:
        with pytest.raises(ValueError, match=text):
            load_policy(path)


def test_export_replaces_nothing_that_the_run_needs(workspace):
    shutil.copytree(STORED_RUN, workspace.run)
    before = workspace.files()
    assert "the run needs" in workspace.refusal("export", "run", "--output", "run/checkpoints/latest.safetensors")
    assert "must name a file" in workspace.refusal("export", "run", "--output", "run")
    assert "cannot write missing/policy" in workspace.refusal("export", "run", "--output", "missing/policy")
    assert "the latest checkpoint" in workspace.call("export", "run", "--latest", "--output", "policy").stdout
    assert workspace.files() == before
