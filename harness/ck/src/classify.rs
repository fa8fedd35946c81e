//! The program `ck-classify`: icbench's session loop behind CK's variables, report and files.

use std::process::ExitCode;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use anyhow::{Context, anyhow, bail, ensure};
use clap::Parser;
use icbench_dataset::{ChannelOrder, Normalize};
use icbench_engine::{Backend, DeviceKind};
use icbench_graph::DType;
use icbench_io::text::general;
use icbench_io::{check_writable, write_file};
use icbench_record::{Verdict, Warning};
use icbench_session::host::Pinned;
use icbench_session::{
    Batch, Classifier, ErrorKind, Length, Model, Monitor, Origin, Plan, Sample, Session, backend, verify,
};

use super::inputs::Inputs;
use super::job::Job;
use super::raw_images::RawFiles;
use super::timer_file::{self, Sensors};
use super::{CLASSES, files, score_file, variables, warn};
use icbench_io::console;

const FAILURE: u8 = 255;
const TIMER_FILE_FAILURE: u8 = 1;
/// In silent mode, only every so many batches are announced.
const SILENT_STRIDE: usize = 10;

const HELP: &str = "\
MobileNet v1 from a folder of .npy weights needs all of:
  RUN_OPT_GRAPH_FILE  RUN_OPT_IMAGE_DIR  RUN_OPT_IMAGE_LIST  RUN_OPT_RESULT_DIR  RUN_OPT_BATCH_COUNT
  RUN_OPT_BATCH_SIZE  RUN_OPT_IMAGE_SIZE  RUN_OPT_NORMALIZE_DATA  RUN_OPT_SUBTRACT_MEAN  RUN_OPT_SILENT_MODE
  RUN_OPT_RESOLUTION  RUN_OPT_MULTIPLIER  RUN_OPT_DATA_LAYOUT
With CK_ENV_TENSORFLOW_MODEL_TFLITE_FILEPATH instead, it takes the variables of CK's TFLite program.
`icbench ck preprocess` writes the images and either set of variables.

It runs on a real GPU if there is one, else on the CPU. These work as for `icbench run`:
  ICBENCH_BACKEND  ICBENCH_DEVICE  ICBENCH_PRECISION  ICBENCH_FAST_MATH  ICBENCH_THREADS
  ICBENCH_CPUS  ICBENCH_TUNING  ICBENCH_TUNING_FILE

Exit status: 0 success, 1 the timer file cannot be written, 255 any other failure.";

/// CK's image-classification benchmark on icbench's engine. It is driven by environment variables.
#[derive(Parser)]
#[command(name = "ck-classify", version, after_help = HELP)]
struct Arguments;

/// CK's program reports this failure differently from all others.
#[derive(Debug, thiserror::Error)]
#[error("Unable to write the timer file")]
struct TimerFileFailure;

