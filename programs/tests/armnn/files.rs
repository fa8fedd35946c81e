//! Tensor files, as people and programs save them.

use ndarray::{Array, ArrayD, ShapeBuilder, arr1, arr2};
use ndarray_npy::{WriteNpyExt, read_npy};

use crate::fixture::{Fixture, after};
use crate::support::Finished;

/// What a model that gives back four values prints for a file: its output, or else the fatal line.
fn echo(fixture: &Fixture, model: &str, contents: impl AsRef<[u8]>) -> Result<String, String> {
    fixture.write("tensor", contents);
    let run = Finished::of(&mut fixture.execute_network(&format!("-m {model}.prototxt -c CpuRef -d tensor")));
    match run.status {
        Some(0) => Ok(after(&run.stdout, "y: ").concat()),
        _ => Err(after(&run.expect(1).stdout, "Fatal: ").concat()),
    }
}

fn npy(array: &impl WriteNpyExt) -> Vec<u8> {
    let mut bytes = Vec::new();
    array.write_npy(&mut bytes).unwrap();
    bytes
}

#[test]
fn every_way_to_write_four_numbers_gives_the_same() {
    let texts = [
        "1 2 3 4",
        "\u{feff}1,2,3e0,4\r\n",
        "1\r\n2\r\n\r\n3\r\n4\r\n\r\n",
        "1\r2\r3\r4",
        "1\t2 ,, 3:4",
        "1: 2: 3: 4",
        "1,2\n3,4\n",
        "1, 2\n3, 4",
        "1.0,2.0 3.0,4.0",
        "1;2\n3;4\n;\n",
        "\"1\",\"2\",\"3\",\"4\"",
        "+1 2.0 3. 0.4E1",
        "y: 1 2 3 4 ",
        "serving_default_input:0: 1 2 3 4 ",
        "495: 1 2 3 4 ",
        "a;b/c:0, QAsymmU8 : 1 2 3 4 ",
    ];
    let utf16 = "\u{feff}1 2 3 4".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let arrays = [npy(&arr1(&[1_u8, 2, 3, 4])), npy(&arr2(&[[1_i16, 2, 3, 4]])), npy(&arr1(&[1_i64, 2, 3, 4]))];
    let fixture = Fixture::new();
    for contents in texts.map(Vec::from).into_iter().chain([utf16]).chain(arrays) {
        assert_eq!(echo(&fixture, "uint8", &contents).as_deref(), Ok("1 2 3 4 "), "{}", contents.escape_ascii());
    }
    assert_eq!(echo(&fixture, "float", "nan -inf 1e-3 -0").as_deref(), Ok("nan -inf 0.001000 -0.000000 "));
    assert_eq!(echo(&fixture, "int32", "16777217 -2147483648 0 1").as_deref(), Ok("16777217 -2147483648 0 1 "));
}

#[test]
fn anything_else_is_refused_with_the_file_and_the_cause() {
    let floats = npy(&arr1(&[1_f32, 2.0, 3.0, 4.0]));
    let cases: &[(&str, &[u8], &str)] = &[
        ("float", b"1 2\nx 3 4", "line 2, value 3: `x` is not a number"),
        ("float", b"1 2 3", "3 values, but float32 [4] needs 4"),
        ("float", b"1 2 3 4 5", "5 values, but float32 [4] needs 4"),
        ("float", b"1: 2: 3: 4: 5", "5 values"),
        ("float", b"", "0 values"),
        ("float", b"1 2 3 4x", "`4x`"),
        ("float", b"1 2 3 1e39", "`1e39` is too large"),
        ("float", b"pixels\n1 2 3 4", "line 1, value 1: `pixels`"),
        ("float", b"0,5\n1,5\n2\n3", "write numbers as 1234.5"),
        ("float", b"0,5\r\n1,5\r\n", "`0,5` may be one number or two"),
        ("float", b"-0,25\t1,5e-3", "`-0,25` may be one"),
        ("float", b"1 2,5 3", "`2,5` may be one"),
        ("float", b"0,5, 1,5", "`0,5` may be one"),
        ("float", b"1.234,5 2,5", "`1.234,5` may be one"),
        ("uint8", b"65,0\n66,0", "`65,0` may be one"),
        ("float", b"0,5;1,5", "both commas and semicolons"),
        ("float", b"y, QAsymmU8 : 1 2 3 4 ", "it holds QAsymmU8"),
        ("float", icbench_samples::PHOTOGRAPHS[0].bytes, "not an image"),
        ("uint8", b"1 2 3 300", "`300` is outside the range of uint8"),
        ("uint8", b"1 2 3 1.5", "`1.5` is not a whole number"),
        ("int32", b"1 2 3 nan", "`nan`"),
        ("uint8", &floats, "astype(\"uint8\")"),
        ("uint8", &npy(&arr1(&[1_i8, 2, 3, -4])), "`-4` is outside"),
        ("float", &floats[..floats.len() - 1], "tensor: "),
        ("float", &floats[..20], "header"),
        ("float", &npy(&arr1(&[1_f32, 2.0])), "2 values"),
        ("batches", &npy(&Array::<f32, _>::zeros((4, 2))), "its shape is [4, 2]"),
        // B11
        ("float", &npy(&arr1(&[1_f64, 2.0, 3.0, 4.0])), "f8"),
    ];
    let fixture = Fixture::new();
    for (model, contents, cause) in cases {
        let message = echo(&fixture, model, contents).expect_err(cause);
        assert!(message.contains("tensor") && message.contains(cause), "{cause}: {message}");
    }
}

