//! The folders in which Python's packages may have put a runtime.

use std::env::{self, consts};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// Lists an interpreter's package folders, without importing any package.
const LIST_PACKAGE_FOLDERS: &str = "import site\n\
    if site.ENABLE_USER_SITE: print(site.getusersitepackages())\n\
    print(*site.getsitepackages(), sep='\\n')";

/// An environment's interpreter, and the name of the one on the `PATH`.
const INTERPRETER: &str = if cfg!(windows) { "Scripts/python" } else { "bin/python" };
const ON_PATH: &str = if cfg!(windows) { "python" } else { "python3" };

static OWN: LazyLock<Vec<PathBuf>> = LazyLock::new(|| own_prefix().map_or_else(Vec::new, |prefix| of_wheel(&prefix)));
static ACTIVE: LazyLock<Vec<PathBuf>> = LazyLock::new(|| listed_by(&active_interpreter()));

/// Those of the environment that this program's wheel is installed in, then those of the active one.
pub fn package_folders() -> impl Iterator<Item = PathBuf> {
    [&OWN, &ACTIVE].into_iter().flat_map(|folders| folders.iter().cloned())
}

/// The folder above the program's own. pipx and uv put only a link on the `PATH`.
fn own_prefix() -> Option<PathBuf> {
    let program = env::current_exe().ok()?;
    // Windows names the file itself already, and its canonical paths are not for every library's loader.
    let program = if cfg!(windows) { program } else { program.canonicalize().ok()? };
    Some(program.parent()?.parent()?.to_owned())
}

/// The folders of the environment at `prefix`, if icbench's wheel is installed there.
fn of_wheel(prefix: &Path) -> Vec<PathBuf> {
    // Of several versions of Python, as `pip install --user` leaves them, only those with the wheel count.
    let mut folders: Vec<_> = site_folders(prefix).into_iter().filter(|folder| has_wheel(folder)).collect();
    if !folders.is_empty() {
        // A virtual environment may include the system's packages, and conda keeps libraries apart from packages.
        folders.extend(listed_by(&prefix.join(INTERPRETER).with_extension(consts::EXE_EXTENSION)));
        folders.push(prefix.join("lib"));
    }
    folders
}

/// Wherever an installer may put the packages whose programs it puts just below `prefix`.
fn site_folders(prefix: &Path) -> Vec<PathBuf> {
    let libraries = ["lib", "lib64"].into_iter().flat_map(|name| entries(&prefix.join(name)));
    let pythons = libraries.filter(|folder| name_of(folder).starts_with("py"));
    let parents = pythons.chain([prefix.join("Lib"), prefix.to_owned()]);
    let sites = parents.flat_map(|parent| ["site-packages", "dist-packages"].map(|name| parent.join(name)));
    sites.chain([prefix.to_owned()]).collect()
}

fn has_wheel(folder: &Path) -> bool {
    let is_record = |name: &str| name.starts_with("icbench-") && name.ends_with(".dist-info");
    entries(folder).iter().any(|entry| is_record(name_of(entry)))
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

fn active_interpreter() -> PathBuf {
    let environment = env::var_os("VIRTUAL_ENV").filter(|folder| !folder.is_empty());
    environment.map_or(ON_PATH.into(), |folder| Path::new(&folder).join(INTERPRETER))
}

/// Without such an interpreter there are none.
fn listed_by(python: &Path) -> Vec<PathBuf> {
    let listing = Command::new(python).args(["-c", LIST_PACKAGE_FOLDERS]).output();
    let listing = listing.map(|output| output.stdout).unwrap_or_default();
    String::from_utf8_lossy(&listing).lines().map(PathBuf::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_packages_beside_the_wheel_come_first_in_every_layout() {
        let layouts = [
            "lib/python3.12/site-packages",
            "lib64/python3.13t/site-packages",
            "lib/python3.11/dist-packages",
            "lib/python/site-packages",
            "Lib/site-packages",
            "site-packages",
            "",
        ];
        for layout in layouts {
            let prefix = tempfile::tempdir().unwrap();
            let prefix = prefix.path();
            fs::create_dir_all(prefix.join("lib/python3.10/site-packages/onnxruntime")).unwrap();
            assert!(of_wheel(prefix).is_empty());
            fs::create_dir_all(prefix.join(layout).join("icbench-0.1.0.dist-info")).unwrap();
            assert_eq!(of_wheel(prefix), [prefix.join(layout), prefix.join("lib")]);
        }
    }
}
