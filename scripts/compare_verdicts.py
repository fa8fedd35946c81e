"""Count how often `icbench compare` cries wolf, and how often it catches a real slowdown of 10%.

Each trial times three folders of runs, which take turns in shuffled order: a network of ten equal convolutions, the
same network again, and one with an eleventh. The first folder is then compared with each of the others.
"""

import argparse
import json
import random
import statistics
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

LAYERS = {"base": 10, "same": 10, "slower": 11}
CHANNELS, SIDE = 32, 16


def write_network(path: Path, layers: int) -> None:
    """A cheap stem, `layers` 3x3 convolutions that do 99% of the work, and a pooled score for each channel."""
    generator = np.random.default_rng(0)
    nodes, weights, last = [], [], "image"
    for index, (inputs, size) in enumerate([(3, 1)] + [(CHANNELS, 3)] * layers):
        values = generator.normal(0, np.sqrt(2 / (inputs * size * size)), (CHANNELS, inputs, size, size))
        weights.append(numpy_helper.from_array(values.astype(np.float32), f"weights{index}"))
        nodes.append(helper.make_node("Conv", [last, f"weights{index}"], [f"conv{index}"], pads=[size // 2] * 4))
        nodes.append(helper.make_node("Relu", [f"conv{index}"], [last := f"relu{index}"]))
    nodes.append(helper.make_node("GlobalAveragePool", [last], ["pooled"]))
    nodes.append(helper.make_node("Flatten", ["pooled"], ["scores"]))
    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, SIDE, SIDE])
    scores = helper.make_tensor_value_info("scores", TensorProto.FLOAT, [1, CHANNELS])
    graph = helper.make_graph(nodes, "chain", [image], [scores], weights)
    path.parent.mkdir()
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)


def measure(arguments: argparse.Namespace, model: Path, folder: Path) -> None:
    flags = ["--dataset", "synthetic", "--threads", "1", "--tuning", "none", "--duration", str(arguments.seconds)]
    command = [arguments.icbench, "run", "--model", model, *flags, "--output", f"{folder}/"]
    subprocess.run(command, check=True, capture_output=True)


def compare(icbench: Path, base: Path, new: Path) -> Any:
    finished = subprocess.run([icbench, "compare", base, new, "--format", "json"], capture_output=True, text=True)
    if finished.returncode not in (0, 3):
        raise SystemExit(finished.stderr)
    [point] = json.loads(finished.stdout)["points"]
    return point


def describe(title: str, points: list[Any]) -> None:
    verdicts = Counter(point["verdict"] for point in points)
    changes = [point["change_percent"] for point in points]
    tally = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
    print(f"{title}: {tally}; change {statistics.median(changes):+.1f}% ({min(changes):+.1f}% to {max(changes):+.1f}%)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--icbench", type=Path, default=Path("target/release/icbench"))
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--runs", type=int, default=15, help="processes on each side of a comparison")
    parser.add_argument("--seconds", type=float, default=0.03, help="the length of each process's timed loop")
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep the results")
    arguments = parser.parse_args()

    shuffler = random.Random(0)
    points: dict[str, list[Any]] = {"same": [], "slower": []}
    with tempfile.TemporaryDirectory() as scratch:
        models = {side: Path(scratch, side, "chain.onnx") for side in LAYERS}
        for side, model in models.items():
            write_network(model, LAYERS[side])
        for trial in range(arguments.trials):
            folder = Path(arguments.keep or scratch, f"trial{trial}")
            for _ in range(arguments.runs):
                for side in shuffler.sample(list(LAYERS), len(LAYERS)):
                    measure(arguments, models[side], folder / side)
            for side, found in points.items():
                found.append(compare(arguments.icbench, folder / "base", folder / side))
    describe("With itself", points["same"])
    describe("With 10% more work", points["slower"])


if __name__ == "__main__":
    main()
