"""Reverb on the replay cases: a server process, and client processes over TCP loopback.

usage: reverb_replay.py replay/[python/]WORKLOAD/MEASURE ...

It needs Python 3.11 with requirements-reverb.txt. Reverb's server listens on every interface, so the script runs
itself again under `unshare -rn`, in a network of its own.
"""

import fcntl
import importlib
import itertools
import json
import os
import socket
import struct
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
from replay_workload import (
    CAPACITY_ITEMS,
    FORK,
    MEASURED_SECONDS,
    PRIORITY_EXPONENT,
    ROWS,
    TABLE,
    WORKLOADS,
    Row,
    Work,
    Workload,
    in_forks,
    rate,
    record_rows,
    unit,
)

ISOLATED = "--isolated"
MEASURES = ("append", "insert", "sample", "insert_10x", "sample_10x", "insert_64_writers")
# Filling a large table would take minutes. A table that is less full can only favour Reverb.
LONGEST_FILL_SECONDS = 15.0

Measured = Callable[[str, Workload, list[Row]], Work]


def load(module: str) -> Any:
    """Imports Reverb or TensorFlow, which take seconds and have no type information."""
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    return importlib.import_module(module)


def serve(parent: Connection, scale: int, folder: str) -> None:
    reverb = load("reverb")
    table = reverb.Table(
        name=TABLE,
        sampler=reverb.selectors.Prioritized(PRIORITY_EXPONENT),
        remover=reverb.selectors.Fifo(),
        max_size=CAPACITY_ITEMS * scale,
        rate_limiter=reverb.rate_limiters.MinSize(1),
    )
    with silenced():
        server = reverb.Server([table], checkpointer=reverb.checkpointers.DefaultCheckpointer(folder))
    parent.send(server.port)
    server.wait()


@contextmanager
def fresh_server(scale: int = 1) -> Iterator[str]:
    """Yields the address of a new server process."""
    ours, theirs = FORK.Pipe()
    with tempfile.TemporaryDirectory() as folder:
        process = FORK.Process(target=serve, args=(theirs, scale, folder), daemon=True)
        process.start()
        theirs.close()
        try:
            yield f"localhost:{ours.recv()}"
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


def append_all(writer: Any, steps: list[Row]) -> int:
    """Leaves at most as many items unconfirmed as there are steps: Reverb slows down as its backlog grows."""
    for step in steps:
        writer.append(step)
    writer.flush(block_until_num_items=len(steps))
    return len(steps)


@contextmanager
def insert_rows(address: str, workload: Workload, rows: list[Row]) -> Iterator[Callable[[], int]]:
    """Takes one row at a time, and stores each once."""
    structured = load("reverb").structured_writer
    pattern = {key: history[-workload.window :] for key, history in structured.create_reference_step(rows[0]).items()}
    at_period = structured.Condition.step_index() % workload.period == workload.period - 1
    writer = load("reverb").Client(address).structured_writer([structured.create_config(pattern, TABLE, [at_period])])
    slices = itertools.cycle([rows[start : start + 400] for start in range(0, ROWS, 400)])
    with silenced():
        yield lambda: append_all(writer, next(slices))
        writer.flush()


@contextmanager
def insert_windows(address: str, workload: Workload, rows: list[Row]) -> Iterator[Callable[[], int]]:
    """Sends each window, stacked beforehand, as one step. That stores overlapping rows again, but is often faster."""
    starts = range(0, 50 * workload.period, workload.period)
    windows = [{key: np.stack([row[key] for row in rows[s : s + workload.window]]) for key in rows[0]} for s in starts]
    structured = load("reverb").structured_writer
    pattern = {key: history[-1] for key, history in structured.create_reference_step(windows[0]).items()}
    writer = load("reverb").Client(address).structured_writer([structured.create_config(pattern, TABLE)])
    with silenced():
        yield lambda: append_all(writer, windows) * workload.period
        writer.flush()


@contextmanager
def sample(address: str, workload: Workload, rows: list[Row]) -> Iterator[Callable[[], int]]:
    """Items, delivered as arrays, with their priorities written back."""
    tf, client, random = load("tensorflow"), load("reverb").Client(address), np.random.default_rng(0)
    dataset = load("reverb").TrajectoryDataset(
        address,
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

    yield step


def fill(insert: Callable[[], Work], workload: Workload, scale: int) -> int:
    """Returns about how many items it stored."""
    rows = 0
    with insert() as step:
        deadline = time.monotonic() + (MEASURED_SECONDS if scale == 1 else LONGEST_FILL_SECONDS)
        while rows < scale * workload.stored_items * workload.period and time.monotonic() < deadline:
            rows += step()
    return rows // workload.period


def run(workload: Workload, measures: set[str]) -> Iterator[tuple[str, float, dict[str, int]]]:
    """Yields at least those measures. `append` takes one row at a time; the others use the better writer."""
    rows = record_rows(workload)
    writers = (insert_rows, insert_windows)

    def on(address: str, work: Measured) -> Callable[[], Work]:
        return partial(work, address, workload, rows)

    def when_empty(insert: Measured, processes: int) -> float:
        with fresh_server() as address:
            return rate(on(address, insert), processes)

    def when_filled(insert: Measured, scale: int, *works: Measured) -> tuple[list[float], dict[str, int]]:
        with fresh_server(scale) as address:
            [items] = in_forks(partial(fill, on(address, insert), workload, scale))
            return [rate(on(address, work)) for work in works], {"table_items": items}

    rates = {insert: when_empty(insert, 1) for insert in writers}
    yield "append", rates[insert_rows], {}
    yield "insert", max(rates.values()), {}
    if "sample" in measures:
        [samples], notes = max((when_filled(insert, 1, sample) for insert in writers), key=lambda each: each[0])
        yield "sample", samples, notes
    if measures & {"sample_10x", "insert_10x"}:
        fastest = max(rates, key=rates.__getitem__)  # It fills the table furthest.
        [samples, inserts], notes = when_filled(fastest, 10, sample, fastest)
        yield "insert_10x", inserts, notes
        yield "sample_10x", samples, notes
    if "insert_64_writers" in measures:
        yield "insert_64_writers", max(when_empty(insert, 64) for insert in writers), {}


def raise_loopback() -> None:
    set_interface_flags, up = 0x8914, 1
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_interface_flags, struct.pack("16sH22x", b"lo", up))


def main(arguments: list[str]) -> None:
    known = {
        f"replay/{client}{name}/{measure}": (name, measure)
        for client, name, measure in itertools.product(("", "python/"), WORKLOADS, MEASURES)
    }
    if arguments[:1] != [ISOLATED]:
        if unknown := [case for case in arguments if case not in known]:
            sys.exit(f"error: '{unknown[0]}' is not one of {', '.join(known)}")
        os.execvp("unshare", ["unshare", "-rn", sys.executable, __file__, ISOLATED, *arguments])
    raise_loopback()
    load("reverb")  # Once, for all the forks.
    cases = {case: known[case] for case in arguments[1:] or known}
    for name, workload in WORKLOADS.items():
        measures = {measure for each, measure in cases.values() if each == name}
        for measure, value, notes in run(workload, measures) if measures else ():
            for case in (case for case in cases if cases[case] == (name, measure)):
                figure = {"case": case, "peer": "Reverb", "value": round(value), "unit": unit(measure), **notes}
                print(json.dumps(figure), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
