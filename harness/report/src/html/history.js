// Times over dates: of all points that pass the filter, and of one.

const MOVERS = 8;

const dayOf = seconds => utc(seconds).slice(0, 10);
const signed = share => `${share < 0 ? "−" : "+"}${percent(Math.abs(share))}`;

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
  const y = linearAxis(extent([...ratios, 0.95, 1.05]), asPercent);
  const draw = ({ toX, toY }) => movers.map((point, rank) => {
    const places = point.days.map(day => [toX(day[0]), toY(1 + change(point, day))]);
    const [cx, cy] = places.at(-1);
    return svg("g", { class: "mover", style: `color:${colour(rank)}`, ...opens(point) },
      svg("title", {}, point.label),
      line(places, "trace"),
      svg("circle", { class: "mark", cx, cy, r: 3 }));
  });
  const row = (point, rank) => html("tr", opens(point),
    html("td", { class: "name" }, html("button", { id: `mover-${point.index}` }, swatch(colour(rank)), html("span", {}, point.label))),
    numberCell(`${figure(point.days.at(-1)[1])} ms`),
    numberCell(signed(change(point))));
  const place = html("div");
  fill(card, html("div", { class: "pair" }, place, html("div", {}, html("table", {}, html("tbody", {}, movers.map(row))))));
  const picture = chart({ width: place.clientWidth, height: 260, x, y, xTitle: "Date, UTC", yTitle: "Of the first day's time" }, draw);
  const selection = dated.length > MOVERS && `These ${MOVERS} points have moved most.`;
  const note = joined(["Each day's median predict time, against the first day's.", selection], " ");
  const keys = movers.map((point, rank) => ({ text: point.label, colour: colour(rank) }));
  fill(place, picture);
  card.prepend(...figureHeading({ id: "history", title: "History", note, picture, keys }));
}

function runsOverTime({ history: runs, days, predict }, width, limit) {
  const dates = extent(runs.map(([date]) => date));
  const [first, last] = dates.map(dayOf);
  const x = dateAxis(dates);
  const y = steadyAxis(runs.map(([, time]) => time), predict);
  const draw = plot => [
    line(days.map(([date, time]) => [plot.toX(date), plot.toY(time)]), "trace"),
    isOnAxis(y, limit) && line(level(plot, limit), "budget"),
    runs.map(([date, time, build]) => svg("circle", { class: "dot", cx: plot.toX(date), cy: plot.toY(time), r: 4 },
      svg("title", {}, `${utc(date).slice(0, 19)}\n${figure(time)} ms\n${strings[build]}`))),
  ];
  return {
    id: "runs",
    title: "Runs",
    note: `${count(runs.length, "run")}, ${first === last ? `on ${first}` : `from ${first} to ${last}`}.`,
    picture: chart({ width, x, y, xTitle: "Started, UTC", yTitle: "Predict, ms" }, draw),
  };
}
