"""Time icbench's CPU back end beside LiteRT, ONNX Runtime and OpenVINO, and print Markdown tables.

Every contender runs through `icbench run` with the same network and weights. They take turns, round after round, and
a figure is the median of a contender's medians, in milliseconds. The mark is the fastest peer, but a peer whose top-1
on a model file is more than 0.025 below that of icbench's exact arithmetic is shown in brackets and does not set it.
"""

import argparse
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from contest import RUNTIMES, RunFailed, add_arguments, print_header, print_row, result, take_turns, through_icbench

BUILT_IN = {
    "v1-1.0-224": "--model mobilenet-v1",
    "v1-0.5-160": "--model mobilenet-v1 --multiplier 0.5 --resolution 160",
    "v1-0.25-128": "--model mobilenet-v1 --multiplier 0.25 --resolution 128",
    "v2-1.0-224": "--model mobilenet-v2",
    "v3-small": "--model mobilenet-v3-small",
    "resnet50": "--model resnet50",
}
READERS = {".tflite": ["litert", "openvino"], ".onnx": ["onnxruntime", "openvino"]}
ALLOWED_LOSS = 0.025
EXACT, FAST = "icbench", "icbench --fast-math"


@dataclass
class Network:
    name: str
    #: The flags of each contender that runs it: ours, and the peers under their back ends' names.
    flags: dict[str, list[str]]
    #: Each contender's, if it is a model file.
    top1: dict[str, float]

    def is_accurate(self, peer: str) -> bool:
        return not self.top1 or round(self.top1[EXACT] - self.top1[peer], 9) <= ALLOWED_LOSS


def built_in(name: str) -> Network:
    model = BUILT_IN[name].split()
    return Network(name, {EXACT: model} | {peer: [*model, "--backend", peer] for peer in RUNTIMES}, {})


def model_file(path: Path, options: argparse.Namespace) -> Network:
    """Measures each contender's accuracy. Quantized answers on a peer cannot be verified in any other way."""
    model = ["--model", str(path)]
    flags = {EXACT: model, FAST: [*model, "--fast-math"]}
    flags |= {peer: [*model, "--backend", peer] for peer in READERS[path.suffix.lower()]}
    top1 = {}
    for name, own in flags.items():
        run = result(options.icbench, *own, "--dataset", options.dataset, "--duration", 0, "--tuning", "none")
        if run["accuracy"] is None:
            raise RunFailed(f"{options.dataset} has no labels")
        top1[name] = run["accuracy"]["top1"]
    return Network(path.stem, flags, top1)


def print_times(network: Network, threads: int, options: argparse.Namespace, tuning_file: Path) -> None:
    shared = ["--threads", threads, "--batch-size", options.batch_size, "--tuning-file", tuning_file]
    contenders = {
        name: through_icbench(options, *flags, *shared, must_verify=not (network.top1 and name in RUNTIMES))
        for name, flags in network.flags.items()
    }
    # This also fills the tuning file.
    profiled = result(
        options.icbench, *network.flags[EXACT], *shared, "--dataset", "synthetic", "--batch-count", 1, "--profile"
    )
    times = take_turns(contenders, options.rounds, options.seconds)

    def peer_cell(peer: str) -> str:
        if peer not in times:
            return "–"
        return f"{times[peer]:.3f}" if network.is_accurate(peer) else f"({times[peer]:.3f})"

    mark = min((times[peer] for peer in RUNTIMES if peer in times and network.is_accurate(peer)), default=None)
    is_float = profiled["verification"]["tolerance"] > 0 and profiled["model"]["input_type"] == "float32"
    limit_ms = 1e3 * options.batch_size * profiled["model"]["macs"] / profiled["profile"]["peak_macs_per_second"]
    for ours, label in [(EXACT, network.name), (FAST, f"{network.name}, `--fast-math`")]:
        if ours in times:
            ratio = f"{times[ours] / mark:.2f}" if mark else "–"
            to_litert = f"{times[ours] / times['litert']:.2f}" if "litert" in times else "–"
            share = f"{limit_ms / times[ours]:.0%}" if is_float else "–"
            print_row(label, threads, f"{times[ours]:.3f}", *map(peer_cell, RUNTIMES), ratio, to_litert, share)


def print_accuracy(networks: list[Network]) -> None:
    columns = {EXACT: EXACT, FAST: "`--fast-math`"} | RUNTIMES
    print_header("Top-1", *columns.values())
    for network in networks:
        print_row(network.name, *(f"{network.top1[name]:.3f}" if name in network.top1 else "–" for name in columns))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", default=list(BUILT_IN), help=f"{', '.join(BUILT_IN)}, or model files")
    parser.add_argument("--dataset", type=Path, help="labelled images, on which model files' accuracy is measured")
    parser.add_argument("--batch-size", type=int, default=1)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    add_arguments(parser, rounds=5)
    options = parser.parse_args()
    for name in options.networks:
        if name not in BUILT_IN and Path(name).suffix.lower() not in READERS:
            parser.error(f"{name} is no .tflite or .onnx file, and none of {', '.join(BUILT_IN)}")
        if name not in BUILT_IN and not options.dataset:
            parser.error(f"{name} needs --dataset, to see which peers keep its accuracy")

    networks = [built_in(name) if name in BUILT_IN else model_file(Path(name), options) for name in options.networks]
    ratios = ["Ratio to the mark", "Ratio to LiteRT", "Share of the FMA limit"]
    print_header("Network", "Threads", "icbench", *RUNTIMES.values(), *ratios)
    with tempfile.TemporaryDirectory() as scratch:
        for network in networks:
            for threads in options.threads:
                print_times(network, threads, options, Path(scratch, "tuning.json"))
    if files := [network for network in networks if network.top1]:
        print()
        print_accuracy(files)


if __name__ == "__main__":
    try:
        main()
    except RunFailed as failure:
        sys.exit(str(failure))
