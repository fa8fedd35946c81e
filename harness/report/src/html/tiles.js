// The best points, in a row of tiles.

const RATE_TILES = 3;

const mostAccurate = points => paretoFront(points).at(-1);

function tile(id, title, value, point, ...notes) {
  return html("div", { id, class: "card" },
    html("p", {}, title),
    html("strong", {}, value),
    point && html("button", { id: `${id}-point`, class: "link", ...opens(point) }, point.label),
    notes.filter(Boolean).map(note => html("p", {}, note)));
}

function drawTiles(points, { scored, elsewhere }, budget) {
  const ranked = points.filter(isRanked);
  const fastest = least(ranked, point => point.perImage);
  const busiest = least(ranked.filter(point => point.wall_rate), point => -point.wall_rate);
  const load = !busiest?.load_cached ? "with load" : busiest.scenario ? "from memory" : "from the image cache";
  fill(byId("tiles"),
    fastest && tile("fastest", "Fastest", `${figure(fastest.perImage)} ms an image`, fastest),
    rateTiles(points.filter(point => !point.scenario?.invalid)),
    busiest && tile("busiest", `Highest throughput, ${load}`, `${figure(busiest.wall_rate)} images/s`, busiest),
    scored.length > 0 && accuracyTile(scored, elsewhere.flat()),
    scored.length > 0 && budget && budgetTile(scored, budget));
}

/** For each latency bound, the highest rate that is known to keep it. */
function rateTiles(valid) {
  const boundOf = point => point.facts.get("config.latency_bound");
  const rateOf = ({ scenario }) => scenario.highest_rate ?? scenario.rate;
  return groups(valid.filter(point => point.scenario && boundOf(point)), boundOf).slice(0, RATE_TILES).map((own, index) => {
    const best = least(own, point => -rateOf(point));
    return tile(`rate-${index}`, `Highest rate with p99 within ${plain(+boundOf(best))} ms`, `${plain(rateOf(best))} requests/s`, best,
      best.scenario.highest_rate && best.runs > 1 && `The median of ${best.runs} searches. The chart shows the last.`);
  });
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
