// Which points pass the filter.

const searchable = allPoints.map(point => {
  const lower = parts => parts.filter(Boolean).map(part => part.toLowerCase());
  const settings = lower([...point.backend.split(","), ...point.words, ...point.tags]);
  const name = lower([point.model, point.facts.get("model.name"), ...settings]).join(" ");
  const circumstances = lower([point.machine, point.facts.get("device.name"), point.dataset, point.name, point.label]).join(" ");
  return { settings, name, circumstances };
});
/** `cpu` and `gpu` always mean back ends, although many processors have them in their names. */
const knownSettings = new Set(["cpu", "gpu", ...searchable.flatMap(({ settings }) => settings)]);

/** A word is a whole setting or tag if it can be, else a part of a name, else a part of the circumstances. */
function matcher(word) {
  // `threads=1` should not find `threads=16`, even where no point has one thread.
  if (knownSettings.has(word) || /^[^.]+=\d+$/.test(word)) return ({ settings }) => settings.includes(word);
  const isInName = ({ name }) => name.includes(word);
  return searchable.some(isInName) ? isInName : ({ circumstances }) => circumstances.includes(word);
}

function passing(view) {
  const matchers = view.filter.toLowerCase().split(/\s+/).filter(Boolean).map(matcher);
  const chosen = Object.keys(choices).filter(field => view[field]);
  const hasWords = point => matchers.every(matches => matches(searchable[point.index]));
  return allPoints.filter(point => hasWords(point) && chosen.every(field => point[field] === view[field]));
}
