//! Hashes this crate's source into the kernel version, so that no tuning outlives the code that it timed.

use std::hash::{DefaultHasher, Hasher};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut hasher = DefaultHasher::new();
    for entry in walkdir::WalkDir::new("src").sort_by_file_name() {
        let entry = entry?;
        if entry.file_type().is_file() {
            hasher.write(&std::fs::read(entry.path())?);
        }
    }
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rustc-env=KERNEL_VERSION={:016x}", hasher.finish());
    Ok(())
}
