//! Internal to icbench: the image-classification benchmark of Collective Knowledge (CK), and the two steps around it.
//!
//! The steps talk through files in the working folder. `preprocess` writes raw images and their list, `classify` writes
//! a score file for each image and a timer file, and `postprocess` adds accuracy to the timer file.

#![forbid(unsafe_code)]

mod classify;
mod files;
mod inputs;
mod install;
mod job;
mod postprocess;
mod preprocess;
mod raw_images;
mod score_file;
mod timer_file;
mod tuning;
mod variables;

use clap::Subcommand;
pub use classify::main as classify_main;

/// The subcommands of `icbench ck`.
#[derive(Subcommand)]
pub enum Command {
    /// Turn JPEG files into the raw images that ck-classify reads
    #[command(after_help = preprocess::HELP)]
    Preprocess,
    /// Score ck-classify's predictions, and add the accuracy to its timer file
    #[command(after_help = postprocess::HELP)]
    Postprocess,
    /// Register ck-classify as a program in a CK repository
    Install(install::Arguments),
}

pub fn main(command: &Command) -> anyhow::Result<()> {
    match command {
        Command::Preprocess => preprocess::main(),
        Command::Postprocess => postprocess::main(),
        Command::Install(arguments) => install::main(arguments),
    }
}

/// CK's programs know ImageNet alone.
const CLASSES: usize = 1000;

/// Tells the user of a doubt, in CK's style.
fn warn(message: impl std::fmt::Display) {
    icbench_io::console::message(&format!("WARNING: {message}\n"));
}
