// A chart with its title and legend, on the page and as a file.

const LEGEND_FONT = "12px";
const LINE_HEIGHT = 19;
const SHEET_MARGIN = 18;
const PNG_SCALE = 2;
/** Outlines of radius `r` around the pen: a circle, a square, a triangle and a diamond. */
const MARKERS = [
  r => `m${-r} 0a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`,
  r => `m${-0.9 * r} ${-0.9 * r}h${1.8 * r}v${1.8 * r}h${-1.8 * r}z`,
  r => `m0 ${-1.15 * r}l${1.15 * r} ${2.1 * r}h${-2.3 * r}z`,
  r => `m0 ${-1.15 * r}l${1.15 * r} ${1.15 * r}l${-1.15 * r} ${1.15 * r}l${-1.15 * r} ${-1.15 * r}z`,
];
const OVERLOAD_MARKER = 2;
/** A saved chart has no style sheet, so these become attributes. */
const SAVED_STYLES = ["fill", "fill-opacity", "opacity"];
const SAVED_TEXT_STYLES = [...SAVED_STYLES, "font-size", "font-weight"];
const SAVED_SHAPE_STYLES = [...SAVED_STYLES, "stroke", "stroke-width", "stroke-dasharray"];
const PAGE_ATTRIBUTES = /^(class|style|id|role|tabindex|aria-.*|data-.*)$/;
const NOT_IN_XML = /[^\t\n\r\u0020-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/gu;

const outline = (marker, x, y, radius) => `M${x} ${y}${MARKERS[marker % MARKERS.length](radius)}`;
const sizeOf = element => element.viewBox.baseVal;
const budgetKey = budget => budget && { text: `Budget: ${plain(budget)} ms an image`, stroke: "budget" };

function seriesKeys(points) {
  const firstOfEach = field => groups(points.filter(point => point[field]), point => point[field])
    .map(([point]) => point)
    .sort((a, b) => collator.compare(a[field], b[field]));
  return [
    ...firstOfEach("series").map(point => ({ text: point.series, colour: point.colour })),
    ...firstOfEach("site").map(point => ({ text: point.site, colour: "var(--soft)", marker: point.marker })),
  ];
}

/** Each of `keys` has a `text`, and either a `colour` and perhaps a `marker` that `isHollow`, or the class of a `stroke`. */
function legendOf(keys, width) {
  let x = 0;
  let y = LINE_HEIGHT / 2;
  const marks = keys.map(({ text, colour, marker = 0, isHollow, stroke }) => {
    const indent = stroke ? 24 : 16;
    const shown = shorten(text, width - indent, LEGEND_FONT);
    const length = indent + textWidth(shown, LEGEND_FONT);
    if (x > 0 && x + length > width) {
      x = 0;
      y += LINE_HEIGHT;
    }
    const sample = stroke
      ? line([[x, y], [x + 18, y]], stroke)
      : svg("path", { class: isHollow ? "hollow" : "mark", d: outline(marker, x + 6, y, 4.5), style: `color:${colour}` });
    const words = svg("text", { class: "strong", x: x + indent, y: y + 4 }, shown);
    x += length + 16;
    return [sample, words];
  });
  return build(drawing(width, y + LINE_HEIGHT / 2, "Legend", marks), { class: "chart legend" }, []);
}

/** The heading, with buttons that save `picture`. A file also has the `subject`, which the page shows elsewhere. */
function figureHeading({ id, tag = "h2", title, subject, note, picture, keys = [] }) {
  const button = (format, save) => {
    const element = html("button", { id: `${id}-${format.toLowerCase()}`, "aria-label": `Save “${title}” as ${format}` }, format);
    const name = `${reportTitle} ${title}`.toLowerCase().match(/[\p{L}\p{N}]+/gu).join("-").slice(0, 100);
    element.onclick = () => save(sheet(title, joined([subject, note], ". "), picture, keys.filter(Boolean)), name);
    return element;
  };
  return [
    html("div", { class: "heading" },
      html(tag, {}, title),
      html("div", { class: "save" }, button("SVG", saveSvg), button("PNG", savePng))),
    html("p", {}, note),
  ];
}

function captioned(description) {
  const keys = description.keys?.filter(Boolean) ?? [];
  const { picture } = description;
  return [figureHeading(description), picture, keys.length > 0 && legendOf(keys, sizeOf(picture).width)];
}

/** A drawing that stands alone: the titles, the picture and its legend, in the colours of the reader's theme. */
function sheet(title, note, picture, keys) {
  const { width } = sizeOf(picture);
  let y = 0;
  const paragraph = (text, font, style) => wrap(text, width, font).map(words => {
    y += LINE_HEIGHT;
    return svg("text", { class: style, y: y - 5 }, words);
  });
  const placed = part => {
    const group = svg("g", { transform: `translate(0 ${y + 8})`, style: part.getAttribute("style") ?? undefined });
    y += sizeOf(part).height + 8;
    return build(group, {}, [...part.cloneNode(true).children]);
  };
  const parts = [
    paragraph(joined([report.title, title], ": "), "600 16px", "title"),
    paragraph(joined([note, context()], " "), TICK_FONT),
    placed(picture),
    keys.length > 0 && placed(legendOf(keys, width)),
  ];
  const size = { width: Math.ceil(width + 2 * SHEET_MARGIN), height: Math.ceil(y + 2 * SHEET_MARGIN) };
  return detached(svg("svg", { ...size, viewBox: `0 0 ${size.width} ${size.height}`, "font-family": FONT },
    svg("rect", { class: "paper", ...size }),
    svg("g", { transform: `translate(${SHEET_MARGIN} ${SHEET_MARGIN})` }, parts)));
}

/** What the page's header tells of a chart's points. */
function context() {
  const filter = joined([view.filter.trim(), view.backend, view.machine, view.dataset], ", ");
  const machine = choices.machine.length === 1 && choices.machine[0];
  return joined([machine, sharedWords.join(" "), filter && `filter: ${filter}`, ...sharedDoubts]);
}

/** Makes a drawing independent of the page's styles. */
function detached(root) {
  const elements = [...root.querySelectorAll("*")];
  elements.forEach(element => element.classList.remove("selected"));
  document.body.append(root);
  const styles = elements.map(element => {
    if (element.matches("g, title")) return {};
    const computed = getComputedStyle(element);
    const names = element.matches("text") ? SAVED_TEXT_STYLES : SAVED_SHAPE_STYLES;
    return Object.fromEntries(names.map(name => [name, computed.getPropertyValue(name)]));
  });
  root.remove();
  elements.forEach((element, index) => {
    element.getAttributeNames().filter(name => PAGE_ATTRIBUTES.test(name)).forEach(name => element.removeAttribute(name));
    build(element, styles[index], []);
  });
  return root;
}

const asXml = root => new XMLSerializer().serializeToString(root).replace(NOT_IN_XML, "\ufffd");

function saveSvg(root, name) {
  download(new Blob([asXml(root)], { type: "image/svg+xml" }), `${name}.svg`);
}

async function savePng(root, name) {
  const image = html("img", { src: `data:image/svg+xml,${encodeURIComponent(asXml(root))}` });
  await image.decode();
  const canvas = html("canvas", { width: image.width * PNG_SCALE, height: image.height * PNG_SCALE });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  canvas.toBlob(blob => download(blob, `${name}.png`));
}

function download(blob, name) {
  html("a", { href: URL.createObjectURL(blob), download: name }).click();
}
