//! `nn-driver`: its options, its calls and its dumps.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::fixture::{Fixture, untested_flags};
use crate::support::{Finished, number};

/// A running driver.
struct Client {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Client {
    fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Self { answers: BufReader::new(child.stdout.take().unwrap()), child }
    }

    fn send(&mut self, line: &[u8]) -> Value {
        self.child.stdin.as_mut().unwrap().write_all(&[line, b"\n"].concat()).unwrap();
        let mut answer = String::new();
        self.answers.read_line(&mut answer).unwrap();
        serde_json::from_str(&answer).unwrap()
    }

    fn call(&mut self, call: Value) -> Value {
        self.send(call.to_string().as_bytes())
    }

    #[track_caller]
    fn succeed(&mut self, call: Value) -> Value {
        let answer = self.call(call);
        assert_eq!(answer["status"], "NONE", "{answer}");
        answer
    }

    #[track_caller]
    fn prepare(&mut self, model: &str) -> Value {
        self.succeed(json!({"call": "prepare", "model": model}))["id"].take()
    }

    #[track_caller]
    fn supported(&mut self, model: &str) -> Value {
        self.succeed(json!({"call": "supported_operations", "model": model}))["supported"].take()
    }

    /// Prepares `pair`, and checks one request.
    #[track_caller]
    fn run_pair(&mut self) -> Value {
        let id = self.prepare("pair.tflite");
        let answer = self.succeed(json!({"call": "execute", "id": id, "inputs": [[5, 0.5], "b.txt"]}));
        assert_eq!(answer["outputs"], json!([[4.0, -1.5], [6.0, 2.5]]));
        id
    }

    /// Closes the driver's input, and gives what it logged.
    fn finish(self) -> String {
        Finished::from(self.child.wait_with_output().unwrap()).expect(0).stderr
    }
}

/// `GpuAcc` is the first adapter, which may be a software one.
fn command(fixture: &Fixture, arguments: &str) -> Command {
    let mut command = fixture.program(env!("CARGO_BIN_EXE_nn-driver"), arguments);
    command.env("ICBENCH_DEVICE", "0");
    command
}

fn start(fixture: &Fixture, arguments: &str) -> Client {
    Client::start(&mut command(fixture, arguments))
}

/// Options, what is logged while `pair` runs, and a file that then exists.
#[rustfmt::skip]
const OPTIONS: &[(&str, &str, &str)] = &[
    ("-c CpuRef", "", ""),
    ("--compute cpuacc,CpuRef --number-of-threads 2 -a -n npu", "", ""),
    ("-c CpuRef -v", "verbose: {\"call\":\"prepare\"", ""),
    // B14
    ("-e", "", ""),
    ("-e -d .", "", "0_networkgraph.dot"),
    ("-e -d . -p", "", "0_profiling.json"),
    ("-e -p", "--gpu-profiling has no effect", ""),
    // B13
    ("-e -u -1,x,99999999999999999999999", "`-1` is no position", ""),
    ("-c CpuAcc -t absent.json", "absent.json does not exist", ""),
    ("-c CpuAcc -t a.txt -m UseTunedParameters", "a.txt is not used", ""),
    ("-c CpuAcc -t tuning.json -m UpdateTunedParameters -o normal", "", "tuning.json"),
    ("-c CpuAcc -t tuning.json", "", ""),
    ("-c CpuAcc -t a.txt/t.json -m UpdateTunedParameters", "was not saved", ""),
    ("-c CpuAcc -t tuning.json -m Update", "`Update` is unknown", ""),
    ("-c CpuAcc -m UpdateTunedParameters", "--cl-tuned-parameters-mode has no effect", ""),
    ("-c CpuAcc -o exhaustive", "--cl-tuning-level has no effect", ""),
    ("-c CpuAcc -f", "runs in float32", ""),
    ("-e -q cache.bin", "--cached-network-file has no effect", ""),
    ("-e -s", "--save-cached-network has no effect", ""),
    ("-e -g a.txt", "--mlgo-cl-tuned-parameters-file has no effect", ""),
    ("-e -A", "--asyncModelExecution has no effect", ""),
    ("-e -T 2", "--armnn-threads has no effect", ""),
    ("-e -I", "--enableImport has no effect", ""),
    ("-e -E", "--enableExport has no effect", ""),
];

