//! `ck-classify` on trained weights, against LiteRT's stored outputs.

use super::*;

const FLOAT_MODEL: &str = "mobilenet_v1_0.25_224_float";

/// The values of a `.npy` file, as bytes.
fn npy_data(path: &Path) -> Vec<u8> {
    let file = fs::read(path).unwrap();
    file[10 + usize::from(u16::from_le_bytes([file[8], file[9]]))..].to_vec()
}

/// The stored inputs of one size, by image name.
fn reference_inputs(side: usize) -> Vec<(String, Vec<u8>)> {
    let input = |entry: fs::DirEntry| {
        let name = entry.file_name().to_str()?.strip_suffix(&format!(".{side}.npy"))?.to_owned();
        Some((name, npy_data(&entry.path())))
    };
    let inputs: Vec<_> = test_data("reference/inputs").read_dir().unwrap().flatten().filter_map(input).collect();
    assert_eq!(inputs.len(), 2);
    inputs
}

fn reference_output(model: &str, image: &str) -> Vec<u8> {
    npy_data(&test_data(&format!("reference/outputs/{model}.litert-ref.{image}.npy")))
}

impl Place {
    fn with_weights() -> Self {
        let mut place = Self::for_run_opt();
        place.set("RUN_OPT_GRAPH_FILE", trained_weights());
        place
    }

    fn for_tflite(model: &str, side: usize) -> Self {
        let mut place = Self::new();
        place.set("CK_ENV_TENSORFLOW_MODEL_TFLITE_FILEPATH", test_data(&format!("models/{model}.tflite")));
        place.set("CK_ENV_DATASET_IMAGENET_PREPROCESSED_INPUT_SQUARE_SIDE", side.to_string()).set_all(
            "CK_ENV_DATASET_IMAGENET_PREPROCESSED_DIR=raw CK_ENV_DATASET_IMAGENET_PREPROCESSED_SUBSET_FOF=list.txt \
             CK_RESULTS_DIR=out CK_BATCH_COUNT=2 CK_BATCH_SIZE=1 CK_ENV_TENSORFLOW_MODEL_NORMALIZE_DATA=YES \
             CK_ENV_TENSORFLOW_MODEL_SUBTRACT_MEAN=NO CK_SILENT_MODE=YES ICBENCH_TUNING=none \
             CK_ENV_TENSORFLOW_MODEL_INPUT_LAYER_NAME=input CK_ENV_TENSORFLOW_MODEL_OUTPUT_LAYER_NAME=output",
        );
        place
    }

    /// Writes the stored inputs as raw images, and lists them as Windows would. Returns their names.
    fn list_inputs(&self, side: usize, convert: impl Fn(Vec<u8>) -> Vec<u8>) -> Vec<String> {
        let inputs = reference_inputs(side);
        let names: Vec<_> = inputs.iter().map(|(name, _)| name.clone()).collect();
        inputs.into_iter().for_each(|(name, pixels)| self.write(&format!("raw/{name}"), convert(pixels)));
        self.write("list.txt", format!("\u{feff}{}\r\n", names.join("\r\n\r\n")));
        names
    }

    fn scores(&self, name: &str) -> Vec<f32> {
        self.read(&format!("out/{name}.txt")).lines().map(|line| line.parse().unwrap()).collect()
    }

    #[track_caller]
    fn assert_float_scores(&self, names: &[String]) {
        for name in names {
            let expected = reference_output(FLOAT_MODEL, name);
            let expected: Vec<_> = expected.as_chunks().0[1..].iter().copied().map(f32::from_le_bytes).collect();
            assert_close(&self.scores(name), &expected, 1e-4);
        }
    }
}

#[track_caller]
fn assert_close(actual: &[f32], expected: &[f32], tolerance: f32) {
    assert_eq!((actual.len(), expected.len()), (1000, 1000));
    assert!(actual.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance));
}

