//! `execute-network` on `GpuAcc`.

use crate::fixture::{Case, Fixture, after, largest_errors};
use crate::log::{events, profile};

#[rustfmt::skip]
pub const CASES: &[Case] = &[
    ("-m pool.tflite -c GpuAcc,CpuAcc -d four.txt", &["pool (MaxPool) runs on cpu", "y: 0.731059 \n"]),
    ("-m pair.onnx -c GpuAcc -P 2 -I 4 -p -d a.txt,b.txt", &["\"data\": [[4, 5]]", "add: 6.000000 9.000000 \n", "!Warning"]),
    ("-m pair.onnx -c GpuAcc -R -I 4 -d a.txt,b.txt -o add -w x", &["!add: 0", "@x=add, Float32 : 6 9 "]),
    ("-m pair.onnx -c GpuAcc --tuning-level 1 --tuning-path tuning.json", &["!tuning"]),
    ("-m pair.onnx -c GpuAcc --tuning-path tuning.json", &["!tuning"]),
    // B9
    ("-m pair.onnx -c GpuAcc --cached-network-filepath new.bin", &["the cached network new.bin is not used"]),
    ("-m pair.onnx -c GpuAcc --cached-network-filepath new.bin --save-cached-network", &["!cached network"]),
    ("-m pair.onnx -c GpuAcc --cached-network-filepath new.bin -d a.txt,b.txt", &["!Warning", "add: 6.0"]),
    ("-m pair.onnx -c GpuAcc --cached-network-filepath a.txt", &["a.txt is not used: it is damaged", "@a.txt=5 7"]),
];

#[test]
#[ignore = "needs a GPU"]
fn each_flag_does_its_work_needs_gpu() {
    let fixture = Fixture::new();
    fixture.check(0, CASES);
    fixture.check(1, &[("-m pool.tflite -c GpuAcc", &["MaxPool is not supported on requested backend GpuAcc"])]);
}

#[test]
#[ignore = "needs a GPU"]
fn a_split_graph_gives_the_unsplit_answers_needs_gpu() {
    let log =
        Fixture::new().log("-m net.tflite -c GpuAcc,CpuAcc --fallback-layers DepthwiseConv -d image.txt -e -B CpuRef");
    assert_eq!((after(&log, "Info: GpuAcc (").len(), after(&log, "Info: CpuAcc (").len()), (14, 13));
    assert!(matches!(largest_errors(&log)[..], [error] if error < 1e-5), "{:?}", largest_errors(&log));
    let profile = profile(&log);
    let count = |name: &str| events(&profile).iter().filter(|(key, _)| key.starts_with(name)).count();
    assert_eq!((count("CopyMemGeneric"), count("NeonDepthwiseConvolution2d"), count("ClDepthwise")), (27, 13, 0));
    assert!(count("ClConvolution2d") >= 14);
}

/// B2
#[test]
#[ignore = "needs a GPU"]
fn the_second_run_is_another_so_f16_shows_needs_gpu() {
    let log = Fixture::new().log("-m net.tflite -c GpuAcc -d image.txt --fp16-turbo-mode -B CpuAcc -N");
    assert!(log.contains("with floats as float16"), "{log}");
    assert_ne!(after(&log, "Byte level root mean square error: ")[0], "0");
    assert!((1e-6..0.05).contains(&largest_errors(&log)[0]), "{log}");
}
