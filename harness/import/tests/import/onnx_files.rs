//! What a file can ask for besides operators, on small models in the text form.

use std::fs;
use std::path::Path;

use icbench_graph::{Tensor, eval};
use icbench_import::{Format, ImportError, Model, ReadOptions, parse};

use crate::images::answer;

pub fn input(name: &str, dims: &[&str]) -> String {
    let dim = |dim: &&str| match dim.parse::<i64>() {
        Ok(length) => format!("dim {{ dim_value: {length} }} "),
        Err(_) => format!("dim {{ dim_param: {dim:?} }} "),
    };
    let dims: String = dims.iter().map(dim).collect();
    format!("input {{ name: {name:?} type {{ tensor_type {{ elem_type: FLOAT shape {{ {dims} }} }} }} }}")
}

pub fn node(op_type: &str, inputs: &[&str], output: &str, attributes: &str) -> String {
    format!("node {{ op_type: {op_type:?} input: {inputs:?} output: {output:?} {attributes} }}")
}

/// A model of these parts, with the output `y`.
pub fn text(parts: &[&str]) -> String {
    format!("opset_import {{ version: 13 }} graph {{ {} output {{ name: 'y' }} }}", parts.join("\n"))
}

fn read_at(path: &Path, text: &str, options: &ReadOptions) -> Result<Model, ImportError> {
    parse(Format::OnnxText, text.as_bytes(), path, options)
}

fn read(text: &str) -> Model {
    read_at(Path::new("m"), text, &ReadOptions::default()).unwrap()
}

fn refusal(text: &str) -> String {
    read_at(Path::new("m"), text, &ReadOptions::default()).unwrap_err().to_string()
}

/// `y = x + w` on two elements, where `w` has these further fields.
fn sum_with(fields: &str) -> String {
    let weights = format!("initializer {{ name: 'w' dims: 2 {fields} }}");
    text(&[&input("x", &["2"]), &input("w", &["2"]), &weights, &node("Add", &["x", "w"], "y", "")])
}

fn weights_of(model: Model) -> Vec<f32> {
    answer(&model.graph, Tensor::new([2], vec![0f32; 2])).to_real()
}

#[test]
fn each_padding_rule_pads_its_own_side() {
    for (setting, expected) in [
        ("name: 'auto_pad' s: 'SAME_UPPER'", [54.0, 45.0, 72.0, 54.0]),
        ("name: 'auto_pad' s: 'SAME_LOWER'", [14.0, 30.0, 57.0, 99.0]),
        ("name: 'pads' ints: [1, 1, 1, 1]", [14.0, 30.0, 57.0, 99.0]),
    ] {
        let ones = format!("initializer {{ name: 'w' dims: [1, 1, 3, 3] data_type: 1 float_data: {:?} }}", [1; 9]);
        let attributes = format!("attribute {{ name: 'strides' ints: [2, 2] }} attribute {{ {setting} }}");
        let model =
            read(&text(&[&input("x", &["1", "1", "4", "4"]), &ones, &node("Conv", &["x", "w"], "y", &attributes)]));
        let counting = Tensor::new([1, 1, 4, 4], (1..=16u8).map(f32::from).collect());
        assert_eq!(answer(&model.graph, counting).to_real(), expected, "{setting}");
    }
}

#[test]
fn open_dimensions_follow_the_options_and_defaults_are_announced() {
    let given = ReadOptions { batch: Some(4), resolution: Some([48, 96]), ..ReadOptions::default() };
    let named = ReadOptions { input_shapes: vec![("x".into(), vec![2, 3, 5, 7])], ..ReadOptions::default() };
    let none = ReadOptions::default();
    for (dims, options, shape, notices) in [
        (["N", "3", "8", "8"], &none, [1, 3, 8, 8], &["batch size open: using 1"][..]),
        (["N", "3", "8", "8"], &given, [4, 3, 8, 8], &[]),
        (["1", "3", "H", "W"], &none, [1, 3, 224, 224], &["height or width open: using 224x224"]),
        (["1", "3", "32", "W"], &given, [1, 3, 32, 96], &[]),
        (["-1", "H", "W", "3"], &given, [4, 48, 96, 3], &[]),
        (["N", "C", "H", "W"], &given, [4, 3, 48, 96], &["channels open: using 3, in NCHW order"]),
        (["N", "C", "H", "W"], &named, [2, 3, 5, 7], &[]),
    ] {
        let model =
            read_at(Path::new("m"), &text(&[&input("x", &dims), &node("Relu", &["x"], "y", "")]), options).unwrap();
        assert_eq!(model.graph.ty(model.graph.outputs()[0]).shape, shape, "{dims:?}");
        assert_eq!(
            model
                .notices
                .iter()
                .map(|notice| notice.message.replace("input \"x\" leaves its ", ""))
                .collect::<Vec<_>>(),
            notices,
            "{dims:?}"
        );
    }
}

