//! Loading the model that the settings name: a built-in network with its weights, or a file.

use std::path::Path;

use icbench_dataset::Recipe;
use icbench_graph::networks::{Architecture, Network};
use icbench_graph::{Graph, Layout, Op};
use icbench_import::{Format, ImportError, Normalization, Operation, ReadOptions};
use sha2::{Digest, Sha256};

use crate::monitor::Monitor;
use crate::record::{Warning, WeightsKind};
use crate::settings::values::{ModelChoice, Weights};
use crate::{Error, Settings};

/// `p / 127.5 - 1`, the range that seeded weights are scaled for.
const SYMMETRIC: Normalization = Normalization { mean: [127.5; 3], std: [127.5; 3] };

/// A model as its source describes it, before it is fitted to a run.
#[derive(Debug)]
pub struct Model {
    /// A name without a path, such as `mobilenet-v1-0.25-128` or `classifier.tflite`.
    pub name: String,
    pub graph: Graph,
    pub origin: Origin,
    pub weights: WeightsKind,
    pub recipe: Option<Recipe>,
    pub normalization: Option<Normalization>,
    pub class_names: Option<Vec<String>>,
    pub warnings: Vec<Warning>,
}

#[derive(Debug)]
pub enum Origin {
    BuiltIn(Network),
    File { path: std::path::PathBuf, sha256: String, operations: Vec<Operation> },
}

impl Model {
    pub fn load(settings: &Settings, monitor: &Monitor) -> Result<Self, Error> {
        settings.check()?;
        let _ = monitor;
        match (&settings.model, &settings.weights) {
            (Some(ModelChoice::File(path)), _) => Ok(Self::read(path, settings.batch_size)?),
            (Some(ModelChoice::BuiltIn(architecture)), Weights::Seeded) => Self::seeded(*architecture, settings),
            (None, Weights::Seeded) => Self::seeded(Architecture::MobileNetV1, settings),
            (_, weights) => Err(Error::Failed(format!("this build cannot read {weights}"))),
        }
    }

    /// Reads a model file. `batch` is used where the file leaves the batch size open.
    pub fn read(path: &Path, batch: Option<usize>) -> Result<Self, ImportError> {
        let unknown =
            || icbench_import::Fault::Unsupported("this is no .tflite, .onnx or .armnn file".into()).in_file(path);
        let format = Format::of(path).ok_or_else(unknown)?;
        let bytes = icbench_import::read_bytes(path)?;
        let file = icbench_import::parse(format, &bytes, path, &ReadOptions { batch, ..ReadOptions::default() })?;
        let sha256 = format!("{:x}", Sha256::digest(&bytes));
        Ok(Self {
            name: path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            graph: file.graph,
            origin: Origin::File { path: path.to_owned(), sha256, operations: file.operations },
            weights: WeightsKind::Trained,
            recipe: None,
            normalization: file.normalization,
            class_names: file.class_names,
            warnings: file.notices.into_iter().map(Warning::from).collect(),
        })
    }

    fn seeded(architecture: Architecture, settings: &Settings) -> Result<Self, Error> {
        let published = Network::new(architecture);
        let network = Network {
            multiplier: settings.multiplier.unwrap_or(published.multiplier),
            resolution: settings.resolution.unwrap_or(published.resolution),
            layout: settings.layout.unwrap_or(Layout::Nhwc),
            ..published
        };
        network.check().map_err(|fault| Error::Usage(fault.to_string()))?;
        Ok(Self {
            name: name_of(&network),
            graph: network.seeded()?,
            origin: Origin::BuiltIn(network),
            weights: WeightsKind::Seeded,
            recipe: None,
            normalization: Some(SYMMETRIC),
            class_names: None,
            warnings: Vec::new(),
        })
    }

    /// The SHA-256 of the file, or of a built-in network's weights and biases after batch norm is folded in.
    pub fn sha256(&self) -> String {
        if let Origin::File { sha256, .. } = &self.origin {
            return sha256.clone();
        }
        let mut hash = Sha256::new();
        for node in self.graph.nodes() {
            if let Op::Conv(conv) = &node.op {
                hash.update(conv.weights.bytes());
                hash.update(conv.bias.bytes());
            }
        }
        format!("{:x}", hash.finalize())
    }
}

fn name_of(Network { architecture, multiplier, resolution, .. }: &Network) -> String {
    match architecture {
        Architecture::ResNet18 | Architecture::ResNet50 if *multiplier == 1.0 => format!("{architecture}-{resolution}"),
        _ => format!("{architecture}-{multiplier:?}-{resolution}"),
    }
}

impl From<ImportError> for Error {
    fn from(error: ImportError) -> Self {
        match error.fault {
            icbench_import::Fault::Options(_) => Self::Usage(error.to_string()),
            _ => Self::failed(error),
        }
    }
}

impl From<icbench_import::Notice> for Warning {
    fn from(notice: icbench_import::Notice) -> Self {
        Self::new(notice.code, notice.message)
    }
}
