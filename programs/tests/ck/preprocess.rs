use std::time::UNIX_EPOCH;

use icbench_samples::PHOTOGRAPHS;

use super::*;

const CACHE: &str = "../preprocessed/32-0-87.5";

/// Three photographs in `jpegs`, to be converted at 32 pixels.
fn with_photographs() -> Place {
    let mut place = Place::new();
    for (name, photograph) in ["c.jpg", "a.JPEG", "b.jpeg", "a.png"].iter().zip(PHOTOGRAPHS) {
        place.write(&format!("jpegs/{name}"), photograph.bytes);
    }
    place.set_all("CK_ENV_DATASET_IMAGENET_VAL=jpegs CK_ENV_MOBILENET_RESOLUTION=32");
    place
}

/// The variables that a shell has after reading the exports.
fn exported(place: &Place) -> String {
    place.run("sh", &["-c", ". ./tmp-ck-env.sh && env"]).succeeds().stdout
}

#[test]
fn images_are_sorted_skipped_converted_and_handed_on() {
    let mut place = with_photographs();
    place.set_all("CK_SKIP_IMAGES=1 CK_BATCH_SIZE=2 CK_NORMALIZE_DATA=NO").set("CK_ENV_MOBILENET", "it's $(here)");
    place.step("preprocess").succeeds();
    assert_eq!(place.read("image_list.txt"), "b.jpeg\nc.jpg\n");
    assert_eq!(fs::read(place.path(CACHE).join("c.jpg")).unwrap().len(), 32 * 32 * 3);
    let variables = exported(&place);
    let expected = "GRAPH_FILE=it's $(here)|IMAGE_DIR=../preprocessed/32-0-87.5|IMAGE_LIST=image_list.txt|\
                    RESULT_DIR=predictions|BATCH_COUNT=1|BATCH_SIZE=2|IMAGE_SIZE=32|NORMALIZE_DATA=0|SUBTRACT_MEAN=0|\
                    SILENT_MODE=0|RESOLUTION=32|MULTIPLIER=1.0|DATA_LAYOUT=NCHW";
    for assignment in expected.split('|') {
        assert!(variables.contains(&format!("RUN_OPT_{assignment}\n")), "{assignment} in {variables}");
    }
}

#[test]
fn a_model_left_over_from_an_earlier_call_is_not_run_in_place_of_the_named_one() {
    let mut place = with_photographs();
    place.set_all("RUN_OPT_GRAPH_FILE=old CK_ENV_TENSORFLOW_MODEL_TFLITE_FILEPATH=new.tflite");
    place.step("preprocess").succeeds();
    let variables = exported(&place);
    assert!(!variables.contains("RUN_OPT_GRAPH_FILE") && variables.contains("_SQUARE_SIDE=32\n"), "{variables}");
    assert!(place.set("CK_ENV_MOBILENET", "old").step("preprocess").stderr.contains("each name a model"));
}

#[test]
fn the_cache_is_reused_only_for_the_same_source_and_settings() {
    let mut place = with_photographs();
    let path = place.path(CACHE).join("c.jpg");
    let converted = |place: &Place| {
        place.step("preprocess").succeeds();
        fs::read(&path).unwrap()
    };
    let original = converted(place.set("CK_SKIP_IMAGES", "2"));
    let is_reused = |place: &Place| {
        fs::File::options().write(true).open(&path).unwrap().set_modified(UNIX_EPOCH).unwrap();
        assert_eq!(converted(place), original);
        fs::metadata(&path).unwrap().modified().unwrap() == UNIX_EPOCH
    };
    assert!(is_reused(&place));
    for damaged in [vec![0; original.len()], original[..100].to_vec()] {
        fs::write(&path, damaged).unwrap();
        assert_eq!(converted(&place), original);
    }
    assert!(!is_reused(place.set("CK_RECREATE_CACHE", "YES")));

    let reversed: Vec<_> = original.chunks(3).flat_map(|pixel| pixel.iter().rev().copied()).collect();
    assert_eq!(converted(place.set_all("CK_RECREATE_CACHE=NO CK_ENV_TENSORFLOW_MODEL_CONVERT_TO_BGR=YES")), reversed);
    place.write("others/c.jpg", PHOTOGRAPHS[4].bytes);
    assert_ne!(converted(place.set_all("CK_ENV_DATASET_IMAGENET_VAL=others CK_SKIP_IMAGES=0")), reversed);
}

