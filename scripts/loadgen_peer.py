"""Hold icbench's server scenario against MLPerf's LoadGen, and print Markdown tables. It needs `mlcommons-loadgen`.

Both sides offer Poisson arrivals at half of capacity to one thread of ONNX Runtime, on the same file and the same CPU,
which needs Linux. A model that does next to nothing then shows each side's own cost, and that icbench holds 50,000
requests a second.

A queue multiplies any change in the machine's speed. So the sides take many short turns, each in a new process, and the
rate follows the capacity from round to round. Times are medians over the rounds, and ratios are taken round by round.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from contest import (
    add_icbench_argument,
    call,
    in_new_process,
    print_header,
    print_row,
    result,
    share_runtimes,
    verified,
)
from runtime_overhead import WARM_UP_SECONDS, median_ms, onnxruntime
from scipy import stats

#: For each latency, LoadGen's name for its percentile, and icbench's.
PERCENTILES = {"median": ("50.00", "median_ms"), "p90": ("90.00", "p90_ms"), "p99": ("99.00", "p99_ms")}
#: The mean time of the runtime's call. Where the sides differ in this, their latencies must too.
SERVICE = "service time"
#: How far these may be from LoadGen's.
JUDGED = ["median", "p90"]
AGREEMENT = 0.15
#: The capacity is the median of the last so many runs of this length.
CAPACITY_RUNS = 5
CAPACITY_SECONDS = 0.3
#: At this rate the null model has no queue, and each request finds its thread asleep.
IDLE_RATE = 400
NULL_RATE = 50_000

#: The milliseconds of each of `PERCENTILES`, and of `SERVICE`.
Turn = dict[str, float]


def computing_cpu() -> int:
    return max(os.sched_getaffinity(0))


def on_onnxruntime(model: Path) -> list[object]:
    return ["--model", model, "--backend", "onnxruntime", "--cpus", computing_cpu(), "--dataset", "synthetic"]


def serve_loadgen(model: Path, rate: float, seconds: float, seed: int) -> Turn:
    """The system under test answers on LoadGen's own thread, so that no hand-over is timed.

    A request that falls due meanwhile is issued late. That is its wait, since LoadGen counts from the scheduled time.
    """
    import mlperf_loadgen as loadgen

    os.sched_setaffinity(0, {computing_cpu()})
    infer = onnxruntime(model, threads=1)
    median_ms(infer, WARM_UP_SECONDS)
    service_seconds: list[float] = []

    def issue(samples: list[Any]) -> None:
        for sample in samples:
            start = time.perf_counter()
            infer()
            service_seconds.append(time.perf_counter() - start)
            loadgen.QuerySamplesComplete([loadgen.QuerySampleResponse(sample.id, 0, 0)])

    settings = loadgen.TestSettings()
    settings.scenario = loadgen.TestScenario.Server
    settings.mode = loadgen.TestMode.PerformanceOnly
    settings.server_target_qps = rate
    settings.server_target_latency_ns = 10**9
    settings.min_duration_ms = round(seconds * 1e3)
    settings.min_query_count = 1
    settings.schedule_rng_seed = seed
    system = loadgen.ConstructSUT(issue, lambda: None)
    samples = loadgen.ConstructQSL(1, 1, lambda _: None, lambda _: None)
    with tempfile.TemporaryDirectory() as folder:
        logs = loadgen.LogSettings()
        logs.log_output.outdir = folder
        logs.enable_trace = False
        loadgen.StartTestWithLogSettings(system, samples, settings, logs)
        lines = Path(folder, "mlperf_log_detail.txt").read_text().splitlines()
    loadgen.DestroyQSL(samples)
    loadgen.DestroySUT(system)
    entries = [json.loads(line.removeprefix(":::MLLOG ")) for line in lines if "_percentile_latency_ns" in line]
    values = {entry["key"]: entry["value"] for entry in entries}
    latencies = {name: values[f"result_{rank}_percentile_latency_ns"] / 1e6 for name, (rank, _) in PERCENTILES.items()}
    return latencies | {SERVICE: statistics.mean(service_seconds) * 1e3}


def serve(options: argparse.Namespace, flags: list[object], rate: float, seed: int) -> Any:
    scenario = ["--scenario", "server", "--rate", rate, "--duration", options.seconds, "--seed", seed]
    return verified(result(options.icbench, *flags, *scenario))


def through_icbench(options: argparse.Namespace, model: Path, rate: float, seed: int) -> Turn:
    timing = serve(options, on_onnxruntime(model), rate, seed)["timing"]
    latencies = {name: timing["latency"][field] for name, (_, field) in PERCENTILES.items()}
    return latencies | {SERVICE: timing["predict"]["mean_ms"]}


def play_rounds(options: argparse.Namespace, model: Path) -> Iterator[tuple[Turn, Turn]]:
    """For each round, icbench's turn and LoadGen's. Which goes first alternates."""
    offline = [*on_onnxruntime(model), "--scenario", "offline", "--duration", CAPACITY_SECONDS]
    capacities = []
    for seed in range(options.rounds):
        capacities.append(result(options.icbench, *offline)["timing"]["wall_images_per_second"])
        rate = statistics.median(capacities[-CAPACITY_RUNS:]) / 2
        ours = partial(through_icbench, options, model, rate, seed)
        theirs = partial(in_new_process, serve_loadgen, model, rate, options.seconds, seed)
        yield (ours(), theirs()) if seed % 2 else (theirs(), ours())[::-1]


def agrees_with_loadgen(options: argparse.Namespace, scratch: Path) -> bool:
    model = scratch / "network.onnx"
    network = ["--multiplier", options.multiplier, "--resolution", options.resolution]
    call(options.icbench, "export-model", *network, "--output", model)
    rounds = list(play_rounds(options, model))

    print_header("At half of capacity", "icbench (ms)", "LoadGen (ms)", "Ratio", "95% interval")
    ratio = {}
    for name in [*PERCENTILES, SERVICE]:
        times = [statistics.median(turn[name] for turn in side) for side in zip(*rounds, strict=True)]
        ratios = [ours[name] / theirs[name] for ours, theirs in rounds]
        ratio[name] = statistics.median(ratios)
        low, high = stats.quantile_test(ratios).confidence_interval()
        print_row(name, *(f"{figure:.2f}" for figure in (*times, ratio[name])), f"{low:.2f} to {high:.2f}")
    return all(abs(ratio[name] - 1) <= AGREEMENT for name in JUDGED)


def write_null_model(path: Path) -> None:
    """Its scores are the mean colour of an image of four pixels a side."""
    import onnx
    from onnx import helper

    nodes = [
        helper.make_node("GlobalAveragePool", ["image"], ["mean"]),
        helper.make_node("Flatten", ["mean"], ["scores"]),
    ]
    image = helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, [1, 3, 4, 4])
    scores = helper.make_tensor_value_info("scores", onnx.TensorProto.FLOAT, [1, 3])
    graph = helper.make_graph(nodes, "null", [image], [scores])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]), path)


def print_own_costs(options: argparse.Namespace, model: Path) -> None:
    ours = through_icbench(options, model, IDLE_RATE, seed=0)
    theirs = in_new_process(serve_loadgen, model, IDLE_RATE, options.seconds, 0)
    print_header("With next to no work", "icbench (ms)", "LoadGen (ms)")
    for name in JUDGED:
        print_row(name, f"{ours[name]:.2f}", f"{theirs[name]:.2f}")


def holds_null_rate(options: argparse.Namespace, model: Path) -> bool:
    print_header("Offered a second", "Served", "Median (µs)", "p99 (µs)", "Valid")
    is_valid = []
    for rate in (NULL_RATE, 10 * NULL_RATE):
        run = serve(options, ["--model", model, "--threads", 1, "--dataset", "synthetic"], rate, seed=0)
        timing = run["timing"]
        is_valid.append(run["scenario"]["valid"])
        latencies = [f"{timing['latency'][field] * 1e3:.1f}" for field in ("median_ms", "p99_ms")]
        print_row(rate, f"{timing['wall_images_per_second']:.0f}", *latencies, "yes" if is_valid[-1] else "no")
    return bool(is_valid[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_icbench_argument(parser)
    parser.add_argument("--multiplier", default="1.0", help="of the MobileNet v1 that is served")
    parser.add_argument("--resolution", default="224")
    parser.add_argument("--rounds", type=int, default=60)
    parser.add_argument("--seconds", type=float, default=2, help="for each side in each round")
    options = parser.parse_args()
    share_runtimes()
    with tempfile.TemporaryDirectory() as scratch:
        agrees = agrees_with_loadgen(options, Path(scratch))
        null_model = Path(scratch, "null.onnx")
        write_null_model(null_model)
        print()
        print_own_costs(options, null_model)
        print()
        holds = holds_null_rate(options, null_model)
    if not agrees:
        sys.exit(f"the median or p90 is over {AGREEMENT:.0%} from LoadGen's")
    if not holds:
        sys.exit(f"{NULL_RATE} requests a second were not held")


if __name__ == "__main__":
    main()
