// Back ends, or whatever else differs, side by side.

const MOST_RANKINGS = 40;
const RANKING_FONT = "600 13px";
const FIGURES_WIDTH = 118;
const SCROLLBAR_ROOM = 14;

const workload = point => joined([point.model, point.batch > 1 && `batch ${point.batch}`]);
const lineUp = (rivals, series) => series.map(name => rivals.find(point => point.series === name));

/** For each model on each machine, the fastest point of each series. */
function contestsAmong(points) {
  const fastestOfEach = rivals => groups(rivals, point => point.series).map(own => least(own, point => point.perImage));
  return groups(points, point => `${workload(point)} ${point.macs} ${point.site}`).map(fastestOfEach);
}

function drawContests(points, budget) {
  const card = byId("contests");
  const all = contestsAmong(points);
  const contested = all.filter(rivals => rivals.length > 1);
  card.hidden = !contested.length;
  if (card.hidden) return;
  const means = groups(all, ([point]) => point.site).flatMap(geometricMeans).slice(0, MOST_RANKINGS / 2);
  const rankings = [...means, ...contested.slice(0, MOST_RANKINGS).map(modelRanking)];
  const more = contested.length - MOST_RANKINGS;
  const width = innerWidthOf(card) - SCROLLBAR_ROOM;
  const title = `${contrast.title} side by side`;
  const picture = rankingBars(rankings, title, width, budget);
  const budgetKeys = picture.querySelector(".budget") ? [budgetKey(budget)] : [];
  const note = joined(["The best time of each, for an image.", more > 0 && `Filter to see the other ${count(more, "model")}.`], " ");
  const keys = [...seriesKeys(contested.flat()).filter(key => key.marker === undefined), ...budgetKeys];
  fill(card,
    figureHeading({ id: "contests", title, note, picture, keys }),
    html("div", { class: "scroll", tabindex: 0, role: "group", "aria-label": title }, picture),
    budgetKeys.length > 0 && legendOf(budgetKeys, width));
}

/** One model's rivals, each with the settings in which it is unlike another. */
function modelRanking(rivals) {
  const common = inAll(rivals.map(point => point.words));
  const unlike = point => point.words.filter(word => word !== point.series && !common.includes(word));
  const row = point => ({ name: [point.series, ...unlike(point)].join(" "), colour: point.colour, value: point.perImage });
  return { title: joined([workload(rivals[0]), rivals[0].site]), rows: rivals.map(row) };
}

/** Means are over the same models for each series. Where one series lacks models, each other is also set against the
 * series that has most, over all the models that those two share. */
function geometricMeans(contests) {
  const contested = contests.filter(rivals => rivals.length > 1);
  if (contested.length < 2) return [];
  const bySeries = groups(contested.flat(), point => point.series).sort((a, b) => b.length - a.length);
  const series = bySeries.map(([point]) => point.series);
  const whole = geometricMean(contests, series);
  const pairs = series.slice(1).map(other => geometricMean(contests, [series[0], other]));
  return [whole, ...pairs.filter(pair => pair.models > Math.max(whole.models, 1))];
}

function geometricMean(contests, series) {
  const isFull = rivals => lineUp(rivals, series).every(Boolean);
  const full = contests.filter(isFull).map(rivals => lineUp(rivals, series));
  const row = ({ series: name, colour }, index) => {
    const logarithms = full.map(rivals => Math.log(rivals[index].perImage));
    return { name, colour, value: Math.exp(sum(logarithms) / full.length) };
  };
  const lacking = rivals => series.filter(name => !rivals.some(point => point.series === name)).join(" or ");
  const omitted = groups(contests.filter(rivals => !isFull(rivals)), lacking);
  const omission = own => `No result on ${lacking(own[0])}: ${someOf(own.map(([point]) => workload(point)))}.`;
  const scope = omitted.length ? `${full.length} of ${count(contests.length, "model")}` : count(full.length, "model");
  return {
    title: joined([full.length ? `Geometric mean of ${scope}` : "No model ran on all of them", contests[0][0].site]),
    note: omitted.slice(0, 3).map(omission).join(" ") + (omitted.length > 3 ? " Others are left out too." : ""),
    rows: full[0]?.map(row) ?? [],
    models: full.length,
  };
}

function rankingBars(rankings, label, width, budget) {
  const names = distinct(rankings.flatMap(({ rows }) => rows.map(row => row.name)));
  const nameWidth = Math.min(Math.max(...names.map(name => textWidth(name, TICK_FONT))), width * 0.4);
  const left = nameWidth + 10;
  let y = 0;
  const text = (words, attributes) => svg("text", { y, ...attributes }, words);
  const paragraph = (words, font, style, height) => wrap(words, width, font).map(part => {
    y += height;
    return text(part, { class: style });
  });
  const ranking = ({ title, note = "", rows }) => {
    const [fastest, slowest] = extent(rows.map(row => row.value));
    const length = value => value / slowest * (width - left - FIGURES_WIDTH);
    const heading = paragraph(title, RANKING_FONT, "subtitle", 17);
    const top = y + 5;
    const bars = rows.toSorted((a, b) => a.value - b.value).map(({ name, colour, value }) => {
      y += LINE_HEIGHT;
      const box = { x: left, y: y - 8, width: Math.max(length(value), 2), height: 8, rx: 2 };
      return [
        text(shorten(name, nameWidth, TICK_FONT), { class: "strong" }),
        svg("rect", { class: "mark", ...box, style: `color:${colour}` }),
        text(`${figure(value)} ms`, { class: "strong", x: width - 46, "text-anchor": "end" }),
        text(`${figure(value / fastest)}×`, { x: width, "text-anchor": "end" }),
      ];
    });
    const limit = budget <= slowest && line([top, y + 5].map(end => [left + length(budget), end]), "budget");
    const remark = paragraph(note, TICK_FONT, "remark", 16);
    y += 10;
    return svg("g", { class: "ranking" }, heading, bars, limit, remark);
  };
  const marks = rankings.map(ranking);
  return drawing(width, y, label, marks);
}
