// The table of a point's layers.

const wholePercent = value => value == null ? "–" : `${value}%`;
const LAYER_COLUMNS = [
  { title: "#", value: layer => layer.position, format: String },
  { title: "Layer", value: layer => layer.name },
  { title: "ms", value: layer => layer.time, format: figure, descends: true },
  { title: "Share", value: layer => layer.share, format: percent, descends: true, hasBar: true },
  { title: "FMA", value: layer => layer.fma, format: wholePercent, descends: true },
  { title: "Memory", value: layer => layer.memory, format: wholePercent, descends: true },
];

function layerSection({ layers: rows, colour }) {
  if (!rows.length) return html("section", {}, html("p", {}, "Run with --profile to see each layer's time."));
  const times = rows.map(([, , time]) => time);
  const total = sum(times);
  const slowest = extent(times)[1];
  // TensorFlow starts every name with the network's.
  const scope = strings[rows[0][0]].match(/^[^/]*\//)?.[0] ?? "";
  const isScoped = rows.length > 1 && rows.every(([name]) => strings[name].startsWith(scope));
  const layers = rows.map(([name, kernel, time, fma, memory], index) => ({
    position: index + 1,
    name: strings[name].slice(isScoped ? scope.length : 0),
    kernel: strings[kernel],
    time,
    share: time / total || 0,
    fma,
    memory,
  }));
  const columns = LAYER_COLUMNS.filter(column => layers.some(layer => column.value(layer) != null));
  const cell = layer => ({ value, format, hasBar }) => format
    ? numberCell([format(value(layer)), hasBar && bar(layer.time / slowest || 0, colour)])
    : html("td", { class: "words" }, html("div", {}, layer.name), html("div", { class: "soft" }, layer.kernel));
  const heading = column => sortHeading(column, "layers", column.format && "number");
  return html("section", { id: "layers" },
    html("h3", {}, "Layers"),
    html("p", {},
      `${count(rows.length, "kernel")}, ${figure(total)} ms together. “+2” means that two more layers are fused in.`,
      columns.length > 4 && " FMA and Memory are shares of the machine's limits."),
    html("table", {},
      html("thead", {}, html("tr", {}, columns.map(heading))),
      html("tbody", {}, sorted(layers, LAYER_COLUMNS, view.layers).map(layer => html("tr", {}, columns.map(cell(layer)))))));
}
