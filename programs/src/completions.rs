//! `icbench completions`: a script that teaches a shell icbench's subcommands, flags and values.

use clap::builder::PossibleValuesParser;
use clap::{Arg, Command, CommandFactory, ValueHint};
use clap_complete::Shell;
use icbench_session::Settings;
use icbench_session::settings::{FLAGS, Flag};

use icbench_io::console;

const EXAMPLES: &str = "\
Examples:
  icbench completions bash > ~/.local/share/bash-completion/completions/icbench
  icbench completions fish > ~/.config/fish/completions/icbench.fish
  icbench completions zsh > ~/.zfunc/_icbench";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The shell to write the script for
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn main(arguments: &Arguments) -> anyhow::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut with_values(crate::Arguments::command()), "icbench", &mut script);
    Ok(console::print(&String::from_utf8(script)?)?)
}

/// The settings parse their own values, so clap must be told what to offer for them.
fn with_values(command: Command) -> Command {
    let offer = |argument: Arg| {
        let Some(flag) = FLAGS.iter().find(|flag| argument.get_id() == flag.name) else { return argument };
        match (flag.value, choices(flag)) {
            (Some("FILE" | "NAME|FILE" | "PATH" | "SOURCE"), _) => argument.value_hint(ValueHint::AnyPath),
            (Some(_), words) if !words.is_empty() => argument.value_parser(PossibleValuesParser::new(words)),
            _ => argument,
        }
    };
    command.mut_args(offer).mut_subcommands(with_values)
}

/// The words of a flag's help that it accepts, unless it accepts any text.
fn choices(flag: &Flag) -> Vec<&'static str> {
    let accepts = |word: &str| flag.apply(&mut Settings::default(), word.as_ref()).is_ok();
    let words = flag.help.split(|c: char| !c.is_alphanumeric()).filter(|word| word.starts_with(char::is_alphabetic));
    let mut words: Vec<_> = words.filter(|word| accepts(word) && !accepts("?")).collect();
    words.sort_unstable();
    words.dedup();
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check_examples(command: &Command) {
        command.get_subcommands().for_each(check_examples);
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        let examples: Vec<_> = help.lines().filter(|line| line.starts_with("  icbench ")).collect();
        let takes_arguments = command.get_arguments().next().is_some();
        assert!(!examples.is_empty() || !takes_arguments, "{} has no example", command.get_name());
        for example in examples {
            // A remark follows two spaces.
            let typed = example.trim().split("  ").next().unwrap().split_whitespace();
            let words = typed.take_while(|word| !["|", ">", ">>", "&&", "#"].contains(word));
            let fault = crate::Arguments::command().try_get_matches_from(words).err().filter(clap::Error::use_stderr);
            assert!(fault.is_none(), "{example}: {}", fault.unwrap());
        }
    }

    #[test]
    fn every_subcommand_with_arguments_has_examples_that_parse() {
        check_examples(&crate::Arguments::command());
    }
}
