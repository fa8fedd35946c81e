//! The variables that CK's preprocessing step hands to the program, as a file for a shell to read.

use std::ffi::OsStr;
use std::path::Path;

use icbench_io::write_file;
use icbench_session::Error;

use super::Request;
use crate::install::quoted;
use crate::variables::*;

pub const EXPORTS_FILE: &str = "tmp-ck-env.sh";

/// Lines of `export NAME='value'`.
#[derive(Default)]
pub struct Exports(Vec<u8>);

impl Exports {
    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.0.extend([b"export ", name.as_bytes(), b"=", &quoted(value), b"\n"].concat());
    }

    pub fn write(&self) -> Result<(), Error> {
        Ok(write_file(Path::new(EXPORTS_FILE), |file| file.write_all(&self.0))?)
    }
}

/// All that `ck-classify` needs but the image folder. A variable of CK's wins over the one that it is copied to.
pub(super) fn for_request(request: &Request) -> Result<Exports, Error> {
    let era = request.era;
    let mut exports = Exports::default();
    exports.set(era.name(IMAGE_LIST), &request.list);
    exports.set(era.name(RESULT_DIR), Era::Tflite.prefer(RESULT_DIR).path_or(DEFAULT_RESULT_DIR));
    for (names, number) in
        [(BATCH_COUNT, request.batch_count), (BATCH_SIZE, request.batch_size), (IMAGE_SIZE, request.side)]
    {
        exports.set(era.name(names), number.to_string());
    }
    let switches = [
        (NORMALIZE, "CK_NORMALIZE_DATA", true),
        (SUBTRACT_MEAN, "CK_SUBTRACT_MEAN", false),
        (SILENT, SILENT[1], false),
    ];
    for (names, users, default) in switches {
        let is_on = find(&[users, names[1], names[0]]).switch_or(default)?;
        let as_word = era == Era::Tflite && names != SILENT;
        exports.set(era.name(names), if as_word { ["NO", "YES"] } else { ["0", "1"] }[usize::from(is_on)]);
    }
    let mut copy = |name, source, default| exports.set(name, find(&[source, name]).path_or(default));
    match era {
        Era::RunOpt => {
            copy(MODEL[0], WEIGHTS_DIR, "");
            copy(MULTIPLIER, "CK_ENV_MOBILENET_MULTIPLIER", "1.0");
            copy(LAYOUT, "CK_DATA_LAYOUT", "NCHW");
            copy(CONVOLUTION_METHOD_FILE, "CK_CONVOLUTION_METHOD_FILE", DEFAULT_METHOD_FILE);
            exports.set(RESOLUTION, request.side.to_string());
        }
        Era::Tflite => {
            LAYER_NAMES.into_iter().zip(["input", "output"]).for_each(|(name, usual)| copy(name, name, usual));
            exports.0.extend(format!("unset {}\n", MODEL[0]).bytes());
        }
    }
    Ok(exports)
}
