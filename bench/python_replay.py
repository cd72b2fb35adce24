"""The replay cases through the package `reprise`: a shard, and clients over TCP loopback.

usage: python_replay.py replay/python/WORKLOAD/MEASURE ...
"""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
from peers.replay_workload import (
    CAPACITY_ITEMS,
    PRIORITY_EXPONENT,
    ROWS,
    TABLE,
    WORKLOADS,
    Row,
    Workload,
    rate,
    record_rows,
    unit,
)

import reprise


def make_table(workload: Workload, row: Row, scale: int) -> reprise.Table:
    columns = {key: reprise.Column(value.dtype, value.shape, compressed=value.ndim == 2) for key, value in row.items()}
    return reprise.Table(
        TABLE,
        columns,
        window=workload.window,
        selector="prioritized",
        priority_exponent=PRIORITY_EXPONENT,
        capacity_items=CAPACITY_ITEMS * scale,
        capacity_bytes=scale << 30,
    )


@contextmanager
def append(client: reprise.Client, workload: Workload, rows: list[Row]) -> Iterator[Callable[[], int]]:
    def step() -> int:
        for row in rows:
            writer.append(row)
        return ROWS

    with client.writer(TABLE, period=workload.period) as writer:
        yield step


@contextmanager
def extend(client: reprise.Client, workload: Workload, arrays: Row) -> Iterator[Callable[[], int]]:
    def step() -> int:
        writer.extend(arrays)
        return ROWS

    with client.writer(TABLE, period=workload.period) as writer:
        yield step


@contextmanager
def sample(client: reprise.Client, workload: Workload) -> Iterator[Callable[[], int]]:
    def step() -> int:
        sampler.update_priorities(sampler.sample().keys, random.random(workload.batch))
        return workload.batch

    random = np.random.default_rng(0)
    with client.sampler(TABLE, workload.batch) as sampler:
        sampler.sample()
        yield step


def run(workload: Workload, measure: str) -> float:
    rows = record_rows(workload)
    arrays = {key: np.stack([row[key] for row in rows]) for key in rows[0]}
    scale = 10 if measure.endswith("_10x") else 1
    with reprise.Server([make_table(workload, rows[0], scale)], address="127.0.0.1:0") as server:
        client = reprise.Client(server.address)
        if scale > 1 or measure == "sample":
            with extend(client, workload, arrays) as step:
                for _ in range(scale * workload.stored_items * workload.period // ROWS):
                    step()
        if measure.startswith("sample"):
            return rate(partial(sample, client, workload))
        if measure == "append":
            return rate(partial(append, client, workload, rows))
        return rate(partial(extend, client, workload, arrays), 64 if measure == "insert_64_writers" else 1)


if __name__ == "__main__":
    for case in sys.argv[1:]:
        name, measure = case.split("/")[-2:]
        value = round(run(WORKLOADS[name], measure))
        print(json.dumps({"case": case, "value": value, "unit": unit(measure)}), flush=True)
