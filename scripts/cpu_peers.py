"""Time icbench's CPU back end beside LiteRT, ONNX Runtime and OpenVINO, and print a Markdown table.

Each row is one `icbench versus`, in which every rival has the same network and weights. Times are in milliseconds. The
mark is the fastest peer, but one whose top-1 on `--dataset` is more than 0.025 below icbench's is shown in brackets and
does not set it. In a bf16 row each peer has its default precision: bf16 for OpenVINO, and f32 for the others.
"""

import argparse
import statistics
import tempfile
from pathlib import Path
from typing import Any

from contest import RUNTIMES, add_versus_arguments, each, print_header, print_row, versus

BUILT_IN = {
    "v1-1.0-224": "--model mobilenet-v1",
    "v1-0.5-160": "--model mobilenet-v1 --multiplier 0.5 --resolution 160",
    "v1-0.25-128": "--model mobilenet-v1 --multiplier 0.25 --resolution 128",
    "v2-1.0-224": "--model mobilenet-v2",
    "v3-small": "--model mobilenet-v3-small",
    "v4-small": "--model mobilenet-v4-conv-small",
    "resnet18": "--model resnet18",
    "resnet50": "--model resnet50",
    "deit-tiny": "--model deit-tiny",
    "convnext-atto": "--model convnext-atto",
}
READERS = {".tflite": ["litert", "openvino"], ".onnx": ["onnxruntime", "openvino"]}
ALLOWED_LOSS = 0.025


def contest(network: str, threads: int, options: argparse.Namespace, tuning_file: Path) -> dict[str, Any]:
    """Each rival's place in the ranking, by back end and any `bf16`. Ours with `--fast-math` is `fast`."""
    flags = BUILT_IN[network].split() if network in BUILT_IN else ["--model", network]
    readers = READERS.get(Path(network).suffix.lower(), RUNTIMES)
    flags += each("backend", ["cpu", *(peer for peer in readers if peer in options.peers)])
    # A bf16 row needs f32 too, for the peers that have no bf16.
    flags += each("precision", ["f32", "bf16"] if "bf16" in options.precision else ["f32"])
    flags += each("fast-math", ["false", "true"] if options.fast_math else [])
    flags += ["--dataset", options.dataset, f"--batch-size={options.batch_size}", f"--threads={threads}"]
    document = versus(options.icbench, *flags, "--tuning-file", tuning_file, "--budget", options.budget)

    def name(rival: str) -> str:
        return ("fast" if "=true" in rival else rival.split()[0]) + (" bf16" if "bf16" in rival else "")

    return {name(place["name"]): place for place in document["ranking"]}


def at_precision(places: dict[str, Any], precision: str) -> dict[str, Any]:
    """The places of one row, by back end. A peer without bf16 is there in f32."""
    in_f32 = {name: place for name, place in places.items() if " " not in name}
    in_bf16 = {name.split()[0]: place for name, place in places.items() if " " in name}
    return in_f32 | in_bf16 if precision == "bf16" else in_f32


def print_rows(label: str, threads: int, places: dict[str, Any]) -> float | None:
    """Returns our time over the mark's."""

    def is_accurate(place: Any) -> bool:
        return place["top1"] is None or round(places["cpu"]["top1"] - place["top1"], 9) <= ALLOWED_LOSS

    def cell(place: Any) -> str:
        if place is None:
            return "–"
        time = f"{place['predict_ms']:.3g}" if place["predict_ms"] < 100 else f"{place['predict_ms']:.0f}"
        time = time if is_accurate(place) else f"({time})"
        return time if place["top1"] is None else f"{time}, {place['top1']:.1%}"

    peers = [places.get(peer) for peer in RUNTIMES]
    mark = min((place["ratio_to_base"] for place in peers if place and is_accurate(place)), default=None)
    for ours, name in [("cpu", label), ("fast", f"{label}, `--fast-math`")]:
        if ours in places:
            ratio = f"{places[ours]['ratio_to_base'] / mark:.2f}" if mark else "–"
            print_row(name, threads, cell(places[ours]), *map(cell, peers), ratio)
    return float(places["cpu"]["ratio_to_base"] / mark) if mark else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", default=list(BUILT_IN), help=f"{', '.join(BUILT_IN)}, or model files")
    parser.add_argument("--dataset", default="synthetic", help="labelled images, to see which peers keep the accuracy")
    parser.add_argument("--fast-math", action="store_true", help="also time icbench with that flag")
    parser.add_argument("--precision", nargs="+", choices=["f32", "bf16"], default=["f32"], help="a row for each")
    parser.add_argument("--peers", nargs="+", choices=list(RUNTIMES), default=list(RUNTIMES))
    parser.add_argument("--batch-size", type=int, default=1)
    add_versus_arguments(parser)
    options = parser.parse_args()
    for network in options.networks:
        if network not in BUILT_IN and Path(network).suffix.lower() not in READERS:
            parser.error(f"{network} is no .tflite or .onnx file, and none of {', '.join(BUILT_IN)}")

    print_header("Network", "Threads", "icbench", *RUNTIMES.values(), "Ratio to the mark")
    ratios: dict[str, list[float]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for network in options.networks:
            for threads in options.threads:
                places = contest(network, threads, options, Path(scratch, "tuning.json"))
                name = network if network in BUILT_IN else Path(network).stem
                for precision in options.precision:
                    label = name if options.precision == ["f32"] else f"{name}, {precision}"
                    if ratio := print_rows(label, threads, at_precision(places, precision)):
                        ratios.setdefault(f"{precision}, {threads} thread(s)", []).append(ratio)
    for rows, found in ratios.items():
        print(f"\n{rows}: geometric mean {statistics.geometric_mean(found):.2f}, worst {max(found):.2f}")


if __name__ == "__main__":
    main()
