//! The machine's logical CPUs: the type of each, and which are the fast ones.

#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use super::arm::Design;
use super::cpus::CpuList;
use super::field;

/// One core counts as faster than another from this ratio on. Little cores are further than this below big ones, and
/// a phone's big cores are closer to its prime core.
const FASTER: f64 = 1.5;

/// The CPUs that are online, as Linux describes them. Elsewhere there are none.
#[derive(Debug)]
pub struct Topology {
    /// Only Intel's and AMD's chips tell their name.
    brand: Option<String>,
    /// The fastest first.
    cores: Vec<Core>,
}

#[derive(Debug)]
struct Core {
    number: usize,
    /// Such as `Cortex-A76` or `P-core`.
    core_type: Option<String>,
    /// Relative to the other cores'.
    speed: u64,
}

/// The CPUs of one type.
#[derive(Debug)]
pub struct Cluster {
    pub core_type: String,
    pub cpus: CpuList,
}

impl Topology {
    pub fn of_machine() -> Self {
        Self::read(Path::new("/"))
    }

    /// From `proc` and `sys` in `root`.
    fn read(root: &Path) -> Self {
        let cpuinfo = fs::read_to_string(root.join("proc/cpuinfo")).unwrap_or_default();
        let CpuInfo { brand, designs, unidentified } = CpuInfo::parse(&cpuinfo);
        let brand = brand.filter(|_| designs.is_empty());
        let mut cores = if designs.is_empty() { x86_cores(root, &unidentified) } else { arm_cores(root, &designs) };
        cores.sort_by_key(|core| Reverse(core.speed));
        Self { brand, cores }
    }

    pub fn count(&self) -> usize {
        self.cores.len()
    }

    /// The chip's own name, else its cores: `Cortex-A72`, or `4x Cortex-A76 + 4x Cortex-A55`.
    pub fn name(&self) -> Option<String> {
        let counted = |cluster: &Cluster| format!("{}x {}", cluster.cpus.count(), cluster.core_type);
        self.brand.clone().or_else(|| match &self.clusters()[..] {
            [] => None,
            [only] => Some(only.core_type.clone()),
            several => Some(several.iter().map(counted).collect::<Vec<_>>().join(" + ")),
        })
    }

    /// The name of the part of the chip that has `cpus`.
    pub fn name_of(&self, cpus: &CpuList) -> Option<String> {
        match (&self.brand, self.core_types(cpus)) {
            (Some(brand), Some(types)) => Some(format!("{brand} ({types})")),
            (_, types) => types.or_else(|| self.name()),
        }
    }

    /// The types of core among `cpus`, unless those are all of the machine's types.
    pub fn core_types(&self, cpus: &CpuList) -> Option<String> {
        let clusters = self.clusters();
        let used = clusters.iter().filter(|cluster| cluster.cpus.iter().any(|cpu| cpus.contains(cpu)));
        let types: Vec<_> = used.map(|cluster| cluster.core_type.as_str()).collect();
        (1..clusters.len()).contains(&types.len()).then(|| types.join(" + "))
    }

    /// The fastest first.
    pub fn clusters(&self) -> Vec<Cluster> {
        let mut clusters: Vec<Cluster> = Vec::new();
        for core_type in self.cores.iter().filter_map(|core| core.core_type.as_ref()) {
            if clusters.iter().all(|cluster| cluster.core_type != *core_type) {
                let members = self.cores.iter().filter(|core| core.core_type.as_ref() == Some(core_type));
                let cpus = members.map(|core| core.number).collect();
                clusters.push(Cluster { core_type: core_type.clone(), cpus });
            }
        }
        clusters
    }

    /// The fast CPUs among `allowed`, if there is one for each of `threads`; else all of `allowed`.
    pub fn default_cpus(&self, allowed: &CpuList, threads: usize) -> CpuList {
        let slow = self.slow_cpus();
        let fast: CpuList = allowed.iter().filter(|&cpu| !slow.contains(cpu)).collect();
        if fast.count() >= threads.max(1) { fast } else { allowed.clone() }
    }

    /// The lowest tier of a chip that has several. A middle tier counts as fast.
    fn slow_cpus(&self) -> CpuList {
        let is_faster = |one: &Core, other: &Core| one.speed as f64 >= FASTER * other.speed as f64;
        let is_slow = |core: &&Core| {
            self.cores.iter().any(|other| is_faster(other, core))
                && !self.cores.iter().any(|other| is_faster(core, other))
        };
        self.cores.iter().filter(is_slow).map(|core| core.number).collect()
    }
}

#[derive(Default)]
struct CpuInfo {
    brand: Option<String>,
    designs: BTreeMap<usize, Design>,
    /// The CPUs without an Arm design.
    unidentified: Vec<usize>,
}

impl CpuInfo {
    fn parse(text: &str) -> Self {
        let hex = |value: &str| u32::from_str_radix(value.strip_prefix("0x")?, 16).ok();
        let mut info = Self::default();
        let mut implementer = None;
        for (key, value) in text.lines().filter_map(|line| line.split_once(':')) {
            let value = value.trim();
            match key.trim() {
                "processor" => info.unidentified.extend(value.parse::<usize>()),
                "model name" if info.brand.is_none() && !value.is_empty() => info.brand = Some(value.to_owned()),
                "CPU implementer" => implementer = hex(value),
                "CPU part" => {
                    let Some((implementer, part)) = implementer.zip(hex(value)) else { continue };
                    // Old kernels list every CPU first, and then one design for them all.
                    info.designs.extend(info.unidentified.drain(..).map(|cpu| (cpu, Design { implementer, part })));
                }
                _ => {}
            }
        }
        info
    }
}

/// Clock rates are left aside, since they differ among the like cores of one chip.
fn x86_cores(root: &Path, numbers: &[usize]) -> Vec<Core> {
    // Only Intel's hybrid chips have this file.
    let listed = fs::read_to_string(root.join("sys/devices/cpu_core/cpus"));
    let p_cores = listed.ok().and_then(|list| list.parse::<CpuList>().ok());
    let core = |&number: &usize| match &p_cores {
        Some(cpus) if cpus.contains(number) => Core { number, core_type: Some("P-core".into()), speed: 2 },
        Some(_) => Core { number, core_type: Some("E-core".into()), speed: 1 },
        None => Core { number, core_type: None, speed: 1 },
    };
    numbers.iter().map(core).collect()
}

/// Speeds are the scheduler's own. Where it takes all cores for equal, they are estimated from design and clock rate.
fn arm_cores(root: &Path, designs: &BTreeMap<usize, Design>) -> Vec<Core> {
    let of_all = |file: &str| -> Option<Vec<u64>> {
        let read = |cpu| field(root.join(format!("sys/devices/system/cpu/cpu{cpu}/{file}")), "");
        designs.keys().map(|cpu| read(cpu).filter(|&value| value > 0)).collect()
    };
    let capacities = of_all("cpu_capacity").filter(|all| all.iter().min() != all.iter().max());
    let speeds = capacities.unwrap_or_else(|| {
        let clocks = of_all("cpufreq/cpuinfo_max_freq").unwrap_or_else(|| vec![1; designs.len()]);
        designs.values().zip(clocks).map(|(design, clock)| if design.is_little() { clock } else { 2 * clock }).collect()
    });
    let core = |((&number, design), speed): ((_, &Design), _)| Core { number, core_type: Some(design.name()), speed };
    designs.iter().zip(speeds).map(core).collect()
}
