//! The memory in which steps run for one part of a batch at a time, on one thread or on several.

use std::time::{Duration, Instant};

use icbench_engine::EngineError;

use crate::check::Checked;
use crate::memcheck;
use crate::memory::{Buffer, Memory, Region};
use crate::pool::Pool;
use crate::pool::queues::WorkQueues;
use crate::program::{Step, Task};

pub struct Workspace {
    /// The arena, the spill, and a scratch for each thread.
    buffers: Vec<(Region, Buffer)>,
    queues: WorkQueues,
    under_memcheck: bool,
    /// Each step's time so far; empty unless profiling.
    pub times: Vec<Duration>,
}

impl Workspace {
    pub fn new(threads: usize) -> Result<Self, EngineError> {
        let regions = [vec![Region::Arena, Region::Spill], vec![Region::Scratch; threads]].concat();
        let buffers = regions.into_iter().map(|region| Buffer::new(0).map(|buffer| (region, buffer)));
        let buffers = buffers.collect::<Result<_, _>>()?;
        let under_memcheck = memcheck::is_watching();
        Ok(Self { buffers, queues: WorkQueues::new(threads), under_memcheck, times: Vec::new() })
    }

    /// Grows to what `program` needs.
    pub fn reserve(&mut self, program: &Checked) -> Result<(), EngineError> {
        for (region, buffer) in &mut self.buffers {
            if buffer.len() < program.size(*region) {
                *buffer = Buffer::new(program.size(*region))?;
            }
        }
        Ok(())
    }

    /// Runs a program that it has reserved for, on the pool if there is one.
    ///
    /// # Safety
    /// Nothing else touches that `part` of the `ports` meanwhile.
    pub unsafe fn run(&mut self, program: &Checked, ports: &[Buffer], part: usize, mut pool: Option<&mut Pool>) {
        let regions = program.regions();
        let [(_, arena), (_, spill), scratches @ ..] = &self.buffers[..] else { unreachable!() };
        assert!(self.buffers.iter().all(|(region, buffer)| buffer.len() >= program.size(*region)));
        assert!(ports.iter().zip(&regions.ports).all(|(port, bytes)| port.len() >= (part + 1) * bytes));
        let run = |thread: usize, task: &Task| {
            // SAFETY: the steps are checked, the buffers are as large as they were checked for, and the scratch is
            // this thread's. The caller vouches for the ports.
            let memory = unsafe { Memory::new(regions, [arena, spill, &scratches[thread].1], ports, part) };
            if self.under_memcheck {
                return memcheck::run(task, &memory);
            }
            task.calls.iter().for_each(|call| (call.body)(&memory));
        };
        for (index, Step { tasks, .. }) in program.steps().iter().enumerate() {
            let start = (index < self.times.len()).then(Instant::now);
            match &mut pool {
                Some(pool) if tasks.len() > 1 => {
                    self.queues.run(pool, tasks.len(), |thread, task| run(thread, &tasks[task]))
                }
                _ => tasks.iter().for_each(|task| run(0, task)),
            }
            if let Some(start) = start {
                self.times[index] += start.elapsed();
            }
        }
    }
}
