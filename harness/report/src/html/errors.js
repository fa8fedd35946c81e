// Where a point's model goes wrong.

const MATRIX_FONT = "11px";
const LARGEST_CELL = 44;
const SMALLEST_CELL = 15;

function errorSection(point, width) {
  if (!point.errors) return [];
  const { balanced_top1: balanced, classes, worst_classes: worst, confusions, mistakes, matrix } = point.errors;
  const tables = [worst.length > 0 && worstClasses(worst, point.colour), confusions.length > 0 && commonConfusions(confusions)];
  const parts = [
    balanced != null && html("p", {}, `Balanced top-1, the mean over ${count(classes, "class", "classes")}: ${percent(balanced)}.`),
    matrix.length > 1 && html("div", { id: "matrix", class: "part" }, confusionMatrix(point, width)),
    tables.some(Boolean) && html("div", { class: "panels" }, tables),
    mistakes.length > 0 && confidentMistakes(mistakes),
  ];
  return parts.some(Boolean) && html("section", { id: "errors" }, html("h3", {}, "Where it goes wrong"), parts);
}

/** The first `textColumns` hold text, and the others numbers. */
function smallTable(id, title, headings, textColumns, rows) {
  const heading = (text, index) => html("th", { class: index < textColumns ? undefined : "number" }, text);
  return html("div", { id, class: "part" },
    html("h4", {}, title),
    html("table", {},
      html("thead", {}, html("tr", {}, headings.map(heading))),
      html("tbody", {}, rows.map(cells => html("tr", {}, cells)))));
}

const classCell = name => html("td", { class: "words" }, strings[name]);

function worstClasses(classes, colour) {
  const row = ([name, images, top1]) => [
    classCell(name),
    numberCell(wholeNumbers.format(images)),
    numberCell(percent(top1)),
    html("td", { class: "gauge" }, top1 > 0 && bar(top1, colour)),
  ];
  return smallTable("worst", "Worst classes", ["Class", "Images", "Top-1", ""], 1, classes.map(row));
}

function commonConfusions(confusions) {
  const row = ([names, images]) => [names.map(classCell), numberCell(wholeNumbers.format(images))];
  return smallTable("confusions", "Commonest confusions", ["Label", "Taken for", "Images"], 2, confusions.map(row));
}

function confidentMistakes(mistakes) {
  const item = ([image, [label, predicted], score, thumbnail]) => html("li", {},
    thumbnail != null && html("img", { src: `data:image/jpeg;base64,${strings[thumbnail]}`, alt: strings[image] }),
    html("div", {}, html("b", {}, strings[label]), " taken for ", html("b", {}, strings[predicted])),
    html("p", {}, joined([score != null && `Score ${figure(score)}`, strings[image]])));
  return html("div", { id: "mistakes", class: "part" }, html("h4", {}, "Most confident mistakes"), html("ul", {}, mistakes.map(item)));
}

/** The last column, for answers that are no image's label, is drawn only if there are any. */
function confusionMatrix(point, room) {
  const rows = point.errors.matrix;
  const hasOther = rows.some(([, answers]) => answers.at(-1) > 0);
  const fullNames = [...rows.map(([name]) => strings[name]), ...hasOther ? ["other"] : []];
  const names = fullNames.map(name => shorten(name, Math.min(room * 0.28, 130), MATRIX_FONT));
  const edge = Math.max(...names.map(name => textWidth(name, MATRIX_FONT))) + 8;
  const side = clamp((room - edge) / names.length, SMALLEST_CELL, LARGEST_CELL);
  const middle = index => edge + (index + 0.5) * side;
  const name = (index, attributes) =>
    svg("text", { class: "small strong", ...attributes }, names[index], svg("title", {}, fullNames[index]));
  const cell = (row, column, images, total) => {
    const style = row === column ? "right" : "wrong";
    const digits = String(images);
    return svg("g", { class: "cell" },
      svg("title", {}, `${fullNames[row]} taken for ${fullNames[column]}: ${images} of ${count(total, "image")}`),
      svg("rect", {
        class: images ? style : "none",
        x: edge + column * side,
        y: edge + row * side,
        width: side - 1,
        height: side - 1,
        "fill-opacity": images ? 0.14 + 0.5 * images / total : undefined,
      }),
      images > 0 && svg("text", {
        class: "strong",
        style: `font-size:${Math.min(11, 1.5 * side / digits.length)}px`,
        x: middle(column) - 0.5,
        y: middle(row) + 3.5,
        "text-anchor": "middle",
      }, digits));
  };
  const width = Math.max(edge + side * names.length, room);
  const picture = drawing(width, edge + side * rows.length, "Confusion matrix",
    names.map((_, column) => name(column, { transform: `translate(${middle(column) + 3} ${edge - 6}) rotate(-90)` })),
    rows.map(([, answers], row) => [
      name(row, { x: edge - 6, y: middle(row) + 3.5, "text-anchor": "end" }),
      names.map((_, column) => cell(row, column, answers[column], sum(answers))),
    ]));
  return captioned({
    id: "matrix",
    tag: "h4",
    title: "Confusion matrix",
    subject: point.label,
    note: "A row for each label, and a column for each answer. The shade is the share of the row's images.",
    picture,
    keys: [{ text: "right", colour: "var(--right)", marker: 1 }, { text: "wrong", colour: "var(--wrong)", marker: 1 }],
  });
}
