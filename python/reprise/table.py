"""A table's settings, to and from the JSON form of replay.proto's TableSpec."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, get_args

from reprise.columns import Column, Nest, describe_columns, from_tensor_spec, to_tensor_spec
from reprise.errors import InvalidArgumentError

Selector = Literal["uniform", "prioritized", "fifo", "lifo", "highest_priority", "lowest_priority"]

_SELECTOR_PREFIX = "SELECTOR_"


@dataclass(frozen=True)
class Table:
    """One shard's table, of items that are each `window` consecutive steps. docs/python.md explains the settings."""

    name: str
    # What every step has: a nest of Columns or of example values. With none, the first writer gives them.
    columns: Nest | None = None
    _: KW_ONLY
    window: int = 1
    # What every item has once, such as a recurrent state.
    extras: Nest | None = None
    selector: Selector = "uniform"
    remover: Selector | None = None
    priority_exponent: float = 1.0
    capacity_items: int = 1_000_000
    capacity_bytes: int = 0
    max_times_sampled: int = 0
    min_items: int = 1
    samples_per_insert: float = 0.0
    slack_items: float = 0.0
    queue: bool = False
    transient: bool = False
    seed: int = 0


def columns_to_spec(columns: Nest | None, extras: Nest | None) -> dict[str, Any]:
    return {
        "row_columns": [
            {"tensor": to_tensor_spec(name, column), "compressed": column.compressed}
            for name, column in sorted(describe_columns(columns or {}).items())
        ],
        "item_columns": [to_tensor_spec(*each) for each in sorted(describe_columns(extras or {}).items())],
    }


def to_spec(table: Table) -> dict[str, Any]:
    return {
        "name": table.name,
        **columns_to_spec(table.columns, table.extras),
        "window_rows": table.window,
        "selector": _selector(table.selector),
        "remover": None if table.remover is None else _selector(table.remover),
        "priority_exponent": table.priority_exponent,
        "capacity_items": table.capacity_items,
        "capacity_bytes": table.capacity_bytes,
        "max_times_sampled": table.max_times_sampled,
        "limiter": {
            "min_items": table.min_items,
            "samples_per_insert": table.samples_per_insert,
            "slack_items": table.slack_items,
            "queue": table.queue,
        },
        "transient": table.transient,
        "seed": str(table.seed),
    }


def from_spec(spec: Mapping[str, Any]) -> Table:
    limiter = spec.get("limiter", {})
    selector, remover = (spec[key].removeprefix(_SELECTOR_PREFIX).lower() for key in ("selector", "remover"))
    return Table(
        spec["name"],
        row_columns(spec) or None,
        window=spec["window_rows"],
        extras=item_columns(spec) or None,
        selector=selector,
        remover=None if remover == "unspecified" else remover,
        priority_exponent=spec["priority_exponent"],
        capacity_items=int(spec["capacity_items"]),
        capacity_bytes=int(spec["capacity_bytes"]),
        max_times_sampled=spec["max_times_sampled"],
        min_items=int(limiter.get("min_items", 0)),
        samples_per_insert=limiter.get("samples_per_insert", 0.0),
        slack_items=limiter.get("slack_items", 0.0),
        queue=limiter.get("queue", False),
        transient=spec["transient"],
        seed=int(spec["seed"]),
    )


def row_columns(spec: Mapping[str, Any]) -> dict[str, Column]:
    return {
        each["tensor"]["name"]: from_tensor_spec(each["tensor"], each["compressed"]) for each in spec["row_columns"]
    }


def item_columns(spec: Mapping[str, Any]) -> dict[str, Column]:
    return {each["name"]: from_tensor_spec(each) for each in spec["item_columns"]}


def _selector(name: str) -> str:
    if name not in get_args(Selector):
        raise InvalidArgumentError(f"{name!r} is not one of {', '.join(get_args(Selector))}")
    return _SELECTOR_PREFIX + name.upper()