/// The program `ck-classify`.
pub fn main() -> ExitCode {
    let outcome = match Arguments::try_parse() {
        Ok(Arguments) => run(),
        Err(error) if error.use_stderr() => Err(anyhow!("ck-classify takes no arguments; see --help")),
        Err(help) => console::print(&help.to_string()).map_err(Into::into),
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    let message = format!("ERROR: {error:#}\n");
    if error.is::<TimerFileFailure>() && console::print(&message).is_ok() {
        return ExitCode::from(TIMER_FILE_FAILURE);
    }
    console::message(&message);
    ExitCode::from(FAILURE)
}

fn run() -> anyhow::Result<()> {
    let timer_path = timer_file::path();
    let inputs = Inputs::from_environment();
    inputs.keep_from_timer_file(&timer_path)?;
    timer_file::remove(&timer_path).with_context(|| timer_path.display().to_string()).context(TimerFileFailure)?;
    let job = Job::from_environment()?;
    let sensors = Sensors::from_environment()?;
    console::print(&job.heading())?;

    let listed = files::read_list(&job.image_list)?;
    console::print(&format!("Image count in file: {}\n", listed.len()))?;
    let names = files::take_batches(&listed, job.batch_count, job.batch_size)?;
    let images = RawFiles::check(&job.image_dir, names, job.raw)?;
    inputs.keep_from_scores(job.era.name(variables::RESULT_DIR), &job.result_dir, names)?;
    let first_scores = files::score_path(&job.result_dir, &names[0]);
    check_writable(&first_scores)
        .with_context(|| format!("Unable to create result file {}", first_scores.display()))?;
    check_writable(&timer_path).context(TimerFileFailure)?;

    let timers = benchmark(&job, names, images, &sensors)?;
    write_file(&timer_path, |file| file.write_all(timers.as_bytes())).context(TimerFileFailure)
}

/// Classifies the images and writes their scores. Returns the timer file's text.
fn benchmark(job: &Job, names: &[String], images: RawFiles, sensors: &Sensors) -> anyhow::Result<String> {
    let pinned = job.settings.pin()?;
    let backend = choose_backend(job)?;
    let layout = job.layout.as_ref().map(|layout| format!("Data layout: {layout}\n")).unwrap_or_default();
    console::print(&format!("{layout}\nLoading graph...\n{}", job.methods.announcement))?;

    let (first_reading, clock, monitor) = (sensors.read()?, Instant::now(), Monitor::default());
    let plan = plan(job, backend.as_ref(), &monitor)?;
    let source = images.into_source(plan.format)?;
    let ready = plan.prepare(backend.as_ref(), &job.settings, &monitor)?;
    let mut session = Session::new(ready.model, &source, &clock, 1)?;
    let setup = clock.elapsed();
    let readings = sensors.entries(&first_reading, &sensors.read()?, setup);
    pass_on(&ready.warnings);

    pinned.iter().for_each(Pinned::apply);
    let mut check = verify(&mut session, &plan, names.len())?;
    match (check.verification.status, check.cause.take()) {
        (Verdict::Failed, cause) => bail!(cause.unwrap_or_default()),
        (_, cause) => cause.into_iter().for_each(warn),
    }
    session.warm_up()?;

    console::print("\nProcessing batches...\n")?;
    let mut samples = Vec::new();
    let measured = session.measure(Length::Batches(job.batch_count), &AtomicBool::new(false), |batch| {
        samples.push(batch.sample);
        check.watch(batch, &plan);
        let done = report(job, samples.len(), &batch.sample).and_then(|()| save_scores(job, names, batch));
        done.map_err(|cause| ErrorKind::Output.error(format!("{cause:#}")))
    })?;
    check.conclude(|image| names[image].clone());
    if let Some(cause) = check.cause {
        bail!(cause);
    }
    Ok(timer_file::render(setup, measured.wall, &samples, &readings))
}

/// Opens the back end and says which it is. That goes to standard error, since standard output is CK's report.
fn choose_backend(job: &Job) -> anyhow::Result<Box<dyn Backend>> {
    let backend = backend::open(&job.settings)?;
    let device = backend.device();
    console::message(&format!("INFO: Running on the {} back end: {}\n", device.backend, device.name));
    if device.kind == DeviceKind::Software {
        warn("this is a software adapter: its times say nothing about a GPU");
    }
    if job.methods.any_chosen {
        warn(format!("convolution methods have no effect: the {} back end chooses its own kernels", device.backend));
    }
    Ok(backend)
}

fn plan(job: &Job, backend: &dyn Backend, monitor: &Monitor) -> anyhow::Result<Plan> {
    let mut settings = job.settings.clone();
    let asked = settings.multiplier.take();
    let model = Model::load(&settings, monitor)?;
    if let (Some(asked), Origin::BuiltIn(own)) = (asked, &model.origin) {
        let holds = format!("{} holds {} at multiplier {}", settings.weights, own.architecture, own.multiplier);
        ensure!(asked == own.multiplier, "{} is {asked}, but {holds}", variables::MULTIPLIER);
    }
    settings.normalize = Some(match model.graph.inputs().first().map(|&input| model.graph.ty(input).dtype()) {
        Some(DType::F32) if job.raw.normalize => Normalize::Symmetric,
        Some(DType::I8) => Normalize::Minus128,
        _ => Normalize::None,
    });
    settings.channel_order = Some(ChannelOrder::Rgb);
    let classifier = Classifier::stated(model, &settings)?;
    let plan = Plan::new(&classifier, &settings, backend.prefers_pixels() && job.raw.is_plain())?;
    let outputs = plan.outputs;
    ensure!(outputs == CLASSES || outputs == CLASSES + 1, "the model has {outputs} outputs, and CK needs 1000 or 1001");
    pass_on(&classifier.model.warnings);
    pass_on(&plan.warnings);
    Ok(plan)
}

fn pass_on(warnings: &[Warning]) {
    warnings.iter().for_each(|warning| warn(&warning.message));
}

fn report(job: &Job, number: usize, sample: &Sample) -> anyhow::Result<()> {
    let title = format!("\nBatch {number} of {}\n", job.batch_count);
    if job.is_silent {
        return if number.is_multiple_of(SILENT_STRIDE) { Ok(console::print(&title)?) } else { Ok(()) };
    }
    let (load, predict) = (general(sample.load.as_secs_f64()), general(sample.predict.as_secs_f64()));
    Ok(console::print(&format!("{title}Batch loaded in {load} s\nBatch classified in {predict} s\n"))?)
}

fn save_scores(job: &Job, names: &[String], batch: &Batch) -> anyhow::Result<()> {
    // CK takes a uint8 output as a share of 255, whatever its scale.
    let values = match batch.output.ty().dtype() {
        DType::U8 => batch.output.bytes().iter().map(|&byte| f32::from(byte) / 255.0).collect(),
        _ => batch.output.to_real(),
    };
    for (&image, row) in batch.images.iter().zip(values.chunks_exact(values.len() / job.batch_size)) {
        score_file::write(&files::score_path(&job.result_dir, &names[image]), &row[row.len() - CLASSES..])?;
    }
    Ok(())
}
