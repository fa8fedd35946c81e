//! Choosing kernels, and the tuning file.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use icbench_engine::{Scope, Tuner, TuningLevel};
use tempfile::TempDir;

fn scope() -> Scope {
    Scope { device: "card".into(), driver: "1.0".into(), kernel_version: "abc".into(), precision: "f32".into() }
}

fn file() -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("cache/tuning.json");
    (folder, path)
}

/// Chooses among candidates that take `micros`, where 0 cannot run. Also says whether anything was timed.
fn choose(tuner: &mut Tuner, scope: &Scope, layer: &str, micros: &[u64]) -> (usize, bool) {
    let (names, mut timed): (Vec<_>, _) = ((0..micros.len()).map(|index| format!("kernel{index}")).collect(), false);
    let choice = tuner.choose(scope, layer, &names, |index| {
        timed = true;
        Ok((micros[index] > 0).then(|| Duration::from_micros(micros[index])))
    });
    (choice.unwrap(), timed)
}

/// A whole run with one layer. Says whether it tuned, and the codes of its notices.
fn run(path: &Path, level: TuningLevel, scope: &Scope, layer: &str) -> (bool, Vec<&'static str>) {
    let mut tuner = Tuner::open(level, path.to_owned());
    let (choice, timed) = choose(&mut tuner, scope, layer, &[30, 10, 20]);
    tuner.save();
    assert_eq!((choice, tuner.stats().tuned, tuner.stats().reused), (1, usize::from(timed), usize::from(!timed)));
    (timed, tuner.notices().iter().map(|notice| notice.code).collect())
}

fn rapid(path: &Path) -> (bool, Vec<&'static str>) {
    run(path, TuningLevel::Rapid, &scope(), "layer")
}

#[test]
fn the_fastest_usable_candidate_wins_unless_the_default_is_as_good() {
    let winner = |micros: &[u64]| choose(&mut Tuner::new(TuningLevel::Rapid), &scope(), "layer", micros).0;
    assert_eq!([winner(&[1000, 900, 950]), winner(&[1000, 995]), winner(&[0, 50, 0, 40])], [1, 0, 3]);
    assert_eq!(choose(&mut Tuner::new(TuningLevel::None), &scope(), "layer", &[9, 1]), (0, false));
    let names = ["a".to_owned(), "b".to_owned()];
    assert!(Tuner::new(TuningLevel::Rapid).choose(&scope(), "layer", &names, |_| Ok(None)).is_err());
}

#[test]
fn a_slow_first_run_and_one_outlier_do_not_count() {
    let mut runs = 0;
    let names = ["default".to_owned(), "better".to_owned()];
    let choice = Tuner::new(TuningLevel::Rapid).choose(&scope(), "layer", &names, |index| {
        runs += index;
        Ok(Some(Duration::from_micros(if index == 0 {
            100
        } else if runs <= 2 {
            9000
        } else {
            90
        })))
    });
    assert_eq!(choice.unwrap(), 1);
}

#[test]
fn a_second_run_tunes_nothing_unless_it_is_more_thorough() {
    let (_folder, path) = file();
    assert_eq!([rapid(&path), rapid(&path)], [(true, vec![]), (false, vec![])]);
    assert!(run(&path, TuningLevel::Normal, &scope(), "layer").0);
    assert!(!rapid(&path).0 && !run(&path, TuningLevel::None, &scope(), "layer").0);
}

#[test]
fn a_change_in_any_part_of_the_key_tunes_again() {
    let other = || "other".to_owned();
    let changes = [
        (Scope { device: other(), ..scope() }, "layer", vec![]),
        (Scope { driver: other(), ..scope() }, "layer", vec!["tuning_outdated"]),
        (Scope { kernel_version: other(), ..scope() }, "layer", vec!["tuning_outdated"]),
        (Scope { precision: other(), ..scope() }, "layer", vec![]),
        (scope(), "another shape", vec![]),
    ];
    for (changed, layer, notices) in changes {
        let (_folder, path) = file();
        rapid(&path);
        assert_eq!(run(&path, TuningLevel::Rapid, &changed, layer), (true, notices), "{changed:?}");
        assert!(!rapid(&path).0, "the first choice is kept");
    }
    assert_ne!(Scope::version_of(["fn a()"]), Scope::version_of(["fn b()"]));
}

