//! An open device: its buffers, its submissions, and its failures as errors.

mod cache;
mod capabilities;
mod counter;
mod dispatch;
mod pipelines;
mod timeline;
#[cfg_attr(not(any(windows, target_os = "linux")), path = "device/no_vulkan.rs")]
mod vulkan;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, mpsc};
use std::time::{Duration, Instant};

use icbench_engine::{DeviceInfo, DeviceKind, EngineError};
use wgpu::BufferUsages;
use wgpu::wgt::PollType;

pub use self::capabilities::{Capabilities, Disabled, MATRIX_SIDE, MATRIX_SUBGROUP, MatrixUnit, WITHOUT_VARIABLE};
use self::counter::TimestampCounter;
pub use self::dispatch::Dispatch;
use self::pipelines::Pipelines;
pub use self::pipelines::Shader;
pub use self::timeline::Timeline;
pub use self::vulkan::{Pinned, Replay, instance};
use crate::adapter;
use crate::kernel::fragments;
use crate::options::GpuOptions;

/// How long a wait spins before it sleeps. Waking from sleep costs more than a small network takes.
const SPIN_TIME: Duration = Duration::from_millis(10);

/// How long it then sleeps at a time.
const POLL_INTERVAL: Duration = Duration::from_millis(1);

/// The oldest Vulkan that is called directly.
const MIN_VULKAN: (u32, u32) = (1, 2);

/// Buffers are padded to this, so that a kernel may move whole vectors.
const BUFFER_PADDING: u64 = 16;

pub struct Gpu {
    pub device: wgpu::Device,
    pub info: DeviceInfo,
    pub caps: Capabilities,
    pub pipelines: Pipelines,
    programs: Option<vulkan::Programs>,
    /// Replays submit without wgpu, so its own lock does not cover them.
    queue: Mutex<wgpu::Queue>,
    counter: TimestampCounter,
    timeout: Duration,
    /// The first device loss, timeout or uncaptured error. Every later call fails with it.
    fault: Arc<OnceLock<String>>,
}

/// Work that has been submitted.
pub struct Pending {
    done: Arc<AtomicBool>,
    start: Instant,
}

impl Gpu {
    pub fn open(options: &GpuOptions) -> Result<Self, EngineError> {
        let variable = || std::env::var_os(WITHOUT_VARIABLE).unwrap_or_default().to_string_lossy().into_owned();
        let disabled = Disabled::parse(&options.without.clone().unwrap_or_else(variable))?;
        let adapter = adapter::select(options.device.as_deref())?;
        let info = adapter::device_info(&adapter);
        let mut caps = if options.baseline {
            Capabilities::baseline(info.kind == DeviceKind::Software)
        } else {
            Capabilities::of(&adapter, &disabled)
        };
        if options.emulate_matrices && caps.has(wgpu::Features::SHADER_F16 | wgpu::Features::SUBGROUP) {
            caps.matrices = Some(MatrixUnit::Emulated);
        }
        let descriptor = wgpu::DeviceDescriptor {
            required_features: caps.features,
            required_limits: caps.limits.clone(),
            // SAFETY: the one experimental feature, cooperative matrices, is used only with sizes the adapter lists.
            experimental_features: unsafe { wgpu::ExperimentalFeatures::enabled() },
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        };
        let opened = match caps.unchecked && vulkan::version(&adapter) >= Some(MIN_VULKAN) {
            true => vulkan::open(&adapter, &descriptor),
            false => pollster::block_on(adapter.request_device(&descriptor)).map_err(|error| error.to_string()),
        };
        let (device, queue) =
            opened.map_err(|error| EngineError::Device(format!("{} could not be opened: {error}", info.name)))?;

        let fault = Arc::new(OnceLock::new());
        let on_loss = fault.clone();
        let on_error = fault.clone();
        device.set_device_lost_callback(move |reason, message| {
            on_loss.get_or_init(|| format!("was lost ({reason:?}) {message}").trim_end().to_owned());
        });
        device.on_uncaptured_error(Arc::new(move |error: wgpu::Error| {
            on_error.get_or_init(|| format!("failed: {error}"));
        }));
        let folder = options.pipeline_cache.as_deref();
        let checked = !caps.unchecked;
        let pipelines = Pipelines::new(&device, folder, checked);
        let timeout = Duration::from_secs(if info.kind == DeviceKind::Software { 1800 } else { 60 });
        let mut gpu = Self {
            programs: caps.replay.then(|| vulkan::Programs::new(&adapter, &device, folder, checked)).flatten(),
            counter: TimestampCounter {
                nanoseconds_per_tick: f64::from(queue.get_timestamp_period()),
                valid_bits: vulkan::timestamp_bits(&adapter).unwrap_or(u64::BITS),
            },
            queue: Mutex::new(queue),
            timeout: options.timeout.unwrap_or(timeout),
            device,
            info,
            caps,
            pipelines,
            fault,
        };
        // A failure of the device shows in the next call.
        if gpu.caps.matrices.is_some() && !fragments::have_known_layout(&gpu).unwrap_or(false) {
            gpu.caps.matrices = None;
        }
        // Results and tuning files hold the driver, and both depend on the features.
        gpu.info.driver = gpu.info.driver.map(|driver| format!("{driver} [{}]", gpu.caps.names().join(" ")));
        Ok(gpu)
    }