#[test]
#[ignore = "needs ICBENCH_TEST_DATA"]
fn scores_are_those_of_litert_in_both_layouts_and_any_batch_size_needs_data() {
    for variables in [
        "RUN_OPT_DATA_LAYOUT=NHWC CK_LWS_TUNER_TYPE=DEFAULT",
        "RUN_OPT_DATA_LAYOUT=nchw RUN_OPT_BATCH_SIZE=2 RUN_OPT_BATCH_COUNT=1 RUN_OPT_NORMALIZE_DATA=YES",
    ] {
        let mut place = Place::with_weights();
        let names = place.list_inputs(224, |pixels| pixels);
        place.set_all(variables).classify().succeeds();
        place.assert_float_scores(&names);
    }
}

#[test]
#[ignore = "needs ICBENCH_TEST_DATA and a Vulkan adapter"]
fn a_named_gpu_gives_the_same_scores_needs_data_needs_gpu() {
    let mut place = Place::with_weights();
    let names = place.list_inputs(224, |pixels| pixels);
    place.variables.extend(
        std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value)))
            .filter(|(name, _)| name.starts_with("VK_")),
    );
    let outcome = place.set_all("ICBENCH_BACKEND= ICBENCH_DEVICE=0").classify().succeeds();
    assert!(outcome.stderr.contains("Running on the gpu back end"), "{outcome:?}");
    place.assert_float_scores(&names);
}

#[test]
#[ignore = "needs ICBENCH_TEST_DATA"]
fn unless_told_it_picks_real_hardware_and_says_which_needs_data() {
    let outcome = Place::with_weights().set("ICBENCH_BACKEND", "").classify().succeeds();
    assert!(outcome.stderr.contains("INFO: Running on the ") && !outcome.stderr.contains("software"), "{outcome:?}");
}

#[test]
#[ignore = "needs ICBENCH_TEST_DATA"]
fn the_report_has_cks_lines_needs_data() {
    let mut place = Place::with_weights();
    place.write("conv_methods.txt", "direct\r\n\r\n0\r\n");
    place.write("watts", "2.5\n");
    place.set_all("CK_LWS_TUNER_TYPE=BIFROST XOPENME_FILES=watts CK_MONITOR_ENERGY=1 ICBENCH_BATCH_SIZE=8");
    let outcome = place.set("RUN_OPT_RESULT_DIR", "a b/$(c)").classify().succeeds();
    let timeless =
        |line: &str| line.split_once(" in ").filter(|_| line.ends_with(" s")).map_or(line, |parts| parts.0).to_owned();
    let expected = format!(
        "INFO: Tuner selected: BifrostTuner|Graph file: {}|Image dir: raw|Image list: list.txt|Image size: 224|\
         Image channels: 3|Prediction classes: 1000|Result dir: a b/$(c)|Batch count: 2|Batch size: 1|Normalize: 1|\
         Subtract mean: 0|Image count in file: 2|Data layout: NHWC||Loading graph...|\
         Loading convolutions methods from conv_methods.txt|    0: direct|    1: |    2: 0||Processing batches...||\
         Batch 1 of 2|Batch loaded|Batch classified||Batch 2 of 2|Batch loaded|Batch classified",
        trained_weights().display()
    );
    assert_eq!(outcome.stdout.lines().map(timeless).collect::<Vec<_>>().join("|"), expected);
    for notice in
        ["Running on the cpu back end", "convolution methods have no effect", "ICBENCH_BATCH_SIZE has no effect"]
    {
        assert!(outcome.stderr.contains(notice), "{outcome:?}");
    }
    assert_eq!(place.path("a b/$(c)").read_dir().unwrap().count(), 2);

    let timers = place.timers();
    let seconds = |key: &str| timers["run_time_state"][key].as_f64().unwrap();
    assert_eq!(timers["execution_time"], seconds("setup_time_s"));
    assert!(seconds("test_time_s") > seconds("prediction_time_total_s") + seconds("images_load_time_s"));
    assert!(seconds("prediction_time_total_s") > seconds("prediction_time_avg_s"));
    assert!((seconds("file_0_energy") - 2.5 * seconds("setup_time_s")).abs() < 1e-5);
}

