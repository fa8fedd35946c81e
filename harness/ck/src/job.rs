//! What the environment asks `ck-classify` to do.

use std::ffi::OsStr;
use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use icbench_engine::DeviceKind;
use icbench_io::text::general;
use icbench_session::settings::{Architecture, BackendChoice, FLAGS, Flag, ModelChoice, Weights};
use icbench_session::{Error, Settings, backend, settings};

use super::raw_images::{Mean, RawFormat};
use super::tuning::{Methods, TunerChoice};
use super::variables::*;
use super::{CLASSES, warn};

/// The settings of `icbench run` that CK has no name for. Their `ICBENCH_*` variables apply.
const OWN_SETTINGS: [&str; 8] =
    ["backend", "device", "precision", "fast-math", "threads", "cpus", "tuning", "tuning-file"];

pub struct Job {
    pub era: Era,
    pub model: PathBuf,
    pub image_dir: PathBuf,
    pub image_list: PathBuf,
    pub result_dir: PathBuf,
    pub batch_count: usize,
    pub batch_size: usize,
    pub raw: RawFormat,
    pub is_silent: bool,
    pub layout: Option<String>,
    pub tuner: TunerChoice,
    pub methods: Methods,
    pub settings: Settings,
}

impl Job {
    /// Reads the variables in the order of CK's program, so that the same one is reported missing.
    pub fn from_environment() -> anyhow::Result<Self> {
        let era = Era::of_environment();
        if let (None, Some(frozen)) = (find(&MODEL), get("CK_ENV_TENSORFLOW_MODEL_TF_FROZEN_FILEPATH")) {
            bail!(
                "{} names a frozen TensorFlow graph, which cannot be read; give a .tflite file in {}",
                frozen.name,
                MODEL[1]
            );
        }
        if era == Era::RunOpt && get(MODEL[1]).is_some() {
            warn(format!("{} has no effect, since {} is set too", MODEL[1], MODEL[0]));
        }
        let mut job = Self {
            era,
            model: era.require(MODEL)?.path(),
            image_dir: era.require(IMAGE_DIR)?.path(),
            image_list: era.require(IMAGE_LIST)?.path(),
            result_dir: era.require(RESULT_DIR)?.path(),
            batch_count: era.require(BATCH_COUNT)?.whole(COUNTS)?,
            batch_size: era.require(BATCH_SIZE)?.whole(COUNTS)?,
            raw: raw_format(era)?,
            is_silent: era.require(SILENT)?.switch()?,
            layout: None,
            tuner: TunerChoice::from_environment(era),
            methods: Methods::default(),
            settings: Settings::default(),
        };
        match era {
            Era::RunOpt => job.choose_mobilenet()?,
            Era::Tflite => job.choose_file()?,
        }
        job.settings.batch_size = Some(job.batch_size);
        job.settings.tuning = job.tuner.level.unwrap_or(job.settings.tuning);
        job.apply_own_variables()?;
        Ok(job)
    }

    fn choose_mobilenet(&mut self) -> anyhow::Result<()> {
        let resolution = require(RESOLUTION)?;
        self.set("resolution", &resolution)?;
        self.set("multiplier", &require(MULTIPLIER)?)?;
        let layout = require(LAYOUT)?;
        self.set("layout", &layout)?;
        self.layout = Some(layout.text().to_ascii_uppercase());
        self.methods = Methods::from_environment()?;

        let (side, resolution) = (self.raw.side, resolution.whole(SIDES)?);
        ensure!(side == resolution, "{} is {side} but {RESOLUTION} is {resolution}; they must be equal", IMAGE_SIZE[0]);
        ensure!(self.model.is_dir(), "{} is {}, which is not a folder of weights", MODEL[0], self.model.display());
        self.settings.model = Some(ModelChoice::BuiltIn(Architecture::MobileNetV1));
        self.settings.weights = Weights::Folder(std::path::absolute(&self.model)?);
        Ok(())
    }

