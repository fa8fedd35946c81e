// Warnings in words, and which of them put a point's figures in doubt.

/** Other warnings only say what icbench did, and show in a point's details. */
const DOUBTS = new Map([
  ["accuracy_at_chance", "The accuracy is no better than guessing"],
  ["busy_machine", "The machine was busy"],
  ["conventions_disagree", "The model may have been given the wrong input"],
  ["debug_build", "Timed with a debug build"],
  ["drift", "The time drifted during the run"],
  ["few_samples", "Few batches were timed"],
  ["invalid", "The run is not valid"],
  ["labels_shifted", "The labels seem to be off by one"],
  ["overloaded", "The rate could not be held"],
  ["oversubscribed", "There were more threads than cores"],
  ["software_adapter", "The GPU was emulated in software"],
  ["throttled", "A CPU quota slowed the run"],
  ["unverified", "The answers were not checked"],
]);
const LISTED_NOTICES = 200;

/** A point's figures are medians, which a warning on under half of its runs does not shake. */
function doubts(point) {
  const common = point.warnings.filter(([, , runs]) => 2 * runs >= point.runs);
  const invalidity = point.scenario?.invalid && (point.scenario.overloaded ? "overloaded" : "invalid");
  const codes = [...common.map(([code]) => strings[code]), point.verified ? null : "unverified", invalidity];
  return distinct(codes.map(code => DOUBTS.get(code)));
}

/** These are told once, above the charts, and mark no row. */
const sharedDoubts = inAll(allPoints.map(doubts));
const ownDoubts = point => doubts(point).filter(doubt => !sharedDoubts.includes(doubt));

function warningList(point) {
  const item = ([code, message, runs]) => {
    const doubt = DOUBTS.get(strings[code]);
    const text = strings[message] || doubt || strings[code].replaceAll("_", " ");
    const share = runs < point.runs && ` (${runs} of ${count(point.runs, "run")})`;
    return html("li", { class: doubt ? "doubt" : "soft" }, text, share);
  };
  const isDoubt = ([code]) => DOUBTS.has(strings[code]);
  const doubtsFirst = point.warnings.toSorted((a, b) => isDoubt(b) - isDoubt(a));
  return doubtsFirst.length > 0 && html("ul", { id: "warnings" }, doubtsFirst.map(item));
}

function drawNotices() {
  const { notices, left_out: leftOut } = report;
  const lines = notices.concat(leftOut.map(([file, reason]) => `${file} is left out: ${reason}`));
  const more = lines.length - LISTED_NOTICES;
  const summary = [
    leftOut.length && `${count(leftOut.length, "run")} left out`,
    notices.length && `${count(notices.length, "notice")} about the files`,
  ];
  byId("notices").hidden = !lines.length;
  fill(byId("notices"),
    html("summary", {}, joined(summary, ", ")),
    html("ul", {},
      lines.slice(0, LISTED_NOTICES).map(text => html("li", {}, text)),
      more > 0 && html("li", {}, `and ${more} more`)));
  byId("shared-doubts").hidden = !sharedDoubts.length;
  fill(byId("shared-doubts"), `△ Of every point: ${sharedDoubts.join(". ")}.`);
}
