// Energy, temperature and clock, in a point's details.

function energyFigures({ sensors }) {
  if (!sensors) return [];
  const describe = ({ meter, joules_per_image: joules, watts, idle_watts: idle }) => [
    joined([`${figure(joules)} J an image`, `${figure(watts)} W`, idle != null && `${figure(idle)} W idle`]),
    html("span", { class: "soft" }, ` (${strings[meter]})`),
  ];
  const lack = reason => reason != null && html("span", { class: "soft" }, `none: ${strings[reason]}`);
  const [noEnergy, noTemperature, noClock] = sensors.lacks.map(lack);
  return [
    ["Energy", sensors.energy ? describe(sensors.energy) : noEnergy],
    ...(sensors.other_energy ?? []).map(energy => ["Other meter", describe(energy)]),
    ["Temperature", noTemperature],
    ["Clock", noClock],
  ];
}

/** The charts that the point has readings for. */
function sensorCharts({ sensors }) {
  const gauges = [
    { id: "temperature", title: "Temperature", yTitle: "°C", series: sensors?.temperature },
    { id: "clock", title: "Clock", yTitle: "MHz", series: sensors?.clock },
  ];
  return gauges.filter(({ series }) => series).map(gauge => (_, width) => gaugeChart(gauge, width));
}

function gaugeChart({ id, title, yTitle, series: { sensor, readings } }, width) {
  const values = readings.map(([, value]) => value);
  const x = linearAxis([0, readings.at(-1)[0]], plain, 0);
  const y = steadyAxis(values, median(values));
  const draw = plot => line(readings.map(([seconds, value]) => [plot.toX(seconds), plot.toY(value)]), "trace");
  return {
    id,
    title,
    note: `Newest run, from ${strings[sensor]}.`,
    picture: chart({ width, x, y, xTitle: "Seconds into the run", yTitle }, draw),
  };
}
