"""Turns Gymnasium's spaces into a spec, and their values into its bytes.

Only what bytes cannot show is checked here: shapes, and numbers that a type cannot hold. The actor checks the rest.
"""

import operator
import reprlib
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from reprise.host.errors import UsageError
from reprise.v1.tensor_pb2 import EnvironmentSpec, ObservationSpec, TensorSpec

MASK_KEY = "action_mask"

Space: TypeAlias = spaces.Space[Any]
# Its bytes are a copy, so the environment may reuse its buffer.
Encoder: TypeAlias = Callable[[Any], bytes]
_Path: TypeAlias = tuple[Any, ...]

_INT32 = np.dtype(np.int32)


@dataclass
class Layout:
    spec: EnvironmentSpec
    # For each of the spec's observations. Each takes the whole observation.
    encoders: list[Encoder]
    # What the environment calls action 0.
    first_action: int


def lay_out(observation_space: Space, action_space: Space) -> Layout:
    if not isinstance(action_space, spaces.Discrete):
        raise UsageError(
            f"the action space must be Discrete, but is {action_space}. A wrapper in env.wrappers can make it so"
        )
    leaves = sorted((_leaf(path, space) for path, space in _walk((), observation_space)), key=_name)
    spec = EnvironmentSpec(observations=[leaf[0] for leaf in leaves], action_count=int(action_space.n), agent_count=1)
    return Layout(spec, [leaf[1] for leaf in leaves], int(action_space.start))


def encode_mask(mask: Any, actions: int) -> bytes:
    array = _as_numbers(mask, MASK_KEY)
    if array.shape == ():  # Shaped like the action, as in Mava.
        array = np.full(actions, array)
    _expect_shape(array, (actions,), MASK_KEY)
    return _convert(array, np.dtype(bool), MASK_KEY).tobytes()


def as_reward(reward: Any) -> float:
    array = _as_numbers(reward, "reward")
    _expect_shape(array.squeeze(), (), "reward")
    return float(array.item())


def _name(leaf: tuple[ObservationSpec, Encoder]) -> str:
    return leaf[0].tensor.name


def _walk(path: _Path, space: Space) -> Iterator[tuple[_Path, Space]]:
    if isinstance(space, spaces.Dict):
        for key, child in space.spaces.items():
            if path or key != MASK_KEY:
                yield from _walk((*path, key), child)
    elif isinstance(space, spaces.Tuple):
        for index, child in enumerate(space.spaces):
            yield from _walk((*path, index), child)
    else:
        yield path, space


def _leaf(path: _Path, space: Space) -> tuple[ObservationSpec, Encoder]:
    name = "/".join(map(str, path)) or "observation"
    shape = space.shape or ()
    dtype: np.dtype[Any] = _INT32
    categories: list[int] = []
    if isinstance(space, spaces.Discrete):
        categories = [int(space.n)]
        encode = _discrete_encoder(name, int(space.start))
    elif isinstance(space, spaces.MultiDiscrete):
        categories = space.nvec.ravel().tolist()
        encode = _category_encoder(name, shape, space.start.astype(np.int64))
    elif isinstance(space, (spaces.Box, spaces.MultiBinary)):
        dtype = np.dtype(np.float32 if space.dtype == np.float16 else np.dtype(space.dtype).name)
        encode = _array_encoder(name, shape, dtype)
    else:
        raise UsageError(
            f"'{name}' is {space}, but observations must be Box, Discrete, MultiDiscrete, MultiBinary, Tuple or Dict"
        )
    tensor = TensorSpec(name=name, data_type=f"DATA_TYPE_{dtype.name.upper()}", shape=shape)
    return ObservationSpec(tensor=tensor, categories=categories), _at(path, name, encode) if path else encode


def _at(path: _Path, name: str, encode: Encoder) -> Encoder:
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
        array = _as_numbers(value, name)
        _expect_shape(array, shape, name)
        return _convert(array, dtype, name).tobytes()

    return encode


def _category_encoder(name: str, shape: tuple[int, ...], start: NDArray[np.int64]) -> Encoder:
    def encode(value: Any) -> bytes:
        array = _as_numbers(value, name)
        _expect_shape(array, shape, name)
        return _convert(np.asarray(array - start), _INT32, name).tobytes()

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


def _as_numbers(value: Any, name: str) -> NDArray[Any]:
    try:
        array = np.asarray(value)
        if array.dtype.kind in "biuf":
            return array
    except ValueError:  # It is ragged.
        pass
    raise UsageError(f"expected numbers for '{name}', received {reprlib.repr(value)}")


def _expect_shape(array: NDArray[Any], shape: tuple[int, ...], name: str) -> None:
    if array.shape != shape:
        raise UsageError(f"expected '{name}' of shape {list(shape)}, received {list(array.shape)}")


def _convert(array: NDArray[Any], dtype: np.dtype[Any], name: str) -> NDArray[Any]:
    if dtype.kind == "f" or array.dtype == dtype:
        return array.astype(dtype, copy=False)
    if array.dtype.kind != "f" or np.isfinite(array).all():
        converted = array.astype(dtype)
        if not np.count_nonzero(converted != array):
            return converted
    raise UsageError(f"'{name}' has values that {dtype.name} cannot hold: {reprlib.repr(array.tolist())}")
