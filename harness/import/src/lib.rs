//! Internal to icbench: readers and writers of model files and checkpoints.

mod armnn;
mod attention;
pub mod checkpoint;
mod error;
pub mod flatbuffer;
pub mod hub;
pub mod lower;
pub mod npy;
pub mod onnx;
pub mod stated;
pub mod tflite;

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use icbench_graph::{Graph, ValueId};

pub use error::{Fault, ImportError};
pub use stated::{ChannelOrder, CropScale, Exporter, Filter, Geometry, Normalization, Stated};
use stated::{Ports, Source};

/// The largest model file that is read.
pub const MAX_FILE_BYTES: u64 = 2 << 30;

/// The most operations that a model file may have.
pub const MAX_OPERATIONS: usize = 100_000;

/// A kind of model file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Tflite,
    Onnx,
    /// ONNX in the text form of protocol buffers.
    OnnxText,
    Armnn,
}

impl Format {
    /// The format that the extension of `path` names, in any letter case.
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "tflite" | "lite" => Some(Self::Tflite),
            "onnx" => Some(Self::Onnx),
            "prototxt" | "textproto" | "pbtxt" | "txtpb" => Some(Self::OnnxText),
            "armnn" => Some(Self::Armnn),
            _ => None,
        }
    }
}

/// Choices that a file leaves open. The default takes the file as it is.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ReadOptions {
    /// Which subgraph of a `.tflite` file to read. Other formats have only number 0.
    pub subgraph: usize,
    /// The length of an input's first axis where the file leaves it open. A fixed length is left as it is.
    pub batch: Option<usize>,
    /// The height and width of an image input where the file leaves them open. Otherwise a stated size is used.
    pub resolution: Option<[usize; 2]>,
    /// Shapes that replace those of the inputs with these names.
    pub input_shapes: Vec<(String, Vec<usize>)>,
    /// Reads a `.tflite` file in spite of refused operations: see [`Model::placeholders`].
    pub placeholders: bool,
}

/// A model as its file describes it, before any optimizing pass.
#[derive(Debug, Clone, Default)]
pub struct Model {
    /// Its inputs and outputs have the file's names and order.
    pub graph: Graph,
    /// Each part from the first that knows it: the file's metadata, the graph's start, the configs beside the file.
    pub stated: Stated,
    /// The other files that belong to the model or were read with it: external data and configs.
    pub files: Vec<PathBuf>,
    pub notices: Vec<Notice>,
    /// The file's own operations, in its order.
    pub operations: Vec<Operation>,
    /// The graph's last inputs, which stand for the results of refused operations.
    pub placeholders: Vec<ValueId>,
}

/// Something that was assumed or changed while reading, for the result's warnings.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Notice {
    pub code: &'static str,
    pub message: String,
}

/// One operation of a model file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Operation {
    pub name: String,
    /// The format's own name for the operator, such as `CONV_2D`.
    pub kind: String,
    /// Why it cannot be read, if it cannot.
    pub refusal: Option<String>,
    /// The nodes of [`Model::graph`] that it became: none if it was folded or refused.
    pub nodes: Range<usize>,
}

impl Operation {
    pub fn is_supported(&self) -> bool {
        self.refusal.is_none()
    }
}

/// Reads the model file at `path`, in the format that its extension names.
pub fn read(path: &Path, options: &ReadOptions) -> Result<Model, ImportError> {
    let unknown = || Fault::unsupported("a model file's name must end in .tflite, .onnx or .armnn").in_file(path);
    let format = Format::of(path).ok_or_else(unknown)?;
    parse(format, &read_bytes(path)?, path, options)
}

