//! What each flag of `execute-network` does.

use crate::fixture::{Case, Fixture, untested_flags};
use crate::{gpu, litert};

/// The outputs of `pair` for `a.txt` and `b.txt`.
const ANSWERS: &str = "\nsub: 4.000000 5.000000 \nadd: 6.000000 9.000000 \n";
const SWAPPED: &str = "\nsub: -4.000000 -5.000000 \n";
const SAME: &str = "\nByte level root mean square error: 0\nNumeric error: largest 0, root mean square 0\n";
const NO_PACKETS: &str = "has no effect: there is no packet profiling";

#[rustfmt::skip]
const CASES: &[Case] = &[
    ("", &["Usage: execute-network"]),
    ("-h", &["--compute"]),
    ("--version", &[env!("CARGO_PKG_VERSION")]),
    ("PAIR", &["Warning: No input files provided", "The input data was generated", "sub: 0.000000 0.000000 \n"]),
    ("PAIR -d a.txt,b.txt", &[ANSWERS, "!Warning", "CpuRef (reference) runs 2 layer(s)"]),
    ("--model-path=pair.onnx --compute=cpuacc --input-tensor-data a.txt,,b.txt,", &[ANSWERS, "CpuAcc ("]),
    ("-m pair.onnx -c CpuAcc,CpuAcc -c CpuRef --fallback-layers add -d a.txt -d b.txt", &[ANSWERS, "add (Add) runs on reference", "runs 1 layer(s)\nInfo: CpuRef"]),
    ("-m pair.onnx -c EthosN,CpuRef -d a.txt,b.txt", &["Fatal: The back end `EthosN` is unknown", ANSWERS]),
    ("-m pair.onnx -c EthosN,CpuRef -b .", &["Warning: The back end `EthosN`", "--dynamic-backends-path has no effect", "!Fatal"]),
    ("PAIR -f tflite-binary -i a,b -o sub,add -y float,float -z float,float -d a.txt,b.txt", &[ANSWERS, "DEPRECATED: --model-format", "DEPRECATED: --input-name", "DEPRECATED: --output-name", "DEPRECATED: --input-type", "DEPRECATED: --output-type", "!says"]),
    ("-m float.prototxt -c CpuRef -f onnx-text -d four.txt", &["y: -1.000000 0.250000 2.000000 300.000000 \n"]),
    ("PAIR -f onnx-binary -d a.txt,b.txt", &["the extension decides", ANSWERS]),
    ("PAIR -i b,a -d a.txt,b.txt", &[SWAPPED, "Inputs in order:\nb, [1,2], Float32\na, "]),
    ("PAIR -i a,b -s 2,2:2,2 -d four.txt,four.txt", &["a, [2,2], Float32", "add: -2.000000 0.500000 4.000000 600.000000 \n"]),
    ("-m float.prototxt -c CpuAcc --input-tensor-shape 2 -d a.txt", &["y: 5.000000 7.000000 \n"]),
    ("PAIR -q -l", &["--quantize-input has no effect", "--dequantize-output has no effect"]),
    ("PAIR -d a.txt,b.txt -w x,y", &[ANSWERS, "@x=sub, Float32 : 4 5 ", "@y=add, Float32 : 6 9 ", "Info: Writing output: add bindingId: '1' of iteration: 1 to file: 'y'\n"]),
    ("PAIR -f tflite-binary -d a.txt,b.txt -w x,y", &["@x=sub: 4 5 ", "Info: Writing output 1 named: 'add'"]),
    ("PAIR -d a.txt,b.txt,b.txt,a.txt --iterations=3 -w x0,y0,x1,y1", &["executed 3 times successively", "@x0=sub, Float32 : 4 5 ", "@x1=sub, Float32 : -4 -5 ", "iteration: 3 to file: 'x0'", "!Overall"]),
    ("PAIR -d a.txt,b.txt,b.txt,a.txt", &["has 2 sets of files", ANSWERS, "!sub: -4"]),
    ("PAIR -r 100000", &["Info: Threshold time: 100000.00 ms\nInfo: Threshold time - Inference time: 99", "!Fatal"]),
    ("PAIR --threshold-time 0", &["!Threshold"]),
    ("PAIR -T parser", &["Network Info"]),
    ("PAIR -n -I 3 -d a.txt,b.txt", &["DEPRECATED: --concurrent", "3 times in an asynchronous manner", "Overall Inference time", ANSWERS]),
    ("PAIR --simultaneous-iterations 4 -I 2", &["DEPRECATED: --simultaneous-iterations", "--iterations has no effect", "4 times in an asynchronous manner"]),
    ("PAIR -P 2 -I 4 -R -d a.txt,b.txt -w x,y", &["Overall Inference time", "@x=sub, Float32 : 4 5 "]),
    ("-m pair.onnx -c CpuAcc --import-inputs-if-aligned -I 2 -d a.txt,b.txt,b.txt,a.txt", &[ANSWERS, SWAPPED]),
    ("PAIR --infer-output-shape", &["--infer-output-shape has no effect"]),
    ("PAIR --allow-expanded-dims", &["--allow-expanded-dims has no effect"]),
    ("-m pair.onnx -c CpuRef --parse-unsupported", &["--parse-unsupported has no effect"]),
    ("-m pair.onnx -c CpuAcc -p -d a.txt,b.txt", &["\"layerName\": \"a\"", "\"layerName\": \"add\", \"outputSlot\": 0, \"shape\": [1, 2], \"min\": 6, \"max\": 9, \"data\": [[6, 9]] }\n", ANSWERS]),
    ("PAIR -F -d a.txt,b.txt", &["!layerGuid", "@intermediate-layers/002_sub.json={ \"layerGuid\": 2, \"layerName\": \"sub\", \"outputSlot\": 0, \"shape\": [1, 2], \"min\": 4, \"max\": 5, \"data\": [[4, 5]] }\n"]),
    ("PAIR -d a.txt,b.txt -B CpuAcc", &["Comparing with CpuAcc", SAME]),
    ("PAIR -b . -B EthosN,CpuAcc", &["Comparing with CpuAcc\n"]),
    ("PAIR -w x,x", &["names x more than once"]),
    // 4, 5 and 5, 7 differ in one byte each, by 32 and 64.
    ("PAIR -d a.txt,b.txt -o sub -C a.txt", &["\nByte level root mean square error: 25.2982\nNumeric error: largest 2, root mean square 1.58114\n"]),
    ("PAIR --fp16-turbo-mode -d a.txt,b.txt", &["Warning: no back end in use has float16", ANSWERS]),
    ("PAIR --bf16-turbo-mode --enable-fast-math", &["--bf16-turbo-mode has no effect"]),
    ("PAIR -f tflite-binary --bf16-turbo-mode", &["--bf16-turbo-mode has no effect"]),
    ("-m net.tflite -c CpuAcc --number-of-threads 2", &["!--number-of-threads"]),
    ("-m net.tflite -c CpuAcc --number-of-threads 65", &["--number-of-threads has no effect: the limit is 64"]),
    ("PAIR --tuning-level 2 --tuning-path idle.json", &["--tuning-path has no effect"]),
    ("-m pair.onnx -c CpuAcc --tuning-level 3 --tuning-path tuning.json", &["GpuAcc is not in use"]),
    ("-m pair.onnx -c CpuAcc --tuning-level 0 --tuning-path tuning.json", &["!is not used"]),
    ("-m pair.onnx -c CpuAcc --tuning-level 1 --tuning-path a.txt", &["a.txt is not used", "a.txt was not saved", "@a.txt=5 7"]),
    ("PAIR --MLGOTuningFilePath a.txt", &["--MLGOTuningFilePath has no effect"]),
    ("PAIR --cached-network-filepath c.bin", &["--cached-network-filepath has no effect"]),
    ("PAIR --save-cached-network", &["--save-cached-network has no effect"]),
    ("PAIR -e 1", &["`1` belongs to no option", "\t\"ArmNN\": {", "RefAdditionWorkload_Execute", "!layer_details"]),
    ("PAIR --event-based-profiling=true --do-not-print-output=false", &["inference_measurements", "sub: "]),
    ("PAIR -e --output-network-details", &["\"Name\": \"sub\"", "Wall clock time"]),
    ("PAIR -e --output-network-details-only", &["\"Name\": \"sub\"", "!Wall clock time"]),
    ("PAIR -a --timeline-profiling", &["--enable-external-profiling has no effect", "--timeline-profiling has no effect"]),
    ("PAIR -g", &[NO_PACKETS]),
    ("PAIR -j out.bin", &[NO_PACKETS]),
    ("PAIR -k in.bin", &[NO_PACKETS]),
    ("PAIR --file-format binary", &[NO_PACKETS]),
    ("PAIR -u 100", &[NO_PACKETS]),
    ("PAIR -v -d a.txt,b.txt", &["!Warning"]),
    // B4
    ("PAIR -N -d a.txt,b.txt -w n0,n1", &["Printing outputs to console is disabled.", "!sub: 4", "@n0=sub, Float32 : 4 5 "]),
    // B5
    ("PAIR -o add -d a.txt,b.txt", &["add: 6", "!sub"]),
    ("PAIR -o add,sub -d a.txt,b.txt", &["Outputs in order:\nadd, [1,2], Float32\nsub, ", "9.000000 \nsub: 4"]),
    // B6
    ("PAIR -d c.txt,b.txt -w c0,c1", &["@c1=add, Float32 : 1.12346 2 "]),
    ("PAIR -d c.txt,b.txt -o add -C c1", &[SAME]),
    // B10
    ("PAIR -d a.txt,b.txt -y int,float -z qasymm8,qsymms8", &["--input-type says int, but `a` is Float32", "--output-type says qasymm8", ANSWERS]),
];

