"""An exported file's scores on icbench against PyTorch's."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from .._errors import CheckError, RunError
from .._flags import flags
from .._process import call
from .preprocessing import Preprocessing

#: Of the largest score. Healthy exports are within 1e-4.
TOLERANCE = 1e-3
#: Neither is the size that the model is exported with.
BATCH_SIZES = (1, 3)
#: For a model that states none, and is timed with whichever icbench measures.
UNIT = {"mean": [0.0] * 3, "std": [255.0] * 3}


class Samples:
    """Images of the input's size, from smooth to fine and from dark to bright."""

    def __init__(self, preprocessing: Preprocessing) -> None:
        assert preprocessing.resolution
        self.preprocessing = preprocessing
        rng = np.random.default_rng(0)
        self.images = []
        for cells, darkest, brightest in [
            (2, 0, 255),
            (4, 0, 80),
            (8, 170, 255),
            (16, 0, 255),
            (32, 0, 255),
            (64, 0, 255),
        ]:
            pattern = Image.fromarray(rng.integers(darkest, brightest, (cells, cells, 3), dtype=np.uint8))
            image = pattern.resize((preprocessing.resolution[1], preprocessing.resolution[0]))
            self.images.append(image.convert("L") if preprocessing.is_grey() else image)

    def tensor(self) -> Any:
        normalization = self.preprocessing.normalization() or UNIT
        pixels = np.stack([np.asarray(image.convert("RGB")) for image in self.images])
        values = (pixels - normalization["mean"]) / normalization["std"]
        channels = [0] if self.preprocessing.is_grey() else self.preprocessing.order()
        return torch.from_numpy(values[..., channels]).permute(0, 3, 1, 2).float().contiguous()

    def save(self, folder: Path) -> None:
        folder.mkdir()
        for index, image in enumerate(self.images):
            image.save(folder / f"{index}.png")


def check(file: Path, samples: Samples, expected: Any) -> RunError | None:
    """Raises unless the file gives the `expected` scores. If that took ONNX Runtime, returns why."""
    folder = file.with_name("samples")
    samples.save(folder)
    settings = {
        "model": file,
        "dataset": folder,
        "normalize": None if samples.preprocessing.normalization() else "unit",
    }
    try:
        _compare(settings, expected.numpy())
    except RunError as refusal:
        try:
            _compare({**settings, "backend": "onnxruntime"}, expected.numpy())
        except RunError as other:
            raise RunError(f"{refusal}\nNor can the export be checked on ONNX Runtime: {other}") from None
        return refusal
    return None


def _compare(settings: dict[str, Any], expected: Any) -> None:
    fixed = {"labels": "none", "exact_size": "whole", "tuning": "none", "duration": 0, "output": "-"}
    # The user's own settings would change what is checked.
    environment = {
        name: value
        for name, value in os.environ.items()
        if name == "ICBENCH_RUNTIME_PATH" or not name.startswith("ICBENCH_")
    }
    for batch_size in BATCH_SIZES:
        outcome = call(["run", "--print-result", *flags({**settings, **fixed, "batch_size": batch_size})], environment)
        if outcome.error:
            # The file is in a folder that the user never sees.
            outcome.error.args = (str(outcome.error).replace(str(settings["model"]), settings["model"].name),)
            raise outcome.error
        offset = outcome.document["model"]["label_offset"]
        for prediction, scores in zip(outcome.document["predictions"], expected[:, offset:], strict=True):
            difference = _difference(prediction, scores) / max(np.abs(expected).max(), 1e-30)
            if not difference <= TOLERANCE:
                raise CheckError(
                    f"at batch size {batch_size}, the export's scores differ from PyTorch's by {difference:.2g} of the "
                    "largest. Is the model random in evaluation mode, or does one image affect another's scores?"
                )


def _difference(prediction: dict[str, Any], scores: Any) -> float:
    """The five best classes must have PyTorch's scores, and these must be PyTorch's best."""
    by_class = {entry["class"]: entry["score"] for entry in prediction["top5"]}
    # A lone score is that of class 1.
    if len(scores) == 1:
        by_class = {0: by_class[1]}
    classes = list(by_class)
    found = np.array(list(by_class.values()))
    best = np.sort(scores)[::-1][: len(found)]
    return float(max(np.abs(found - scores[classes]).max(), np.abs(found - best).max()))
