//! Energy, temperature and clock: finding the sensors of the device that runs the model, and reading them.
//!
//! A thread of its own reads them while the loop runs. Without a sensor there is no thread.

mod file;
mod gauge;
mod hwmon;
mod meter;
#[cfg(all(feature = "gpu", any(target_os = "linux", windows)))]
mod nvml;
mod powercap;
#[cfg(test)]
mod tests;
mod thermal;

use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use icbench_engine::{DeviceInfo, DeviceKind};
use icbench_record::{Energy, Heat};

pub use self::file::read_number;
use self::gauge::{Gauge, Log};
pub use self::meter::joules_between;
use self::meter::{Meter, Tally};
use crate::measure::Clock;
use crate::pool::spawn;
use crate::settings::SensorChoice;
use crate::{Error, Settings};

/// Sensors are read this often, or as seldom as keeps the reading to one part in so many of the time.
const PERIOD: Duration = Duration::from_millis(100);
const DUTY: u32 = 100;
const LONGEST_PERIOD: Duration = Duration::from_secs(2);
/// How long a counter is watched for the idle power.
const IDLE_TIME: Duration = Duration::from_millis(100);

/// The providers of ONNX Runtime that run on NVIDIA's cards alone.
const NVIDIA_PROVIDERS: [&str; 3] = ["cuda", "tensorrt", "nvtensorrtrtx"];

/// A sensor or its figure, or why there is none.
type Found<T> = Result<T, String>;
/// Reads one sensor, in joules, watts, degrees Celsius or megahertz.
type Read = Box<dyn Fn() -> Found<f64> + Send + Sync>;

/// The sensors of one device.
struct Instruments {
    meter: Found<Meter>,
    temperature: Found<Gauge>,
    clock: Found<Gauge>,
}

impl Instruments {
    fn lacking(reason: &str) -> Self {
        Self { meter: Err(reason.into()), temperature: Err(reason.into()), clock: Err(reason.into()) }
    }
}

/// The sensors of a run.
pub(crate) struct Sensors {
    own: Instruments,
    /// Meters of other parts of the machine, or of more of it.
    others: Vec<Meter>,
}

/// What they read during one loop.
pub(crate) struct Readings {
    pub energy: Found<Energy>,
    pub other_energy: Vec<Energy>,
    pub heat: Heat,
}

impl Sensors {
    pub fn none(reason: &str) -> Self {
        Self { own: Instruments::lacking(reason), others: Vec::new() }
    }

    /// Finds the sensors of `device`, and reads the idle power. Nothing of this process should be computing.
    pub fn open(settings: &Settings, device: &DeviceInfo, clock: &dyn Clock) -> Self {
        let is_nvidias = NVIDIA_PROVIDERS.contains(&settings.provider.name());
        let mut sensors = match &settings.sensors {
            SensorChoice::None => Self::none("--sensors none"),
            SensorChoice::Auto => Self::find(Path::new("/sys"), device, is_nvidias),
            SensorChoice::Folder(sysfs) => Self::find(sysfs, device, is_nvidias),
        };
        let meters = sensors.own.meter.iter_mut().chain(&mut sensors.others);
        meter::read_idle(meters.collect(), IDLE_TIME, clock);
        sensors
    }

    /// A device that `is_nvidias` is known to be one of that maker's cards, although its name does not say which.
    fn find(sysfs: &Path, device: &DeviceInfo, is_nvidias: bool) -> Self {
        let chips = hwmon::chips(sysfs);
        let zones = powercap::zones(sysfs);
        // The one that says most about the processor comes first.
        let host = [zones.packages(), hwmon::sockets(&chips), zones.platform()].into_iter().flatten();
        let mut host: Vec<_> = host.map(Meter::checked).collect();
        let mut rails: Vec<_> = hwmon::board_meters(&chips).map(Meter::checked).collect();
        if rails.len() == 1 {
            host.append(&mut rails);
        }
        let mut take_best = || match host.iter().position(Result::is_ok) {
            _ if host.is_empty() && rails.is_empty() => Err("this machine has no powercap or hwmon meter".to_owned()),
            _ if host.is_empty() => Err("nothing says which of the board's meters is the processor's".to_owned()),
            readable => host.remove(readable.unwrap_or(0)),
        };
        let own = match device.kind {
            DeviceKind::Cpu | DeviceKind::Software => Instruments {
                meter: take_best(),
                temperature: hwmon::processor_temperature(&chips)
                    .or_else(|| thermal::processor_temperature(sysfs))
                    .unwrap_or_else(|| Err("this machine has no hwmon chip or thermal zone for the CPU".into())),
                clock: gauge::processor_clock(sysfs),
            },
            DeviceKind::DiscreteGpu => hwmon::card(&chips, device).unwrap_or_else(|| nvidia_card(device, is_nvidias)),
            DeviceKind::IntegratedGpu => {
                let own = hwmon::card(&chips, device);
                let own = own.unwrap_or_else(|| Instruments::lacking(&format!("{} has no hwmon sensors", device.name)));
                let meter = own.meter.or_else(|cause| if zones.include_graphics() { take_best() } else { Err(cause) });
                Instruments { meter, ..own }
            }
        };
        Self { own, others: host.into_iter().chain(rails).flatten().collect() }
    }

