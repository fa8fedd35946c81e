//! The timed part of a run: the closed loop, a scenario or a search, with the machine watched meanwhile.

#[cfg(test)]
mod tests;

use std::time::Duration;

use icbench_record::ScenarioResult;
use icbench_record::stats::milliseconds;

use crate::Error;
use crate::host::{Contention, Watch};
use crate::measure::{Batch, Clock, Length, Measurements, SampleSet, Session, Traffic, Turns};
use crate::monitor::{Event, Monitor};
use crate::scenario::{Rules, Search, judge};
use crate::sensors::{Readings, Sensors};

/// A search first runs without a pause for this long, or for so many batches on each stream, to find the capacity.
const PROBE_TIME: Duration = Duration::from_millis(300);
const PROBE_BATCHES: usize = 5;

/// One loop, and what was seen of the machine during it.
pub struct Timed {
    pub measured: Measurements,
    pub contention: Contention,
    pub readings: Readings,
    pub scenario: Option<ScenarioResult>,
}

/// Is shown every batch, outside the timers.
pub type Observer<'a> = dyn FnMut(&Batch) + Send + 'a;

pub struct Timer<'a, 's> {
    pub session: &'a mut Session<'s>,
    pub sensors: &'a Sensors,
    pub clock: &'a dyn Clock,
    pub monitor: &'a Monitor,
    /// How many the run keeps busy.
    pub threads: usize,
    pub observe: &'a mut Observer<'a>,
}

impl Timer<'_, '_> {
    /// One pass over the images takes `pass` batches.
    pub fn closed_loop(&mut self, length: Length, pass: usize) -> Result<Timed, Error> {
        let stop = &self.monitor.stop;
        let share_done = |batches: usize, _, elapsed: Duration| match length {
            Length::Batches(count) => batches as f64 / count as f64,
            Length::Passes(duration) => (batches as f64 / pass as f64).min(elapsed.div_duration_f64(duration)).min(1.0),
        };
        self.watch(share_done, |session, observe| session.measure(length, stop, infallible(observe)))
    }

    pub fn in_turns(
        &mut self,
        turns: &mut dyn Turns,
        scenario: Option<(Rules<'_>, &SampleSet)>,
    ) -> Result<Timed, Error> {
        let played = scenario.map(|(rules, set)| (rules.turn(), set));
        let timed =
            self.watch(|_, _, _| 0.0, |session, observe| session.measure_in_turns(turns, played, infallible(observe)))?;
        let judged = |(rules, set): (Rules<'_>, &SampleSet)| judge(&rules, rules.settings.rate, &timed.measured, set);
        Ok(Timed { scenario: scenario.map(judged), ..timed })
    }

    /// Plays the scenario, or searches for its rate. The images of `set` that no query drew are then classified too.
    pub fn scenario(&mut self, rules: Rules<'_>, set: &SampleSet) -> Result<Timed, Error> {
        let mut timed = match rules.settings.latency_bound {
            Some(bound) if rules.settings.searches_for_rate() => self.search(rules, set, bound),
            _ => self.play(rules, set, rules.settings.rate),
        }?;
        timed.measured.interrupted |= self.session.classify_undrawn(set, &self.monitor.stop, &mut *self.observe)?;
        Ok(timed)
    }

    fn search(&mut self, rules: Rules<'_>, set: &SampleSet, bound: Duration) -> Result<Timed, Error> {
        let least_queries = PROBE_BATCHES * rules.batch_size * rules.settings.streams;
        let probe = Traffic { duration: PROBE_TIME, least_queries, ..rules.traffic(None) };
        let probe = self.session.play(probe, set, &self.monitor.stop, infallible(&mut *self.observe))?;
        let mut search = Search::new(probe.samples.images() as f64 / probe.wall.as_secs_f64(), milliseconds(bound));

        let mut attempt = |search: &mut Search, rate| {
            self.monitor.tell(Event::Rate { rate });
            let timed = self.play(rules, set, Some(rate))?;
            let whole = timed.scenario.as_ref().filter(|_| !timed.measured.interrupted);
            let is_best = whole.is_some_and(|result| search.add(rate, result, &timed.measured));
            Ok::<_, Error>((timed, is_best))
        };
        let first_rate = search.first_rate();
        let (mut best, _) = attempt(&mut search, first_rate)?;
        while let Some(rate) = search.next_rate().filter(|_| !best.measured.interrupted) {
            match attempt(&mut search, rate)? {
                (timed, true) => best = timed,
                (timed, false) => best.measured.interrupted = timed.measured.interrupted,
            }
        }
        match &mut best.scenario {
            Some(result) if best.measured.interrupted => search.abandon(result),
            Some(result) => search.conclude(result),
            None => {}
        }
        Ok(best)
    }

    fn play(&mut self, rules: Rules<'_>, set: &SampleSet, rate: Option<f64>) -> Result<Timed, Error> {
        let stop = &self.monitor.stop;
        let traffic = rules.traffic(rate);
        let share_done = |batches, images, elapsed| traffic.share_done(batches, images, elapsed);
        let timed = self.watch(share_done, |session, observe| session.play(traffic, set, stop, infallible(observe)))?;
        Ok(Timed { scenario: Some(judge(&rules, rate, &timed.measured, set)), ..timed })
    }

    /// Runs `measure` under the sensors. `share_done` gives the progress after so many batches and images, and so long.
    fn watch(
        &mut self,
        share_done: impl Fn(usize, usize, Duration) -> f64 + Sync,
        measure: impl FnOnce(&mut Session<'_>, &mut Observer<'_>) -> Result<Measurements, Error>,
    ) -> Result<Timed, Error> {
        let Self { session, sensors, clock, monitor, threads, observe } = self;
        let watch = Watch::start();
        let start = clock.now();
        let mut batches = 0;
        let mut images = 0;
        let mut observe = |batch: &Batch| {
            observe(batch);
            batches += 1;
            images += batch.images.len();
            monitor.tell(Event::Measured { share: share_done(batches, images, clock.now() - start) });
        };
        let (measured, recording) = sensors.watch(*clock, || measure(session, &mut observe))?;
        let measured = measured?;
        let readings = recording.readings(measured.samples.images());
        Ok(Timed { measured, contention: watch.finish(*threads), readings, scenario: None })
    }
}

fn infallible<'a>(observe: &'a mut (dyn FnMut(&Batch) + Send + '_)) -> impl FnMut(&Batch) -> Result<(), Error> + Send {
    |batch| {
        observe(batch);
        Ok(())
    }
}
