//! MobileNet v1 as CK's weight packages store it: one `.npy` file for each array.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use icbench_graph::networks::{Architecture, Layer, Network, Parameter, Part};
use sha2::{Digest, Sha256};

use super::{Array, Description, WEIGHTS};
use crate::npy::Npy;
use crate::{ChannelOrder, Exporter, Fault, ImportError, Normalization, Stated, read_bytes};

const CLASSIFIER: &str = "Logits_Conv2d_1c_1x1";

/// The channels of the last block at multiplier 1.
const FULL_WIDTH: f64 = 1024.0;

pub struct Folder {
    pub path: PathBuf,
    files: BTreeMap<String, Vec<u8>>,
}

impl Folder {
    /// Reads the weight files, and gives their hash.
    pub fn open(path: &Path) -> Result<(Self, String), ImportError> {
        let names = || path.read_dir()?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>();
        let names = names().map_err(|error| Fault::from(error).in_file(path))?;
        let is_array =
            |name: &&str| name.ends_with(".npy") && (name.starts_with("Conv2d_") || name.starts_with(CLASSIFIER));
        let read = |name: &str| Ok((name.to_owned(), read_bytes(&path.join(name))?));
        let files: BTreeMap<_, _> = names
            .iter()
            .filter_map(|name| name.to_str())
            .filter(is_array)
            .map(read)
            .collect::<Result<_, ImportError>>()?;
        if files.is_empty() {
            let reason = format!("it has neither a {WEIGHTS} nor CK's .npy files, such as Conv2d_0_weights.npy");
            return Err(Fault::unsupported(reason).in_file(path));
        }
        let hash = files.iter().fold(Sha256::new(), |hash, (name, bytes)| hash.chain_update(name).chain_update(bytes));
        Ok((Self { path: path.into(), files }, format!("{:x}", hash.finalize())))
    }

    /// Infers the multiplier and the classes, each from several files so that one wrong file is the one blamed.
    pub fn describe(&self) -> Result<Description, ImportError> {
        let length = |stem: &str, axis| {
            self.array(&format!("{stem}.npy")).map(|array| array.shape.get(axis).copied().unwrap_or(0))
        };
        let mut widths = [
            length("Conv2d_13_pointwise_weights", 0)?,
            length("Conv2d_13_pointwise_BatchNorm_gamma", 0)?,
            length(&format!("{CLASSIFIER}_weights"), 1)?,
        ];
        widths.sort_unstable();
        let mut network =
            Network { multiplier: widths[1] as f64 / FULL_WIDTH, ..Network::new(Architecture::MobileNetV1) };
        let classes = length(&format!("{CLASSIFIER}_weights"), 0)?;
        if classes == length(&format!("{CLASSIFIER}_biases"), 0)? {
            network.classes = classes;
        }
        let stated = Stated {
            normalization: Some(Normalization::SYMMETRIC),
            channel_order: Some(ChannelOrder::Rgb),
            exporter: Some(Exporter::TensorFlow),
            ..Stated::default()
        };
        Ok(Description { network, stated, notices: Vec::new() })
    }

    pub fn files(&self) -> Vec<PathBuf> {
        self.files.keys().map(|name| self.path.join(name)).collect()
    }

    pub fn get(
        &self,
        network: &Network,
        layer: Layer,
        parameter: Parameter,
        shape: &[usize],
    ) -> Result<Vec<f32>, ImportError> {
        let (name, mut shape) = (file_name(layer, parameter), shape.to_vec());
        if let (Layer::Block(_, Part::Depthwise), Parameter::Weights) = (layer, parameter) {
            shape.swap(0, 1);
        }
        let values = self.array(&name)?.checked(parameter, &shape, network);
        values.map_err(|reason| Fault::damaged(format!("this file {reason}")).in_file(self.path.join(name)))
    }

    fn array(&self, name: &str) -> Result<Array, ImportError> {
        let bytes = self.files.get(name).ok_or_else(|| Fault::damaged("this file is missing"));
        bytes.and_then(|bytes| floats(bytes)).map_err(|fault| fault.in_file(self.path.join(name)))
    }
}

fn file_name(layer: Layer, parameter: Parameter) -> String {
    let stem = match layer {
        Layer::Stem => "Conv2d_0".into(),
        Layer::Block(block, Part::Depthwise) => format!("Conv2d_{}_depthwise", block.index + 1),
        Layer::Block(block, _) => format!("Conv2d_{}_pointwise", block.index + 1),
        _ => CLASSIFIER.into(),
    };
    let suffix = match parameter {
        Parameter::Weights if matches!(layer, Layer::Block(_, Part::Depthwise)) => "depthwise_weights",
        Parameter::Weights => "weights",
        Parameter::Bias => "biases",
        Parameter::Gamma | Parameter::Scale => "BatchNorm_gamma",
        Parameter::Beta => "BatchNorm_beta",
        Parameter::Mean => "BatchNorm_moving_mean",
        Parameter::Variance => "BatchNorm_moving_variance",
    };
    format!("{stem}_{suffix}.npy")
}

fn floats(bytes: &[u8]) -> Result<Array, Fault> {
    let file = Npy::parse(bytes)?;
    if file.element_code() != "f4" {
        return Err(Fault::unsupported(format!("its elements are '{}', but must be float32", file.descr)));
    }
    Ok(Array { values: file.elements()?, shape: file.shape })
}
