"""Time MobileNet v1 1.0/224 on the CPU in NCHW, from model files and in a large batch, and print a Markdown table.

The variants take turns with the built-in network in NHWC at batch 1. All share one tuning file.
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

from contest import RunFailed, add_arguments, call, print_header, print_row, result, take_turns, through_icbench

BATCH = 64
USUAL, BATCHED = "built in", f"batch {BATCH}"


def print_times(threads: int, options: argparse.Namespace, folder: Path) -> None:
    shared = ["--threads", threads, "--tuning-file", folder / "tuning.json"]
    variants: dict[str, list[object]] = {USUAL: [], "NCHW": ["--layout", "nchw"], BATCHED: ["--batch-size", BATCH]}
    variants |= {f"`.{kind}`": ["--model", folder / f"v1.{kind}"] for kind in ("onnx", "tflite")}
    contenders = {name: through_icbench(options, *flags, *shared) for name, flags in variants.items()}
    times = take_turns(contenders, options.rounds, options.seconds)
    times[BATCHED] /= BATCH
    setups = [result(options.icbench, *shared, "--batch-count", 1)["timing"]["setup_ms"] for _ in range(options.rounds)]
    usual = times.pop(USUAL)
    ratios = [f"{milliseconds / usual:.3f}" for milliseconds in times.values()]
    print_row(threads, f"{usual:.2f}", *ratios, f"{statistics.median(setups):.0f}")


def print_first_run(icbench: Path, folder: Path) -> None:
    start = time.perf_counter()
    megabytes = result(icbench, "--tuning-file", folder / "new.json")["peak_memory_bytes"] / 1e6
    print(f"\nThe default run, with no tuning file: {time.perf_counter() - start:.1f} s and {megabytes:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    add_arguments(parser, rounds=9)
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
    try:
        main()
    except RunFailed as failure:
        sys.exit(str(failure))
