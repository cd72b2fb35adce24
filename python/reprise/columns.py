"""Named arrays, and the nests that hold them."""

from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from reprise.errors import InvalidArgumentError

# Mappings, named tuples and tuples, to any depth. A leaf's name is its path, such as "arm/joints".
Nest = Mapping[str, Any] | tuple[Any, ...]

_TYPE_PREFIX = "DATA_TYPE_"


@dataclass(frozen=True)
class Column:
    """One array of a step. A compressed one travels and is stored in LZ4, which suits images."""

    dtype: DTypeLike
    shape: tuple[int, ...] = ()
    compressed: bool = False


def flatten(nest: Any, leaves: Container[str] = ()) -> dict[str, Any]:
    """A tuple is a leaf if its path is in `leaves`."""

    def walk(node: Any, path: str) -> Iterator[tuple[str, Any]]:
        children: Iterable[tuple[Any, Any]]
        if isinstance(node, Mapping):
            children = node.items()
        elif isinstance(node, tuple) and path not in leaves:
            children = zip(getattr(node, "_fields", range(len(node))), node, strict=True)
        elif path:
            yield path, node
            return
        else:
            raise InvalidArgumentError(f"expected a mapping or tuple of columns, received {type(node).__name__}")
        for key, child in children:
            yield from walk(child, f"{path}/{key}" if path else str(key))

    return dict(walk(nest, ""))


def unflatten(leaves: Mapping[str, Any]) -> dict[str, Any]:
    nest: dict[str, Any] = {}
    for name, leaf in leaves.items():
        *parents, last = name.split("/")
        node = nest
        for parent in parents:
            node = node.setdefault(parent, {})
            if not isinstance(node, dict):
                break
        if not isinstance(node, dict) or last in node:
            raise InvalidArgumentError(f"one column's name lies within another's, at '{name}'")
        node[last] = leaf
    return nest


def describe_columns(nest: Nest) -> dict[str, Column]:
    """Each leaf is a Column, or an example of its values."""
    columns = {}
    for name, leaf in flatten(nest).items():
        if isinstance(leaf, type | np.dtype):
            raise InvalidArgumentError(f"column '{name}' is a type: pass Column(dtype, shape), or an example value")
        example = None if isinstance(leaf, Column) else np.asarray(leaf)
        columns[name] = leaf if example is None else Column(example.dtype, example.shape)
    unflatten(columns)
    return columns


def to_tensor_spec(name: str, column: Column) -> dict[str, Any]:
    dtype = np.dtype(column.dtype)
    if dtype.kind not in "biu" and dtype not in (np.float32, np.float64):
        raise InvalidArgumentError(f"column '{name}' is {dtype}, but must be bool, an integer, float32 or float64")
    if not isinstance(column.shape, tuple | list) or not all(isinstance(n, int | np.integer) for n in column.shape):
        raise InvalidArgumentError(
            f"column '{name}' has the shape {column.shape!r}, but needs a tuple of integers: the shape of one step"
        )
    return {"name": name, "data_type": _TYPE_PREFIX + dtype.name.upper(), "shape": column.shape}


def from_tensor_spec(spec: Mapping[str, Any], compressed: bool = False) -> Column:
    dtype = np.dtype(spec["data_type"].removeprefix(_TYPE_PREFIX).lower())
    return Column(dtype, tuple(map(int, spec["shape"])), compressed)


def match(columns: Mapping[str, Column], nest: Nest) -> dict[str, Any]:
    """The nest's leaves, which must be exactly these columns."""
    leaves = flatten(nest, columns)
    if leaves.keys() != columns.keys():
        raise InvalidArgumentError(f"expected the columns {sorted(columns)}, received {sorted(leaves)}")
    return leaves


def convert(name: str, column: Column, value: Any, leading: tuple[int, ...] = ()) -> NDArray[Any]:
    """An array that can be assigned to the column with no broadcast, and no loss but the rounding of floats."""
    dtype, shape = np.dtype(column.dtype), leading + column.shape
    try:
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InvalidArgumentError(f"column '{name}' is not an array: {error}") from None
    if array.shape != shape:
        raise InvalidArgumentError(f"column '{name}' needs the shape {shape}, but has {array.shape}")
    if array.dtype == dtype or array.size == 0 or np.can_cast(array.dtype, dtype):
        return array
    if dtype.kind == "f" and array.dtype.kind in "iuf":
        try:
            with np.errstate(over="raise", under="ignore"):
                return array.astype(dtype)
        except FloatingPointError:
            raise InvalidArgumentError(f"column '{name}' has a value that does not fit in {dtype}") from None
    if dtype.kind not in "iu" or array.dtype.kind not in "iu":
        raise InvalidArgumentError(f"column '{name}' needs {dtype}, but has {array.dtype}")
    limits = np.iinfo(dtype.name)
    if int(array.min()) < limits.min or int(array.max()) > limits.max:
        raise InvalidArgumentError(f"column '{name}' has a value that does not fit in {dtype}")
    return array
