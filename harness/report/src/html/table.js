// The table of points, a page at a time.

const PAGE_ROWS = 20;
const collator = new Intl.Collator("en", { numeric: true });

/** A column with a `colour` also has bars. One that `descends` is first sorted with its largest value on top. */
const COLUMNS = [
  { title: "Point", value: point => point.label, cell: nameCell },
  { title: "Setup", value: point => point.setup, colour: () => "var(--plain)" },
  { title: "Load", value: point => point.load, colour: () => "var(--plain)", mark: point => point.load_cached && "*" },
  { title: "Predict", value: point => point.predict, colour: point => point.colour },
  { title: "p90", value: point => point.p90 },
  { title: "Spread", value: spread, cell: boxPlot },
  { title: "Predict img/s", value: point => point.rate, descends: true },
  { title: "Wall img/s", value: point => point.wall_rate, descends: true },
  { title: "Top-1", value: point => point.accuracy?.top1, format: percent, descends: true },
  { title: "Top-5", value: point => point.accuracy?.top5, format: percent, descends: true },
  { title: "Runs", value: point => point.runs, format: String, descends: true },
];

function nameCell(point) {
  const mark = doubts(point).length > 0 && html("span", { class: "doubt", title: doubts(point).join(", ") }, "\u00a0△");
  return html("td", { class: "name" }, html("button", { title: point.name }, swatch(point.colour), html("span", {}, point.label), mark));
}

const doubts = point => distinct(point.verified ? point.warnings : ["unverified", ...point.warnings]);

function spread({ shape }) {
  return shape && (shape.quantiles[3] - shape.quantiles[1]) / shape.quantiles[2];
}

/** The minimum, quartiles and p99, on a scale from 80% to 160% of the median that every row shares. */
function boxPlot({ shape, colour }) {
  if (!shape) return html("td");
  const toX = time => Math.min(Math.max((time / shape.quantiles[2] - 0.8) * 100 || 0, 0), 80);
  const [low, first, , third, high] = shape.quantiles.map(toX);
  return html("td", { title: `Minimum, quartiles and p99: ${shape.quantiles.map(figure).join(", ")} ms` },
    svg("svg", { width: 80, height: 12, style: `color:${colour}` },
      line([[low, 6], [high, 6]], "whisker"),
      svg("rect", { class: "mark", x: first - 1, y: 2, width: third - first + 2, height: 8, rx: 1 })));
}

/** Points without a value come last in either direction. */
function sortPoints(points, { value }, descending) {
  const order = (a, b) => typeof a === "string" ? collator.compare(a, b) : a - b;
  const known = points.filter(point => value(point) != null);
  known.sort((a, b) => order(value(a), value(b)) * (descending ? -1 : 1));
  return known.concat(points.filter(point => value(point) == null));
}

function drawTable(points, { column: sortedBy, descending, page }) {
  const start = page * PAGE_ROWS, rows = points.slice(start, start + PAGE_ROWS);
  const columns = COLUMNS.filter(column => points.some(point => column.value(point) != null));
  const heading = column => [
    html("th", { class: column.cell ? undefined : "number", "aria-sort": column === sortedBy ? (descending ? "descending" : "ascending") : undefined },
      html("button", { id: `sort-${column.title}`, "data-column": COLUMNS.indexOf(column) }, column.title)),
    column.colour && html("td", { class: "gauge" }),
  ];
  const cells = point => ({ value, cell, colour, mark, format = figure }) => cell?.(point) ?? [
    html("td", { class: "number" }, mark?.(point), format(value(point))),
    colour && html("td", { class: "gauge" }, value(point) > 0 && bar(value(point) / extent(rows.map(row => value(row) ?? 0))[1], colour(point))),
  ];
  fill(byId("points"),
    html("thead", {}, html("tr", {}, columns.map(heading))),
    html("tbody", {}, rows.map(point => html("tr", { "data-point": point.index }, columns.map(cells(point))))));
  byId("doubted").hidden = !rows.some(point => doubts(point).length);
  byId("cached").hidden = !rows.some(point => point.load_cached);

  const turn = (title, to, isPossible) => html("button", { id: title.toLowerCase(), "data-page": to, disabled: isPossible ? undefined : "" }, title);
  byId("pager").hidden = points.length <= PAGE_ROWS;
  fill(byId("pager"), html("span", {}, `${start + 1}–${start + rows.length} of ${points.length.toLocaleString("en")}`),
    turn("Previous", page - 1, page > 0), turn("Next", page + 1, start + PAGE_ROWS < points.length));
}
