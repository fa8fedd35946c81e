//! powercap, hwmon, thermal zones and cpufreq on a mock tree, with a fake clock.

use std::fs;

use icbench_engine::{Backend, Reference};
use tempfile::TempDir;

use super::meter::Channel;
use super::*;
use crate::measure::FakeClock;

const RANGE_UJ: u64 = 262_143_328_850;

struct Tree {
    root: TempDir,
    clock: FakeClock,
}

impl Tree {
    fn new() -> Self {
        Self { root: tempfile::tempdir().unwrap(), clock: FakeClock::default() }
    }

    /// In one step, as sysfs never shows half a number.
    fn write(&self, path: &str, value: impl ToString) {
        let path = self.root.path().join(path);
        let staged = self.root.path().join("staged");
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&staged, value.to_string() + "\n").unwrap();
        fs::rename(staged, path).unwrap();
    }

    fn add_zone(&self, zone: &str, name: &str, microjoules: u64) {
        self.write(&format!("class/powercap/{zone}/name"), name);
        self.write(&format!("class/powercap/{zone}/max_energy_range_uj"), RANGE_UJ);
        self.count(zone, microjoules);
    }

    fn count(&self, zone: &str, microjoules: u64) {
        self.write(&format!("class/powercap/{zone}/energy_uj"), microjoules);
    }

    fn add_chip(&self, number: usize, files: &[(&str, &str)]) {
        files.iter().for_each(|(name, value)| self.write(&format!("class/hwmon/hwmon{number}/{name}"), value));
    }

    /// The readings of a loop of ten images, which takes so long and ends with `change`.
    fn readings_of(&self, device: &DeviceInfo, milliseconds: u64, change: impl FnOnce()) -> Readings {
        let settings = Settings { sensors: SensorChoice::Folder(self.root.path().into()), ..Settings::default() };
        let sensors = Sensors::open(&settings, device, &self.clock);
        let work = || {
            self.clock.advance(milliseconds);
            change();
        };
        sensors.watch(&self.clock, work).unwrap().1.readings(10)
    }

    fn readings(&self, milliseconds: u64, change: impl FnOnce()) -> Readings {
        self.readings_of(&Reference.device(), milliseconds, change)
    }
}

#[test]
fn packages_and_their_memory_count_once_each() {
    let tree = Tree::new();
    let zones = [
        ("intel-rapl:0", "package-0", 30),
        ("intel-rapl:0:0", "core", 25),
        ("intel-rapl:0:1", "uncore", 2),
        ("intel-rapl:0:2", "dram", 4),
        ("intel-rapl:1", "package-1", 20),
        ("intel-rapl:2", "psys", 90),
        ("intel-rapl-mmio:0", "package-0", 30),
    ];
    zones.iter().for_each(|(zone, name, _)| tree.add_zone(zone, name, 0));
    tree.write("class/powercap/intel-rapl/enabled", 1);
    let readings =
        tree.readings(2000, || zones.iter().for_each(|(zone, _, joules)| tree.count(zone, joules * 1_000_000)));
    let energy = readings.energy.unwrap();
    assert_eq!((energy.joules, energy.joules_per_image, energy.mean_watts), (54.0, 5.4, 27.0));
    assert_eq!((&*energy.source, &*energy.covers), ("powercap", "2 CPU packages, integrated graphics, DRAM"));
    assert_eq!(Vec::from_iter(readings.other_energy.iter().map(|other| other.joules)), [90.0]);
}

#[test]
fn a_counter_that_wraps_goes_on_counting() {
    let tree = Tree::new();
    tree.add_zone("intel-rapl:0", "package-0", RANGE_UJ - 3_000_000);
    let joules = tree.readings(1000, || tree.count("intel-rapl:0", 4_000_000)).energy.unwrap().joules;
    assert!((joules - 7.0).abs() < 1e-6, "{joules}");
}

#[test]
fn a_long_run_counts_every_wrap() {
    let tree = Tree::new();
    tree.add_zone("intel-rapl:0", "package-0", 0);
    let meter = powercap::zones(tree.root.path()).packages().unwrap();
    let mut tally = Tally::new(&meter);
    tally.read_at_edge(&tree.clock);
    for step in 1..=20 {
        tree.clock.advance(1000);
        tree.count("intel-rapl:0", step * 50_000_000_000 % RANGE_UJ);
        tally.read_meanwhile(&tree.clock);
    }
    tally.read_at_edge(&tree.clock);
    assert!((tally.energy(1).unwrap().joules - 1e6).abs() < 1e-3);
}

