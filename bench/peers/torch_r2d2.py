"""The peers of `update/*` and `act/*`: R2D2 in plain PyTorch, with the data already on the device.

Prints every mode that it tries. `nn.LSTM` cannot reset its state inside a window, so it does less than Reprise does.
"""

import argparse
import copy
import json
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

RETURN_STEPS = 5
DISCOUNT = 0.997
SLOPE = 1e-3


@dataclass(frozen=True)
class Shape:
    items: int
    burn_in: int
    later_rows: int
    width: int
    actions: int
    pixels: bool = False


SHAPES = {
    "update/small": Shape(32, 8, 24, 64, 4),
    "update/vector": Shape(64, 20, 60, 128, 4),
    "update/pixels-small": Shape(16, 10, 30, 256, 18, pixels=True),
    "update/pixels": Shape(64, 40, 80, 512, 18, pixels=True),
}
MODES = {"cpu": ["fp32", "bf16"], "cuda": ["fp32 graph", "bf16 graph", "bf16 graph compile"]}


def two_layers(width: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(width, width), nn.ReLU(inplace=True), nn.Linear(width, outputs))


class Encoder(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        sizes = [(4, 32, 8, 4), (32, 64, 4, 2), (64, 64, 3, 1)] if shape.pixels else []
        self.convolutions = nn.ModuleList(nn.Conv2d(*size) for size in sizes)
        self.dense = nn.Linear(7 * 7 * 64 if shape.pixels else 16, shape.width)

    def forward(self, x: Tensor) -> Tensor:
        if self.convolutions:
            narrow = torch.is_autocast_enabled(x.device.type)
            x = x.to(torch.bfloat16 if narrow else torch.float32).mul(1 / 255).permute(0, 3, 1, 2)
            for convolution in self.convolutions:
                x = functional.relu(convolution(x), inplace=True)
            x = x.permute(0, 2, 3, 1).flatten(1)
        return functional.relu(self.dense(x), inplace=True)


class Heads(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.value = two_layers(shape.width, 1)
        self.advantage = two_layers(shape.width, shape.actions)

    def forward(self, x: Tensor) -> Tensor:
        advantage: Tensor = self.advantage(x).float()
        value: Tensor = self.value(x).float()
        return advantage + (value - advantage.mean(-1, keepdim=True))


class Network(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.encoder = Encoder(shape)
        self.core = nn.LSTM(shape.width, shape.width)
        self.heads = Heads(shape)

    def unroll(self, rows: Tensor, state: tuple[Tensor, Tensor]) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        outputs, final = self.core(self.encoder(rows.flatten(0, 1)).view(*rows.shape[:2], -1), state)
        return outputs, final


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
    errors = rescaled - q[:count].gather(2, actions[:count]).squeeze(2)
    sizes = errors.detach().abs()
    return (weights * errors.square()).mean(), torch.lerp(sizes.mean(0), sizes.amax(0), 0.9)


def make_update(shape: Shape, device: str, mode: str) -> Callable[[], None]:
    online = Network(shape).to(device, memory_format=torch.channels_last)
    target = copy.deepcopy(online)
    target.core.flatten_parameters()
    loss_function = loss_and_priorities
    if "compile" in mode:
        torch.compiler.reset()
        loss_function = torch.compile(loss_function, dynamic=False)
        for module in (online.encoder, online.heads, target.encoder, target.heads):
            module.compile(dynamic=False)
    optimizer = torch.optim.Adam(online.parameters(), lr=1e-4, fused=True, capturable="graph" in mode)
    with torch.device(device):
        size = (shape.burn_in + shape.later_rows, shape.items)
        rows = torch.randint(256, (*size, 84, 84, 4), dtype=torch.uint8) if shape.pixels else torch.randn(*size, 16)
        state = (torch.randn(1, shape.items, shape.width), torch.randn(1, shape.items, shape.width))
        actions = torch.randint(shape.actions, (shape.later_rows, shape.items, 1))
        rewards = torch.randn(shape.later_rows, shape.items)
        weights = torch.rand(shape.items)

    def update() -> None:
        # A weight's cast cannot be cached across no_grad, or inside a graph.
        with torch.autocast(device, torch.bfloat16, enabled="bf16" in mode, cache_enabled=False):
            with torch.no_grad():
                target_q = target.heads(target.unroll(rows, state)[0][shape.burn_in :])
                _, warm = online.unroll(rows[: shape.burn_in], state)
            q = online.heads(online.unroll(rows[shape.burn_in :], warm)[0])
        optimizer.zero_grad()
        loss_function(q, target_q, actions, rewards, weights)[0].backward()
        nn.utils.clip_grad_norm_(online.parameters(), 40, foreach=True)
        optimizer.step()

    if "graph" not in mode:
        return update
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            update()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        update()

    def replay(keeps_tensors_alive: object = update) -> None:
        graph.replay()

    return replay


def make_act(copies: int, mode: str) -> Callable[[], None]:
    shape = SHAPES["update/vector"]
    encoder, cell, heads = Encoder(shape), nn.LSTMCell(shape.width, shape.width), Heads(shape)

    def choose(observations: Tensor, hidden: Tensor, memory: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        hidden, memory = cell(encoder(observations), (hidden, memory))
        explores = torch.rand(copies) < 0.05
        actions = torch.where(explores, torch.randint(shape.actions, (copies,)), heads.advantage(hidden).argmax(1))
        return actions, hidden, memory

    torch.compiler.reset()
    step = torch.compile(choose, dynamic=False) if mode == "compile" else choose
    arguments = (torch.randn(copies, 16), torch.randn(copies, shape.width), torch.randn(copies, shape.width))

    def act() -> None:
        step(*arguments)

    return act


def seconds_per_call(call: Callable[[], None], device: str) -> float:
    """The median of 11 rounds of about 0.1 s. A GPU is waited for only at the end of a round."""

    def timed(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            call()
        if device == "cuda":
            torch.cuda.synchronize()
        return (time.perf_counter() - start) / calls

    timed(4)
    calls = max(1, int(0.1 / timed(2)))
    return statistics.median(timed(calls) for _ in range(11))


def report(case: str, value: float, unit: str, peer: str) -> None:
    print(json.dumps({"case": case, "value": float(f"{value:.4g}"), "unit": unit, "peer": peer}), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+")
    parser.add_argument("--device", choices=MODES, default="cpu")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.backends.cudnn.benchmark = True
    torch.set_float32_matmul_precision("high" if arguments.device == "cuda" else "highest")
    for case in arguments.cases:
        if case.startswith("act/"):
            copies = int(case.removeprefix("act/"))
            for mode in ("eager", "compile"):
                with torch.inference_mode():
                    report(case, copies / seconds_per_call(make_act(copies, mode), "cpu"), "steps/s", f"PyTorch {mode}")
            continue
        for mode in MODES[arguments.device]:
            if arguments.device == "cpu" and mode == "bf16" and not torch.cpu._is_avx512_bf16_supported():
                continue
            seconds = seconds_per_call(make_update(SHAPES[case], arguments.device, mode), arguments.device)
            report(case, 1e3 * seconds, "ms", f"PyTorch nn.LSTM {mode}")


if __name__ == "__main__":
    main()
