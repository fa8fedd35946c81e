// Servers: latency against the rate of requests.

const RATES_HEIGHT = 380;
/** The words of a key that may differ along one curve. */
const ALONG_A_CURVE = /^(rate|latency-bound)=/;

/** A point's runs at each rate: the trials of its search, or else itself. */
function stopsOf(point) {
  const { trials, rate, latency, invalid, overloaded } = point.scenario;
  if (trials.length) return trials.map(trial => ({ ...trial, point }));
  return latency ? [{ rate, median_ms: latency[0], p99_ms: latency[2], valid: !invalid, overloaded, point }] : [];
}

/** Points that differ in nothing but the rate and the bound share a curve. */
function curvesAmong(points) {
  const nameOf = point => [point.model, ...point.traits.filter(trait => !ALONG_A_CURVE.test(trait) && trait !== "scenario=server")].join(" ");
  const inputsOf = ({ facts }) => ["model.sha256", "dataset.fingerprint", "device.name"].map(name => facts.get(name));
  const curveOf = own => ({ name: nameOf(own[0]), stops: own.flatMap(stopsOf).sort((a, b) => a.rate - b.rate) });
  const servers = points.filter(point => point.scenario?.rate);
  return groups(servers, point => [nameOf(point), ...inputsOf(point)].join(" ")).map(curveOf).filter(({ stops }) => stops.length);
}

function drawRates(points) {
  const card = byId("rates");
  const curves = curvesAmong(points);
  card.hidden = !curves.length;
  if (card.hidden) return;
  const shown = curves.slice(0, COLOURS).map((curve, index) => ({ ...curve, colour: colour(index) }));
  const more = curves.length - shown.length;
  const { picture, keys } = ratesChart(shown, innerWidthOf(card), RATES_HEIGHT, true);
  const note = joined([
    "From each request's arrival to its answer, with the wait in the queue. These are not MLPerf results.",
    more > 0 && `Filter to see the other ${count(more, "curve")}.`,
  ], " ");
  const names = shown.map(curve => ({ text: curve.name, colour: curve.colour }));
  fill(card, captioned({ id: "rates", title: "Latency against rate", note, picture, keys: [...names, ...keys] }));
}

/** The trials of one point's search, for its details. */
function searchChart(point, width) {
  const curves = curvesAmong([point]).map(curve => ({ ...curve, colour: point.colour }));
  return { id: "search", title: "Search", note: "Newest run: each rate that was tried.", ...ratesChart(curves, width, 190, false) };
}

/** An overloaded server has no latency to speak of, so its mark is at the top edge. */
function ratesChart(curves, width, height, opensPoints) {
  const stops = curves.flatMap(curve => curve.stops);
  const held = stops.filter(stop => !stop.overloaded);
  const bounds = distinct(stops.map(({ point }) => point.facts.get("config.latency_bound"))).map(Number);
  const times = [...held.flatMap(stop => [stop.median_ms, stop.p99_ms]), ...bounds];
  const [fastest, slowest] = times.length ? extent(times) : [1, 1000];
  const [lowest, highest] = extent(stops.map(stop => stop.rate));
  const x = highest > 20 * lowest ? wideAxis([lowest, highest]) : linearAxis([0, highest], plain, 0.04);
  const y = wideAxis([fastest, slowest * (held.length < stops.length ? 1.2 : 1)]);
  const draw = plot => {
    const placeOf = stop => [plot.toX(stop.rate), stop.overloaded ? plot.top : plot.toY(stop.p99_ms)];
    const mark = stop => {
      const state = stop.overloaded ? "overloaded" : `median ${figure(stop.median_ms)} ms, p99 ${figure(stop.p99_ms)} ms`;
      const figures = joined([`${plain(stop.rate)} requests/s`, state, !stop.valid && !stop.overloaded && "not valid"], ", ");
      return svg("path", {
        class: stop.valid ? "dot best" : "dot hollow",
        d: outline(stop.overloaded ? OVERLOAD_MARKER : 0, ...placeOf(stop), 4.5),
        ...opensPoints && opens(stop.point),
      }, svg("title", {}, `${stop.point.label}\n${figures}`));
    };
    const drawCurve = curve => {
      const own = curve.stops.filter(stop => !stop.overloaded);
      return svg("g", { style: `color:${curve.colour}` },
        line(own.map(stop => [plot.toX(stop.rate), plot.toY(stop.median_ms)]), "trace dashed"),
        own.map(stop => svg("circle", { class: "mark", cx: plot.toX(stop.rate), cy: plot.toY(stop.median_ms), r: 2 })),
        line(own.map(placeOf), "trace"),
        curve.stops.map(mark));
    };
    return [bounds.map(bound => line(level(plot, bound), "budget")), curves.map(drawCurve)];
  };
  const hollow = (text, marker) => ({ text, colour: "var(--soft)", marker, isHollow: true });
  return {
    picture: chart({ width, height, x, y, xTitle: "Requests a second", yTitle: "Latency, ms" }, draw),
    keys: [
      { text: "p99", stroke: "trace soft" },
      { text: "Median", stroke: "trace dashed soft" },
      held.some(stop => !stop.valid) && hollow("Not valid", 0),
      held.length < stops.length && hollow("Overloaded", OVERLOAD_MARKER),
      bounds.length > 0 && { text: `Bound: ${bounds.map(plain).join(", ")} ms`, stroke: "budget" },
    ],
  };
}

function scenarioFigures({ scenario }) {
  if (!scenario) return [];
  const percentiles = times => times && joined(["median", "p90", "p99"].map((name, index) => `${name} ${figure(times[index])} ms`));
  return [
    ["Highest rate", scenario.highest_rate && `${plain(scenario.highest_rate)} requests/s`],
    ["Latency", scenario.overloaded ? "Overloaded: it grows for as long as requests come" : percentiles(scenario.latency)],
    ["Of it, queue", !scenario.overloaded && percentiles(scenario.queue)],
  ];
}

function conditionSection({ scenario }) {
  const row = ({ name, met, detail }) =>
    [name.replaceAll("_", " "), html("span", { class: met ? "soft" : "doubt" }, met ? "met: " : "not met: "), detail];
  return scenario && html("section", { id: "conditions" },
    html("h3", {}, scenario.invalid ? "Not valid" : "Valid"),
    html("p", {}, "The newest run, by LoadGen's rules. It is not an MLPerf result."),
    definitions(scenario.conditions.map(row)));
}
