//! Keeps a discrete GPU's clocks up, and measures its peak rates.
//!
//! Such a card slows to a fraction of its speed while the host compiles, and takes a while to recover. Kernels timed
//! meanwhile would be ranked by when they ran.

use std::cell::{Cell, OnceCell};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use icbench_engine::{DeviceKind, EngineError, Limits, Operand};

use crate::device::{Dispatch, Gpu, Timeline};
use crate::kernel::fragments::{self, SIDE, SUBGROUP};
use crate::kernel::{Access, Builder, Format, View};

const THREADS: usize = 256;
const GROUPS: usize = 2048;
const ROUNDS: usize = 128;

/// About how long one submission keeps the device busy.
const BURST: Duration = Duration::from_millis(8);

/// A card keeps its clocks through a pause as short as this.
const MAX_IDLE: Duration = Duration::from_millis(100);

/// The longest wait for the clocks to come back.
const MAX_WARM_UP: Duration = Duration::from_millis(500);

pub struct Clocks<'a> {
    gpu: &'a Gpu,
    /// Only a discrete GPU is kept busy: an integrated one shares its power budget with the compiling CPU.
    work: OnceCell<Dispatch>,
    fastest: Cell<Duration>,
}

impl<'a> Clocks<'a> {
    /// It does nothing until it is started, so that a run with nothing to tune pays nothing.
    pub fn new(gpu: &'a Gpu) -> Self {
        Self { gpu, work: OnceCell::new(), fastest: Cell::new(BURST) }
    }

    pub fn start(&self) -> Result<(), EngineError> {
        if self.gpu.info.kind == DeviceKind::DiscreteGpu && self.work.get().is_none() {
            let work = dispatch(self.gpu, arithmetic(), GROUPS)?;
            self.fastest.set(best_time(self.gpu, self.work.get_or_init(|| work))?);
        }
        Ok(())
    }

    /// Keeps the device busy while the host does `job`.
    pub fn keep_busy_during<T>(&self, job: impl FnOnce() -> T) -> T {
        let Some(burst) = self.burst() else { return job() };
        let gpu = self.gpu;
        let (job_sender, job_receiver) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            // A failure of the device shows in the job, or in the next call.
            scope.spawn(move || {
                let job_outlasts = |time| job_receiver.recv_timeout(time) == Err(mpsc::RecvTimeoutError::Timeout);
                let mut running = job_outlasts(MAX_IDLE);
                while running {
                    let mut encoder = gpu.encoder();
                    Timeline::untimed().record(&mut encoder, 0, &[&burst]);
                    let pending = gpu.submit(encoder.finish());
                    running = job_outlasts(BURST) & gpu.wait(&pending).is_ok();
                }
            });
            // Dropping the sender when the job ends stops that thread.
            let _job_sender = job_sender;
            job()
        })
    }

    /// Keeps the device busy until it is as fast as it has been.
    pub fn warm_up(&self) -> Result<(), EngineError> {
        let (Some(work), Some(burst)) = (self.work.get(), self.burst()) else { return Ok(()) };
        let start = Instant::now();
        let timeline = Timeline::new(self.gpu, 1)?;
        loop {
            let time = timeline.measure(self.gpu, &[std::slice::from_ref(work)])?[0];
            let recovered = time <= self.fastest.get().mul_f64(1.15);
            // A card that does not recover is throttled, and this is its speed from now on.
            if recovered || start.elapsed() > MAX_WARM_UP {
                self.fastest.set(if recovered { time.min(self.fastest.get()) } else { time });
                return Ok(());
            }
            timeline.measure(self.gpu, &[&burst])?;
        }
    }

    fn burst(&self) -> Option<Vec<Dispatch>> {
        let repeats = (BURST.div_duration_f32(self.fastest.get()) as usize).clamp(1, 100);
        self.work.get().map(|work| vec![work.clone(); repeats])
    }
}

/// The rates of kernels that only multiply and add, one for each type of operand, and of one that only copies.
pub fn limits(gpu: &Gpu) -> Result<Limits, EngineError> {
    let (groups, bytes) = match gpu.caps.software {
        true => (GROUPS / 64, 8 << 20),
        false => (GROUPS * 4, gpu.caps.max_tensor_bytes().min(256 << 20) as usize),
    };
    let copy = Builder::copy(bytes / 4, 0, 0).for_groups(bytes / (16 * THREADS), THREADS);
    let buffers = [gpu.storage(bytes as u64)?, gpu.storage(bytes as u64)?];
    let copy = copy.bind_to(gpu, buffers.iter().map(wgpu::Buffer::as_entire_buffer_binding))?;
    // Each loop, and a thread's multiply-adds in a round of it.
    let mut loops = vec![(Operand::F32, arithmetic(), 64), (Operand::Int8, looping("tuning/packed_dots"), 4 * 64)];
    if gpu.caps.matrices.is_some() {
        let products = fragments::with_fragments(looping("tuning/products"), &gpu.caps).counts([("WIDTH", 1)]);
        loops.push((Operand::F16, products, 8 * SIDE.pow(3) / SUBGROUP));
    }
    let rate = |(operand, builder, per_round)| {
        let time = best_time(gpu, &dispatch(gpu, builder, groups)?)?;
        Ok((operand, (groups * THREADS) as f64 * (ROUNDS * per_round) as f64 / time.as_secs_f64()))
    };
    Ok(Limits {
        macs_per_second: loops.into_iter().map(rate).collect::<Result<_, EngineError>>()?,
        bytes_per_second: 2.0 * bytes as f64 / best_time(gpu, &copy)?.as_secs_f64(),
    })
}

fn arithmetic() -> Builder {
    looping("tuning/arithmetic")
}

fn looping(file: &'static str) -> Builder {
    Builder::new(Format::F32).counts([("ROUNDS", ROUNDS)]).files([file])
}

/// For a kernel that writes a quad for each thread.
fn dispatch(gpu: &Gpu, builder: Builder, groups: usize) -> Result<Dispatch, EngineError> {
    let y = View::given(Format::F32, 4 * groups * THREADS);
    let buffer = gpu.storage(y.bytes() as u64)?;
    builder.write("y", y, Access::Quad).for_groups(groups, THREADS).bind_to(gpu, [buffer.as_entire_buffer_binding()])
}

fn best_time(gpu: &Gpu, dispatch: &Dispatch) -> Result<Duration, EngineError> {
    let times = Timeline::new(gpu, 4)?.measure(gpu, &[std::slice::from_ref(dispatch); 4])?;
    Ok(times.into_iter().min().unwrap_or_default().max(Duration::from_nanos(1)))
}
