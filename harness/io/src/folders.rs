//! Where this user's caches go.

use std::env;
use std::path::{Path, PathBuf};

/// The folder that the system has for caches.
pub fn cache() -> Option<PathBuf> {
    if cfg!(target_os = "android") {
        env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute()).or_else(dot_cache)
    } else {
        dirs::cache_dir()
    }
}

/// `~/.cache`, which Hugging Face's tools use on every system.
pub fn dot_cache() -> Option<PathBuf> {
    let home = dirs::home_dir();
    let home = if cfg!(target_os = "android") { Some(android_home(home, env::temp_dir())) } else { home };
    Some(home?.join(".cache"))
}

/// Under `adb shell` the home is one of the system's folders, and only the temporary folder can be written to.
fn android_home(home: Option<PathBuf>, temporary: PathBuf) -> PathBuf {
    home.filter(|home| home != Path::new("/") && home != Path::new("/data")).unwrap_or(temporary)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn on_android_the_temporary_folder_stands_in_for_a_home_that_is_the_systems() {
        let home = |home: Option<&str>| android_home(home.map(PathBuf::from), "/data/local/tmp".into());
        for of_adb in [None, Some("/"), Some("/data")] {
            assert_eq!(home(of_adb), Path::new("/data/local/tmp"));
        }
        assert_eq!(home(Some("/data/data/com.termux/files/home")), Path::new("/data/data/com.termux/files/home"));
    }
}
