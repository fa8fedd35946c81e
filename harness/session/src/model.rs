//! Loading the model that the settings name: a built-in network with its weights, or a file.

mod handover;
mod seeded;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use icbench_dataset::{Filter, Recipe, Scale};
use icbench_graph::networks::{Architecture, Network};
use icbench_graph::{Graph, Layout, Op, passes};
use icbench_import::checkpoint::{Checkpoint, Description};
use icbench_import::hub::{Hub, Progress};
use icbench_import::{CropScale, Fault, Format, Geometry, ImportError, Normalization, Operation, ReadOptions, Stated};
use icbench_runtimes::RuntimeKind;
use sha2::{Digest, Sha256};

pub use self::handover::{Handover, Unverifiable, export};
use crate::monitor::{Event, Monitor};
use crate::settings::values::{ModelChoice, Weights};
use crate::{Error, ErrorKind, Settings};
use icbench_record::{Resolution, Warning, WeightsKind};

/// The warning of a model that leaves its size open.
pub const RESOLUTION_ASSUMED: &str = "resolution_assumed";

/// A model as its source describes it, before it is fitted to a run.
#[derive(Debug)]
pub struct Model {
    /// A name without a path, such as `mobilenet-v1-0.25-128` or `classifier.tflite`.
    pub name: String,
    pub graph: Graph,
    pub origin: Origin,
    pub weights: WeightsKind,
    stored_sha256: Option<String>,
    /// Its file, if another runtime is to read that.
    pub(crate) handover: Option<Handover>,
    /// What it says of how it is fed and read.
    pub stated: Stated,
    /// Every file that was read for it.
    pub files: Vec<PathBuf>,
    /// The commit on the hub that it came from.
    pub commit: Option<String>,
    pub warnings: Vec<Warning>,
}

#[derive(Debug)]
pub enum Origin {
    BuiltIn(Network),
    File { path: PathBuf, operations: Vec<Operation> },
}

