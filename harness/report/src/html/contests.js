// Back ends, or whatever else differs, side by side.

const MODELS_SIDE_BY_SIDE = 40;

function drawContests(points) {
  const fastestOfEach = rivals => groups(rivals, point => point.series).map(own => least(own, point => point.perImage));
  const contests = groups(points, point => `${point.workload} ${point.macs}`).map(fastestOfEach).filter(rivals => rivals.length > 1);
  const more = contests.length - MODELS_SIDE_BY_SIDE;
  byId("contests").hidden = !contests.length;
  fill(byId("contests"),
    html("h2", {}, `${contrast.title} side by side`),
    html("p", {}, "The best time of each, for an image.", more > 0 && ` Filter to see the other ${count(more, "model")}.`),
    html("div", { class: "scroll" }, html("div", { class: "versus" }, overall(contests), contests.slice(0, MODELS_SIDE_BY_SIDE).map(contest))));
}

/** One model's rivals, each with the settings in which it is unlike another. */
function contest(rivals) {
  const common = commonWords(rivals);
  const unlike = point => point.words.filter(word => word !== point.series && !common.includes(word)).join(" ");
  return ranking(rivals[0].workload, rivals.map(point => ({ point, value: point.perImage, unlike: unlike(point) })));
}

/** The geometric mean over the models that every rival ran. */
function overall(contests) {
  const rivals = distinct(contests.flat().map(point => point.series)).length;
  const full = contests.filter(contest => contest.length === rivals);
  const mean = points => Math.exp(points.reduce((sum, point) => sum + Math.log(point.perImage), 0) / points.length);
  const rows = groups(full.flat(), point => point.series).map(own => ({ point: own[0], value: mean(own) }));
  return full.length > 1 && ranking(`Geometric mean of ${count(full.length, "model")}`, rows);
}

function ranking(title, rows) {
  const [fastest, slowest] = extent(rows.map(row => row.value));
  return [html("h3", { class: "clip", title }, title), rows.sort((a, b) => a.value - b.value).map(({ point, value, unlike }) => [
    html("span", { class: "clip", title: `${point.series} ${unlike ?? ""}` }, point.series, unlike && html("small", { class: "soft" }, ` ${unlike}`)),
    html("div", {}, bar(value / slowest, point.colour)),
    html("span", { class: "number" }, `${figure(value)} ms`),
    html("span", { class: "number soft" }, `${figure(value / fastest)}×`),
  ])];
}
