//! `icbench ck install`: a CK program entry that runs `ck-classify`. The `ck` client makes the entries.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, bail, ensure};
use icbench_io::write_file;
use serde_json::{Value, json};

use super::preprocess::EXPORTS_FILE;
use super::variables::{JPEG_DIR, JPEG_FILE, LABEL_DIR};
use icbench_io::console;

/// The client's status for an entry that does not exist.
const NOT_FOUND: u64 = 16;
const SCRIPT: &str = "run.sh";

const EXAMPLES: &str = "\
Examples:
  icbench ck install
  icbench ck install --name mobilenets --repo my-experiments --ck ~/venv/bin/ck";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The name of the program entry
    #[arg(long, default_value = "ck-classify", value_parser = entry_name)]
    name: String,
    /// The CK repository to put it in
    #[arg(long, default_value = "local", value_parser = entry_name)]
    repo: String,
    /// The CK client
    #[arg(long, default_value = "ck", value_name = "PROGRAM")]
    ck: PathBuf,
}

/// The client gives meaning to colons, wildcards and leading dashes.
fn entry_name(name: &str) -> Result<String, &'static str> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    let is_fit = is_plain && name.starts_with(char::is_alphanumeric);
    is_fit.then(|| name.to_owned()).ok_or("use letters and digits, with -, _ or . between them")
}

pub fn main(arguments: &Arguments) -> anyhow::Result<()> {
    let icbench = std::env::current_exe().context("cannot tell where icbench is")?;
    let classify = icbench.with_file_name(format!("ck-classify{}", std::env::consts::EXE_SUFFIX));
    ensure!(classify.is_file(), "ck-classify must be beside icbench, as {}", classify.display());

    let (client, entry) = (Client(&arguments.ck), format!("{}:program:{}", arguments.repo, arguments.name));
    if let Some(existing) = client.call("load", &entry, None)? {
        ensure!(existing["dict"]["installed_by"] == "icbench", "{entry} is another program; choose a new --name");
    }
    // The client runs nothing without a description of the platform, which normally comes from its ck-env repository.
    if client.call("search", "os", None)?.is_none_or(|found| found["lst"] == json!([])) {
        client.update(&format!("{}:os:linux-64", arguments.repo), platform())?;
    }
    let folder = client.update(&entry, program())?;
    write_file(&folder.join(SCRIPT), |file| file.write_all(&script(&icbench, &classify)))?;
    console::print(&format!(
        "Installed {entry} in {}. Run it with absolute paths:\n  ck run program:{} --env.CK_ENV_MOBILENET=WEIGHTS \
         --env.CK_ENV_MOBILENET_MULTIPLIER=1.0 --env.{JPEG_DIR}=IMAGES --env.CK_BATCH_COUNT=10\n",
        folder.display(),
        arguments.name
    ))?;
    Ok(())
}

fn platform() -> Value {
    json!({
        "ck_name": "linux", "bits": "64", "generic": "yes", "priority": "yes", "tags": ["standard"],
        "dir_sep": "/", "script_ext": ".sh", "env_set": "export", "env_call": ".", "env_separator": ";",
        "bin_prefix": "./", "env_quotes_if_space": "\"",
    })
}

fn program() -> Value {
    // The client runs the command in the entry's `tmp` folder.
    let run_time = json!({"run_cmd_main": format!("sh ../{SCRIPT}"), "fine_grain_timer_file": "tmp-ck-timer.json"});
    json!({
        "installed_by": "icbench", "no_compile": "yes", "process_in_tmp": "yes",
        "run_cmds": {"default": {"run_time": run_time}},
    })
}

/// Runs the program, and each of the other steps if the variables for it are set.
fn script(icbench: &Path, classify: &Path) -> Vec<u8> {
    let steps = format!(
        r#"if [ -n "${JPEG_DIR}${JPEG_FILE}" ]; then
    "$icbench" ck preprocess
    . ./{EXPORTS_FILE}
fi
"$classify"
if [ -n "${JPEG_DIR}${JPEG_FILE}${LABEL_DIR}" ]; then
    "$icbench" ck postprocess
fi
"#
    );
    let start = b"# Written by `icbench ck install`.\nset -e\nrm -f tmp-ck-timer.json\nicbench=";
    [start.as_slice(), &quoted(icbench), b"\nclassify=", &quoted(classify), b"\n", steps.as_bytes()].concat()
}

/// Text as one word for a POSIX shell, with nothing in it expanded.
pub fn quoted(text: impl AsRef<OsStr>) -> Vec<u8> {
    let pieces: Vec<_> = text.as_ref().as_encoded_bytes().split(|&byte| byte == b'\'').collect();
    [b"'", pieces.join(br"'\''".as_slice()).as_slice(), b"'"].concat()
}

struct Client<'a>(&'a Path);

impl Client<'_> {
    /// Creates an entry or merges `meta` into it, keeping whatever the user has added. Returns its folder.
    fn update(&self, entry: &str, meta: Value) -> anyhow::Result<PathBuf> {
        let reply = self.call("update", entry, Some(json!({"dict": meta})))?;
        let folder = reply.as_ref().and_then(|reply| reply["path"].as_str());
        folder.map(PathBuf::from).with_context(|| format!("CK cannot create {entry}: is there such a repository?"))
    }

    /// The client's reply, or nothing if there is no such entry.
    fn call(&self, action: &str, entry: &str, input: Option<Value>) -> anyhow::Result<Option<Value>> {
        let client = self.0.display();
        let mut command = Command::new(self.0);
        command.args([action, entry, "--common_func", "--out=json"]).stdin(Stdio::null());
        let file = tempfile::Builder::new().suffix(".json").tempfile()?;
        if let Some(input) = input {
            serde_json::to_writer(&file, &input)?;
            command.arg(format!("@{}", file.path().display()));
        }
        let output = command
            .output()
            .with_context(|| format!("cannot run the CK client `{client}` (pip install ck, or give --ck)"))?;
        // After an error, the client repeats it as plain text below its reply.
        let reply = serde_json::Deserializer::from_slice(&output.stdout).into_iter().next();
        let reply: Value = reply.and_then(Result::ok).unwrap_or_default();
        match reply["return"].as_u64() {
            Some(0) => Ok(Some(reply)),
            Some(NOT_FOUND) => Ok(None),
            _ => {
                let said = [output.stdout, output.stderr].concat();
                bail!(
                    "`{client} {action} {entry}` failed: {}",
                    reply["error"].as_str().unwrap_or(String::from_utf8_lossy(&said).trim())
                )
            }
        }
    }
}
