//! `execute-network` with LiteRT.

use crate::fixture::{Case, Fixture, after, largest_errors, python};
use crate::log::evaluate;
use crate::support::Finished;

const SINE: &str = "t3: 0.500000 0.561537 0.712856 0.268989 \n";
const ALL_OURS: &str = "back end runs 2 of 2 nodes";

#[rustfmt::skip]
pub const CASES: &[Case] = &[
    ("PAIR -T tflite -d a.txt,b.txt", &["\nRunning on TfLite without ArmNN delegate\n", "sub: 4.000000 5.000000 \n", "!Network Info", "!back end runs"]),
    ("PAIR -T delegate -d a.txt,b.txt", &[ALL_OURS, "add: 6.000000 9.000000 \n", "!Running on TfLite"]),
    ("PAIR -T opaquedelegate --fp16-turbo-mode", &[ALL_OURS, "--fp16-turbo-mode has no effect"]),
    ("PAIR -D -T tflite", &["DEPRECATED: --armnn-tflite-delegate", "--tflite-executor has no effect", ALL_OURS]),
    ("PAIR -T tflite -p -v -e --enable-fast-math", &["--print-intermediate-layers has no effect", "--visualize-optimized-model has no effect", "--enable-fast-math has no effect", "litert_Execute"]),
    ("PAIR -T tflite -s 2,2:2,2 -d four.txt,four.txt", &["add: -2.000000 0.500000 4.000000 600.000000 \n"]),
    ("-m sine.tflite -c CpuAcc -T tflite -d four.txt", &[SINE]),
    ("-m sine.tflite -c CpuAcc -T delegate -d four.txt -B CpuRef", &["runs 2 of 3 nodes", SINE, "Byte level"]),
    ("-m quantized.tflite -c CpuAcc -T tflite -q -l -d four.txt,four.txt", &["t5: -1.000000 0.250000 2.000000 32.000000 \n"]),
    // B7: every input has its own file, the sets are used in turn, and each output file is whole.
    ("PAIR -T tflite -I 2 -P 2 -d a.txt,b.txt,b.txt,a.txt -w x0,y0,x1,y1", &["\nsub: \nadd: \n", "@x0=4.000000 5.000000 ", "@x1=-4.000000 -5.000000 "]),
    ("PAIR -T tflite -d c.txt,b.txt -o add -w z", &["@z=1.123457 2.000000 "]),
    ("PAIR -d c.txt,b.txt -o add -C z", &["error: 0\n"]),
    ("PAIR -A -N -d a.txt,b.txt", &["Comparing with LiteRT\nByte level root mean square error: 0\n"]),
];

/// The `site-packages` that has LiteRT.
fn packages() -> String {
    let code = "import importlib.metadata as m; print(m.distribution('ai-edge-litert').locate_file(''))";
    Finished::of(python().args(["-c", code])).expect(0).stdout.trim().into()
}

#[test]
#[ignore = "needs Python"]
fn each_executor_does_its_work_needs_python() {
    let (fixture, packages) = (Fixture::with_python_models(), packages());
    let find_litert = |command: &mut std::process::Command| {
        command.args(["-b", &packages]);
    };
    fixture.check_with(0, CASES, find_litert);
    let failures: &[Case] = &[
        ("-m damaged.tflite -c CpuRef -T tflite", &["damaged.tflite", "LiteRT"]),
        ("-m sine.tflite -c CpuRef --parse-unsupported -A", &["placeholders"]),
    ];
    fixture.check_with(1, failures, find_litert);
}

/// B2: a run that is compared with itself would show no error.
#[test]
#[ignore = "needs the test data and Python"]
fn litert_is_really_run_for_the_comparison_needs_data_needs_python() {
    let model = "-m data:models/mobilenet_v1_0.25_128_quant.tflite -d data:armnn/hopper_128_uint8.input.txt";
    let fixture = Fixture::new();
    let mut command = fixture.execute_network(&format!("{model} -c CpuAcc -I 6 -A -N"));
    let log = Finished::of(command.env("ICBENCH_RUNTIME_PATH", packages())).expect(0).stdout;
    evaluate(&log);
    assert_ne!(after(&log, "Byte level root mean square error: "), ["0"]);
    assert!(matches!(largest_errors(&log)[..], [error] if error < 0.1), "{log}");
}

#[test]
fn a_library_that_is_unfit_is_named() {
    let fixture = Fixture::new();
    fixture.write(&format!("lib/libLiteRt.{}", std::env::consts::DLL_EXTENSION), "no library");
    fixture.check(1, &[("PAIR -A -b lib", &["libLiteRt", "pip install", "!Inference time"])]);
}
