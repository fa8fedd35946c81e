//! Running the loop in short turns, between those of rivals.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use icbench_record::stats::{median, milliseconds};

use super::{Batch, Demand, Length, Measurements, SampleSet, Schedule, Session, Traffic, WARM_UP_RUNS};
use crate::Error;

/// The warm-up before a turn lasts one part in this many of the turn.
const WARM_UP_SHARE: u32 = 4;

/// Says when the loop may run, where it shares the machine with rivals.
pub trait Turns {
    /// Hears the time of the last turn, if there was one: its median predict time, or a scenario's own figure. Then
    /// waits for the next turn, and gives its length, or `None` at the end.
    fn next(&mut self, time_ms: Option<f64>) -> Option<Duration>;
}

impl Session<'_> {
    /// Cycles through the images during each of `turns`, or plays a `scenario` afresh in each.
    ///
    /// Other processes have run in between, so each turn starts with a warm-up.
    pub(crate) fn measure_in_turns(
        &mut self,
        turns: &mut dyn Turns,
        scenario: Option<(Traffic, &SampleSet)>,
        mut observe: impl FnMut(&Batch) -> Result<(), Error> + Send,
    ) -> Result<Measurements, Error> {
        let schedule = self.bench.schedule(Length::Batches(usize::MAX));
        let mut measured = scenario.map_or(Measurements::new(self.bench.batch_size), |_| Measurements::of_scenario());
        let mut time_ms = None;
        let mut played = 0;
        while let Some(length) = turns.next(time_ms) {
            self.warm_up_for(length / WARM_UP_SHARE, WARM_UP_RUNS)?;
            time_ms = Some(match scenario {
                Some((traffic, set)) => {
                    // Rivals get the same arrivals as each other, and new ones in each turn.
                    let traffic = Traffic { duration: length, seed: traffic.seed.wrapping_add(played), ..traffic };
                    self.play_turn(&mut measured, traffic, set, &mut observe)?
                }
                None => self.cycle_for(length, &mut measured, &schedule, &mut observe)?,
            });
            played += 1;
        }
        Ok(measured)
    }

    /// Returns the median predict time.
    fn cycle_for(
        &mut self,
        length: Duration,
        measured: &mut Measurements,
        schedule: &Mutex<Schedule>,
        mut observe: impl FnMut(&Batch) -> Result<(), Error> + Send,
    ) -> Result<f64, Error> {
        let clock = self.bench.clock;
        let end = clock.now() + length;
        let mut is_first = true;
        let mut times = Vec::new();
        let goes_on = &mut || std::mem::take(&mut is_first) || clock.now() < end;
        self.extend(measured, Demand::Batches { schedule, goes_on }, |batch| {
            times.push(milliseconds(batch.sample.predict));
            observe(batch)
        })?;
        Ok(median(&times))
    }

    /// Returns the median latency, or an image's share of the wall time where there is no latency.
    fn play_turn(
        &mut self,
        measured: &mut Measurements,
        traffic: Traffic,
        set: &SampleSet,
        observe: impl FnMut(&Batch) -> Result<(), Error> + Send,
    ) -> Result<f64, Error> {
        let earlier_queries = measured.queries.latency.count();
        let earlier_images = measured.samples.images();
        let earlier_wall = measured.wall;
        self.extend(measured, Demand::Queries { traffic, set, stop: &AtomicBool::new(false) }, observe)?;
        let per_image =
            milliseconds(measured.wall - earlier_wall) / (measured.samples.images() - earlier_images) as f64;
        Ok(measured.queries.latency.median_ms_after(earlier_queries).unwrap_or(per_image))
    }
}
