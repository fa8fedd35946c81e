//! One benchmark, from settings to result.

mod describe;
#[cfg(test)]
mod tests;
mod timed;

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use chrono::{SubsecRound, Utc};
use icbench_dataset::Classes;
use icbench_engine::{Backend, DeviceInfo, DeviceKind};

use self::timed::{Timed, Timer};
use crate::feed::{Classifier, Feed, Settled, settle};
use crate::host::{self, Pinned};
use crate::measure::{Batch, BatchSource, Clock, Measurements, SampleSet, Session, Turns};
use crate::model::Model;
use crate::monitor::{Event, Monitor, Stage};
use crate::plan::Plan;
use crate::scenario::Rules;
use crate::scoring::{self, Answers, Readout};
use crate::sensors::{Sensors, or_reason};
use crate::settings::{Scenario, SensorChoice};
use crate::source::Source;
use crate::timing::{self, Prelude};
use crate::trace::{self, Span};
use crate::verify::{Check, low_agreement, verify, widening};
use crate::{Error, ErrorKind, Settings, backend, profile};
use icbench_io::{check_writable, refuse_overwrite, write_file};
use icbench_record::{
    self as record, Condition, Destination, Prediction, Record, Status, Verdict, Warning, WeightsKind,
};

/// A result, and what a summary needs besides.
#[derive(Debug)]
pub struct Outcome {
    pub record: Record,
    pub classes: Classes,
}

/// Where the settings send the result, checked so that no run ends with nowhere to write.
pub fn destination(settings: &Settings) -> Result<Destination, Error> {
    settings.check()?;
    check_outputs(settings, &Vec::from_iter(settings.sources()))?;
    Ok(Destination::open(settings.output.as_deref())?)
}

/// Runs the benchmark. It writes the trace and the tuning file, and leaves saving the result to the caller.
pub fn execute(settings: &Settings, monitor: &Monitor) -> Result<Outcome, Error> {
    execute_in_turns(settings, monitor, None)
}

/// With `turns`, this repeats a run only to time it beside its rivals. It then tries no other input, checks the
/// answers on one image, does not hash the images, and does not take the rivals for a disturbance.
pub fn execute_in_turns(
    settings: &Settings,
    monitor: &Monitor,
    turns: Option<&mut dyn Turns>,
) -> Result<Outcome, Error> {
    settings.check()?;
    check_outputs(settings, &Vec::from_iter(settings.sources()))?;
    settings.trace.as_deref().map(check_writable).transpose()?;
    // A mistyped path should not have to wait for a download.
    if let Some(path) = settings.dataset.path() {
        fs::metadata(path)
            .map_err(|cause| ErrorKind::Dataset.error(format!("--dataset: cannot read {}: {cause}", path.display())))?;
    }
    if let SensorChoice::Folder(path) = &settings.sensors
        && !["class", "devices"].iter().any(|within| path.join(within).is_dir())
    {
        return Err(Error::Usage(format!(
            "--sensors: {} is neither auto, none nor a folder like /sys",
            path.display()
        )));
    }
    let clock = Instant::now();
    let mut run = Run::new(settings, monitor, &clock);
    run.pinned = settings.pin()?;
    let backend = run.setup(|| backend::open(settings))?;
    run.benchmark(backend.as_ref(), turns)
}

/// Refuses to write the result, the trace or the tuning file over one of `inputs`, or over each other.
fn check_outputs(settings: &Settings, inputs: &[impl AsRef<Path>]) -> Result<(), Error> {
    let tuning_file = settings.tuning_path();
    for (flag, output) in [("--output", &settings.output), ("--trace", &settings.trace)] {
        let inputs = inputs.iter().map(AsRef::as_ref).chain(tuning_file.as_deref());
        output.as_deref().map(|output| refuse_overwrite(flag, output, inputs)).transpose()?;
    }
    Ok(tuning_file.map_or(Ok(()), |file| refuse_overwrite("--tuning-file", &file, inputs))?)
}

