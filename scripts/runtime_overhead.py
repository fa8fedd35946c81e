"""Time each runtime through icbench and through its own Python binding, and print a Markdown table.

Both sides run the same file, MobileNet v1 1.0/224, and take turns, each turn in a new process. The binding is timed
at its best: the input is already in place, and the output is not copied out where that can be avoided.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from contest import (
    RUNTIMES,
    Contender,
    add_arguments,
    call,
    in_new_process,
    print_header,
    print_row,
    share_runtimes,
    take_turns,
    through_icbench,
)

Inference = Callable[[], object]

WARM_UP_SECONDS = 0.1


def noise(shape: Sequence[int]) -> np.typing.NDArray[np.float32]:
    return np.random.default_rng(0).uniform(-1, 1, shape).astype(np.float32)


def litert(model: Path, threads: int) -> Inference:
    from ai_edge_litert.interpreter import Interpreter

    net = Interpreter(str(model), num_threads=threads)
    net.allocate_tensors()
    source = net.get_input_details()[0]
    net.set_tensor(source["index"], noise(source["shape"]))
    return lambda: net.invoke()


def onnxruntime(model: Path, threads: int) -> Inference:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    net = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    feed = {source.name: noise(source.shape) for source in net.get_inputs()}
    return lambda: net.run(None, feed)


def openvino(model: Path, threads: int) -> Inference:
    # It reports to its makers only if it can import this.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino as ov

    config = {"INFERENCE_NUM_THREADS": threads, "PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32"}
    request = ov.Core().compile_model(model, "CPU", config).create_infer_request()
    source = request.get_input_tensor().data
    source[:] = noise(source.shape)
    return lambda: request.infer(share_outputs=True)


BINDINGS = {"litert": (litert, "tflite"), "onnxruntime": (onnxruntime, "onnx"), "openvino": (openvino, "onnx")}


def median_ms(infer: Inference, seconds: float) -> float:
    samples: list[float] = []
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or not samples:
        infer()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples) * 1e3


def time_binding(backend: str, model: Path, threads: int, seconds: float) -> float:
    infer = BINDINGS[backend][0](model, threads)
    median_ms(infer, WARM_UP_SECONDS)
    return median_ms(infer, seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backends", nargs="+", choices=list(RUNTIMES), default=list(RUNTIMES))
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    add_arguments(parser, rounds=9)
    options = parser.parse_args()
    share_runtimes()
    print_header("Runtime", "Threads", "Through icbench (ms)", "Through Python (ms)", "Ratio")
    with tempfile.TemporaryDirectory() as scratch:
        for backend in options.backends:
            model = Path(scratch, f"{backend}.{BINDINGS[backend][1]}")
            call(options.icbench, "export-model", "--model", "mobilenet-v1", "--output", model)
            for threads in options.threads:
                flags = ["--model", model, "--normalize", "symmetric", "--backend", backend, "--threads", threads]
                contenders: dict[str, Contender] = {
                    "icbench": through_icbench(options, *flags),
                    "Python": partial(in_new_process, time_binding, backend, model, threads),
                }
                ours, theirs = take_turns(contenders, options.rounds, options.seconds).values()
                print_row(RUNTIMES[backend], threads, f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.3f}")


if __name__ == "__main__":
    main()
