//! The CPUs that each thread of this process may run on.

use std::{fs, io};

use rustix::thread::{CpuSet, Pid, gettid, sched_getaffinity, sched_setaffinity};

use super::cpus::CpuList;

/// A thread, by the kernel's number for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Thread(i32);

/// The calling thread's CPUs.
pub fn own() -> io::Result<CpuList> {
    Thread::own().cpus()
}

/// All threads of this process; without `/proc`, the calling one.
pub fn threads() -> Vec<Thread> {
    let entries = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    let listed: Vec<_> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).map(Thread).collect();
    // The `/proc` of another PID namespace has other numbers, which here are those of other processes.
    if listed.contains(&Thread::own()) { listed } else { vec![Thread::own()] }
}

impl Thread {
    fn own() -> Self {
        Self(gettid().as_raw_pid())
    }

    pub fn cpus(self) -> io::Result<CpuList> {
        let set = sched_getaffinity(Pid::from_raw(self.0))?;
        Ok((0..CpuSet::MAX_CPU).filter(|&cpu| set.is_set(cpu)).collect())
    }

    /// `cpus` are among those that [`Thread::cpus`] can give.
    pub fn set_cpus(self, cpus: &CpuList) -> io::Result<()> {
        let mut set = CpuSet::new();
        cpus.iter().for_each(|cpu| set.set(cpu));
        Ok(sched_setaffinity(Pid::from_raw(self.0), &set)?)
    }
}