/// What the loop runs, and how its answers are read.
struct Workload<'a> {
    plan: &'a Plan,
    source: &'a Source,
    /// A scenario's images.
    set: Option<&'a SampleSet>,
    readout: &'a Readout,
}

/// A benchmark in progress.
struct Run<'a> {
    settings: &'a Settings,
    monitor: &'a Monitor,
    clock: &'a dyn Clock,
    started_at: chrono::DateTime<Utc>,
    prelude: Prelude,
    stages: Vec<Span>,
    warnings: Vec<Warning>,
    pinned: Option<Pinned>,
}

impl<'a> Run<'a> {
    fn new(settings: &'a Settings, monitor: &'a Monitor, clock: &'a dyn Clock) -> Self {
        let started_at = Utc::now().trunc_subsecs(3);
        Self {
            settings,
            monitor,
            clock,
            started_at,
            prelude: Prelude::default(),
            stages: vec![],
            warnings: vec![],
            pinned: None,
        }
    }

    fn benchmark(mut self, backend: &dyn Backend, turns: Option<&mut dyn Turns>) -> Result<Outcome, Error> {
        let (settings, monitor, clock) = (self.settings, self.monitor, self.clock);
        let is_alone = turns.is_none();
        self.enter(Stage::Load)?;
        let model = self.setup(|| Model::load(settings, monitor))?;
        check_outputs(settings, &model.files)?;

        self.enter(Stage::Feed)?;
        let start = clock.now();
        let settled = settle(model, settings, is_alone.then_some(monitor))?;
        let input = describe::input(&settled, clock.now() - start);
        let readout = settled.readout(settings);
        let Settled { classifier, dataset, no_accuracy, warnings, .. } = settled;
        let Classifier { model, feed, .. } = &classifier;
        dataset.iter().try_for_each(|dataset| check_outputs(settings, &dataset.files().collect::<Vec<_>>()))?;
        self.warn(warnings);

        let mut plan = self.setup(|| Plan::new(&classifier, settings, backend.prefers_pixels()))?;
        let mut source = Source::open(dataset, feed, &plan, settings)?;
        self.warn(widening::warnings(model, settings).chain(&plan.warnings).cloned());
        self.warn(source.dataset().iter().flat_map(|dataset| dataset.warnings()).map(describe::warning));
        self.warn(describe::conditions(settings, &backend.device()));
        let set = self.load_images(&mut source, feed, &plan)?;

        self.enter(Stage::Prepare)?;
        // The idle power is read before tuning warms the device, and so costs the loop nothing.
        let open_sensors = |device: &DeviceInfo| match is_alone {
            true => Sensors::open(settings, device, clock),
            false => Sensors::none("rivals took turns on the machine"),
        };
        let mut sensors = open_sensors(&backend.device());
        let ready = self.setup(|| plan.prepare(backend, settings, monitor))?;
        plan.options.threads = ready.model.threads().unwrap_or(plan.options.threads);
        let session = self.setup(|| Session::new(ready.model.clone(), &source, clock, settings.streams))?;
        let mut session = session.with_prefetch(settings.prefetch);
        self.prelude.tuning = ready.tuning.elapsed;
        self.prelude.setup = self.prelude.setup.saturating_sub(ready.tuning.elapsed);
        self.warn(ready.warnings.iter().cloned());
        let device = describe::leading_device(backend, ready.model.partitions());
        if device != backend.device() {
            sensors = open_sensors(&device);
        }

        let mut check =
            self.check_and_warm_up(&mut session, backend, &plan, if is_alone { source.image_count() } else { 1 })?;
        let workload = Workload { plan: &plan, source: &source, set: set.as_ref(), readout: &readout };
        let (timed, predictions) = self.measure(&mut session, workload, &sensors, &mut check, turns)?;
        let Timed { measured, contention, readings, mut scenario } = timed;
        check.conclude(|image| source.images().get(image).map_or("a synthetic image", |image| image.name()).into());
        let timing = timing::summarize(self.prelude, &measured, settings.streams);
        self.warn(timing::doubts(&timing, contention).into_iter().filter(|_| is_alone));
        self.warn(describe::skipped(&measured));
        let is_scored = model.weights == WeightsKind::Trained && no_accuracy.is_none();
        let accuracy = scoring::accuracy(&predictions, source.classes()).filter(|_| is_scored);
        self.warn(accuracy.as_ref().and_then(|accuracy| scoring::at_chance(accuracy, source.classes().count())));
        self.warn(
            no_accuracy.iter().map(|cause| Warning::new("no_accuracy", format!("there is no accuracy: {cause}"))),
        );
        let profile = self.profile(&mut session, backend, &plan, &measured)?;
        if is_alone && !measured.interrupted {
            self.warn(low_agreement(&plan, &source, &readout, &predictions)?);
        }
        self.write_trace(&measured, profile.as_ref());

        let (status, error) = status(&check, &measured);
        if let Some(result) = &mut scenario {
            self.warn(describe::shortfall(result).filter(|_| is_alone && error.is_none()));
            let detail = error.as_deref().unwrap_or("it was not stopped, and gave no wrong answer");
            result.require(Condition::new("complete", error.is_none(), detail));
        }
        let (energy, no_energy) = or_reason(readings.energy);
        let config = describe::config(settings, model, feed, &input, &plan);
        let record = Record {
            schema_version: record::SCHEMA_VERSION,
            started_at: self.started_at,
            tool: record::Tool { version: env!("CARGO_PKG_VERSION").into(), commit: None },
            status,
            error,
            key: describe::key(model, feed, &plan, &config, &device),
            tags: settings.tags.clone(),
            host: host::describe(device.isa, contention),
            device: describe::device(&device, ready.model.as_ref()),
            model: describe::model(model, &plan, source.classes(), ready.model.zeroed_weights())?,
            config,
            input: Some(input),
            dataset: describe::dataset(&source, &measured, is_alone),
            tuning: describe::tuning(ready.tuning),
            timing,
            scenario,
            energy,
            no_energy,
            other_energy: readings.other_energy,
            heat: readings.heat,
            verification: check.verification,
            accuracy,
            no_accuracy,
            profile,
            peak_memory_bytes: host::peak_memory(),
            warnings: self.warnings,
            predictions,
            sweep_flags: None,
        };
        Ok(Outcome { record, classes: source.classes().clone() })
    }

