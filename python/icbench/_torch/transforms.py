"""The preprocessing that a transform does, found by giving it test images.

That serves every library, and a user's own function, without a knowledge of their classes.
"""

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .._errors import UsageError
from .preprocessing import FILTERS, Preprocessing
from .resizing import Resizing

#: Channels, height and width.
Planes = NDArray[np.float64]
Transform = Callable[[Image.Image], Planes]
#: Test images, and what the transform makes of them.
Pairs = list[tuple[Image.Image, Planes]]

#: The mean difference, in pixel levels, up to which a transform is taken for a recipe. Rounding alone gives about 0.3.
MAX_DIFFERENCE = 1.0
#: Width and height. Their margins differ enough to show how a crop's offset is rounded.
SIZES = [(500 + 3 * step, 375) for step in range(4)] + [(333, 500)]
ADVICE = (
    "Pass crop= and crop_mode= as well, to resize as icbench can, which may change the accuracy; "
    "or save the images already resized, and pass resolution= and crop=1"
)


def preprocessing_of(transform: Any, given: Preprocessing) -> Preprocessing:
    """Each part from `given`, or else from the transform."""

    def apply(image: Image.Image) -> Planes:
        return _planes(transform, image)

    colours = _colours(apply)
    mean = np.array(colours.mean)[colours.order()]
    std = np.array(colours.std)[colours.order()]

    def levels(image: Image.Image) -> Planes:
        """What the transform makes of a grey image, as pixel levels."""
        return np.asarray((apply(image)[0] * std[0] + mean[0]) * 255)

    return _geometry(levels, given).over(colours)


