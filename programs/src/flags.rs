//! Settings from flags and from `ICBENCH_*` variables. The library's table of settings defines both.

use std::env;
use std::ffi::OsString;

use clap::{Arg, ArgAction, ArgMatches, value_parser};
use icbench_bench::internal::{FLAGS, Flag};
use icbench_bench::{Error, Settings};

use crate::console;

/// Which of `run`'s flags a subcommand takes.
pub trait Selection {
    fn takes(flag: &Flag) -> bool;
}

/// The values typed for each flag of a [`Selection`].
pub struct Flags<S> {
    typed: Vec<(&'static Flag, Vec<OsString>)>,
    selection: std::marker::PhantomData<S>,
}

impl<S> Flags<S> {
    /// A flag wins over its variable.
    pub fn settings(&self) -> Result<Settings, Error> {
        self.applied_to(Settings::default(), |_| true)
    }

    /// `settings` with the typed flags, and with the variables of the flags that `reads_variable` accepts.
    pub fn applied_to(&self, mut settings: Settings, reads_variable: fn(&Flag) -> bool) -> Result<Settings, Error> {
        for (flag, values) in &self.typed {
            let name = flag.variable();
            if let Some(value) = variable(&name).filter(|_| values.is_empty() && reads_variable(flag)) {
                flag.apply(&mut settings, &value).map_err(|cause| Error::Usage(format!("{name}: {cause}")))?;
            }
            for value in values {
                settings.set(flag.name, value)?;
            }
        }
        Ok(settings)
    }

    /// Every flag of the selection, with whatever was typed for it.
    pub fn typed(&self) -> &[(&'static Flag, Vec<OsString>)] {
        &self.typed
    }
}

/// An empty variable counts as unset.
pub fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

/// Warns of each `ICBENCH_*` variable that nothing reads, since it is probably mistyped.
pub fn warn_of_unknown_variables() {
    let others = ["FROM", "GPU_WITHOUT", "ISA", "RUNTIME_PATH"];
    for name in env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
        let is_read = |rest: &str| {
            others.contains(&rest) || rest.starts_with("TEST_") || FLAGS.iter().any(|flag| flag.variable() == name)
        };
        if !name.strip_prefix("ICBENCH_").is_none_or(is_read) {
            console::message(&format!("warning: {name} is no setting, and has no effect\n"));
        }
    }
}

/// The flag that a file means by `key`, which has `_` between its words.
pub fn flag_of_key(key: &str) -> Option<&'static Flag> {
    FLAGS.iter().find(|flag| flag.name.split('-').eq(key.split('_')))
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
        Ok(Self { typed, selection: std::marker::PhantomData })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
