//! Checkpoint folders, sound and damaged.

use std::fs;
use std::path::Path;

use icbench_graph::networks::{Architecture, Network, PaddingStyle};
use icbench_graph::{Graph, Layout};
use icbench_import::checkpoint::Checkpoint;
use icbench_import::{CropScale, Filter, Geometry, ImportError, Normalization};
use ndarray::{Array1, Array4, ShapeBuilder};
use ndarray_npy::{read_npy, write_npy};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::images::{SHARK, answer, npy, symmetric_shark};
use crate::support::{data, difference};

const CK: &str = "ck_mobilenet_v1_0.25_224";
const TRANSFORMERS_V1: &str = "transformers_mobilenet_v1_0.25";
const TRANSFORMERS_V2: &str = "transformers_mobilenet_v2_0.35";
const TIMM: &str = "timm_mobilenetv3_small_050";

fn open(name: &str) -> Checkpoint {
    Checkpoint::from_folder(&data("checkpoints").join(name)).unwrap()
}

pub fn logits_graph(checkpoint: &Checkpoint) -> Result<Graph, ImportError> {
    checkpoint.build(&Network { layout: Layout::Nchw, softmax: false, ..checkpoint.description.network.clone() })
}

/// A writable copy of a checkpoint of the test data.
fn copy(name: &str) -> TempDir {
    let copy = tempfile::tempdir().unwrap();
    for entry in data("checkpoints").join(name).read_dir().unwrap().map(Result::unwrap) {
        fs::write(copy.path().join(entry.file_name()), fs::read(entry.path()).unwrap()).unwrap();
    }
    copy
}

fn refusal(folder: &Path) -> String {
    Checkpoint::from_folder(folder).and_then(|checkpoint| logits_graph(&checkpoint)).unwrap_err().to_string()
}

/// A copy of a checkpoint in which `file` has the keys of `changes` too.
fn with_settings(name: &str, file: &str, changes: Value) -> TempDir {
    let folder = copy(name);
    let path = folder.path().join(file);
    let mut config: serde_json::Map<_, _> = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    config.extend(changes.as_object().unwrap().clone());
    fs::write(path, format!("\u{feff}{}\r\n", Value::from(config))).unwrap();
    folder
}

#[test]
#[ignore = "needs ICBENCH_TEST_DATA"]
fn a_ck_folder_gives_litert_scores_needs_data() {
    let checkpoint = open(CK);
    let expected = Network { multiplier: 0.25, ..Network::new(Architecture::MobileNetV1) };
    assert_eq!((&checkpoint.description.network, checkpoint.description.stated.resolution), (&expected, None));
    assert_eq!(checkpoint.files.len(), 137);
    let scores = answer(&checkpoint.build(&expected).unwrap(), symmetric_shark().transposed(&[0, 2, 3, 1]));
    let litert = npy::<f32>(&data(&format!("reference/outputs/mobilenet_v1_0.25_224_float.litert-ref.{SHARK}.npy")));
    assert!(difference(&scores, &litert) < 1e-4);
}

#[test]
#[ignore = "needs ICBENCH_TEST_DATA"]
fn transformers_and_timm_folders_give_pytorchs_logits_needs_data() {
    for name in [TRANSFORMERS_V1, TRANSFORMERS_V2, TIMM] {
        let logits = answer(&logits_graph(&open(name)).unwrap(), symmetric_shark());
        let error = difference(&logits, &npy::<f32>(&data(&format!("checkpoints/{name}/logits.npy"))));
        assert!(error < 1e-4, "{name}: {error}");
    }
}

#[test]
#[ignore = "needs ICBENCH_TEST_DATA"]
fn preprocessing_and_class_names_come_from_the_checkpoint_needs_data() {
    let crop = |scale, filter| Some(Geometry::CentreCrop { scale, filter });
    let timm = open(&format!("{TIMM}/model.safetensors")).description.stated;
    assert_eq!(timm.geometry, crop(CropScale::Fraction(0.875), Filter::Bicubic));
    let imagenet = Normalization { mean: [123.675, 116.28, 103.53], std: [58.395, 57.12, 57.375] };
    assert_eq!((timm.resolution, timm.normalization), (Some([224, 224]), Some(imagenet)));

    let current = open(TRANSFORMERS_V2).description.stated;
    assert_eq!(current.geometry, crop(CropScale::ShortSide(256), Filter::Bilinear));
    assert_eq!(current.normalization, Some(Normalization::SYMMETRIC));
    assert_eq!(current.class_names, None);

    let changed =
        |file, changes| Checkpoint::from_folder(with_settings(TRANSFORMERS_V2, file, changes).path()).unwrap();
    let old = changed("preprocessor_config.json", json!({"size": 192, "crop_size": 160})).description;
    assert_eq!(
        (old.network.resolution, old.stated.geometry),
        ([160; 2], crop(CropScale::ShortSide(192), Filter::Bilinear))
    );
    let hamming = changed("preprocessor_config.json", json!({"resample": 5})).description;
    assert_eq!((hamming.stated.geometry, hamming.notices[0].code), (None, "unknown_preprocessing"));
    let named = changed("config.json", json!({"id2label": {"1": "cat", "0": "background"}})).description;
    assert_eq!(named.stated.class_names.unwrap(), ["background", "cat"]);
}

