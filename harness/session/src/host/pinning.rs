//! Keeping every thread of this process on some CPUs for the length of a run.
//!
//! The whole process is pinned, because the thread pools of other runtimes outlast the run that started them.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

use super::affinity::{self, Thread};
use super::cpus::CpuList;
use super::topology::Topology;
use crate::pool::lock;
use crate::{Error, ErrorKind};

/// Two runs that pinned the process at once would each restore the other's CPUs.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

/// Gives the threads their CPUs back when it is dropped.
#[must_use]
pub struct Pinned {
    cpus: CpuList,
    /// What each thread had.
    before: BTreeMap<Thread, CpuList>,
    /// What the caller had, and so what the threads that it has started since would have had.
    inherited: CpuList,
    _turn: MutexGuard<'static, ()>,
}

/// Pins the process to the CPUs that were `asked` for, or else to the fast ones if `threads` fit on those.
/// Returns `None` if nothing was asked for, and nothing needs to change.
pub fn pin(asked: Option<&CpuList>, threads: usize) -> Result<Option<Pinned>, Error> {
    let turn = lock(&ONE_AT_A_TIME);
    let allowed = match (affinity::own(), asked) {
        (Ok(allowed), _) => allowed,
        (Err(_), None) => return Ok(None),
        (Err(cause), Some(_)) => return Err(ErrorKind::Unsupported.error(format!("--cpus: {cause}"))),
    };
    let cpus = match asked {
        Some(asked) => check(asked, &allowed)?.clone(),
        None => Topology::of_machine().default_cpus(&allowed, threads),
    };
    if asked.is_none() && cpus == allowed {
        return Ok(None);
    }
    // A thread may have ended since it was listed.
    let before = affinity::threads().into_iter().filter_map(|thread| Some((thread, thread.cpus().ok()?))).collect();
    let pinned = Pinned { cpus: cpus.clone(), before, inherited: allowed, _turn: turn };
    pinned.apply();
    if affinity::own().is_ok_and(|own| own == cpus) {
        Ok(Some(pinned))
    } else if asked.is_some() {
        Err(ErrorKind::Unsupported
            .error(format!("--cpus {cpus}: the system does not let this process choose its CPUs")))
    } else {
        // The result records the CPUs that the run really had.
        Ok(None)
    }
}

fn check<'a>(asked: &'a CpuList, allowed: &CpuList) -> Result<&'a CpuList, Error> {
    let lacking: CpuList = asked.iter().filter(|&cpu| !allowed.contains(cpu)).collect();
    if asked.count() == 0 {
        return Err(Error::Usage("--cpus names no CPU".into()));
    }
    if lacking.count() > 0 {
        return Err(Error::Usage(format!("--cpus {asked}: this process may use CPUs {allowed}, and not {lacking}")));
    }
    Ok(asked)
}

impl Pinned {
    /// Moves every thread to the CPUs. It is called again once a model is ready, because some of the threads that a
    /// driver starts, such as Mesa's, choose their own.
    pub fn apply(&self) {
        for thread in affinity::threads() {
            let _ = thread.set_cpus(&self.cpus);
        }
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        for thread in affinity::threads() {
            let _ = thread.set_cpus(self.before.get(&thread).unwrap_or(&self.inherited));
        }
    }
}
