"""Writes the odd image files in `fixtures/`, which the Rust encoders cannot make."""

import io
from pathlib import Path

from PIL import Image

FOLDER = Path(__file__).parent / "fixtures"
RED = (255, 0, 0)
ORIENTATION_TAG = 0x0112


def jpeg(image: Image.Image, **options: object) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=95, **options)
    return buffer.getvalue()


def ycck_red() -> bytes:
    """Stores the Y, Cb, Cr and K of red as if they were inks, then marks them as YCCK."""
    luma, blue, red = 179, 171, 0  # of cyan, since YCCK encodes the complement
    inverted = (255 - luma, 255 - blue, 255 - red, 0)
    data = bytearray(jpeg(Image.new("CMYK", (24, 16), inverted)))
    data[data.index(b"Adobe") + 11] = 2
    return bytes(data)


def turned() -> bytes:
    """White on the left and black on the right, to be turned a quarter clockwise."""
    image = Image.new("RGB", (32, 16))
    image.paste((255, 255, 255), (0, 0, 16, 16))
    exif = Image.Exif()
    exif[ORIENTATION_TAG] = 6
    return jpeg(image, exif=exif)


def main() -> None:
    red = Image.new("RGB", (24, 16), RED)
    (FOLDER / "red-cmyk.jpg").write_bytes(jpeg(red.convert("CMYK")))
    (FOLDER / "red-ycck.jpg").write_bytes(ycck_red())
    (FOLDER / "red-progressive.jpg").write_bytes(jpeg(red, progressive=True))
    red.convert("P").save(FOLDER / "red-palette.png")
    red.save(FOLDER / "red-lossy.webp", quality=95)
    for path in FOLDER.glob("red-*"):
        with Image.open(path) as image:
            pixel = image.convert("RGB").crop((0, 0, 1, 1)).tobytes()
        assert all(abs(a - b) <= 3 for a, b in zip(pixel, RED, strict=True)), path

    (FOLDER / "turned.jpg").write_bytes(turned())
    detailed = Image.effect_mandelbrot((48, 32), (-2, -1, 1, 1), 50).convert("RGB")
    (FOLDER / "detailed-progressive.jpg").write_bytes(jpeg(detailed, progressive=True))


if __name__ == "__main__":
    main()
