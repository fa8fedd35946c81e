//! Each input is a byte that picks the format and the options, and then a model file.

#![no_main]

#[path = "../../harness/import/tests/import/exercise.rs"]
mod exercise;

use std::path::Path;

use icbench_import::{Format, ReadOptions, parse, stated_without_graph};

/// In the order of `MODEL_FORMATS` in `seed.py`.
const FORMATS: [Format; 4] = [Format::Tflite, Format::Onnx, Format::OnnxText, Format::Armnn];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [choice, file @ ..] = input else { return };
    let options = match choice & 4 {
        0 => ReadOptions::default(),
        _ => ReadOptions { batch: Some(2), resolution: Some([5, 5]), ..ReadOptions::default() },
    };
    // The folder does not exist, so no external data or config is read.
    let path = Path::new("absent/model");
    let format = FORMATS[usize::from(choice & 3)];
    let stated = stated_without_graph(format, file, path);
    match parse(format, file, path, &options) {
        Ok(model) => {
            assert!(stated.is_ok());
            exercise::exercise(&model.graph);
        }
        Err(refusal) => assert!(!refusal.fault.to_string().is_empty()),
    }
});
