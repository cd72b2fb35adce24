"""Turns an observation space into leaves of the spec, and its values into their bytes."""

import operator
import reprlib
import struct
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from reprise.host.arrays import as_numbers, convert, expect_shape
from reprise.host.errors import UsageError
from reprise.v1.tensor_pb2 import ObservationSpec, TensorSpec

MASK_KEY = "action_mask"
NUMERIC_SPACES = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)

Space: TypeAlias = spaces.Space[Any]
# Its bytes are a copy, so the environment may reuse its buffer.
Encoder: TypeAlias = Callable[[Any], bytes]
Path: TypeAlias = tuple[Any, ...]

_INT32 = np.dtype(np.int32)


class Leaf(NamedTuple):
    spec: ObservationSpec
    # Takes the whole observation.
    encode: Encoder
    size: int


def walk(space: Space, path: Path = ()) -> Iterator[tuple[Path, Space]]:
    """The spaces that hold no others. The mask is not one of them."""
    if isinstance(space, spaces.Dict):
        for key, child in space.spaces.items():
            if path or key != MASK_KEY:
                yield from walk(child, (*path, key))
    elif isinstance(space, spaces.Tuple):
        for index, child in enumerate(space.spaces):
            yield from walk(child, (*path, index))
    else:
        yield path, space


def holds_numbers(space: Space) -> bool:
    return isinstance(space, NUMERIC_SPACES) and 0 not in (space.shape or ())


def name_of(path: Path) -> str:
    return "/".join(map(str, path)) or "observation"


def make_leaf(name: str, path: Path, space: Space) -> Leaf:
    """`space` is one of NUMERIC_SPACES."""
    shape = space.shape or ()
    dtype: np.dtype[Any] = _INT32
    categories: list[int] = []
    if isinstance(space, spaces.Discrete):
        categories = [int(space.n)]
        encode = _discrete_encoder(name, int(space.start))
    elif isinstance(space, spaces.MultiDiscrete):
        categories = space.nvec.ravel().tolist()
        encode = _category_encoder(name, shape, space.start.astype(np.int64))
    else:
        dtype = np.dtype(np.float32 if space.dtype == np.float16 else np.dtype(space.dtype).name)
        encode = _array_encoder(name, shape, dtype)
    tensor = TensorSpec(name=name, data_type=f"DATA_TYPE_{dtype.name.upper()}", shape=shape)
    spec = ObservationSpec(tensor=tensor, categories=categories)
    return Leaf(spec, _at(path, name, encode) if path else encode, dtype.itemsize * int(np.prod(shape)))


def space_like(example: Any) -> Space:
    """The space of a dm_env spec or of a value, either of which may be nested."""
    if isinstance(example, spaces.Space):
        return example
    if isinstance(example, Mapping):
        return spaces.Dict({key: space_like(child) for key, child in example.items()})
    if isinstance(example, (tuple, list)) and not all(map(np.isscalar, example)):
        return spaces.Tuple([space_like(child) for child in example])
    if hasattr(example, "num_values") and example.shape == ():
        return spaces.Discrete(int(example.num_values))
    array = example if hasattr(example, "dtype") else np.asarray(example)
    dtype = np.dtype(array.dtype)
    # An observation's bounds are never used.
    return spaces.Box(0, 1, array.shape, dtype.type) if dtype.kind in "biuf" else spaces.Space()


def _at(path: Path, name: str, encode: Encoder) -> Encoder:
    def encode_part(value: Any) -> bytes:
        try:
            for key in path:
                value = value[key]
        except (LookupError, TypeError):
            raise UsageError(f"the observation has no '{name}': found {reprlib.repr(value)}") from None
        return encode(value)

    return encode_part


def _array_encoder(name: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Encoder:
    ndarray = np.ndarray

    def encode(value: Any) -> bytes:
        if type(value) is ndarray and value.dtype is dtype and value.shape == shape:
            return value.tobytes()
        array = as_numbers(value, name)
        expect_shape(array, shape, name)
        return convert(array, dtype, name).tobytes()

    return encode


def _category_encoder(name: str, shape: tuple[int, ...], start: NDArray[np.int64]) -> Encoder:
    def encode(value: Any) -> bytes:
        array = as_numbers(value, name)
        expect_shape(array, shape, name)
        return convert(np.asarray(array - start), _INT32, name).tobytes()

    return encode


def _discrete_encoder(name: str, start: int) -> Encoder:
    pack = struct.Struct("<i").pack
    encode_any = _category_encoder(name, (), np.array(start))

    def encode(value: Any) -> bytes:
        try:
            return pack(operator.index(value) - start)
        except (TypeError, struct.error):
            return encode_any(value)

    return encode
