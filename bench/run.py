"""Runs benchmark cases, and their peers if asked. docs/benchmarks.md describes the cases."""

import argparse
import json
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import programs
import training
from programs import Figure, Setting


def replay_cases(start: str, *measures: str) -> list[str]:
    return [f"{start}/{kind}/{measure}" for kind in ("transitions", "sequences", "pixels") for measure in measures]


RATES = ("insert", "sample", "insert_10x", "sample_10x", "insert_64_writers")
REPLAY = replay_cases("replay", *RATES) + replay_cases("replay/python", "append", *RATES)


@dataclass(frozen=True)
class Family:
    """Cases that one program measures, and one peer."""

    cases: list[str]
    ours: Callable[[Setting, list[str]], Iterator[Figure]]
    peer: Callable[[Setting, list[str]], Iterator[Figure]] | None = None
    # The devices on which it runs when no case is named.
    default_on: tuple[str, ...] = ("cpu",)


def teams(algorithm: str) -> list[str]:
    return [f"update/{algorithm}/{agents}" for agents in (2, 8, 32)]


FAMILIES = [
    Family(["ceiling/fp32", "ceiling/bf16"], programs.native("bench_ceiling")),
    Family(["update/small", "update/pixels-small"], programs.update, programs.pytorch),
    Family(["update/vector"], programs.update, programs.pytorch, ("cpu", "cuda")),
    Family(["update/pixels"], programs.update, programs.pytorch, ("cuda",)),
    Family(["update/lstm", "update/gru", "update/none"], programs.update, programs.pytorch),
    Family(["update/ppo", *teams("mappo")], programs.update, partial(programs.pytorch, script="torch_ppo.py")),
    Family(teams("qmix"), programs.update, partial(programs.pytorch, script="torch_qmix.py")),
    Family(["act/1", "act/16", "act/256"], programs.native("bench_act"), programs.pytorch),
    Family(["host/cartpole"], programs.native("bench_host"), programs.python_loop),
    Family(["serve/1", "serve/256"], programs.native("bench_serve")),
    Family(REPLAY, programs.replay, programs.reverb),
    Family(replay_cases("replay", "memory", "memory_10x", "snapshot_wait"), programs.native("bench_replay")),
    Family(list(training.SCORES), training.score, default_on=()),
    Family(list(training.MEMORY), training.memory, default_on=()),
    Family(list(training.LIVE), training.live, default_on=("cuda",)),
    Family(list(training.SCALING), training.scaling, default_on=()),
]


def choose(family: Family, wanted: list[str], device: str) -> list[str]:
    if not wanted:
        return family.cases if device in family.default_on else []
    return [case for case in family.cases if any(is_within(case, name) for name in wanted)]


def is_within(case: str, name: str) -> bool:
    return f"{case}/".startswith(name.rstrip("/*") + "/")


def describe(figure: Figure, ours: dict[str, float]) -> str:
    value = figure["value"]
    shown = f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    notes = [f"{key} {note}" for key, note in figure.items() if key not in ("case", "value", "unit", "peer")]
    if "peer" in figure and figure["case"] in ours:
        ratio = ours[figure["case"]] / value
        notes.append(f"Reprise is {1 / ratio if figure['unit'] == 'ms' else ratio:.2f} times as fast")
    return f"{figure['case']:44} {figure.get('peer', 'Reprise'):36} {shown:>12} {figure['unit']:10} {', '.join(notes)}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help="a case, or the start of several, such as replay")
    parser.add_argument("--bin", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--json", action="store_true", help="print one object a line")
    parser.add_argument("--peers", action="store_true", help="install the peers, and run them too")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu", help="where the learner runs")
    parser.add_argument("--seeds", type=int, default=5, help="runs of each score case")
    arguments = parser.parse_args()
    known = [case for family in FAMILIES for case in family.cases]
    for name in arguments.cases:
        if not any(is_within(case, name) for case in known):
            parser.error(f"there is no case {name}. The cases are {', '.join(known)}")

    setting = Setting(arguments.bin.resolve(), arguments.device, arguments.seeds)
    ours: dict[str, float] = {}
    for family in FAMILIES:
        cases = choose(family, arguments.cases, arguments.device)
        for measure in (family.ours, family.peer if arguments.peers else None):
            for figure in measure(setting, cases) if measure and cases else ():
                if "peer" not in figure:
                    ours.setdefault(figure["case"], figure["value"])
                print(json.dumps(figure) if arguments.json else describe(figure, ours).rstrip(), flush=True)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