#[test]
fn a_wrap_of_unknown_range_gives_no_figure() {
    let tree = Tree::new();
    tree.add_zone("intel-rapl:0", "package-0", 10_000_000);
    fs::remove_file(tree.root.path().join("class/powercap/intel-rapl:0/max_energy_range_uj")).unwrap();
    let meter = powercap::zones(tree.root.path()).packages().unwrap();
    let mut tally = Tally::new(&meter);
    tally.read_at_edge(&tree.clock);
    for microjoules in [50_000_000, 2_000_000, 11_000_000] {
        tree.clock.advance(1000);
        tree.count("intel-rapl:0", microjoules);
        tally.read_meanwhile(&tree.clock);
    }
    tally.read_at_edge(&tree.clock);
    assert_eq!(tally.energy(1).unwrap_err(), "the energy counter went backwards");
}

#[test]
fn every_lack_has_its_reason_and_no_figure() {
    let reason = |milliseconds, spoil: fn(&Tree), change: fn(&Tree)| {
        let tree = Tree::new();
        tree.add_zone("intel-rapl:0", "package-0", 5_000_000);
        tree.add_zone("intel-rapl:1", "package-1", 0);
        spoil(&tree);
        tree.readings(milliseconds, || change(&tree)).energy.unwrap_err()
    };
    let remove = |tree: &Tree| fs::remove_file(tree.root.path().join("class/powercap/intel-rapl:1/energy_uj")).unwrap();
    let count = |tree: &Tree| tree.count("intel-rapl:0", 9_000_000);
    for (found, expected) in [
        (reason(50, |_| {}, count), "the loop took 0.0500 s, and the powercap meter needs 0.100 s"),
        (reason(1000, |_| {}, |_| {}), "counted nothing"),
        (reason(1000, |_| {}, |tree| tree.count("intel-rapl:0", 7)), "went backwards"),
        (reason(1000, remove, count), "intel-rapl:1"),
        (reason(1000, |_| {}, remove), "intel-rapl:1"),
        (reason(1000, |tree| tree.write("class/powercap/intel-rapl:1/energy_uj", "n/a"), count), "holds no number"),
    ] {
        assert!(found.contains(expected), "{found}");
    }
}

#[test]
fn a_machine_without_sensors_is_not_waited_for() {
    let tree = Tree::new();
    let Readings { energy, heat, .. } = tree.readings(0, || {});
    assert_eq!(tree.clock.now(), Duration::ZERO);
    assert!(energy.is_err() && heat.no_temperature.is_some() && heat.no_clock.is_some());
}

#[test]
fn the_idle_power_is_what_a_counter_adds_during_one_pause() {
    let clock = std::sync::Arc::new(FakeClock::default());
    let meter = |watts: f64| {
        let clock = clock.clone();
        let read = Box::new(move || Ok(watts * clock.now().as_secs_f64()));
        Meter::new("hwmon", "a rail", vec![Channel::Counter { read, wraps_at: None }], Duration::ZERO)
    };
    let mut meters = [meter(5.0), meter(20.0)];
    meter::read_idle(meters.iter_mut().collect(), IDLE_TIME, &*clock);
    assert_eq!(clock.now(), IDLE_TIME);
    let mut tally = Tally::new(&meters[1]);
    tally.read_at_edge(&*clock);
    clock.advance(1000);
    tally.read_at_edge(&*clock);
    assert_eq!(tally.energy(1).unwrap().idle_watts, Some(20.0));
}

#[test]
fn hwmon_gives_a_boards_power_and_the_processors_heat() {
    let tree = Tree::new();
    tree.add_chip(0, &[("name", "nvme"), ("temp1_input", "99000"), ("power1_input", "1")]);
    tree.add_chip(1, &[("name", "coretemp"), ("temp1_input", "50000"), ("temp2_input", "98000")]);
    tree.add_chip(2, &[("name", "coretemp"), ("temp1_input", "55000")]);
    tree.add_chip(3, &[("name", "ina231"), ("power1_input", "4000000")]);
    tree.write("devices/system/cpu/cpufreq/policy0/scaling_cur_freq", 800_000);
    tree.write("devices/system/cpu/cpufreq/policy1/scaling_cur_freq", 3_500_000);
    let Readings { energy, heat, .. } = tree.readings(2000, || tree.add_chip(1, &[("temp1_input", "71500")]));
    let energy = energy.unwrap();
    assert_eq!((energy.joules, energy.idle_watts), (8.0, Some(4.0)));
    assert_eq!(energy.covers, "the supply measured by hwmon3 (ina231 power1)");
    assert_eq!(heat.temperature_celsius.unwrap().range(), Some([55.0, 71.5]));
    assert_eq!(heat.clock_mhz.unwrap().range(), Some([3500.0; 2]));
}

#[test]
fn of_several_rails_none_passes_for_the_processors() {
    let tree = Tree::new();
    tree.add_chip(0, &[("name", "ina231"), ("label", "gpu"), ("power1_input", "1000000")]);
    tree.add_chip(1, &[("name", "ina231"), ("label", "a15"), ("power1_input", "4000000")]);
    let Readings { energy, other_energy, .. } = tree.readings(2000, || {});
    assert!(energy.is_err());
    assert_eq!((other_energy[1].joules, &*other_energy[1].covers), (8.0, "the supply measured by a15 (ina231 power1)"));
}

