//! Facts about the machine, and about the share of it that this process may use.

#[cfg_attr(not(any(target_os = "linux", target_os = "android")), path = "host/no_affinity.rs")]
mod affinity;
mod arm;
mod cpus;
mod pinning;
mod topology;

use std::fs;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use sysinfo::{CpuRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

pub use self::cpus::CpuList;
pub use self::pinning::{Pinned, pin};
pub use self::topology::Cluster;
use self::topology::Topology;
use icbench_record::Host;
use icbench_record::stats::milliseconds;

/// The cores this process may use: the fewer of its affinity and its CPU quota.
pub fn usable_cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

/// How many of the usable cores are fast ones, for code in another's process, which it may not [`pin`].
pub fn fast_cores() -> usize {
    let fast = affinity::own().map(|allowed| Topology::of_machine().default_cpus(&allowed, 1).count());
    fast.unwrap_or(usize::MAX).min(usable_cores())
}

/// The machine's types of core, the fastest first.
pub fn clusters() -> Vec<Cluster> {
    Topology::of_machine().clusters()
}

/// The name of the cores that this thread may run on.
pub fn cpu_name() -> String {
    let name = affinity::own().ok().and_then(|cpus| Topology::of_machine().name_of(&cpus));
    name.unwrap_or_else(|| brand(&with_cpus()))
}

pub fn describe(isa: Option<&str>, contention: Contention) -> Host {
    let system = with_cpus();
    let topology = Topology::of_machine();
    let cpus = affinity::own().ok();
    Host {
        cpu: topology.name().unwrap_or_else(|| brand(&system)),
        arch: std::env::consts::ARCH.to_owned(),
        isa: isa.map(str::to_owned),
        cores: system.cpus().len().max(topology.count()).max(usable_cores()),
        usable_cores: usable_cores(),
        cpus: cpus.as_ref().map(ToString::to_string),
        core_types: cpus.and_then(|cpus| topology.core_types(&cpus)),
        cpu_quota: Cgroup::of_process("cpu").cpu_quota(),
        throttled_ms: contention.throttled.map(milliseconds),
        memory_bytes: memory(System::total_memory),
        os: System::long_os_version().unwrap_or_else(|| std::env::consts::OS.to_owned()),
        kernel: System::kernel_version(),
    }
}

fn with_cpus() -> System {
    let mut system = System::new();
    system.refresh_cpu_list(CpuRefreshKind::nothing());
    system
}

/// The CPU's name on a system without `/proc`.
fn brand(system: &System) -> String {
    let brand = system.cpus().first().map(|cpu| cpu.brand().trim());
    brand.filter(|brand| !brand.is_empty()).unwrap_or("unknown").to_owned()
}

/// The bytes that can still be allocated: the least of what the machine, the cgroup and `ulimit` leave.
pub fn available_memory() -> Option<u64> {
    let ulimit = |limit, used| Some(field("/proc/self/limits", limit)?.saturating_sub(own_kilobytes(used)?));
    let limits = [shared_memory(), ulimit("Max address space", "VmSize:"), ulimit("Max data size", "VmData:")];
    limits.into_iter().flatten().min()
}

/// The bytes that this process and its children can still allocate together. `ulimit` holds for each by itself.
pub fn shared_memory() -> Option<u64> {
    let resident = own_kilobytes("VmRSS:").unwrap_or(0);
    let cgroup = Cgroup::of_process("memory").memory_limit().map(|limit| limit.saturating_sub(resident));
    memory(System::available_memory).into_iter().chain(cgroup).min()
}

/// One of the machine's memory sizes, where the system says.
fn memory(size: fn(&System) -> u64) -> Option<u64> {
    let mut system = System::new();
    system.refresh_memory();
    Some(size(&system)).filter(|&bytes| bytes > 0)
}

/// The most memory this process has had resident, where the system says.
pub fn peak_memory() -> Option<u64> {
    own_kilobytes("VmHWM:")
}

/// A size from this process's status, in bytes.
fn own_kilobytes(name: &str) -> Option<u64> {
    field("/proc/self/status", name).map(|kilobytes| kilobytes * 1024)
}

/// The number that follows `name` at the start of a line.
fn field(path: impl AsRef<Path>, name: &str) -> Option<u64> {
    let text = fs::read_to_string(path).ok()?;
    text.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
}

/// The folders of a control group and of its ancestors, in both versions of the hierarchy, innermost first.
struct Cgroup(Vec<PathBuf>);

impl Cgroup {
    fn of_process(controller: &str) -> Self {
        let membership = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        Self::new(Path::new("/sys/fs/cgroup"), &membership, controller)
    }

    fn new(root: &Path, membership: &str, controller: &str) -> Self {
        let mut folders = Vec::new();
        for line in membership.lines() {
            let [_, controllers, path] = line.splitn(3, ':').collect::<Vec<_>>()[..] else { continue };
            if controllers.is_empty() || controllers.split(',').any(|name| name == controller) {
                let ancestors = Path::new(path.trim_start_matches('/')).ancestors();
                folders.extend(ancestors.map(|folder| root.join(controllers).join(folder)));
            }
        }
        Self(folders)
    }

    /// The tightest quota, in cores.
    fn cpu_quota(&self) -> Option<f64> {
        let quota = |folder: &PathBuf| {
            let read = |name| fs::read_to_string(folder.join(name)).ok();
            let text = read("cpu.max").or_else(|| Some(read("cpu.cfs_quota_us")? + &read("cpu.cfs_period_us")?))?;
            let mut numbers = text.split_whitespace().map(|word| word.parse::<NonZero<u64>>().ok());
            Some(numbers.next()??.get() as f64 / numbers.next()??.get() as f64)
        };
        self.0.iter().filter_map(quota).min_by(f64::total_cmp)
    }

    /// What each group's quota has done so far.
    fn throttling(&self) -> Vec<Throttling> {
        let throttling = |folder: &PathBuf| {
            let read = |name| field(folder.join("cpu.stat"), name);
            let in_version_1 = || read("throttled_time").map(Duration::from_nanos);
            let max = fs::read_to_string(folder.join("cpu.max")).ok();
            let period = max.and_then(|max| max.split_whitespace().nth(1)?.parse().ok());
            let period = period.or_else(|| field(folder.join("cpu.cfs_period_us"), ""))?;
            Some(Throttling {
                on_all_cpus: read("throttled_usec").map(Duration::from_micros).or_else(in_version_1)?,
                in_periods: Duration::from_micros(period * read("nr_throttled")?),
            })
        };
        self.0.iter().filter_map(throttling).collect()
    }

    fn memory_limit(&self) -> Option<u64> {
        let files = self.0.iter().flat_map(|folder| ["memory.max", "memory.limit_in_bytes"].map(|f| folder.join(f)));
        files.filter_map(|file| field(file, "")).min()
    }
}

/// The kernel's two counts of how long a quota has stopped a control group.
#[derive(Debug, Clone, Copy, Default)]
struct Throttling {
    /// Summed over the CPUs that had work.
    on_all_cpus: Duration,
    /// The whole length of the periods in which it was stopped.
    in_periods: Duration,
}

impl Throttling {
    /// The wall time lost since `start` by a process that kept `cpus` busy.
    fn wall_time_since(self, start: Self, cpus: usize) -> Duration {
        let on_each_cpu = self.on_all_cpus.saturating_sub(start.on_all_cpus) / cpus.max(1) as u32;
        on_each_cpu.min(self.in_periods.saturating_sub(start.in_periods))
    }
}

/// What held a measurement back.
#[derive(Debug, Clone, Copy, Default)]
pub struct Contention {
    /// The wall time for which a CPU quota stopped this process's control group.
    pub throttled: Option<Duration>,
    /// The share of the whole machine that other processes used.
    pub others: Option<f64>,
}

/// Watches the machine from its creation until [`Watch::finish`].
pub struct Watch {
    system: System,
    start: Instant,
    own_ms: Option<u64>,
    throttling: Vec<Throttling>,
}

impl Watch {
    /// The kernel counts CPU time in ticks too coarse to judge a shorter spell.
    const SHORTEST: Duration = Duration::from_millis(500);

    pub fn start() -> Self {
        let mut system = System::new();
        let own_ms = Self::sample(&mut system);
        Self { system, start: Instant::now(), own_ms, throttling: Cgroup::of_process("cpu").throttling() }
    }

    /// The run kept `threads` busy.
    pub fn finish(mut self, threads: usize) -> Contention {
        let cpus = threads.min(self.system.cpus().len());
        let groups = Cgroup::of_process("cpu").throttling().into_iter().zip(&self.throttling);
        let throttled = groups.map(|(end, &start)| end.wall_time_since(start, cpus)).max();
        Contention { throttled: throttled.map(|time| time.min(self.start.elapsed())), others: self.others() }
    }

    fn others(&mut self) -> Option<f64> {
        let elapsed = self.start.elapsed();
        let system = (elapsed >= Self::SHORTEST).then_some(&mut self.system)?;
        let own_ms = Self::sample(system)?.saturating_sub(self.own_ms?);
        let own = own_ms as f64 / milliseconds(elapsed) / system.cpus().len().max(1) as f64;
        Some(f64::from(system.global_cpu_usage()) / 100.0 - own)
    }

    /// Reads the machine's counters, and returns this process's CPU time in milliseconds.
    fn sample(system: &mut System) -> Option<u64> {
        system.refresh_cpu_usage();
        let pid = sysinfo::get_current_pid().ok()?;
        let cpu_only = ProcessRefreshKind::nothing().with_cpu().without_tasks();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, cpu_only);
        Some(system.process(pid)?.accumulated_cpu_time())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    pub fn hierarchy(files: &[(&str, &str)]) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        root
    }

    #[test]
    fn the_tightest_ancestor_sets_the_limits_in_version_2() {
        let root = hierarchy(&[
            ("pod/cpu.max", "150000 100000\n"),
            ("pod/cpu.stat", "nr_throttled 3\nthrottled_usec 900000\n"),
            ("pod/memory.max", "1000000\n"),
            ("pod/job/cpu.max", "max 100000\n"),
            ("pod/job/memory.max", "max\n"),
        ]);
        let group = Cgroup::new(root.path(), "0::/pod/job\n", "cpu");
        assert_eq!(group.cpu_quota(), Some(1.5));
        let lost = |cpus| group.throttling()[0].wall_time_since(Throttling::default(), cpus).as_millis();
        assert_eq!([lost(4), lost(1)], [225, 300], "four CPUs stop together, and no stop outlasts its period");
        assert_eq!(group.memory_limit(), Some(1_000_000));
    }

    #[test]
    fn version_1_gives_a_quota_unless_it_is_unlimited() {
        for (quota, expected) in [("100000\n", Some(1.0)), ("-1\n", None)] {
            let root =
                hierarchy(&[("cpu,cpuacct/cpu.cfs_quota_us", quota), ("cpu,cpuacct/cpu.cfs_period_us", "100000\n")]);
            assert_eq!(Cgroup::new(root.path(), "2:cpu,cpuacct:/docker/1f\n", "cpu").cpu_quota(), expected);
        }
    }
}
