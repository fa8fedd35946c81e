// The view: all that the reader has chosen. The address holds it, so that it can be shared, reloaded and gone back to.

const DEFAULT_VIEW = {
  filter: "",
  backend: "",
  machine: "",
  dataset: "",
  budget: String(report.latency_budget ?? ""),
  images: "",
  sort: "Predict",
  page: "1",
  point: "",
  layers: "#",
};
/** The values of the settings that have only a few. */
const ALLOWED = { ...choices, sort: ordersOf(COLUMNS), layers: ordersOf(LAYER_COLUMNS) };

/** What does not fit this report, as after a change of its results, is passed over. */
function viewInAddress() {
  const stated = new URLSearchParams(location.hash.slice(1));
  const valueOf = setting => {
    const value = stated.get(setting);
    const fits = value !== null && (ALLOWED[setting]?.includes(value) ?? true);
    return fits ? value : DEFAULT_VIEW[setting];
  };
  const view = Object.fromEntries(Object.keys(DEFAULT_VIEW).map(setting => [setting, valueOf(setting)]));
  return { ...view, budget: String(budgetOf(view) ?? "") };
}

function writeAddress(view, replaces) {
  const address = new URL(location.href);
  address.hash = new URLSearchParams(Object.entries(view).filter(([setting, value]) => value !== DEFAULT_VIEW[setting]));
  if (address.href === location.href) return;
  if (replaces) history.replaceState(null, "", address);
  else history.pushState(null, "", address);
}

function budgetOf(view) {
  const budget = Number(view.budget);
  return budget >= 1e-9 && budget <= 1e12 ? budget : undefined;
}
