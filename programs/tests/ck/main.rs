//! `ck-classify` and `icbench ck`, run as CK runs them.

mod classify;
mod client;
mod postprocess;
mod preprocess;
mod refusals;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

const ICBENCH: &str = env!("CARGO_BIN_EXE_icbench");
const CK_CLASSIFY: &str = env!("CARGO_BIN_EXE_ck-classify");
const TIMER_FILE: &str = "tmp-ck-timer.json";

/// A working folder inside a temporary one, and the variables that programs get there.
struct Place {
    root: tempfile::TempDir,
    variables: BTreeMap<String, OsString>,
}

#[derive(Debug)]
struct Outcome {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Place {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("tmp")).unwrap();
        let home = root.path().to_owned();
        let mut place = Self { root, variables: BTreeMap::new() };
        place.set("HOME", home).set("PATH", std::env::var_os("PATH").unwrap()).set("ICBENCH_BACKEND", "cpu");
        place
    }

    /// The `RUN_OPT_*` variables for the raw images `a.JPEG` and `b.JPEG`, which are plain grey.
    fn for_run_opt() -> Self {
        let mut place = Self::new();
        place.set_all(
            "RUN_OPT_GRAPH_FILE=. RUN_OPT_IMAGE_DIR=raw RUN_OPT_IMAGE_LIST=list.txt RUN_OPT_RESULT_DIR=out \
             RUN_OPT_BATCH_COUNT=2 RUN_OPT_BATCH_SIZE=1 RUN_OPT_IMAGE_SIZE=224 RUN_OPT_NORMALIZE_DATA=1 \
             RUN_OPT_SUBTRACT_MEAN=0 RUN_OPT_SILENT_MODE=0 RUN_OPT_RESOLUTION=224 RUN_OPT_MULTIPLIER=0.25 \
             RUN_OPT_DATA_LAYOUT=NHWC",
        );
        place.write("list.txt", "a.JPEG\nb.JPEG\n");
        ["raw/a.JPEG", "raw/b.JPEG"].iter().for_each(|name| place.write(name, vec![128; 224 * 224 * 3]));
        place
    }

    fn set(&mut self, name: &str, value: impl AsRef<OsStr>) -> &mut Self {
        self.variables.insert(name.to_owned(), value.as_ref().to_owned());
        self
    }

    /// Sets each `NAME=value` of a list with spaces between.
    fn set_all(&mut self, assignments: &str) -> &mut Self {
        assignments
            .split_whitespace()
            .filter_map(|pair| pair.split_once('='))
            .fold(self, |place, (name, value)| place.set(name, value))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join("tmp").join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn timers(&self) -> Value {
        serde_json::from_str(&self.read(TIMER_FILE)).unwrap()
    }

    fn run(&self, program: impl AsRef<OsStr>, arguments: &[&str]) -> Outcome {
        let mut command = Command::new(program);
        let output =
            command.args(arguments).current_dir(self.path("")).env_clear().envs(&self.variables).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Outcome { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    fn classify(&self) -> Outcome {
        self.run(CK_CLASSIFY, &[])
    }

    fn step(&self, name: &str) -> Outcome {
        self.run(ICBENCH, &["ck", name])
    }
}

impl Outcome {
    #[track_caller]
    fn succeeds(self) -> Self {
        assert_eq!(self.status, Some(0), "{self:#?}");
        self
    }

    #[track_caller]
    fn fails(self, status: i32, parts: &[&str]) {
        assert!(
            self.status == Some(status) && parts.iter().all(|part| self.stderr.contains(part)),
            "{parts:?}: {self:#?}"
        );
    }
}

fn test_data(name: &str) -> PathBuf {
    Path::new(&std::env::var_os("ICBENCH_TEST_DATA").expect("ICBENCH_TEST_DATA names the data folder")).join(name)
}

fn trained_weights() -> PathBuf {
    test_data("checkpoints/ck_mobilenet_v1_0.25_224")
}
