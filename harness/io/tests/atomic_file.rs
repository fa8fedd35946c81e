use std::fs;
use std::io::{self, Write};
use std::path::Path;

use icbench_io::atomic_file::{check_replaceable, replace};

fn write(path: &Path, text: &str) -> io::Result<()> {
    replace(path, |file| file.write_all(text.as_bytes()))
}

#[test]
fn the_old_file_stands_during_a_write_and_alone_after_one_that_fails() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("result.json");
    fs::write(&path, "earlier").unwrap();
    let full_disk = |file: &mut dyn Write| {
        file.write_all(&[0; 50_000])?;
        assert_eq!(fs::read_to_string(&path)?, "earlier");
        Err(io::ErrorKind::StorageFull.into())
    };
    assert_eq!(replace(&path, full_disk).unwrap_err().kind(), io::ErrorKind::StorageFull);
    assert_eq!(fs::read_to_string(&path).unwrap(), "earlier");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[cfg(unix)]
#[test]
fn links_and_permissions_survive_and_a_read_only_file_is_refused() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = tempfile::tempdir().unwrap();
    let [link, path, cycle] = ["latest", "runs/file", "cycle"].map(|name| folder.path().join(name));
    symlink("runs/file", &link).unwrap();
    write(&link, "first").unwrap();
    fs::set_permissions(&path, PermissionsExt::from_mode(0o600)).unwrap();
    write(&link, "second").unwrap();
    assert!(link.is_symlink() && fs::metadata(&path).unwrap().permissions().mode() & 0o777 == 0o600);

    fs::set_permissions(&path, PermissionsExt::from_mode(0o400)).unwrap();
    symlink("cycle", &cycle).unwrap();
    for refused in [&link, &cycle, folder.path()] {
        assert!(check_replaceable(refused).is_err() && write(refused, "third").is_err(), "{}", refused.display());
    }
    assert_eq!(fs::read_to_string(&path).unwrap(), "second");
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_behind_a_descriptor_is_appended_to() {
    use std::os::fd::AsRawFd;
    let log = tempfile::NamedTempFile::new().unwrap();
    fs::write(&log, "earlier, ").unwrap();
    write(Path::new(&format!("/dev/fd/{}", log.as_raw_fd())), "later").unwrap();
    assert_eq!(fs::read_to_string(&log).unwrap(), "earlier, later");
}
