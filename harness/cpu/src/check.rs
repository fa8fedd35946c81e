//! The plan checker. Only steps that have passed it can run, and the crate's `unsafe` calls rest on it.
//!
//! Each call declares its [`Footprint`]. For every step, the tuner's candidates included:
//!
//! 1. each area is aligned and lies inside its region;
//! 2. nothing writes the constants, which streams share, or an input;
//! 3. no call writes what it has declared as read, so it may hold slices of both;
//! 4. no task writes what another reads or writes, apart from scratch, of which each thread has its own.
//!
//! That calls keep to their footprints is tested by [`crate::memcheck`].

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use icbench_engine::EngineError;

use crate::footprint::{Area, Footprint, intersect};
use crate::memory::{Region, Regions};
use crate::program::{Step, Task};

/// Steps that have passed, with the regions that they were checked against.
pub struct Checked {
    steps: Vec<Step>,
    regions: Arc<Regions>,
    spill: usize,
    scratch: usize,
}

impl Checked {
    pub fn new(steps: Vec<Step>, regions: &Arc<Regions>) -> Result<Self, EngineError> {
        for step in &steps {
            check_step(step, regions).map_err(|fault| {
                let name = [&step.label.nodes[..], &[format!("({})", step.label.kernel)]].concat().join(" ");
                EngineError::Device(format!("a bug in icbench: the CPU's plan for {name} is unsound: {fault}"))
            })?;
        }
        let spill = steps.iter().map(|step| step.spill).max().unwrap_or(0);
        let scratch = steps.iter().flat_map(|step| &step.tasks).map(|task| task.scratch.peak()).max().unwrap_or(0);
        Ok(Self { steps, regions: Arc::clone(regions), spill, scratch })
    }

    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    pub fn regions(&self) -> &Regions {
        &self.regions
    }

    /// The bytes of a region that the steps may reach.
    pub fn size(&self, region: Region) -> usize {
        match region {
            _ if self.steps.is_empty() => 0,
            Region::Spill => self.spill,
            Region::Scratch => self.scratch,
            shared => shared_size(&self.regions, shared),
        }
    }
}

fn shared_size(regions: &Regions, region: Region) -> usize {
    match region {
        Region::Arena => regions.arena,
        Region::Constants => regions.constants.len(),
        Region::Port(index) => regions.ports.get(index).copied().unwrap_or(0),
        Region::Spill | Region::Scratch => 0,
    }
}

fn check_step(step: &Step, regions: &Regions) -> Result<(), String> {
    for task in &step.tasks {
        let size = |region| match region {
            Region::Spill => step.spill,
            Region::Scratch => task.scratch.peak(),
            shared => shared_size(regions, shared),
        };
        for call in &task.calls {
            call.footprint.areas().try_for_each(|area| check_bounds(area, size(area.region)))?;
            check_writes(&call.footprint, regions.inputs)?;
        }
    }
    if step.tasks.len() > 1 { check_races(&step.tasks) } else { Ok(()) }
}

fn check_bounds(area: &Area, size: usize) -> Result<(), String> {
    if area.bounds().end > size {
        return Err(format!("bytes {:?} lie outside {:?}, which has {size}", area.bounds(), area.region));
    }
    if !area.start.is_multiple_of(area.alignment) {
        return Err(format!("{area:?} is misaligned"));
    }
    Ok(())
}

fn check_writes(footprint: &Footprint, inputs: usize) -> Result<(), String> {
    for write in &footprint.writes {
        if write.region == Region::Constants || matches!(write.region, Region::Port(index) if index < inputs) {
            return Err(format!("{:?} is read-only, but is written", write.region));
        }
        if let Some(read) = footprint.reads.iter().find(|read| read.overlaps(write)) {
            return Err(format!("a call overwrites its own input: {write:?} overlaps {read:?}"));
        }
    }
    Ok(())
}

struct Access<'a> {
    task: usize,
    area: &'a Area,
    writes: bool,
}

fn check_races(tasks: &[Task]) -> Result<(), String> {
    let mut accesses = contended_accesses(tasks);
    accesses.sort_unstable_by_key(|access| (access.area.region, access.area.start));
    for (index, first) in accesses.iter().enumerate() {
        let end = (first.area.region, first.area.bounds().end);
        let near = accesses[index + 1..].iter().take_while(|next| (next.area.region, next.area.start) < end);
        let mut concurrent = near.filter(|next| next.task != first.task && (first.writes || next.writes));
        if let Some(second) = concurrent.find(|next| first.area.overlaps(next.area)) {
            let verb = |access: &Access| if access.writes { "writes" } else { "reads" };
            let [first, second] = [first, second].map(|it| format!("task {} {} {:?}", it.task, verb(it), it.area));
            return Err(format!("a data race: {first} while {second}"));
        }
    }
    Ok(())
}

/// The accesses that lie within the span of a shared region that the step writes.
///
/// This leaves out the step's input, which all tasks may read, and whose accesses would be compared pair by pair.
fn contended_accesses(tasks: &[Task]) -> Vec<Access<'_>> {
    let mut accesses = Vec::new();
    for (task, Task { calls, .. }) in tasks.iter().enumerate() {
        for footprint in calls.iter().map(|call| &call.footprint) {
            accesses.extend(footprint.reads.iter().map(|area| Access { task, area, writes: false }));
            accesses.extend(footprint.writes.iter().map(|area| Access { task, area, writes: true }));
        }
    }
    let mut written: BTreeMap<Region, Range<usize>> = BTreeMap::new();
    for Access { area, .. } in accesses.iter().filter(|access| access.writes && access.area.region != Region::Scratch) {
        let bounds = area.bounds();
        let span = written.entry(area.region).or_insert(bounds.clone());
        *span = span.start.min(bounds.start)..span.end.max(bounds.end);
    }
    accesses
        .retain(|Access { area, .. }| written.get(&area.region).is_some_and(|span| intersect(span, &area.bounds())));
    accesses
}
