"""The recipes as their original libraries compute them.

Reads lines of `image, recipe, width, height, output` (tab-separated) and writes raw RGB to each output.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from scipy import ndimage

BILINEAR, BICUBIC = Image.Resampling.BILINEAR, Image.Resampling.BICUBIC


def stretch(resample):
    return lambda image, *size: np.asarray(image.resize(size, resample))


def inception(image, width, height, parts=16):
    left, top = image.width // parts, image.height // parts
    kept = image.crop((left, top, image.width - left, image.height - top))
    return np.asarray(kept.resize((width, height), BILINEAR))


def covering(image, width, height):
    if image.width * height >= image.height * width:
        return int(height * image.width / image.height), height
    return width, int(width * image.height / image.width)


def centre(pixels, width, height, rounding=int):
    left, top = rounding((pixels.shape[1] - width) / 2), rounding((pixels.shape[0] - height) / 2)
    return pixels[top : top + height, left : left + width]


def torchvision(image, width, height, fraction=0.875, resample=BILINEAR):
    size = covering(image, int(width / fraction), int(height / fraction))
    return centre(np.asarray(image.resize(size, resample)), width, height, round)


def transformers(image, width, height, short):
    size = covering(image, width * short // min(width, height), height * short // min(width, height))
    return centre(np.asarray(image.resize(size, BILINEAR)), width, height)


def mlperf(image, width, height, percent=87.5, interpolation=cv2.INTER_LINEAR):
    size = covering(image, int(100.0 * width / percent), int(100.0 * height / percent))
    return centre(cv2.resize(np.asarray(image), size, interpolation=interpolation), width, height)


def zoom(pixels, width, height):
    # The default mode computes the same spline, but may blacken the last row or column.
    return ndimage.zoom(pixels, (height / pixels.shape[0], width / pixels.shape[1], 1), mode="mirror")


def ck(image, width, height):
    kept = centre(np.asarray(image), max(1, int(image.width * 0.875)), max(1, int(image.height * 0.875)))
    return zoom(kept, width, height)


RECIPES: dict[str, Callable] = {
    "inception": inception,
    "torchvision": torchvision,
    "torchvision(crop 0.95, bicubic)": lambda *given: torchvision(*given, 0.95, BICUBIC),
    "torchvision(short side 256, bilinear)": lambda *given: transformers(*given, 256),
    "torchvision(squash 0.9, bicubic)": lambda image, *size: centre(
        stretch(BICUBIC)(image, *(int(side / 0.9) for side in size)), *size, round
    ),
    "mlperf": mlperf,
    "mlperf(crop 0.875, area)": lambda *given: mlperf(*given, 87.5, cv2.INTER_AREA),
    "mlperf(crop 0.75, bilinear)": lambda *given: mlperf(*given, 75),
    "inception(crop 0.75, bilinear)": lambda *given: inception(*given, 8),
    "stretch": stretch(BILINEAR),
    "stretch(nearest)": stretch(Image.Resampling.NEAREST),
    "stretch(lanczos)": stretch(Image.Resampling.LANCZOS),
    "stretch(area)": stretch(Image.Resampling.BOX),
    "ck": ck,
    "ck(crop 87.5%, via 256)": lambda image, *size: centre(zoom(np.asarray(image), 256, 256), *size),
}

if __name__ == "__main__":
    for line in Path(sys.argv[1]).read_text().splitlines():
        source, recipe, width, height, output = line.split("\t")
        with Image.open(source) as file:
            Path(output).write_bytes(RECIPES[recipe](file.convert("RGB"), int(width), int(height)).tobytes())