/// The contents of a model file. One over [`MAX_FILE_BYTES`] is refused without being read.
pub fn read_bytes(path: &Path) -> Result<Vec<u8>, ImportError> {
    let contents = || {
        let metadata = path.metadata()?;
        if !metadata.is_file() {
            return Err(Fault::unsupported("this is not a regular file"));
        }
        if metadata.len() > MAX_FILE_BYTES {
            return Err(Fault::unsupported(format!("its {} bytes are over the limit of 2 GiB", metadata.len())));
        }
        Ok(read_part(File::open(path)?, metadata.len())?)
    };
    contents().map_err(|fault| fault.in_file(path))
}

/// The next `size` bytes of a file. It fails, where an allocation would abort, unless there is memory for them and
/// for the tensors that they become.
fn read_part(file: File, size: u64) -> io::Result<Vec<u8>> {
    let [mut bytes, mut tensors] = [Vec::new(), Vec::<u8>::new()];
    let reserved = bytes.try_reserve_exact(size as usize).and(tensors.try_reserve_exact(2 * size as usize));
    reserved.map_err(|_| io::Error::other(format!("there is not enough memory to load its {size} bytes")))?;
    drop(std::hint::black_box(tensors));
    file.take(size).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Refuses what a failed download or checkout leaves in a file's place.
fn require_contents(bytes: &[u8]) -> Result<(), Fault> {
    if bytes.starts_with(b"version https://git-lfs") {
        return Err(Fault::damaged("the file is a Git LFS pointer: fetch the model with `git lfs pull`"));
    }
    if bytes.is_empty() { Err(Fault::damaged("the file is empty")) } else { Ok(()) }
}

/// Reads a model from the contents of the file at `path`, beside which external data and configs are looked for.
pub fn parse(format: Format, bytes: &[u8], path: &Path, options: &ReadOptions) -> Result<Model, ImportError> {
    let named = |fault: Fault| fault.in_file(path);
    let bytes = binary(format, bytes).map_err(named)?;
    let (metadata, _) = metadata(format, &bytes, path, options.subgraph).map_err(named)?;
    stated::describe(metadata, path, options, |options| {
        let model = match format {
            Format::Tflite => tflite::read(&bytes, options),
            Format::Onnx | Format::OnnxText => onnx::read(&bytes, path, options),
            Format::Armnn => armnn::read(&bytes, options),
        };
        model.map_err(named)
    })
}

/// [`Model::stated`] for a file whose operations are refused, less what only its graph would show.
pub fn stated_without_graph(format: Format, bytes: &[u8], path: &Path) -> Result<Stated, ImportError> {
    Ok(without_graph(format, bytes, path)?.stated)
}

/// [`Model::files`] for a file whose operations are refused.
pub fn files_without_graph(format: Format, bytes: &[u8], path: &Path) -> Result<Vec<PathBuf>, ImportError> {
    Ok(without_graph(format, bytes, path)?.files)
}

fn without_graph(format: Format, bytes: &[u8], path: &Path) -> Result<Source, ImportError> {
    let found = binary(format, bytes).and_then(|bytes| metadata(format, &bytes, path, 0));
    let (metadata, ports) = found.map_err(|fault| fault.in_file(path))?;
    stated::without_graph(metadata, &ports, path)
}

/// A file's contents in its format's binary form.
fn binary(format: Format, bytes: &[u8]) -> Result<Cow<'_, [u8]>, Fault> {
    require_contents(bytes)?;
    if format == Format::OnnxText { onnx::to_binary(bytes).map(Cow::Owned) } else { Ok(bytes.into()) }
}

/// What the file itself states, and the ends that it declares.
fn metadata(format: Format, bytes: &[u8], path: &Path, subgraph: usize) -> Result<(Source, Ports), Fault> {
    match format {
        Format::Tflite => tflite::metadata(bytes, subgraph),
        _ if subgraph != 0 => {
            Err(Fault::Options(format!("there is no subgraph {subgraph}: only .tflite files have several")))
        }
        Format::Onnx | Format::OnnxText => onnx::metadata(bytes, path),
        Format::Armnn => Ok(Default::default()),
    }
}
