// The charts of all points that pass the filter.

const LABELS = 16;
const CROWD = 200;

function drawTiles(points) {
  const tile = (title, value, point) => html("div", { class: "card" },
    html("p", {}, title), html("strong", {}, value), html("p", { class: "clip", title: point.name }, point.label));
  const fastest = least(points, point => point.perImage);
  const busiest = least(points.filter(point => point.wall_rate), point => -point.wall_rate);
  const best = paretoFront(comparable(points)).at(-1);
  fill(byId("tiles"),
    tile("Fastest", `${figure(fastest.perImage)} ms an image`, fastest),
    busiest && tile("Highest throughput, with load", `${figure(busiest.wall_rate)} images/s`, busiest),
    best && tile("Most accurate", `${percent(best.accuracy.top1)} top-1`, best));
}

/** The largest set of points whose accuracy was measured on the same images. */
function comparable(points) {
  const sets = groups(points.filter(point => point.accuracy), point => point.scoredOn);
  return least(sets, set => -set.length) ?? [];
}

/** The points that no other beats in both time and accuracy, fastest first. */
function paretoFront(points) {
  const front = [];
  for (const point of [...points].sort((a, b) => a.perImage - b.perImage || b.accuracy.top1 - a.accuracy.top1)) {
    if (!front.length || point.accuracy.top1 > front.at(-1).accuracy.top1) front.push(point);
  }
  return front;
}

function drawTradeoff(points) {
  const scored = comparable(points), sized = points.filter(point => point.macs);
  const card = byId("tradeoff");
  card.hidden = !scored.length && !sized.length;
  if (card.hidden) return;
  const shown = scored.length ? scored : sized;
  const legend = groups(shown, point => point.series).map(([point]) => point).sort((a, b) => collator.compare(a.series, b.series))
    .map(point => html("span", {}, swatch(point.colour), point.series));
  const width = Math.max(card.clientWidth - 38, 320);
  fill(card, scored.length ? accuracyChart(scored, points.length, width) : workChart(sized, width), html("div", { class: "legend" }, legend));
}

function accuracyChart(points, total, width) {
  const front = paretoFront(points), images = points[0].accuracy.images;
  const top1 = point => point.accuracy.top1, bounds = point => point.accuracy.top1_ci95 ?? [];
  const x = wideAxis(extent(points.map(point => point.perImage)));
  const y = linearAxis(extent([...points.map(top1), ...front.flatMap(bounds)]), share => `${plain(share * 100)}%`);
  const others = total > points.length && ` Not shown: ${count(total - points.length, "point")} without accuracy on these images.`;
  const draw = (toX, toY) => {
    const place = point => [toX(point.perImage), toY(top1(point))];
    const steps = front.flatMap((point, index) => [[toX(point.perImage), toY(top1(front[index - 1] ?? point))], place(point)]);
    const whisker = point => svg("g", { style: `color:${point.colour}` }, line(bounds(point).map(bound => [toX(point.perImage), toY(bound)]), "whisker"));
    return [line(steps, "front"), front.map(whisker), dots(points, front, place), labels(front, place, width, points.length)];
  };
  return [
    html("h2", {}, "Accuracy against latency"),
    html("p", {}, "Nothing is both faster and more accurate than a point on the dashed Pareto front.", others),
    chart({ width, height: 370, x, y, xTitle: "Predict, ms an image", yTitle: `Top-1${images ? ` on ${count(images, "image")}` : ""}` }, draw),
  ];
}

function workChart(points, width) {
  const work = point => point.macs / 1e6;
  const [x, y] = [work, point => point.perImage].map(value => wideAxis(extent(points.map(value))));
  const fastest = groups(points, point => point.model).map(runs => least(runs, point => point.perImage));
  const draw = (toX, toY) => {
    const place = point => [toX(work(point)), toY(point.perImage)];
    return [dots(points, fastest.slice(0, LABELS * 4), place), labels(fastest, place, width, points.length)];
  };
  return [
    html("h2", {}, "Latency against work"),
    html("p", {}, "These runs have no accuracy, which needs trained weights and labelled images."),
    chart({ width, height: 370, x, y, xTitle: "Million multiply-adds an image", yTitle: "Predict, ms an image" }, draw),
  ];
}

/** A dot for each of `best`, and for each other point that would not be hidden behind one of its own colour. */
function dots(points, best, place) {
  const isBest = new Set(best), cell = point => `${place(point).map(position => Math.round(position / 5))}${point.colour}`;
  const others = groups(points.filter(point => !isBest.has(point)), cell).map(([point]) => point);
  return [...others, ...best].map(point => {
    const [cx, cy] = place(point), isOnTop = isBest.has(point);
    const accuracy = point.accuracy && `, top-1 ${percent(point.accuracy.top1)}`;
    return svg("circle", { class: isOnTop ? "dot best" : "dot", cx, cy, r: isOnTop ? 6 : 4.5, style: `color:${point.colour}`, "data-point": point.index },
      svg("title", {}, `${point.name}\n${figure(point.perImage)} ms an image`, accuracy));
  });
}

/** Names points by their model, wherever the name fits without covering another name or named point. */
function labels(points, place, width, dotCount) {
  const spaced = most => points.filter((_, index) => (points.length - 1 - index) % Math.ceil(points.length / most) === 0);
  const taken = spaced(LABELS * 4).map(place).map(([x, y]) => ({ x: x - 5, y, length: 10 }));
  const isFree = box => box.x > 58 && box.x + box.length < width && box.y > 10 &&
    taken.every(other => Math.abs(other.y - box.y) >= 12 || other.x > box.x + box.length || box.x > other.x + other.length);
  const label = point => {
    const name = point.model.replace(/\.(tflite|onnx|armnn)$/, "").slice(0, 40), length = name.length * 6.1;
    const [x, y] = place(point), before = x - length - 9;
    // Above and to the left of a Pareto front there are no dots.
    const corners = [[before, y - 9], [x + 9, y + 12], [x + 9, y - 9], [before, y + 12]].slice(0, dotCount > CROWD ? 1 : 4);
    const box = corners.map(([x, y]) => ({ x, y, length })).find(isFree);
    if (!box) return [];
    taken.push(box);
    const anchor = box.x < x ? { x: x - 9, "text-anchor": "end" } : { x: box.x };
    return svg("text", { class: "label", y: box.y + 4, ...anchor }, name);
  };
  return spaced(LABELS).flatMap(label);
}