#[test]
fn every_crop_gives_a_whole_square() {
    for (variables, folder) in [
        ("CK_CROP_PERCENT=0", "32-0-0.0"),
        ("CK_CROP_PERCENT=120", "32-0-120.0"),
        ("CK_TMP_IMAGE_SIZE=49", "32-49-87.5"),
    ] {
        let mut place = with_photographs();
        place.set_all(variables).step("preprocess").succeeds();
        assert_eq!(fs::read(place.path("../preprocessed").join(folder).join("a.JPEG")).unwrap().len(), 32 * 32 * 3);
    }
}

#[test]
fn one_image_is_found_by_name_or_by_path() {
    for file in ["b.jpeg", "jpegs/b.jpeg"] {
        let mut place = with_photographs();
        place.set("CK_IMAGE_FILE", file).set("CK_BATCH_COUNT", "3").step("preprocess").succeeds();
        assert_eq!(place.read("image_list.txt"), "b.jpeg\n");
        assert!(place.path("../preprocessed/single-image/b.jpeg").exists());
        assert!(exported(&place).contains("RUN_OPT_BATCH_COUNT=1\n"));
    }
}

#[test]
fn the_later_era_converts_to_rgb8_or_picks_from_converted_files() {
    let mut place = with_photographs();
    place
        .set_all("CK_ENV_TENSORFLOW_MODEL_TFLITE_FILEPATH=model.tflite CK_BATCH_COUNT=3")
        .step("preprocess")
        .succeeds();
    assert_eq!(place.read("image_list.txt"), "a.rgb8\nb.rgb8\nc.rgb8\n");
    assert!(exported(&place).contains("CK_ENV_DATASET_IMAGENET_PREPROCESSED_DIR=../preprocessed/32-opencv\n"));

    place.set_all("CK_ENV_DATASET_IMAGENET_VAL= CK_ENV_DATASET_IMAGENET_PREPROCESSED_DIR=../preprocessed/32-opencv");
    place.set_all("CK_BATCH_COUNT=1 CK_SKIP_IMAGES=1").step("preprocess").succeeds();
    assert_eq!(place.read("image_list.txt"), "b.rgb8\n");
}

#[test]
fn a_shortage_junk_or_a_bad_image_is_refused() {
    with_photographs()
        .set("CK_BATCH_COUNT", "4")
        .step("preprocess")
        .fails(1, &["jpegs", "Not enough images", "need 4"]);
    with_photographs().set("CK_SUBTRACT_MEAN", "sure").step("preprocess").fails(2, &["CK_SUBTRACT_MEAN", "sure"]);
    Place::new().step("preprocess").fails(2, &["CK_ENV_DATASET_IMAGENET_VAL is not set"]);
    let place = with_photographs();
    place.write("jpegs/a.JPEG", &PHOTOGRAPHS[0].bytes[..9000]);
    place.step("preprocess").fails(1, &["a.JPEG", "truncated"]);
}

#[test]
fn a_photograph_is_never_overwritten_by_its_raw_form() {
    let mut place = with_photographs();
    place.write("32-0-87.5/a.JPEG", PHOTOGRAPHS[0].bytes);
    place
        .set_all("CK_ENV_DATASET_IMAGENET_VAL=32-0-87.5 CK_IMG_CACHE_DIR=.")
        .step("preprocess")
        .fails(1, &["in the way"]);
    assert_eq!(fs::read(place.path("32-0-87.5/a.JPEG")).unwrap(), PHOTOGRAPHS[0].bytes);
}

