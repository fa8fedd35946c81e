// The chart with a dot for each point: accuracy against latency, or else latency against work.

const TRADEOFF_HEIGHT = 400;
/** Among more dots than this, those that would be hidden are not drawn. */
const CROWD = 200;
/** In a crowd, a square of this side holds one dot of each colour and shape. */
const CROWD_CELL = 8;
const OFFERED_IMAGE_SETS = 6;

/** The points that no other beats in both time and accuracy, fastest first. */
function paretoFront(points) {
  const front = [];
  for (const point of points.toSorted((a, b) => a.perImage - b.perImage || b.accuracy.top1 - a.accuracy.top1)) {
    if (!front.length || point.accuracy.top1 > front.at(-1).accuracy.top1) front.push(point);
  }
  return front;
}

const hasTradeoff = points => points.some(point => point.accuracy || point.macs);

function innerWidthOf(card) {
  const { paddingLeft, paddingRight } = getComputedStyle(card);
  return Math.max(card.clientWidth - parseFloat(paddingLeft) - parseFloat(paddingRight), 240);
}

function drawTradeoff(points, { scored, elsewhere }, budget) {
  const card = byId("tradeoff");
  if (card.hidden) return;
  const width = innerWidthOf(card);
  if (!scored.length) return fill(card, workChart(points.filter(point => point.macs), width, budget));
  const offer = set => html("button", { id: `images-${set[0].scoredOn}`, class: "link", ...sets("images", set[0].scoredOn) },
    `Chart the ${count(set.length, "point")} scored on ${imagesOf(set[0])}`);
  const omitted = omissions(points.length - scored.length, elsewhere.flat().length);
  fill(card, accuracyChart(scored, omitted, width, budget), elsewhere.slice(0, OFFERED_IMAGE_SETS).map(offer));
}

function omissions(all, scoredElsewhere) {
  const kinds = [
    scoredElsewhere && `${count(scoredElsewhere, "point")} scored on other images`,
    all > scoredElsewhere && `${count(all - scoredElsewhere, "point")} without accuracy`,
  ];
  return all > 0 && `Not shown: ${joined(kinds, ", and ")}.`;
}

const latencyAxis = (points, budget) => wideAxis(extent([...points.map(point => point.perImage), ...budget ? [budget] : []]));

function accuracyChart(points, omitted, width, budget) {
  const front = paretoFront(points);
  const top1 = point => point.accuracy.top1;
  const bounds = point => point.accuracy.top1_ci95 ?? [];
  const x = latencyAxis(points, budget);
  const y = linearAxis(extent([...points.map(top1), ...front.flatMap(bounds)]), asPercent);
  y.ticks = y.ticks.filter(tick => tick < 1.001);
  const draw = plot => {
    const place = point => [plot.toX(point.perImage), plot.toY(top1(point))];
    const corner = (point, index) => [plot.toX(point.perImage), plot.toY(top1(front[index - 1] ?? point))];
    const steps = front.flatMap((point, index) => [corner(point, index), place(point)]);
    const whiskers = front.map(point => bounds(point).map(bound => [plot.toX(point.perImage), plot.toY(bound)]));
    const limit = budget ? upright(plot, budget) : [];
    const mostAccurateFirst = [front.at(-1), ...front.slice(0, -1)];
    return [
      line(steps, "front"),
      whiskers.map((ends, index) => build(line(ends, "whisker"), { style: `color:${front[index].colour}` }, [])),
      budget && line(limit, "budget"),
      namedDots(points, mostAccurateFirst, place, plot, [steps, limit, ...whiskers]),
    ];
  };
  const { images } = points[0].accuracy;
  const yTitle = images ? `Top-1 on ${count(images, "image")}` : "Top-1";
  return captioned({
    id: "tradeoff",
    title: "Accuracy against latency",
    note: joined(["Nothing is both faster and more accurate than a point on the Pareto front.", omitted], " "),
    picture: chart({ width, height: TRADEOFF_HEIGHT, x, y, xTitle: "Predict, ms an image", yTitle }, draw),
    keys: [...seriesKeys(points), { text: "Pareto front", stroke: "front" }, budgetKey(budget)],
  });
}

