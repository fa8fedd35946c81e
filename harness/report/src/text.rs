//! Small pieces of wording.

/// A list in a message names this many items.
const NAMED: usize = 5;

/// `1 run`, `2 runs`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few items, and how many more there are.
pub fn some_of<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let named = items.by_ref().take(NAMED).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

/// A number to at least three significant digits, without an exponent.
pub fn figure(value: f64) -> String {
    // What rounds up to a power of ten has that power's decimals.
    let decimals = if value > 0.0 { (2.0 - (value / 0.9995).log10().floor()).clamp(0.0, 6.0) as usize } else { 0 };
    format!("{value:.decimals$}")
}

/// Keeps a file's text from breaking a row or driving a terminal.
pub fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}