    /// Reads the sensors just before `work`, during it, and just after.
    pub fn watch<T>(&self, clock: &dyn Clock, work: impl FnOnce() -> T) -> Result<(T, Recording<'_>), Error> {
        let Instruments { meter, temperature, clock: frequency } = &self.own;
        let mut recording = Recording {
            tally: meter.as_ref().map(Tally::new).map_err(String::clone),
            others: self.others.iter().map(Tally::new).collect(),
            temperature: temperature.as_ref().map(Log::new).map_err(String::clone),
            clock: frequency.as_ref().map(Log::new).map_err(String::clone),
        };
        if meter.is_err() && temperature.is_err() && frequency.is_err() && self.others.is_empty() {
            return Ok((work(), recording));
        }
        let result = thread::scope(|scope| {
            // Each side signals by dropping its sender, which a panic does too.
            let (starting, started) = mpsc::channel::<()>();
            let (working, worked) = mpsc::channel::<()>();
            let recording = &mut recording;
            spawn(scope, move || {
                let mut period = recording.read_gauges(clock);
                recording.tallies().for_each(|tally| tally.read_at_edge(clock));
                drop(starting);
                while worked.recv_timeout(period) == Err(RecvTimeoutError::Timeout) {
                    recording.tallies().for_each(|tally| tally.read_meanwhile(clock));
                    period = recording.read_gauges(clock);
                }
                recording.tallies().for_each(|tally| tally.read_at_edge(clock));
                recording.read_gauges(clock);
            })?;
            let _ = started.recv();
            let result = work();
            drop(working);
            Ok::<_, Error>(result)
        })?;
        Ok((result, recording))
    }
}

/// The readings as they come in.
pub(crate) struct Recording<'a> {
    tally: Found<Tally<'a>>,
    others: Vec<Tally<'a>>,
    temperature: Found<Log<'a>>,
    clock: Found<Log<'a>>,
}

impl<'a> Recording<'a> {
    fn tallies(&mut self) -> impl Iterator<Item = &mut Tally<'a>> {
        self.tally.iter_mut().chain(&mut self.others)
    }

    /// Returns the pause before the next reading.
    fn read_gauges(&mut self, clock: &dyn Clock) -> Duration {
        let start = clock.now();
        self.temperature.iter_mut().chain(&mut self.clock).for_each(|log| log.read(start));
        (DUTY * (clock.now() - start)).clamp(PERIOD, LONGEST_PERIOD)
    }

    /// The figures of a loop that classified so many `images`.
    pub fn readings(self, images: usize) -> Readings {
        let (temperature_celsius, no_temperature) = or_reason(self.temperature.and_then(Log::series));
        let (clock_mhz, no_clock) = or_reason(self.clock.and_then(Log::series));
        Readings {
            energy: self.tally.and_then(|tally| tally.energy(images)),
            other_energy: self.others.into_iter().flat_map(|tally| tally.energy(images)).collect(),
            heat: Heat { temperature_celsius, no_temperature, clock_mhz, no_clock },
        }
    }
}

/// A figure and the reason for its lack, as a result stores them.
pub(crate) fn or_reason<T>(found: Found<T>) -> (Option<T>, Option<String>) {
    match found {
        Ok(figure) => (Some(figure), None),
        Err(reason) => (None, Some(reason)),
    }
}

#[cfg(all(feature = "gpu", any(target_os = "linux", windows)))]
fn nvidia_card(device: &DeviceInfo, is_nvidias: bool) -> Instruments {
    let lacking = |cause| Instruments::lacking(&format!("{} has no hwmon sensors, and {cause}", device.name));
    nvml::card(device, is_nvidias).unwrap_or_else(lacking)
}

#[cfg(not(all(feature = "gpu", any(target_os = "linux", windows))))]
fn nvidia_card(device: &DeviceInfo, _: bool) -> Instruments {
    Instruments::lacking(&format!("{} has no hwmon sensors, and this system has no NVML", device.name))
}
