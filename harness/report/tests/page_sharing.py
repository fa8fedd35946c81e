"""A report in the hands of someone it was sent to: its address, saved charts, names, keyboard and narrow form."""

import io
from pathlib import Path
from xml.etree import ElementTree

from chromium import Page
from page_checks import MARKUP, NAMES, expect, expect_clear_labels, is_within, overlap
from PIL import Image

XEON = "Intel Xeon E5 v2"
SMALL = "mobilenet_v1_0.25_128_quant"
HUB = "timm/mobilenetv3_large"
BEST_DOT = "#tradeoff .dot[tabindex='0']"
ALL_POINTS = 15
CPU_COLOUR = (0x27, 0x69, 0xD6)


def sharing(page: Page, path: Path) -> None:
    for part in (names, omissions, filtering, warnings, saving, keyboard, narrow):
        page.open(path)
        part(page)
    page.resize(1280, 900)
    address(page, path)
    back(page, path)


def value(page: Page, control: str) -> str:
    return str(page.evaluate(f"document.getElementById('{control}').value"))


def focused(page: Page) -> str:
    return str(page.evaluate("document.activeElement.textContent")).split("\n")[0]


def names(page: Page) -> None:
    expect((page.evaluate("document.title"), page.texts("h1"), page.texts("img")), (MARKUP, [MARKUP], []))
    expect_clear_labels(page)
    labels = page.texts("#tradeoff .label")
    expect(labels[0], HUB)
    assert {SMALL, "mobilenet_v2", "slow_on_cpu", "old/model", "new/model"} < set(labels), labels
    expect(len(set(page.texts(NAMES))), ALL_POINTS)
    keys = ["cpu", "litert", "openvino", "Cortex-A76", XEON, "Pareto front", "Budget: 5 ms an image"]
    expect(page.texts("#tradeoff .legend text"), keys)


def omissions(page: Page) -> None:
    whole, pair = [" ".join(page.texts(f"#contests .ranking:nth-child({place}) text")) for place in (1, 2)]
    assert whole.startswith("Geometric mean of 2 of 9 models"), whole
    assert "cpu 2.00 ms 1.00× litert 4.00 ms 2.00× openvino 8.00 ms 4.00×" in whole, whole
    assert "No result on openvino: slow_on_cpu.tflite." in whole, whole
    assert "litert 4.00 ms 1.00× cpu 8.00 ms 2.00×" in pair, pair

    expect(page.texts("#accurate strong"), ["80.0% top-1"])
    expect(page.texts("#accurate p")[1], "Leaves out 2 points scored on other images, with up to 99.0%.")
    expect(page.texts("#affordable strong"), ["70.0% top-1"])
    page.type("#budget", "2.3")
    expect(page.texts("#affordable strong"), ["52.0% top-1"])
    page.click("#tradeoff .link")
    expect(page.texts("#tradeoff .label"), ["pets"])


def filtering(page: Page) -> None:
    for words, points in [
        ("cpu", 10),
        ("litert", 3),
        ("gpu", 0),
        ("v2", 4),
        ("cortex", 1),
        ("xeon v2 cpu", 1),
        ("timm", 1),
    ]:
        page.type("#filter", words)
        expect((words, len(page.texts(NAMES))), (words, points))


def warnings(page: Page) -> None:
    expect(page.texts("#points tr:has(.doubt) .name"), [f"mobilenet_v2.tflite cpu · {XEON}\u00a0△"])
    assert page.texts("#doubted")[0].endswith("The machine was busy.")
    page.click("#points tr:has(.doubt)")
    expect(page.texts("#warnings li"), ["others used 80%"])


