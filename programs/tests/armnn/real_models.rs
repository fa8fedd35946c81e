//! Files that Arm NN wrote, against the outputs of its reference back end.

use crate::fixture::{Fixture, numbers};
use crate::log::evaluate;
use crate::support::data;

/// Floats within 1e-4. Quantized scores within two steps: Arm NN's reference computes those layers in floats.
const MODELS: [(&str, &str, f64); 4] = [
    ("mobilenet_v1_0.25_128_float", "hopper_128_float", 1e-4),
    ("mobilenet_v1_0.25_128_quant", "hopper_128_uint8", 2.0),
    ("layers_float", "layers_float", 1e-4),
    ("mock_model", "mock_model", 2.0),
];

fn check(compute: &str) {
    let fixture = Fixture::new();
    for (model, input, bound) in MODELS {
        let files = format!("-m data:armnn/{model}.armnn -d data:armnn/{input}.input.txt -w out.txt");
        evaluate(&fixture.log(&format!("{files} -c {compute} -I 6 -N -C data:armnn/{model}.cpuref.txt")));
        let ours = numbers(fixture.read("out.txt").split_once(" : ").unwrap().1);
        let theirs = numbers(&std::fs::read_to_string(data(&format!("armnn/{model}.cpuref.txt"))).unwrap());
        let error = ours.iter().zip(&theirs).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap();
        assert!(ours.len() == theirs.len() && error <= bound, "{model} on {compute} differs by {error}");
    }
}

#[test]
#[ignore = "needs the test data"]
fn both_cpu_back_ends_give_the_outputs_of_arm_nn_needs_data() {
    check("CpuRef");
    check("CpuAcc");
}

#[test]
#[ignore = "needs the test data and a GPU"]
fn the_gpu_gives_the_outputs_of_arm_nn_needs_data_needs_gpu() {
    check("GpuAcc");
}
