//! Trained weights for the built-in networks: CK's `.npy` folders, transformers and timm folders, and hub models.

mod ck;
mod safetensors;
mod timm;
mod transformers;

use std::path::{Path, PathBuf};

use icbench_graph::networks::{Layer, Network, Parameter, Parameters};
use icbench_graph::{Graph, GraphError};

use crate::hub::{Hub, Progress};
use crate::stated::config::{CONFIG, Config, PREPROCESSOR};
use crate::{Fault, ImportError, Notice, Stated, stated};
use safetensors::Safetensors;

const WEIGHTS: &str = "model.safetensors";
const EXPORT_ADVICE: &str = "To run it, load it in Python with timm or transformers, write it with \
    `icbench.export_torch(model, \"model.onnx\")`, and give that file as --model";

/// A network's weights, and what their author says about using them.
pub struct Checkpoint {
    pub description: Description,
    /// Of `model.safetensors`; for a CK folder, of its files' names and contents in the order of the names.
    pub sha256: String,
    /// Every file that was read.
    pub files: Vec<PathBuf>,
    /// The hub's commit, if the files are a snapshot in its cache.
    pub commit: Option<String>,
    weights: Weights,
}

/// What a checkpoint says about itself.
#[derive(Debug, Clone, PartialEq)]
pub struct Description {
    /// The network that the weights fit, at the stated resolution or else at its usual one.
    pub network: Network,
    pub stated: Stated,
    pub notices: Vec<Notice>,
}

impl Description {
    fn new(mut network: Network, source: stated::Source) -> Self {
        let stated::Source { mut stated, notices, .. } = source;
        network.resolution = stated.resolution.unwrap_or(network.resolution);
        stated.class_names.take_if(|names| names.len() != network.classes && (names.len(), network.classes) != (2, 1));
        Self { network, stated, notices }
    }
}

enum Weights {
    Ck(ck::Folder),
    Safetensors(Safetensors, Naming),
}

/// The name of a parameter in one library's checkpoints, or those of its equal parts along the first axis.
type Naming = fn(&Network, Layer, Parameter) -> Vec<String>;

