"""From a model to a checked file."""

import os
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from .._errors import BenchmarkWarning, Error, UsageError
from . import libraries
from .check import Samples, check
from .conversion import write_onnx
from .network import Classifier, unwrapped
from .preprocessing import Preprocessing

ASSUMED_RESOLUTION = (224, 224)


def export(model: Any, path: Path, given: Preprocessing, transform: Any, class_names: Any) -> None:
    if path.suffix.lower() != ".onnx" or path.is_dir():
        raise UsageError(f"{path} is not the name of an .onnx file")
    model = unwrapped(model)
    # Neither a random transform nor a random layer may advance the user's generator.
    with torch.random.fork_rng(devices=[]), torch.autocast("cpu", enabled=False):
        known = libraries.preprocessing(model, transform, given)
        known.check()
        preprocessing = replace(known, resolution=known.resolution or ASSUMED_RESOLUTION)
        samples = Samples(preprocessing)
        classifier = Classifier(model, preprocessing)
        expected = _scores(classifier, samples.tensor())
        classes = expected.shape[1]
        if class_names is None:
            class_names = libraries.class_names(model, transform, classes)
        stated = {**preprocessing.stated(), "class_names": _in_order(class_names, classes), "exporter": "pytorch"}

        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".icbench-", dir=path.parent) as folder:
            staged = Path(folder, path.name)
            write_onnx(classifier, samples.tensor()[:2], stated, staged)
            refusal = check(staged, samples, expected)
            os.replace(staged, path)
    doubts = list(_doubts(known, has_transform=transform is not None))
    if refusal:
        doubts.append(f'was checked on ONNX Runtime, and needs backend="onnxruntime": {refusal}')
    for doubt in doubts:
        warnings.warn(f"{path} {doubt}", BenchmarkWarning, stacklevel=3)


def _scores(classifier: Classifier, images: Any) -> Any:
    try:
        with torch.no_grad():
            scores = classifier(images)
    except Error:
        raise
    except Exception as cause:
        shape = "x".join(map(str, images.shape))
        raise UsageError(f"the model fails on images of {shape}; see resolution= and channels=: {cause}") from cause
    if len(scores) != len(images) or not scores.isfinite().all():
        raise UsageError("the model does not give a row of finite scores for each image")
    return scores


def _in_order(names: Any, classes: int) -> list[str] | None:
    if names is None:
        return None
    if isinstance(names, Mapping):
        # Either indices to names, or names to indices as in torchvision's `class_to_idx`.
        is_inverse = all(isinstance(value, int) for value in names.values())
        by_index = {str(value): key for key, value in names.items()} if is_inverse else names
        by_index = {str(index): name for index, name in by_index.items()}
        if set(by_index) != set(map(str, range(len(names)))):
            raise UsageError("class_names: the indices do not count up from 0")
        names = [by_index[str(index)] for index in range(len(names))]
    if isinstance(names, str | os.PathLike | set):
        raise UsageError("class_names: give a list, in the order of the scores")
    # One score stands for two classes.
    if len(names) != max(classes, 2):
        raise UsageError(f"class_names: there are {len(names)} names for {max(classes, 2)} classes")
    return [str(name) for name in names]


def _doubts(known: Preprocessing, *, has_transform: bool) -> Iterator[str]:
    remedy = "add your resize to the transform, or pass" if has_transform else "pass transform=, or"
    if not known.resolution:
        yield f"takes images of 224x224, since no size is known: {remedy} resolution="
    parts = [
        ("mean and deviation", known.normalization(), "mean= and std="),
        ("crop", known.geometry(), "crop= (1 keeps all of an image that has the input's size)"),
    ]
    if missing := {name: keywords for name, part, keywords in parts if part is None}:
        keywords = " and ".join(missing.values())
        yield f"states no {' or '.join(missing)}, so icbench has to measure or assume that: {remedy} {keywords}"
    if known.window and known.resolution:
        height, width = known.resolution
        yield (
            f"takes images of {height}x{width} and itself crops them to {known.window.height}x{known.window.width}, "
            "since no recipe of icbench crops as the transform does"
        )
