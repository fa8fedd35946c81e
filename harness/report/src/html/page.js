// Drawing the view, and changing it.

const FILTERS = ["filter", ...Object.keys(choices)];
const CONTROLS = [...FILTERS, "budget"];
const ALL_CHOICES = { backend: "All back ends", machine: "All machines", dataset: "All datasets" };

let view = viewInAddress();
/** The id of what opened the point, where the focus returns to. */
let openerId;
/** The field that is being typed in. A whole word is one step for Back. */
let typedIn;
const memory = new Map();

/** The value of `compute`, which is called only if `inputs` have changed since it last was under this `name`. */
function cached(name, inputs, compute) {
  const isCurrent = memory.get(name)?.inputs.every((input, index) => input === inputs[index]);
  if (!isCurrent) memory.set(name, { inputs, value: compute() });
  return memory.get(name).value;
}

function drawHeader() {
  const runs = sum(allPoints.map(point => Math.max(point.runs, point.history.length)));
  const dates = extent(allPoints.flatMap(point => point.history.map(([date]) => date))).filter(Number.isFinite);
  const about = [
    `${count(runs, "run")} of ${count(allPoints.length, "point")}`,
    distinct(dates.map(dayOf)).join(" to "),
    choices.machine.length > 1 ? count(choices.machine.length, "machine") : choices.machine[0],
    sharedWords.join(" "),
  ];
  document.title = reportTitle;
  fill(byId("title"), reportTitle);
  fill(byId("about"), joined(about));
  for (const [id, values] of Object.entries(choices)) {
    fill(byId(id), html("option", { value: "" }, ALL_CHOICES[id]), values.map(value => html("option", { value }, value)));
    byId(id).hidden = values.length < 2 && !view[id];
  }
}

/** Brings the page into line with the view. It drops from the view a point or a page that the filter has removed. */
function draw() {
  const focusedId = document.activeElement?.id;
  const shown = cached("shown", FILTERS.map(setting => view[setting]), () => passing(view));
  const budget = budgetOf(view);
  const isAlone = allPoints.length === 1;
  const open = isAlone ? shown[0] : shown.find(point => point.name === view.point);
  const page = clamp(parseInt(view.page) || 1, 1, Math.ceil(shown.length / PAGE_ROWS));
  view.page = String(page);
  view.point = open && !isAlone ? open.name : "";
  CONTROLS.filter(id => byId(id).value !== view[id]).forEach(id => byId(id).value = view[id]);

  const pane = byId("detail");
  const losesFocus = !open && pane.contains(document.activeElement);
  pane.hidden = !open;
  document.documentElement.classList.toggle("with-pane", Boolean(view.point));
  byId("results").hidden = !shown.length;
  byId("empty").hidden = shown.length > 0;
  if (shown.length) {
    cached("charts", [shown, view.images, budget, byId("results").clientWidth], () => drawCharts(shown, budget));
    const inOrder = cached("order", [shown, view.sort], () => sorted(shown, COLUMNS, view.sort));
    cached("table", [inOrder, page], () => drawTable(inOrder, page));
  }
  if (open) {
    cached("detail", [open, budget, pane.offsetWidth], () => drawDetail(open, budget));
    cached("layers", [view.layers], () => byId("layers")?.replaceWith(layerSection(open)));
  }
  for (const element of document.querySelectorAll("[data-point]")) {
    element.classList.toggle("selected", +element.dataset.point === open?.index);
  }
  // What had the focus may have been drawn afresh.
  byId(losesFocus ? openerId : focusedId)?.focus({ preventScroll: true });
}

function drawCharts(shown, budget) {
  const ranked = shown.filter(isRanked);
  const imageSets = comparable(ranked, view.images);
  // The two cards share a row, so the width of each depends on whether the other is there.
  byId("tradeoff").hidden = !hasTradeoff(ranked);
  drawTiles(shown, imageSets, budget);
  drawRates(shown);
  drawContests(ranked, budget);
  drawTradeoff(ranked, imageSets, budget);
  drawHistory(shown.filter(point => !point.scenario?.invalid));
}

function change(setting, value, isTyped = false) {
  const startsOver = setting === "sort" || FILTERS.includes(setting);
  view = { ...view, ...startsOver && { page: "1" }, [setting]: value };
  draw();
  writeAddress(view, isTyped && typedIn === setting);
  typedIn = isTyped ? setting : undefined;
}

/** Opens a point, or closes it. The rest of the page is laid out anew, and what was pressed keeps its height. */
function changePoint(name) {
  const openerTop = () => byId(openerId)?.getBoundingClientRect().top;
  const before = openerTop();
  change("point", name);
  if (before >= 0 && before < innerHeight) scrollBy(0, openerTop() - before || 0);
}

function openPoint(opener) {
  openerId = opener.id || opener.querySelector("button")?.id;
  changePoint(allPoints[opener.dataset.point].name);
  const pane = byId("detail");
  const coversLowerPart = pane.getBoundingClientRect().left === 0;
  if (coversLowerPart) byId(openerId)?.closest(".chart")?.scrollIntoView({ block: "nearest" });
  byId(openerId)?.scrollIntoView({ block: "nearest" });
  pane.scrollTop = 0;
  byId("detail-name").focus({ preventScroll: allPoints.length > 1 });
}

function followAddress() {
  view = viewInAddress();
  typedIn = undefined;
  draw();
}

document.addEventListener("click", ({ target }) => {
  const pressed = target.closest("[data-point], [data-setting]");
  const { point, setting, value } = pressed?.dataset ?? {};
  if (point) openPoint(pressed);
  else if (setting === "point") changePoint(value);
  else if (setting) change(setting, value);
});
document.addEventListener("keydown", event => {
  if (event.key === "Escape" && view.point) changePoint("");
  else steerAmongDots(event);
});
byId("tradeoff").addEventListener("focusin", makeTabStop);
for (const id of CONTROLS) {
  byId(id).addEventListener("input", ({ target }) => change(id, target.value, target.matches("input")));
  byId(id).addEventListener("blur", () => typedIn = undefined);
}
addEventListener("popstate", followAddress);
addEventListener("pageshow", followAddress);
addEventListener("resize", draw);

drawHeader();
drawNotices();
draw();
