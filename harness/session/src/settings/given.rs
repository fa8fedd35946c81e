//! Settings from a command line and from `ICBENCH_*` variables.

use std::env;
use std::ffi::OsString;

use super::{Flag, Settings};
use crate::Error;

/// Each flag that a command takes, with whatever was typed for it.
#[derive(Debug, Clone)]
pub struct Given(pub Vec<(&'static Flag, Vec<OsString>)>);

impl Given {
    /// A flag wins over its variable.
    pub fn settings(&self) -> Result<Settings, Error> {
        self.applied_to(Settings::default(), |_| true)
    }

    /// `settings` with the typed flags, and with the variables of the flags that `reads_variable` accepts.
    pub fn applied_to(&self, mut settings: Settings, reads_variable: fn(&Flag) -> bool) -> Result<Settings, Error> {
        for (flag, values) in &self.0 {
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

    /// What was typed for the flag `name`, in order.
    pub fn values(&self, name: &str) -> &[OsString] {
        self.0.iter().find(|(flag, _)| flag.name == name).map_or(&[], |(_, values)| values)
    }
}

/// An empty variable counts as unset.
pub fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}
