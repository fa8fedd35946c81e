//! Each limit of docs/run.md is refused by name, with 1 GB of memory and one second of processor time.

#![cfg(target_os = "linux")]

use std::fs::File;

use crate::support::{Finished, Sandbox, TINY};

const CAPS: &str = "ulimit -v 976562; ulimit -t 1";

fn run(sandbox: &Sandbox, arguments: &str) -> Finished {
    sandbox.icbench_after(CAPS, &format!("run --threads 1 {arguments}"))
}

/// A file that starts with `head`, and whose zeros take no room on the disk.
fn sparse(sandbox: &Sandbox, name: &str, head: &[u8], length: u64) {
    sandbox.write(name, head);
    File::options().write(true).open(sandbox.path(name)).unwrap().set_len(length).unwrap();
}

fn black_bitmap(sandbox: &Sandbox, name: &str, width: u32, height: u32) {
    let header = [0, 0, 54, 40, width, height, 1 | 24 << 16, 0, 0, 0, 0, 0, 0].map(u32::to_le_bytes);
    sparse(sandbox, name, &[b"BM", header.as_flattened()].concat(), 54 + 3 * u64::from(width) * u64::from(height));
}

/// An ONNX model in the text form, with the input `x` of this shape and the output `y`.
fn onnx_text(shape: [usize; 4], parts: &str) -> String {
    let dims = shape.map(|length| format!("dim {{ dim_value: {length} }}")).join(" ");
    let input = format!("input {{ name: 'x' type {{ tensor_type {{ elem_type: FLOAT shape {{ {dims} }} }} }} }}");
    format!("opset_import {{ version: 13 }} graph {{ {input} output {{ name: 'y' }} {parts} }}")
}

#[test]
fn an_image_over_200_megapixels_is_refused_before_the_tuning() {
    let sandbox = Sandbox::new();
    sandbox.photographs("photographs", 5);
    black_bitmap(&sandbox, "photographs/wall.bmp", 20_000, 10_001);
    run(&sandbox, "--dataset photographs").refused(1, &["wall.bmp", "20000x10001", "200 megapixels"]);
    assert!(!sandbox.path(".cache/icbench/tuning.json").exists());
}

#[test]
fn an_image_within_the_limit_but_beyond_the_memory_is_an_error() {
    let sandbox = Sandbox::new();
    let mut jpeg = icbench_samples::PHOTOGRAPHS[0].bytes.to_vec();
    let frame = jpeg.windows(2).position(|marker| marker == b"\xff\xc0").unwrap();
    jpeg[frame + 1] = 0xc2;
    jpeg[frame + 5..frame + 9].copy_from_slice([14_000_u16.to_be_bytes(); 2].as_flattened());
    sandbox.write("progressive.jpg", jpeg);
    run(&sandbox, &format!("{TINY} --tuning none --dataset progressive.jpg")).refused(1, &["memory", "14000x14000"]);
}

#[test]
fn a_model_file_over_2_gib_or_beyond_the_memory_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("checkpoint/config.json", r#"{"architecture": "resnet18"}"#);
    for (length, cause) in [((2 << 30) + 1, "2 GiB"), (2 << 30, "not enough memory")] {
        for name in ["model.tflite", "model.onnx", "model.armnn"] {
            sparse(&sandbox, name, b"", length);
            run(&sandbox, &format!("--model {name}")).refused(1, &[name, cause]);
        }
        for (folder, name) in [("checkpoint", "model.safetensors"), ("ck", "Conv2d_0_weights.npy")] {
            sparse(&sandbox, &format!("{folder}/{name}"), b"", length);
            run(&sandbox, &format!("--weights {folder}")).refused(1, &[name, cause]);
        }
    }
}

#[test]
fn external_data_counts_towards_a_models_size() {
    let sandbox = Sandbox::new();
    let stored = ["a", "b", "c"].map(|name| {
        let place = "data_location: EXTERNAL external_data { key: 'location' value: 'data' }";
        format!("initializer {{ name: '{name}' dims: 200000000 data_type: FLOAT {place} }}")
    });
    let sum = "node { op_type: 'Sum' input: ['a', 'b', 'c'] output: 'y' }";
    sandbox.write("model.pbtxt", onnx_text([1, 3, 8, 8], &(stored.concat() + sum)));
    sparse(&sandbox, "data", b"", 800_000_000);
    run(&sandbox, "--model model.pbtxt").refused(1, &["model.pbtxt", "external data", "2 GiB"]);
}

#[test]
fn a_graph_over_100_000_nodes_is_refused() {
    let sandbox = Sandbox::new();
    let node = |index: usize| format!("node {{ op_type: 'Relu' input: '{index}' output: '{}' }}", index + 1);
    sandbox.write("model.pbtxt", onnx_text([1, 3, 8, 8], &(0..=100_000).map(node).collect::<String>()));
    run(&sandbox, "--model model.pbtxt").refused(1, &["model.pbtxt", "100000 nodes"]);
}

#[test]
fn a_resolution_over_4096_is_refused_as_a_flag_and_in_a_file() {
    let sandbox = Sandbox::new();
    run(&sandbox, "--resolution 4097").refused(2, &["--resolution", "4096"]);
    let pool = "node { op_type: 'GlobalAveragePool' input: 'x' output: 'y' }";
    sandbox.write("model.pbtxt", onnx_text([1, 3, 60_000, 60_000], pool));
    run(&sandbox, "--model model.pbtxt --layout nchw").refused(1, &["60000x60000", "4096"]);
}

#[test]
fn tensors_beyond_the_memory_are_refused_with_what_would_fit() {
    let sandbox = Sandbox::new();
    run(&sandbox, "--batch-size 1000").refused(1, &["--batch-size 1000", "would fit"]);
    run(&sandbox, "--resolution 4096").refused(1, &["not even one image"]);
    run(&sandbox, "--streams 1000").refused(1, &["fewer streams"]);
}

#[test]
fn an_endless_text_file_is_refused() {
    let sandbox = Sandbox::new();
    for (flag, limit) in [("--labels", "64 MiB"), ("--class-names", "4 MiB")] {
        run(&sandbox, &format!("{TINY} {flag} /dev/zero")).refused(1, &["/dev/zero", limit]);
    }
}
