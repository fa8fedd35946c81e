//! Settings from flags and from `ICBENCH_*` variables. The library's table of settings defines both.

use std::env;
use std::ffi::OsString;
use std::marker::PhantomData;
use std::ops::Deref;

use clap::{Arg, ArgAction, ArgMatches, value_parser};
use icbench_session::settings::{FLAGS, Flag, Given};

use icbench_io::console;

/// Which of `run`'s flags a subcommand takes.
pub trait Selection {
    fn takes(flag: &Flag) -> bool;
}

/// The values typed for each flag of a [`Selection`].
pub struct Flags<S> {
    given: Given,
    /// The names of those that were typed, in the order of the command line.
    order: Vec<String>,
    selection: PhantomData<S>,
}

impl<S> Flags<S> {
    pub fn is_typed_before(&self, one: &str, other: &str) -> bool {
        self.order.iter().find(|name| [one, other].contains(&name.as_str())).is_some_and(|first| first == one)
    }
}

impl<S> Deref for Flags<S> {
    type Target = Given;

    fn deref(&self) -> &Given {
        &self.given
    }
}

/// Warns of each `ICBENCH_*` variable that nothing reads, since it is probably mistyped.
pub fn warn_of_unknown_variables() {
    let others = ["FROM", "GPU_WITHOUT", "ISA", "RUNTIME_PATH"];
    for name in env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
        let is_read = |rest: &str| {
            others.contains(&rest) || rest.starts_with("TEST_") || FLAGS.iter().any(|flag| flag.variable() == name)
        };
        if !name.strip_prefix("ICBENCH_").is_none_or(is_read) {
            console::warn(format_args!("{name} is no setting, and has no effect"));
        }
    }
}

fn argument(flag: &Flag) -> Arg {
    let argument = Arg::new(flag.name).long(flag.name).help(flag.help).help_heading(flag.group);
    let argument = argument.action(ArgAction::Append).value_parser(value_parser!(OsString));
    match flag.value {
        Some(value) => argument.value_name(value).allow_negative_numbers(true),
        None => argument.value_name("BOOL").num_args(0..=1).require_equals(true).default_missing_value("true"),
    }
}

impl<S: Selection> clap::Args for Flags<S> {
    fn augment_args(command: clap::Command) -> clap::Command {
        command.args(FLAGS.iter().filter(|flag| S::takes(flag)).map(argument))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl<S: Selection> clap::FromArgMatches for Flags<S> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let values = |flag: &'static Flag| (flag, matches.get_many(flag.name).into_iter().flatten().cloned().collect());
        let typed = FLAGS.iter().filter(|flag| S::takes(flag)).map(values).collect();
        Ok(Self {
            given: Given(typed),
            order: matches.ids().map(ToString::to_string).collect(),
            selection: PhantomData,
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
