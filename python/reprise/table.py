"""A table's settings, to and from the JSON form of replay.proto's TableSpec."""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, Literal, get_args

from reprise.columns import Column, Nest, describe_columns, from_tensor_spec, to_tensor_spec
from reprise.errors import InvalidArgumentError

Selector = Literal["uniform", "prioritized", "fifo", "lifo", "highest_priority", "lowest_priority"]

_SELECTOR_PREFIX = "SELECTOR_"
_UNLIMITED = 1 << 31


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


def columns_to_spec(columns: Nest | None, extras: Nest | None, like: Mapping[str, Any] | None) -> dict[str, Any]:
    """Order is part of a layout. Columns go as in the spec `like`, or else by name."""
    rows = _in_order("columns", columns, list(row_columns(like)) if like else [])
    items = _in_order("extras", extras, list(item_columns(like)) if like else [])
    for name, column in items:
        if column.compressed:
            raise InvalidArgumentError(f"'{name}' is in extras, which cannot be compressed")
    return {
        "row_columns": [
            {"tensor": to_tensor_spec(name, column), "compressed": column.compressed} for name, column in rows
        ],
        "item_columns": [to_tensor_spec(*each) for each in items],
    }


def to_spec(table: Table, like: Mapping[str, Any] | None, shard: int) -> dict[str, Any]:
    return {
        "name": table.name,
        **columns_to_spec(table.columns, table.extras, like),
        "window_rows": _whole(table, "window", 31),
        "selector": _selector(table.selector),
        "remover": None if table.remover is None else _selector(table.remover),
        "priority_exponent": _number(table, "priority_exponent"),
        "capacity_items": _whole(table, "capacity_items", 63),
        "capacity_bytes": _whole(table, "capacity_bytes", 63),
        "max_times_sampled": _whole(table, "max_times_sampled", 31),
        "limiter": {
            "min_items": _whole(table, "min_items", 63),
            "samples_per_insert": _number(table, "samples_per_insert"),
            "slack_items": _number(table, "slack_items"),
            "queue": table.queue,
        },
        "transient": table.transient,
        "seed": str((_whole(table, "seed", 64, signed=False) + shard) % (1 << 64)),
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


def block_items(spec: Mapping[str, Any]) -> int:
    """The most items to send at once. A limiter admits a block whole, so this bounds how far it is overshot."""
    table = from_spec(spec)
    if table.queue or (table.selector == "fifo" and table.remover is None):
        return table.capacity_items
    if table.samples_per_insert > 0:
        return int(min(max(table.slack_items / table.samples_per_insert, 1), _UNLIMITED))
    return _UNLIMITED


def _in_order(setting: str, nest: Nest | None, first: list[str]) -> list[tuple[str, Column]]:
    if not isinstance(nest, Mapping | tuple | None):
        raise InvalidArgumentError(f"{setting} must be a mapping such as {{'x': ...}}, not {type(nest).__name__}")
    columns = describe_columns(nest or {})
    return [(name, columns[name]) for name in dict.fromkeys(first + sorted(columns)) if name in columns]


def _number(table: Table, setting: str) -> float:
    value = getattr(table, setting)
    if not isinstance(value, Real) or not math.isfinite(value):
        raise InvalidArgumentError(f"{setting} must be a finite number, but is {value!r}")
    return float(value)


def _whole(table: Table, setting: str, bits: int, signed: bool = True) -> int:
    """Only that it fits its field. The shard checks its range."""
    value, least = getattr(table, setting), -(1 << bits) if signed else 0
    if not _number(table, setting).is_integer():
        raise InvalidArgumentError(f"{setting} must be a whole number, but is {value}")
    if not least <= int(value) < 1 << bits:
        raise InvalidArgumentError(f"{setting} must be at least 0 and below 2**{bits}, but is {value}")
    return int(value)


def _selector(name: str) -> str:
    if name not in get_args(Selector):
        raise InvalidArgumentError(f"{name!r} is not one of {', '.join(get_args(Selector))}")
    return _SELECTOR_PREFIX + name.upper()