#[test]
fn a_checkpoint_in_the_hubs_cache_gives_its_commit_its_files_and_a_map_of_names() {
    let root = tempfile::tempdir().unwrap();
    let commit = "0a".repeat(20);
    for (parent, expected) in [("snapshots", Some(&commit)), ("runs", None)] {
        let folder = root.path().join(parent).join(&commit);
        let files = ["config.json", "model.safetensors"].map(|name| folder.join(name));
        let config = json!({"architecture": "resnet18", "num_classes": 2, "label_names": {"1": "dog", "0": "cat"}});
        fs::create_dir_all(&folder).unwrap();
        fs::write(&files[0], config.to_string()).unwrap();
        fs::write(&files[1], b"\x02\0\0\0\0\0\0\0{}").unwrap();
        let checkpoint = Checkpoint::from_folder(&folder).unwrap();
        assert_eq!(checkpoint.commit.as_ref(), expected);
        assert_eq!(checkpoint.files, files);
        assert_eq!(checkpoint.description.stated.class_names.unwrap(), ["cat", "dog"]);
    }
}

#[test]
#[ignore = "needs ICBENCH_TEST_DATA"]
fn a_bad_ck_file_is_refused_by_name_needs_data() {
    type Damage = fn(&Path);
    let damages: [(&str, Damage, &str); 8] = [
        ("Conv2d_7_pointwise_weights", |path| fs::remove_file(path).unwrap(), "is missing"),
        ("Conv2d_0_weights", |path| write_npy(path, &Array4::<f32>::ones((3, 3, 3, 8))).unwrap(), "needs [8, 3, 3, 3]"),
        ("Conv2d_13_pointwise_BatchNorm_gamma", |path| write_npy(path, &Array1::<f32>::ones(512)).unwrap(), "[512]"),
        ("Logits_Conv2d_1c_1x1_biases", |path| write_npy(path, &Array1::<f32>::ones(1000)).unwrap(), "needs [1001]"),
        ("Conv2d_0_BatchNorm_beta", |path| write_npy(path, &Array1::<f64>::ones(8)).unwrap(), "must be float32"),
        ("Conv2d_0_BatchNorm_gamma", |path| write_npy(path, &Array1::from_elem(8, f32::NAN)).unwrap(), "value NaN"),
        ("Conv2d_0_BatchNorm_moving_variance", |path| write_npy(path, &-Array1::<f32>::ones(8)).unwrap(), "value -1"),
        ("Conv2d_1_pointwise_weights", |path| fs::write(path, &fs::read(path).unwrap()[..200]).unwrap(), "72 bytes"),
    ];
    for (stem, damage, cause) in damages {
        let folder = copy(CK);
        damage(&folder.path().join(format!("{stem}.npy")));
        let message = refusal(folder.path());
        assert!(message.contains(&format!("{stem}.npy: ")) && message.contains(cause), "{message}");
    }
}

#[test]
#[ignore = "needs ICBENCH_TEST_DATA"]
fn fortran_order_changes_the_hash_but_not_the_weights_and_other_files_change_neither_needs_data() {
    let (original, folder) = (open(CK), copy(CK));
    fs::write(folder.path().join("README.txt"), "notes").unwrap();
    assert_eq!(Checkpoint::from_folder(folder.path()).unwrap().sha256, original.sha256);

    let path = folder.path().join("Conv2d_0_weights.npy");
    let mut columns_first = Array4::<f32>::zeros((8, 3, 3, 3).f());
    columns_first.assign(&read_npy::<_, Array4<f32>>(&path).unwrap());
    write_npy(path, &columns_first).unwrap();
    let changed = Checkpoint::from_folder(folder.path()).unwrap();
    assert_ne!(changed.sha256, original.sha256);
    assert_eq!(logits_graph(&changed).unwrap().nodes()[0].op, logits_graph(&original).unwrap().nodes()[0].op);
}