#[test]
#[ignore = "needs ICBENCH_TEST_DATA"]
fn silent_mode_announces_every_tenth_batch_needs_data() {
    let mut place = Place::with_weights();
    place.write("list.txt", "a.JPEG\n".repeat(30));
    let outcome = place.set_all("RUN_OPT_SILENT_MODE=1 RUN_OPT_BATCH_COUNT=21").classify().succeeds();
    assert!(outcome.stdout.ends_with("Processing batches...\n\nBatch 10 of 21\n\nBatch 20 of 21\n"), "{outcome:?}");
}

#[test]
#[ignore = "needs ICBENCH_TEST_DATA"]
fn subtracting_each_images_mean_makes_all_plain_images_alike_needs_data() {
    let mut place = Place::with_weights();
    place.write("raw/b.JPEG", vec![255; 224 * 224 * 3]);
    place.write("raw/a.JPEG", vec![0; 224 * 224 * 3]);
    place.classify().succeeds();
    assert_ne!(place.scores("a.JPEG"), place.scores("b.JPEG"));
    place.set("RUN_OPT_SUBTRACT_MEAN", "1").classify().succeeds();
    assert_eq!(place.scores("a.JPEG"), place.scores("b.JPEG"));
}

#[test]
#[ignore = "needs ICBENCH_TEST_DATA"]
fn a_float_tflite_file_takes_bytes_or_floats_needs_data() {
    let mut place = Place::for_tflite(FLOAT_MODEL, 224);
    let names = place.list_inputs(224, |pixels| pixels);
    place.set("CK_ENV_TENSORFLOW_MODEL_SUBTRACT_MEAN", "1").set("ML_MODEL_GIVEN_CHANNEL_MEANS", "0 0.0 0");
    assert!(place.classify().succeeds().stdout.contains("Per-channel means to subtract: 0, 0, 0\n"));
    place.assert_float_scores(&names);

    let mut place = Place::for_tflite(FLOAT_MODEL, 224);
    place.list_inputs(224, |pixels| {
        pixels.iter().flat_map(|&pixel| (f32::from(pixel) / 127.5 - 1.0).to_ne_bytes()).collect()
    });
    place
        .set_all("CK_ENV_DATASET_IMAGENET_PREPROCESSED_DATA_TYPE=float32 CK_BATCH_SIZE=2 CK_BATCH_COUNT=1")
        .classify()
        .succeeds();
    place.assert_float_scores(&names);
}

#[test]
#[ignore = "needs ICBENCH_TEST_DATA"]
fn quantized_tflite_files_take_the_bytes_as_they_are_needs_data() {
    let unsigned: fn(u8) -> f32 = |byte| f32::from(byte) / 255.0;
    let signed: fn(u8) -> f32 = |byte| f32::from(byte ^ 0x80) / 256.0;
    for (model, real) in [("mobilenet_v1_0.25_128_quant", unsigned), ("keras_mobilenet_v1_0.25_128_int8", signed)] {
        let place = Place::for_tflite(model, 128);
        let names = place.list_inputs(128, |pixels| pixels);
        place.classify().succeeds();
        for name in names {
            let expected: Vec<_> = reference_output(model, &name).into_iter().map(real).collect();
            assert_close(&place.scores(&name), &expected[expected.len() - 1000..], 1.001 / 255.0);
        }
    }
}

#[test]
#[ignore = "needs ICBENCH_TEST_DATA"]
fn a_model_that_does_not_fit_is_refused_needs_data() {
    for (model, side, cause) in [(FLOAT_MODEL, 128, "the model takes 224x224x3"), ("vww_96_int8", 96, "2 outputs")] {
        let place = Place::for_tflite(model, side);
        place.list_inputs(side, |pixels| pixels);
        place.classify().fails(255, &[cause]);
    }
    Place::with_weights().set("RUN_OPT_MULTIPLIER", "0.50").classify().fails(255, &["RUN_OPT_MULTIPLIER", "0.25"]);
}
