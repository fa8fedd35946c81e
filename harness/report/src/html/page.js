// The data, the filter, and what happens on a click.

/** Colours and the bars side by side stand for the first of these that differs among the points. */
const CONTRASTS = [
  { title: "Back ends", of: point => point.backend },
  { title: "Machines", of: point => point.machine },
  { title: "Layouts", of: point => point.facts.get("config.layout") },
  { title: "Precisions", of: point => point.facts.get("config.precision") },
  { title: "Thread counts", of: point => point.words.find(word => word.startsWith("threads=")) },
];
const LISTED_NOTICES = 200;
const { points: allPoints, strings, left_out: leftOut, notices } = JSON.parse(byId("data").textContent);

allPoints.forEach(describe);
const [backends, machines, datasets] = ["backend", "machine", "dataset"].map(field => distinct(allPoints.map(point => point[field])).sort());
const sharedWords = shortenNames();
const contrast = CONTRASTS.find(({ of }) => distinct(allPoints.map(of)).length > 1) ?? CONTRASTS[0];
assignSeries();

const view = { column: COLUMNS.find(column => column.title === "Predict"), descending: false, page: 0, shown: [], selected: null };

function describe(point, index) {
  point.facts = new Map(point.facts.map(pair => pair.map(text => strings[text])));
  const fact = name => point.facts.get(name);
  const tags = [...point.facts].filter(([name]) => name.startsWith("tags.")).map(([name, value]) => `${name.slice(5)}=${value}`);
  point.index = index;
  point.model = fact("model.name") ?? point.name;
  point.words = point.name.startsWith(`${point.model} `) ? point.name.slice(point.model.length + 1, point.key_length).split(" ") : [];
  point.backend = fact("device.backend") ?? "ck";
  point.machine = fact("host.cpu") && `${fact("host.cpu")}, ${fact("host.cores")} cores`;
  point.dataset = fact("config.dataset");
  point.perImage = point.predict / (point.batch ?? 1);
  point.scoredOn = JSON.stringify([fact("dataset.fingerprint"), fact("config.skip_images"), point.accuracy?.images]);
  point.days = days(point.history);
  point.text = [point.name, point.machine, fact("device.name"), ...tags, ""].join(" ").toLowerCase();
}

function assignSeries() {
  const series = distinct(allPoints.map(contrast.of)).sort(collator.compare);
  for (const point of allPoints) {
    point.series = contrast.of(point) ?? "unknown";
    point.colour = colour(Math.max(series.indexOf(point.series), 0));
    const machine = machines.length > 1 && point.series !== point.machine && point.machine;
    point.workload = [point.model, point.batch > 1 && `batch ${point.batch}`, machine].filter(Boolean).join(" · ");
  }
}

/** Labels each point without the words that are in every key, or a model's own recipe, and returns the former. */
function shortenNames() {
  const shared = commonWords(allPoints);
  for (const points of groups(allPoints, point => point.model)) {
    const dropped = [...shared, ...commonWords(points).filter(word => /^(preprocess|normalize)=/.test(word))];
    for (const point of points) {
      const own = point.words.filter(word => !dropped.includes(word));
      point.label = point.words.length ? [point.model, ...own].join(" ") + point.name.slice(point.key_length) : point.name;
    }
  }
  return shared;
}

function drawHeader() {
  const runs = allPoints.reduce((sum, point) => sum + Math.max(point.runs, point.history.length), 0);
  const dates = extent(allPoints.flatMap(point => point.history.map(([date]) => date))).filter(Number.isFinite);
  const about = [
    `${count(runs, "run")} of ${count(allPoints.length, "point")}`,
    distinct(dates.map(date => dayOf(date))).join(" to "),
    machines.length > 1 ? count(machines.length, "machine") : machines[0],
    sharedWords.join(" "),
  ];
  fill(byId("about"), about.filter(Boolean).join(" · "));
  for (const [id, all, values] of [["backend", "All back ends", backends], ["machine", "All machines", machines], ["dataset", "All datasets", datasets]]) {
    fill(byId(id), html("option", { value: "" }, all), values.map(value => html("option", { value }, value))).hidden = values.length < 2;
  }
}

function drawNotices() {
  const lines = notices.concat(leftOut.map(([file, reason]) => `${file} is left out: ${reason}`));
  const counts = [[leftOut.length, " left out", "run"], [notices.length, " about the files", "notice"]];
  const summary = counts.filter(([number]) => number).map(([number, what, noun]) => count(number, noun) + what);
  byId("notices").hidden = !lines.length;
  fill(byId("notices"), html("summary", {}, summary.join(", ")),
    html("ul", {}, lines.slice(0, LISTED_NOTICES).map(text => html("li", {}, text)),
      lines.length > LISTED_NOTICES && html("li", {}, `and ${lines.length - LISTED_NOTICES} more`)));
}

function applyFilter() {
  // `threads=1` should not find `threads=16`.
  const words = byId("filter").value.toLowerCase().split(/\s+/).map(word => /=\d+$/.test(word) ? `${word} ` : word);
  const choices = ["backend", "machine", "dataset"].map(field => [field, byId(field).value]).filter(([, value]) => value);
  view.shown = allPoints.filter(point => words.every(word => point.text.includes(word)) && choices.every(([field, value]) => point[field] === value));
  byId("results").hidden = !view.shown.length;
  byId("empty").hidden = view.shown.length > 0;
  if (!view.shown.length) return;
  drawTiles(view.shown);
  drawContests(view.shown);
  sortBy(view.column, view.descending);
  if (!view.shown.includes(view.selected)) view.selected = view.shown[0];
  drawCharts();
}

/** Draws what depends on the width of the window. */
function drawCharts() {
  if (!view.shown.length) return;
  drawTradeoff(view.shown);
  drawHistory(view.shown);
  select(view.selected);
}

function sortBy(column, descending) {
  Object.assign(view, { column, descending, shown: sortPoints(view.shown, column, descending) });
  turnTo(0);
}

function turnTo(page) {
  view.page = page;
  drawTable(view.shown, view);
  markSelected();
}

function select(point) {
  view.selected = point;
  drawDetail(point);
  markSelected();
}

function markSelected() {
  for (const element of document.querySelectorAll("[data-point]")) {
    element.classList.toggle("selected", +element.dataset.point === view.selected?.index);
  }
}

document.addEventListener("click", ({ target }) => {
  const { column, page, point } = target.closest("[data-column], [data-page], [data-point]")?.dataset ?? {};
  if (column) sortBy(COLUMNS[column], COLUMNS[column] === view.column ? !view.descending : Boolean(COLUMNS[column].descends));
  if (page) turnTo(+page);
  // The button was drawn afresh, and the keyboard should stay on it.
  if (column || page) byId(target.id)?.focus();
  if (point) {
    select(allPoints[point]);
    byId("detail").scrollIntoView({ behavior: "smooth", block: "nearest" });
  }
});
document.addEventListener("input", applyFilter);
let drawnWidth = innerWidth;
addEventListener("resize", () => {
  // A phone changes the height as it scrolls, and drawing afresh would close what the reader has opened.
  if (innerWidth !== drawnWidth) drawCharts();
  drawnWidth = innerWidth;
});

drawHeader();
drawNotices();
applyFilter();