#[test]
fn an_image_with_the_same_name_size_and_date_is_told_by_its_contents() {
    let place = with_photographs();
    let length = PHOTOGRAPHS[0].bytes.len().max(PHOTOGRAPHS[1].bytes.len());
    let [first, second] = [0, 1].map(|index| {
        let mut padded = PHOTOGRAPHS[index].bytes.to_vec();
        padded.resize(length, 0);
        place.write("jpegs/a.JPEG", padded);
        fs::File::options().write(true).open(place.path("jpegs/a.JPEG")).unwrap().set_modified(UNIX_EPOCH).unwrap();
        place.step("preprocess").succeeds();
        fs::read(place.path(CACHE).join("a.JPEG")).unwrap()
    });
    assert_ne!(first, second);
}

#[test]
fn the_list_never_replaces_an_image() {
    let mut place = with_photographs();
    place.set("RUN_OPT_IMAGE_LIST", "jpegs/a.JPEG").step("preprocess").fails(2, &["would overwrite jpegs/a.JPEG"]);
    assert_eq!(fs::read(place.path("jpegs/a.JPEG")).unwrap(), PHOTOGRAPHS[1].bytes);
}

#[test]
fn only_the_later_era_applies_exif_orientation() {
    for (variables, raw, white_corners) in [
        ("CK_ENV_MOBILENET=weights", "a.JPEG", [true, false, true, false]),
        ("CK_ENV_TENSORFLOW_MODEL_TFLITE_FILEPATH=model.tflite", "a.rgb8", [true, true, false, false]),
    ] {
        let mut place = with_photographs();
        place.write("jpegs/a.JPEG", include_bytes!("../../../harness/dataset/tests/fixtures/turned.jpg"));
        place.set_all(variables).set("CK_IMAGE_FILE", "a.JPEG").step("preprocess").succeeds();
        let pixels = fs::read(place.path("../preprocessed/single-image").join(raw)).unwrap();
        assert_eq!([0, 31, 31 * 32, 32 * 32 - 1].map(|corner| pixels[corner * 3] > 128), white_corners);
    }
}

#[test]
#[ignore = "needs Python"]
fn the_later_era_crops_and_interpolates_as_opencv_does_needs_python() {
    let python = std::env::var_os("ICBENCH_TEST_PYTHON").expect("ICBENCH_TEST_PYTHON names an interpreter");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/python/opencv_crop.py");
    for (prefix, side, percent, method, folder) in [
        ("CK_ENV_DATASET_IMAGENET_PREPROCESSED", "32", "87.5", "INTER_LINEAR", "32-opencv"),
        ("CK_ENV_DATASET_IMAGENET_PREPROCESSED", "32", "100", "INTER_AREA", "32-opencv-100.0-area"),
        ("", "33", "55", "INTER_LINEAR", "33-opencv-55.0-bilinear"),
    ] {
        let mut place = with_photographs();
        place.run(&python, &[script, "jpegs/a.JPEG", "expected", side, percent, method]).succeeds();
        place.set("CK_ENV_TENSORFLOW_MODEL_TFLITE_FILEPATH", "model.tflite").set("CK_ENV_MOBILENET_RESOLUTION", side);
        place.set_all(&format!("{prefix}_CROP_FACTOR={percent} {prefix}_INTERPOLATION_METHOD={method}"));
        place.step("preprocess").succeeds();
        let raw = fs::read(place.path(&format!("../preprocessed/{folder}/a.rgb8"))).unwrap();
        let expected = fs::read(place.path("expected")).unwrap();
        assert_eq!(raw.len(), expected.len());
        assert!(raw.iter().zip(expected).all(|(ours, theirs)| ours.abs_diff(theirs) <= 1), "{folder}");
    }
}

#[test]
fn junk_in_the_later_eras_crop_or_interpolation_is_refused() {
    for (name, value) in [("_CROP_FACTOR", "0.875"), ("_CROP_FACTOR", "120"), ("_INTERPOLATION_METHOD", "INTER_CUBIC")]
    {
        let mut place = with_photographs();
        place.set("CK_ENV_TENSORFLOW_MODEL_TFLITE_FILEPATH", "model.tflite").set(name, value);
        place.step("preprocess").fails(2, &[name, value]);
    }
}
