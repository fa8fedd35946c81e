//! Numbers, lists and tables as text.

/// A list in a message names this many items.
const NAMED: usize = 5;
/// A longer cell does not widen its column.
const WIDEST_COLUMN: usize = 200;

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

/// A count with a decimal prefix, as in `569 M`.
pub fn with_prefix(value: f64) -> String {
    let prefix = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")].into_iter().find(|(size, _)| value >= *size);
    prefix.map_or_else(|| format!("{value:.0} "), |(size, prefix)| format!("{} {prefix}", figure(value / size)))
}

/// A number as C's `%g` prints it: six significant digits without trailing zeros, and an exponent only where it helps.
pub fn general(value: f64) -> String {
    let scientific = format!("{value:.5e}");
    let parts = scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?)));
    match parts {
        None => scientific.to_lowercase(),
        Some((_, exponent @ -4..6)) => {
            without_trailing_zeros(&format!("{value:.*}", (5 - exponent) as usize)).to_owned()
        }
        Some((digits, exponent)) => format!("{}e{exponent:+03}", without_trailing_zeros(digits)),
    }
}

fn without_trailing_zeros(number: &str) -> &str {
    if number.contains('.') { number.trim_end_matches('0').trim_end_matches('.') } else { number }
}

/// Rows in columns. `alignment` has an `l` or an `r` for each column, after any spaces that indent the table.
pub fn table<const N: usize>(alignment: &str, rows: impl IntoIterator<Item = [String; N]>) -> String {
    let (indent, sides) = alignment.split_at(alignment.len() - N);
    let rows: Vec<_> = rows.into_iter().collect();
    let widest = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(|column| widest(column).min(WIDEST_COLUMN));
    let pad = |((cell, width), side): ((&String, usize), char)| match side {
        'r' => format!("{cell:>width$}"),
        _ => format!("{cell:<width$}"),
    };
    let line = |row: &[String; N]| {
        let cells: Vec<_> = row.iter().zip(widths).zip(sides.chars()).map(pad).collect();
        format!("{indent}{}\n", cells.join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_three_digits() {
        assert_eq!([0.0, 0.012_34, 1.0, 12.345, 4321.5].map(figure), ["0", "0.0123", "1.00", "12.3", "4322"]);
        assert_eq!(with_prefix(568_741_376.0), "569 M");
    }

    #[test]
    fn numbers_print_as_in_c() {
        let cases = [
            (0.0, "0"),
            (-0.0, "-0"),
            (1.0, "1"),
            (100.0, "100"),
            (0.5, "0.5"),
            (-0.5, "-0.5"),
            (-1.234_567_89, "-1.23457"),
            (0.000_123_456_7, "0.000123457"),
            (0.000_012_345_67, "1.23457e-05"),
            (0.000_1, "0.0001"),
            (0.000_099_999_99, "0.0001"),
            (1e-30, "1e-30"),
            (1e-100, "1e-100"),
            (100_000.0, "100000"),
            (999_999.4, "999999"),
            (999_999.5, "1e+06"),
            (f64::NAN, "nan"),
            (f64::NEG_INFINITY, "-inf"),
        ];
        for (value, text) in cases {
            assert_eq!(general(value), text);
        }
    }
}
