"""Show how often `icbench versus` is right, how soon, and whether taking turns favours a rival.

`verdicts` sets MobileNet v1 0.5/128 against a copy of itself, and against a copy with 10% more multiply-adds.
`fairness` sets `cpu` against ONNX Runtime on v1 1.0/224, by `versus` and by separate runs that alternate.
"""

import argparse
import contextlib
import math
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import onnx
from contest import add_icbench_argument, call, each, print_header, print_row, result, versus

MORE_WORK = 0.1


def add_work(source: Path, target: Path) -> float:
    """Runs some convolutions twice, the largest that fit first. Returns the share of work that this adds."""
    model = onnx.shape_inference.infer_shapes(onnx.load(source))
    graph = model.graph
    shapes = {value.name: [dim.dim_value for dim in value.type.tensor_type.shape.dim] for value in graph.value_info}
    weights = {tensor.name: math.prod(tensor.dims) for tensor in graph.initializer}
    convolutions = [node for node in graph.node if node.op_type == "Conv" and node.output[0] in shapes]

    def work(node: onnx.NodeProto) -> int:
        return int(weights[node.input[1]] * math.prod(shapes[node.output[0]][2:]))

    total = sum(map(work, convolutions))
    added = 0
    for node in sorted(convolutions, key=work, reverse=True):
        if shapes.get(node.input[0]) == shapes[node.output[0]] and added + work(node) <= MORE_WORK * total:
            added += work(node)
            again = onnx.NodeProto()
            again.CopyFrom(node)
            again.name += " again"
            again.output[0] += " first"
            node.input[0] = again.output[0]
            graph.node.insert(list(graph.node).index(node), again)
    onnx.save(model, target)
    return added / total


@contextlib.contextmanager
def busy_core() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as spinner:
        try:
            yield
        finally:
            spinner.kill()


def verdicts(options: argparse.Namespace, folder: Path) -> None:
    base, same, slower = (folder / f"{name}.onnx" for name in ("base", "same", "slower"))
    call(options.icbench, "export-model", "--multiplier", 0.5, "--resolution", 128, "--output", base)
    shutil.copy(base, same)
    added = add_work(base, slower)
    print_header("Rival", "Verdicts", "Change", "Median seconds")
    for title, rival in [("the same", same), (f"{added:.0%} more work", slower)]:
        points, seconds = [], []
        for _ in range(options.trials):
            start = time.perf_counter()
            points += versus(options.icbench, *each("model", [base, rival]), "--threads", 1)["points"]
            seconds.append(time.perf_counter() - start)
        tally = Counter(point["verdict"] for point in points).most_common()
        changes = [point["change_percent"] for point in points]
        found = ", ".join(f"{count} {verdict}" for verdict, count in tally)
        print_row(title, found, f"{min(changes):+.1f}% to {max(changes):+.1f}%", f"{statistics.median(seconds):.1f}")


def fairness(options: argparse.Namespace) -> None:
    backends = ["onnxruntime", "cpu"]
    shared = ["--threads", options.threads]
    points = [versus(options.icbench, *each("backend", backends), *shared)["points"][0] for _ in range(5)]
    print("versus:", ", ".join(f"{1 + point['change_percent'] / 100:.3f}" for point in points))

    def alone(backend: str) -> float:
        run = result(options.icbench, "--backend", backend, *shared, "--duration", 0.5)
        return float(run["timing"]["predict"]["median_ms"])

    pairs = [[alone(backend) for backend in backends] for _ in range(options.trials)]
    print(f"separate runs: {statistics.median(ours / peer for peer, ours in pairs):.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=["verdicts", "fairness"])
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--threads", type=int, default=1, help="for fairness")
    parser.add_argument("--busy", action="store_true", help="keep one core busy meanwhile")
    add_icbench_argument(parser)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, busy_core() if options.busy else contextlib.nullcontext():
        if options.benchmark == "verdicts":
            verdicts(options, Path(scratch))
        else:
            fairness(options)


if __name__ == "__main__":
    main()