    /// Fails if the device has been lost or has reported an error.
    pub fn check(&self) -> Result<(), EngineError> {
        self.fault.get().map_or(Ok(()), |fault| Err(EngineError::Device(format!("the GPU {} {fault}", self.info.name))))
    }

    /// Compiles all that a stream needs to run `shaders`. A failure is reported when the stream is made.
    pub fn compile_for_streams(&self, shaders: &[&Shader]) {
        self.pipelines.compile_all(shaders, None);
        let accepted: Vec<_> = shaders.iter().copied().filter(|shader| self.pipelines.get(shader).is_ok()).collect();
        self.programs.iter().for_each(|programs| programs.compile_all(&accepted));
    }

    /// Keeps what has been compiled for the next run.
    pub fn save_pipelines(&self) -> Result<(), String> {
        self.pipelines.save().and(self.programs.as_ref().map_or(Ok(()), vulkan::Programs::save))
    }

    /// A zeroed buffer of at least `bytes`.
    pub fn buffer(&self, bytes: u64, usage: BufferUsages) -> Result<wgpu::Buffer, EngineError> {
        let size = padded(bytes);
        let descriptor = wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
        let made = with_error_scope(&self.device, || self.device.create_buffer(&descriptor));
        self.check()?;
        made.map_err(|cause| self.out_of_memory(size, &cause))
    }

    /// Device memory for kernels.
    pub fn storage(&self, bytes: u64) -> Result<wgpu::Buffer, EngineError> {
        self.buffer(bytes, BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST)
    }

    /// Device memory that holds `bytes`.
    pub fn storage_with(&self, bytes: &[u8]) -> Result<wgpu::Buffer, EngineError> {
        let buffer = self.storage(bytes.len() as u64)?;
        let mut padded = bytes.to_vec();
        padded.resize(buffer.size() as usize, 0);
        with_error_scope(&self.device, || self.with_queue(|queue| queue.write_buffer(&buffer, 0, &padded)))
            .map_err(|cause| self.out_of_memory(buffer.size(), &cause))?;
        Ok(buffer)
    }

    /// Host memory that kernels can use, or `None` where the device offers none of that size.
    pub fn pinned(&self, bytes: u64) -> Option<Pinned> {
        let size = padded(bytes);
        let offered = self.caps.pinned && size <= self.caps.limits.max_buffer_size;
        offered.then(|| Pinned::new(&self.device, size))?
    }

    pub fn encoder(&self) -> wgpu::CommandEncoder {
        self.device.create_command_encoder(&wgpu::CommandEncoderDescriptor::default())
    }

    pub fn submit(&self, commands: wgpu::CommandBuffer) -> Pending {
        let pending = Pending { done: Arc::default(), start: Instant::now() };
        let done = pending.done.clone();
        commands.on_submitted_work_done(move || done.store(true, Ordering::Release));
        self.with_queue(|queue| queue.submit([commands]));
        pending
    }

    /// Returns when the work is done, or fails when the device is lost or takes too long.
    pub fn wait(&self, pending: &Pending) -> Result<(), EngineError> {
        self.poll_until(pending.start, || pending.done.load(Ordering::Acquire))
    }

    pub fn run(&self, encoder: wgpu::CommandEncoder) -> Result<(), EngineError> {
        self.wait(&self.submit(encoder.finish()))
    }

    /// Maps a buffer that no submitted work still needs.
    pub fn map(&self, buffer: &wgpu::Buffer, mode: wgpu::MapMode) -> Result<(), EngineError> {
        let (sender, receiver) = mpsc::channel();
        buffer.map_async(mode, .., move |result| drop(sender.send(result)));
        let mut outcome = Ok(());
        self.poll_until(Instant::now(), || receiver.try_recv().map(|result| outcome = result).is_ok())?;
        outcome.map_err(|error| self.fail(format!("could not map a buffer: {error}")))
    }

    /// Copies the start of a `MAP_READ` buffer to `bytes`.
    pub fn read_mapped(&self, buffer: &wgpu::Buffer, bytes: &mut [u8]) -> Result<(), EngineError> {
        self.map(buffer, wgpu::MapMode::Read)?;
        let view = buffer.get_mapped_range(..).map_err(|error| self.fail(format!("lost a mapping: {error}")))?;
        bytes.copy_from_slice(&view[..bytes.len()]);
        drop(view);
        buffer.unmap();
        Ok(())
    }

    /// Copies `bytes` to the start of a `MAP_WRITE` buffer.
    pub fn write_mapped(&self, buffer: &wgpu::Buffer, bytes: &[u8]) -> Result<(), EngineError> {
        self.map(buffer, wgpu::MapMode::Write)?;
        let mut view =
            buffer.get_mapped_range_mut(..).map_err(|error| self.fail(format!("lost a mapping: {error}")))?;
        view.slice(..bytes.len()).copy_from_slice(bytes);
        drop(view);
        buffer.unmap();
        Ok(())
    }

