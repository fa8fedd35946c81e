"""Time icbench's image loading beside the library that defined each recipe, and print a Markdown table.

Both read, decode, crop and resize every image of a folder to 224x224 on one thread, in turns. icbench's time is the
load time of a real run, which also normalises the pixels. A figure is the median over the rounds of the mean time.
"""

import argparse
import json
import runpy
import statistics
import subprocess
import time
from pathlib import Path

import cv2
from PIL import Image

ROOT = Path(__file__).parents[1]
#: The functions that the tests compare icbench's pixels with.
RECIPES = runpy.run_path(str(ROOT / "harness/dataset/tests/recipes.py"))["RECIPES"]
PEERS = {"inception": "Pillow", "torchvision": "Pillow", "mlperf": "OpenCV", "ck": "Pillow and SciPy"}
SIDE = 224


def ours(icbench: Path, folder: Path, recipe: str) -> tuple[float, list[Path]]:
    """The milliseconds for an image, and the images."""
    flags = f"--multiplier 0.25 --resolution {SIDE} --threads 1 --tuning none --duration 0 --labels none --output -"
    command = [str(icbench), "run", "--dataset", str(folder), "--preprocess", recipe, *flags.split()]
    result = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    return float(result["timing"]["load"]["mean_ms"]), [folder / answer["image"] for answer in result["predictions"]]


def pillow_recipe(path: Path, recipe: str) -> None:
    with Image.open(path) as image:
        RECIPES[recipe](image if image.mode == "RGB" else image.convert("RGB"), SIDE, SIDE)


def opencv_recipe(path: Path, _: str) -> None:
    pixels = cv2.imread(str(path), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION)
    if pixels is None:
        raise SystemExit(f"OpenCV cannot read {path}")
    scale = SIDE / 0.875 / min(pixels.shape[:2])
    cv2.resize(pixels, (int(pixels.shape[1] * scale), int(pixels.shape[0] * scale)), interpolation=cv2.INTER_LINEAR)


def theirs(images: list[Path], recipe: str) -> float:
    load = opencv_recipe if PEERS[recipe] == "OpenCV" else pillow_recipe
    start = time.perf_counter()
    for path in images:
        load(path, recipe)
    return (time.perf_counter() - start) * 1e3 / len(images)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--recipes", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--icbench", type=Path, default=ROOT / "target/release/icbench")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    cv2.setNumThreads(1)
    print("| Recipe | Peer | icbench (ms) | Peer (ms) | Ratio |\n|---|---|---|---|---|")
    for recipe in options.recipes:
        rounds = []
        for _ in range(options.rounds):
            own, images = ours(options.icbench, options.folder, recipe)
            rounds.append((own, theirs(images, recipe)))
        own, peer = map(statistics.median, zip(*rounds, strict=True))
        print(f"| `{recipe}` | {PEERS[recipe]} | {own:.2f} | {peer:.2f} | {own / peer:.2f} |", flush=True)


if __name__ == "__main__":
    main()
