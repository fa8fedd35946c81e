//! Shapes, names and words as the commands show them.

use std::borrow::Cow;

/// `text` as one word of a shell command.
pub fn shell_word(text: &str) -> Cow<'_, str> {
    shlex::try_quote(text).unwrap_or(text.into())
}

pub fn shape(shape: &[usize]) -> String {
    shape.iter().map(usize::to_string).collect::<Vec<_>>().join("x")
}

/// A layer's name, short enough for a table.
///
/// TensorFlow joins the names of merged layers with `;`, and exporters put what tells layers apart at the end.
pub fn layer_name(name: &str) -> String {
    const WIDTH: usize = 48;
    let name = name.split([';', '\n']).next().unwrap_or_default();
    let excess = name.chars().count().saturating_sub(WIDTH);
    if excess == 0 { name.to_owned() } else { std::iter::once('…').chain(name.chars().skip(excess + 1)).collect() }
}
