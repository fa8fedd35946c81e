//! Everything that ends `execute-network` with a `Fatal:` line and exit status 1.

use crate::fixture::{Case, Fixture};
use crate::support::Finished;

#[rustfmt::skip]
const CASES: &[Case] = &[
    // Both eras.
    ("-N", &["Error: Missing required option: --compute\nError: Missing required option: --model-path\nFatal: "]),
    ("-c CpuRef", &["--model-path", "!--compute"]),
    ("PAIR --no-such-flag", &["--no-such-flag"]),
    ("PAIR -I many", &["many"]),
    ("PAIR -T interpreter", &["interpreter"]),
    ("PAIR -r -1", &["--threshold-time"]),
    ("PAIR -r nan", &["--threshold-time"]),
    ("PAIR -i a,b -s 1,2", &["1 shape(s) for 2 input(s)"]),
    ("PAIR -s 1,2:1,2:1,2", &["3 shape(s) for 2 input(s)"]),
    ("PAIR -d a.txt,absent.txt", &["absent.txt"]),
    ("PAIR -d a.txt,.", &["is a folder"]),
    ("PAIR -i a,b -d a.txt", &["1 file(s)", "2 tensor(s)"]),
    ("PAIR --tuning-level 1", &["--tuning-path"]),
    ("PAIR --tuning-level 4 --tuning-path t.json", &["4 is not"]),
    ("PAIR --tuning-level 0 --tuning-path t.json", &["t.json does not exist"]),
    ("PAIR --timeline-profiling", &["--enable-external-profiling"]),
    ("PAIR --output-network-details", &["--event-based-profiling"]),
    ("PAIR --output-network-details-only", &["--event-based-profiling"]),
    ("-m absent.tflite -c CpuRef", &["absent.tflite"]),
    ("-m damaged.tflite -c CpuRef", &["damaged.tflite"]),
    ("-m sine.prototxt -c CpuAcc", &["Layer of type Sin is not supported on requested backend CpuAcc"]),
    ("-m pair.onnx -c CpuAcc --fallback-layers Sub", &["Layer of type Sub is not supported on requested backend CpuAcc"]),
    ("-m pair.onnx -c CpuAcc -s 100000,100000,1000:100000,100000,1000", &["MiB of memory"]),
    ("-m pair.onnx -c EthosN", &["None of the preferred backends [EthosN ] are supported"]),
    // 2021.
    ("PAIR -f caffe-binary", &["caffe-binary"]),
    ("PAIR -f tflite", &["--model-format"]),
    ("PAIR -f tflite-text", &["tflite-text"]),
    ("PAIR -i a,b -y float", &["1 type(s) for 2 input(s)"]),
    ("PAIR -o add -z float,float", &["2 type(s) for 1 output(s)"]),
    ("PAIR -y float,double", &["`double`"]),
    ("PAIR -f tflite-binary --fp16-turbo-mode --bf16-turbo-mode", &["exclude each other"]),
    ("PAIR -f tflite-binary -d a.txt,b.txt,a.txt", &["3 file(s)"]),
    ("PAIR -f tflite-binary -I 3 -w a0,b0,a1,b1", &["each of the 3 iteration(s)"]),
    // 2023.
    ("-m a.txt -c CpuRef", &["a.txt must end in"]),
    ("PAIR -i a", &["1 name(s)", "2 input(s)"]),
    ("PAIR -i a,cat.jpg", &["no input `cat.jpg`; it has `a`, `b`"]),
    ("PAIR -w a0,b0,a1", &["3 file(s)"]),
    ("PAIR -R -I 2 -d a.txt,b.txt,b.txt,a.txt", &["--reuse-buffers"]),
    ("PAIR -R -I 2 -w a0,b0,a1,b1", &["--reuse-buffers"]),
    ("PAIR --bf16-turbo-mode", &["--enable-fast-math"]),
    ("PAIR --allow-expanded-dims --infer-output-shape", &["exclude each other"]),
    // B1: the iterations go on.
    ("-m net.tflite -c CpuRef -r 0.0001 -I 2 -N", &["Fatal: Elapsed inference time is greater than provided threshold time.", "Shutdown time"]),
    // B3
    ("PAIR -d four.txt,b.txt", &["four.txt: it has 4 values, but float32 [1, 2] needs 2"]),
    ("-m float.prototxt -c CpuRef -d a.txt", &["a.txt: it has 2 values, but float32 [4] needs 4"]),
    // B6
    ("PAIR -C a.txt,four.txt", &["four.txt: it has 4 values", "!Inference time"]),
    ("PAIR -C a.txt", &["1 file(s) for 2 output(s)"]),
    // B9
    ("PAIR -w absent/x,y", &["absent/x", "!Inference time"]),
    ("PAIR -w .,y", &["cannot write to ."]),
    ("PAIR --tuning-level -1 --tuning-path t.json", &["-1 is not"]),
    // Our own.
    ("PAIR -I 0", &["--iterations"]),
    ("PAIR -P 5000", &["--thread-pool-size"]),
    ("PAIR -s 1,0:1,2", &["`0`"]),
    ("PAIR -s 1,2:1,3", &["[1, 3]"]),
    ("PAIR -i a,a", &["twice"]),
    ("PAIR -o product", &["no output `product`"]),
    ("PAIR -x 1", &["subgraph 1"]),
    ("PAIR -B EthosN", &["None of the preferred backends [EthosN ]", "!Inference time"]),
    ("PAIR --fallback-layers Softmax", &["no layer or operator `Softmax`"]),
    ("PAIR -w x,./pair.tflite", &["--write-outputs-to-file would overwrite ./pair.tflite"]),
    ("PAIR -d a.txt,b.txt -w x,./b.txt", &["would overwrite ./b.txt", "@b.txt=1 2"]),
    ("PAIR -o add -C a.txt -w a.txt", &["would overwrite a.txt", "@a.txt=5 7"]),
    ("PAIR -o add --tuning-path a.txt -w a.txt", &["would overwrite a.txt", "@a.txt=5 7"]),
    ("PAIR -o add --cached-network-filepath a.txt -w a.txt", &["would overwrite a.txt", "@a.txt=5 7"]),
    ("PAIR --tuning-path pair.tflite --tuning-level 1", &["--tuning-path would overwrite pair.tflite"]),
    ("PAIR --save-cached-network --cached-network-filepath pair.tflite", &["would overwrite pair.tflite"]),
    ("-m pair.onnx -c CpuRef -T delegate", &["needs a .tflite model"]),
    ("-m pair.onnx -c CpuRef -A", &["--compare-with-tflite needs a .tflite model"]),
    ("PAIR -T tflite -x 1", &["--subgraph-number"]),
];

#[test]
fn each_failure_is_named() {
    Fixture::new().check(1, CASES);
}

#[test]
fn a_missing_gpu_is_passed_over_aloud_and_is_fatal_alone() {
    let (fixture, no_gpu) = (Fixture::new(), |command: &mut std::process::Command| {
        command.env("ICBENCH_DEVICE", "no such adapter");
    });
    fixture.check_with(
        0,
        &[("-m pair.onnx -c GpuAcc,CpuAcc", &["Warning: GpuAcc is not available", "CpuAcc ("])],
        no_gpu,
    );
    fixture.check_with(
        1,
        &[("-m pair.onnx -c GpuAcc", &["None of the preferred backends [GpuAcc ] are supported"])],
        no_gpu,
    );
}

/// B9
#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_a_failure_and_no_crash() {
    let fixture = Fixture::new();
    fixture.check(1, &[("PAIR -w x,/dev/full", &["/dev/full"])]);
    let full = std::fs::File::create("/dev/full").unwrap();
    Finished::of(fixture.execute_network("PAIR").stdout(full)).refused(1, &["cannot write to standard output"]);
}
