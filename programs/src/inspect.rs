//! `icbench inspect`: what a model takes, gives and computes, and where it can run.

mod description;

use std::ffi::OsString;
use std::path::Path;

use icbench_bench::Settings;
use icbench_bench::internal::{Flag, Model, open_backend};
use icbench_engine::Backend;
use icbench_import::{Fault, Format, ImportError};

use self::description::Description;
use crate::flags::{Flags, Selection};
use crate::{console, progress};

const EXAMPLES: &str = "\
Examples:
  icbench inspect classifier.tflite
  icbench inspect mobilenet-v2 --multiplier 0.5 --json
  icbench inspect resnet18 --dot | dot -Tsvg > resnet18.svg";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// A model file, a built-in network, a checkpoint's folder, or hf:OWNER/NAME
    model: OsString,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print the graph in Graphviz's language
    #[arg(long, conflicts_with = "json")]
    dot: bool,
    #[command(flatten)]
    flags: Flags<Self>,
}

impl Selection for Arguments {
    fn takes(flag: &Flag) -> bool {
        ["multiplier", "resolution", "weights"].contains(&flag.name)
    }
}

pub fn main(arguments: &Arguments) -> anyhow::Result<()> {
    let path = Path::new(&arguments.model);
    let is_checkpoint = path.is_dir() || path.to_string_lossy().to_ascii_lowercase().starts_with("hf:");
    let mut settings = arguments.flags.settings()?;
    settings.set(if is_checkpoint { "weights" } else { "model" }, path)?;
    let model = match Format::of(path).filter(|_| !is_checkpoint).map(|_| Model::read(path, &settings)) {
        Some(Ok(model)) => model,
        Some(Err(error)) => return list_unsupported(arguments, error),
        None => {
            let mut model = Model::load(&settings, &progress::monitor())?;
            model.graph = icbench_graph::passes::optimize(&model.graph)?;
            model
        }
    };
    console::warn(&model.warnings);
    if arguments.dot {
        return console::print(&model.graph.to_dot());
    }
    show(arguments, &Description::of(&model, &backends()))
}

/// A file that cannot run is still listed, as far as it is known, before it is refused.
fn list_unsupported(arguments: &Arguments, error: ImportError) -> anyhow::Result<()> {
    if let (Fault::UnsupportedOperations(operations), false) = (&error.fault, arguments.dot) {
        show(arguments, &Description::of_unreadable(&error.path, operations, &backends()))?;
    }
    Err(error.into())
}

fn show(arguments: &Arguments, description: &Description) -> anyhow::Result<()> {
    console::print(&if arguments.json { serde_json::to_string_pretty(description)? + "\n" } else { description.text() })
}

/// The back ends that open here. A software adapter supports what a real one does.
fn backends() -> Vec<Box<dyn Backend>> {
    let open = |pairs: &[(&str, &str)]| {
        let mut settings = Settings::default();
        pairs.iter().try_for_each(|(name, value)| settings.set(name, value).map(drop)).ok()?;
        open_backend(&settings).ok()
    };
    let gpu = open(&[("backend", "gpu")]).or_else(|| open(&[("backend", "gpu"), ("device", "software")]));
    [open(&[("backend", "cpu")]), gpu, open(&[("backend", "reference")])].into_iter().flatten().collect()
}
