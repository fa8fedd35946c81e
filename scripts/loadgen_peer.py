"""Hold icbench's server scenario against MLPerf's LoadGen, and print Markdown tables. It needs `mlcommons-loadgen`.

Both sides offer Poisson arrivals at half of capacity to one thread of ONNX Runtime, on the same file. They take turns,
each in a new process. Then icbench alone is offered 50,000 requests a second, on a model that does next to nothing.
"""

import argparse
import json
import multiprocessing
import os
import queue
import statistics
import sys
import tempfile
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from contest import RunFailed, add_icbench_argument, call, print_header, print_row, result
from runtime_overhead import WARM_UP_SECONDS, median_ms, onnxruntime

PERCENTILES = {"median": ("50.00", "median_ms"), "p90": ("90.00", "p90_ms"), "p99": ("99.00", "p99_ms")}
#: How far the median and p90 may be from LoadGen's.
AGREEMENT = 0.15
NULL_RATE = 50_000

#: Takes a seed, and gives the milliseconds of each of `PERCENTILES`.
Side = Callable[[int], list[float]]


def serve_loadgen(model: Path, rate: float, seconds: float, seed: int) -> list[float]:
    """The usual system under test: LoadGen's thread puts requests in a queue, and a worker answers them."""
    import mlperf_loadgen as loadgen

    infer = onnxruntime(model, threads=1)
    median_ms(infer, WARM_UP_SECONDS)
    waiting: queue.SimpleQueue[int] = queue.SimpleQueue()

    def issue(samples: list[Any]) -> None:
        for sample in samples:
            waiting.put(sample.id)

    def work() -> None:
        while True:
            request = waiting.get()
            infer()
            loadgen.QuerySamplesComplete([loadgen.QuerySampleResponse(request, 0, 0)])

    threading.Thread(target=work, daemon=True).start()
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
    return [values[f"result_{percentile}_percentile_latency_ns"] / 1e6 for percentile, _ in PERCENTILES.values()]


def through_loadgen(model: Path, rate: float, seconds: float, seed: int) -> list[float]:
    with multiprocessing.get_context("spawn").Pool(1) as process:
        return process.apply(serve_loadgen, (model, rate, seconds, seed))


def serve(options: argparse.Namespace, flags: list[object], rate: float, seed: int) -> Any:
    scenario = ["--scenario", "server", "--rate", rate, "--duration", options.seconds, "--seed", seed]
    run = result(options.icbench, *flags, *scenario)
    if run["verification"]["status"] != "passed":
        raise RunFailed(f"{run['key']}: the answers were not verified")
    return run


def agrees_with_loadgen(options: argparse.Namespace, scratch: Path) -> bool:
    model = scratch / "network.onnx"
    network = ["--multiplier", options.multiplier, "--resolution", options.resolution]
    call(options.icbench, "export-model", *network, "--output", model)
    flags: list[object] = ["--model", model, "--backend", "onnxruntime", "--threads", 1, "--dataset", "synthetic"]
    capacity = result(options.icbench, *flags, "--scenario", "offline")["timing"]["wall_images_per_second"]
    rate = round(capacity / 2, 1)

    def through_icbench(seed: int) -> list[float]:
        latency = serve(options, flags, rate, seed)["timing"]["latency"]
        return [latency[field] for _, field in PERCENTILES.values()]

    sides: list[Side] = [through_icbench, partial(through_loadgen, model, rate, options.seconds)]
    rounds: list[list[list[float]]] = [[], []]
    for seed in range(options.rounds):
        for side in (seed % 2, 1 - seed % 2):
            rounds[side].append(sides[side](seed))

    print_header(f"Latency at {rate} a second", "icbench (ms)", "LoadGen (ms)", "Ratio")
    ratios = []
    for index, name in enumerate(PERCENTILES):
        ours, theirs = (statistics.median(times[index] for times in side) for side in rounds)
        ratios.append(ours / theirs)
        print_row(name, f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.3f}")
    return all(abs(ratio - 1) <= AGREEMENT for ratio in ratios[:2])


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


def holds_null_rate(options: argparse.Namespace, scratch: Path) -> bool:
    model = scratch / "null.onnx"
    write_null_model(model)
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
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=10, help="for each side in each round")
    options = parser.parse_args()
    # icbench must load the very library that this interpreter imports.
    os.environ["ICBENCH_RUNTIME_PATH"] = os.pathsep.join(sys.path)
    with tempfile.TemporaryDirectory() as scratch:
        agrees = agrees_with_loadgen(options, Path(scratch))
        print()
        holds = holds_null_rate(options, Path(scratch))
    if not agrees:
        sys.exit(f"the median or p90 is over {AGREEMENT:.0%} from LoadGen's")
    if not holds:
        sys.exit(f"{NULL_RATE} requests a second were not held")


if __name__ == "__main__":
    try:
        main()
    except RunFailed as failure:
        sys.exit(str(failure))