    /// The check comes first, because the reference back end leaves the caches and the device's clocks cold.
    fn check_and_warm_up(
        &mut self,
        session: &mut Session<'_>,
        backend: &dyn Backend,
        plan: &Plan,
        images: usize,
    ) -> Result<Check, Error> {
        self.pinned.iter().for_each(Pinned::apply);
        self.enter(Stage::Verify)?;
        let check = verify(session, plan, images)?;
        self.prelude.first_predict = check.first_predict;
        if check.verification.status == Verdict::Unverified {
            self.warn(check.cause.iter().map(|cause| Warning::new("unverified", cause)));
        }
        self.enter(Stage::WarmUp)?;
        self.prelude.warm_up = match backend.device().kind {
            DeviceKind::DiscreteGpu | DeviceKind::IntegratedGpu => session.warm_up_gpu(),
            DeviceKind::Cpu | DeviceKind::Software => session.warm_up(),
        }?;
        Ok(check)
    }

    /// Loads a scenario's images, or else fills any image cache.
    fn load_images(&mut self, source: &mut Source, feed: &Feed, plan: &Plan) -> Result<Option<SampleSet>, Error> {
        let Self { settings, monitor, .. } = *self;
        if settings.scenario != Scenario::Closed {
            self.enter(Stage::Cache)?;
            return SampleSet::load(source, plan.format.image_bytes(), settings.with_load, monitor).map(Some);
        }
        if let Some(folder) = settings.image_cache.as_deref().filter(|_| source.dataset().is_some()) {
            self.enter(Stage::Cache)?;
            self.warn(source.cache_in(folder, feed, plan, settings, monitor)?);
        }
        Ok(None)
    }

