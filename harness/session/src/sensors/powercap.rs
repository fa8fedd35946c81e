//! Linux's powercap: the RAPL counters of Intel's and AMD's processors.
//!
//! Zones overlap. A package includes its `core` and `uncore`, but not its `dram`; `psys` includes them all; and
//! `intel-rapl-mmio` is the packages again, through another interface.

use std::path::{Path, PathBuf};
use std::time::Duration;

use icbench_io::text::count;

use super::file;
use super::meter::{Channel, Meter};

const MICROJOULES: f64 = 1e6;
/// The counters move about once a millisecond.
const SHORTEST: Duration = Duration::from_millis(100);

/// The zones of one interface, each with its name.
pub struct Zones(Vec<(String, PathBuf)>);

pub fn zones(sysfs: &Path) -> Zones {
    // The class lists nested zones too, as in `intel-rapl:0:2`.
    let entries = file::entries(&sysfs.join("class/powercap"));
    let of_interface = |prefix: &str| -> Vec<_> {
        let folders = entries.iter().filter(|(entry, _)| entry.starts_with(prefix));
        folders.filter_map(|(_, folder)| Some((file::name(&folder.join("name"))?, folder.clone()))).collect()
    };
    Zones(
        ["intel-rapl:", "intel-rapl-mmio:"]
            .map(of_interface)
            .into_iter()
            .find(|zones| !zones.is_empty())
            .unwrap_or_default(),
    )
}

impl Zones {
    /// The sum of the packages and their memory.
    pub fn packages(&self) -> Option<Meter> {
        let mut channels = self.counters("package");
        let memory = self.counters("dram");
        let parts = [
            Some(count(channels.len(), "CPU package")),
            self.include_graphics().then(|| "integrated graphics".into()),
            (!memory.is_empty()).then(|| "DRAM".into()),
        ];
        let covers = parts.into_iter().flatten().collect::<Vec<_>>().join(", ");
        (!channels.is_empty()).then(|| {
            channels.extend(memory);
            Meter::new("powercap", covers, channels, SHORTEST)
        })
    }

    pub fn platform(&self) -> Option<Meter> {
        let channel = self.counters("psys").into_iter().next()?;
        Some(Meter::new("powercap", "the platform (psys), with the CPU and DRAM", vec![channel], SHORTEST))
    }

    /// Whether the packages have a GPU in them.
    pub fn include_graphics(&self) -> bool {
        self.0.iter().any(|(name, _)| name == "uncore")
    }

    fn counters(&self, kind: &str) -> Vec<Channel> {
        let counter = |(_, folder): &(String, PathBuf)| {
            // Each of them wraps. Without its range, a wrap must still be seen, and then spoils the figure.
            let range = file::read_number(&folder.join("max_energy_range_uj")).unwrap_or(f64::INFINITY);
            let read = file::sensor(folder.join("energy_uj"), MICROJOULES);
            Channel::Counter { read, wraps_at: Some(range / MICROJOULES) }
        };
        self.0.iter().filter(|(name, _)| name.starts_with(kind)).map(counter).collect()
    }
}
