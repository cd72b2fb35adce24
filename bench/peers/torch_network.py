"""The network that the PyTorch peers share.

It does less than Reprise's: it has no masks, normalisation, previous action or agent id, and `nn.LSTM` and `nn.GRU`
cannot reset their state inside a window.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

FEATURES = 16
CENTRAL_WIDTH = 64

# An LSTM's two tensors, a GRU's one, or none.
State = tuple[Tensor, ...]


@dataclass(frozen=True)
class Shape:
    core: str
    items: int
    burn_in: int
    later_rows: int
    width: int
    actions: int
    agents: int = 1
    pixels: bool = False

    @property
    def sequences(self) -> int:
        return self.items * self.agents

    def random_state(self) -> State:
        return tuple(torch.randn(1, self.sequences, self.width) for _ in range({"LSTM": 2, "GRU": 1, "": 0}[self.core]))


def two_layers(inputs: int, width: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(inplace=True), nn.Linear(width, outputs))


class Encoder(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        sizes = [(4, 32, 8, 4), (32, 64, 4, 2), (64, 64, 3, 1)] if shape.pixels else []
        self.convolutions = nn.ModuleList(nn.Conv2d(*size) for size in sizes)
        self.dense = nn.Linear(7 * 7 * 64 if shape.pixels else FEATURES, shape.width)

    def forward(self, x: Tensor) -> Tensor:
        if self.convolutions:
            narrow = torch.is_autocast_enabled(x.device.type)
            x = x.to(torch.bfloat16 if narrow else torch.float32).mul(1 / 255).permute(0, 3, 1, 2)
            for convolution in self.convolutions:
                x = functional.relu(convolution(x), inplace=True)
            x = x.permute(0, 2, 3, 1).flatten(1)
        return functional.relu(self.dense(x), inplace=True)


class Heads(nn.Module):
    """Called, they give dueling action values."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.value = two_layers(shape.width, shape.width, 1)
        self.action = two_layers(shape.width, shape.width, shape.actions)

    def forward(self, x: Tensor) -> Tensor:
        advantage: Tensor = self.action(x).float()
        value: Tensor = self.value(x).float()
        return advantage + (value - advantage.mean(-1, keepdim=True))


class Network(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.encoder = Encoder(shape)
        self.core = {"LSTM": nn.LSTM, "GRU": nn.GRU}[shape.core](shape.width, shape.width) if shape.core else None
        self.heads = Heads(shape)

    def unroll(self, rows: Tensor, state: State) -> tuple[Tensor, State]:
        """From [T, sequences, ...], with all agents' sequences in one batch."""
        encoded = self.encoder(rows.flatten(0, 1)).view(*rows.shape[:2], -1)
        if self.core is None:
            return encoded, state
        if isinstance(self.core, nn.LSTM):
            outputs, final = self.core(encoded, state)
            return outputs, final
        outputs, hidden = self.core(encoded, state[0].to(encoded.dtype))
        return outputs, (hidden,)
