"""Uses a report as a reader would: drive_page.py SCENARIO PAGE. report/page.rs makes the pages."""

import sys
from pathlib import Path

from chromium import Page, browse

MARKUP = "</script><!--<img src=x onerror=alert(1)>&amp;"
NAMES = "#points .name .swatch + span"


def expect(found: object, expected: object) -> None:
    assert found == expected, f"found {found!r}, expected {expected!r}"


def mixed(page: Page) -> None:
    marked = f"{MARKUP} cpu"
    by_time = ["small cpu", marked, "large gpu", "large cpu", "elsewhere cpu", "seeded cpu", "ck"]
    expect(page.texts(NAMES), by_time)
    expect([title.split("\n")[0] for title in page.texts("#tradeoff .best")], by_time[:3])
    expect(page.texts("#contests span"), ["gpu", "10.0 ms", "1.00×", "cpu", "30.0 ms", "3.00×"])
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
    expect((page.texts("#detail h2"), page.texts("#tradeoff")), (["ck"], []))
    page.type("#filter", "nothing")
    expect((page.texts(NAMES), len(page.texts("#empty"))), ([], 1))

    page.type("#filter", " ")
    page.click("#points tbody tr:nth-child(4)")
    expect(page.texts("#detail h2"), [marked])
    expect(page.texts("#layers td.clip"), [f"{MARKUP.removesuffix(';')} +1", MARKUP])
    expect([len(page.texts(part)) for part in ("#distribution svg", "#drift svg", "#runs .dot", "img")], [1, 1, 2, 0])

    backgrounds = set()
    for scheme in ("light", "dark"):
        page.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    expect(len(backgrounds), 2)


def large(page: Page) -> None:
    assert page.evaluate("document.querySelectorAll('*').length") < 12_000
    expect(page.texts("#contests h3")[:2], ["Geometric mean of 5,000 models", "m0x"])
    expect(page.texts("#pager span"), ["1–20 of 10,000"])
    page.click("#next")
    expect(page.texts(NAMES)[0], "m10x cpu")
    page.click("#sort-Predict")
    expect(page.texts(NAMES)[0], "m4999x gpu")
    page.type("#filter", "m1234x")
    expect(page.texts(NAMES), ["m1234x gpu", "m1234x cpu"])


def main() -> None:
    scenario, path = sys.argv[1], Path(sys.argv[2])
    with browse() as page:
        page.open(path)
        try:
            {"mixed": mixed, "large": large}[scenario](page)
        finally:
            for kind in ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"):
                expect(page.reported(kind), [])
        expect(
            [sent["request"]["url"] for sent in page.reported("Network.requestWillBeSent")], [path.resolve().as_uri()]
        )


if __name__ == "__main__":
    main()
