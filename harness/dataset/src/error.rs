//! What can go wrong with a dataset. Each message is whole: it names the file and includes the cause.

use std::io;
use std::path::{Path, PathBuf};

/// Why a dataset cannot be opened or a loader cannot be set up.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file or folder cannot be read.
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    /// A file or folder does not hold what it should.
    #[error("{}{}: {problem}", path.display(), line.map(|line| format!(", line {line}")).unwrap_or_default())]
    Content { path: PathBuf, line: Option<usize>, problem: String },
    /// The preprocessing settings cannot work.
    #[error("{0}")]
    Settings(String),
}

impl Error {
    pub(crate) fn read(path: &Path, cause: io::Error) -> Self {
        Self::Read { path: path.to_owned(), cause }
    }

    pub(crate) fn in_file(path: &Path, problem: impl Into<String>) -> Self {
        Self::Content { path: path.to_owned(), line: None, problem: problem.into() }
    }

    pub(crate) fn at_line(path: &Path, line: usize, problem: impl Into<String>) -> Self {
        Self::Content { path: path.to_owned(), line: Some(line), problem: problem.into() }
    }
}

/// One image that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("cannot load the image {}: {fault}", path.display())]
pub struct ImageError {
    /// Where the image is.
    pub path: PathBuf,
    /// What is wrong with it.
    pub fault: ImageFault,
}

/// What is wrong with an image.
#[derive(Debug, thiserror::Error)]
pub enum ImageFault {
    /// The file cannot be read.
    #[error("{0}")]
    Unreadable(io::Error),
    /// The file has no bytes.
    #[error("the file is empty")]
    Empty,
    /// The content is in no supported format, whatever the extension says.
    #[error("it is not a JPEG, PNG, WebP or BMP image")]
    UnknownFormat,
    /// The file ends before the image does.
    #[error("the file is truncated")]
    Truncated,
    /// The header declares more than [`MAX_PIXELS`](crate::MAX_PIXELS), or too long a side.
    #[error("{width}x{height} is over the limit of 200 megapixels and 1,000,000 pixels a side")]
    TooLarge { width: u32, height: u32 },
    /// It is within the limit, but this process cannot have the memory for it.
    #[error("there is not enough memory to decode its {width}x{height} pixels")]
    OutOfMemory { width: u32, height: u32 },
    /// The decoder gave up.
    #[error("it is damaged or of an unsupported kind ({0})")]
    Damaged(String),
}

/// A doubt about the dataset that does not stop a run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Warning {
    /// A stable name for the kind of doubt.
    pub code: &'static str,
    /// What was seen, and what follows from it.
    pub message: String,
}
