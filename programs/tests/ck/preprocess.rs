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
