"""How a model is fed, and how its file says so."""

from dataclasses import dataclass, fields, replace
from typing import Any, Literal

import numpy as np

from .._errors import UsageError

FILTERS = ("bilinear", "bicubic", "nearest", "lanczos", "box")
CHOICES = {
    "crop_mode": ("center", "squash"),
    "interpolation": FILTERS,
    "channel_order": ("rgb", "bgr"),
    "channels": (1, 3),
}


@dataclass(frozen=True)
class Window:
    """A part of an image."""

    top: int
    left: int
    height: int
    width: int


@dataclass(frozen=True)
class Preprocessing:
    """`None` stands for what is not known."""

    #: The height and width of the file's input.
    resolution: tuple[int, ...] | None = None
    #: For red, green and blue, in units of 0 to 1.
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    crop: float | None = None
    crop_mode: str | None = None
    interpolation: str | None = None
    channel_order: str | None = None
    #: Those of the model, which may all hold the same grey.
    channels: int | None = None
    grey: bool | None = None
    #: Of a crop's offset: torchvision rounds half a pixel to even, and transformers down.
    rounding: Literal["even", "down"] | None = None
    #: What the model gets of the file's input, where no recipe crops as the transform does.
    window: Window | None = None

    @classmethod
    def of(cls, *, resolution: Any, mean: Any, std: Any, **others: Any) -> "Preprocessing":
        """From values as people write them: one number may stand for all sides or colours."""
        sides = _numbers("resolution", resolution, 2)
        if sides and not all(side >= 1 and side.is_integer() for side in sides):
            raise UsageError(f"resolution: {resolution} is not a size in pixels")
        means = _numbers("mean", mean, 3)
        if means and max(means) > 2:
            raise UsageError(f"mean: {mean} is not in units of 0 to 1; divide it and std by 255")
        deviations = _numbers("std", std, 3)
        if deviations and min(deviations) <= 0:
            raise UsageError(f"std: {std} is not positive")
        return cls(tuple(map(int, sides)) if sides else None, means, deviations, **others)

    def over(self, other: "Preprocessing") -> "Preprocessing":
        """Each part from this one, or else from `other`."""
        own = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(other, **{name: value for name, value in own.items() if value is not None})

    def is_grey(self) -> bool:
        """Whether the file's input has one channel, which icbench normalises as red."""
        return bool(self.grey) or self.channels == 1

    def order(self) -> list[int]:
        """The colour of each of three channels."""
        return [2, 1, 0] if self.channel_order == "bgr" else [0, 1, 2]

    def check(self) -> None:
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                raise UsageError(f"icbench has no {name} {value!r}: pass {name}= as one of {choices}")
        if self.crop is not None and not 0.1 <= self.crop <= 1:
            raise UsageError(f"icbench has no crop of {self.crop}: pass crop= from 0.1 to 1")

    def normalization(self) -> dict[str, list[float]] | None:
        """In pixel levels. A mean or deviation that is given alone leaves the other neutral."""
        if not (self.mean or self.std):
            return None
        return {
            "mean": [255 * mean for mean in self.mean or (0, 0, 0)],
            "std": [255 * std for std in self.std or (1, 1, 1)],
        }

    def geometry(self) -> dict[str, Any] | None:
        if not (self.crop or self.crop_mode or self.interpolation):
            return None
        crop = float(self.crop or (1 if self.crop_mode == "squash" else 0.875))
        interpolation = self.interpolation or "bilinear"
        if self.crop_mode == "squash" and crop == 1:
            return {"stretch": {"filter": interpolation}}
        if self.crop_mode == "squash":
            return {"recipe": f"torchvision(squash {crop}, {interpolation.replace('box', 'area')})"}
        if self.rounding == "down" and self.resolution:
            return {"centre_crop": {"scale": {"short_side": int(min(self.resolution) / crop)}, "filter": interpolation}}
        return {"centre_crop": {"scale": {"fraction": crop}, "filter": interpolation}}

    def stated(self) -> dict[str, Any]:
        """Its part of the metadata entry `icbench`, which harness/import/src/stated.rs defines."""
        return {
            "normalization": self.normalization(),
            "channel_order": self.channel_order or ("rgb" if self.normalization() else None),
            "geometry": self.geometry(),
            "resolution": self.resolution,
        }


def _numbers(name: str, value: Any, count: int) -> tuple[float, ...] | None:
    if value is None:
        return None
    unfit = UsageError(f"{name}: {value!r} is not one number or {count}")
    try:
        numbers = np.broadcast_to(np.ravel(value.tolist() if hasattr(value, "tolist") else value).astype(float), count)
    except (TypeError, ValueError):
        raise unfit from None
    if not np.isfinite(numbers).all():
        raise unfit
    return tuple(numbers.tolist())
