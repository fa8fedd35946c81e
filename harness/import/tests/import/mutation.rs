//! Seeded damage to model files. A reader may accept or refuse the result, but must not panic, hang or take much memory.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::process::Command;

use icbench_import::{Format, ReadOptions, parse};

use crate::exercise::exercise;

/// Runs `body` in a process of its own, with 1 GiB of address space and two minutes of processor time.
/// `test` is the full name of the calling test.
pub fn confined(test: &str, body: impl FnOnce()) {
    const INSIDE: &str = "ICBENCH_TEST_CONFINED";
    if !cfg!(target_os = "linux") || std::env::var_os(INSIDE).is_some() {
        return body();
    }
    let output = Command::new("sh")
        .args(["-c", r#"ulimit -v 1048576 && ulimit -t 120 && exec "$0" --include-ignored --exact "$1""#])
        .arg(std::env::current_exe().unwrap())
        .arg(test)
        .env(INSIDE, "1")
        .output()
        .unwrap();
    let [out, errors] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success() && out.contains(" 1 passed"), "{}\n{out}\n{errors}", output.status);
}

/// `original` with a few bytes or aligned words changed, or cut short.
pub fn mutated(original: &[u8], seed: u64) -> Vec<u8> {
    const WORDS: [u32; 12] = [0, 1, 2, 3, 4, 7, 255, 1 << 16, 1 << 24, 0x7fff_ffff, 1 << 31, u32::MAX];
    let (mut bytes, mut random) = (original.to_vec(), fastrand::Rng::with_seed(seed));
    for _ in 0..random.usize(1..=3) {
        let (at, other) = (random.usize(..bytes.len()), random.usize(..bytes.len()));
        let word = match random.u8(..40) {
            0 => return bytes[..at].to_vec(),
            1..=6 => vec![random.u8(..)],
            7..=16 => vec![bytes[at].wrapping_add_signed(random.i8(-4..=4))],
            17..=22 => original[other & !3..].iter().copied().take(4).collect(),
            _ => WORDS[random.usize(..WORDS.len())].to_le_bytes().to_vec(),
        };
        let start = if word.len() == 1 { at } else { at & !3 };
        bytes[start..].iter_mut().zip(word).for_each(|(byte, new)| *byte = new);
    }
    bytes
}

/// Reads `count` mutations of a file, and puts each that is accepted through the passes and, if it is small, runs it.
/// Returns how many were accepted.
pub fn survive(format: Format, name: &str, original: &[u8], count: u64) -> u64 {
    let accepted = (0..count).filter(|&seed| {
        let bytes = mutated(original, seed << 32 | original.len() as u64);
        let attempt =
            || parse(format, &bytes, Path::new(name), &ReadOptions::default()).map(|model| exercise(&model.graph));
        catch_unwind(AssertUnwindSafe(attempt)).unwrap_or_else(|_| panic!("mutation {seed} of {name} panics")).is_ok()
    });
    accepted.count() as u64
}
