//! `icbench inspect`: what a model takes, gives and computes, and where it can run.

mod description;

use std::ffi::OsString;

use icbench_engine::Backend;
use icbench_import::{Fault, ImportError};
use icbench_session::Settings;
use icbench_session::settings::{BackendChoice, Flag, ModelChoice};
use icbench_session::{Model, backend};

use self::description::Description;
use crate::flags::{Flags, Selection};
use crate::progress;
use icbench_io::console;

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
    let mut settings = arguments.flags.settings()?;
    settings.set("model", &arguments.model)?;
    let file = if let Some(ModelChoice::File(path)) = &settings.model { Some(path) } else { None };
    let model = match file.map(|path| Model::read(path, &settings)) {
        Some(Ok(model)) => model,
        Some(Err(error)) => return list_unsupported(arguments, error),
        None => {
            let mut model = Model::load(&settings, &progress::monitor())?;
            model.graph = icbench_graph::passes::optimize(&model.graph)?;
            model
        }
    };
    model.warnings.iter().for_each(console::warn);
    if arguments.dot {
        return Ok(console::print(&model.graph.to_dot())?);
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
    let text = if arguments.json { serde_json::to_string_pretty(description)? + "\n" } else { description.text() };
    Ok(console::print(&text)?)
}

/// The back ends that open here. A software adapter supports what a real one does.
fn backends() -> Vec<Box<dyn Backend>> {
    let open = |choice, device: Option<&str>| {
        let mut settings = Settings::default();
        settings.device = device.map(String::from);
        backend::open_one(choice, &settings, None).ok()
    };
    let gpu = open(BackendChoice::Gpu, None).or_else(|| open(BackendChoice::Gpu, Some("software")));
    [open(BackendChoice::Cpu, None), gpu, open(BackendChoice::Reference, None)].into_iter().flatten().collect()
}
