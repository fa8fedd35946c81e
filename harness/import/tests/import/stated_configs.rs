//! What optimum's and timm's configs beside a model file state.

use std::fs;

use icbench_import::{ChannelOrder, CropScale, Filter, Geometry, Normalization, Stated};
use icbench_import::{ImportError, Model, ReadOptions, read};
use serde_json::{Value, json};

use crate::stated_metadata::{input_shape, names, three_classes, with_properties};

const CONFIG: &str = "config.json";
const PROCESSOR: &str = "preprocessor_config.json";

/// Reads the first of `files`, which are put in a new folder.
fn read_among(files: &[(&str, String)]) -> Result<Model, ImportError> {
    let folder = tempfile::tempdir().unwrap();
    for (name, contents) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }
    read(&folder.path().join(files[0].0), &ReadOptions::default())
}

fn beside(name: &str, config: &Value) -> Model {
    read_among(&[("m.pbtxt", three_classes()), (name, config.to_string())]).unwrap()
}

fn short_side(pixels: u32, filter: Filter) -> Option<Geometry> {
    Some(Geometry::CentreCrop { scale: CropScale::ShortSide(pixels), filter })
}

fn timm(classes: usize) -> Value {
    json!({
        "architecture": "convnext_atto", "num_classes": classes, "label_names": ["a", "b", "c"],
        "pretrained_cfg": {
            "input_size": [3, 40, 60], "interpolation": "bicubic", "crop_pct": 0.95, "crop_mode": "center",
            "mean": [0.5, 0.5, 0.5], "std": [0.5, 0.5, 0.5], "num_classes": 1000
        }
    })
}

#[test]
fn each_kind_of_processor_gives_its_own_geometry() {
    use Filter::{Bicubic, Bilinear, Nearest};
    let stretch = |filter| Some(Geometry::Stretch { filter });
    let square = |side: usize| json!({"height": side, "width": side});
    for (kind, mut config, geometry, resolution) in [
        ("ViT", json!({"size": {"height": 48, "width": 96}}), stretch(Bilinear), [48, 96]),
        ("ViT", json!({"size": 64, "resample": 3}), stretch(Bicubic), [64, 64]),
        ("ConvNext", json!({"size": 224, "crop_pct": 0.9, "resample": 3}), short_side(248, Bicubic), [224, 224]),
        ("ConvNext", json!({"size": {"shortest_edge": 384}, "crop_pct": 0.9}), stretch(Bilinear), [384, 384]),
        ("PoolFormer", json!({"size": {"shortest_edge": 384}, "crop_size": 384}), short_side(426, Bicubic), [384, 384]),
        ("Bit", json!({"size": {"shortest_edge": 72}, "crop_size": square(64)}), short_side(72, Bilinear), [64, 64]),
        ("Levit", json!({"size": {"shortest_edge": 224}, "crop_size": 224}), short_side(256, Bicubic), [224, 224]),
        ("EfficientNet", json!({"size": square(64), "crop_size": 50, "resample": 0}), stretch(Nearest), [64, 64]),
        ("Beit", json!({"size": 64, "crop_size": 50, "do_center_crop": false}), stretch(Bicubic), [64, 64]),
        ("DeiT", json!({"size": 256, "crop_size": 200, "do_center_crop": true}), None, [200, 200]),
        ("Bit", json!({"size": 72, "crop_size": 64, "do_resize": false}), None, [64, 64]),
    ] {
        config["image_processor_type"] = format!("{kind}ImageProcessor").into();
        let model = beside(PROCESSOR, &config);
        assert_eq!((&model.stated.geometry, &input_shape(&model)[2..]), (&geometry, &resolution[..]), "{config}");
        let codes: Vec<_> = model.notices.iter().map(|notice| notice.code).collect();
        assert_eq!(codes, Vec::from_iter(geometry.is_none().then_some("unknown_preprocessing")), "{config}");
    }
}

#[test]
fn a_processors_switches_give_its_normalisation_and_channel_order() {
    use ChannelOrder::{Bgr, Rgb};
    for (kind, mut config, mean, std, order) in [
        ("ViT", json!({}), 127.5, 127.5, Rgb),
        ("ViT", json!({"do_normalize": false}), 0.0, 255.0, Rgb),
        ("ViT", json!({"do_rescale": false, "image_mean": 100, "image_std": [50]}), 100.0, 50.0, Rgb),
        ("MobileViT", json!({}), 0.0, 255.0, Bgr),
        ("MobileViT", json!({"do_flip_channel_order": false, "rescale_factor": 0.25}), 0.0, 4.0, Rgb),
        ("EfficientNet", json!({"image_mean": 0.25, "image_std": 0.5, "include_top": true}), 63.75, 63.75, Rgb),
        (
            "EfficientNet",
            json!({"rescale_offset": true, "do_normalize": false, "include_top": false}),
            255.0,
            255.0,
            Rgb,
        ),
    ] {
        config["image_processor_type"] = format!("{kind}ImageProcessor").into();
        let stated = beside(PROCESSOR, &config).stated;
        assert_eq!(stated.normalization, Some(Normalization { mean: [mean; 3], std: [std; 3] }), "{config}");
        assert_eq!(stated.channel_order, Some(order), "{config}");
    }
}