#[test]
fn a_stored_kernel_that_is_no_longer_offered_is_tuned_again() {
    let (_folder, path) = file();
    rapid(&path);
    fs::write(&path, fs::read_to_string(&path).unwrap().replace("kernel1", "retired")).unwrap();
    assert!(rapid(&path).0);
}

#[test]
fn a_truncated_file_is_reported_and_replaced() {
    let (_folder, path) = file();
    rapid(&path);
    let whole = fs::read(&path).unwrap();
    for length in [0, 9, whole.len() / 2, whole.len() - 1] {
        fs::write(&path, &whole[..length]).unwrap();
        assert_eq!([rapid(&path), rapid(&path)], [(true, vec!["tuning_file_damaged"]), (false, vec![])]);
    }
}

#[test]
fn a_file_damaged_beyond_recognition_is_set_aside_and_replaced() {
    let (_folder, path) = file();
    rapid(&path);
    for contents in [&[0; 300][..], b"{\r\n\t\"icbench_tuning_version\": 1, \"scopes\": 7}", b"\xff junk"] {
        fs::write(&path, contents).unwrap();
        assert_eq!([rapid(&path), rapid(&path)], [(true, vec!["tuning_file_damaged"]), (false, vec![])]);
    }
    assert_eq!(fs::read(path.with_added_extension("damaged")).unwrap(), b"\xff junk");
}

#[test]
fn a_file_that_happens_to_have_the_locks_name_keeps_its_contents() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("yarn.lock"), "versions").unwrap();
    assert_eq!(rapid(&folder.path().join("yarn")), (true, vec![]));
    assert_eq!(fs::read_to_string(folder.path().join("yarn.lock")).unwrap(), "versions");

    fs::write(folder.path().join("yarn"), "packages").unwrap();
    assert_eq!(rapid(&folder.path().join("yarn")), (true, vec!["tuning_file_damaged", "tuning_file_unsaved"]));
    assert_eq!(fs::read_to_string(folder.path().join("yarn")).unwrap(), "packages");
}

#[test]
fn a_file_that_an_editor_saved_is_still_used() {
    let (_folder, path) = file();
    rapid(&path);
    fs::write(&path, format!("\u{feff}{}\r\n", fs::read_to_string(&path).unwrap().replace('\n', "\r\n"))).unwrap();
    assert_eq!(rapid(&path), (false, vec![]));
}

#[cfg(unix)]
#[test]
fn a_link_is_followed_and_a_pipe_stands_for_no_file() {
    let (folder, path) = file();
    let [link, pipe] = ["link", "pipe"].map(|name| folder.path().join(name));
    std::os::unix::fs::symlink(&path, &link).unwrap();
    assert_eq!([rapid(&link), rapid(&path)], [(true, vec![]), (false, vec![])]);
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    assert_eq!(rapid(&pipe), (true, vec![]));
    assert!(link.is_symlink() && !pipe.is_file());
}

#[test]
fn a_file_that_is_not_ours_is_left_alone() {
    let newer = "{\n  \"icbench_tuning_version\": 2,\n  \"scopes\": []\n}";
    for contents in ["my notes", "{\"schema_version\": 1}", newer] {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("notes.json");
        fs::write(&path, contents).unwrap();
        for _ in 0..2 {
            assert_eq!(rapid(&path), (true, vec!["tuning_file_damaged", "tuning_file_unsaved"]));
        }
        assert_eq!(fs::read_to_string(&path).unwrap(), contents);
    }
}

#[test]
fn concurrent_writers_keep_each_others_choices() {
    let (_folder, path) = file();
    let layers = |writer: usize| (0..5).map(move |layer| format!("layer {writer}.{layer}"));
    std::thread::scope(|threads| {
        for writer in 0..4 {
            let path = &path;
            threads.spawn(move || {
                layers(writer)
                    .for_each(|layer| assert_eq!(run(path, TuningLevel::Rapid, &scope(), &layer), (true, vec![])))
            });
        }
    });
    assert!((0..4).flat_map(layers).all(|layer| !run(&path, TuningLevel::Rapid, &scope(), &layer).0));
}