impl Checkpoint {
    /// Opens a folder, or `hf:OWNER/NAME[@REVISION]` under this process's `HF_*` variables.
    pub fn open(source: &Path, progress: &mut dyn FnMut(Progress<'_>)) -> Result<Self, ImportError> {
        match source.to_str().and_then(|text| text.split_at_checked(3)) {
            Some((scheme, name)) if scheme.eq_ignore_ascii_case("hf:") => {
                Self::from_hub(&Hub::from_env(), name, progress)
            }
            _ => Self::from_folder(source),
        }
    }

    /// Opens `OWNER/NAME[@REVISION]`. A model that is not a built-in network is refused before its weights are fetched.
    #[cfg(feature = "hub")]
    pub fn from_hub(hub: &Hub, name: &str, progress: &mut dyn FnMut(Progress<'_>)) -> Result<Self, ImportError> {
        use crate::hub::snapshot::Repository;

        let named = |fault: Fault| fault.in_file(format!("hf:{name}"));
        let snapshot = Repository::parse(name).and_then(|repository| hub.open(repository, CONFIG)).map_err(named)?;
        let mut checkpoint =
            Self::from_files(Path::new(&format!("hf:{name}")), &mut |file| snapshot.file(file, progress))?;
        checkpoint.description.notices.extend(snapshot.finish().map_err(named)?);
        Ok(checkpoint)
    }

    /// Always fails: this build cannot reach the hub.
    #[cfg(not(feature = "hub"))]
    pub fn from_hub(_: &Hub, name: &str, _: &mut dyn FnMut(Progress<'_>)) -> Result<Self, ImportError> {
        let reason = "this build lacks the feature `hub`: build with it, or download the model and give its folder";
        Err(Fault::Unsupported(reason.into()).in_file(format!("hf:{name}")))
    }

    /// Opens a checkpoint's folder, which the path of a file in it also names.
    pub fn from_folder(path: &Path) -> Result<Self, ImportError> {
        let is_file = path.metadata().map_err(|error| Fault::from(error).in_file(path))?.is_file();
        if is_file && !path.ends_with(WEIGHTS) && !path.ends_with(CONFIG) {
            return Err(Fault::unsupported("a checkpoint is a folder, and this is a file").in_file(path));
        }
        let folder = path.parent().filter(|_| is_file).unwrap_or(path);
        if folder.join(WEIGHTS).exists() {
            return Self::from_files(path, &mut |name| Ok(Some(folder.join(name)).filter(|file| file.exists())));
        }
        let (folder, sha256) = ck::Folder::open(folder)?;
        Ok(Self {
            description: folder.describe()?,
            sha256,
            files: folder.files(),
            commit: None,
            weights: Weights::Ck(folder),
        })
    }

    fn from_files(
        source: &Path,
        locate: &mut dyn FnMut(&str) -> Result<Option<PathBuf>, Fault>,
    ) -> Result<Self, ImportError> {
        let mut find = |name| locate(name).map_err(|fault| fault.in_file(source));
        let lacks = |name| Fault::unsupported(format!("it has no {name}")).in_file(source);
        let config = Config::read(&find(CONFIG)?.ok_or_else(|| lacks(CONFIG))?)?;
        let mut files = vec![config.path.clone()];
        let (description, naming): (_, Naming) = if config.has("model_type") {
            let network = transformers::network(&config).map_err(with_export_advice)?;
            let mut source = stated::transformers::stated(&config)?;
            if let Some(path) = find(PREPROCESSOR)? {
                source = stated::transformers::preprocessing(&Config::read(&path)?, Some(&config))?.or(source);
                files.push(path);
            }
            (Description::new(network, source), transformers::names)
        } else {
            let network = timm::network(&config).map_err(with_export_advice)?;
            (Description::new(network, stated::timm::stated(&config)?), timm::names)
        };
        description.network.check().map_err(|error| config.refusal(error.to_string()))?;
        let (file, sha256) = Safetensors::open(&find(WEIGHTS)?.ok_or_else(|| lacks(WEIGHTS))?)?;
        files.push(file.path.clone());
        let commit = snapshot_commit(&config.path);
        Ok(Self { description, sha256, files, commit, weights: Weights::Safetensors(file, naming) })
    }

    /// Builds `network` with these weights: the description's, at any resolution, layout and batch size.
    ///
    /// An array that is missing, of the wrong shape or type, not finite, or left over is refused by name.
    pub fn build(&self, network: &Network) -> Result<Graph, ImportError> {
        let mut source = Source { weights: &self.weights, network, used: Vec::new() };
        let graph = network.build_unoptimized(&mut source).map_err(|failure| match (failure, &self.weights) {
            (Failure::Array(error), _) => error,
            (
                Failure::Graph(error),
                Weights::Ck(ck::Folder { path, .. }) | Weights::Safetensors(Safetensors { path, .. }, _),
            ) => Fault::Options(error.to_string()).in_file(path),
        })?;
        if let Weights::Safetensors(file, _) = &self.weights {
            file.require_all_used(&source.used, network)?;
        }
        Ok(graph)
    }
}

/// Adds the way out to the refusal of a network that is not built in.
fn with_export_advice(mut error: ImportError) -> ImportError {
    if let Fault::Unsupported(reason) = &mut error.fault {
        *reason = format!("{reason}.\n{EXPORT_ADVICE}");
    }
    error
}

/// The hub's cache keeps a commit's files in `snapshots/COMMIT`.
fn snapshot_commit(file: &Path) -> Option<String> {
    let folder = file.with_file_name(".").canonicalize().ok()?;
    let name = folder.file_name()?.to_str()?;
    let is_hash = name.len() == 40 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    (is_hash && folder.parent()?.ends_with("snapshots")).then(|| name.to_owned())
}

/// An array of floats, row-major.
struct Array {
    shape: Vec<usize>,
    values: Vec<f32>,
}

impl Array {
    /// The values, if they can serve as `parameter` with `shape`; otherwise the rest of a sentence about the array.
    fn checked(self, parameter: Parameter, shape: &[usize], network: &Network) -> Result<Vec<f32>, String> {
        let Network { architecture, multiplier, epsilon, .. } = network;
        // PyTorch keeps a fully connected layer as a matrix.
        if self.shape != shape && [&self.shape[..], &[1, 1]].concat() != shape {
            return Err(format!(
                "has shape {:?}, but {architecture} at multiplier {multiplier} needs {shape:?}",
                self.shape
            ));
        }
        let is_sound = |value: f32| value.is_finite() && (parameter != Parameter::Variance || value + epsilon > 0.0);
        match self.values.iter().position(|&value| !is_sound(value)) {
            Some(index) => Err(format!("holds the impossible value {} at index {index}", self.values[index])),
            None => Ok(self.values),
        }
    }
}

struct Source<'a> {
    weights: &'a Weights,
    network: &'a Network,
    used: Vec<String>,
}

enum Failure {
    Array(ImportError),
    Graph(GraphError),
}

impl From<GraphError> for Failure {
    fn from(error: GraphError) -> Self {
        Self::Graph(error)
    }
}

impl Parameters for Source<'_> {
    type Error = Failure;

    fn get(&mut self, layer: Layer, parameter: Parameter, shape: &[usize]) -> Result<Vec<f32>, Failure> {
        let (file, names) = match self.weights {
            Weights::Ck(folder) => return folder.get(self.network, layer, parameter, shape).map_err(Failure::Array),
            Weights::Safetensors(file, naming) => (file, naming(self.network, layer, parameter)),
        };
        let shape = [&[shape[0] / names.len()], &shape[1..]].concat();
        let mut values = Vec::new();
        for name in names {
            let part = file.array(&name).and_then(|array| array.checked(parameter, &shape, self.network));
            let damaged = |reason| Failure::Array(Fault::damaged(format!("{name} {reason}")).in_file(&file.path));
            values.extend(part.map_err(damaged)?);
            self.used.push(name);
        }
        Ok(values)
    }
}

/// The name that PyTorch gives a parameter of the convolution or linear module `conv`, or of the module `norm`.
fn torch_name(conv: &str, norm: &str, parameter: Parameter) -> String {
    match parameter {
        Parameter::Weights => format!("{conv}.weight"),
        Parameter::Bias => format!("{conv}.bias"),
        Parameter::Gamma | Parameter::Scale => format!("{norm}.weight"),
        Parameter::Beta => format!("{norm}.bias"),
        Parameter::Mean => format!("{norm}.running_mean"),
        Parameter::Variance => format!("{norm}.running_var"),
    }
}
