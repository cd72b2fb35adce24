"""The data and the timing of bench/replay, for the Python clients: Reverb's and ours."""

import multiprocessing
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np

MEASURED_SECONDS = 3.0
CAPACITY_ITEMS = 1_000_000
PRIORITY_EXPONENT = 0.9
ROWS = 4000
SIDE = 84
TABLE = "table"
FORK = multiprocessing.get_context("fork")

Row = dict[str, Any]
# Gives a function that does some work and returns how much. When it exits, all that work is finished.
Work = AbstractContextManager[Callable[[], int]]


@dataclass(frozen=True)
class Workload:
    window: int
    period: int
    batch: int
    stored_items: int  # While it is sampled.
    pixels: bool = False


WORKLOADS = {
    "transitions": Workload(2, 1, 256, 200_000),
    "sequences": Workload(80, 40, 64, 150_000),
    "pixels": Workload(120, 40, 64, 20_000, pixels=True),
}


def draw_frame(step: int) -> Any:
    def bounce(moment: int, span: int) -> int:
        return abs(moment % (2 * span) - span)

    frame = np.full((SIDE, SIDE), 87, np.uint8)
    for top, left, height, width, shade in [
        (10, 0, 4, SIDE, 236),
        (78, 0, 6, SIDE, 236),
        (2, 20, 6, 1 + step // 100, 148),
        (14 + bounce(2 * step, 57), 8, 7, 2, 148),
        (14 + bounce(5 * step + 11, 56), 74, 7, 2, 147),
        (14 + bounce(3 * step, 61), 10 + bounce(2 * step, 62), 2, 2, 236),
    ]:
        frame[top : top + height, left : left + width] = shade
    return frame


def record_rows(workload: Workload) -> list[Row]:
    random = np.random.default_rng(0)
    return [
        {
            "observation": draw_frame(step) if workload.pixels else random.standard_normal(16, np.float32),
            "legal": np.ones(4, np.bool_),
            "standing": np.int8(0),
            "action": np.int32(step % 4),
            "reward": np.float32(step % 3),
        }
        for step in range(ROWS)
    ]


def rate(start_work: Callable[[], Work], processes: int = 1) -> float:
    """Work a second, from when all are ready until the last has finished.

    Each is a fork, so that none shares the GIL, and this process never starts gRPC, which would not survive one.
    """
    ready = FORK.Barrier(processes)

    def measure() -> tuple[int, float, float]:
        count = 0
        with start_work() as step:
            ready.wait(timeout=120)
            start = time.monotonic()
            while time.monotonic() - start < MEASURED_SECONDS:
                count += step()
        return count, start, time.monotonic()

    counts, starts, ends = zip(*in_forks(measure, processes), strict=True)
    return sum(counts) / (max(ends) - min(starts))


def in_forks(function: Callable[[], Any], processes: int = 1) -> list[Any]:
    forks = []
    for _ in range(processes):
        ours, theirs = FORK.Pipe(duplex=False)
        with theirs:
            process = FORK.Process(target=lambda pipe: pipe.send(function()), args=(theirs,), daemon=True)
            process.start()
        forks.append((process, ours))
    results = [pipe.recv() for _, pipe in forks]
    for process, _ in forks:
        process.join()
    return results


def unit(measure: str) -> str:
    return "items/s" if measure.startswith("sample") else "rows/s"
