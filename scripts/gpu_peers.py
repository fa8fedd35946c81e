"""Time icbench's GPU back end beside compiled PyTorch and LiteRT's WebGPU accelerator, and print a Markdown table.

It needs an NVIDIA card, PyTorch with CUDA, and ai-edge-litert. Every time is from input in host memory to scores in
host memory. The contenders take turns, round after round, and a figure is the median of a contender's medians.
"""

import argparse
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from cpu_peers import Contender, noise, ours, timed
from torch import nn

SIDE = 224
CLASSES = 1001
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
        return ["--model", f"mobilenet-{self.version}", "--batch-size", str(self.batch)]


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


def pytorch(cell: Cell) -> Contender:
    """Compiled, replayed as a CUDA graph, from pinned uint8 pixels."""
    torch.compiler.reset()
    dtype = torch.float16 if cell.precision == "f16" else torch.float32
    net = network(cell.version).eval().to("cuda", dtype, memory_format=torch.channels_last)
    forward = torch.compile(lambda x: net(x.permute(0, 3, 1, 2).to(dtype) / 127.5 - 1), dynamic=False)
    source = torch.from_numpy(noise([cell.batch, SIDE, SIDE, 3], np.dtype("u1"))).pin_memory()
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


def litert(cell: Cell, icbench: Path, folder: Path) -> Contender:
    """From float pixels, which is all that it takes."""
    from ai_edge_litert.compiled_model import CompiledModel
    from ai_edge_litert.hardware_accelerator import HardwareAccelerator
    from ai_edge_litert.options import GpuOptions, Options

    file = folder / f"{cell.version}-{cell.precision}-{cell.batch}.tflite"
    subprocess.run([icbench, "export-model", *cell.flags, "--output", file], check=True, capture_output=True)
    gpu = GpuOptions(enforce_f32=cell.precision == "f32")
    net = CompiledModel.from_file(
        str(file), options=Options(hardware_accelerators=HardwareAccelerator.GPU, gpu_options=gpu)
    )
    inputs, outputs = net.create_input_buffers(0), net.create_output_buffers(0)
    pixels = noise([cell.batch, SIDE, SIDE, 3], np.dtype("f4"))

    def run() -> None:
        inputs[0].write(pixels)
        net.run_by_index(0, inputs, outputs)
        outputs[0].read(cell.batch * CLASSES, np.float32)

    return timed(run)


def row(cell: Cell, options: argparse.Namespace, folder: Path) -> str:
    flags = [*cell.flags, "--backend", "gpu", "--precision", cell.precision, "--tuning", options.tuning]
    contenders = [
        ours(options.icbench, [*flags, "--tuning-file", str(options.tuning_file or folder / "tuning.json")]),
        pytorch(cell),
        litert(cell, options.icbench, folder),
    ]
    rounds = [[run(options.seconds) for run in contenders] for _ in range(options.rounds)]
    own, *peers = (statistics.median(times) for times in zip(*rounds, strict=True))
    cells = [cell.version, cell.precision, str(cell.batch), *(f"{time:.3f}" for time in (own, *peers))]
    return f"| {' | '.join(cells + [f'{own / time:.2f}' for time in peers])} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cells", nargs="*", type=cell, default=list(map(cell, CELLS)), help=f"such as {CELLS[0]}")
    parser.add_argument("--icbench", type=Path, default=Path(__file__).parents[1] / "target/release/icbench")
    parser.add_argument("--tuning", default="rapid", help="icbench's tuning level")
    parser.add_argument("--tuning-file", type=Path, help="by default, icbench is tuned afresh")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.5, help="for each contender in each round")
    options = parser.parse_args()
    torch.backends.cudnn.benchmark, torch.backends.cudnn.allow_tf32 = True, False
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, milliseconds\n")
    print("| MobileNet | Precision | Batch | icbench | PyTorch | LiteRT | Ratio to PyTorch | Ratio to LiteRT |")
    print("|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as scratch, torch.inference_mode():
        for chosen in options.cells:
            print(row(chosen, options, Path(scratch)), flush=True)


if __name__ == "__main__":
    main()
