"""A resize and a centre crop, and the recipe of icbench that does the same."""

import itertools
import math
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .preprocessing import Preprocessing, Window


@dataclass(frozen=True)
class Resizing:
    """Sizes are a height and a width."""

    crop_mode: str
    #: In the mode `center` a square, which the scaled image just covers.
    scaled: tuple[int, ...]
    interpolation: str
    cropped: tuple[int, ...]
    rounding: Literal["even", "down"]

    def apply(self, image: Image.Image) -> NDArray[Any]:
        height, width = self.scaled
        if self.crop_mode == "center":
            height = height * image.height // min(image.size)
            width = width * image.width // min(image.size)
        scaled = image.resize((width, height), Image.Resampling[self.interpolation.upper()])
        window = self._window((height, width))
        return np.asarray(scaled)[window.top :, window.left :][: window.height, : window.width]

    def exact(self) -> Preprocessing | None:
        """A recipe keeps the same share of both sides. For any other crop it keeps more, and the file trims that."""
        if self.crop_mode == "squash":
            crop = _fraction(self.cropped, self.scaled)
            is_centred = self._window(self.scaled) == replace(self, rounding="even")._window(self.scaled)
            if crop and is_centred:
                return self._recipe(self.cropped, crop)
            return replace(self._recipe(self.scaled, 1), window=self._window(self.scaled))
        height, width = self.cropped
        if (height - width) % self.period():
            return None
        square = (max(height, width),) * 2
        recipe = self._recipe(square, _fraction(square, self.scaled))
        return recipe if height == width else replace(recipe, window=self._window(square))

    def nearest(self) -> Preprocessing:
        """A recipe alone, whose crop keywords may change: it keeps the larger of the two sides' shares."""
        crops = (_fraction((side,), (scaled,)) or 1 for side, scaled in zip(self.cropped, self.scaled, strict=True))
        return self._recipe(self.cropped, _fraction(self.cropped, self.scaled) or max(crops))

    def period(self) -> int:
        """A margin that grows by a multiple of this has its half rounded the same way."""
        return 4 if self.rounding == "even" else 2

    def _recipe(self, resolution: tuple[int, ...], crop: float | None) -> Preprocessing:
        return Preprocessing(
            resolution, crop=crop, crop_mode=self.crop_mode, interpolation=self.interpolation, rounding=self.rounding
        )

    def _window(self, outer: tuple[int, ...]) -> Window:
        halves = [(whole - side) / 2 for whole, side in zip(outer, self.cropped, strict=True)]
        top, left = (round(half) if self.rounding == "even" else math.floor(half) for half in halves)
        return Window(top, left, *self.cropped)


def _fraction(sides: tuple[int, ...], scaled: tuple[int, ...]) -> float | None:
    """The shortest decimal with which icbench scales `sides` to `scaled`, if there is one."""
    share = min(side / whole for side, whole in zip(sides, scaled, strict=True))
    for digits, less in itertools.product(range(3, 10), (0, 1)):
        fraction = float((math.floor(share * 10**digits) - less) / 10**digits)
        if tuple(int(side / fraction) for side in sides) == scaled:
            return fraction
    return None
