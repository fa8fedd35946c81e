//! A sweep takes no result for its own that is of other flags, another model or other images, and loses none.

use std::fs;

use super::{QUICK, quick, results};
use crate::crafted::write_model;
use crate::support::{Finished, Sandbox};

const SWEEP: &str = "sweep s.toml --output out";

/// A finished sweep of two points over `model.onnx` and two labelled photographs.
fn finished() -> Sandbox {
    let sandbox = Sandbox::new();
    write_model(&sandbox, [2, 4], [1.0; 3], None);
    sandbox.photographs("photos", 2);
    sandbox.write("photos/val.txt", "0.jpg 1\n1.jpg 2\n");
    let settings = "model = 'model.onnx'\ndataset = 'photos'\ntuning = 'none'\nbatch_count = 2\nthreads = [1, 2]";
    sandbox.write("s.toml", settings);
    sandbox.icbench(SWEEP).expect(0);
    sandbox
}

/// Takes from the results in `out` what format version 1 did not have at first.
fn make_old(sandbox: &Sandbox) {
    for (stem, mut result) in results(sandbox, "out") {
        result.as_object_mut().unwrap().remove("sweep_flags");
        result["dataset"].as_object_mut().unwrap().remove("content_sha256");
        sandbox.write(&format!("out/{stem}.json"), result.to_string());
    }
}

#[track_caller]
fn assert_refused(sandbox: &Sandbox, flags: &str, words: &[&str]) {
    let before = results(sandbox, "out");
    for mode in ["", "--dry-run", "--shard 2/2"] {
        let finished = sandbox.icbench(&format!("{SWEEP} {flags} {mode}"));
        assert_eq!(finished.stdout, "");
        finished.refused(2, words);
    }
    assert_eq!(results(sandbox, "out"), before);
}

#[track_caller]
fn assert_resumes(sandbox: &Sandbox) {
    let before = results(sandbox, "out");
    sandbox.icbench(SWEEP).expect(0);
    assert_eq!(results(sandbox, "out"), before);
}

#[test]
fn a_replaced_model_or_changed_images_or_labels_are_refused_until_they_are_restored() {
    let sandbox = finished();
    let model = fs::read(sandbox.path("model.onnx")).unwrap();
    for is_old in [false, true] {
        if is_old {
            make_old(&sandbox);
        }
        write_model(&sandbox, [2, 4], [1.0, 2.0, 3.0], None);
        assert_refused(&sandbox, "", &["2 results", "threads=1.1: the model has changed"]);
        sandbox.write("model.onnx", &model[..40]);
        assert_refused(&sandbox, "", &["no longer open", "model.onnx"]);
        sandbox.write("model.onnx", &model);

        sandbox.write("photos/val.txt", "0.jpg 1\n1.jpg 3\n");
        assert_refused(&sandbox, "", &["labels have changed"]);
        sandbox.write("photos/val.txt", "0.jpg 1\n1.jpg 2\n");
        sandbox.write("photos/1.jpg", icbench_samples::PHOTOGRAPHS[2].bytes);
        assert_refused(&sandbox, "", &["the images", "have changed"]);
        sandbox.photographs("photos", 2);
        assert_resumes(&sandbox);
    }
}

#[test]
fn a_configuration_that_appears_beside_the_model_is_a_change() {
    let sandbox = finished();
    sandbox.write(
        "preprocessor_config.json",
        r#"{"do_normalize": true, "image_mean": [0.1, 0.2, 0.3], "image_std": [1, 1, 1]}"#,
    );
    assert_refused(&sandbox, "", &["the model has changed: model.companions_sha256 is none"]);
}

#[test]
fn an_image_with_the_same_name_and_size_is_told_by_its_contents() {
    let sandbox = finished();
    let mut image = fs::read(sandbox.path("photos/1.jpg")).unwrap();
    let middle = image.len() / 2;
    image[middle] ^= 1;
    sandbox.write("photos/1.jpg", image);
    assert_refused(&sandbox, "", &["the images have changed"]);
}

#[test]
fn shards_with_different_flags_do_not_merge_into_a_complete_sweep() {
    for flag in ["--batch-size=2", "--normalize=unit", "--tag=a=b"] {
        let sandbox = quick("layout = ['nhwc', 'nchw']");
        sandbox.icbench(&format!("sweep s.toml --output part --shard 1/2 {flag}")).expect(0);
        sandbox.icbench(&format!("{SWEEP} --shard 2/2")).expect(0);
        for (stem, result) in results(&sandbox, "part") {
            sandbox.write(&format!("out/{stem}.json"), result.to_string());
        }
        assert_refused(&sandbox, "", &["1 result of", &format!("it ran with {flag}")]);
        assert_refused(&sandbox, flag, &["1 result of", &format!("it ran without {flag}")]);
    }
}