impl Model {
    pub fn load(settings: &Settings, monitor: &Monitor) -> Result<Self, Error> {
        settings.check()?;
        let architecture = match &settings.model {
            Some(ModelChoice::File(path)) => match settings.backend.runtime() {
                Some(kind) => return Self::read_for(kind, path, settings),
                None => return Ok(Self::read(path, settings)?),
            },
            Some(ModelChoice::BuiltIn(architecture)) => Some(*architecture),
            Some(ModelChoice::Checkpoint(_)) | None => None,
        };
        let mut show = |Progress { file, done_bytes, total_bytes }: Progress<'_>| {
            monitor.tell(Event::Download { file, bytes: done_bytes, total: total_bytes });
        };
        let checkpoint = match settings.checkpoint() {
            Weights::Seeded => return Self::seeded(architecture.unwrap_or(Architecture::MobileNetV1), settings),
            Weights::Folder(path) if Format::of(path).is_some() && !path.is_dir() => {
                return Err(Error::Usage(format!("--weights {}: a model file goes after --model", path.display())));
            }
            Weights::Folder(path) if matches!(path.try_exists(), Ok(false)) => {
                let advice = "a model on the hub is named hf:OWNER/NAME";
                return Err(
                    ErrorKind::Model.error(format!("--weights {}: there is no such folder; {advice}", path.display()))
                );
            }
            Weights::Folder(path) => Checkpoint::from_folder(path)?,
            Weights::Hub(name) => {
                let repository = name.split_once('@').map_or(name.as_str(), |(repository, _)| repository);
                let pinned = settings.commit.as_ref().map(|commit| format!("{repository}@{commit}"));
                Checkpoint::from_hub(&Hub::from_env(), pinned.as_deref().unwrap_or(name), &mut show)?
            }
        };
        Self::trained(&checkpoint, architecture, settings)
    }

    /// Reads a model file. The settings fill in a batch size or resolution that it leaves open.
    pub fn read(path: &Path, settings: &Settings) -> Result<Self, ImportError> {
        let bytes = icbench_import::read_bytes(path)?;
        Ok(Self::of_file(parse(&bytes, path, settings)?, path, sha256(&bytes), None))
    }

    /// Reads a file for another runtime, which may run what we cannot. A damaged file is not passed on.
    fn read_for(kind: RuntimeKind, path: &Path, settings: &Settings) -> Result<Self, Error> {
        handover::check_format(kind, path)?;
        let bytes = icbench_import::read_bytes(path)?;
        let sha256 = sha256(&bytes);
        let (handover, file) = match parse(&bytes, path, settings) {
            Ok(file) => (Handover::stored(bytes, path, &file), file),
            Err(ImportError { fault: refusal @ (Fault::Unsupported(_) | Fault::UnsupportedOperations(_)), .. }) => {
                let format = Format::of(path).expect("the runtime reads this format");
                let stated = icbench_import::stated_without_graph(format, &bytes, path)?;
                let files = icbench_import::files_without_graph(format, &bytes, path)?;
                let (handover, graph) = Handover::unreadable(kind, (bytes, path), refusal.to_string(), settings)?;
                let operations = if let Fault::UnsupportedOperations(all) = refusal { all } else { Vec::new() };
                (handover, icbench_import::Model { graph, stated, files, operations, ..Default::default() })
            }
            Err(error) => return Err(error.into()),
        };
        Ok(Self::of_file(file, path, sha256, Some(handover)))
    }

    fn of_file(file: icbench_import::Model, path: &Path, sha256: String, handover: Option<Handover>) -> Self {
        Self {
            name: path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            graph: file.graph,
            origin: Origin::File { path: path.to_owned(), operations: file.operations },
            stored_sha256: Some(sha256),
            handover,
            weights: WeightsKind::Trained,
            stated: file.stated,
            files: [path.to_owned()].into_iter().chain(file.files).collect(),
            commit: None,
            warnings: file.notices.iter().map(warning).collect(),
        }
    }

    fn seeded(architecture: Architecture, settings: &Settings) -> Result<Self, Error> {
        let published = Network::new(architecture);
        let network = fitted(Network { multiplier: settings.multiplier.unwrap_or(1.0), ..published }, settings)?;
        let name = architecture.name();
        let namesake = Path::new(name).join("config.json").is_file().then(|| {
            let message =
                format!("the weights are seeded: for the checkpoint in the folder {name}, give --weights {name}");
            Warning::new("checkpoint_unused", message)
        });
        Ok(Self {
            name: name_of(&network),
            graph: seeded::build(&network, crate::host::available_memory())?,
            origin: Origin::BuiltIn(network),
            weights: WeightsKind::Seeded,
            stored_sha256: None,
            handover: None,
            stated: Stated { normalization: Some(Normalization::SYMMETRIC), ..Stated::default() },
            files: Vec::new(),
            commit: None,
            warnings: Vec::from_iter(namesake),
        })
    }

    fn trained(checkpoint: &Checkpoint, asked: Option<Architecture>, settings: &Settings) -> Result<Self, Error> {
        let Description { network: own, stated, notices } = &checkpoint.description;
        let Network { architecture, multiplier, .. } = *own;
        let holds = format!("{} holds {architecture} at multiplier {multiplier}", settings.checkpoint());
        if let Some(asked) = asked.filter(|&asked| asked != architecture) {
            return Err(Error::Usage(format!("--model is {asked}, but {holds}")));
        }
        if let Some(asked) = settings.multiplier.filter(|&asked| asked != multiplier) {
            return Err(Error::Usage(format!("--multiplier is {asked}, but {holds}")));
        }
        let network = fitted(own.clone(), settings)?;
        let assumed = (stated.resolution.is_none() && settings.resolution.is_none()).then(|| {
            let size = resolution_of(own);
            let message = format!("the weights do not store their resolution: using {size} (see --resolution)");
            Warning::new(RESOLUTION_ASSUMED, message)
        });
        Ok(Self {
            name: name_of(&network),
            graph: checkpoint.build(&network)?,
            weights: WeightsKind::Trained,
            stored_sha256: Some(checkpoint.sha256.clone()),
            handover: None,
            origin: Origin::BuiltIn(network),
            stated: stated.clone(),
            files: checkpoint.files.clone(),
            commit: checkpoint.commit.clone(),
            warnings: notices.iter().map(warning).chain(assumed).collect(),
        })
    }

    /// Whether the size of its input is its own, and no assumption.
    pub(crate) fn knows_resolution(&self) -> bool {
        self.warnings.iter().all(|warning| warning.code != RESOLUTION_ASSUMED)
    }

    /// Whether `graph` is the model, and no stand-in for a file that only another runtime reads.
    pub(crate) fn is_readable(&self) -> bool {
        self.handover.as_ref().is_none_or(Handover::is_readable)
    }

    /// The recipe that it states, keeping the same share of the image at the size `input`.
    pub fn recipe(&self, input: Resolution) -> Result<Option<Recipe>, Error> {
        let filter = |filter: &icbench_import::Filter| match filter {
            icbench_import::Filter::Nearest => Filter::Nearest,
            icbench_import::Filter::Bilinear => Filter::Bilinear,
            icbench_import::Filter::Bicubic => Filter::Bicubic,
            icbench_import::Filter::Lanczos => Filter::Lanczos,
            icbench_import::Filter::Box => Filter::Area,
        };
        let short_side = input.height.min(input.width);
        let own_short_side = self.stated.resolution.map_or(short_side, |[height, width]| height.min(width).max(1));
        let scale = |scale: &CropScale| match *scale {
            CropScale::Fraction(fraction) => Scale::CropFraction(fraction),
            CropScale::ShortSide(side) => Scale::ShortSide((side as usize * short_side / own_short_side) as u32),
        };
        let recipe = |geometry: &Geometry| match geometry {
            Geometry::CentreCrop { scale: own, filter: by } => {
                Ok(Recipe::Torchvision { scale: scale(own), filter: filter(by) })
            }
            Geometry::Stretch { filter: by } => Ok(Recipe::Inception { crop: 1.0, filter: filter(by) }),
            Geometry::Recipe(text) => text.parse(),
        };
        let unfit =
            |cause| ErrorKind::Model.error(format!("{}: its stored preprocessing cannot be used: {cause}", self.name));
        self.stated.geometry.as_ref().map(recipe).transpose().map_err(unfit)
    }

    /// A SHA-256 of the files that [`sha256`](Self::sha256) leaves out: external data, and configurations.
    pub fn companions_sha256(&self) -> Result<Option<String>, Error> {
        let is_companion = |file: &&PathBuf| match &self.origin {
            Origin::File { path, .. } => *file != path,
            Origin::BuiltIn(_) => file.extension().is_some_and(|extension| extension == "json"),
        };
        let mut hash = None;
        for file in self.files.iter().filter(is_companion) {
            let copied =
                File::open(file).and_then(|mut file| io::copy(&mut file, hash.get_or_insert_with(Sha256::new)));
            copied.map_err(|cause| ErrorKind::Model.error(format!("cannot read {}: {cause}", file.display())))?;
        }
        Ok(hash.map(|hash| format!("{:x}", hash.finalize())))
    }

    /// The SHA-256 of the file or checkpoint, or of seeded weights with their batch norms folded in.
    pub fn sha256(&self) -> String {
        self.stored_sha256.clone().unwrap_or_else(|| {
            let mut hash = Sha256::new();
            let optimized = passes::optimize(&self.graph);
            for node in optimized.as_ref().unwrap_or(&self.graph).nodes() {
                if let Op::Conv(conv) = &node.op {
                    hash.update(conv.weights.bytes());
                    hash.update(conv.bias.bytes());
                }
            }
            format!("{:x}", hash.finalize())
        })
    }
}

