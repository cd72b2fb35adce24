"""Turns an action space into a spec, the actor's words into its values, and its masks into bytes."""

import reprlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any, TypeAlias

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from reprise.host.arrays import as_numbers, convert, expect_shape
from reprise.host.errors import UsageError
from reprise.host.spaces import MASK_KEY, Space, walk
from reprise.v1.tensor_pb2 import ActionSpec

# [copies, words]. A Box's words are float32 bits.
Words: TypeAlias = NDArray[np.int32]
_Nest: TypeAlias = "spaces.Tuple[Any] | spaces.Dict"
_Decoder: TypeAlias = Callable[[Words], Sequence[Any]]


class Actions:
    """One agent's action space."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self.spec = _describe(space)
        self.words = len(self.spec.choices) + len(self.spec.lows)
        self.mask_width = sum(self.spec.choices) or 1
        self.all_legal = b"\1" * self.mask_width
        # One action for each copy.
        self.decode = _decoder(space)
        self._choices = list(pairwise(accumulate(self.spec.choices, initial=0)))
        self._mask_shape = (self.mask_width,)
        self._part_shapes = [(count,) for count in self.spec.choices]

    def encode_mask(self, mask: Any) -> bytes:
        if not self._choices:
            return self.all_legal
        # The usual forms come first, as the general way takes longer than a quick environment's step.
        if type(mask) is tuple and [getattr(part, "shape", None) for part in mask] == self._part_shapes:
            mask = np.concatenate(mask)
        if type(mask) is np.ndarray and mask.shape == self._mask_shape:
            return mask.tobytes() if mask.itemsize == 1 else _as_bytes(as_numbers(mask, MASK_KEY))
        if type(mask) is bytes and len(mask) == self.mask_width:
            return mask
        return b"".join(map(_as_bytes, _mask_parts(self.space, mask)))

    def allows(self, legal: bytes | bytearray, words: Sequence[int]) -> bool:
        return all(legal[start + word] for (start, _), word in zip(self._choices, words, strict=False))

    def first_legal(self, mask: Any) -> Any:
        """For an environment that needs an action where no agent chooses one."""
        if not self._choices:
            return self.decode(np.clip(0, self.spec.lows, self.spec.highs).astype(np.float32).view(np.int32)[None])[0]
        legal = self.all_legal if mask is None else self.encode_mask(mask)
        return self.decode(np.array([[max(legal[start:end].find(1), 0) for start, end in self._choices]], np.int32))[0]


def _describe(space: Space) -> ActionSpec:
    spec = ActionSpec()
    for _, leaf in walk(space, ("action",)):
        if isinstance(leaf, spaces.Discrete):
            spec.choices.append(int(leaf.n))
        elif isinstance(leaf, spaces.MultiDiscrete):
            spec.choices.extend(leaf.nvec.ravel().tolist())
        elif isinstance(leaf, spaces.MultiBinary):
            spec.choices.extend([2] * int(np.prod(leaf.shape)))
        elif isinstance(leaf, spaces.Box):
            spec.lows.extend(leaf.low.astype(float).ravel().tolist())
            spec.highs.extend(leaf.high.astype(float).ravel().tolist())
        else:
            raise UsageError(
                f"the action space is {space}, but must be Discrete, MultiDiscrete, MultiBinary, Box, or a Tuple or "
                "Dict of those. A wrapper in env.wrappers can make it so"
            )
    if bool(spec.choices) == bool(spec.lows):
        raise UsageError(
            f"the action space is {space}, but must have either discrete parts or Box parts. A wrapper in env.wrappers "
            "can make it so"
        )
    return spec


def _decoder(space: Space) -> _Decoder:
    if isinstance(space, spaces.Discrete):
        start = int(space.start)
        if start == 0:
            return lambda words: words[:, 0].tolist()
        return lambda words: [word + start for word in words[:, 0].tolist()]
    if isinstance(space, (spaces.Tuple, spaces.Dict)):
        return _nest_decoder(space)
    shape = space.shape or ()
    size = int(np.prod(shape))

    def decode(words: Words) -> Sequence[Any]:
        values: NDArray[Any] = words[:, :size].reshape(-1, *shape)
        if isinstance(space, spaces.Box):
            values = _as_quantities(values.view(np.float32), space)
        else:
            values = (values + getattr(space, "start", 0)).astype(space.dtype)
        return [values[copy, ...] for copy in range(len(values))]

    return decode


def _as_quantities(values: NDArray[np.float32], space: spaces.Box) -> NDArray[Any]:
    if space.dtype == np.float32:
        return values.copy()
    # The actor's bounds are rounded to float32, and the words of an agent that does not act may be anything.
    with np.errstate(invalid="ignore", over="ignore"):
        exact = values.astype(np.float64) if np.dtype(space.dtype).kind == "f" else np.rint(values, dtype=np.float64)
        quantities: NDArray[Any] = np.clip(exact, space.low, space.high).astype(space.dtype)
    return quantities


def _nest_decoder(space: _Nest) -> _Decoder:
    children = _children(space)
    starts = accumulate((Actions(child).words for child in children.values()), initial=0)
    parts = list(zip(starts, map(_decoder, children.values()), strict=False))

    def decode(words: Words) -> Sequence[Any]:
        rows = list(zip(*[decode_part(words[:, start:]) for start, decode_part in parts], strict=True))
        return rows if isinstance(space, spaces.Tuple) else [dict(zip(children, row, strict=True)) for row in rows]

    return decode


def _children(space: _Nest) -> dict[Any, Space]:
    return dict(space.spaces if isinstance(space, spaces.Dict) else enumerate(space.spaces))


def _as_bytes(mask: NDArray[Any]) -> bytes:
    return convert(mask, np.dtype(bool), MASK_KEY).tobytes()


def _mask_parts(space: Space, mask: Any) -> Iterator[NDArray[Any]]:
    """A mask is flat, or nested as Gymnasium's `sample` takes it, or has the action's shape."""
    counts = _describe(space).choices if not isinstance(space, spaces.Discrete) else [int(space.n)]
    width = sum(counts)
    nested = isinstance(mask, Mapping) or (
        isinstance(mask, (tuple, list)) and len(mask) > 0 and (mask[0] is None or not np.isscalar(mask[0]))
    )
    if mask is None:
        yield np.ones(width, bool)
    elif nested and isinstance(space, (spaces.Tuple, spaces.Dict)):
        children = _children(space)
        masks = mask if isinstance(mask, Mapping) else dict(enumerate(mask))
        if masks.keys() != children.keys():
            raise UsageError(f"expected '{MASK_KEY}' with the parts {list(children)}, received {reprlib.repr(mask)}")
        for key, child in children.items():
            yield from _mask_parts(child, masks[key])
    elif nested and isinstance(space, spaces.MultiDiscrete) and space.shape:
        rows = [spaces.MultiDiscrete(row) if np.ndim(row) else spaces.Discrete(row) for row in space.nvec]
        yield from _mask_parts(spaces.Tuple(rows), mask)
    else:
        yield _flat_mask(space, as_numbers(mask, MASK_KEY), counts)


def _flat_mask(space: Space, mask: NDArray[Any], counts: Sequence[int]) -> NDArray[Any]:
    width = sum(counts)
    if mask.shape == space.shape:
        if isinstance(space, spaces.MultiBinary) and np.isin(mask, (0, 1, 2)).all():  # 0 and 1 are forced, 2 is free.
            return np.stack([mask != 1, mask != 0], -1)
        if mask.shape == () or np.all(mask == 1):  # As in Mava.
            return np.full(width, mask.flat[0])
    if space.shape and len(set(counts)) == 1 and mask.shape == (*space.shape, counts[0]):
        return mask
    expect_shape(mask, (width,), MASK_KEY)
    return mask