    fn measure(
        &mut self,
        session: &mut Session<'_>,
        workload: Workload<'_>,
        sensors: &Sensors,
        check: &mut Check,
        turns: Option<&mut dyn Turns>,
    ) -> Result<(Timed, Vec<Prediction>), Error> {
        self.enter(Stage::Measure)?;
        let Self { settings, monitor, clock, .. } = *self;
        let Workload { plan, source, set, readout } = workload;
        let mut answers = Answers::new(source.image_count(), readout);
        let observe = &mut |batch: &Batch| {
            answers.add(batch);
            check.watch(batch, plan);
        };
        let threads = plan.options.threads * settings.streams;
        let mut timer = Timer { session, sensors, clock, monitor, threads, observe };
        let rules = Rules { settings, batch_size: plan.batch_size, dataset_size: source.image_count() };
        let timed = match (turns, set) {
            (Some(turns), set) => timer.in_turns(turns, set.map(|set| (rules, set))),
            (None, Some(set)) => timer.scenario(rules, set),
            (None, None) => timer.closed_loop(settings.length(), source.image_count().div_ceil(plan.batch_size)),
        }?;
        let predictions = answers.into_predictions(source.images().iter().map(|image| (image.name(), image.label())));
        Ok((timed, predictions))
    }

    fn profile(
        &mut self,
        session: &mut Session<'_>,
        backend: &dyn Backend,
        plan: &Plan,
        measured: &Measurements,
    ) -> Result<Option<record::Profile>, Error> {
        if measured.interrupted || !(self.settings.profile || self.settings.trace.is_some()) {
            return Ok(None);
        }
        // A CPU's limits are those of one thread.
        let is_cpu = backend.device().kind == DeviceKind::Cpu;
        let units = if is_cpu { plan.options.threads.min(host::usable_cores()) as f64 } else { 1.0 };
        let limits = backend.measure_limits().map(|limits| profile::scaled(limits, units));
        self.enter(Stage::Profile)?;
        profile::measure(session.first_stream(), limits.as_ref()).map(Some)
    }

    /// A trace that cannot be written costs a warning, and not the result.
    fn write_trace(&mut self, measured: &Measurements, profile: Option<&record::Profile>) {
        let Some(path) = &self.settings.trace else { return };
        self.end_stage();
        let written = write_file(path, |out| trace::write(out, &self.stages, &measured.samples.kept(), profile));
        self.warn(written.err().map(|error| Warning::new("trace_unsaved", error.to_string())));
    }

    /// Counts the time of `work` as setup.
    fn setup<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let start = self.clock.now();
        let result = work();
        self.prelude.setup += self.clock.now() - start;
        result
    }

    fn enter(&mut self, stage: Stage) -> Result<(), Error> {
        if stage < Stage::Verify {
            self.monitor.check_cancelled()?;
        }
        let now = self.end_stage();
        self.stages.push(Span { name: stage.name(), start: now, end: now });
        self.monitor.tell(Event::Stage(stage));
        Ok(())
    }

    fn end_stage(&mut self) -> Duration {
        let now = self.clock.now();
        if let Some(stage) = self.stages.last_mut() {
            stage.end = now;
        }
        now
    }

    fn warn(&mut self, warnings: impl IntoIterator<Item = Warning>) {
        for warning in warnings {
            self.monitor.tell(Event::Warning(&warning));
            self.warnings.push(warning);
        }
    }
}

fn status(check: &Check, measured: &Measurements) -> (Status, Option<String>) {
    if check.verification.status == Verdict::Failed {
        (Status::Failed, check.cause.clone())
    } else if measured.interrupted {
        (Status::Incomplete, Some(format!("interrupted after {} batches", measured.samples.count())))
    } else {
        (Status::Complete, None)
    }
}
