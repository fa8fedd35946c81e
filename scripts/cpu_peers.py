"""Time icbench's CPU back end beside LiteRT, ONNX Runtime and OpenVINO, and print a Markdown table.

Every contender gets the same network and weights, at batch 1. They take turns, round after round, so that a change
in the machine's speed hits all alike. A figure is the median of a contender's medians.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

#: Runs for some seconds and gives the median milliseconds.
Contender = Callable[[float], float]

BUILT_IN = {
    "v1-1.0-224": "--model mobilenet-v1",
    "v1-0.5-160": "--model mobilenet-v1 --multiplier 0.5 --resolution 160",
    "v1-0.25-128": "--model mobilenet-v1 --multiplier 0.25 --resolution 128",
    "v2-1.0-224": "--model mobilenet-v2",
    "v3-small": "--model mobilenet-v3-small",
    "resnet50": "--model resnet50",
}
PEERS = ["LiteRT", "ONNX Runtime", "OpenVINO"]


@dataclass
class Network:
    name: str
    flags: list[str]
    tflite: Path
    onnx: Path | None


def ours(icbench: Path, flags: list[str]) -> Contender:
    def measure(seconds: float) -> float:
        command = [str(icbench), "run", "--dataset", "synthetic", "--duration", str(seconds), "--output", "-", *flags]
        result = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
        if result["verification"]["status"] != "passed":
            raise SystemExit(f"{command}: verification did not pass")
        return float(result["timing"]["predict"]["median_ms"])

    return measure


def timed(run: Callable[[], object]) -> Contender:
    def measure(seconds: float) -> float:
        for _ in range(3):
            run()
        samples, end = [], time.perf_counter() + seconds
        while (start := time.perf_counter()) < end:
            run()
            samples.append(time.perf_counter() - start)
        time.sleep(0.15)  # Lets its spinning threads go to sleep before the next turn.
        return statistics.median(samples) * 1e3

    return measure


def noise(shape: list[int], dtype: np.dtype[np.generic]) -> np.typing.NDArray[np.generic]:
    pixels = np.random.default_rng(0).integers(0, 256, shape)
    return np.asarray(pixels / 127.5 - 1 if dtype == np.float32 else pixels).astype(dtype)


def litert(model: Path, threads: int) -> Contender:
    from ai_edge_litert.interpreter import Interpreter

    net = Interpreter(str(model), num_threads=threads)
    net.allocate_tensors()
    source = net.get_input_details()[0]
    net.set_tensor(source["index"], noise(source["shape"], source["dtype"]))
    return timed(net.invoke)


def onnxruntime(model: Path, threads: int) -> Contender:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    net = ort.InferenceSession(model, options)
    feed = {source.name: noise(source.shape, np.dtype("f4")) for source in net.get_inputs()}
    return timed(lambda: net.run(None, feed))


def openvino(model: Path, threads: int) -> Contender:
    import openvino as ov

    config = {"INFERENCE_NUM_THREADS": threads, "PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32"}
    request = ov.Core().compile_model(model, "CPU", config).create_infer_request()
    source = request.get_input_tensor().data
    source[:] = noise(source.shape, source.dtype)
    return timed(lambda: request.infer(share_outputs=True))


def built_in(icbench: Path, name: str, folder: Path) -> Network:
    flags, files = BUILT_IN[name].split(), [folder / f"{name}.{kind}" for kind in ("tflite", "onnx")]
    for file in files:
        subprocess.run([icbench, "export-model", *flags, "--output", file], check=True, capture_output=True)
    return Network(name, flags, files[0], files[1])


def row(network: Network, threads: int, options: argparse.Namespace, folder: Path) -> str:
    flags = [*network.flags, "--threads", str(threads), "--tuning-file", str(folder / "tuning.json")]
    contenders = {
        "icbench": ours(options.icbench, flags),
        "LiteRT": litert(network.tflite, threads),
        "OpenVINO": openvino(network.onnx or network.tflite, threads),
    }
    if network.onnx:
        contenders["ONNX Runtime"] = onnxruntime(network.onnx, threads)
    else:
        contenders["fast"] = ours(options.icbench, [*flags, "--fast-math"])
    rounds = [{name: run(options.seconds) for name, run in contenders.items()} for _ in range(options.rounds)]
    medians = {name: statistics.median(times[name] for times in rounds) for name in contenders}
    best = min(medians[peer] for peer in PEERS if peer in medians)
    own = [medians[name] for name in ("icbench", "fast") if name in medians]
    cells = [network.name, str(threads), " / ".join(f"{time:.3f}" for time in own)]
    cells += [f"{medians[peer]:.3f}" if peer in medians else "" for peer in PEERS]
    return f"| {' | '.join(cells)} | {' / '.join(f'{time / best:.2f}' for time in own)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", default=list(BUILT_IN), help=f"{', '.join(BUILT_IN)} or .tflite files")
    parser.add_argument("--icbench", type=Path, default=Path(__file__).parents[1] / "target/release/icbench")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.5, help="for each contender in each round")
    options = parser.parse_args()
    print(f"| Network | Threads | icbench (exact / --fast-math) | {' | '.join(PEERS)} | Ratio to the fastest |")
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.networks:
            if name in BUILT_IN:
                network = built_in(options.icbench, name, Path(scratch))
            else:
                network = Network(Path(name).stem, ["--model", name], Path(name), None)
            for threads in options.threads:
                print(row(network, threads, options, Path(scratch)), flush=True)


if __name__ == "__main__":
    main()