def _geometry(levels: Transform, given: Preprocessing) -> Preprocessing:
    """`given` over the transform's geometry. One that icbench cannot follow is no obstacle once a crop is given."""
    rng = np.random.default_rng(0)
    # No filter overshoots from these levels to black or white, where libraries clip differently.
    photos = [_grey(rng.integers(64, 192, (height // 3, width // 3)), (width, height)) for width, height in SIZES]
    pairs = [(photo, levels(photo)) for photo in photos]
    if all(_difference(np.asarray(photo), result) < 0.1 for photo, result in pairs):
        return given
    shapes = {result.shape for _, result in pairs}
    resolution = shapes.pop() if len(shapes) == 1 else None
    resizing = _resizing(levels, pairs, resolution) if resolution else None

    if given.crop or given.crop_mode:
        return given.over(resizing.nearest() if resizing else Preprocessing(resolution))
    if not resizing:
        raise UsageError(_obstacle(levels, pairs, resolution))
    if given.resolution not in (None, resolution):
        return given.over(resizing.nearest())
    if exact := resizing.exact():
        return replace(given, resolution=None).over(exact)
    raise UsageError(
        "icbench would place the transform's crop a pixel off in some images: after a resize that keeps the aspect "
        f"ratio, the crop's height and width must differ by a multiple of {resizing.period()}. {ADVICE}"
    )


def _resizing(levels: Transform, pairs: Pairs, resolution: tuple[int, ...]) -> Resizing | None:
    def differences(candidate: Resizing) -> Iterator[float]:
        return (_difference(candidate.apply(photo), result) for photo, result in pairs)

    def fits(candidate: Resizing) -> bool:
        return all(difference <= MAX_DIFFERENCE for difference in differences(candidate))

    fitting = filter(fits, _candidates(levels, resolution))
    return min(fitting, key=lambda candidate: max(differences(candidate)), default=None)


def _obstacle(levels: Transform, pairs: Pairs, resolution: tuple[int, ...] | None) -> str:
    if any(_difference(levels(photo), result) > 0.1 for photo, result in pairs):
        return "the transform is random. Give the one that you validate with"
    if not resolution:
        return f"the size that the transform gives depends on the image, and icbench feeds one size. {ADVICE}"
    if any(np.ptp(levels(Image.new("L", size, 200))) > 2 for size in SIZES):
        return f"the transform pads some images, as a crop larger than the resize does, and icbench cannot. {ADVICE}"
    return (
        "the transform's pixels are not those of one antialiased resize, as Pillow does it, and then a centre crop. "
        f"Is it the one that you validate with? {ADVICE}"
    )


def _difference(one: NDArray[Any], other: Planes) -> float:
    return float(np.abs(one - other).mean()) if one.shape == other.shape else np.inf


def _planes(transform: Any, image: Image.Image) -> Planes:
    try:
        output = transform(image.convert("RGB"))
        if isinstance(output, Mapping):
            output = output["pixel_values"]
        planes = np.asarray(output, dtype=np.float64)
    except Exception as cause:
        raise UsageError(f"the transform does not turn a PIL image into a tensor: {cause}") from cause
    if planes.ndim == 4 and len(planes) == 1:
        planes = planes[0]
    if planes.ndim != 3 or len(planes) not in (1, 3):
        raise UsageError(f"the transform gives the shape {planes.shape}, and not 1 or 3 channels, height and width")
    return planes


def _grey(levels: NDArray[Any], size: tuple[int, int]) -> Image.Image:
    return Image.fromarray(levels.astype(np.uint8)).resize(size, Image.Resampling.NEAREST)


def _colours(apply: Transform) -> Preprocessing:
    """The normalisation and the order of the channels, from images of one colour."""

    def response(colour: tuple[int, int, int]) -> Planes:
        return np.asarray(np.median(apply(Image.new("RGB", SIZES[0], colour)), axis=(1, 2)))

    black = response((0, 0, 0))
    span = response((255, 255, 255)) - black
    if (span > 0).all():
        mixed = (response((200, 100, 30)) - black) / span * 255
        # 122 is Pillow's grey.
        for order, expected in [("rgb", [200, 100, 30]), ("bgr", [30, 100, 200]), ("rgb", [122])]:
            if np.allclose(mixed, expected, atol=1.5):
                colours = Preprocessing(channel_order=order, channels=len(mixed), grey=len(expected) == 1)
                mean = np.broadcast_to(-black / span, 3)[colours.order()]
                std = np.broadcast_to(1 / span, 3)[colours.order()]
                return replace(colours, mean=_tidy(mean), std=_tidy(std))
    raise UsageError(
        "the transform does more to colours than grey, BGR, a mean and a deviation do. Give the one that you "
        "validate with; if this is it, move its other steps into the model's forward, and give the rest as transform="
    )


def _tidy(values: Planes) -> tuple[float, ...]:
    """Without the noise of float32."""
    return tuple(float(f"{value:.6g}") + 0.0 for value in values)


def _candidates(levels: Transform, resolution: tuple[int, ...]) -> Iterator[Resizing]:
    """Those that scale about as the transform does, which shows in how it flattens a ramp."""
    ramp = np.arange(256).reshape(256, 1)
    heights = _scaled_sides(levels(_grey(ramp, (256, 256))).mean(axis=1))
    widths = _scaled_sides(levels(_grey(ramp.T, (256, 256))).mean(axis=0))
    scalings = [("center", (side, side)) for side in heights if side in widths]
    scalings += [("squash", size) for size in itertools.product(heights, widths)]
    roundings: list[Any] = ["even", "down"]
    for (mode, scaled), rounding, interpolation in itertools.product(scalings, roundings, FILTERS):
        yield Resizing(mode, scaled, interpolation, resolution, rounding)


def _scaled_sides(ramp: Planes) -> list[int]:
    """The lengths that 256 pixels may have been scaled to, if `ramp` was cut from them."""
    side = len(ramp)
    inner = np.arange(side // 8, side - side // 8)
    slope = np.polyfit(inner, ramp[inner], 1)[0]
    estimate = round(256 / slope) if slope > 0 else 0
    return [scaled for scaled in range(estimate - 2, estimate + 3) if side <= scaled <= 10 * side]
