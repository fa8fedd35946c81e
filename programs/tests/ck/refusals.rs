//! What `ck-classify` refuses before it loads a model.

use super::*;

#[test]
fn missing_variables_are_reported_in_cks_order() {
    let (complete, mut place) = (Place::for_run_opt(), Place::new());
    let order = "GRAPH_FILE IMAGE_DIR IMAGE_LIST RESULT_DIR BATCH_COUNT BATCH_SIZE IMAGE_SIZE NORMALIZE_DATA \
                 SUBTRACT_MEAN SILENT_MODE RESOLUTION MULTIPLIER DATA_LAYOUT";
    for name in order.split_whitespace().map(|name| format!("RUN_OPT_{name}")) {
        let outcome = place.classify();
        assert_eq!(outcome.status, Some(255));
        assert_eq!(outcome.stderr, format!("ERROR: Required environment variable {name} is not set\n"));
        place.set(&name, &complete.variables[&name]);
    }
}

#[test]
fn junk_in_a_variable_is_refused_by_name() {
    let cases = "RUN_OPT_BATCH_COUNT=0 RUN_OPT_BATCH_COUNT=-1 RUN_OPT_BATCH_SIZE=2x RUN_OPT_IMAGE_SIZE=5000 \
                 RUN_OPT_NORMALIZE_DATA=maybe RUN_OPT_MULTIPLIER=wide RUN_OPT_DATA_LAYOUT=NWHC RUN_OPT_RESOLUTION=192 \
                 RUN_OPT_GRAPH_FILE=absent CK_CONVOLUTION_METHOD=GEM CK_CONVOLUTION_METHOD=7 ICBENCH_BACKEND=tpu";
    for (name, value) in cases.split_whitespace().filter_map(|case| case.split_once('=')) {
        Place::for_run_opt().set(name, value).classify().fails(255, &["ERROR: ", name, value]);
    }
}

#[test]
fn bad_files_are_refused_before_any_work() {
    let cases: [(&str, &[u8], &[&str]); 7] = [
        ("list.txt", b"a.JPEG\n", &["Not enough images to populate batch 1"]),
        ("list.txt", b"a.JPEG\ngone.JPEG", &["Failed to open image data raw/gone.JPEG"]),
        ("list.txt", b"a.JPEG\n../raw/b.JPEG", &["list.txt, line 2", "inside the image folder"]),
        ("raw/b.JPEG", &[0; 100], &["raw/b.JPEG has 100 bytes", "150528"]),
        ("raw/b.JPEG", &[0; 150_529], &["raw/b.JPEG has 150529 bytes"]),
        ("out", b"a file", &["Unable to create result file out/a.JPEG.txt"]),
        ("conv_methods.txt", b"GEMM\n\nFFT", &["conv_methods.txt, line 3", "FFT"]),
    ];
    for (name, content, parts) in cases {
        let place = Place::for_run_opt();
        place.write(name, content);
        place.classify().fails(255, parts);
    }
    Place::for_run_opt()
        .set("RUN_OPT_IMAGE_LIST", "gone")
        .classify()
        .fails(255, &["Unable to open image list file gone"]);
}

#[test]
fn a_title_in_the_image_list_is_announced_and_not_counted() {
    let place = Place::for_run_opt();
    place.write("list.txt", "\u{feff}My images\r\na.JPEG 65\r\n\r\n");
    place.classify().fails(255, &["taken as a title: My images", "there are 1,"]);
}

#[test]
fn a_failed_run_leaves_no_stale_timer_file() {
    let place = Place::new();
    place.write(TIMER_FILE, "{}");
    place.classify().fails(255, &["ERROR: "]);
    assert!(!place.path(TIMER_FILE).exists());
}

#[test]
fn an_unwritable_timer_file_has_its_own_status() {
    let outcome = Place::for_run_opt().set("XOPENME_TIME_FILE", "list.txt/timers.json").classify();
    assert_eq!(outcome.status, Some(1));
    assert!(outcome.stdout.contains("list.txt/timers.json"), "{outcome:?}");
}

#[test]
fn a_frozen_graph_is_refused_with_the_way_out() {
    Place::new().set("CK_ENV_TENSORFLOW_MODEL_TF_FROZEN_FILEPATH", "model.pb").classify().fails(255, &[".tflite"]);
}

#[test]
fn no_file_that_is_read_is_written_over() {
    for (variables, kept) in [
        ("XOPENME_TIME_FILE=list.txt", "list.txt"),
        ("XOPENME_TIME_FILE=raw/b.JPEG", "raw/b.JPEG"),
        ("XOPENME_TIME_FILE=weights.npy", "weights.npy"),
        ("XOPENME_TIME_FILE=weights.npy RUN_OPT_BATCH_SIZE=junk", "weights.npy"),
        ("XOPENME_TIME_FILE=power XOPENME_FILES=power", "power"),
        ("RUN_OPT_IMAGE_LIST=out/b.JPEG.txt", "out/b.JPEG.txt"),
    ] {
        let mut place = Place::for_run_opt();
        let contents = place.read("list.txt");
        place.write(kept, &contents);
        place.set_all(variables).classify().fails(255, &["would overwrite", kept]);
        assert_eq!(place.read(kept), contents);
    }
}
