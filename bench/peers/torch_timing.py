"""How the PyTorch peers are timed. They print every mode that they try."""

import argparse
import json
import statistics
import time
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch_network import Shape

MODES = {"cpu": ["fp32", "bf16"], "cuda": ["fp32 graph", "bf16 graph", "bf16 graph compile"]}

Call = Callable[[], None]


def start(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("cases", nargs="+")
    parser.add_argument("--device", choices=MODES, default="cpu")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.backends.cudnn.benchmark = True
    torch.set_float32_matmul_precision("high" if arguments.device == "cuda" else "highest")
    return arguments


def precision(device: str, mode: str) -> torch.autocast:
    # A weight's cast cannot be cached across no_grad, or inside a graph.
    return torch.autocast(device, torch.bfloat16, enabled="bf16" in mode, cache_enabled=False)


def make_descent(model: nn.Module, mode: str, max_norm: float) -> Callable[[Tensor], None]:
    """One step of the optimiser on a loss."""
    parameters = list(model.parameters())
    optimizer = torch.optim.Adam(parameters, lr=1e-4, fused=True, capturable="graph" in mode)

    def descend(loss: Tensor) -> None:
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(parameters, max_norm, foreach=True)
        optimizer.step()

    return descend


def captured(update: Call) -> Call:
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


def seconds_per_call(call: Call, device: str) -> float:
    """The median of 11 rounds of about 0.1 s, or of 5 slow calls. A GPU is waited for only at the end of a round."""

    def timed(calls: int) -> float:
        started = time.perf_counter()
        for _ in range(calls):
            call()
        if device == "cuda":
            torch.cuda.synchronize()
        return (time.perf_counter() - started) / calls

    timed(3)
    calls = int(0.1 / timed(1))
    return statistics.median(timed(max(calls, 1)) for _ in range(11 if calls > 0 else 5))


def report(case: str, value: float, unit: str, peer: str) -> None:
    print(json.dumps({"case": case, "value": float(f"{value:.4g}"), "unit": unit, "peer": peer}), flush=True)


def time_update(case: str, shape: Shape, device: str, make_update: Callable[[Shape, str, str], Call]) -> None:
    for mode in MODES[device]:
        if device == "cpu" and mode == "bf16" and not torch.cpu._is_avx512_bf16_supported():
            continue
        torch.compiler.reset()
        update = make_update(shape, device, mode)
        seconds = seconds_per_call(captured(update) if "graph" in mode else update, device)
        report(case, 1e3 * seconds, "ms", f"PyTorch nn.{shape.core} {mode}" if shape.core else f"PyTorch {mode}")
