"""What the benchmarks share: running icbench, and timing contenders in turn."""

import argparse
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Container, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

#: Runs for some seconds and gives the median milliseconds.
Contender = Callable[[float], float]

#: Each runtime's name as a back end, and its makers' name for it.
RUNTIMES = {"litert": "LiteRT", "onnxruntime": "ONNX Runtime", "openvino": "OpenVINO"}


class RunFailed(SystemExit):
    """icbench gave no usable result, which ends the script. The text is its command and its messages."""


def add_icbench_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--icbench", type=Path, default=Path(__file__).parents[1] / "target/release/icbench")


def add_versus_arguments(parser: argparse.ArgumentParser) -> None:
    add_icbench_argument(parser)
    parser.add_argument("--budget", type=float, default=20, help="seconds for each row")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])


def add_arguments(parser: argparse.ArgumentParser, rounds: int) -> None:
    """For a contest with a peer that runs in Python, and so cannot be a rival of `icbench versus`."""
    add_icbench_argument(parser)
    parser.add_argument("--rounds", type=int, default=rounds)
    parser.add_argument("--seconds", type=float, default=0.5, help="for each contender in each round")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the result file of each timed run")


def call(icbench: Path, *arguments: object, statuses: Container[int] = (0,)) -> str:
    """Standard output of a command that ends with one of `statuses`."""
    command = [str(word) for word in (icbench.absolute(), *arguments)]
    finished = subprocess.run(command, capture_output=True, text=True)
    if finished.returncode not in statuses:
        raise RunFailed(f"{' '.join(command)}\n{finished.stderr.strip()}")
    return finished.stdout


def result(icbench: Path, *flags: object) -> Any:
    return json.loads(call(icbench, "run", "--output", "-", *flags))


def verified(run: Any) -> Any:
    if run["verification"]["status"] != "passed":
        raise RunFailed(f"{run['key']}: the answers were not verified")
    return run


def versus(icbench: Path, *flags: object) -> Any:
    """The document of `icbench versus`. A rival may be slower than the base, but must work."""
    text = call(icbench, "versus", "--format", "json", *flags, statuses=(0, 3))
    document = json.loads(text) if text else None
    if not document or any(point["verdict"] == "failed" for point in document["points"]):
        raise RunFailed(f"{' '.join(map(str, flags))}: a rival failed\n{text}")
    return document


def each(flag: str, values: Iterable[object]) -> list[str]:
    return [f"--{flag}={value}" for value in values]


def through_icbench(options: argparse.Namespace, *flags: object) -> Contender:
    def measure(seconds: float) -> float:
        run = result(options.icbench, "--dataset", "synthetic", "--duration", seconds, *flags)
        if options.keep:
            options.keep.mkdir(parents=True, exist_ok=True)
            (options.keep / f"{run['started_at'].replace(':', '')}.json").write_text(json.dumps(run))
        return float(verified(run)["timing"]["predict"]["median_ms"])

    return measure


def in_new_process(function: Callable[..., T], *arguments: object) -> T:
    with multiprocessing.get_context("spawn").Pool(1) as process:
        return process.apply(function, arguments)


def share_runtimes() -> None:
    """Makes icbench load the very libraries that this interpreter imports."""
    os.environ["ICBENCH_RUNTIME_PATH"] = os.pathsep.join(sys.path)


def take_turns(contenders: Mapping[str, Contender], rounds: int, seconds: float) -> dict[str, float]:
    """The median of each contender's medians. A change in the machine's speed hits all alike."""
    names = list(contenders)
    times: dict[str, list[float]] = {name: [] for name in names}
    for _ in range(rounds):
        for name in names:
            times[name].append(contenders[name](seconds))
        names = names[1:] + names[:1]
    return {name: statistics.median(medians) for name, medians in times.items()}


def print_header(*cells: str) -> None:
    print_row(*cells)
    print("|---" * len(cells) + "|")


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
