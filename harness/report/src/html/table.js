// Sorting, and the table of points, a page at a time.

const PAGE_ROWS = 20;

/** A column with a `colour` also has bars. One that `descends` is first sorted with its largest value on top. A narrow
 * table has only those that are `essential`. */
const COLUMNS = [
  { title: "Point", value: point => point.label, cell: nameCell, essential: true },
  { title: "Latency", value: latencyOf, cell: latencyCell, isNumber: true, essential: true },
  { title: "Highest rate", value: point => point.scenario?.invalid ? null : point.scenario?.highest_rate, descends: true, essential: true },
  { title: "Setup", value: point => point.setup, colour: () => "var(--plain)" },
  { title: "Load", value: point => point.load, colour: () => "var(--plain)", mark: point => point.load_cached && "*" },
  { title: "Predict", value: point => point.predict, colour: point => point.colour, essential: true },
  { title: "p90", value: point => point.p90 },
  { title: "Spread", value: spread, cell: boxPlot },
  { title: "Predict img/s", value: point => point.rate, descends: true },
  { title: "Wall img/s", value: point => point.wall_rate, descends: true },
  { title: "J/img", value: point => point.sensors?.energy?.joules_per_image },
  { title: "Top-1", value: point => point.accuracy?.top1, format: percent, descends: true, essential: true },
  { title: "Top-5", value: point => point.accuracy?.top5, format: percent, descends: true },
  { title: "Runs", value: point => point.runs, format: String, descends: true },
];

/** An order is written as its column's title, after a `-` if it descends. */
const orderName = (column, descends) => (descends ? "-" : "") + column.title;
const ordersOf = columns => columns.flatMap(column => [orderName(column, false), orderName(column, true)]);
const isSortedBy = (column, order) => order.replace(/^-/, "") === column.title;

/** Rows without a value come last in either direction. */
function sorted(rows, columns, order) {
  const { value } = columns.find(column => isSortedBy(column, order));
  const sign = order.startsWith("-") ? -1 : 1;
  const compare = (a, b) => typeof a === "string" ? collator.compare(a, b) : a - b;
  const known = rows.filter(row => value(row) != null);
  known.sort((a, b) => sign * compare(value(a), value(b)));
  return known.concat(rows.filter(row => value(row) == null));
}

/** `setting` is the part of the view that holds this table's order. */
function sortHeading(column, setting, style) {
  const isCurrent = isSortedBy(column, view[setting]);
  const descends = view[setting].startsWith("-");
  const direction = descends ? "descending" : "ascending";
  const next = orderName(column, isCurrent ? !descends : column.descends);
  const id = `${setting}-${column.title.replace(/[^\w-]+/g, "-")}`;
  return html("th", { class: style, "aria-sort": isCurrent ? direction : undefined },
    html("button", { id, ...sets(setting, next) }, column.title));
}

function nameCell(point) {
  const reasons = ownDoubts(point).join(". ");
  const mark = reasons && html("span", { class: "doubt", title: reasons, role: "img", "aria-label": reasons }, "\u00a0△");
  return html("td", { class: "name" },
    html("button", { id: `row-${point.index}`, title: point.name }, swatch(point.colour), html("span", {}, point.label), mark));
}

/** A point that is not valid sorts as the slowest. */
function latencyOf({ scenario }) {
  if (scenario?.invalid) return Number.MAX_VALUE;
  return scenario?.is_latency ? scenario.time : scenario?.latency?.[2];
}

function latencyCell(point) {
  const { invalid, overloaded, is_latency: isLatency, measure } = point.scenario ?? {};
  if (invalid) return html("td", { class: "number doubt", title: invalid }, overloaded ? "overloaded" : "not valid");
  const percentile = latencyOf(point) != null && (isLatency ? measure.split(" ")[0] : "p99");
  return numberCell([percentile && html("span", { class: "soft" }, `${percentile} `), figure(latencyOf(point))]);
}

function spread({ shape }) {
  return shape && (shape.quantiles[3] - shape.quantiles[1]) / shape.quantiles[2];
}

/** The minimum, quartiles and p99, on a scale from 80% to 160% of the median that every row shares. */
function boxPlot({ shape, colour }) {
  if (!shape) return html("td");
  const toX = time => clamp((time / shape.quantiles[2] - 0.8) * 100 || 0, 0, 80);
  const [low, first, , third, high] = shape.quantiles.map(toX);
  return html("td", { title: `Minimum, quartiles and p99: ${shape.quantiles.map(figure).join(", ")} ms` },
    svg("svg", { width: 80, height: 12, style: `color:${colour}` },
      line([[low, 6], [high, 6]], "whisker"),
      svg("rect", { class: "mark", x: first - 1, y: 2, width: third - first + 2, height: 8, rx: 1 })));
}

/** `points` are in order, and `page` counts from 1. */
function drawTable(points, page) {
  const start = (page - 1) * PAGE_ROWS;
  const rows = points.slice(start, start + PAGE_ROWS);
  const columns = COLUMNS.filter(column => points.some(point => column.value(point) != null));
  const ranked = (column, element) => {
    element.classList.toggle("minor", !column.essential && !isSortedBy(column, view.sort));
    return element;
  };
  const heading = column => [
    ranked(column, sortHeading(column, "sort", column.cell && !column.isNumber ? undefined : "number")),
    column.colour && html("td", { class: "gauge" }),
  ];
  const cells = point => column => {
    const { value, cell, colour, mark, format = figure } = column;
    const share = () => value(point) / extent(rows.map(row => value(row) ?? 0))[1];
    return [
      ranked(column, cell?.(point) ?? numberCell([mark?.(point), format(value(point))])),
      colour && html("td", { class: "gauge" }, value(point) > 0 && bar(share(), colour(point))),
    ];
  };
  fill(byId("points"),
    html("thead", {}, html("tr", {}, columns.map(heading))),
    html("tbody", {}, rows.map(point => html("tr", opens(point), columns.map(cells(point))))));
  const reasons = distinct(rows.flatMap(ownDoubts));
  byId("doubted").hidden = !reasons.length;
  fill(byId("doubted"), html("span", { class: "doubt" }, "△"), ` In doubt, as its details explain: ${reasons.join(". ")}.`);
  byId("cached").hidden = !rows.some(point => point.load_cached);
  drawPager(page, rows.length, points.length);
}

function drawPager(page, shown, total) {
  const start = (page - 1) * PAGE_ROWS;
  // A disabled button would lose the keyboard's focus.
  const turn = (title, to, isPossible) =>
    html("button", { id: title.toLowerCase(), ...isPossible ? sets("page", to) : { "aria-disabled": true } }, title);
  byId("pager").hidden = total <= PAGE_ROWS;
  fill(byId("pager"),
    html("span", {}, `${start + 1}–${start + shown} of ${wholeNumbers.format(total)}`),
    turn("Previous", page - 1, page > 1),
    turn("Next", page + 1, start + shown < total));
}