#[test]
fn timms_config_gives_the_recipe_the_names_and_an_open_inputs_size() {
    let model = beside(CONFIG, &timm(3));
    let crop = Geometry::CentreCrop { scale: CropScale::Fraction(0.95), filter: Filter::Bicubic };
    assert_eq!((input_shape(&model), &model.stated.geometry), (&[1, 3, 40, 60][..], &Some(crop)));
    assert_eq!(model.stated.normalization, Some(Normalization::SYMMETRIC));
    assert_eq!(model.stated.class_names, names(&["a", "b", "c"]));
    assert!(model.files[0].ends_with(CONFIG) && model.notices.is_empty());

    let squashed = json!({"pretrained_cfg": {"crop_mode": "squash", "crop_pct": 1.0, "interpolation": "lanczos"}});
    assert_eq!(beside(CONFIG, &squashed).stated.geometry, Some(Geometry::Stretch { filter: Filter::Lanczos }));
}

#[test]
fn placeholder_labels_are_no_names() {
    let labelled = |[a, b, c]: [&str; 3]| beside(CONFIG, &json!({"id2label": {"2": c, "0": a, "1": b}})).stated;
    assert_eq!(labelled(["a", "b", "c"]).class_names, names(&["a", "b", "c"]));
    assert_eq!(labelled(["LABEL_0", "LABEL_1", "LABEL_2"]).class_names, None);
}

#[test]
fn configs_are_found_above_the_hubs_subfolder_and_above_no_other() {
    let within = |model| read_among(&[(model, three_classes()), (CONFIG, timm(3).to_string())]).unwrap().stated;
    assert_eq!(within("onnx/m.pbtxt").resolution, Some([40, 60]));
    assert_eq!(within("other/m.pbtxt"), Stated::default());
}

#[test]
fn the_files_own_metadata_comes_before_a_config() {
    let model = with_properties(&three_classes(), &[("Image.NominalPixelRange", "Normalized_0_1")]);
    let stated = read_among(&[("m.pbtxt", model), (CONFIG, timm(3).to_string())]).unwrap().stated;
    assert_eq!((stated.normalization, stated.resolution), (Some(Normalization::UNIT), Some([40, 60])));
}

#[test]
fn another_models_config_is_announced_and_not_applied() {
    let processor = json!({"image_processor_type": "ViTImageProcessor", "size": 64}).to_string();
    let text_model = json!({"model_type": "bert", "vocab_size": 9, "id2label": ["a", "b", "c"]});
    for config in [timm(10), json!({"model_type": "vit", "id2label": {"0": "a", "1": "b"}}), text_model] {
        let files = [("m.pbtxt", three_classes()), (CONFIG, config.to_string()), (PROCESSOR, processor.clone())];
        let model = read_among(&files).unwrap();
        assert_eq!((&model.stated, input_shape(&model)), (&Stated::default(), &[1, 3, 224, 224][..]), "{config}");
        let notice = model.notices.last().unwrap();
        assert!(notice.code == "config_ignored" && notice.message.contains(PROCESSOR), "{notice:?}");
    }
    let fixed = three_classes().replace("dim_param: \"H\"", "dim_value: 8");
    let model = read_among(&[("m.pbtxt", fixed), (PROCESSOR, processor)]).unwrap();
    assert!(model.notices.last().unwrap().message.ends_with("another model, for images of 64x64"));
}

#[test]
fn a_file_that_is_no_models_config_states_nothing() {
    for config in [json!({"architecture": "x86_64", "mean": "yes"}), json!([1, 2]), json!({})] {
        assert_eq!(
            [CONFIG, PROCESSOR].map(|name| beside(name, &config).stated),
            [Stated::default(), Stated::default()]
        );
    }
}

#[test]
fn a_damaged_config_is_refused_by_name_and_cause() {
    for (name, contents, cause) in [
        (CONFIG, r#"{"model_type": "vit","#, "this is not JSON"),
        (CONFIG, r#"{"id2label": 3}"#, "id2label: a list of class names"),
        (PROCESSOR, r#"{"image_mean": [1, 2]}"#, "image_mean: one number, or one for each"),
        (PROCESSOR, r#"{"image_mean": 1, "image_std": 0}"#, "are no normalisation"),
        (PROCESSOR, r#"{"do_resize": true, "size": 0}"#, "0x0 is not the size of an image"),
    ] {
        let error = read_among(&[("m.pbtxt", three_classes()), (name, contents.into())]).unwrap_err();
        assert!(error.path.ends_with(name) && error.to_string().contains(cause), "{error}");
    }
}
