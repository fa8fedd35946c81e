// The data, and each point's name, colour and shape.

/** Colours and the bars side by side stand for the first of these that differs among the points. */
const CONTRASTS = [
  { title: "Back ends", of: point => point.backend },
  { title: "Machines", of: point => point.shortMachine },
  { title: "Layouts", of: point => point.facts.get("config.layout") },
  { title: "Precisions", of: point => point.facts.get("config.precision") },
  { title: "Thread counts", of: point => point.words.find(word => word.startsWith("threads=")) },
];
/** The parts of a processor's name that do not tell it from another. */
const TRADE_WORDS = /\((R|TM)\)|\b(CPU|Processor|\d+-Core)\b|@ *[\d.]+ *GHz/gi;

const report = JSON.parse(byId("data").textContent);
const { points: allPoints, strings } = report;
const reportTitle = report.title?.trim() || "icbench report";

allPoints.forEach(describe);
const valuesOf = field => distinct(allPoints.map(point => point[field])).sort(collator.compare);
const choices = { backend: valuesOf("backend"), machine: valuesOf("machine"), dataset: valuesOf("dataset") };
if (choices.machine.length > 1) nameMachines();
const sharedWords = inAll(allPoints.map(point => point.words));
labelPoints();
const contrast = CONTRASTS.find(({ of }) => distinct(allPoints.map(of)).length > 1) ?? CONTRASTS[0];
assignSeries();
assignImageSets();

function describe(point, index) {
  point.facts = new Map(point.facts.map(pair => pair.map(text => strings[text])));
  const fact = name => point.facts.get(name);
  const key = point.name.slice(0, point.key_length);
  const start = `${fact("model.name")} `;
  const hasModel = key.startsWith(start);
  const tags = [...point.facts].filter(([name]) => name.startsWith("tags."));
  point.index = index;
  point.model = hasModel ? strings[point.model] : key;
  point.words = hasModel ? key.slice(start.length).split(" ") : [];
  point.tags = tags.map(([name, value]) => `${name.slice("tags.".length)}=${value}`);
  point.backend = fact("device.backend") ?? "ck";
  point.machine = fact("host.cpu") && `${fact("host.cpu")}, ${fact("host.cores")} cores`;
  point.dataset = fact("config.dataset");
  point.perImage = point.predict / (point.batch ?? 1);
  point.days = days(point.history);
}

/** The date and the median time of each day's runs. */
function days(runs) {
  const middle = day => [median(day.map(([date]) => date)), median(day.map(([, time]) => time))];
  return groups(runs, ([date]) => Math.floor(date / DAY)).map(middle);
}

function nameMachines() {
  const brief = name => name.replace(TRADE_WORDS, "").replace(/\s+/g, " ").trim() || name;
  const machines = groups(allPoints.filter(point => point.machine), point => point.machine);
  const processor = ([point]) => brief(point.facts.get("host.cpu"));
  for (const namesakes of groups(machines, processor)) {
    for (const points of namesakes) {
      const name = namesakes.length > 1 ? points[0].machine : processor(points);
      points.forEach(point => point.shortMachine = name);
    }
  }
}

/** Whether it competes by its time for an image. A server's batches are padded, and its throughput is only its rate. */
function isRanked({ scenario }) {
  return !scenario?.invalid && !scenario?.rate;
}

function datasetName(point) {
  return point.dataset?.split(/[/\\]/).findLast(Boolean);
}

/** A label is the model and the point's `traits`: not the words that are in every key, nor the model's own recipe. */
function labelPoints() {
  const label = point => [point.model, ...point.traits].join(" ");
  for (const points of groups(allPoints, point => point.model)) {
    const recipe = inAll(points.map(point => point.words)).filter(word => /^(preprocess|normalize)=/.test(word));
    for (const point of points) {
      point.traits = point.words.filter(word => !sharedWords.includes(word) && !recipe.includes(word));
      if (point.shortMachine) point.traits.push(`· ${point.shortMachine}`);
    }
  }
  const byDataset = point => point.dataset && `on ${datasetName(point)}`;
  const byFacts = point => point.name.slice(point.key_length).trim();
  for (const trait of [byDataset, byFacts]) {
    const namesakes = groups(allPoints, label).filter(points => new Set(points.map(trait)).size > 1);
    namesakes.flat().filter(trait).forEach(point => point.traits.push(trait(point)));
  }
  allPoints.forEach(point => point.label = label(point));
}

/** Where colours do not stand for machines, shapes do. */
function assignSeries() {
  const series = distinct(allPoints.map(contrast.of)).sort(collator.compare);
  for (const point of allPoints) {
    point.series = contrast.of(point) ?? "unknown";
    point.colour = colour(Math.max(series.indexOf(point.series), 0));
    point.site = point.series === point.shortMachine ? undefined : point.shortMachine;
    point.marker = point.site ? choices.machine.indexOf(point.machine) : 0;
  }
}

/** Numbers the sets of images that points were scored on. A point without a hash of their contents joins those that
 * have one, unless they differ among themselves. */
function assignImageSets() {
  const listing = ({ facts, accuracy }) => `${facts.get("dataset.fingerprint")} ${facts.get("config.skip_images")} ${accuracy.images}`;
  const contents = point => point.facts.get("dataset.content_sha256");
  const byContents = points => distinct(points.map(contents)).length > 1 ? groups(points, contents) : [points];
  const imageSets = groups(allPoints.filter(point => point.accuracy), listing).flatMap(byContents);
  imageSets.forEach((points, index) => points.forEach(point => point.scoredOn = String(index + 1)));
}

/** The points that were scored on the `chosen` images, or else on the most used ones; and the other such sets. */
function comparable(points, chosen) {
  const imageSets = groups(points.filter(point => point.accuracy), point => point.scoredOn);
  imageSets.sort((a, b) => b.length - a.length);
  const scored = imageSets.find(([point]) => point.scoredOn === chosen) ?? imageSets[0] ?? [];
  return { scored, elsewhere: imageSets.filter(set => set !== scored) };
}

function imagesOf(point) {
  const { images } = point.accuracy;
  return joined([images ? count(images, "image") : "the images", datasetName(point)], " of ");
}
