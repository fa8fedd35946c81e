"""What the benchmarks share: running icbench, and timing contenders in turn."""

import argparse
import json
import statistics
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

#: Runs for some seconds and gives the median milliseconds.
Contender = Callable[[float], float]

#: Each runtime's name as a back end, and its makers' name for it.
RUNTIMES = {"litert": "LiteRT", "onnxruntime": "ONNX Runtime", "openvino": "OpenVINO"}


class RunFailed(Exception):
    """icbench gave no usable result. The text is its command and its messages."""


def add_arguments(parser: argparse.ArgumentParser, rounds: int) -> None:
    parser.add_argument("--icbench", type=Path, default=Path(__file__).parents[1] / "target/release/icbench")
    parser.add_argument("--rounds", type=int, default=rounds)
    parser.add_argument("--seconds", type=float, default=0.5, help="for each contender in each round")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the result file of each timed run")


def call(icbench: Path, *arguments: object) -> str:
    """Standard output of a command that succeeds. Wrong answers are a failure."""
    command = [str(word) for word in (icbench, *arguments)]
    finished = subprocess.run(command, capture_output=True, text=True)
    if finished.returncode != 0:
        raise RunFailed(f"{' '.join(command)}\n{finished.stderr.strip()}")
    return finished.stdout


def result(icbench: Path, *flags: object) -> Any:
    return json.loads(call(icbench, "run", "--output", "-", *flags))


def through_icbench(options: argparse.Namespace, *flags: object, must_verify: bool = True) -> Contender:
    def measure(seconds: float) -> float:
        run = result(options.icbench, "--dataset", "synthetic", "--duration", seconds, *flags)
        if options.keep:
            options.keep.mkdir(parents=True, exist_ok=True)
            (options.keep / f"{run['started_at'].replace(':', '')}.json").write_text(json.dumps(run))
        if must_verify and run["verification"]["status"] != "passed":
            raise RunFailed(f"{run['key']}: the answers were not verified")
        return float(run["timing"]["predict"]["median_ms"])

    return measure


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