    fn choose_file(&mut self) -> anyhow::Result<()> {
        // CK demands these. The file itself says which tensors are its input and its output.
        LAYER_NAMES.into_iter().try_for_each(|name| require(name).map(drop))?;
        if let Some(threads) = get("CK_HOST_CPU_NUMBER_OF_PROCESSORS") {
            self.set("threads", &threads)?;
        }
        self.settings.set("model", std::path::absolute(&self.model)?).context(MODEL[1])?;
        Ok(())
    }

    fn set(&mut self, setting: &str, variable: &Variable) -> Result<(), Error> {
        let flag = Flag::of_key(setting).expect("it is a setting");
        let applied = flag.apply(&mut self.settings, OsStr::new(&variable.text()));
        applied.map_err(|cause| Error::Usage(format!("{}: {cause}", variable.name)))
    }

    fn apply_own_variables(&mut self) -> Result<(), Error> {
        let has_gpu = || backend::adapters().iter().flatten().any(|adapter| adapter.info.kind != DeviceKind::Software);
        if get("ICBENCH_BACKEND").is_none() && (get("ICBENCH_DEVICE").is_some() || has_gpu()) {
            self.settings.backend = BackendChoice::Gpu;
        }
        for flag in FLAGS {
            let variable = flag.variable();
            let Some(value) = settings::variable(&variable) else { continue };
            if OWN_SETTINGS.contains(&flag.name) || (flag.name == "layout" && self.era == Era::Tflite) {
                flag.apply(&mut self.settings, &value).map_err(|cause| Error::Usage(format!("{variable}: {cause}")))?;
            } else {
                warn(format!("{variable} has no effect on ck-classify"));
            }
        }
        Ok(())
    }

    /// The lines with which CK's program opens its report.
    pub fn heading(&self) -> String {
        let kernels = get("CK_ENV_LIB_ARMCL_CL_KERNELS").map(|kernels| ("Kernel path", kernels.text()));
        let settings = [
            ("Graph file", self.model.display().to_string()),
            ("Image dir", self.image_dir.display().to_string()),
            ("Image list", self.image_list.display().to_string()),
            ("Image size", self.raw.side.to_string()),
            ("Image channels", 3.to_string()),
            ("Prediction classes", CLASSES.to_string()),
            ("Result dir", self.result_dir.display().to_string()),
            ("Batch count", self.batch_count.to_string()),
            ("Batch size", self.batch_size.to_string()),
            ("Normalize", u8::from(self.raw.normalize).to_string()),
            ("Subtract mean", u8::from(self.raw.mean != Mean::Keep).to_string()),
        ];
        let means = match self.raw.mean {
            Mean::Given(means) => {
                Some(("Per-channel means to subtract", means.map(|mean| general(mean.into())).join(", ")))
            }
            _ => None,
        };
        let lines =
            kernels.into_iter().chain(settings).chain(means).map(|(label, value)| format!("{label}: {value}\n"));
        self.tuner.announcement.clone() + &lines.collect::<String>()
    }
}

fn raw_format(era: Era) -> Result<RawFormat, Error> {
    let later = |name| get(name).filter(|_| era == Era::Tflite);
    let side = era.require(IMAGE_SIZE)?.whole(SIDES)?;
    let normalize = era.require(NORMALIZE)?.switch()?;
    let mean = match (era.require(SUBTRACT_MEAN)?.switch()?, later("ML_MODEL_GIVEN_CHANNEL_MEANS")) {
        (false, _) => Mean::Keep,
        (true, None) => Mean::OfImage,
        (true, Some(means)) => Mean::Given(channel_means(&means)?),
    };
    let holds_floats = later(RAW_TYPE).map(|name| name.choice(&["uint8", "float32"])).transpose()? == Some(1);
    Ok(RawFormat { side, holds_floats, normalize, mean })
}

fn channel_means(variable: &Variable) -> Result<[f32; 3], Error> {
    let text = variable.text();
    let words = text.split([' ', '\t', ',']).filter(|word| !word.is_empty());
    let means: Option<Vec<f32>> = words.map(|word| word.parse().ok().filter(|mean: &f32| mean.is_finite())).collect();
    means.and_then(|means| means.try_into().ok()).ok_or_else(|| variable.unfit("three numbers"))
}
