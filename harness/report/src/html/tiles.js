// The best points, in a row of tiles.

const mostAccurate = points => paretoFront(points).at(-1);

function tile(id, title, value, point, ...notes) {
  return html("div", { id, class: "card" },
    html("p", {}, title),
    html("strong", {}, value),
    point && html("button", { id: `${id}-point`, class: "link", ...opens(point) }, point.label),
    notes.filter(Boolean).map(note => html("p", {}, note)));
}

function drawTiles(points, { scored, elsewhere }, budget) {
  const fastest = least(points, point => point.perImage);
  const busiest = least(points.filter(point => point.wall_rate), point => -point.wall_rate);
  fill(byId("tiles"),
    tile("fastest", "Fastest", `${figure(fastest.perImage)} ms an image`, fastest),
    busiest && tile("busiest", "Highest throughput, with load", `${figure(busiest.wall_rate)} images/s`, busiest),
    scored.length > 0 && accuracyTile(scored, elsewhere.flat()),
    scored.length > 0 && budget && budgetTile(scored, budget));
}

function accuracyTile(scored, others) {
  const best = mostAccurate(scored);
  const bestOther = mostAccurate(others);
  const omitted = bestOther &&
    `Leaves out ${count(others.length, "point")} scored on other images, with up to ${percent(bestOther.accuracy.top1)}.`;
  return tile("accurate", `Most accurate on ${imagesOf(best)}`, `${percent(best.accuracy.top1)} top-1`, best, omitted);
}

function budgetTile(scored, budget) {
  const best = mostAccurate(scored.filter(point => point.perImage <= budget));
  const value = best ? `${percent(best.accuracy.top1)} top-1` : "None";
  return tile("affordable", `Most accurate within ${plain(budget)} ms`, value, best);
}
