"""The peers of R2D2's updates and of `act/*`, in plain PyTorch, with the data already on the device."""

import copy

import torch
from torch import Tensor, nn
from torch_network import FEATURES, Encoder, Heads, Network, Shape, State
from torch_timing import Call, make_descent, precision, report, seconds_per_call, start, time_update

RETURN_STEPS = 5
DISCOUNT = 0.997
SLOPE = 1e-3

SHAPES = {
    "update/small": Shape("LSTM", 32, 8, 24, 64, 4),
    "update/vector": Shape("LSTM", 64, 20, 60, 128, 4),
    "update/pixels-small": Shape("LSTM", 16, 10, 30, 256, 18, pixels=True),
    "update/pixels": Shape("LSTM", 64, 40, 80, 512, 18, pixels=True),
    "update/lstm": Shape("LSTM", 32, 4, 36, 64, 4),
    "update/gru": Shape("GRU", 32, 4, 36, 64, 4),
    "update/none": Shape("", 32, 0, 36, 64, 4),
}


def make_networks(shape: Shape, device: str, mode: str) -> tuple[Network, Network]:
    online = Network(shape).to(device, memory_format=torch.channels_last)
    target = copy.deepcopy(online)
    if target.core is not None:
        target.core.flatten_parameters()
    if "compile" in mode:
        for module in (online.encoder, online.heads, target.encoder, target.heads):
            module.compile(dynamic=False)
    return online, target


def action_values(online: Network, target: Network, rows: Tensor, state: State, burn_in: int) -> tuple[Tensor, Tensor]:
    with torch.no_grad():
        target_q = target.heads(target.unroll(rows, state)[0][burn_in:])
        warm = online.unroll(rows[:burn_in], state)[1] if burn_in else state
    return online.heads(online.unroll(rows[burn_in:], warm)[0]), target_q


def weighted_loss_and_priorities(errors: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    sizes = errors.detach().abs()
    return (weights * errors.square()).mean(), torch.lerp(sizes.mean(0), sizes.amax(0), 0.9)


def loss_and_priorities(
    q: Tensor, target_q: Tensor, actions: Tensor, rewards: Tensor, weights: Tensor
) -> tuple[Tensor, Tensor]:
    count = len(q) - RETURN_STEPS
    later = target_q[RETURN_STEPS:].gather(2, q[RETURN_STEPS:].argmax(2, keepdim=True)).squeeze(2)
    root = (torch.sqrt(1 + 4 * SLOPE * (later.abs() + 1 + SLOPE)) - 1) / (2 * SLOPE)
    returns = (root.square() - 1).copysign(later)
    for step in range(RETURN_STEPS - 1, -1, -1):
        returns = torch.add(rewards[step : step + count], returns, alpha=DISCOUNT)
    rescaled = (torch.sqrt(returns.abs() + 1) - 1).copysign(returns) + SLOPE * returns
    return weighted_loss_and_priorities(rescaled - q[:count].gather(2, actions[:count]).squeeze(2), weights)


def make_update(shape: Shape, device: str, mode: str) -> Call:
    online, target = make_networks(shape, device, mode)
    loss_function = torch.compile(loss_and_priorities, dynamic=False) if "compile" in mode else loss_and_priorities
    descend = make_descent(online, mode, max_norm=40)
    with torch.device(device):
        size = (shape.burn_in + shape.later_rows, shape.items)
        pixels = (*size, 84, 84, 4)
        rows = torch.randint(256, pixels, dtype=torch.uint8) if shape.pixels else torch.randn(*size, FEATURES)
        state = shape.random_state()
        actions = torch.randint(shape.actions, (shape.later_rows, shape.items, 1))
        rewards = torch.randn(shape.later_rows, shape.items)
        weights = torch.rand(shape.items)

    def update() -> None:
        with precision(device, mode):
            q, target_q = action_values(online, target, rows, state, shape.burn_in)
        descend(loss_function(q, target_q, actions, rewards, weights)[0])

    return update


def make_act(copies: int, mode: str) -> Call:
    shape = SHAPES["update/vector"]
    encoder, cell, heads = Encoder(shape), nn.LSTMCell(shape.width, shape.width), Heads(shape)

    def choose(observations: Tensor, hidden: Tensor, memory: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        hidden, memory = cell(encoder(observations), (hidden, memory))
        explores = torch.rand(copies) < 0.05
        actions = torch.where(explores, torch.randint(shape.actions, (copies,)), heads.action(hidden).argmax(1))
        return actions, hidden, memory

    torch.compiler.reset()
    step = torch.compile(choose, dynamic=False) if mode == "compile" else choose
    arguments = (torch.randn(copies, FEATURES), torch.randn(copies, shape.width), torch.randn(copies, shape.width))

    def act() -> None:
        step(*arguments)

    return act


def main() -> None:
    arguments = start(__doc__)
    for case in arguments.cases:
        if case in SHAPES:
            time_update(case, SHAPES[case], arguments.device, make_update)
            continue
        copies = int(case.removeprefix("act/"))
        for mode in ("eager", "compile"):
            with torch.inference_mode():
                report(case, copies / seconds_per_call(make_act(copies, mode), "cpu"), "steps/s", f"PyTorch {mode}")


if __name__ == "__main__":
    main()
