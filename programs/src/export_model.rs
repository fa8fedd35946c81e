//! `icbench export-model`: a built-in network, with its weights, as a file for other runtimes.

use std::num::NonZero;
use std::path::PathBuf;

use icbench_graph::{Layout, passes};
use icbench_import::{Format, Geometry, Stated};
use icbench_io::{check_writable, refuse_overwrite, write_file};
use icbench_record::Resolution;
use icbench_session::Error;
use icbench_session::settings::Flag;
use icbench_session::{Model, Origin, export};

use crate::flags::{Flags, Selection};
use crate::progress;
use icbench_io::console;

const EXAMPLES: &str = "\
Only a built-in network can be exported. The file takes normalised floats: NCHW for ONNX, NHWC for TFLite.
It stores the preprocessing and the class names of the weights.

Examples:
  icbench export-model --model mobilenet-v2 --multiplier 0.5 --output v2.tflite
  icbench export-model --weights hf:timm/resnet18.a1_in1k --batch-size 8 --output resnet18.onnx";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The file to write; its name ends in .onnx or .tflite
    #[arg(long, value_name = "FILE")]
    output: PathBuf,
    /// Images in the file's input
    #[arg(long, value_name = "N", default_value = "1")]
    batch_size: NonZero<usize>,
    #[command(flatten)]
    flags: Flags<Self>,
}

impl Selection for Arguments {
    fn takes(flag: &Flag) -> bool {
        ["model", "multiplier", "resolution", "weights"].contains(&flag.name)
    }
}

pub fn main(Arguments { output, batch_size, flags }: &Arguments) -> anyhow::Result<()> {
    let settings = flags.settings()?;
    let layout = match Format::of(output) {
        Some(Format::Onnx) => Layout::Nchw,
        Some(Format::Tflite) => Layout::Nhwc,
        _ => {
            return Err(Error::Usage(format!("--output: {} does not end in .onnx or .tflite", output.display())).into());
        }
    };
    check_writable(output)?;
    let model = Model::load(&settings, &progress::monitor())?;
    let Origin::BuiltIn(network) = &model.origin else {
        return Err(Error::Usage("--model: only built-in networks can be exported".into()).into());
    };
    refuse_overwrite("--output", output, &model.files)?;
    model.warnings.iter().for_each(console::warn);
    let graph = passes::to_layout_with_input(&model.graph, layout, network.layout)?.with_batch(batch_size.get())?;
    let [height, width] = network.resolution;
    let recipe = model.recipe(Resolution { height, width })?;
    let stated = Stated {
        geometry: recipe.map(|recipe| Geometry::Recipe(recipe.to_string())),
        resolution: None,
        exporter: None,
        ..model.stated.clone()
    };
    let bytes = export(&graph, layout, &model.name, &stated)?;
    write_file(output, |file| file.write_all(&bytes))?;
    let input = graph.ty(graph.inputs()[0]);
    console::message(&format!("wrote {} to {}: its input is {input}\n", model.name, output.display()));
    Ok(())
}
