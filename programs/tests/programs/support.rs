//! Running `icbench` in a folder of its own, and finding what tests need.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

/// A network small enough for any back end.
pub const TINY: &str = "--multiplier 0.25 --resolution 32";

/// A path in the test data.
pub fn data(path: &str) -> PathBuf {
    Path::new(&std::env::var_os("ICBENCH_TEST_DATA").expect("ICBENCH_TEST_DATA names the test data")).join(path)
}

/// The rows of a CSV file in the test data, which has no quotes, after its header.
pub fn rows(path: &str) -> Vec<Vec<String>> {
    let text = fs::read_to_string(data(path)).unwrap();
    text.lines().skip(1).map(|line| line.split(',').map(String::from).collect()).collect()
}

/// Runs a script from `tests/python`, and fails with its output unless it succeeds.
pub fn python(script: &str, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> String {
    let interpreter = std::env::var_os("ICBENCH_TEST_PYTHON").expect("ICBENCH_TEST_PYTHON names an interpreter");
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/python").join(script);
    Finished::of(Command::new(interpreter).arg(script).args(arguments)).expect(0).stdout
}

/// A working folder, which is also the home and cache folder. It is removed when dropped.
pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_slice(&fs::read(self.path(name)).unwrap()).unwrap()
    }

    /// Fills the folder `name` with `count` photographs, `0.jpg` onwards.
    pub fn photographs(&self, name: &str, count: usize) {
        for (index, photograph) in icbench_samples::PHOTOGRAPHS.iter().cycle().take(count).enumerate() {
            self.write(&format!("{name}/{index}.jpg"), photograph.bytes);
        }
    }

    /// `program`, with the words of `arguments`. A word that starts with `data:` is a path in the test data.
    pub fn program(&self, program: &str, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command.args(arguments.split_whitespace().map(|word| word.strip_prefix("data:").map_or(word.into(), data)));
        command.current_dir(self.0.path()).env("HOME", self.0.path()).env("XDG_CACHE_HOME", self.path(".cache"));
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("ICBENCH_")) {
            command.env_remove(name);
        }
        command
    }

    pub fn command(&self, arguments: &str) -> Command {
        self.program(env!("CARGO_BIN_EXE_icbench"), arguments)
    }

    pub fn icbench(&self, arguments: &str) -> Finished {
        Finished::of(&mut self.command(arguments))
    }

    /// As [`Sandbox::icbench`], in a shell that has run `preparation`, such as `ulimit`.
    #[cfg(target_os = "linux")]
    pub fn icbench_after(&self, preparation: &str, arguments: &str) -> Finished {
        let script = format!("{preparation}; exec \"$0\" {arguments}");
        Finished::of(self.program("sh", "-c").arg(script).arg(env!("CARGO_BIN_EXE_icbench")))
    }

    /// The result of one untuned pass on one thread, unless `arguments` say otherwise. The run must succeed.
    pub fn result(&self, arguments: &str) -> Value {
        self.icbench(&format!("run --tuning none --duration 0 --threads 1 --output - {arguments}")).expect(0).json()
    }
}

/// A program that has ended.
#[derive(Debug)]
pub struct Finished {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub fn expect(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}", self.stderr);
        self
    }

    /// Asserts the exit status, and that standard error has each of `words`.
    #[track_caller]
    pub fn refused(self, status: i32, words: &[&str]) {
        assert!(words.iter().all(|word| self.stderr.contains(word)), "{words:?} are not all in: {}", self.stderr);
        self.expect(status);
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

impl From<Output> for Finished {
    fn from(Output { status, stdout, stderr }: Output) -> Self {
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { status: status.code(), stdout, stderr }
    }
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

pub fn has_warning(result: &Value, code: &str) -> bool {
    result["warnings"].as_array().unwrap().iter().any(|warning| warning["code"] == code)
}
