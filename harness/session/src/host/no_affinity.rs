//! Stands in for `affinity` where threads cannot be pinned.

use std::io;

use super::cpus::CpuList;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Thread {}

pub fn own() -> io::Result<CpuList> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "a run can be pinned only on Linux and Android"))
}

pub fn threads() -> Vec<Thread> {
    Vec::new()
}

impl Thread {
    pub fn cpus(self) -> io::Result<CpuList> {
        match self {}
    }

    pub fn set_cpus(self, _: &CpuList) -> io::Result<()> {
        match self {}
    }
}
