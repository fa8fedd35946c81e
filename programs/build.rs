//! Records the commit that the programs are built from, and shows maturin where the delegate is.

use std::path::Path;
use std::process::Command;

fn git(arguments: &[&str]) -> Option<String> {
    let output = Command::new("git").args(arguments).output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    record_commit();
    #[cfg(unix)]
    if let Err(cause) = link_delegate() {
        println!("cargo::warning=a wheel of this build would lack the TFLite delegate: {cause}");
    }
}

/// Makes `OUT_DIR/lib` lead to the folder in which Cargo builds the delegate, a dependency of `execute-network`.
///
/// maturin packs either programs or a library, and beyond that only files in `OUT_DIR`. The delegate does not
/// exist yet, so it cannot be copied there.
#[cfg(unix)]
fn link_delegate() -> std::io::Result<()> {
    use std::io::ErrorKind;

    // In Cargo's older and newer layout of the build folder.
    const FOLDERS: [&str; 2] = ["../../../deps", "../../../icbench-delegate"];
    let out = std::path::PathBuf::from(std::env::var_os("OUT_DIR").ok_or(ErrorKind::NotFound)?);
    let folder = FOLDERS.into_iter().find(|folder| out.join(folder).is_dir()).ok_or(ErrorKind::NotFound)?;
    match std::os::unix::fs::symlink(folder, out.join("lib")) {
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => Ok(()),
        linked => linked,
    }
}

fn record_commit() {
    // An unpacked copy of this crate may lie inside some other project's repository.
    let commit = git(&["ls-files", "--error-unmatch", "build.rs"]).and_then(|_| git(&["rev-parse", "HEAD"]));
    if let Some(commit) = commit {
        println!("cargo::rustc-env=BUILT_FROM_COMMIT={commit}");
    }
    if let Some(log) = git(&["rev-parse", "--git-path", "logs/HEAD"]).filter(|log| Path::new(log).exists()) {
        println!("cargo::rerun-if-changed={log}");
    }
}