#[test]
fn a_reshape_fixed_to_one_image_refuses_four() {
    let shape = "initializer { name: 'shape' dims: 2 data_type: INT64 int64_data: [1, 192] }";
    let model = text(&[&input("x", &["N", "3", "8", "8"]), shape, &node("Reshape", &["x", "shape"], "y", "")]);
    let at = |batch| read_at(Path::new("m"), &model, &ReadOptions { batch: Some(batch), ..ReadOptions::default() });
    assert!(at(1).is_ok());
    assert!(at(4).unwrap_err().to_string().ends_with("y (Reshape): 768 elements cannot take the shape [1, 192]"));
}

#[test]
fn one_message_lists_every_unsupported_node_that_is_needed() {
    let nodes = [
        node("Pad", &["x", "x"], "a", "name: 'pad'"),
        node("Relu", &["a"], "b", ""),
        node("Fancy", &["b"], "c", "domain: 'org.example'"),
        node("Det", &["c"], "y", ""),
        node("Sin", &["x"], "unused", ""),
    ];
    let expected = "m: icbench cannot run 3 of the model's 5 operations:\n  \
        pad (Pad): \"x\" must be a constant, or follow from shapes\n  \
        c (org.example.Fancy): this operator is not supported\n  \
        y (Det): this operator is not supported";
    assert_eq!(refusal(&text(&[&input("x", &["2"]), &nodes.concat()])), expected);
}

#[test]
pub fn inputs_and_outputs_keep_their_names_and_order_when_nodes_are_unsorted() {
    let nodes = [node("Identity", &["d"], "y", ""), node("Sub", &["p", "q"], "d", "")].concat();
    let outputs = "output { name: 'd' } output { name: 'q' }";
    let graph = read(&text(&[&input("q", &["1"]), &input("p", &["1"]), &nodes, outputs])).graph;
    let names = |ids: &[_]| ids.iter().map(|&id| graph.value(id).name.as_str()).collect::<Vec<_>>();
    assert_eq!((names(graph.inputs()), names(graph.outputs())), (vec!["q", "p"], vec!["d", "q", "y"]));
    let results = eval::run(&graph, &[1f32, 5.0].map(|value| Tensor::new([1], vec![value]))).outputs;
    assert_eq!(results.iter().flat_map(Tensor::to_real).collect::<Vec<_>>(), [4.0, 1.0, 4.0]);
}

