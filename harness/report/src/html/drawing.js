// Elements, numbers and axes.

const COLOURS = 8;
const DAY = 86400;

const byId = id => document.getElementById(id);

/** Strings among `children` become text nodes, never markup. Absent attributes and children are left out. */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child) element.append(child);
  }
  return element;
}
const html = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function fill(element, ...children) {
  element.replaceChildren();
  return build(element, {}, children);
}

const figure = value => value == null ? "–" : value >= 1000 ? Math.round(value).toLocaleString("en") : value.toPrecision(3);
const percent = share => share == null ? "–" : `${(share * 100).toFixed(1)}%`;
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const plain = value => String(+value.toPrecision(6));
const utc = seconds => new Date(seconds * 1000).toISOString().replace("T", " ");
const distinct = values => [...new Set(values)].filter(value => value != null);
const extent = values => values.reduce(([low, high], v) => [Math.min(low, v), Math.max(high, v)], [Infinity, -Infinity]);
const least = (items, cost) => items.reduce((best, item) => cost(item) < cost(best) ? item : best, items[0]);

function median(values) {
  const sorted = values.toSorted((a, b) => a - b), middle = (values.length - 1) / 2;
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}

function groups(items, keyOf) {
  const found = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (found.has(key)) found.get(key).push(item); else found.set(key, [item]);
  }
  return [...found.values()];
}

const commonWords = points => points.reduce((common, { words }) => common.filter(word => words.includes(word)), points[0].words);

const colour = index => `var(--c${index % COLOURS})`;
const bar = (share, colour) => html("div", { class: "bar", style: `width:${share * 100}%;color:${colour}` });
const swatch = colour => html("span", { class: "swatch", style: `color:${colour}` });
const line = (pairs, style) => svg("polyline", { class: style, points: pairs.join(" ") });

function multiples(step, low, high) {
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => (first + index) * step);
}

// An axis has `at`, which takes a value to the range 0 to 1, its `ticks`, and their `format`.

function linearAxis([low, high], format = plain, margin = 0.08) {
  const pad = (high - low) * margin || (low === high ? Math.abs(high) * 0.05 || 1 : 0);
  [low, high] = [Math.max(0, low - pad), high + pad];
  const rough = (high - low) / 6, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find(factor => factor * power >= rough);
  return { at: value => (value - low) / (high - low), ticks: multiples(step, low, high), format };
}

/** Logarithmic, unless the values are too close for that to help. */
function wideAxis([low, high]) {
  if (high < 4 * low) return linearAxis([low, high]);
  const pad = Math.log10(high / low) * 0.06, [from, to] = [Math.log10(low) - pad, Math.log10(high) + pad];
  const at = value => (Math.log10(value) - from) / (to - from);
  const factors = to - from > 4 ? [1] : [1, 2, 5];
  const ticks = multiples(1, from - 1, to).flatMap(power => factors.map(factor => factor * 10 ** power));
  return { at, ticks: ticks.filter(tick => at(tick) >= 0 && at(tick) <= 1), format: plain };
}

function dateAxis([first, last]) {
  const pad = Math.max((last - first) * 0.05, 30), [low, high] = [first - pad, last + pad];
  const step = [30, 60, 300, 900, 3600, 10800, 21600].find(step => (high - low) / step <= 5)
    ?? DAY * Math.ceil((high - low) / DAY / 5);
  const parts = step >= 60 * DAY ? { month: "short", year: "numeric" } : step >= DAY ? { day: "numeric", month: "short" }
    : { timeStyle: step >= 60 ? "short" : "medium" };
  const writer = new Intl.DateTimeFormat("en-GB", { timeZone: "UTC", ...parts }), format = seconds => writer.format(seconds * 1000);
  return { at: value => (value - low) / (high - low), ticks: multiples(step, low, high), format };
}

/** A chart with a grid. `draw` gets the functions from values to positions, and returns the marks. */
function chart({ width, height = 190, x, y, xTitle, yTitle }, draw) {
  const [left, right, top, bottom] = [56, width - 12, 8, height - 40];
  const toX = value => left + x.at(value) * (right - left), toY = value => bottom - y.at(value) * (bottom - top);
  const room = x.ticks.length * (Math.max(...x.ticks.map(tick => x.format(tick).length)) * 7 + 14);
  const stride = Math.ceil(room / (right - left));
  const text = (words, attributes) => svg("text", { "text-anchor": "middle", ...attributes }, words);
  return svg("svg", { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${yTitle} against ${xTitle}` },
    x.ticks.map((tick, index) => [
      line([[toX(tick), top], [toX(tick), bottom]], "grid"),
      index % stride === 0 && text(x.format(tick), { x: toX(tick), y: bottom + 16 }),
    ]),
    y.ticks.map(tick => [
      line([[left, toY(tick)], [right, toY(tick)]], "grid"),
      text(y.format(tick), { x: left - 7, y: toY(tick) + 4, "text-anchor": "end" }),
    ]),
    text(xTitle, { x: (left + right) / 2, y: height - 4 }),
    text(yTitle, { transform: `translate(9 ${(top + bottom) / 2}) rotate(-90)` }),
    draw(toX, toY));
}
