//! Linux's thermal zones. Jetsons and phones have the processor's temperature there, and no hwmon chip for it.

use std::path::{Path, PathBuf};

use super::gauge::Gauge;
use super::{Found, file};

/// Zones report in thousandths of a degree.
const THOUSAND: f64 = 1e3;

/// The hottest of the zones whose type is like `CPU-therm` or `cpu0-thermal`, if there are any.
pub fn processor_temperature(sysfs: &Path) -> Option<Found<Gauge>> {
    let sensor = |(_, folder): (String, PathBuf)| {
        let kind = file::name(&folder.join("type"))?;
        // The cooling devices beside the zones have a type too, but no temperature.
        let temperature = Some(folder.join("temp")).filter(|file| file.exists())?;
        kind.to_lowercase().starts_with("cpu").then_some((kind, temperature))
    };
    let (kinds, files): (Vec<_>, Vec<_>) =
        file::entries(&sysfs.join("class/thermal")).into_iter().filter_map(sensor).unzip();
    let covers = match &kinds[..] {
        [] => return None,
        [kind] => format!("the CPU ({kind})"),
        _ => format!("the hottest of {} CPU zones", kinds.len()),
    };
    Some(Gauge::new("thermal", covers, file::highest(files, THOUSAND)))
}
