"""Time MobileNet v1 1.0/224 on the CPU in NCHW, from model files and in a large batch, and print a Markdown table.

Each variant is set by `icbench versus` against the built-in network in NHWC at batch 1. All share one tuning file.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from contest import add_versus_arguments, call, each, print_header, print_row, result, versus

BATCH = 64
SETUPS = 9


def print_times(threads: int, options: argparse.Namespace, folder: Path) -> None:
    shared = ["--threads", threads, "--tuning-file", folder / "tuning.json"]
    rivals = [each("layout", ["nhwc", "nchw"]), each("batch-size", [1, BATCH])]
    rivals += [each("model", ["mobilenet-v1", folder / f"v1.{kind}"]) for kind in ("onnx", "tflite")]
    timing = ["--dataset", "synthetic", "--budget", options.budget]
    points = [versus(options.icbench, *flags, *shared, *timing)["points"][0] for flags in rivals]
    ratios = [f"{1 + point['change_percent'] / 100:.3f}" for point in points]
    setups = [result(options.icbench, *shared, "--batch-count", 1)["timing"]["setup_ms"] for _ in range(SETUPS)]
    print_row(threads, f"{points[0]['base']['predict_ms']:.2f}", *ratios, f"{statistics.median(setups):.0f}")


def print_first_run(icbench: Path, folder: Path) -> None:
    start = time.perf_counter()
    megabytes = result(icbench, "--tuning-file", folder / "new.json")["peak_memory_bytes"] / 1e6
    print(f"\nThe default run, with no tuning file: {time.perf_counter() - start:.1f} s and {megabytes:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_versus_arguments(parser)
    options = parser.parse_args()
    print_header("Threads", "Built in (ms)", "NCHW", f"An image of {BATCH}", "`.onnx`", "`.tflite`", "Setup (ms)")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for kind in ("onnx", "tflite"):
            call(options.icbench, "export-model", "--output", folder / f"v1.{kind}")
        for threads in options.threads:
            print_times(threads, options, folder)
        print_first_run(options.icbench, folder)


if __name__ == "__main__":
    main()
