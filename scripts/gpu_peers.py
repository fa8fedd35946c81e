"""Time icbench's GPU back end beside compiled PyTorch on timm's networks, and print a Markdown table.

It needs an NVIDIA card, PyTorch with CUDA, timm and onnx. Nothing is downloaded: the weights are seeded, and icbench
runs the network's ONNX export. Every time is from pixels in host memory to scores in host memory. The contenders take
turns, round after round, and a figure is the median of a contender's medians.
"""

import argparse
import multiprocessing
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import timm
import torch
from contest import add_arguments, print_header, print_row, take_turns, through_icbench
from timm.utils import reparameterize_model
from torch import nn

#: As long as icbench's own on a GPU.
WARM_UP_SECONDS = 0.5
NETWORKS = [
    "mobilenetv1_100",
    "mobilenetv4_conv_small",
    "efficientnet_b0",
    "convnext_atto",
    "deit_tiny_patch16_224",
    "resnet50",
]
DTYPES = {"f16": torch.float16, "f32": torch.float32}

#: One batch through the peer that this process has compiled.
run_peer: Callable[[], None]


@dataclass(frozen=True)
class Cell:
    network: str
    precision: str
    batch: int


def cell(text: str) -> Cell:
    network, precision, batch = text.lower().rsplit("-", 2)
    if not timm.is_model(network) or precision not in DTYPES or int(batch) < 1:
        raise ValueError(text)
    return Cell(network, precision, int(batch))


def build(name: str) -> nn.Module:
    """As it is deployed, with seeded scales. Fresh ones are 0, which hides a branch, or 1, which amplifies rounding."""
    torch.manual_seed(0)
    network = timm.create_model(name, pretrained=False)
    with torch.no_grad():
        for key, parameter in network.named_parameters():
            if key.endswith("gamma"):
                parameter.uniform_(0.1, 0.3)
        for layer in network.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.weight.uniform_(0.3, 0.7)
        torch.optim.swa_utils.update_bn([torch.randn(4, *network.pretrained_cfg["input_size"])], network)
    return reparameterize_model(network.eval())


def export(network: nn.Module, path: Path) -> None:
    example = torch.zeros(1, *network.pretrained_cfg["input_size"])
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(network, (example,), path, dynamo=False, opset_version=17)


def compile_peer(network: nn.Module, cell: Cell) -> Callable[[], None]:
    """Channels last, with frozen weights, replayed as a CUDA graph from pinned uint8 pixels."""
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False
    dtype = DTYPES[cell.precision]
    channels, height, width = network.pretrained_cfg["input_size"]
    network = network.to("cuda", dtype, memory_format=torch.channels_last)
    source = torch.randint(256, (cell.batch, height, width, channels), dtype=torch.uint8).pin_memory()
    resident = source.cuda()
    forward = torch.compile(lambda x: network(x.permute(0, 3, 1, 2).to(dtype) / 127.5 - 1), dynamic=False)
    for _ in range(3):
        forward(resident)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = forward(resident)
    scores = torch.empty_like(output, device="cpu").pin_memory()

    # The graph does not keep the weights alive.
    def run(_weights: object = forward) -> None:
        resident.copy_(source, non_blocking=True)
        graph.replay()
        scores.copy_(output, non_blocking=True)
        torch.cuda.synchronize()

    return run


def start_peer(cell: Cell, model: Path) -> None:
    """Runs in the peer's own process, so that all peers compile at once."""
    global run_peer
    import torch._inductor.config as inductor

    torch.set_num_threads(1)
    inductor.freezing = True
    inductor.compile_threads = 1
    network = build(cell.network)
    export(network, model)
    with torch.no_grad():
        run_peer = compile_peer(network, cell)


def time_peer(seconds: float) -> float:
    for length in (WARM_UP_SECONDS, seconds):
        samples = []
        end = time.perf_counter() + length
        while (start := time.perf_counter()) < end:
            run_peer()
            samples.append(time.perf_counter() - start)
    return statistics.median(samples) * 1e3


def print_times(cell: Cell, peer: ProcessPoolExecutor, model: Path, options: argparse.Namespace) -> None:
    flags = ["--model", model, "--backend", "gpu", "--precision", cell.precision, "--batch-size", cell.batch]
    tuning = ["--tuning", options.tuning, "--tuning-file", options.tuning_file]
    contenders = {
        "icbench": through_icbench(options, *flags, *tuning),
        "PyTorch": lambda seconds: peer.submit(time_peer, seconds).result(),
    }
    own, other = take_turns(contenders, options.rounds, options.seconds).values()
    print_row(cell.network, cell.precision, cell.batch, f"{own:.3f}", f"{other:.3f}", f"{own / other:.2f}")


def print_table(cells: list[Cell], options: argparse.Namespace, scratch: Path) -> None:
    peers = [ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) for _ in cells]
    models = [Path(tempfile.mkdtemp(dir=scratch), f"{cell.network}.onnx") for cell in cells]
    rows = list(zip(cells, peers, models, strict=True))
    # Nothing is timed until all have compiled.
    for started in [peer.submit(start_peer, cell, model) for cell, peer, model in rows]:
        started.result()
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, milliseconds\n")
    print_header("Network", "Precision", "Batch", "icbench", "PyTorch", "Ratio")
    for cell, peer, model in rows:
        print_times(cell, peer, model, options)
        peer.shutdown()


def main() -> None:
    table = [Cell(network, "f16", batch) for network in NETWORKS for batch in (1, 64)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cells", nargs="*", type=cell, default=table, help="such as resnet50-f32-64")
    parser.add_argument("--tuning", default="rapid", help="icbench's tuning level")
    parser.add_argument("--tuning-file", type=Path, help="by default, icbench is tuned afresh")
    add_arguments(parser, rounds=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        options.tuning_file = options.tuning_file or Path(scratch, "tuning.json")
        print_table(options.cells, options, Path(scratch))


if __name__ == "__main__":
    main()
