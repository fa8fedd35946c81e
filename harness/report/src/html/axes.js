// Axes and grids. An axis has `at`, which takes a value to the range 0 to 1, its `ticks`, and their `format`.

const TICK_FONT = "12px";
const asPercent = share => `${plain(share * 100)}%`;

function multiples(step, low, high) {
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => (first + index) * step);
}

function linearAxis([smallest, largest], format = plain, margin = 0.08) {
  const pad = smallest === largest ? Math.abs(largest) * 0.05 || 1 : (largest - smallest) * margin;
  const low = Math.max(0, smallest - pad);
  const high = largest + pad;
  const rough = (high - low) / 7;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find(factor => factor * power >= rough);
  return { at: value => (value - low) / (high - low), ticks: multiples(step, low, high), format };
}

/** Logarithmic, unless the values are too close for that to help. */
function wideAxis([low, high]) {
  if (high < 4 * low) return linearAxis([low, high]);
  const pad = (Math.log10(high) - Math.log10(low)) * 0.06;
  const from = Math.log10(low) - pad;
  const to = Math.log10(high) + pad;
  const at = value => (Math.log10(value) - from) / (to - from);
  const factors = to - from > 4 ? [1] : [1, 2, 5];
  const ticks = multiples(1, from - 1, to).flatMap(power => factors.map(factor => factor * 10 ** power));
  return { at, ticks: ticks.filter(tick => at(tick) >= 0 && at(tick) <= 1), format: plain };
}

function dateAxis([first, last]) {
  const pad = Math.max((last - first) * 0.05, 30);
  const low = first - pad;
  const high = last + pad;
  const withinDay = [30, 60, 300, 900, 3600, 10800, 21600].find(step => (high - low) / step <= 5);
  const step = withinDay ?? DAY * Math.ceil((high - low) / DAY / 5);
  const writer = new Intl.DateTimeFormat("en-GB", { timeZone: "UTC", ...dateParts(step) });
  const format = seconds => writer.format(seconds * 1000);
  return { at: value => (value - low) / (high - low), ticks: multiples(step, low, high), format };
}

function dateParts(step) {
  if (step >= 60 * DAY) return { month: "short", year: "numeric" };
  if (step >= DAY) return { day: "numeric", month: "short" };
  return { timeStyle: step >= 60 ? "short" : "medium" };
}

const drawing = (width, height, label, ...marks) =>
  svg("svg", { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "group", "aria-label": label }, marks);

/** A chart with a grid. `draw` gets the plot, which has its edges and the ways from values to positions, and returns
 * the marks. */
function chart({ width, height = 190, x, y, xTitle, yTitle }, draw) {
  const left = 62;
  const right = width - 12;
  const top = 8;
  const bottom = height - 40;
  const toX = value => left + x.at(value) * (right - left);
  const toY = value => bottom - y.at(value) * (bottom - top);
  const widestTick = Math.max(...x.ticks.map(tick => textWidth(x.format(tick), TICK_FONT)));
  const stride = Math.ceil(x.ticks.length * (widestTick + 14) / (right - left));
  const text = (words, attributes) => svg("text", { "text-anchor": "middle", ...attributes }, words);
  return drawing(width, height, `${yTitle} against ${xTitle}`,
    x.ticks.map((tick, index) => [
      line([[toX(tick), top], [toX(tick), bottom]], "grid"),
      index % stride === 0 && text(x.format(tick), { x: toX(tick), y: bottom + 16 }),
    ]),
    y.ticks.map(tick => [
      line([[left, toY(tick)], [right, toY(tick)]], "grid"),
      text(y.format(tick), { x: left - 7, y: toY(tick) + 4, "text-anchor": "end" }),
    ]),
    text(xTitle, { x: (left + right) / 2, y: height - 4 }),
    text(yTitle, { transform: `translate(11 ${(top + bottom) / 2}) rotate(-90)` }),
    draw({ left, right, top, bottom, toX, toY }));
}

/** The ends of a line across the plot at a value of one axis. */
const upright = (plot, value) => [plot.top, plot.bottom].map(y => [plot.toX(value), y]);
const level = (plot, value) => [plot.left, plot.right].map(x => [x, plot.toY(value)]);
const isOnAxis = (axis, value) => value != null && axis.at(value) >= 0 && axis.at(value) <= 1;
