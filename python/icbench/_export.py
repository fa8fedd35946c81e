"""`export_torch`. Its work is in the package `_torch`, which is imported on first use since it needs PyTorch."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal


def export_torch(
    model: Any,
    path: str | os.PathLike[str],
    *,
    transform: Any = None,
    class_names: Sequence[str] | Mapping[int, str] | None = None,
    resolution: int | Sequence[int] | None = None,
    mean: float | Sequence[float] | None = None,
    std: float | Sequence[float] | None = None,
    crop: float | None = None,
    crop_mode: Literal["center", "squash"] | None = None,
    interpolation: Literal["nearest", "bilinear", "bicubic", "lanczos", "box"] | None = None,
    channel_order: Literal["rgb", "bgr"] | None = None,
    channels: Literal[1, 3] | None = None,
) -> Path:
    """Write a PyTorch classifier as one `.onnx` file, with its preprocessing and class names inside.

    timm's and transformers' models know these themselves. For others, give `transform`: torchvision's weights
    (`ResNet18_Weights.DEFAULT`), an image processor, or whatever turns a PIL image into the model's input at
    validation. The other keywords override single parts. `resolution` is a side, or a height and a width.
    `mean` and `std` are in units of 0 to 1. `crop` is the share of the scaled image that is kept, and `crop_mode`
    says whether scaling keeps the aspect ratio, as in timm. If only some of those two and `interpolation` are known,
    the others are torchvision's. `channels` is by default that of the first convolution.

    Grey images for a colour model give a file with one channel, which it repeats. A crop of another shape than the
    resize gives a file with a larger input, which it trims, and a warning.

    The file takes any batch size. It is put at `path` only after icbench has run it and got PyTorch's scores.
    `model` itself is not touched: a float32 copy on the CPU is exported, in evaluation mode.
    """
    try:
        from ._torch.export import export
        from ._torch.preprocessing import Preprocessing
    except ModuleNotFoundError as missing:
        raise ModuleNotFoundError(f"export_torch needs {missing.name}: install icbench[torch]") from missing
    given = Preprocessing.of(
        resolution=resolution,
        mean=mean,
        std=std,
        crop=crop,
        crop_mode=crop_mode,
        interpolation=interpolation,
        channel_order=channel_order,
        channels=channels,
    )
    export(model, Path(path), given, transform, class_names)
    return Path(path)
