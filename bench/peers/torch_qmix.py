"""The peer of `update/qmix/*`, in plain PyTorch. The agents share one network, and the mixer sees what they all do."""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_network import CENTRAL_WIDTH, FEATURES, Shape, two_layers
from torch_r2d2 import action_values, make_networks, weighted_loss_and_priorities
from torch_timing import Call, make_descent, precision, start, time_update

DISCOUNT = 0.99
MIXER_WIDTH = 32

SHAPES = {f"update/qmix/{agents}": Shape("GRU", 32, 4, 36, 64, 4, agents) for agents in (2, 8, 32)}


class Mixer(nn.Module):
    def __init__(self, agents: int) -> None:
        super().__init__()
        self.sizes = [agents * MIXER_WIDTH, MIXER_WIDTH, MIXER_WIDTH, 1]
        self.hypernetwork = two_layers(agents * FEATURES, CENTRAL_WIDTH, sum(self.sizes))

    def forward(self, values: Tensor, joined: Tensor) -> Tensor:
        """From [T, items, agents] and [T, items, agents * features] to [T, items]."""
        w1, b1, w2, b2 = self.hypernetwork(joined).float().split(self.sizes, 2)
        hidden = functional.elu((values.unsqueeze(3) * w1.abs().unflatten(2, (-1, MIXER_WIDTH))).sum(2) + b1)
        team: Tensor = (hidden * w2.abs()).sum(2) + b2.squeeze(2)
        return team


def make_update(shape: Shape, device: str, mode: str) -> Call:
    online, target = make_networks(shape, device, mode)
    mixer = Mixer(shape.agents).to(device)
    target_mixer = copy.deepcopy(mixer)
    descend = make_descent(nn.ModuleList([online, mixer]), mode, max_norm=40)
    steps = shape.later_rows - 1
    with torch.device(device):
        rows = torch.randn(shape.burn_in + shape.later_rows, shape.sequences, FEATURES)
        joined = rows[shape.burn_in :].view(shape.later_rows, shape.items, -1)
        state = shape.random_state()
        actions = torch.randint(shape.actions, (steps, shape.sequences, 1))
        rewards = torch.randn(steps, shape.items)
        weights = torch.rand(shape.items)

    def loss_and_priorities(q: Tensor, target_q: Tensor) -> tuple[Tensor, Tensor]:
        with torch.no_grad():
            best = target_q[1:].gather(2, q[1:].argmax(2, keepdim=True)).view(steps, shape.items, -1)
            targets = torch.add(rewards, target_mixer(best, joined[1:]), alpha=DISCOUNT)
        taken = q[:-1].gather(2, actions).view(steps, shape.items, -1)
        return weighted_loss_and_priorities(targets - mixer(taken, joined[:-1]), weights)

    loss_function = torch.compile(loss_and_priorities, dynamic=False) if "compile" in mode else loss_and_priorities

    def update() -> None:
        with precision(device, mode):
            loss = loss_function(*action_values(online, target, rows, state, shape.burn_in))[0]
        descend(loss)

    return update


def main() -> None:
    arguments = start(__doc__)
    for case in arguments.cases:
        time_update(case, SHAPES[case], arguments.device, make_update)


if __name__ == "__main__":
    main()
