"""Cases that time `reprise train` itself."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from programs import ROOT, Figure, Setting

EXAMPLES = ROOT / "examples"
SCORE_SECONDS = 180
MEMORY_MINUTES = 10
LIVE_SECONDS = 14
LIVE_MEASURED_SECONDS = 4

CARTPOLE = ["env.name=gymnasium:CartPole-v1", "stop.eval_return=475"]
REPEAT_PREVIOUS = ["env.name=gymnasium:popgym:popgym-RepeatPreviousEasy-v0", "stop.eval_return=0.95"]
MEMORY = {
    "memory/growth": ["env.name=gymnasium:CartPole-v1"],
    "memory/pong": [str(EXAMPLES / "pong.yaml"), "stop.eval_return=null"],
}
SCORES = {
    "score/stateless_cartpole": [str(EXAMPLES / "stateless_cartpole.yaml")],
    "score/memory_chain": [str(EXAMPLES / "memory_chain.yaml")],
    "score/CartPole": CARTPOLE,
    "score/RepeatPrevious": REPEAT_PREVIOUS,
    "score/PositionOnly": ["env.name=gymnasium:popgym:popgym-PositionOnlyCartPoleEasy-v0", "stop.eval_return=0.95"],
    "ppo-score/stateless_cartpole": [str(EXAMPLES / "stateless_cartpole.yaml"), "algorithm=ppo"],
    "ppo-score/CartPole": [*CARTPOLE, "algorithm=ppo"],
    "ppo-score/RepeatPrevious": [*REPEAT_PREVIOUS, "algorithm=ppo"],
    "ppo-score/Pendulum": ["env.name=gymnasium:Pendulum-v1", "stop.eval_return=-200", "algorithm=ppo"],
    "ppo-score/DoorKey": [
        "env.name=gymnasium:minigrid:MiniGrid-DoorKey-5x5-v0",
        "stop.eval_return=0.9",
        "algorithm=ppo",
    ],
    **{
        f"job-score/dict_{form}/{algorithm}": [str(EXAMPLES / f"dict_{form}.yaml"), f"algorithm={algorithm}"]
        for form in ("routed", "lookback")
        for algorithm in ("ppo", "r2d2")
    },
    "job-score/rl4j": [str(EXAMPLES / "rl4j_cartpole.json"), "env.name=gymnasium:CartPole-v1", "stop.eval_return=195"],
    **{f"job-score/{name}": [str(EXAMPLES / f"{name}.yaml")] for name in ("equation", "speaker_listener", "foraging")},
    "gpu-score/cued_catch": [str(EXAMPLES / "cued_catch.yaml")],
}
LIVE = {f"live/{name}": [str(ROOT / "bench" / f"live_{name}.yaml")] for name in ("vector", "pixels")}
SCALING = {
    **{f"scaling/actors/{count}": [f"actor.count={count}"] for count in (1, 2, 4, 8, 12)},
    **{f"scaling/shards/{count}": [f"replay.shards={count}"] for count in (1, 2, 4)},
}


def command(setting: Setting, arguments: list[str], folder: str) -> list[str]:
    return [str(setting.bin / "reprise"), "train", *arguments, f"learner.device={setting.device}", "--run-dir", folder]


def train(setting: Setting, arguments: list[str]) -> tuple[float, dict[str, Any], list[dict[str, Any]]]:
    """The seconds from starting the command until it has exited, the run's summary, and its metrics."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        result = subprocess.run(command(setting, arguments, folder), stderr=subprocess.PIPE, text=True, check=False)
        seconds = time.perf_counter() - start
        if result.returncode != 0:
            sys.exit(result.stderr)
        metrics = [json.loads(line) for line in Path(folder, "metrics.jsonl").read_text().splitlines()]
        return seconds, json.loads(Path(folder, "summary.json").read_text()), metrics


def score(setting: Setting, cases: list[str]) -> Iterator[Figure]:
    """A run that misses its target counts with its whole time limit."""
    for case in cases:
        runs = [
            train(setting, [*SCORES[case], f"seed={seed}", f"stop.seconds={SCORE_SECONDS}"])
            for seed in range(setting.seeds)
        ]
        times = [round(seconds, 1) for seconds, _, _ in runs]
        yield {
            "case": case,
            "value": statistics.median(times),
            "unit": "s",
            "reached": f"{sum(summary['reached_target'] for _, summary, _ in runs)} of {len(runs)}",
            "seconds": times,
            "env_steps": [summary["env_steps"] for _, summary, _ in runs],
            "updates": [summary["updates"] for _, summary, _ in runs],
        }


def steady_rate(setting: Setting, case: str, arguments: list[str], seconds: int) -> Figure:
    _, _, metrics = train(setting, [*arguments, f"stop.seconds={seconds}"])
    lines = [line for line in metrics if "replay/ratio" in line][-LIVE_MEASURED_SECONDS - 2 : -1]

    def rate(key: str) -> float:
        return float((lines[-1][key] - lines[0][key]) / (lines[-1]["seconds"] - lines[0]["seconds"]))

    def mean(key: str) -> float:
        return round(statistics.mean(float(line[key]) for line in lines[1:]), 2)

    return {
        "case": case,
        "value": round(rate("updates"), 1),
        "unit": "updates/s",
        "env_steps_per_second": round(rate("env_steps")),
        "replay_ratio": mean("replay/ratio"),
        "actor_wait_share": mean("speed/actor_wait_share"),
    }


def live(setting: Setting, cases: list[str]) -> Iterator[Figure]:
    return (steady_rate(setting, case, LIVE[case], LIVE_SECONDS) for case in cases)


def scaling(setting: Setting, cases: list[str]) -> Iterator[Figure]:
    return (
        steady_rate(setting, case, LIVE["live/vector"] + SCALING[case], LIVE_MEASURED_SECONDS + 3) for case in cases
    )


def private_megabytes(pid: int) -> float:
    """Resident memory that no file backs, of a process and all below it."""
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    children = [child for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split()]
    return int(status["RssAnon"].split()[0]) / 1024 + sum(private_megabytes(int(child)) for child in children)


def growth(setting: Setting, case: str) -> Figure:
    """How much a whole run with a Python environment grows after its second minute, when replay has long been full."""
    with tempfile.TemporaryDirectory() as folder:
        with subprocess.Popen(command(setting, MEMORY[case], folder), stderr=subprocess.DEVNULL) as run:
            sizes = []
            try:
                for _ in range(MEMORY_MINUTES):
                    time.sleep(60)
                    sizes.append(round(private_megabytes(run.pid), 1))
            finally:
                run.terminate()
        summary = json.loads(Path(folder, "summary.json").read_text())
    return {
        "case": case,
        "value": round(sizes[-1] - sizes[1], 1),
        "unit": "MiB",
        "each_minute": sizes,
        **{key: summary[key] for key in ("env_steps", "eval_return")},
    }


def memory(setting: Setting, cases: list[str]) -> Iterator[Figure]:
    return (growth(setting, case) for case in cases)
