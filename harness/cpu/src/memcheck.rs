//! Holds each call to its footprint when valgrind's memcheck is watching, as it is in `scripts/test-memory`.
//!
//! Tensors lie side by side in their regions, so memcheck alone would miss a step from one into the next. Here every
//! byte that a call has not declared is made inaccessible while it runs.

use std::ptr::{null_mut, slice_from_raw_parts_mut};
use std::sync::{Mutex, PoisonError};

use crate::footprint::Area;
use crate::memory::Memory;
use crate::program::Task;

/// The codes of memcheck's client requests.
#[derive(Clone, Copy)]
enum Mark {
    NoAccess = 0x4d43_0000,
    Defined = 0x4d43_0002,
}

pub fn is_watching() -> bool {
    mark(Mark::Defined, slice_from_raw_parts_mut(null_mut(), 0))
}

/// Runs a task with nothing of the regions accessible to each call but its footprint.
#[cold]
pub fn run(task: &Task, memory: &Memory) {
    // The marks hold for all threads.
    static ONE_TASK_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _lock = ONE_TASK_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    let mark_regions = |state| memory.buffers().for_each(|buffer| _ = mark(state, buffer.allocation()));
    mark_regions(Mark::NoAccess);
    for call in &task.calls {
        let footprint = &call.footprint;
        let mark_footprint =
            |state| footprint.areas().flat_map(|area| rows(area, memory)).for_each(|row| _ = mark(state, row));
        let read_only = || {
            // SAFETY: a `Memory` goes only to calls whose footprints have been checked for it.
            let bytes = |row: *mut [u8]| unsafe { Vec::from(&*row) };
            footprint.reads.iter().flat_map(|area| rows(area, memory)).map(bytes).collect::<Vec<_>>()
        };
        mark_footprint(Mark::Defined);
        // Memcheck has no mark for bytes that may only be read.
        let before = read_only();
        (call.body)(memory);
        assert!(read_only() == before, "a call wrote what it had declared as read");
        mark_footprint(Mark::NoAccess);
    }
    mark_regions(Mark::Defined);
}

fn rows(area: &Area, memory: &Memory) -> impl Iterator<Item = *mut [u8]> {
    area.rows().map(|row| slice_from_raw_parts_mut(memory.address(area.region, row.start), row.len()))
}

/// Says whether memcheck took the request.
#[cfg(target_arch = "x86_64")]
fn mark(state: Mark, bytes: *mut [u8]) -> bool {
    let request = [state as usize, bytes.addr(), bytes.len(), 0, 0, 0];
    let mut answer = 0_usize;
    // SAFETY: this is valgrind's marker for a request. On a real CPU it changes nothing but the flags.
    unsafe {
        std::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") request.as_ptr(), inout("rdx") answer, options(nostack),
        );
    }
    answer != 0
}

#[cfg(not(target_arch = "x86_64"))]
fn mark(_: Mark, _: *mut [u8]) -> bool {
    false
}
