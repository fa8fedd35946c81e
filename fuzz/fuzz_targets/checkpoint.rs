//! Each input takes the place of one file in a small checkpoint: an array, the settings or the weights.

#![no_main]

use std::fs;
use std::sync::LazyLock;

use icbench_import::checkpoint::Checkpoint;
use tempfile::TempDir;

const CK_FILES: [&str; 5] = [
    "Conv2d_0_weights.npy",
    "Conv2d_13_pointwise_weights.npy",
    "Conv2d_13_pointwise_BatchNorm_gamma.npy",
    "Logits_Conv2d_1c_1x1_weights.npy",
    "Logits_Conv2d_1c_1x1_biases.npy",
];
const CONFIG: &[u8] = br#"{"architecture": "mobilenetv2_025", "num_classes": 10}"#;
const NO_WEIGHTS: &[u8] = b"\x02\0\0\0\0\0\0\0{}";

static FOLDERS: LazyLock<[TempDir; 2]> = LazyLock::new(|| [(); 2].map(|()| TempDir::new().unwrap()));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (folder, files) = match bytes {
        [0x93, ..] => (&FOLDERS[0], CK_FILES.map(|name| (name, bytes)).to_vec()),
        [b'{', ..] => (
            &FOLDERS[1],
            vec![("config.json", bytes), ("preprocessor_config.json", bytes), ("model.safetensors", NO_WEIGHTS)],
        ),
        _ => (&FOLDERS[1], vec![("config.json", CONFIG), ("model.safetensors", bytes)]),
    };
    files.into_iter().for_each(|(name, contents)| fs::write(folder.path().join(name), contents).unwrap());
    let built = Checkpoint::from_folder(folder.path()).and_then(|found| found.build(&found.description.network));
    assert!(!built.expect_err("a network's weights cannot fit in one input").to_string().is_empty());
});