fn check_options(fixture: &Fixture, cases: &[(&str, &str, &str)]) {
    for (arguments, logged, file) in cases {
        let mut driver = start(fixture, arguments);
        driver.run_pair();
        let log = driver.finish();
        assert!(log.contains(logged) && log.is_empty() == logged.is_empty(), "{arguments}: {log}");
        assert!(fixture.path(file).exists(), "{arguments}");
    }
}

#[test]
fn each_option_does_its_work_or_says_that_it_has_none() {
    let fixture = Fixture::new();
    check_options(&fixture, OPTIONS);
    assert!(
        fixture.read("0_profiling.json").contains("RefAdditionWorkload_Execute")
            && !fixture.path("absent.json").exists()
    );
    let [help, version] = ["-h", "-V"].map(|flag| Finished::of(&mut command(&fixture, flag)).expect(0).stdout);
    assert!(version.contains(env!("CARGO_PKG_VERSION")));
    assert_eq!(untested_flags(&help, OPTIONS.iter().map(|(arguments, ..)| *arguments).chain(["-h -V"])), [""; 0]);
}

/// B13
#[test]
fn a_bad_option_is_the_end() {
    let fixture = Fixture::new();
    for (arguments, cause) in
        [("--turbo", "--turbo"), ("-c Npu", "`Npu`"), ("-e -d absent", "absent"), ("-o fast", "fast")]
    {
        Finished::of(&mut command(&fixture, arguments)).refused(1, &[cause]);
    }
}

/// B12
#[test]
fn without_its_device_it_stays_up_and_says_so() {
    let fixture = Fixture::new();
    let mut driver = Client::start(command(&fixture, "").env("ICBENCH_DEVICE", "no such adapter"));
    let about_a_model = ["supported_operations", "prepare"].map(|call| json!({"call": call, "model": "pair.onnx"}));
    for call in about_a_model.into_iter().chain([json!({"call": "capabilities"}), json!({"call": "release", "id": 0})])
    {
        assert_eq!(driver.call(call)["status"], "DEVICE_UNAVAILABLE");
    }
    assert_eq!(driver.call(json!({"call": "status"})), json!({"status": "OFFLINE", "service": "armnn"}));
    assert!(driver.finish().contains("GpuAcc is not available"));
}

#[test]
fn capabilities_come_from_variables_and_else_are_measured() {
    let fixture = Fixture::new();
    let variables = [
        ("ArmNN.float32Performance.execTime", "0.25"),
        ("ARMNN_FLOAT32PERFORMANCE_POWERUSAGE", "3"),
        ("ArmNN.quantized8Performance.execTime", "fast"),
    ];
    let mut driver = Client::start(command(&fixture, "-c CpuAcc").envs(variables));
    let answer = driver.succeed(json!({"call": "capabilities"}));
    assert_eq!(answer["float32Performance"], json!({"execTime": 0.25, "powerUsage": 3.0}));
    assert!(number(&answer["quantized8Performance"]["execTime"]) > 0.0);
    assert_eq!(driver.call(json!({"call": "capabilities"})), answer);
    assert!(driver.finish().contains("execTime=fast is no ratio"));
}

#[test]
fn operations_are_judged_in_the_files_order_and_only_the_answer_heeds_the_option() {
    let fixture = Fixture::new();
    let mut driver = start(&fixture, "-c CpuAcc -u 1,7");
    assert_eq!(driver.supported("pair.onnx"), json!([true, false]));
    assert_eq!(driver.supported("sine.prototxt"), json!([false]));
    driver.run_pair();
}