function workChart(points, width, budget) {
  const work = point => point.macs / 1e6;
  const x = wideAxis(extent(points.map(work)));
  const y = latencyAxis(points, budget);
  const fastest = groups(points, point => point.model).map(own => least(own, point => point.perImage));
  const draw = plot => {
    const place = point => [plot.toX(work(point)), plot.toY(point.perImage)];
    const limit = budget ? level(plot, budget) : [];
    return [budget && line(limit, "budget"), namedDots(points, fastest.slice(0, CROWD), place, plot, [limit])];
  };
  const titles = { xTitle: "Million multiply-adds an image", yTitle: "Predict, ms an image" };
  return captioned({
    id: "tradeoff",
    title: "Latency against work",
    note: "These runs have no accuracy, which needs trained weights and labelled images.",
    picture: chart({ width, height: TRADEOFF_HEIGHT, x, y, ...titles }, draw),
    keys: [...seriesKeys(points), budgetKey(budget)],
  });
}

/** `best` are drawn larger and on top, and are named first. */
function namedDots(points, best, place, plot, lines) {
  const isBest = new Set(best);
  const cell = point => `${place(point).map(position => Math.round(position / CROWD_CELL))} ${point.colour} ${point.marker}`;
  const others = points.filter(point => !isBest.has(point));
  const visible = points.length > CROWD ? groups(others, cell).map(([point]) => point) : others;
  const texts = dotTexts([...best, ...visible]);
  const dot = radius => point => {
    const [x, y] = place(point);
    return { point, x, y, radius, text: texts.get(point) };
  };
  const dots = [...best.map(dot(6)), ...visible.map(dot(4.5))];
  const mark = ({ point, x, y, radius }) => {
    const figures = joined([`${figure(point.perImage)} ms an image`, point.accuracy && `top-1 ${percent(point.accuracy.top1)}`], ", ");
    return svg("path", {
      id: `dot-${point.index}`,
      class: isBest.has(point) ? "dot best" : "dot",
      d: outline(point.marker, x, y, radius),
      style: `color:${point.colour}`,
      role: "button",
      tabindex: point === best[0] ? 0 : -1,
      "data-x": x,
      ...opens(point),
    }, svg("title", {}, `${point.label}\n${figures}`));
  };
  return [labels(dots, plot, lines), dots.toReversed().map(mark)];
}

/** A dot is named by its model, and by what else tells it from that model's dots of the same colour and shape. */
function dotTexts(points) {
  const stem = point => point.model.replace(/\.(tflite|onnx|armnn)(?=$| \()/i, "");
  const clashing = groups(points, stem).filter(own => distinct(own.map(point => point.model)).length > 1);
  const needsExtension = new Set(clashing.flat());
  const texts = new Map();
  for (const alike of groups(points, point => `${point.model} ${point.colour} ${point.marker % MARKERS.length}`)) {
    const common = inAll(alike.map(point => point.traits));
    for (const point of alike) {
      const model = needsExtension.has(point) ? point.model : stem(point);
      texts.set(point, [model, ...point.traits.filter(trait => !common.includes(trait))].join(" "));
    }
  }
  return texts;
}

/** The dots are one stop for the Tab key. The arrow keys go from one to the next, left to right. */
function steerAmongDots(event) {
  const dot = event.target;
  if (event.altKey || event.ctrlKey || event.metaKey || !dot.matches(".dot[data-point]")) return;
  const dots = [...byId("tradeoff").querySelectorAll(".dot")].sort((a, b) => a.dataset.x - b.dataset.x);
  const at = dots.indexOf(dot);
  const moves = { ArrowLeft: at - 1, ArrowDown: at - 1, ArrowRight: at + 1, ArrowUp: at + 1, Home: 0, End: dots.length - 1 };
  if (event.key in moves) dots[moves[event.key]]?.focus();
  else if (event.key === "Enter" || event.key === " ") dot.dispatchEvent(new MouseEvent("click", { bubbles: true }));
  else return;
  event.preventDefault();
}

function makeTabStop({ target }) {
  if (!target.matches(".dot[data-point]")) return;
  byId("tradeoff").querySelector(".dot[tabindex='0']").setAttribute("tabindex", -1);
  target.setAttribute("tabindex", 0);
}
