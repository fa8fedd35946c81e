"""Check icbench's joules against an NVIDIA card's counter, and time what reading the sensors costs.

It needs `nvidia-ml-py`, and the card to itself. This process reads the counter from outside, all through one run.
The run's trace says when its loop began and ended. Runs with and without sensors then take turns.
"""

import argparse
import json
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import numpy as np
from contest import RunFailed, add_arguments, print_header, print_row, result, take_turns, through_icbench

#: How far the joules may be from the counter's, and how much the sensors may change the median time.
ENERGY_ERROR = 0.05
OVERHEAD = 0.01
POLL_SECONDS = 0.02


def joules_agree(options: argparse.Namespace, flags: list[object]) -> bool:
    import pynvml

    pynvml.nvmlInit()
    card = pynvml.nvmlDeviceGetHandleByIndex(options.card)
    times = []
    joules = []
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(1) as pool:
        trace = Path(scratch, "trace.json")
        loop = ["--dataset", "synthetic", "--duration", options.duration, "--trace", trace]
        running = pool.submit(result, options.icbench, *flags, *loop)
        while not running.done():
            joules.append(pynvml.nvmlDeviceGetTotalEnergyConsumption(card) / 1e3)
            times.append(time.time())
            time.sleep(POLL_SECONDS)
        run = running.result()
        batches = [event for event in json.loads(trace.read_text())["traceEvents"] if event["name"] == "predict"]
    if run["energy"] is None:
        raise RunFailed(f"there is no energy: {run['no_energy']}")

    start = datetime.fromisoformat(run["started_at"]).timestamp() + min(batch["ts"] for batch in batches) / 1e6
    before, after = np.interp([start, start + run["timing"]["loop_ms"] / 1e3], times, joules)
    ours = run["energy"]
    ratio = ours["joules"] / (after - before)
    print_header("Meter", "icbench (J)", "From outside (J)", "Ratio", "Mean (W)", "Idle (W)")
    watts = [ours["mean_watts"], ours["idle_watts"]]
    print_row(ours["covers"], f"{ours['joules']:.0f}", f"{after - before:.0f}", f"{ratio:.3f}", *map(round, watts))
    return bool(abs(ratio - 1) <= ENERGY_ERROR)


def sensors_are_cheap(options: argparse.Namespace, flags: list[object]) -> bool:
    sides = {choice: through_icbench(options, *flags, "--sensors", choice) for choice in ("auto", "none")}
    reading, not_reading = take_turns(sides, options.rounds, options.seconds).values()
    print_header("With sensors (ms)", "Without (ms)", "Ratio")
    print_row(f"{reading:.4f}", f"{not_reading:.4f}", f"{reading / not_reading:.4f}")
    return abs(reading / not_reading - 1) < OVERHEAD


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_arguments(parser, rounds=9)
    parser.add_argument("--model", default="mobilenet-v1")
    parser.add_argument("--batch-size", type=int, default=64)
    parser.add_argument("--card", type=int, default=0, help="NVML's index of the card that icbench chooses")
    parser.add_argument("--duration", type=float, default=10, help="seconds of the run whose joules are checked")
    options = parser.parse_args()
    flags: list[object] = ["--backend", "gpu", "--model", options.model, "--batch-size", options.batch_size]
    agrees = joules_agree(options, flags)
    print()
    is_cheap = sensors_are_cheap(options, flags)
    if not agrees:
        sys.exit(f"the joules are over {ENERGY_ERROR:.0%} from the counter's")
    if not is_cheap:
        sys.exit(f"reading the sensors changes the median time by {OVERHEAD:.0%} or more")


if __name__ == "__main__":
    main()
