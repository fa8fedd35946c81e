//! Finding a runtime's shared library.

mod python;

use std::env::{self, consts};
use std::fs;
use std::path::{Path, PathBuf};

use crate::instance::Library;
use crate::package::Package;

impl Package {
    /// Loads the first library found. An error says what to install.
    pub fn load(&self, folders: &[PathBuf]) -> Result<(PathBuf, Box<dyn Library>), String> {
        let Self { title, requirement, .. } = self;
        let advice = format!("run `pip install '{requirement}'`, or name its folder in ICBENCH_RUNTIME_PATH");
        let unfit = |path: &Path, cause| format!("{} cannot be used as {title}: {cause}; {advice}", path.display());
        let found = self.find(folders);
        let path = found.clone().unwrap_or_else(|| libloading::library_filename(self.stem).into());
        (self.check_environment)()?;
        // SAFETY: loading runs the library's initialisers. The user installed it and asked for it by name.
        let library = match unsafe { open(&path) } {
            Ok(library) => library,
            Err(cause) if found.is_some() => return Err(unfit(&path, cause.to_string())),
            Err(_) => return Err(format!("{title} was not found: {advice}")),
        };
        let library = (self.start)(library, &path).map_err(|cause| unfit(&path, cause.to_string()))?;
        Ok((path, library))
    }

    fn find(&self, folders: &[PathBuf]) -> Option<PathBuf> {
        let listed = env::var_os("ICBENCH_RUNTIME_PATH").unwrap_or_default();
        let listed = env::split_paths(&listed).filter(|folder| !folder.as_os_str().is_empty());
        let mut folders = folders.iter().cloned().chain(listed).chain(python::package_folders());
        let file = folders.find_map(|folder| self.file_in(&folder).or_else(|| self.file_in(&folder.join(self.folder))));
        std::path::absolute(file?).ok()
    }

    /// The library directly in `folder`, which may also name the file itself.
    ///
    /// Wheels have only the name with a version. The shortest name is preferred, and then the latest.
    fn file_in(&self, folder: &Path) -> Option<PathBuf> {
        if folder.is_file() {
            return is_library(folder.file_name()?.to_str()?, self.stem).then(|| folder.to_owned());
        }
        let names = fs::read_dir(folder).ok()?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
        let fitting = names.filter(|name| is_library(name, self.stem));
        Some(folder.join(fitting.min_by(|a, b| (a.len(), b).cmp(&(b.len(), a)))?))
    }
}

/// Opens a library, and those that it needs from its own folder.
///
/// # Safety
/// As for [`libloading::Library::new`].
unsafe fn open(path: &Path) -> Result<libloading::Library, libloading::Error> {
    // Windows would look for them beside the program, and elsewhere a library says where they are.
    #[cfg(windows)]
    if path.is_absolute() {
        use libloading::os::windows::{LOAD_WITH_ALTERED_SEARCH_PATH, Library};
        // SAFETY: passed on from the caller.
        return unsafe { Library::load_with_flags(path, LOAD_WITH_ALTERED_SEARCH_PATH) }.map(Into::into);
    }
    // SAFETY: passed on from the caller.
    unsafe { libloading::Library::new(path) }
}

/// Whether `name` is the platform's name for the library `stem`, with a version before or after the extension.
fn is_library(name: &str, stem: &str) -> bool {
    let rest = name.strip_prefix("lib").unwrap_or(name).strip_prefix(stem).and_then(|rest| rest.strip_prefix('.'));
    let is_number = |part: &&str| part.bytes().all(|byte| byte.is_ascii_digit());
    rest.is_some_and(|rest| rest.split('.').filter(|part| !is_number(part)).eq([consts::DLL_EXTENSION]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_library_is_known_with_any_version_and_its_neighbours_are_not() {
        let is_found = |name: &str| is_library(&name.replace("EXT", consts::DLL_EXTENSION), "onnxruntime");
        let names = ["libonnxruntime.EXT", "libonnxruntime.EXT.1.32.0", "libonnxruntime.1.32.0.EXT", "onnxruntime.EXT"];
        assert!(names.into_iter().all(is_found));
        let others =
            ["libonnxruntime_providers_shared.EXT", "libonnxruntime.a", "libonnxruntime.EXT.bak", "onnxruntime"];
        assert!(!others.into_iter().any(is_found));
    }
}