fn parse(bytes: &[u8], path: &Path, settings: &Settings) -> Result<icbench_import::Model, ImportError> {
    let unknown = || Fault::Unsupported("this is no .tflite, .onnx or .armnn file".into()).in_file(path);
    let resolution = settings.resolution.map(Resolution::sides);
    let options = ReadOptions { batch: settings.batch_size, resolution, ..Default::default() };
    icbench_import::parse(Format::of(path).ok_or_else(unknown)?, bytes, path, &options)
}

fn warning(notice: &icbench_import::Notice) -> Warning {
    Warning::new(notice.code, &notice.message)
}

pub fn sha256(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

/// `network` at the resolution and in the layout that the settings ask for.
fn fitted(network: Network, settings: &Settings) -> Result<Network, Error> {
    let resolution = settings.resolution.map_or(network.resolution, Resolution::sides);
    let network = Network { resolution, layout: settings.layout.unwrap_or(Layout::Nhwc), ..network };
    network.check().map_err(|fault| Error::Usage(fault.to_string()))?;
    Ok(network)
}

fn resolution_of(network: &Network) -> Resolution {
    let [height, width] = network.resolution;
    Resolution { height, width }
}

fn name_of(network @ Network { architecture, multiplier, .. }: &Network) -> String {
    let resolution = resolution_of(network);
    if *multiplier == 1.0 && !architecture.is_named_with_multiplier() {
        return format!("{architecture}-{resolution}");
    }
    format!("{architecture}-{multiplier:?}-{resolution}")
}
