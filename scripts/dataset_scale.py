"""Run one pass over small and large image folders, with and without --prefetch, and print a Markdown table.

The folders hold labelled links to the sample photographs. The script fails unless every image is scored, the CPU time
for one image grows by no more than a quarter from the smallest folder to the largest, and memory stays under 250 MB.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

PHOTOGRAPHS = Path(__file__).resolve().parent.parent / "datasets" / "photographs"
MAX_MEGABYTES = 250
MAX_GROWTH = 1.25


@dataclass
class Pass:
    images: int
    seconds: float
    cpu_seconds: float
    megabytes: float


def make_dataset(folder: Path, images: int) -> None:
    originals = shutil.copytree(PHOTOGRAPHS, folder.with_name(f"{folder.name}-originals"))
    photographs = sorted(originals.glob("*.jpg"))
    folder.mkdir()
    for index in range(images):
        os.link(photographs[index % len(photographs)], folder / f"{index:08}.jpg")
    (folder / "val.txt").write_text("".join(f"{index:08}.jpg {index % 1000}\n" for index in range(images)))


def one_pass(command: list[str], folder: Path, images: int) -> Pass:
    output = folder.with_suffix(".json")
    command = [*command, "--dataset", str(folder), "--duration", "0", "--output", str(output)]
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status != 0:
        raise SystemExit(f"{command} failed")
    result = json.loads(output.read_text())
    if sum(prediction["label"] is not None for prediction in result["predictions"]) != images:
        raise SystemExit(f"{command} did not score every image")
    return Pass(images, seconds, usage.ru_utime + usage.ru_stime, result["peak_memory_bytes"] / 1e6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--icbench", default="target/release/icbench")
    parser.add_argument("--images", type=int, nargs="+", default=[5_000, 50_000])
    parser.add_argument("flags", nargs="*", help="further flags for `icbench run`, after --")
    arguments = parser.parse_args()
    command = [arguments.icbench, "run", "--threads", "1", "--tuning", "none", *arguments.flags]

    print("| Images | Prefetch | Seconds | ms an image | CPU ms an image | Peak MB |\n|---:|---|---:|---:|---:|---:|")
    passes: dict[bool, list[Pass]] = {False: [], True: []}
    with tempfile.TemporaryDirectory() as scratch:
        for images in sorted(set(arguments.images)):
            folder = Path(scratch) / str(images)
            make_dataset(folder, images)
            for prefetch, done in passes.items():
                run = one_pass([*command, f"--prefetch={prefetch}"], folder, images)
                done.append(run)
                print(
                    f"| {images:,} | {'yes' if prefetch else 'no'} | {run.seconds:.1f} "
                    f"| {run.seconds / images * 1e3:.2f} | {run.cpu_seconds / images * 1e3:.2f} "
                    f"| {run.megabytes:.0f} |",
                    flush=True,
                )
    for done in passes.values():
        growth = (done[-1].cpu_seconds / done[-1].images) / (done[0].cpu_seconds / done[0].images)
        if growth > MAX_GROWTH:
            raise SystemExit(f"an image takes {growth:.2f} times as long in the largest folder")
        if max(run.megabytes for run in done) >= MAX_MEGABYTES:
            raise SystemExit(f"a run took {MAX_MEGABYTES} MB or more")


if __name__ == "__main__":
    main()