#[test]
fn contradictions_are_refused_with_their_cause() {
    let x = input("x", &["2"]);
    let size = "initializer { name: 'size' dims: 4 data_type: INT64 int64_data: [60000, 60000, 1, 1] }";
    let huge = node("ConstantOfShape", &["size"], "w", "") + &node("Conv", &["w", "w"], "y", "");
    let relu = |from, to| node("Relu", &[from], to, "");
    for (model, cause) in [
        (text(&[&x, &relu("y", "a"), &relu("a", "y")]), "depends on itself"),
        (text(&[&x, &relu("x", "y"), &relu("x", "y")]), "two nodes compute \"y\""),
        (text(&[&x, &relu("z", "y")]), "no input, dense initializer or node gives \"z\""),
        (text(&[&x, &relu("x", "y")]).replace("13", "6"), "opset 6 is older than 7"),
        (text(&[&input("x", &["1", "T"]), &relu("x", "y")]), "leaves the length of axis 1 open"),
        (text(&[&x, &"node {}".repeat(100_001)]), "more than 100000 nodes"),
        (sum_with("data_type: 1 float_data: 1"), "initializer \"w\": shape [2] needs 8 bytes, but there are 4"),
        (sum_with("data_type: 1 dims: 4000000000"), "needs 32000000000 bytes, but there are 0"),
        (text(&[size, &huge]), "is too large to compute while reading"),
        (sum_with("data_type: STRING"), "the element type STRING is not supported"),
    ] {
        let message = refusal(&model);
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn weights_of_every_float_type_are_read_listed_or_raw() {
    for fields in [
        "data_type: FLOAT float_data: [1.5, -2]",
        "data_type: DOUBLE double_data: [1.5, -2]",
        "data_type: FLOAT16 int32_data: [0x3e00, 0xc000]",
        r"data_type: FLOAT16 raw_data: '\x00\x3e\x00\xc0'",
        "data_type: BFLOAT16 int32_data: [0x3fc0, 0xc000]",
    ] {
        assert_eq!(weights_of(read(&sum_with(fields))), [1.5, -2.0], "{fields}");
    }
}

#[test]
fn external_data_is_read_only_from_inside_the_models_folder() {
    let root = tempfile::tempdir().unwrap();
    let (folder, outside) = (root.path().join("model"), root.path().join("outside.bin"));
    fs::create_dir_all(folder.join("parts")).unwrap();
    for path in [&folder.join("parts/w.bin"), &outside] {
        fs::write(path, bytemuck::cast_slice(&[9f32, 1.5, -2.0])).unwrap();
    }
    let read = |location: &str, offset: u64| {
        let fields = format!(
            "data_type: 1 data_location: EXTERNAL external_data {{ key: 'location' value: {location:?} }} \
             external_data {{ key: 'offset' value: '{offset}' }}"
        );
        read_at(&folder.join("m.pbtxt"), &sum_with(&fields), &ReadOptions::default()).map_err(|error| error.to_string())
    };
    assert_eq!(weights_of(read("./parts/w.bin", 4).unwrap()), [1.5, -2.0]);
    assert!(read("parts/w.bin", u64::MAX).unwrap_err().contains("its 12 bytes end before"));
    assert!(read("absent.bin", 0).unwrap_err().contains("m.pbtxt: cannot read the external data \"absent.bin\""));
    assert!(read("parts", 0).unwrap_err().contains("not a regular file"));
    let mut escapes = vec!["../outside.bin", outside.to_str().unwrap()];
    #[cfg(unix)]
    {
        use std::os::unix::fs::symlink;
        symlink("parts/w.bin", folder.join("near.bin")).unwrap();
        symlink(&outside, folder.join("far.bin")).unwrap();
        symlink(root.path(), folder.join("up")).unwrap();
        assert_eq!(weights_of(read("near.bin", 4).unwrap()), [1.5, -2.0]);
        escapes.extend(["far.bin", "up/outside.bin"]);
    }
    for location in escapes {
        assert!(read(location, 4).unwrap_err().ends_with("it is outside the model's folder"), "{location}");
    }
}

#[test]
#[cfg(unix)]
fn external_data_may_be_linked_into_the_folder_that_the_model_is_linked_into() {
    use std::os::unix::fs::symlink;
    let root = tempfile::tempdir().unwrap();
    let at = |name: &str| root.path().join(name);
    let model = sum_with("data_type: 1 data_location: EXTERNAL external_data { key: 'location' value: 'w.data' }");
    fs::create_dir_all(at("blobs")).unwrap();
    fs::write(at("blobs/model"), model).unwrap();
    let linked_to = |snapshot: &str, data: &str| {
        fs::write(at(data), bytemuck::cast_slice(&[1.5f32, -2.0])).unwrap();
        fs::create_dir_all(at(snapshot)).unwrap();
        symlink("../../blobs/model", at(snapshot).join("m.pbtxt")).unwrap();
        symlink(format!("../../{data}"), at(snapshot).join("w.data")).unwrap();
        icbench_import::read(&at(snapshot).join("m.pbtxt"), &ReadOptions::default())
    };
    let cached = linked_to("snapshots/a", "blobs/data").unwrap();
    assert_eq!(cached.files, [at("snapshots/a/w.data")]);
    assert_eq!(weights_of(cached), [1.5, -2.0]);
    assert!(linked_to("snapshots/b", "other").unwrap_err().to_string().ends_with("it is outside the model's folder"));
}
