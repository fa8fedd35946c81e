// Elements, text, numbers and lists.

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

/** The attributes of an element that changes a part of the view when it is pressed. */
const sets = (setting, value) => ({ "data-setting": setting, "data-value": value });
const opens = point => ({ "data-point": point.index });

const colour = index => `var(--c${index % COLOURS})`;
const bar = (share, colour) => html("div", { class: "bar", style: `width:${share * 100}%;color:${colour}` });
const swatch = colour => html("span", { class: "swatch", style: `color:${colour}` });
const line = (pairs, style) => svg("polyline", { class: style, points: pairs.join(" ") });
const numberCell = text => html("td", { class: "number" }, text);
const definitions = rows => html("dl", {}, rows.map(([name, ...value]) => [html("dt", {}, name), html("dd", {}, value)]));

const ruler = html("canvas").getContext("2d");
const FONT = getComputedStyle(document.body).fontFamily;

/** `font` is a size, or a weight and a size. */
function textWidth(text, font) {
  ruler.font = `${font} ${FONT}`;
  return ruler.measureText(text).width;
}

/** Leaves out the middle of a text that is too wide, since names tend to differ at their ends. */
function shorten(text, width, font) {
  const letters = [...text];
  let shown = text;
  let kept = Math.min(Math.floor(letters.length / 2), 80);
  while (kept > 1 && textWidth(shown, font) > width) {
    kept -= 1;
    shown = `${letters.slice(0, kept).join("")}…${letters.slice(-kept).join("")}`;
  }
  return shown;
}

function wrap(text, width, font) {
  const lines = [];
  for (const word of text.split(/\s+/).filter(Boolean)) {
    const longer = `${lines.at(-1)} ${word}`;
    if (lines.length && textWidth(longer, font) <= width) lines[lines.length - 1] = longer;
    else lines.push(shorten(word, width, font));
  }
  return lines;
}

const wholeNumbers = new Intl.NumberFormat("en");
const collator = new Intl.Collator("en", { numeric: true });

function figure(value) {
  if (value == null) return "–";
  return value >= 999.5 ? wholeNumbers.format(Math.round(value)) : value.toPrecision(3);
}
const percent = share => share == null ? "–" : `${(share * 100).toFixed(1)}%`;
const count = (number, noun, plural = `${noun}s`) => `${wholeNumbers.format(number)} ${number === 1 ? noun : plural}`;
const plain = value => String(+value.toPrecision(6));
const utc = seconds => new Date(seconds * 1000).toISOString().replace("T", " ");
const joined = (parts, separator = " · ") => parts.filter(Boolean).join(separator);

function someOf(names, most = 3) {
  const more = names.length - most;
  return names.slice(0, most).join(", ") + (more > 0 ? ` and ${wholeNumbers.format(more)} more` : "");
}

const distinct = values => [...new Set(values)].filter(value => value != null);
const sum = values => values.reduce((total, value) => total + value, 0);
const least = (items, cost) => items.reduce((best, item) => cost(item) < cost(best) ? item : best, items[0]);
const extent = values =>
  values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);
const inAll = lists => lists.reduce((common, list) => common.filter(item => list.includes(item)));

function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (values.length - 1) / 2;
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}

function groups(items, keyOf) {
  const found = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (found.has(key)) found.get(key).push(item);
    else found.set(key, [item]);
  }
  return [...found.values()];
}