#[test]
#[ignore = "needs Python"]
fn an_unknown_operator_costs_only_itself_and_quantized_ports_are_described_needs_python() {
    let fixture = Fixture::with_python_models();
    let mut driver = start(&fixture, "-c CpuAcc");
    assert_eq!(driver.supported("sine.tflite"), json!([true, false, true]));
    let prepared = driver.succeed(json!({"call": "prepare", "model": "quantized.tflite"}));
    let described = json!({"name": "t3", "shape": [1, 4], "type": "int8", "scale": 0.25, "zero_point": -1});
    assert_eq!(prepared["inputs"][1], described);
    let inputs = json!([[0, 1, 2, 255], [-128, 0, 1, 127]]);
    assert_eq!(driver.succeed(json!({"call": "execute", "id": prepared["id"], "inputs": inputs}))["outputs"], inputs);
}

#[test]
fn no_bad_line_or_model_ends_it() {
    let fixture = Fixture::new();
    let mut driver = start(&fixture, "-c CpuAcc");
    let (id, deep) = (driver.run_pair(), "[".repeat(100_000));
    let (invalid, general) = ("INVALID_ARGUMENT", "GENERAL_FAILURE");
    #[rustfmt::skip]
    let cases: &[(&[u8], &str, &str)] = &[
        (b"", invalid, "no call"),
        (b"\xff\xfe{", invalid, "no call"),
        (deep.as_bytes(), invalid, "no call"),
        (br#"["status"]"#, invalid, "no call"),
        (br#"{"call": "dance"}"#, invalid, "dance"),
        (br#"{"call": "status", "verbose": true}"#, invalid, "verbose"),
        (br#"{"call": "prepare"}"#, invalid, "model"),
        (br#"{"call": "prepare", "model": "absent.onnx"}"#, invalid, "absent.onnx"),
        (br#"{"call": "prepare", "model": "damaged.tflite"}"#, invalid, "damaged.tflite"),
        (br#"{"call": "supported_operations", "model": "damaged.tflite"}"#, invalid, "damaged.tflite"),
        (br#"{"call": "prepare", "model": "sine.prototxt"}"#, general, "Sin"),
        (br#"{"call": "execute", "id": 9, "inputs": [[1]]}"#, invalid, "id 9"),
        (br#"{"call": "execute", "id": 0, "inputs": [[1, 2]]}"#, invalid, "1 input(s)"),
        (br#"{"call": "execute", "id": 0, "inputs": [[1, 2], [1, 2, 3]]}"#, invalid, "input 1: it has 3 values"),
        (br#"{"call": "execute", "id": 0, "inputs": [[1, null], [1, 2]]}"#, invalid, "`null`"),
        (br#"{"call": "execute", "id": 0, "inputs": ["absent.txt", [1, 2]]}"#, invalid, "absent.txt"),
        // B14
        (br#"{"call": "execute", "id": 0, "inputs": [{"shape": [3], "data": [1, 2, 3]}, [1, 2]]}"#, general, "[3]"),
        (br#"{"call": "release", "id": 9}"#, invalid, "id 9"),
    ];
    for (line, status, cause) in cases {
        let answer = driver.send(line);
        assert!(answer["status"] == *status && answer["error"].as_str().unwrap().contains(cause), "{cause}: {answer}");
    }
    assert!(driver.send(&vec![b' '; 65 << 20])["error"].as_str().unwrap().contains("64 MiB"));
    assert_eq!(driver.send("\u{feff}{\"call\": \"status\"}\r".as_bytes())["status"], "AVAILABLE");
    driver.succeed(json!({"call": "release", "id": id}));
    assert_eq!(driver.call(json!({"call": "release", "id": id}))["status"], invalid);
    assert_ne!(driver.run_pair(), id);
    driver.finish();
}

/// B15
#[test]
fn each_request_is_dumped_under_its_own_number_with_every_batch_in_place() {
    let fixture = Fixture::new();
    let mut driver = start(&fixture, "-c CpuAcc -d .");
    let id = driver.prepare("batches.prototxt");
    assert!(
        fixture.read("0_networkgraph.dot").starts_with("digraph") && !fixture.path("0_1.dump_Input0.dump").exists()
    );
    let shaped = json!({"shape": [2, 1, 2, 2], "data": [0, 1, 2, 3, 4, 5, 6, 0.123_456_789]});
    for input in [json!(vec![9; 8]), json!([]), shaped] {
        driver.call(json!({"call": "execute", "id": id, "inputs": [input]}));
    }
    assert!(fixture.read("0_1.dump_Input0.dump").contains("9,9,") && !fixture.path("0_2.dump_Input0.dump").exists());
    let expected = "# Number of elements 8\n# Dimensions (BHWC) [2,1,2,2]\n\
                    # Batch 0\n# Channel 0\n0,2,\n# Channel 1\n1,3,\n\n\
                    # Batch 1\n# Channel 0\n4,6,\n# Channel 1\n5,0.123457,\n\n\n";
    assert_eq!(["Input", "Output"].map(|side| fixture.read(&format!("0_3.dump_{side}0.dump"))), [expected; 2]);

    std::fs::create_dir(fixture.path("0_4.dump_Input0.dump")).unwrap();
    driver.succeed(json!({"call": "execute", "id": id, "inputs": [vec![1; 8]]}));
    assert!(driver.finish().contains("0_4.dump_Input0.dump"));
}

#[test]
#[cfg(target_os = "linux")]
fn memory_is_flat_over_a_thousand_rounds() {
    let fixture = Fixture::new();
    let mut driver = start(&fixture, "-c CpuAcc --number-of-threads 2");
    let mut resident_pages_after = |rounds: usize| -> usize {
        for _ in 0..rounds {
            let id = driver.run_pair();
            driver.succeed(json!({"call": "release", "id": id}));
        }
        let sizes = std::fs::read_to_string(format!("/proc/{}/statm", driver.child.id())).unwrap();
        sizes.split(' ').nth(1).unwrap().parse().unwrap()
    };
    let (early, late) = (resident_pages_after(100), resident_pages_after(1000));
    assert!(late <= early + 128, "{early} pages became {late}");
}

#[test]
#[ignore = "needs a GPU"]
fn the_gpu_is_the_default_and_has_its_say_on_operations_needs_gpu() {
    let fixture = Fixture::new();
    check_options(&fixture, &[("-q cache.bin -s -f", "", "cache.bin"), ("-q cache.bin", "", "")]);
    let mut driver = start(&fixture, "");
    assert_eq!(driver.supported("pool.tflite"), json!([true, false, true]));
    assert_eq!(driver.call(json!({"call": "prepare", "model": "pool.tflite"}))["status"], "GENERAL_FAILURE");
    assert_eq!(start(&fixture, "-c GpuAcc,CpuAcc").supported("pool.tflite"), json!([true, true, true]));
}

#[test]
fn no_file_that_the_driver_reads_is_written_over() {
    let fixture = Fixture::new();
    let mut clash = command(&fixture, "-t a.txt -q ./a.txt -s");
    Finished::of(&mut clash).refused(1, &["--save-cached-network would overwrite ./a.txt"]);

    let mut driver = start(&fixture, "-c GpuAcc,CpuRef -q pair.tflite -s");
    let answer = driver.call(json!({"call": "prepare", "model": "pair.tflite"}));
    assert!(answer["error"].as_str().unwrap().contains("would overwrite pair.tflite"), "{answer}");
    driver.finish();

    let dump = "0_1.dump_Input0.dump";
    fixture.write(dump, "5 7");
    let mut driver = start(&fixture, "-c CpuRef -d .");
    let id = driver.prepare("pair.tflite");
    let answer = driver.call(json!({"call": "execute", "id": id, "inputs": [dump, "b.txt"]}));
    assert!(answer["error"].as_str().unwrap().contains("would overwrite"), "{answer}");
    driver.finish();
    assert_eq!(fixture.read(dump), "5 7");
}