#[test]
fn a_jetsons_input_rail_stands_for_the_board() {
    let tree = Tree::new();
    tree.add_chip(0, &[("name", "ina3221"), ("in1_label", "VDD_IN"), ("in1_input", "5000"), ("curr1_input", "1500")]);
    tree.add_chip(0, &[("in2_label", "VDD_SOC"), ("in2_input", "5000"), ("curr2_input", "300")]);
    let energy = tree.readings(2000, || {}).energy.unwrap();
    assert_eq!((energy.joules, &*energy.covers), (15.0, "the rail VDD_IN (ina3221)"));
}

#[test]
fn thermal_zones_give_the_processors_heat_where_hwmon_does_not() {
    let tree = Tree::new();
    let add_zone = |number: usize, kind: &str, millidegrees: u32| {
        tree.write(&format!("class/thermal/thermal_zone{number}/type"), kind);
        tree.write(&format!("class/thermal/thermal_zone{number}/temp"), millidegrees);
    };
    let heat = || {
        let series = tree.readings(2000, || {}).heat.temperature_celsius;
        series.map(|series| format!("{} by {}: {}", series.covers, series.source, series.values[0]))
    };
    tree.write("class/thermal/cooling_device0/type", "cpufreq-cpu0");
    add_zone(0, "GPU-therm", 90_000);
    assert_eq!(heat(), None);
    add_zone(1, "CPU-therm", 41_500);
    assert_eq!(heat().unwrap(), "the CPU (CPU-therm) by thermal: 41.5");
    add_zone(2, "cpu1-thermal", 47_000);
    assert_eq!(heat().unwrap(), "the hottest of 2 CPU zones by thermal: 47");
    tree.add_chip(0, &[("name", "cpu_thermal"), ("temp1_input", "45000")]);
    assert_eq!(heat().unwrap(), "the CPU (cpu_thermal) by hwmon: 45");
}

#[test]
fn amds_sockets_count_without_their_cores() {
    let tree = Tree::new();
    let labels = [("name", "amd_energy"), ("energy1_label", "Ecore000"), ("energy2_label", "Esocket0")];
    tree.add_chip(0, &labels);
    tree.add_chip(0, &[("energy1_input", "0"), ("energy2_input", "0")]);
    let count = || tree.add_chip(0, &[("energy1_input", "3000000"), ("energy2_input", "8000000")]);
    assert_eq!(tree.readings(2000, count).energy.unwrap().joules, 8.0);
}

#[cfg(unix)]
#[test]
fn a_card_is_found_by_its_address_and_the_host_is_kept_apart() {
    let tree = Tree::new();
    tree.add_zone("intel-rapl:0", "package-0", 0);
    for (number, address, microwatts) in [(0, "0000:03:00.0", "9000000"), (1, "0000:0a:00.0", "200000000")] {
        tree.add_chip(number, &[("name", "amdgpu"), ("power1_average", microwatts), ("freq1_input", "2400000000")]);
        tree.write(&format!("devices/{address}/vendor"), "0x1002");
        let link = tree.root.path().join(format!("class/hwmon/hwmon{number}/device"));
        std::os::unix::fs::symlink(tree.root.path().join("devices").join(address), link).unwrap();
    }
    let card = |kind, address: &str| DeviceInfo { kind, pci_address: Some(address.into()), ..Reference.device() };
    let count = || tree.count("intel-rapl:0", 60_000_000);
    let Readings { energy, other_energy, heat } =
        tree.readings_of(&card(DeviceKind::DiscreteGpu, "0000:0a:00.0"), 2000, count);
    assert_eq!((energy.unwrap().mean_watts, other_energy[0].mean_watts), (200.0, 30.0));
    assert_eq!((heat.clock_mhz.unwrap().values[0], heat.temperature_celsius), (2400.0, None));

    let count = || tree.count("intel-rapl:0", 90_000_000);
    let unmetered = tree.readings_of(&card(DeviceKind::IntegratedGpu, "0000:00:02.0"), 2000, count);
    assert!(unmetered.energy.is_err() && unmetered.other_energy.len() == 1, "the host's joules are not the GPU's");
}

#[test]
fn a_long_series_is_thinned_evenly_and_keeps_its_ends() {
    let gauge = Gauge::new("hwmon", "", Box::new(|| Ok(1.0))).unwrap();
    let mut log = Log::new(&gauge);
    (0..10_000).for_each(|second| log.read(Duration::from_secs(second)));
    let seconds = log.series().unwrap().seconds;
    assert_eq!(seconds, Vec::from_iter((0..10_000).step_by(64).chain([9999]).map(f64::from)));
}