/// B5 and B10. The inputs are uint8 with scale 0.5 and offset 128, and int8 with 0.25 and -1.
#[rustfmt::skip]
const WITH_PYTHON_MODELS: &[Case] = &[
    ("-m quantized.tflite -c CpuAcc", &["t0, [1,4], QAsymmU8 Quantization Offset: 128 Quantization scale: 0.5\n", "t2: 0 0 0 0 \n"]),
    ("-m quantized.tflite -c CpuAcc -q -d four.txt,four.txt -w u,s", &["@u=t2, QAsymmU8 : 126 129 132 255 ", "@s=t5, QAsymmS8 : -5 0 7 127 ", "four.txt: 1 value(s) lie outside"]),
    ("-m quantized.tflite -c CpuAcc -d u,s -C u,s", &["t5: -5 0 7 127 \n", "!error: 1", "error: 0\n"]),
    ("-m quantized.tflite -c CpuAcc -d u,s -l -z float,qasymms8 -w ru,rs", &["t2: -1.000000 0.500000 2.000000 63.500000 \n", "@rs=t5, Float32 : -1 0.25 2 32 ", "!says"]),
    ("-m subgraphs.tflite -c CpuAcc -d four.txt", &["t1: 0.000000 0.25"]),
    ("-m subgraphs.tflite -c CpuAcc -d four.txt -x 1", &["t1: 1.000000 0.25"]),
    ("-m sine.tflite -c CpuAcc -d four.txt --parse-unsupported -p", &["(SIN) is a placeholder", "[[0, 0.25, 2, 300]]", "t3: 0.500000 0.500000 "]),
];

#[test]
fn each_flag_does_its_work_or_says_that_it_has_none() {
    let fixture = Fixture::new();
    fixture.check(0, CASES);
    assert!(fixture.read("pair.dot").starts_with("digraph"));
}

#[test]
#[ignore = "needs Python"]
fn quantized_tensors_subgraphs_and_placeholders_needs_python() {
    let fixture = Fixture::with_python_models();
    fixture.check(0, WITH_PYTHON_MODELS);
    let refusals: &[Case] = &[
        ("-m quantized.tflite -c CpuRef -d four.txt,four.txt", &["--quantize-input", "`-1` is outside"]),
        ("-m quantized.tflite -c CpuRef -q -d u,s", &["it holds QAsymmU8"]),
    ];
    fixture.check(1, refusals);
}

#[test]
fn the_tables_have_every_flag() {
    let tables = [CASES, WITH_PYTHON_MODELS, gpu::CASES, litert::CASES];
    let (help, commands) = (Fixture::new().log("--help"), tables.into_iter().flatten().map(|(command, _)| *command));
    assert_eq!(untested_flags(&help, commands), [""; 0]);
}