#[test]
#[ignore = "needs ICBENCH_TEST_DATA"]
fn a_config_that_describes_another_network_is_refused_needs_data() {
    for (name, changes, cause) in [
        (TIMM, json!({"architecture": "repvit_m1"}), "\"repvit_m1\" is not a built-in network"),
        (TIMM, json!({"architecture": "mobilenetv3_small_100"}), "blocks.0.0.conv_pw.weight has shape [8, 16, 1, 1]"),
        (TIMM, json!({"model_args": {"act_layer": "gelu"}}), "\"act_layer\" is not supported"),
        (TIMM, json!({"num_classes": "ten"}), "config.json: the model is damaged: num_classes: invalid type"),
        (TRANSFORMERS_V1, json!({"hidden_act": "gelu"}), "hidden_act is \"gelu\", but only \"relu6\" is supported"),
        (TRANSFORMERS_V1, json!({"model_type": "mobilenet_v2"}), "first_conv.convolution.weight is missing"),
        (TRANSFORMERS_V2, json!({"depth_multiplier": 1e9}), "the multiplier must be"),
    ] {
        let message = refusal(with_settings(name, "config.json", changes).path());
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
#[ignore = "needs ICBENCH_TEST_DATA"]
fn a_weight_that_the_network_has_no_place_for_is_refused_needs_data() {
    let folder = copy(TIMM);
    let path = folder.path().join("model.safetensors");
    let bytes = fs::read(&path).unwrap();
    let mut tensors = safetensors::SafeTensors::deserialize(&bytes).unwrap().tensors();
    tensors.push(("blocks.4.3.conv_dw.weight".into(), tensors[0].1.clone()));
    fs::write(path, safetensors::serialize(tensors, None).unwrap()).unwrap();
    assert!(refusal(folder.path()).ends_with("\"blocks.4.3.conv_dw.weight\" has no place in mobilenet-v3-small"));
}

/// The network of a checkpoint with that config and no weights.
fn described(config: &Value) -> Result<Network, String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("config.json"), config.to_string()).unwrap();
    fs::write(folder.path().join("model.safetensors"), b"\x02\0\0\0\0\0\0\0{}").unwrap();
    let checkpoint = Checkpoint::from_folder(folder.path()).map_err(|error| error.to_string())?;
    Ok(checkpoint.description.network)
}

#[test]
fn a_config_gives_the_width_the_padding_and_the_size_of_the_positions() {
    use Architecture::{DeitBaseDistilled, EfficientNetLite2, MobileNetV4ConvSmall, ResNet34, VitSmall};
    let at = |side, architecture| Network {
        resolution: [side; 2],
        trained_resolution: [side; 2],
        ..Network::new(architecture)
    };
    for (config, expected) in [
        (
            json!({"architecture": "mobilenetv4_conv_small_050", "num_classes": 7}),
            Network { multiplier: 0.5, classes: 7, ..Network::new(MobileNetV4ConvSmall) },
        ),
        (
            json!({"architecture": "tf_efficientnet_lite2"}),
            Network { padding: PaddingStyle::Same, epsilon: 1e-3, ..Network::new(EfficientNetLite2) },
        ),
        (json!({"architecture": "deit_base_distilled_patch16_384"}), at(384, DeitBaseDistilled)),
        (
            json!({"architecture": "vit_small_patch16_224", "model_args": {"img_size": 96}, "input_size": [3, 96, 96]}),
            at(96, VitSmall),
        ),
        (
            json!({"model_type": "vit", "num_attention_heads": 6, "hidden_size": 384, "image_size": 64}),
            Network { classes: 2, epsilon: 1e-12, ..at(64, VitSmall) },
        ),
        (
            json!({"model_type": "resnet", "layer_type": "basic", "depths": [3, 4, 6, 3]}),
            Network { classes: 2, ..Network::new(ResNet34) },
        ),
    ] {
        assert_eq!(described(&config), Ok(expected), "{config}");
    }
}

/// These have the weights of a built-in network, or nearly, but compute something else.
#[test]
fn a_near_relative_of_a_built_in_network_is_refused() {
    let vit = "vit_tiny_patch16_224";
    for (config, cause) in [
        (json!({"architecture": "mobilenetv4_conv_aa_large"}), "is not a built-in network"),
        (json!({"architecture": "efficientnet_b0_gn"}), "is not a built-in network"),
        (json!({"architecture": "vit_base_patch16_clip_224"}), "is not a built-in network"),
        (json!({"architecture": "tf_convnext_atto"}), "is not a built-in network"),
        (json!({"architecture": "convnext_atto", "global_pool": "max"}), "global_pool is \"max\""),
        (json!({"architecture": "convnext_atto", "model_args": {"norm_eps": 0.1}}), "\"norm_eps\" is not supported"),
        (json!({"architecture": vit, "global_pool": "avg"}), "only \"token\" is supported"),
        (json!({"architecture": vit, "model_args": {"num_heads": 6}}), "\"num_heads\" is not supported"),
        (json!({"architecture": vit, "model_args": {"img_size": 0}}), "the resolution must be"),
        (json!({"model_type": "vit", "num_attention_heads": 6, "hidden_size": 768}), "hidden_size is 768"),
        (json!({"model_type": "vit", "hidden_act": "quick_gelu"}), "hidden_act is"),
        (json!({"model_type": "vit", "patch_size": 14}), "no built-in ViT has 12 heads and patches of 14"),
    ] {
        let message = described(&config).unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_folder_without_weights_says_what_it_lacks() {
    let folder = tempfile::tempdir().unwrap();
    assert!(refusal(folder.path()).contains("neither a model.safetensors nor CK's .npy files"));
    fs::write(folder.path().join("model.safetensors"), "version https://git-lfs").unwrap();
    assert!(refusal(folder.path()).ends_with("it has no config.json"));
    fs::write(folder.path().join("config.json"), r#"{"architecture": "resnet18"}"#).unwrap();
    assert!(refusal(folder.path()).contains("Git LFS pointer"));
}
