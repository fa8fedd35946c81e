//! Mock `/proc` and `/sys` trees, laid out as real machines have them.

use std::ops::RangeInclusive;

use super::*;
use crate::host::tests::hierarchy;

const A53: (u32, u32) = (0x41, 0xd03);
const A55: (u32, u32) = (0x41, 0xd05);
const A72: (u32, u32) = (0x41, 0xd08);
const A76: (u32, u32) = (0x41, 0xd0b);

/// Some CPUs, their implementer and part, and their capacity and highest clock in MHz where the kernel tells.
type Row = (RangeInclusive<usize>, (u32, u32), Option<u32>, Option<u32>);

fn read(files: &[(String, String)]) -> Topology {
    let files: Vec<_> = files.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect();
    Topology::read(hierarchy(&files).path())
}

fn board(rows: &[Row]) -> Topology {
    let mut cpuinfo = String::from("Processor\t: AArch64 Processor rev 14 (aarch64)\n");
    let mut files = Vec::new();
    for (cpus, (implementer, part), capacity, mhz) in rows {
        for cpu in cpus.clone() {
            cpuinfo += &format!(
                "processor\t: {cpu}\nmodel name\t: ARMv8 Processor rev 1 (v8l)\nBogoMIPS\t: 38.40\n\
                 Features\t: fp asimd evtstrm crc32\nCPU implementer\t: {implementer:#04x}\nCPU architecture: 8\n\
                 CPU variant\t: 0x1\nCPU part\t: {part:#05x}\nCPU revision\t: 1\n\n"
            );
            let file = |name, value: u32| (format!("sys/devices/system/cpu/cpu{cpu}/{name}"), format!("{value}\n"));
            files.extend(capacity.map(|capacity| file("cpu_capacity", capacity)));
            files.extend(mhz.map(|mhz| file("cpufreq/cpuinfo_max_freq", mhz * 1000)));
        }
    }
    files.push(("proc/cpuinfo".into(), cpuinfo + "Revision\t: c03114\nModel\t\t: Some Board Rev 1.4\n"));
    read(&files)
}

fn pc(brand: &str, count: usize, p_cores: Option<&str>) -> Topology {
    let entry = |cpu| format!("processor\t: {cpu}\nmodel\t\t: 154\nmodel name\t: {brand}\npower management:\n\n");
    let mut files = vec![("proc/cpuinfo".to_owned(), (0..count).map(entry).collect())];
    files.extend(p_cores.map(|list| ("sys/devices/cpu_core/cpus".into(), format!("{list}\n"))));
    read(&files)
}

fn rk3588() -> Topology {
    board(&[
        (0..=3, A55, Some(414), Some(1800)),
        (4..=5, A76, Some(1002), Some(2256)),
        (6..=7, A76, Some(1024), Some(2304)),
    ])
}

fn list(text: &str) -> CpuList {
    text.parse().unwrap()
}

/// The machine's name, the CPUs that a run gets if it may have any, and the types that its result records.
fn defaults(topology: &Topology) -> [String; 3] {
    let cpus = topology.default_cpus(&topology.cores.iter().map(|core| core.number).collect(), 1);
    [topology.name().unwrap(), cpus.to_string(), topology.core_types(&cpus).unwrap_or_default()]
}

#[test]
fn a_board_with_one_type_of_core_has_its_name_and_runs_on_all() {
    let raspberry_pi_4 = board(&[(0..=3, A72, Some(1024), Some(1800))]);
    assert_eq!(defaults(&raspberry_pi_4), ["Cortex-A72", "0-3", ""]);
    let raspberry_pi_5 = board(&[(0..=3, A76, Some(1024), Some(2400))]);
    assert_eq!(defaults(&raspberry_pi_5), ["Cortex-A76", "0-3", ""]);
    let jetson_nano = board(&[(0..=3, (0x41, 0xd07), None, Some(1479))]);
    assert_eq!(defaults(&jetson_nano), ["Cortex-A57", "0-3", ""]);
    let jetson_xavier = board(&[(0..=5, (0x4e, 0x004), Some(1024), Some(1907))]);
    assert_eq!(defaults(&jetson_xavier), ["Carmel", "0-5", ""]);
    let graviton_3 = board(&[(0..=63, (0x41, 0xd40), Some(1024), None)]);
    assert_eq!(defaults(&graviton_3), ["Neoverse-V1", "0-63", ""]);
}

#[test]
fn big_little_runs_on_the_big_cores() {
    assert_eq!(defaults(&rk3588()), ["4x Cortex-A76 + 4x Cortex-A55", "4-7", "Cortex-A76"]);
    let apple_m1 = board(&[(0..=3, (0x61, 0x022), Some(459), Some(2064)), (4..=7, (0x61, 0x023), Some(1024), None)]);
    assert_eq!(defaults(&apple_m1), ["4x Firestorm-M1 + 4x Icestorm-M1", "4-7", "Firestorm-M1"]);
}

