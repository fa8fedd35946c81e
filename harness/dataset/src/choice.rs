//! Settings that users choose by name.

/// A name that is not among a setting's values.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{given}` is not one of {expected}")]
pub struct UnknownChoice {
    given: String,
    expected: String,
}

/// The value called `given`, in any letter case.
pub(crate) fn choose<T: Copy>(choices: &[(&str, T)], given: &str) -> Result<T, UnknownChoice> {
    let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(given.trim()));
    found.map(|&(_, value)| value).ok_or_else(|| UnknownChoice {
        given: given.to_owned(),
        expected: choices.iter().map(|&(name, _)| name).collect::<Vec<_>>().join(", "),
    })
}

/// Implements `FromStr` and `Display` for an enum without fields.
macro_rules! named_choices {
    ($type:ty { $($name:literal => $variant:ident),* }) => {
        impl std::str::FromStr for $type {
            type Err = $crate::UnknownChoice;

            fn from_str(name: &str) -> Result<Self, Self::Err> {
                $crate::choice::choose(&[$(($name, Self::$variant)),*], name)
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(match self { $(Self::$variant => $name),* })
            }
        }
    };
}
pub(crate) use named_choices;