#[test]
fn without_a_plan_each_result_speaks_for_itself() {
    let sandbox = quick("backend = 'CpuAcc'\nexif = 'APPLY'\ntag = 'a=b'\nimage_cache = 'none'");
    sandbox.icbench(SWEEP).expect(0);
    fs::remove_file(sandbox.path("out/sweep.json")).unwrap();
    assert_refused(&sandbox, "--batch-size 2", &["it ran without --batch-size=2"]);

    make_old(&sandbox);
    assert_refused(&sandbox, "--batch-size 2", &["its batch_size is 1, and the point's is 2"]);
    assert_refused(&sandbox, "--tag c=d", &["it ran without --tag=c=d"]);
    let settings = fs::read_to_string(sandbox.path("s.toml")).unwrap();
    for (line, words) in [
        ("exif = 'APPLY'", "its exif is apply, and the point's is the default"),
        ("resolution = 32", "its resolution is 32, and the point's is 224"),
        ("multiplier = 0.25", "the model has changed"),
    ] {
        sandbox.write("s.toml", settings.replace(line, ""));
        assert_refused(&sandbox, "", &[words]);
    }
    sandbox.write("s.toml", settings);
    assert_resumes(&sandbox);
}

#[test]
fn a_released_result_is_resumed() {
    let sandbox = Sandbox::new();
    sandbox.write("out/run.1.json", include_str!("../../released/v1/result.json"));
    let settings = "layout = 'nchw'\ntuning_file = 'tuning.json'\npreprocess = 'mlperf'\nchannel_order = 'bgr'\n\
                    exif = 'apply'\nbatch_size = 2\nbatch_count = 2\nskip_images = 1\non_bad_image = 'skip'\n\
                    multiplier = 0.25\nresolution = 32\nthreads = 1\ntag = 'board=rev-b'";
    sandbox.write("s.toml", settings.replace("threads = 1", ""));
    assert_refused(&sandbox, "", &["its threads is 1, and the point's is 2"]);
    sandbox.write("s.toml", settings);
    assert_resumes(&sandbox);
}

#[test]
fn results_of_a_model_that_is_elsewhere_must_agree_with_each_other() {
    let sandbox = finished();
    write_model(&sandbox, [2, 4], [1.0, 2.0, 3.0], None);
    sandbox.icbench("sweep s.toml --output other").expect(0);
    fs::remove_file(sandbox.path("model.onnx")).unwrap();
    assert!(sandbox.icbench(SWEEP).expect(0).stderr.contains("not on this machine"));
    fs::copy(sandbox.path("other/threads=2.1.json"), sandbox.path("out/threads=2.1.json")).unwrap();
    assert_refused(&sandbox, "", &["threads=2.1: the model has changed", "another result has"]);
}

#[test]
fn a_result_stores_its_flags_without_the_home_folder() {
    let sandbox = quick("");
    sandbox.photographs("photos", 1);
    let arguments = format!("{SWEEP} --dataset {}", sandbox.path("photos").display());
    sandbox.icbench(&arguments).expect(0);
    let flags = sandbox.json("out/run.1.json")["sweep_flags"].take();
    assert!(flags.as_array().unwrap().contains(&"--dataset=~/photos".into()), "{flags}");
    let by_another_user = Finished::of(sandbox.command(&arguments).env("HOME", sandbox.path("other")));
    assert!(by_another_user.expect(0).stderr.contains("1 run already complete"));
}

#[test]
fn no_file_that_a_sweep_reads_is_written_over() {
    for (file, settings, kept) in [
        ("s.toml", "trace = 's.toml'", "s.toml"),
        ("out/run.1.json", "", "out/run.1.json"),
        ("s.toml", "class_names = 'out/run.1.json'", "out/run.1.json"),
        ("s.toml", "tuning_file = 'out/sweep.json'", "out/sweep.json"),
        ("s.toml", "n = [1, 2]\nlabels = '{n}1'\ntrace = '2{n}'", "21"),
    ] {
        let sandbox = Sandbox::new();
        let text = format!("{QUICK}{settings}");
        [file, kept].iter().for_each(|name| sandbox.write(name, &text));
        sandbox.icbench(&format!("sweep {file} --output out")).refused(2, &["would overwrite", kept]);
        assert_eq!(fs::read_to_string(sandbox.path(kept)).unwrap(), text);
    }
}
