"""Run the programs of an Arm archive on emulated boards, and compare their answers with LiteRT's and Arm NN's.

    scripts/with-cross python3 scripts/check_arm.py ARCHIVE TEST_DATA

It needs NumPy, Debian's libc6-arm64-cross, and two CPUs.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import arm
import numpy as np

SHARK = "n01491361_tiger_shark"
SHARK_CLASS = 3
FLOAT = "keras_mobilenet_v1_0.25_128_float"
QUANTIZED = "mobilenet_v1_0.25_128_quant"

#: QEMU's options for each. Only the Raspberry Pi 5 has the dot product.
JETSON_NANO = ["-cpu", "cortex-a57"]
RASPBERRY_PI_4 = ["-cpu", "cortex-a72"]
#: With Debian's C library, as the board has. QEMU cannot load glibc 2.17 into large pages, whatever the program.
RASPBERRY_PI_5 = ["-cpu", "cortex-a76", "-p", "16384", "-L", "/usr/aarch64-linux-gnu"]


def expect(what: str, found: object, expected: object) -> None:
    if found != expected:
        sys.exit(f"{what}: found {found}, and expected {expected}")
    print(f"{what}: {found}", flush=True)


def expect_close(what: str, found: Any, expected: Any, bound: float) -> None:
    expect(f"{what}, scores", len(found), len(expected))
    expect(f"{what}, within {bound:.2g}", bool(np.abs(found - expected).max() <= bound), True)


class Installation:
    """An unpacked archive. Its programs run in `folder`, which is also their home."""

    def __init__(self, archive: Path, data: Path, folder: Path) -> None:
        subprocess.run(["tar", "-xzf", archive, "--strip-components=1", "-C", folder], check=True)
        self.data = data
        self.folder = folder

    def run(self, board: list[str], program: str, *arguments: str | Path, **variables: str) -> str:
        command = [*arm.emulator(), *board, self.folder / "bin" / program, *arguments]
        variables["HOME"] = str(self.folder)
        done = subprocess.run(command, cwd=self.folder, env=variables, capture_output=True, text=True)
        if done.returncode != 0:
            sys.exit(f"{program} ended with {done.returncode} on {' '.join(board)}:\n{done.stdout}{done.stderr}")
        return done.stdout

    def result(self, board: list[str], *flags: str | Path) -> Any:
        return json.loads(self.run(board, "icbench", "run", "--duration=0", "--output=-", *flags))

    def check_run(self, board: list[str], model: str, isa: str) -> None:
        images = self.folder / "images"
        images.mkdir(exist_ok=True)
        shutil.copy(self.data / f"imagenet-200/{SHARK}.JPEG", images)
        flags = ["--preprocess=inception", "--normalize=symmetric", "--channel-order=rgb", "--tuning=none"]
        result = self.result(board, "--model", self.data / f"models/{model}.tflite", "--dataset", images, *flags)
        best = result["predictions"][0]["top5"][0]["class"]
        found = result["host"]["isa"], result["verification"]["status"], best
        expect(f"icbench run of {model} on {board[1]}", found, (isa, "passed", SHARK_CLASS))

    def check_ck_classify(self, board: list[str], model: str, steps: int, bound: float) -> None:
        """The model's scores go from 0 to `steps`, and CK's from 0 to 1."""
        np.load(self.data / f"reference/inputs/{SHARK}.128.npy").tofile(self.folder / "shark.rgb8")
        (self.folder / "list.txt").write_text("shark.rgb8\n")
        self.run(
            board,
            "ck-classify",
            CK_ENV_TENSORFLOW_MODEL_TFLITE_FILEPATH=str(self.data / f"models/{model}.tflite"),
            CK_ENV_TENSORFLOW_MODEL_INPUT_LAYER_NAME="input",
            CK_ENV_TENSORFLOW_MODEL_OUTPUT_LAYER_NAME="output",
            CK_ENV_TENSORFLOW_MODEL_NORMALIZE_DATA="YES",
            CK_ENV_TENSORFLOW_MODEL_SUBTRACT_MEAN="NO",
            CK_ENV_DATASET_IMAGENET_PREPROCESSED_DIR=".",
            CK_ENV_DATASET_IMAGENET_PREPROCESSED_SUBSET_FOF="list.txt",
            CK_ENV_DATASET_IMAGENET_PREPROCESSED_INPUT_SQUARE_SIDE="128",
            CK_RESULTS_DIR="scores",
            CK_BATCH_COUNT="1",
            CK_BATCH_SIZE="1",
            CK_SILENT_MODE="NO",
            CK_LWS_TUNER_TYPE="NONE",
        )
        found = np.loadtxt(self.folder / "scores/shark.rgb8.txt") * steps
        expected = np.load(self.data / f"reference/outputs/{model}.litert-ref.{SHARK}.npy").ravel()[-1000:]
        expect_close(f"ck-classify of {model} on {board[1]}", found, expected, bound)

    def check_execute_network(self, board: list[str], model: str, tensor: str, bound: float) -> None:
        files = self.data / "armnn"
        flags = ["-c", "CpuAcc", "-w", "out.txt"]
        self.run(board, "execute-network", *flags, "-m", files / f"{model}.armnn", "-d", files / f"{tensor}.input.txt")
        found = np.array((self.folder / "out.txt").read_text().partition(" : ")[2].split(), float)
        expected = np.loadtxt(files / f"{model}.cpuref.txt")
        expect_close(f"execute-network of {model} on {board[1]}", found, expected, bound)

    def big_little(self, little: int, big: int) -> list[str]:
        """A board on which two of this machine's CPUs are a Cortex-A55 and a Cortex-A76."""
        emulator = arm.emulator()
        root = self.folder / "board"
        (root / "proc").mkdir(parents=True)
        # QEMU looks for every file in this folder first, the C library included.
        for libraries in Path(emulator[emulator.index("-L") + 1]).glob("lib*"):
            (root / libraries.name).symlink_to(libraries)
        cpuinfo = ""
        for cpu, part, capacity in [(little, "0xd05", 414), (big, "0xd0b", 1024)]:
            cpuinfo += f"processor\t: {cpu}\nCPU implementer\t: 0x41\nCPU part\t: {part}\n\n"
            (root / f"sys/devices/system/cpu/cpu{cpu}").mkdir(parents=True)
            (root / f"sys/devices/system/cpu/cpu{cpu}/cpu_capacity").write_text(f"{capacity}\n")
        (root / "proc/cpuinfo").write_text(cpuinfo)
        return ["-cpu", "cortex-a76", "-L", str(root)]

    def check_big_little(self) -> None:
        little, big = sorted(os.sched_getaffinity(0))[:2]
        os.sched_setaffinity(0, {little, big})
        board = self.big_little(little, big)
        tiny = ["--multiplier=0.25", "--resolution=32", "--dataset=synthetic"]
        for flags, cpu, core in [
            ([], big, "Cortex-A76"),
            ([f"--cpus={little}", "--tuning=none"], little, "Cortex-A55"),
        ]:
            result = self.result(board, *tiny, *flags)
            host = result["host"]
            found = host["cpu"], host["cpus"], host["core_types"], result["device"]["name"], result["config"]["threads"]
            expect("icbench run on big.LITTLE", found, ("1x Cortex-A76 + 1x Cortex-A55", str(cpu), core, core, 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("archive", type=Path)
    parser.add_argument("data", type=Path, help="the folder of models, photographs and reference outputs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        installed = Installation(arguments.archive, arguments.data.resolve(), Path(folder))
        installed.check_run(RASPBERRY_PI_4, QUANTIZED, "neon")
        installed.check_run(RASPBERRY_PI_5, FLOAT, "neon-dot")
        installed.check_ck_classify(JETSON_NANO, FLOAT, steps=1, bound=1e-4)
        installed.check_ck_classify(RASPBERRY_PI_5, QUANTIZED, steps=255, bound=1.001)
        installed.check_execute_network(RASPBERRY_PI_4, "mobilenet_v1_0.25_128_float", "hopper_128_float", bound=1e-4)
        # Arm NN's reference computes quantized layers in floats.
        installed.check_execute_network(RASPBERRY_PI_5, QUANTIZED, "hopper_128_uint8", bound=2)
        installed.check_big_little()


if __name__ == "__main__":
    main()
