"""Reverb on the cases of bench/replay: a server process, and this one as its client over TCP loopback.

usage: reverb_replay.py [CASE ...]

It needs Python 3.11 with requirements-reverb.txt. Reverb's server listens on every interface, so the script runs
itself again under `unshare -rn`, in a network of its own.
"""

import fcntl
import importlib
import itertools
import json
import multiprocessing
import os
import socket
import struct
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

ISOLATED = "--isolated"
MEASURED_SECONDS = 3.0
ROWS = 4000
SIDE = 84
TABLE = "table"

Row = dict[str, Any]


@dataclass(frozen=True)
class Workload:
    window: int
    period: int
    batch: int
    pixels: bool = False


WORKLOADS = {
    "transitions": Workload(2, 1, 256),
    "sequences": Workload(80, 40, 64),
    "pixels": Workload(120, 40, 64, pixels=True),
}


def load(module: str) -> Any:
    """Imports Reverb or TensorFlow, which take seconds and have no type information."""
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    return importlib.import_module(module)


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


def serve(parent: Connection) -> None:
    reverb = load("reverb")
    table = reverb.Table(
        name=TABLE,
        sampler=reverb.selectors.Prioritized(0.9),
        remover=reverb.selectors.Fifo(),
        max_size=1_000_000,
        rate_limiter=reverb.rate_limiters.MinSize(1),
    )
    server = reverb.Server([table])
    parent.send(server.port)
    server.wait()


@contextmanager
def fresh_server() -> Iterator[Any]:
    """Yields a client of a new server process."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=serve, args=(theirs,), daemon=True)
    process.start()
    theirs.close()
    try:
        yield load("reverb").Client(f"localhost:{ours.recv()}")
    finally:
        process.kill()
        process.join()


@contextmanager
def silenced() -> Iterator[None]:
    """Reverb's writers log a warning for every few items that are pending, and a terminal would slow them down."""
    saved = os.dup(2)
    with open(os.devnull, "wb") as null:
        os.dup2(null.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


@silenced()
def rate(step: Callable[[], int], finish: Callable[[], None] = lambda: None) -> float:
    """The sum of what `step` returns, per second."""
    count = 0
    start = time.perf_counter()
    while time.perf_counter() - start < MEASURED_SECONDS:
        count += step()
    finish()
    return count / (time.perf_counter() - start)


def append_all(writer: Any, steps: list[Row], pending_items: int) -> int:
    """Leaves at most `pending_items` unconfirmed: Reverb slows down as its backlog grows."""
    for step in steps:
        writer.append(step)
    writer.flush(block_until_num_items=pending_items)
    return len(steps)


def row_writer(client: Any, workload: Workload, example: Row) -> Any:
    """Takes rows, and stores each once."""
    structured = load("reverb").structured_writer
    pattern = {key: history[-workload.window :] for key, history in structured.create_reference_step(example).items()}
    at_period = structured.Condition.step_index() % workload.period == workload.period - 1
    return client.structured_writer([structured.create_config(pattern, TABLE, [at_period])])


def insert_rows(client: Any, workload: Workload, rows: list[Row]) -> float:
    writer = row_writer(client, workload, rows[0])
    slices = itertools.cycle([rows[start : start + 400] for start in range(0, ROWS, 400)])
    return rate(lambda: append_all(writer, next(slices), 400), writer.flush)


def insert_windows(client: Any, workload: Workload, rows: list[Row]) -> float:
    """Sends each window, stacked beforehand, as one step. That stores overlapping rows again, but is often faster."""
    starts = range(0, 50 * workload.period, workload.period)
    windows = [{key: np.stack([row[key] for row in rows[s : s + workload.window]]) for key in rows[0]} for s in starts]
    structured = load("reverb").structured_writer
    pattern = {key: history[-1] for key, history in structured.create_reference_step(windows[0]).items()}
    writer = client.structured_writer([structured.create_config(pattern, TABLE)])
    return rate(lambda: append_all(writer, windows, len(windows)) * workload.period, writer.flush)


def measure_inserts(workload: Workload) -> float:
    """New rows a second, through the faster of two writers."""
    rows = record_rows(workload)
    with fresh_server() as client:
        return max(insert(client, workload, rows) for insert in (insert_rows, insert_windows))


def measure_samples(workload: Workload) -> float:
    """Items a second, delivered as arrays, with their priorities written back."""
    rows = record_rows(workload)
    random = np.random.default_rng(0)
    with fresh_server() as client:
        insert_rows(client, workload, rows)  # Fewer items than bench/replay stores, which can only favour Reverb.
        tf = load("tensorflow")
        dataset = load("reverb").TrajectoryDataset(
            client.server_address,
            TABLE,
            dtypes={key: tf.as_dtype(value.dtype) for key, value in rows[0].items()},
            shapes={key: tf.TensorShape([workload.window, *value.shape]) for key, value in rows[0].items()},
            max_in_flight_samples_per_worker=2 * workload.batch,
        )
        batches = iter(dataset.batch(workload.batch).prefetch(2))
        next(batches)

        def step() -> int:
            keys = next(batches).info.key.numpy().tolist()
            client.mutate_priorities(TABLE, dict(zip(keys, random.random(len(keys)).tolist(), strict=True)))
            return len(keys)

        return rate(step)


def raise_loopback() -> None:
    set_interface_flags, up = 0x8914, 1
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_interface_flags, struct.pack("16sH22x", b"lo", up))


def main(arguments: list[str]) -> None:
    measures = {"insert": (measure_inserts, "rows/s"), "sample": (measure_samples, "items/s")}
    cases = {f"replay/{name}/{side}": (name, side) for name, side in itertools.product(WORKLOADS, measures)}
    if arguments[:1] != [ISOLATED]:
        if unknown := [name for name in arguments if name not in cases]:
            sys.exit(f"error: '{unknown[0]}' is not one of {', '.join(cases)}")
        os.execvp("unshare", ["unshare", "-rn", sys.executable, __file__, ISOLATED, *arguments])
    raise_loopback()
    for case in arguments[1:] or cases:
        name, side = cases[case]
        measure, unit = measures[side]
        value = round(measure(WORKLOADS[name]))
        print(json.dumps({"case": case, "peer": "Reverb", "value": value, "unit": unit}), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
