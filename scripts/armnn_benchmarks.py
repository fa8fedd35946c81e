"""Measure the throughput of execute-network's pool, and the memory of nn-driver over many rounds.

pool: one and two single-threaded workers take turns, round after round, so that a change in the machine's speed hits
both alike. Two separate processes show what the machine itself allows.

memory: the driver prepares, executes and releases a model in every round. Its resident size is read from /proc.
"""

import argparse
import json
import re
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

POOL_TARGET = 1.8
#: The most that the driver may grow after the first tenth of the rounds.
GROWTH_TARGET = 0.05


def export(programs: Path, model: Path, flags: str) -> None:
    command = [str(programs / "icbench"), "export-model", *flags.split(), "--output", str(model)]
    subprocess.run(command, check=True, capture_output=True)


def throughput(programs: Path, model: Path, iterations: int, workers: int, processes: int) -> float:
    """Inferences a second, summed over processes that run side by side."""
    flags = f"-c CpuAcc -N --number-of-threads 1 -P {workers} -I {iterations * workers}".split()
    command = [str(programs / "execute-network"), "-m", str(model), *flags]
    total = 0.0
    for process in [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(processes)]:
        log = process.communicate()[0]
        overall = re.search(r"Overall Inference time: ([\d.]+) ms", log)
        if process.returncode or not overall:
            raise SystemExit(log)
        total += 1000 * iterations * workers / float(overall[1])
    return total


def pool(programs: Path, model: Path, rounds: int, iterations: int) -> bool:
    export(programs, model, "--model mobilenet-v1")
    contenders = {"one worker": (1, 1), "two workers": (2, 1), "two processes": (1, 2)}
    rates: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, (workers, processes) in contenders.items():
            rates[name].append(throughput(programs, model, iterations, workers, processes))
    ratios = {
        name: statistics.median(a / b for a, b in zip(rates[name], rates["one worker"], strict=True)) for name in rates
    }
    print("| MobileNet v1 1.0/224 | Inferences a second | Ratio |\n|---|--:|--:|")
    for name in contenders:
        print(f"| {name} | {statistics.median(rates[name]):.1f} | {ratios[name]:.2f} |")
    return ratios["two workers"] >= POOL_TARGET


def memory(programs: Path, model: Path, rounds: int, compute: str) -> bool:
    export(programs, model, "--model mobilenet-v1 --multiplier 0.25 --resolution 128")
    tensor = model.with_suffix(".txt")
    tensor.write_text("0.5 " * (128 * 128 * 3))
    command = [str(programs / "nn-driver"), "-c", compute]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as driver:

        def call(**members: Any) -> Any:
            assert driver.stdin and driver.stdout
            print(json.dumps(members), file=driver.stdin, flush=True)
            answer = json.loads(driver.stdout.readline())
            if answer["status"] != "NONE":
                raise SystemExit(answer)
            return answer

        sizes = []
        for _ in range(rounds):
            prepared = call(call="prepare", model=str(model))["id"]
            call(call="execute", id=prepared, inputs=[str(tensor)])
            call(call="release", id=prepared)
            status = Path(f"/proc/{driver.pid}/status").read_text()
            sizes.append(int(status.split("VmRSS:")[1].split()[0]) / 1024)
    tenths = [statistics.median(sizes[rounds * tenth // 10 : rounds * (tenth + 1) // 10]) for tenth in range(10)]
    print(f"{compute}, median resident MiB in each tenth of {rounds} rounds:", *(f"{size:.1f}" for size in tenths))
    return tenths[-1] <= tenths[1] * (1 + GROWTH_TARGET)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--programs", type=Path, default=Path("target/release"), help="the folder of the programs")
    benchmarks = parser.add_subparsers(dest="benchmark", required=True)
    of_pool, of_memory = benchmarks.add_parser("pool"), benchmarks.add_parser("memory")
    of_pool.add_argument("--rounds", type=int, default=7)
    of_pool.add_argument("--iterations", type=int, default=100, help="for each worker in a round")
    of_memory.add_argument("--rounds", type=int, default=1000)
    of_memory.add_argument("--compute", default="CpuAcc")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "model.tflite"
        if arguments.benchmark == "pool":
            met = pool(arguments.programs, model, arguments.rounds, arguments.iterations)
        else:
            met = memory(arguments.programs, model, max(arguments.rounds, 10), arguments.compute)
    raise SystemExit(0 if met else "the target was missed")


if __name__ == "__main__":
    main()