/// B11: one axis is written as a tuple.
#[test]
fn npy_files_are_read_in_either_order_and_written_with_their_shape() {
    let fixture = Fixture::new();
    let by_columns = Array::from_shape_vec((2, 1, 2, 2).f(), (0..8).map(|value| value as f32).collect()).unwrap();
    fixture.write("in.npy", npy(&by_columns));
    let log = fixture.log("-m batches.prototxt -c CpuAcc -d in.npy -w out.NPY -C in.npy");
    assert!(log.contains("y: 0.000000 4.000000 2.000000 6.000000 1.0") && log.contains("error: 0\n"), "{log}");
    assert_eq!(read_npy::<_, ArrayD<f32>>(fixture.path("out.NPY")).unwrap(), by_columns.into_dyn());

    fixture.log("-m uint8.prototxt -c CpuAcc -w flat.npy");
    let header = std::fs::read(fixture.path("flat.npy")).unwrap().escape_ascii().to_string();
    assert!(header.contains("(4,)") && header.contains("u1"), "{header}");
}

/// B6
#[test]
fn a_comparison_reads_whole_values_from_a_file_of_any_size() {
    let fixture = Fixture::new();
    fixture.write("ours", "100 ".repeat(300_000));
    fixture.write("theirs", "103 ".repeat(300_000));
    let log = fixture.log("-m uint8.prototxt -c CpuAcc -s 300000 -N -d ours -C theirs");
    assert_eq!(after(&log, "Byte level root mean square error: "), ["3"]);
}

/// B8
#[test]
fn a_pool_prints_and_writes_in_the_order_of_the_iterations() {
    let (fixture, iterations) = (Fixture::new(), 0..40);
    iterations.clone().for_each(|k| fixture.write(&format!("in{k}"), format!("{k} 0 0 0")));
    let list = |stem: &str| iterations.clone().map(|k| format!("{stem}{k}")).collect::<Vec<_>>().join(",");
    let log = fixture.log(&format!("-m int32.prototxt -c CpuAcc -P 4 -I 40 -d {} -w {}", list("in"), list("out")));
    for (k, printed) in iterations.clone().zip(after(&log, "y: ")) {
        assert_eq!(printed, format!("{k} 0 0 0 "));
        assert_eq!(fixture.read(&format!("out{k}")), format!("y, Signed32 : {k} 0 0 0 "));
    }
    let times = after(&log, "Info: Inference time: ");
    assert!(times.len() == 40 && times.iter().all(|time| time.rsplit_once('.').unwrap().1.len() == "00 ms".len()));
}

#[test]
fn a_layers_file_never_replaces_an_input() {
    let fixture = Fixture::new();
    let command = "-m float.prototxt -c CpuRef --print-intermediate-layers-to-file";
    fixture.log(command);
    let layer = fixture.path("intermediate-layers").read_dir().unwrap().next().unwrap().unwrap().file_name();
    let input = format!("intermediate-layers/{}", layer.display());
    fixture.write(&input, "1 2 3 4");
    let log = Finished::of(&mut fixture.execute_network(&format!("{command} -d {input}"))).expect(1).stdout;
    assert!(log.contains("would overwrite"), "{log}");
    assert_eq!(fixture.read(&input), "1 2 3 4");
}
