//! Seeded damage to `.npy` files, safetensors and configurations.

use std::fs;
use std::path::Path;

use icbench_import::checkpoint::Checkpoint;
use ndarray::ArrayD;
use safetensors::Dtype;
use safetensors::tensor::TensorView;

use crate::checkpoints::logits_graph;
use crate::mutation::{confined, mutated};

/// The folders here hold only a few small arrays, so every attempt ends in a message.
fn outcome(folder: &Path) -> String {
    Checkpoint::from_folder(folder).and_then(|checkpoint| logits_graph(&checkpoint)).unwrap_err().to_string()
}

/// Some damage must be harmless, ending at the same missing array as the sound folder, and some must be noticed.
fn survive(folder: &Path, file: &str, first_missing: &str) {
    const COUNT: usize = 1000;
    let gets_as_far = || outcome(folder).contains(first_missing);
    let (path, original) = (folder.join(file), fs::read(folder.join(file)).unwrap());
    assert!(gets_as_far(), "{}", outcome(folder));
    let harmless =
        (0..COUNT as u64).filter(|&seed| fs::write(&path, mutated(&original, seed)).is_ok() && gets_as_far());
    assert!((1..COUNT).contains(&harmless.count()), "{file}");
    fs::write(path, original).unwrap();
}

#[test]
fn damaged_npy_files_are_survived() {
    confined("checkpoint_mutations::damaged_npy_files_are_survived", || {
        let folder = tempfile::tempdir().unwrap();
        for (name, shape) in [
            ("Conv2d_13_pointwise_weights", &[8, 8, 1, 1][..]),
            ("Conv2d_13_pointwise_BatchNorm_gamma", &[8]),
            ("Logits_Conv2d_1c_1x1_weights", &[2, 8, 1, 1]),
            ("Logits_Conv2d_1c_1x1_biases", &[2]),
        ] {
            ndarray_npy::write_npy(folder.path().join(format!("{name}.npy")), &ArrayD::<f32>::ones(shape)).unwrap();
        }
        let file = "Logits_Conv2d_1c_1x1_weights.npy";
        survive(folder.path(), file, "Conv2d_0_weights.npy");

        let header =
            |text: String| [&b"\x93NUMPY\x01\0"[..], &(text.len() as u16).to_le_bytes(), text.as_bytes()].concat();
        let with_shape =
            |shape: &str| header(format!("{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}\n"));
        for hostile in [
            with_shape("(4000000000, 1000)"),
            with_shape("(4611686018427387904, 0, 4)"),
            with_shape(&"(".repeat(500)),
            b"\x93NUMPY\x02\0\xff\xff\xff\xff{".to_vec(),
        ] {
            fs::write(folder.path().join(file), hostile).unwrap();
            assert!(outcome(folder.path()).contains(file));
        }
    });
}

#[test]
fn damaged_safetensors_and_configurations_are_survived() {
    confined("checkpoint_mutations::damaged_safetensors_and_configurations_are_survived", || {
        let folder = tempfile::tempdir().unwrap();
        let ones = [0x3c; 8 * 27 * 2];
        let view = |dtype, shape: Vec<usize>| {
            let bytes = &ones[..2 * shape.iter().product::<usize>()];
            TensorView::new(dtype, shape, bytes).unwrap()
        };
        let tensors =
            [("conv_stem.weight", view(Dtype::F16, vec![8, 3, 3, 3])), ("bn1.weight", view(Dtype::BF16, vec![8]))];
        fs::write(folder.path().join("model.safetensors"), safetensors::serialize(tensors, None).unwrap()).unwrap();
        let config = r#"{"architecture": "mobilenetv2_025", "num_classes": 10, "input_size": [3, 224, 224],
            "crop_pct": 0.875, "mean": [0.5, 0.5, 0.5], "std": [1, 1, 1]}"#;
        fs::write(folder.path().join("config.json"), config).unwrap();
        for file in ["model.safetensors", "config.json"] {
            survive(folder.path(), file, "bn1.bias is missing");
        }
    });
}
