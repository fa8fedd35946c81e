// Everything about one point.

function drawDetail(point) {
  const interval = point.accuracy?.top1_ci95;
  const about = [
    point.machine,
    count(point.runs, "run"),
    point.verified ? "answers checked" : "answers not checked",
    interval && `top-1 between ${percent(interval[0])} and ${percent(interval[1])} with 95% confidence`,
  ];
  const facts = [...point.facts].map(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]);
  const panels = html("div", { class: "panels", style: `color:${point.colour}` });
  fill(byId("detail"),
    html("h2", {}, swatch(point.colour), point.name),
    html("p", {}, about.filter(Boolean).join(" · ")),
    point.warnings.length > 0 && html("p", { class: "doubt" }, `Warnings: ${point.warnings.join(", ")}`),
    panels,
    layers(point),
    facts.length > 0 && html("details", {}, html("summary", {}, "Settings and machine"), html("dl", {}, facts)));
  // Charts are drawn at the size that they are shown at, so that their text keeps its size.
  const charts = [...point.shape ? [histogram, drift] : [], ...point.history.length > 1 ? [runsOverTime] : []];
  const places = charts.map(() => panels.appendChild(html("div")));
  charts.forEach((draw, index) => fill(places[index], draw(point, places[index].clientWidth)));
}

const panel = (id, title, note, content) =>
  html("div", { id }, html("h3", { style: "color:var(--text)" }, title), html("p", {}, note), content);

function histogram({ shape: { quantiles: [low, , median, , high], histogram: counts } }, width) {
  const total = counts.reduce((sum, number) => sum + number), step = (high - low) / counts.length;
  const x = linearAxis([low, high], plain, 0.03), y = linearAxis([0, extent(counts)[1] / total], share => `${plain(share * 100)}%`);
  const draw = (toX, toY) => counts.map((number, bin) => svg("rect", {
    class: "mark",
    x: toX(low + bin * step),
    y: toY(number / total),
    width: Math.max(toX(low + step) - toX(low) - 1, 2),
    height: toY(0) - toY(number / total),
  }));
  return panel("distribution", "Distribution", `Newest run: median ${figure(median)} ms, p99 ${figure(high)} ms.`,
    chart({ width, x, y, xTitle: "Predict, ms", yTitle: "Share of batches" }, draw));
}

/** An axis that spans at least 10% each way from `middle`, so that a steady time looks steady. */
const steadyAxis = (times, middle) => linearAxis(extent([...times, middle * 0.9, middle * 1.1]));
const along = (index, all) => (index + 0.5) / all.length;

function drift({ shape: { quantiles: [, , median], drift: times } }, width) {
  const x = linearAxis([0, 1], share => `${plain(share * 100)}%`, 0), y = steadyAxis(times, median);
  const draw = (toX, toY) => [
    line([[toX(0), toY(median)], [toX(1), toY(median)]], "front"),
    line(times.map((time, index) => [toX(along(index, times)), toY(time)]), "trace"),
  ];
  return panel("drift", "Drift", "Newest run: the median as it went on.", chart({ width, x, y, xTitle: "Part of the run", yTitle: "Predict, ms" }, draw));
}

function layers({ layers: rows, colour }) {
  if (!rows.length) return html("p", { style: "margin-bottom:12px" }, "Run with --profile to see each layer's time.");
  const times = rows.map(([, , time]) => time), total = times.reduce((sum, time) => sum + time), slowest = extent(times)[1];
  const number = text => html("td", { class: "number" }, text);
  const name = (text, start = 0) => html("td", { class: "clip", title: text }, text.slice(start));
  // TensorFlow starts every name with the network's.
  const scope = strings[rows[0][0]].match(/^[^/]*\//)?.[0] ?? "";
  const scopeLength = rows.every(([layer]) => strings[layer].startsWith(scope)) && rows.length > 1 ? scope.length : 0;
  const row = ([layer, kernel, time, ...limits]) => html("tr", {},
    name(strings[layer], scopeLength), number(figure(time)), html("td", { class: "gauge" }, bar(time / slowest || 0, colour)),
    number(percent(time / total || 0)), limits.map(share => number(share == null ? "–" : `${share}%`)), name(strings[kernel]));
  const numeric = ["ms", "", "Share", "Of FMA limit", "Of memory limit"].map(title => html("th", { class: "number" }, title));
  return [
    html("h3", {}, "Layers"),
    html("p", {}, `${count(rows.length, "kernel")} in order, ${figure(total)} ms together. “+2” means that two more layers are fused in.`),
    html("div", { id: "layers", class: "scroll" }, html("table", {},
      html("thead", {}, html("tr", {}, html("th", {}, "Layer"), numeric, html("th", {}, "Kernel"))), html("tbody", {}, rows.map(row)))),
  ];
}
