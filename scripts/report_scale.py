"""Measure the time and memory of `icbench report` on many results, and how quickly Chromium answers on its page.

The results are copies of one real result file, each with a name, a back end, a time and an accuracy of its own. By
default every copy is a point of its own, which makes the largest page.
"""

import argparse
import json
import os
import random
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from chromium import browse

BACKENDS = ["cpu", "gpu", "litert", "onnxruntime"]


def write_copies(original: Path, folder: Path, copies: int, runs_per_point: int) -> None:
    result = json.loads(original.read_text())
    result["key"], result["model"]["name"], result["device"]["backend"] = "@model @backend", "@model", "@backend"
    result["timing"]["predict"]["median_ms"] = "@time"
    result["accuracy"] = (result["accuracy"] or {"images": 200}) | {"top1": "@top1", "top5": "@top5", "top1_ci95": None}
    template, generator = json.dumps(result, indent=2), random.Random(0)
    folder.mkdir()
    for copy in range(copies):
        model, backend = divmod(copy // runs_per_point, len(BACKENDS))
        size = random.Random(model).random()
        top1 = 0.3 + 0.5 * size * random.Random(-model - 1).uniform(0.5, 1)
        values = {
            "@model": f"network-{model}",
            "@backend": BACKENDS[backend],
            '"@time"': str(100**size * generator.uniform(1, 2)),
            '"@top1"': str(top1),
            '"@top5"': str(top1**0.5),
        }
        text = template
        for placeholder, value in values.items():
            text = text.replace(placeholder, value)
        (folder / f"{copy}.json").write_text(text)


def time_report(icbench: Path, folder: Path, page: Path) -> None:
    start = time.perf_counter()
    process = subprocess.Popen([icbench, "report", folder, "--output", page])
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        raise SystemExit("icbench report failed")
    read = sum(file.stat().st_size for file in folder.iterdir())
    print(f"report: {seconds:.1f} s and {usage.ru_maxrss * 1024 / 1e6:.0f} MB of memory")
    print(f"{read / 1e6:.0f} MB of results, and a page of {page.stat().st_size / 1e6:.1f} MB")


def time_page(path: Path) -> None:
    with browse() as page:
        steps: dict[str, Callable[[], None]] = {
            "open": lambda: page.open(path),
            "sort by name": lambda: page.click("#sort-Point"),
            "sort by accuracy": lambda: page.click("#sort-Top-1"),
            "next page": lambda: page.click("#next"),
            "open a point": lambda: page.click("#points tbody tr"),
            "filter": lambda: page.type("#filter", "gpu"),
            "clear the filter": lambda: page.type("#filter", " "),
        }
        for name, step in steps.items():
            start = time.perf_counter()
            step()
            page.await_frame()
            print(f"{name}: {time.perf_counter() - start:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("result", type=Path, help="a result file, best from a run with labels and --profile")
    parser.add_argument("--icbench", type=Path, default=Path("target/release/icbench"))
    parser.add_argument("--copies", type=int, default=10_000)
    parser.add_argument("--runs-per-point", type=int, default=1)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, page = Path(scratch, "results"), Path(scratch, "report.html")
        write_copies(arguments.result, folder, arguments.copies, arguments.runs_per_point)
        time_report(arguments.icbench, folder, page)
        time_page(page)


if __name__ == "__main__":
    main()
