"""What the scenarios of drive_page.py share."""

from itertools import combinations, product

from chromium import Page

MARKUP = "</script><!--<img src=x onerror=alert(1)>&amp;"
NAMES = "#points .name .swatch + span"
Box = dict[str, float]


def expect(found: object, expected: object) -> None:
    assert found == expected, f"found {found!r}, expected {expected!r}"


def overlap(a: Box, b: Box) -> bool:
    return a["left"] < b["right"] and b["left"] < a["right"] and a["top"] < b["bottom"] and b["top"] < a["bottom"]


def is_within(inner: Box, outer: Box) -> bool:
    starts_within = all(inner[side] >= outer[side] for side in ("left", "top"))
    return starts_within and all(inner[side] <= outer[side] for side in ("right", "bottom"))


def expect_clear_labels(page: Page) -> None:
    labels = page.boxes("#tradeoff .label")
    dots = page.boxes("#tradeoff .dot")
    chart = page.boxes("#tradeoff .chart")[0]
    assert labels and dots
    expect([pair for pair in [*combinations(labels, 2), *product(labels, dots)] if overlap(*pair)], [])
    expect([label for label in labels if not is_within(label, chart)], [])
