// Everything about one point.

function drawDetail(point, budget) {
  const pane = byId("detail");
  const about = [point.machine, count(point.runs, "run"), point.verified ? "answers checked" : "answers not checked"];
  const panels = html("div", { class: "panels" });
  fill(pane,
    html("div", { id: "detail-top", class: "heading" },
      html("h2", { id: "detail-name", tabindex: -1 }, swatch(point.colour), html("span", {}, point.label)),
      allPoints.length > 1 && html("button", { id: "close", ...sets("point", "") }, "Close")),
    html("p", {}, joined(about)),
    warningList(point),
    html("section", { id: "figures" }, definitions(figuresOf(point))),
    panels);
  drawPanels(point, panels, budget);
  build(pane, {}, [
    conditionSection(point),
    errorSection(point, Math.min(panels.clientWidth, 720)),
    inputSection(point),
    layerSection(point),
    html("details", {}, html("summary", {}, "Settings and machine"), definitions([["point", point.name], ...point.facts])),
  ]);
}

function figuresOf(point) {
  const { accuracy } = point;
  const interval = accuracy?.top1_ci95 && `95% interval ${accuracy.top1_ci95.map(percent).join(" to ")}`;
  const time = value => value != null && `${figure(value)} ms`;
  const rates = [
    point.rate && `${figure(point.rate)} images/s`,
    point.wall_rate && `${figure(point.wall_rate)} images/s ${point.scenario ? "by the wall clock" : "with load"}`,
  ];
  const rows = [
    ...scenarioFigures(point),
    ["Predict", joined([time(point.predict), point.batch > 1 && `a batch of ${point.batch}`, point.p90 && `p90 ${time(point.p90)}`])],
    ["Load", joined([time(point.load), point.load_cached && (point.scenario ? "from memory" : "from the cache of decoded images")])],
    ["Setup", time(point.setup)],
    ["Throughput", joined(rates)],
    ...energyFigures(point),
    ["Top-1", accuracy && joined([`${percent(accuracy.top1)} on ${imagesOf(point)}`, interval])],
    ["Top-5", accuracy?.top5 != null && percent(accuracy.top5)],
    ["No accuracy", strings[point.no_accuracy]],
  ];
  return rows.filter(([, value]) => value);
}

function inputSection({ input }) {
  const row = indices => {
    const [name, value, source] = indices.map(index => strings[index]);
    return [name.replaceAll("_", " "), value, html("span", { class: "soft" }, ` (${source.replaceAll("_", " ")})`)];
  };
  return input.length > 0 && html("section", { id: "input" }, html("h3", {}, "Input, and what decided it"), definitions(input.map(row)));
}

/** Charts are drawn at the size that they are shown at, so that their text keeps its size. */
function drawPanels(point, panels, budget) {
  const charts = [
    ...point.scenario?.trials.length ? [searchChart] : [],
    ...point.shape ? [histogram, drift] : [],
    ...sensorCharts(point),
    ...point.history.length > 1 ? [runsOverTime] : [],
  ];
  const places = charts.map(() => panels.appendChild(html("div")));
  const batchBudget = budget && budget * (point.batch ?? 1);
  charts.forEach((draw, index) => {
    const description = draw(point, places[index].clientWidth, batchBudget);
    description.picture.style.color = point.colour;
    const keys = description.keys ?? [description.picture.querySelector(".budget") && budgetKey(budget)];
    build(places[index], { id: description.id }, captioned({ ...description, tag: "h3", subject: point.label, keys }));
  });
}

function histogram({ shape }, width, limit) {
  const [low, , median, , high] = shape.quantiles;
  const counts = shape.histogram;
  const total = sum(counts);
  const step = (high - low) / counts.length;
  const x = linearAxis([low, high], plain, 0.03);
  const y = linearAxis([0, extent(counts)[1] / total], asPercent);
  const draw = plot => [
    counts.map((number, bin) => svg("rect", {
      class: "mark",
      x: plot.toX(low + bin * step),
      y: plot.toY(number / total),
      width: Math.max(plot.toX(low + step) - plot.toX(low) - 1, 2),
      height: plot.toY(0) - plot.toY(number / total),
    })),
    isOnAxis(x, limit) && line(upright(plot, limit), "budget"),
  ];
  return {
    id: "distribution",
    title: "Distribution",
    note: `Newest run: median ${figure(median)} ms, p99 ${figure(high)} ms.`,
    picture: chart({ width, x, y, xTitle: "Predict, ms", yTitle: "Share of batches" }, draw),
  };
}

/** An axis that spans at least 10% each way from `middle`, so that a steady time looks steady. */
const steadyAxis = (times, middle) => linearAxis(extent([...times, middle * 0.9, middle * 1.1]));

function drift({ shape }, width, limit) {
  const median = shape.quantiles[2];
  const times = shape.drift;
  const x = linearAxis([0, 1], asPercent, 0);
  const y = steadyAxis(times, median);
  const draw = plot => [
    line(level(plot, median), "front"),
    isOnAxis(y, limit) && line(level(plot, limit), "budget"),
    line(times.map((time, index) => [plot.toX((index + 0.5) / times.length), plot.toY(time)]), "trace"),
  ];
  return {
    id: "drift",
    title: "Drift",
    note: "Newest run: the median as it went on.",
    picture: chart({ width, x, y, xTitle: "Part of the run", yTitle: "Predict, ms" }, draw),
  };
}