def saving(page: Page) -> None:
    name, drawing = page.download("#tradeoff-svg")
    assert name.endswith("accuracy-against-latency.svg"), name
    root = ElementTree.fromstring(drawing)
    expect(
        {element.tag.split("}")[1] for element in root.iter()},
        {"svg", "g", "rect", "text", "title", "path", "polyline"},
    )
    words = " ".join(element.text or "" for element in root.findall(".//{*}text"))
    for part in (f"{MARKUP}: Accuracy against latency", "Pareto front", "Budget: 5 ms", "openvino", "Cortex-A76", HUB):
        assert part in words, f"{part} is not in {words}"
    assert b"var(" not in drawing and f"rgb{CPU_COLOUR}".encode() in drawing

    name, picture = page.download("#tradeoff-png")
    image = Image.open(io.BytesIO(picture))
    expect((Path(name).suffix, image.format), (".png", "PNG"))
    expect(image.size, tuple(2 * int(root.attrib[side]) for side in ("width", "height")))
    colours = {colour for _, colour in image.convert("RGBA").getcolors(1 << 24) or []}
    assert {(255, 255, 255, 255), (*CPU_COLOUR, 255)} < colours

    page.click(BEST_DOT)
    for chart, title in [("contests", "Back ends side by side"), ("distribution", HUB)]:
        assert title in " ".join(ElementTree.fromstring(page.download(f"#{chart}-svg")[1]).itertext())


def keyboard(page: Page) -> None:
    page.evaluate("document.getElementById('tradeoff-png').focus()")
    page.press("Tab")
    expect(focused(page), f"{HUB} cpu · {XEON}")
    page.press("ArrowLeft")
    neighbour = f"slow_on_cpu.tflite cpu · {XEON}"
    expect(focused(page), neighbour)
    (before,) = page.boxes(":focus")
    page.press("Enter")
    expect(page.texts("#detail h2:focus"), [neighbour])
    (after,) = page.boxes(".dot.selected")
    assert abs(after["top"] - before["top"]) < 3 and not overlap(after, page.boxes("#detail")[0]), (before, after)
    expect_clear_labels(page)
    page.press("Escape")
    expect(
        (page.texts("#detail"), page.evaluate("document.activeElement.tagName"), focused(page)), ([], "path", neighbour)
    )


def narrow(page: Page) -> None:
    page.resize(390, 844)
    window = {"left": 0.0, "right": 390.0, "top": 0.0, "bottom": 844.0}
    expect_clear_labels(page)
    expect(page.texts("#tradeoff .label")[0], HUB)
    expect(page.texts("#points th"), ["Point", "Predict", "Top-1"])
    for opener in (BEST_DOT, "#points tbody tr"):
        page.click(opener)
        assert page.evaluate(
            "[...document.querySelectorAll('html, #table .scroll, #detail')].every(e => e.scrollWidth <= e.clientWidth)"
        )
        pressed = page.boxes(opener)[0]
        assert is_within(pressed, window) and not overlap(pressed, page.boxes("#detail")[0]), opener
        page.click("#close")


def address(page: Page, path: Path) -> None:
    def seen() -> list[list[str]]:
        parts = (NAMES, "#detail h2", "#layers td.words :first-child", "#tradeoff .legend text")
        return [page.texts(part) for part in parts] + [[value(page, "filter"), value(page, "budget")]]

    page.open(path)
    page.type("#filter", "mobilenet cpu")
    page.type("#budget", "7")
    page.click("#sort-Top-1")
    page.click("#points tbody tr:last-child")
    page.click("#layers-ms")
    chosen = seen()
    expect(chosen[1:3], [[f"{SMALL}.tflite cpu · {XEON}"], ["second", "first", "third"]])
    page.open(path, page.evaluate("location.hash"))
    expect(seen(), chosen)

    page.type("#filter", MARKUP)
    page.click("#points tbody tr")
    chosen = seen()
    page.open(path, page.evaluate("location.hash"))
    expect((seen(), page.texts("img")), (chosen, []))
    assert chosen[1][0].startswith(MARKUP)

    page.open(path, "#backend=gone&sort=nothing&page=99&point=gone&layers=-&budget=x&images=%")
    expect((len(page.texts(NAMES)), page.texts("#detail"), value(page, "backend")), (ALL_POINTS, [], ""))


def back(page: Page, path: Path) -> None:
    def seen() -> tuple[str, int, int]:
        return value(page, "filter"), len(page.texts(NAMES)), len(page.texts("#detail"))

    page.open(path)
    for typed in ("l", "li", "litert"):
        page.type("#filter", typed)
    page.click("#points tbody tr")
    page.return_from("about:blank")
    expect(seen(), ("litert", 3, 1))
    page.go(-1)
    expect(seen(), ("litert", 3, 0))
    page.go(-1)
    expect(seen(), ("", ALL_POINTS, 0))
    page.go(2)
    expect(seen(), ("litert", 3, 1))
