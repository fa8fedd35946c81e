// Times over dates: of all points that pass the filter, and of one.

const MOVERS = 8;

const dayOf = seconds => utc(seconds).slice(0, 10);
const signed = share => `${share < 0 ? "−" : "+"}${percent(Math.abs(share))}`;

/** The date and the median time of each day's runs. */
function days(runs) {
  return groups(runs, ([date]) => Math.floor(date / DAY)).map(day => [0, 1].map(part => median(day.map(run => run[part]))));
}

/** The points whose time has moved furthest since their first day. */
function drawHistory(points) {
  const change = (point, [, time] = point.days.at(-1)) => time / point.days[0][1] - 1;
  const dated = points.filter(point => point.days.length > 1);
  const movers = dated.sort((a, b) => Math.abs(change(b)) - Math.abs(change(a))).slice(0, MOVERS);
  const card = byId("history");
  card.hidden = !movers.length;
  if (card.hidden) return;
  const x = dateAxis(extent(movers.flatMap(point => point.days.map(([date]) => date))));
  const ratios = movers.flatMap(point => point.days.map(day => 1 + change(point, day)));
  const y = linearAxis(extent([...ratios, 0.95, 1.05]), ratio => `${plain(ratio * 100)}%`);
  const draw = (toX, toY) => movers.map((point, rank) => {
    const places = point.days.map(day => [toX(day[0]), toY(1 + change(point, day))]), [cx, cy] = places.at(-1);
    return svg("g", { class: "mover", style: `color:${colour(rank)}`, "data-point": point.index },
      svg("title", {}, point.name), line(places, "trace"), svg("circle", { class: "mark", cx, cy, r: 3 }));
  });
  const row = (point, rank) => html("tr", { "data-point": point.index },
    html("td", { class: "name" }, html("button", {}, swatch(colour(rank)), html("span", {}, point.label))),
    html("td", { class: "number" }, `${figure(point.days.at(-1)[1])} ms`),
    html("td", { class: "number" }, signed(change(point))));
  const plot = html("div");
  fill(card,
    html("h2", {}, "History"),
    html("p", {}, "Each day's median predict time, against the first day's.", dated.length > MOVERS && ` These ${MOVERS} points have moved most.`),
    html("div", { class: "pair" }, plot, html("div", {}, html("table", {}, html("tbody", {}, movers.map(row))))));
  fill(plot, chart({ width: plot.clientWidth, height: 260, x, y, xTitle: "Date, UTC", yTitle: "Of the first day's time" }, draw));
}

function runsOverTime({ history: runs, days, predict }, width) {
  const dates = extent(runs.map(([date]) => date)), [first, last] = dates.map(dayOf);
  const x = dateAxis(dates), y = steadyAxis(runs.map(([, time]) => time), predict);
  const draw = (toX, toY) => [
    line(days.map(([date, time]) => [toX(date), toY(time)]), "trace"),
    runs.map(([date, time, build]) => svg("circle", { class: "dot", cx: toX(date), cy: toY(time), r: 4 },
      svg("title", {}, `${utc(date).slice(0, 19)}\n${figure(time)} ms\n${strings[build]}`))),
  ];
  return panel("runs", "Runs", `${count(runs.length, "run")}, ${first === last ? `on ${first}` : `from ${first} to ${last}`}.`,
    chart({ width, x, y, xTitle: "Started, UTC", yTitle: "Predict, ms" }, draw));
}
