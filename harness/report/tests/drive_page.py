"""Uses a report as a reader would: drive_page.py SCENARIO PAGE. report/page.rs makes the pages."""

import sys
from pathlib import Path

from chromium import Page, browse
from page_checks import MARKUP, NAMES, expect, expect_clear_labels
from page_sharing import sharing

MATRIX_TITLES = "[...document.querySelectorAll('#matrix .cell title')].map(title => title.textContent)"


def mixed(page: Page) -> None:
    marked = f"{MARKUP} cpu"
    by_time = ["small cpu", marked, "large gpu", "large cpu", "elsewhere cpu", "seeded cpu", "ck"]
    expect(page.texts(NAMES), by_time)
    expect({title.split("\n")[0] for title in page.texts("#tradeoff .best")}, set(by_time[:3]))
    expect(page.texts("#contests .ranking text"), ["large", "gpu", "10.0 ms", "1.00×", "cpu", "30.0 ms", "3.00×"])
    expect(page.texts("#history td"), [marked, "5.00 ms", "+25.0%"])
    assert MARKUP in page.texts("#notices")[0]

    page.click("#sort-Predict")
    expect(page.texts(NAMES), by_time[::-1])
    page.click("#sort-Top-1")
    expect(page.texts(NAMES), ["elsewhere cpu", "large cpu", "large gpu", marked, "small cpu", "ck", "seeded cpu"])

    page.type("#filter", "GPU large")
    expect(page.texts(NAMES), ["large gpu"])
    page.type("#filter", "night=1")
    expect(page.texts(NAMES), ["small cpu"])
    page.type("#filter", "seeded")
    expect(page.texts("#tradeoff h2"), ["Latency against work"])
    page.type("#filter", "ck")
    expect((page.texts(NAMES), page.texts("#tradeoff")), (["ck"], []))
    page.type("#filter", "nothing")
    expect((page.texts(NAMES), len(page.texts("#empty"))), ([], 1))

    page.type("#filter", " ")
    page.click("#points tbody tr:nth-child(4)")
    expect(page.texts("#detail h2"), [marked])
    expect(page.texts("#layers td.words div"), [f"{MARKUP.removesuffix(';')} +1", MARKUP])
    expect(
        [len(page.texts(part)) for part in ("#distribution > svg", "#drift > svg", "#runs .dot", "img")], [1, 1, 2, 0]
    )

    backgrounds = set()
    for scheme in ("light", "dark"):
        page.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    expect(len(backgrounds), 2)


def large(page: Page) -> None:
    assert page.evaluate("document.querySelectorAll('*').length") < 12_000
    expect(page.texts("#contests .subtitle")[:2], ["Geometric mean of 5,000 models", "m0x"])
    expect(page.texts("#pager span"), ["1–20 of 10,000"])
    expect_clear_labels(page)
    page.click("#next")
    expect(page.texts(NAMES)[0], "m10x cpu")
    page.click("#sort-Predict")
    expect(page.texts(NAMES)[0], "m4999x gpu")
    page.type("#filter", "m1234x")
    expect(page.texts(NAMES), ["m1234x gpu", "m1234x cpu"])


def mistakes(page: Page) -> None:
    """The report has one point, which is open from the start."""
    expect(page.texts("#errors > p"), ["Balanced top-1, the mean over 3 classes: 50.0%."])
    cells = [title for title in page.evaluate(MATRIX_TITLES) if ": 0 of" not in title]
    expect(
        cells,
        [
            "cat taken for cat: 2 of 4 images",
            f"cat taken for {MARKUP}: 1 of 4 images",
            "cat taken for other: 1 of 4 images",
            f"{MARKUP} taken for {MARKUP}: 1 of 1 image",
            "owl taken for cat: 2 of 2 images",
        ],
    )
    expect(page.texts("#worst td:not(.gauge)"), ["owl", "2", "0.0%", "cat", "4", "50.0%"])
    expect(page.texts("#confusions td"), ["owl", "cat", "2"])
    expect(
        page.texts("#mistakes li"),
        ["owl taken for catScore 0.750 · owl/1.jpg", "owl taken for catScore 0.500 · gone.jpg"],
    )
    expect(page.evaluate("[...document.images].map(image => image.alt)"), ["owl/1.jpg"])
    expect(page.texts("#input dd"), ["224 (model)", "imagenet (measured)"])
    expect(page.texts("#shared-doubts"), ["△ Of every point: Timed with a debug build."])
    expect(page.texts("#points .doubt"), [])


def load(page: Page) -> None:
    """Three rates and a search of one server: they make one curve."""
    marks = sorted(title.split("\n")[1] for title in page.texts("#rates .dot"))
    expect(
        marks,
        [
            "10 requests/s, median 2.00 ms, p99 4.00 ms",
            "100 requests/s, median 2.00 ms, p99 8.00 ms",
            "104 requests/s, median 2.00 ms, p99 12.0 ms, not valid",
            "20 requests/s, median 2.00 ms, p99 5.00 ms, not valid",
            "900 requests/s, overloaded",
        ],
    )
    expect(len(page.texts("#rates .dot.hollow")), 3)
    expect(page.texts("#rates .legend text"), ["m", "p99", "Median", "Not valid", "Overloaded", "Bound: 9 ms"])
    expect(page.texts("#tiles strong"), ["100 requests/s"])
    expect(page.texts("#tradeoff"), [])
    expect(sorted(page.texts("#points td.doubt")), ["not valid", "overloaded"])
    assert "777" not in page.texts("main")[0]
    page.click("#rate-0-point")
    expect([len(page.texts(part)) for part in ("#search .dot", "#temperature .trace", "#clock", "b")], [2, 1, 0, 0])
    assert "2.00 J an image · 100 W (nvml: the card)" in page.texts("#figures dd")
    assert "none: no cpufreq" in page.texts("#figures dd")


def main() -> None:
    scenario, path = sys.argv[1], Path(sys.argv[2])
    scenarios = {
        "mixed": mixed,
        "large": large,
        "load": load,
        "mistakes": mistakes,
        "sharing": lambda page: sharing(page, path),
    }
    with browse() as page:
        page.open(path)
        try:
            scenarios[scenario](page)
        finally:
            for kind in ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"):
                expect(page.reported(kind), [])
        requested = {sent["request"]["url"] for sent in page.reported("Network.requestWillBeSent")}
        expect({url for url in requested if not url.startswith("data:")}, {path.resolve().as_uri()})


if __name__ == "__main__":
    main()
