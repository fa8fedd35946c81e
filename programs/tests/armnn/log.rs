//! The log and the profile, as scripts read them.

use serde_json::Value;

use crate::fixture::{Fixture, after};

/// The profile amid the lines of `log`.
pub fn profile(log: &str) -> Value {
    let (start, end) = (log.find("\n{\n").unwrap(), log.find("\n}\n").unwrap());
    serde_json::from_str::<Value>(&log[start..end + 2]).unwrap()["ArmNN"].take()
}

/// Each event's key and members, depth first.
pub fn events(parent: &Value) -> Vec<(&str, &Value)> {
    let children = parent.as_object().unwrap().iter().filter(|(_, child)| child["type"] == "Event");
    children.flat_map(|(key, child)| [(key.as_str(), child)].into_iter().chain(events(child))).collect()
}

/// Does what Arm's `evaluate_network.sh` does with the output of `-I 6 -N`.
pub fn evaluate(log: &str) {
    let figures = |pattern: &str| -> Vec<f64> {
        let bare = |line: &str| line.replace(|c: char| c.is_ascii_alphabetic() || c == ':', "");
        let first_word = |line: String| {
            let words: Vec<_> = line.split_whitespace().filter(|word| *word != ".").collect();
            assert_eq!(words.len(), 1, "{line}");
            words[0].parse().unwrap()
        };
        log.lines().filter(|line| line.contains(pattern)).map(bare).map(first_word).collect()
    };
    let counts = ["Initialization time", "Optimization time", "Inference time"].map(|pattern| figures(pattern).len());
    assert_eq!(counts, [1, 1, 6], "{log}");
    assert!(figures("Byte level").iter().all(|error| error.is_finite()));
    let versions: Vec<_> =
        log.lines().filter(|line| line.contains("ArmNN")).map(|line| line.split(' ').nth(2)).collect();
    assert_eq!(versions, [Some("v33.0.0")]);
}

#[test]
fn the_lines_come_in_the_order_and_form_of_the_original() {
    let log = Fixture::new().log("PAIR -I 2 -o add -r 1000");
    let timeless = |line: &str| match line.split_once(" time: ") {
        Some((start, time)) => {
            let (figure, unit) = time.rsplit_once(": ").map_or(time, |(_, time)| time).split_once(' ').unwrap();
            assert_eq!(figure.split_once('.').unwrap().1.len(), 2, "{line}");
            format!("{start} time: T {unit}\n")
        }
        None => format!("{line}\n"),
    };
    let iteration = "Info: Execution time: T ms.\nadd: 0.000000 0.000000 \nInfo: Inference time: T ms\n\n\
                     Info: Threshold time: T ms\nInfo: Threshold time - Inference time: T ms\n\n";
    let expected = format!(
        "Warning: No input files provided, input tensors will be filled with 0s.
Info: ArmNN v33.0.0
Info: The engine is icbench {}
Info: Initialization time: T ms.
Info: Network parsing time: T ms

Info: Optimization time: T ms

Info: Network loading time: T ms

Info: CpuRef (reference) runs 2 layer(s)
Info: Network will be executed 2 times successively. Files are used in turn.
Warning: The input data was generated, note that the output will not be useful
===== Network Info =====
Inputs in order:
a, [1,2], Float32
b, [1,2], Float32
Outputs in order:
add, [1,2], Float32

{iteration}{iteration}Info: Shutdown time: T ms
",
        env!("CARGO_PKG_VERSION")
    );
    assert_eq!(log.lines().skip(1).map(timeless).collect::<String>(), expected);
}

#[test]
fn the_evaluation_script_finds_its_figures_and_the_back_ends() {
    let fixture = Fixture::new();
    evaluate(&fixture.log("-m net.tflite -c CpuAcc -I 6 -N -B CpuRef"));
    let help = fixture.log("--help");
    assert_eq!(help.rsplit_once(": [").unwrap().1.split(']').next(), Some("CpuRef, CpuAcc, GpuAcc"));
}

#[test]
fn a_profile_numbers_its_events_and_times_each_in_every_inference() {
    let arguments = "-m net.tflite -c CpuAcc,CpuRef --fallback-layers Softmax -d image.txt -I 3";
    let (fixture, flags) = (Fixture::new(), "-e --output-network-details");
    let log = fixture.log(&format!("{arguments} {flags}"));
    let (profile, output) =
        (profile(&log), |log: &str| log.lines().rfind(|line| line.ends_with(' ')).map(str::to_owned));
    assert_eq!(output(&log).unwrap(), output(&fixture.log(arguments)).unwrap());

    let (events, mut names) = (events(&profile), Vec::new());
    for (number, (key, event)) in (1..).zip(&events) {
        names.push(key.strip_suffix(&format!("_#{number}")).unwrap());
        let raw = |part: &str| event[format!("Wall clock time{part}_#{number}")]["raw"].as_array().unwrap();
        assert_eq!(raw("").len(), if number > 2 { 3 } else { 1 }, "{key}");
        let [time, start, stop] = ["", " (Start)", " (Stop)"].map(|part| raw(part)[0].as_f64().unwrap());
        assert!((stop - start - time).abs() < 1e-2, "{key}");
    }
    let outline = ["optimize_measurements", "loaded_network_measurements", "inference_measurements", "PrepareInputs"];
    assert_eq!(names[..7], [&outline[..], &["PrepareOutputs", "Execute", "CopyMemGeneric_Execute"]].concat());
    assert!(names.contains(&"NeonConvolution2dWorkload_Execute") && names.contains(&"RefSoftmaxWorkload_Execute"));
    assert!(log.contains("\"NeonKernelTimer/0: ") && log.contains("\n\t\t\t\"type\": \"Event\""));

    let layers = profile["layer_details"].as_array().unwrap();
    let first = [&layers[0]["Weights 0"]["Shape"], &layers[0]["Input 0"]["DataType"], &layers[0]["Stride(X,Y)"]];
    assert_eq!(first, ["[8,3,3,3]", "Float32", "(2,2)"]);
    let guids = events.iter().filter_map(|(_, event)| event.get("GUID"));
    assert!(guids.clone().count() > 1 && guids.clone().all(|guid| layers.iter().any(|layer| layer["GUID"] == *guid)));
}

#[test]
fn every_layer_is_printed_as_json_and_the_last_is_the_output() {
    let log = Fixture::new().log("-m net.tflite -c CpuAcc -d image.txt -p");
    let lines = log.lines().filter(|line| line.starts_with("{ "));
    let layers: Vec<Value> = lines.map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(after(&log, ") runs "), [format!("{} layer(s)", layers.len() - 1)]);
    let printed = log.lines().rfind(|line| line.ends_with(' ')).unwrap().rsplit_once(": ").unwrap().1;
    let last = layers.last().unwrap()["data"][0].as_array().unwrap();
    assert!(
        last.len() == 10
            && last.iter().zip(crate::fixture::numbers(printed)).all(|(a, b)| (a.as_f64().unwrap() - b).abs() < 2e-6)
    );
}