    /// Copies the start of a device buffer to `bytes`, in a submission of its own.
    pub fn download(&self, buffer: &wgpu::Buffer, bytes: &mut [u8]) -> Result<(), EngineError> {
        let staging = self.buffer(bytes.len() as u64, BufferUsages::MAP_READ | BufferUsages::COPY_DST)?;
        let mut encoder = self.encoder();
        encoder.copy_buffer_to_buffer(buffer, 0, &staging, 0, staging.size());
        self.run(encoder)?;
        self.read_mapped(&staging, bytes)
    }

    fn with_queue<T>(&self, job: impl FnOnce(&wgpu::Queue) -> T) -> T {
        job(&self.queue.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Polls the device, which runs wgpu's callbacks, until `done`.
    fn poll_until(&self, start: Instant, mut done: impl FnMut() -> bool) -> Result<(), EngineError> {
        // `wgpu::Device::poll` panics on a lost device, where this one returns the error.
        let core = self.device.as_core().ok_or_else(|| self.fail("is not a native device".into()))?;
        self.wait_until(start, |may_sleep| {
            let sleep = PollType::Wait { submission_index: None, timeout: Some(POLL_INTERVAL) };
            match core.poll(if may_sleep { sleep } else { PollType::Poll }) {
                Err(error) if error.to_poll_error().is_none() => Err(self.fail(format!("was lost: {error}"))),
                _ => Ok(done()),
            }
        })
    }

    /// Asks `is_done` until it is, and tells it whether it may sleep for a [`POLL_INTERVAL`].
    fn wait_until(
        &self,
        start: Instant,
        mut is_done: impl FnMut(bool) -> Result<bool, EngineError>,
    ) -> Result<(), EngineError> {
        // A software adapter needs the core that a spin would take.
        let spin = if self.caps.software { Duration::ZERO } else { SPIN_TIME };
        while !is_done(start.elapsed() >= spin)? {
            self.check()?;
            if start.elapsed() >= self.timeout {
                return Err(self.fail(format!("did not finish its work within {:?}", self.timeout)));
            }
        }
        self.check()
    }

    fn refusal(&self, cause: &str) -> EngineError {
        EngineError::Device(format!("the GPU {} refused a kernel: {cause}", self.info.name))
    }

    /// Marks the device as failed, unless it is already, and returns the first cause.
    fn fail(&self, fault: String) -> EngineError {
        EngineError::Device(format!("the GPU {} {}", self.info.name, self.fault.get_or_init(|| fault)))
    }

    fn out_of_memory(&self, bytes: u64, cause: &str) -> EngineError {
        let name = &self.info.name;
        let size = bytes.div_ceil(1 << 20);
        EngineError::Memory(format!("the GPU {name} has no room for {size} MiB more; try a smaller batch ({cause})"))
    }

    /// Destroys the device, as a driver reset would.
    pub fn lose(&self) {
        self.fail("was lost (destroyed)".into());
        self.device.destroy();
    }
}

/// Makes what has been written to `pinned` visible to the host once the submission ends.
pub fn make_host_visible(encoder: &mut wgpu::CommandEncoder, pinned: &Pinned) {
    let transition = wgpu::BufferTransition { buffer: pinned.buffer(), state: wgpu::BufferUses::MAP_READ };
    encoder.transition_resources([transition].into_iter(), [].into_iter());
}

/// The size of a buffer for `bytes`. It is never zero, though a tensor may be empty.
fn padded(bytes: u64) -> u64 {
    bytes.max(1).next_multiple_of(BUFFER_PADDING)
}

/// Runs `make`, and returns the error that it raises on this thread instead of marking the device as failed.
fn with_error_scope<T>(device: &wgpu::Device, make: impl FnOnce() -> T) -> Result<T, String> {
    use wgpu::ErrorFilter::{Internal, OutOfMemory, Validation};
    let scopes = [Validation, Internal, OutOfMemory].map(|filter| device.push_error_scope(filter));
    let made = make();
    let errors: Vec<_> = scopes.into_iter().rev().filter_map(|scope| pollster::block_on(scope.pop())).collect();
    errors.first().map_or(Ok(made), |error| Err(error.to_string().trim().to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs a GPU adapter"]
    fn memory_that_cannot_be_had_is_an_error_that_harms_nothing_needs_gpu() {
        let gpu = Gpu::open(&GpuOptions { device: Some("0".into()), ..GpuOptions::default() }).unwrap();
        let error = gpu.storage(1 << 50).unwrap_err();
        assert!(matches!(&error, EngineError::Memory(cause) if cause.contains("try a smaller batch")), "{error}");
        let mut bytes = [0; 3];
        gpu.download(&gpu.storage_with(&[1, 2, 3]).unwrap(), &mut bytes).unwrap();
        assert_eq!(bytes, [1, 2, 3]);
    }
}