#[test]
fn without_capacities_the_design_outweighs_the_clock() {
    for capacity in [None, Some(1024)] {
        let odroid_n2 = board(&[(0..=1, A53, capacity, Some(1896)), (2..=5, (0x41, 0xd09), capacity, Some(1800))]);
        assert_eq!(defaults(&odroid_n2), ["4x Cortex-A73 + 2x Cortex-A53", "2-5", "Cortex-A73"]);
    }
    let rk3399_without_sys = board(&[(0..=3, A53, None, None), (4..=5, A72, None, None)]);
    assert_eq!(defaults(&rk3399_without_sys), ["2x Cortex-A72 + 4x Cortex-A53", "4-5", "Cortex-A72"]);
    let snapdragon_615 = board(&[(0..=3, A53, None, Some(1700)), (4..=7, A53, None, Some(1000))]);
    assert_eq!(defaults(&snapdragon_615), ["Cortex-A53", "0-3", ""]);
}

#[test]
fn of_three_tiers_only_the_lowest_is_left_out() {
    let snapdragon_865 = board(&[
        (0..=3, (0x51, 0x805), Some(313), Some(1804)),
        (4..=6, (0x41, 0xd0d), Some(871), Some(2419)),
        (7..=7, (0x41, 0xd0d), Some(1024), Some(2841)),
    ]);
    assert_eq!(defaults(&snapdragon_865), ["4x Cortex-A77 + 4x Kryo-4XX-Silver", "4-7", "Cortex-A77"]);
    let tensor = board(&[
        (0..=3, A55, Some(160), Some(1803)),
        (4..=5, A76, Some(498), Some(2253)),
        (6..=7, (0x41, 0xd44), Some(1024), Some(2802)),
    ]);
    assert_eq!(defaults(&tensor), ["2x Cortex-X1 + 2x Cortex-A76 + 4x Cortex-A55", "4-7", "Cortex-X1 + Cortex-A76"]);
}

#[test]
fn cores_of_about_one_speed_all_run() {
    let jetson_tx2 = board(&[
        (0..=0, (0x41, 0xd07), Some(752), Some(2035)),
        (1..=2, (0x4e, 0x003), Some(1024), Some(2035)),
        (3..=5, (0x41, 0xd07), Some(752), Some(2035)),
    ]);
    assert_eq!(defaults(&jetson_tx2), ["2x Denver 2 + 4x Cortex-A57", "0-5", ""]);
    assert_eq!(jetson_tx2.name_of(&list("0,3-5")).unwrap(), "Cortex-A57");
}

#[test]
fn the_default_stays_within_the_affinity_and_has_room_for_every_thread() {
    let topology = rk3588();
    let default = |allowed, threads| topology.default_cpus(&list(allowed), threads).to_string();
    assert_eq!(default("2-5", 1), "4-5");
    assert_eq!(default("0-3", 1), "0-3");
    assert_eq!(default("0-7", 4), "4-7");
    assert_eq!(default("0-7", 5), "0-7");
}

#[test]
fn the_device_is_named_after_the_cores_that_run() {
    let name = |cpus| rk3588().name_of(&list(cpus)).unwrap();
    assert_eq!(["0-1", "4", "3-4"].map(name), ["Cortex-A55", "Cortex-A76", "4x Cortex-A76 + 4x Cortex-A55"]);
}

#[test]
fn cpus_keep_their_numbers_when_others_are_offline() {
    let topology = board(&[(0..=0, A55, Some(414), None), (6..=7, A76, Some(1024), None)]);
    assert_eq!(defaults(&topology), ["2x Cortex-A76 + 1x Cortex-A55", "6-7", "Cortex-A76"]);
}

#[test]
fn an_unknown_design_is_named_by_its_numbers() {
    let name = |design| board(&[(0..=1, design, None, None)]).name().unwrap();
    assert_eq!([(0x51, 0x0f2), (0x6a, 0x001)].map(name), ["Qualcomm part 0x0f2", "implementer 0x6a part 0x001"]);
}

#[test]
fn an_old_kernel_gives_one_design_for_all_cpus() {
    let cpuinfo = "processor\t: 0\nprocessor\t: 1\nCPU implementer\t: 0x41\nCPU part\t: 0xd03\n";
    assert_eq!(defaults(&read(&[("proc/cpuinfo".into(), cpuinfo.into())])), ["Cortex-A53", "0-1", ""]);
}

#[test]
fn a_pc_keeps_its_brand_and_a_hybrid_runs_on_its_p_cores() {
    assert_eq!(defaults(&pc("AMD EPYC 7B13", 4, None)), ["AMD EPYC 7B13", "0-3", ""]);
    let hybrid = pc("Intel(R) Core(TM) i7-12700H", 20, Some("0-11"));
    assert_eq!(defaults(&hybrid), ["Intel(R) Core(TM) i7-12700H", "0-11", "P-core"]);
    assert_eq!(hybrid.name_of(&list("12-19")).unwrap(), "Intel(R) Core(TM) i7-12700H (E-core)");
    assert_eq!(hybrid.name_of(&list("0-19")), hybrid.name());
}

#[test]
fn without_proc_every_allowed_cpu_runs() {
    let topology = read(&[]);
    assert_eq!(topology.name_of(&list("0-3")), None);
    assert_eq!(topology.default_cpus(&list("0-3"), 1), list("0-3"));
}
