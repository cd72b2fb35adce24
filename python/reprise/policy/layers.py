"""Layers and encoders, as functions of a description and of the tensors that it names."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from reprise.policy.description import Encoder, Layer, Normalization, Recurrent

Tensors = Mapping[str, Tensor]
_PATCH = 4


class Values(NamedTuple):
    """One input of a network."""

    data: Tensor  # [B, ...]. Pixels are [B, frames (newest first), ...].
    counts: Tensor  # How many categories each element has. Empty for quantities.


def linear(tensors: Tensors, layer: Layer, x: Tensor) -> Tensor:
    return functional.linear(x, tensors[layer["weight"]], tensors[layer["bias"]])


def dense(tensors: Tensors, layers: Sequence[Layer], x: Tensor) -> Tensor:
    for layer in layers:
        x = linear(tensors, layer, x).relu()
    return x


def zero_state(tensors: Tensors, core: Recurrent, batch: int) -> Tensor:
    """[B, 2, width] for an LSTM, h and then c. A GRU has only h."""
    weight = tensors[core["recurrent"]["weight"]]
    return weight.new_zeros(batch, 2 if core["cell"] == "lstm" else 1, weight.shape[1])


def recur(tensors: Tensors, core: Recurrent, x: Tensor, state: Tensor) -> Tensor:
    """The state after one step."""
    from_input, from_state = linear(tensors, core["input"], x), linear(tensors, core["recurrent"], state[:, 0])
    if core["cell"] == "lstm":
        admit, forget, news, show = (from_input + from_state).chunk(4, 1)
        memory = forget.sigmoid() * state[:, 1] + admit.sigmoid() * news.tanh()
        return torch.stack([show.sigmoid() * memory.tanh(), memory], 1)
    reset, update, _ = (from_input + from_state).sigmoid().chunk(3, 1)
    news = (from_input.chunk(3, 1)[2] + reset * from_state.chunk(3, 1)[2]).tanh()
    return torch.lerp(news, state[:, 0], update).unsqueeze(1)


def encode(tensors: Tensors, encoder: Encoder, inputs: Sequence[Values]) -> Tensor:
    """[B, the encoder's width]"""
    data, counts = inputs[0]
    match encoder["kind"]:
        case "embedding":
            return tensors[encoder["table"]][data.reshape(len(data), -1).long() + counts.cumsum(0) - counts].sum(1)
        case "lookback":
            return _look_back(tensors, encoder, data, counts)
        case "pixels":
            x = _convolve(tensors, encoder["convolutions"], _patches(encoder, data))
        case "grid":
            x = _convolve(tensors, encoder["convolutions"], _cells(tensors, encoder, data, counts))
        case "mlp":
            x = _normalize(tensors, encoder["normalization"], torch.cat([_features(*each) for each in inputs], 1))
    return dense(tensors, encoder["dense"], x)


def _features(data: Tensor, counts: Tensor) -> Tensor:
    """[B, features] in float64. Categories are one-hot, and a negative one sets nothing."""
    data = data.reshape(len(data), -1)
    if len(counts) == 0:
        return data.double()
    one_hot = torch.zeros(len(data), int(counts.sum()), dtype=torch.float64, device=data.device)
    return one_hot.scatter_(1, data.long().clamp(min=0) + counts.cumsum(0) - counts, (data >= 0).double())


def _normalize(tensors: Tensors, statistics: Normalization, features: Tensor) -> Tensor:
    mean = tensors[statistics["mean"]]
    features = functional.pad(features, (0, len(mean) - features.shape[-1]))
    x = ((features - mean).float() - tensors[statistics["mean_remainder"]]) * tensors[statistics["scale"]]
    clip = statistics["clip"]
    return x if clip is None else x.clamp(-clip, clip)


def _look_back(tensors: Tensors, encoder: Encoder, windows: Tensor, counts: Tensor) -> Tensor:
    state = zero_state(tensors, encoder["recurrent"], len(windows))
    counts = counts[: len(counts) // windows.shape[1]]
    for step in windows.unbind(1):
        x = _normalize(tensors, encoder["normalization"], _features(step, counts))
        state = recur(tensors, encoder["recurrent"], x, state)
    return state[:, 0]


def _patches(encoder: Encoder, frames: Tensor) -> Tensor:
    _, height, width, channels = encoder["axes"]
    down, across = height // _PATCH, width // _PATCH
    x = frames.reshape(len(frames), -1, height, width, channels)[:, :, : down * _PATCH, : across * _PATCH]
    x = x.reshape(len(frames), -1, down, _PATCH, across, _PATCH, channels)
    return x.permute(0, 2, 4, 1, 3, 5, 6).flatten(3) / 255


def _cells(tensors: Tensors, encoder: Encoder, grids: Tensor, counts: Tensor) -> Tensor:
    planes, height, width, channels = encoder["axes"]

    def by_cell(x: Tensor) -> Tensor:
        return x.reshape(-1, planes, height * width, channels).transpose(1, 2)

    features = _features(by_cell(grids), by_cell(counts).flatten() if len(counts) else counts)
    features = features.reshape(len(grids), height, width, -1)
    padding = (0, 0, 0, encoder["padded"][1] - width, 0, encoder["padded"][0] - height)
    padded = functional.pad(features, padding)
    x = _normalize(tensors, encoder["normalization"], padded.flatten(1)).reshape(padded.shape)
    return functional.pad(x[:, :height, :width], padding)


def _convolve(tensors: Tensors, layers: Sequence[Layer], x: Tensor) -> Tensor:
    """From [B, height, width, channels] to [B, features]. Weights and results have their channels last."""
    x = x.permute(0, 3, 1, 2)
    for layer in layers:
        weight = tensors[layer["weight"]].permute(0, 3, 1, 2)
        x = functional.conv2d(x, weight, tensors[layer["bias"]], layer["stride"]).relu()
    return x.permute(0, 2, 3, 1).flatten(1)
