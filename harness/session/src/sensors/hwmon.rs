//! Linux's hwmon: the sensors of processors, of AMD's and Intel's cards, and of boards.
//!
//! Only chips of a known kind are read. The others belong to disks, radios and idle cards, which a reading would wake.

use std::path::{Path, PathBuf};
use std::time::Duration;

use icbench_engine::DeviceInfo;
use icbench_io::text::count;

use super::gauge::Gauge;
use super::meter::{Channel, Meter};
use super::{Found, Instruments, file};

const SOURCE: &str = "hwmon";
/// Chips report in microjoules, microwatts, hertz and thousandths of a degree.
const MILLION: f64 = 1e6;
const THOUSAND: f64 = 1e3;
/// A chip may average over much of a second.
const SHORTEST: Duration = Duration::from_secs(1);

/// The starts of the names of the chips that have a processor's temperature, and of those that meter a board or a rail.
const PROCESSORS: [&str; 5] = ["coretemp", "k10temp", "zenpower", "cpu", "soc"];
const BOARD_METERS: [&str; 2] = ["power_meter", "ina"];
/// The rails of a Jetson that feed all its others.
const BOARD_INPUTS: [&str; 2] = ["VDD_IN", "POM_5V_IN"];

pub struct Chip {
    name: String,
    folder: PathBuf,
}

/// One sensor of a chip.
struct Input {
    file: PathBuf,
    /// Its label, or else its name.
    label: String,
}

pub fn chips(sysfs: &Path) -> Vec<Chip> {
    let chip = |(_, folder): (String, PathBuf)| Some(Chip { name: file::name(&folder.join("name"))?, folder });
    file::entries(&sysfs.join("class/hwmon")).into_iter().filter_map(chip).collect()
}

impl Chip {
    /// Its files such as `temp1_input`, for the `kind` `temp` and the `ending` `_input`.
    fn inputs(&self, kind: &str, ending: &str) -> Vec<Input> {
        let input = |(name, file): (String, PathBuf)| {
            let sensor = name.strip_suffix(ending).filter(|sensor| sensor.starts_with(kind))?;
            let label = file::name(&self.folder.join(format!("{sensor}_label")));
            Some(Input { file, label: label.unwrap_or_else(|| sensor.into()) })
        };
        file::entries(&self.folder).into_iter().filter_map(input).collect()
    }

    /// Its first sensor of a kind, which is that of the whole device. The others measure parts of it.
    fn first(&self, kind: &str, ending: &str) -> Option<Input> {
        self.inputs(kind, ending).into_iter().next()
    }

    fn meter(&self, device: &str) -> Option<Meter> {
        let counted = self.first("energy", "_input").map(|input| (counter(input.file), input.label));
        let power = self.first("power", "_input").or_else(|| self.first("power", "_average"));
        let sampled = power.map(|input| (Channel::Power(file::sensor(input.file, MILLION)), input.label));
        let (channel, label) = counted.or(sampled)?;
        Some(Meter::new(SOURCE, format!("{device} ({} {label})", self.name), vec![channel], SHORTEST))
    }

    /// The named rails of a chip that gives only their volts and amperes, as an INA3221 does.
    fn rails(&self) -> Vec<Meter> {
        let rail = |(name, current): (String, PathBuf)| {
            let number = name.strip_prefix("curr")?.strip_suffix("_input")?;
            let label = file::name(&self.folder.join(format!("in{number}_label")))?;
            let voltage = Some(self.folder.join(format!("in{number}_input"))).filter(|file| file.exists())?;
            let [volts, amperes] = [voltage, current].map(|file| file::sensor(file, THOUSAND));
            Some((label, Channel::Power(Box::new(move || Ok(volts()? * amperes()?)))))
        };
        let mut rails: Vec<_> = file::entries(&self.folder).into_iter().filter_map(rail).collect();
        if let Some(input) = rails.iter().position(|(label, _)| BOARD_INPUTS.contains(&label.as_str())) {
            rails = vec![rails.swap_remove(input)];
        }
        let meter =
            |(label, channel)| Meter::new(SOURCE, format!("the rail {label} ({})", self.name), vec![channel], SHORTEST);
        rails.into_iter().map(meter).collect()
    }

    fn gauge(&self, kind: &str, steps: f64, device: &str) -> Option<Found<Gauge>> {
        let Input { file, label } = self.first(kind, "_input")?;
        Some(Gauge::new(SOURCE, format!("{device} ({} {label})", self.name), file::sensor(file, steps)))
    }

    fn is_one_of(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.name.starts_with(name))
    }
}

fn counter(file: PathBuf) -> Channel {
    Channel::Counter { read: file::sensor(file, MILLION), wraps_at: None }
}

/// The sum of AMD's sockets. The same chips count each core again.
pub fn sockets(chips: &[Chip]) -> Option<Meter> {
    let chip = chips.iter().find(|chip| chip.is_one_of(&["amd_energy", "zenergy"]))?;
    let sockets = chip.inputs("energy", "_input").into_iter().filter(|input| input.label.starts_with("Esocket"));
    let channels: Vec<_> = sockets.map(|input| counter(input.file)).collect();
    (!channels.is_empty()).then(|| Meter::new(SOURCE, count(channels.len(), "CPU package"), channels, SHORTEST))
}

/// Each by itself, since nothing says how their rails are wired.
pub fn board_meters(chips: &[Chip]) -> impl Iterator<Item = Meter> {
    chips.iter().filter(|chip| chip.is_one_of(&BOARD_METERS)).flat_map(|chip| {
        // A chip's number can change from boot to boot, and its place on the bus cannot.
        let place = chip.folder.join("device").canonicalize().unwrap_or_else(|_| chip.folder.clone());
        let place = place.file_name().unwrap_or_default().display().to_string();
        let place = file::name(&chip.folder.join("label")).unwrap_or(place);
        chip.meter(&format!("the supply measured by {place}")).map_or_else(|| chip.rails(), |meter| vec![meter])
    })
}

pub fn processor_temperature(chips: &[Chip]) -> Option<Found<Gauge>> {
    let processors: Vec<_> = chips.iter().filter(|chip| chip.is_one_of(&PROCESSORS)).collect();
    let files: Vec<_> = processors.iter().filter_map(|chip| Some(chip.first("temp", "_input")?.file)).collect();
    let which = match files.len() {
        0 => return None,
        1 => "the CPU",
        _ => "the hottest CPU",
    };
    Some(Gauge::new(SOURCE, format!("{which} ({})", processors[0].name), file::highest(files, THOUSAND)))
}

/// The sensors of the card at the device's PCI address, if it has any.
pub fn card(chips: &[Chip], device: &DeviceInfo) -> Option<Instruments> {
    let address = device.pci_address.as_deref()?;
    let is_there = |chip: &&Chip| chip.folder.join("device").canonicalize().is_ok_and(|own| own.ends_with(address));
    let chip = chips.iter().find(is_there)?;
    let lacks = |what| format!("the hwmon chip {} has no {what}", chip.name);
    Some(Instruments {
        meter: chip.meter(&device.name).ok_or_else(|| lacks("meter")).and_then(Meter::checked),
        temperature: chip.gauge("temp", THOUSAND, &device.name).unwrap_or_else(|| Err(lacks("temperature"))),
        clock: chip.gauge("freq", MILLION, &device.name).unwrap_or_else(|| Err(lacks("clock"))),
    })
}
