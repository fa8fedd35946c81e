//! The lines of a summary that tell of energy and heat.

use icbench_io::text::figure;
use icbench_record::{Energy, Record, Series};

pub fn lines(record: &Record) -> Vec<(&'static str, Option<String>)> {
    let own = record.energy.as_ref().map(energy).or(record.no_energy.as_ref().map(|cause| format!("none: {cause}")));
    let others = record.other_energy.iter().map(|other| ("", Some(energy(other))));
    let heat = [
        ("temperature", record.heat.temperature_celsius.as_ref().and_then(|series| range(series, "°C"))),
        ("clock", record.heat.clock_mhz.as_ref().and_then(|series| range(series, "MHz"))),
    ];
    [("energy", own)].into_iter().chain(others).chain(heat).collect()
}

fn energy(Energy { source, covers, joules_per_image, mean_watts, idle_watts, .. }: &Energy) -> String {
    let idle = idle_watts.map(|watts| format!(", {} W idle", figure(watts))).unwrap_or_default();
    format!("{} J an image at {} W{idle} ({source}: {covers})", figure(*joules_per_image), figure(*mean_watts))
}

fn range(series: &Series, unit: &str) -> Option<String> {
    let [low, high] = series.range()?.map(f64::round);
    let values = if low == high { low.to_string() } else { format!("{low} to {high}") };
    Some(format!("{values} {unit} ({}: {})", series.source, series.covers))
}
