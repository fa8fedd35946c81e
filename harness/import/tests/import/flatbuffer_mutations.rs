//! Damaged `.tflite` and `.armnn` files.

use icbench_import::Format;

use crate::mutation::{confined, survive};
use crate::support::data;
use crate::{armnn_layers, tflite_operators};

/// Damages each file `count` times, and checks that the damage is neither always fatal nor always harmless.
fn damage(format: Format, files: impl IntoIterator<Item = (String, Vec<u8>)>, count: u64) {
    let accepted: Vec<_> = files.into_iter().map(|(name, bytes)| survive(format, &name, &bytes, count)).collect();
    let share = accepted.iter().sum::<u64>() as f64 / (count as f64 * accepted.len() as f64);
    assert!(0.05 < share && share < 1.0, "{share} of the mutations were accepted");
}

#[test]
fn armnn_layers() {
    confined("flatbuffer_mutations::armnn_layers", || {
        let files: Vec<_> = armnn_layers::cases().into_iter().map(|case| (case.name.to_owned(), case.file)).collect();
        // `fuzz/seed.py` takes them from here.
        let seeds = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("armnn_seeds");
        std::fs::create_dir_all(&seeds).unwrap();
        (0..).zip(&files).for_each(|(index, (_, file))| std::fs::write(seeds.join(format!("{index}")), file).unwrap());
        damage(Format::Armnn, files, 1000);
    });
}

#[test]
#[ignore = "needs Python with LiteRT"]
fn tflite_operators_needs_python() {
    confined("flatbuffer_mutations::tflite_operators_needs_python", || {
        let entries = tflite_operators::generate("tflite_seeds").read_dir().unwrap().map(|entry| entry.unwrap().path());
        let files = entries.filter(|path| Format::of(path).is_some());
        damage(Format::Tflite, files.map(|path| (path.display().to_string(), std::fs::read(path).unwrap())), 150);
    });
}

#[test]
#[ignore = "needs the test data"]
fn real_files_needs_data() {
    confined("flatbuffer_mutations::real_files_needs_data", || {
        let file = |name: &str| (name.to_owned(), std::fs::read(data(name)).unwrap());
        damage(Format::Armnn, ["armnn/layers_float.armnn", "armnn/mock_model.armnn"].map(file), 1000);
        let names = ["models/pretrainedResnet_quant.tflite", "models/mobilenet_v1_0.25_128_quant.tflite"];
        damage(Format::Tflite, names.map(file), 300);
    });
}
