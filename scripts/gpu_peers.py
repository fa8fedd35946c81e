"""Time icbench's GPU back end beside compiled PyTorch and LiteRT's WebGPU accelerator, and print a Markdown table.

It needs an NVIDIA card, PyTorch with CUDA, and ai-edge-litert. Every time is from input in host memory to scores in
host memory. The contenders take turns, round after round, and a figure is the median of a contender's medians.
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from contest import Contender, RunFailed, add_arguments, print_header, print_row, take_turns, through_icbench
from torch import nn

SIDE = 224
CLASSES = 1001
#: As long as icbench's own.
WARM_UP_SECONDS = 0.1
CELLS = ["v1-f32-1", "v1-f32-64", "v1-f16-1", "v1-f16-64", "v2-f32-1", "v2-f32-64"]

#: The channels, repeats and first stride of each stage.
V1_STAGES = [(64, 1, 1), (128, 2, 2), (256, 2, 2), (512, 6, 2), (1024, 2, 2)]
V2_STAGES = [(24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]


@dataclass
class Cell:
    version: str
    precision: str
    batch: int

    @property
    def flags(self) -> list[str]:
        return ["--model", f"mobilenet-{self.version}", "--precision", self.precision, "--batch-size", str(self.batch)]


def cell(text: str) -> Cell:
    version, precision, batch = text.lower().split("-")
    if version not in ("v1", "v2") or precision not in ("f32", "f16"):
        raise ValueError(text)
    return Cell(version, precision, int(batch))


class Residual(nn.Sequential):  # type: ignore[misc]
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + super().forward(x)


def conv(source: int, channels: int, size: int, stride: int = 1, groups: int = 1) -> nn.Module:
    """Batch norm is folded in. The padding is symmetric, which PyTorch does without a copy."""
    layer = nn.Conv2d(source, channels, size, stride, size // 2, groups=groups)
    nn.init.kaiming_normal_(layer.weight)
    return layer


def separable(source: int, channels: int, stride: int) -> list[nn.Module]:
    return [conv(source, source, 3, stride, source), nn.ReLU6(inplace=True), conv(source, channels, 1)]


def network(version: str) -> nn.Module:
    """The shapes and the work of icbench's built-in MobileNet at multiplier 1."""
    layers, width = [conv(3, 32, 3, 2), nn.ReLU6(inplace=True)], 32
    if version == "v2":
        layers, width = [*layers, *separable(32, 16, 1)], 16
    for channels, repeats, first_stride in V1_STAGES if version == "v1" else V2_STAGES:
        for repeat, stride in enumerate([first_stride] + [1] * (repeats - 1)):
            if version == "v1":
                layers += [*separable(width, channels, stride), nn.ReLU6(inplace=True)]
            else:
                block = [conv(width, 6 * width, 1), nn.ReLU6(inplace=True), *separable(6 * width, channels, stride)]
                layers += [Residual(*block)] if repeat else block
            width = channels
    if version == "v2":
        layers, width = [*layers, conv(width, 1280, 1), nn.ReLU6(inplace=True)], 1280
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, CLASSES), nn.Softmax(1))


def timed(run: Callable[[], None]) -> Contender:
    def measure(seconds: float) -> float:
        medians = []
        for length in (WARM_UP_SECONDS, seconds):
            samples, end = [], time.perf_counter() + length
            while (start := time.perf_counter()) < end:
                run()
                samples.append(time.perf_counter() - start)
            medians.append(statistics.median(samples))
        return medians[-1] * 1e3

    return measure


def pytorch(cell: Cell) -> Contender:
    """Compiled, replayed as a CUDA graph, from pinned uint8 pixels."""
    torch.compiler.reset()
    dtype = torch.float16 if cell.precision == "f16" else torch.float32
    net = network(cell.version).eval().to("cuda", dtype, memory_format=torch.channels_last)
    forward = torch.compile(lambda x: net(x.permute(0, 3, 1, 2).to(dtype) / 127.5 - 1), dynamic=False)
    source = torch.randint(256, (cell.batch, SIDE, SIDE, 3), dtype=torch.uint8).pin_memory()
    resident, scores = source.cuda(), torch.empty(cell.batch, CLASSES, dtype=dtype).pin_memory()
    for _ in range(3):
        forward(resident)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = forward(resident)

    def run(_weights: nn.Module = net) -> None:
        resident.copy_(source, non_blocking=True)
        graph.replay()
        scores.copy_(output, non_blocking=True)
        torch.cuda.synchronize()

    return timed(run)


def print_times(cell: Cell, options: argparse.Namespace, tuning_file: Path) -> None:
    tuning = ["--tuning", options.tuning, "--tuning-file", tuning_file]
    contenders = {
        "icbench": through_icbench(options, *cell.flags, "--backend", "gpu", *tuning),
        "PyTorch": pytorch(cell),
        "LiteRT": through_icbench(options, *cell.flags, "--backend", "litert", "--device", 0),
    }
    own, *peers = take_turns(contenders, options.rounds, options.seconds).values()
    times, ratios = [f"{ms:.3f}" for ms in (own, *peers)], [f"{own / ms:.2f}" for ms in peers]
    print_row(cell.version, cell.precision, cell.batch, *times, *ratios)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cells", nargs="*", type=cell, default=list(map(cell, CELLS)), help=f"such as {CELLS[0]}")
    parser.add_argument("--tuning", default="rapid", help="icbench's tuning level")
    parser.add_argument("--tuning-file", type=Path, help="by default, icbench is tuned afresh")
    add_arguments(parser, rounds=3)
    options = parser.parse_args()
    torch.backends.cudnn.benchmark, torch.backends.cudnn.allow_tf32 = True, False
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, milliseconds\n")
    ratios = ["Ratio to PyTorch", "Ratio to LiteRT"]
    print_header("MobileNet", "Precision", "Batch", "icbench", "PyTorch", "LiteRT", *ratios)
    with tempfile.TemporaryDirectory() as scratch, torch.inference_mode():
        for chosen in options.cells:
            print_times(chosen, options, options.tuning_file or Path(scratch, "tuning.json"))


if __name__ == "__main__":
    try:
        main()
    except RunFailed as failure:
        sys.exit(str(failure))
