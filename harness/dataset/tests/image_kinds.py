"""Writes one picture as every kind of file that a dataset may hold, each beside Pillow's RGB pixels for it.

The files are `FOLDER/KIND WIDTH HEIGHT.jpg`, whatever their format, and `FOLDER/KIND WIDTH HEIGHT.rgb`.
"""

import io
import struct
import sys
import zlib
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

#: The first column, first row and the two steps of each pass of an interlaced PNG.
ADAM7 = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2)]


def picture(width, height):
    """Four unlike channels, smooth enough that two ways of enlarging a JPEG's colours agree."""
    y, x = np.mgrid[:height, :width]
    waves = [np.sin(x / 19 + y / 31), np.cos(x / 23 - y / 17), np.sin(y / 13 + 4), np.cos(x / 29 + 2)]
    return (128 + 110 * np.dstack(waves)).astype(np.uint8)


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def as_ycck(cmyk_jpeg):
    """The last byte of Adobe's segment says how the channels are to be read."""
    transform = cmyk_jpeg.index(b"Adobe") + 11
    return cmyk_jpeg[:transform] + b"\x02" + cmyk_jpeg[transform + 1 :]


def interlaced_png(pixels):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    rows = [row for x, y, across, down in ADAM7 for row in pixels[y::down, x::across] if row.size]
    header = struct.pack(">IIBBBBB", pixels.shape[1], pixels.shape[0], 8, 2, 0, 0, 1)
    data = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", data) + chunk(b"IEND", b"")


def jpeg_kinds(pixels):
    rgb, cmyk = Image.fromarray(pixels[..., :3]), Image.frombytes("CMYK", pixels.shape[1::-1], pixels.tobytes())
    for scan, progressive in (("baseline", False), ("progressive", True)):
        for sampling in ("444", "422", "420", "440", "411"):
            factor = getattr(cv2, f"IMWRITE_JPEG_SAMPLING_FACTOR_{sampling}")
            options = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, factor, cv2.IMWRITE_JPEG_PROGRESSIVE, int(progressive)]
            yield f"{scan}-{sampling}", cv2.imencode(".jpg", pixels[..., 2::-1].copy(), options)[1].tobytes()
        yield f"{scan}-restarts", saved(rgb, "JPEG", progressive=progressive, restart_marker_blocks=3)
        yield f"{scan}-rgb", saved(rgb, "JPEG", progressive=progressive, keep_rgb=True)
        for sampling in ("4:4:4", "4:2:0"):
            options, name = {"progressive": progressive, "subsampling": sampling}, sampling.replace(":", "")
            yield f"{scan}-grey-{name}", saved(rgb.convert("L"), "JPEG", **options)
            yield f"{scan}-cmyk-{name}", saved(cmyk, "JPEG", **options)
            yield f"{scan}-ycck-{name}", as_ycck(saved(cmyk, "JPEG", **options))
    yield "two-pictures", saved(rgb, "MPO", save_all=True, append_images=[rgb.rotate(180)])
    yield "lossy-webp", saved(rgb, "WEBP")


def lossless_kinds(pixels):
    rgba = Image.fromarray(pixels)
    rgb = rgba.convert("RGB")
    for mode in ("1", "L", "P", "RGB", "RGBA"):
        image = rgba if mode == "RGBA" else rgb.convert(mode)
        yield f"png-{mode}", saved(image, "PNG")
        yield f"bmp-{mode}", saved(image, "BMP")
    yield "png-LA", saved(rgba.convert("LA"), "PNG")
    yield "png-4-bits", saved(rgb.quantize(16), "PNG", bits=4, transparency=0)
    yield "png-16-bits", cv2.imencode(".png", pixels[..., 2::-1].astype(np.uint16) * 257)[1].tobytes()
    yield "png-interlaced", interlaced_png(pixels[..., :3])
    yield "png-animated", saved(rgb, "PNG", save_all=True, append_images=[rgb.rotate(180)])
    yield "webp-alpha", saved(rgba, "WEBP", lossless=True)
    yield "webp-animated", saved(rgb, "WEBP", lossless=True, save_all=True, append_images=[rgb.rotate(180)])


for width, height in [(64, 48), (37, 53), (1, 1), (300, 2), (3, 200)]:
    source = picture(width, height)
    for prefix, kinds in (("lossy", jpeg_kinds), ("exact", lossless_kinds)):
        for kind, content in kinds(source):
            stem = Path(sys.argv[1]) / f"{prefix}-{kind} {width} {height}"
            stem.with_suffix(".jpg").write_bytes(content)
            stem.with_suffix(".rgb").write_bytes(Image.open(io.BytesIO(content)).convert("RGB").tobytes())
