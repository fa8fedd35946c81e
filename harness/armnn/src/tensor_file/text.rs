//! A flat list of numbers, which may start with the label that an output file has.

use crate::type_name;
use anyhow::{Result, bail, ensure};
use icbench_graph::{DType, TensorType};

use super::{Contents, Form, from_tokens};

/// The types in labels whose values are real numbers. The others' are stored integers.
const FLOAT_TYPES: [&str; 3] = ["Float32", "Float16", "BFloat16"];
const INTEGER_TYPES: [&str; 7] = ["Signed32", "Signed64", "Boolean", "QAsymmU8", "QAsymmS8", "QSymmS8", "QSymm16"];

pub fn parse(text: &str, ty: &TensorType) -> Result<Contents> {
    let (label, body) = split_label(text, ty.count()).map_or((None, text), |(label, body)| (Some(label), body));
    if let Some((_, saved)) = label.and_then(|label| label.trim_end().rsplit_once(", ")) {
        let is_other_kind = |kinds: &[&str]| kinds.contains(&saved) && !kinds.contains(&type_name(ty));
        ensure!(!is_other_kind(&FLOAT_TYPES) && !is_other_kind(&INTEGER_TYPES), "it holds {saved}, but {ty} is needed");
    }
    let place = |index| {
        let mut lines = (1..).zip(body.lines()).flat_map(|(number, line)| tokens(line).map(move |_| number));
        format!("line {}, value {}", lines.nth(index).unwrap_or(1), index + 1)
    };
    let tensor = from_tokens(tokens(body), ty, place).map_err(|error| {
        let has_decimal_commas = tokens(body).count() > ty.count() && cells(body).count() == ty.count();
        if has_decimal_commas { error.context("commas separate values, so write numbers as 1234.5") } else { error }
    })?;
    ensure!(
        !(body.contains(';') && body.contains(',')),
        "it has both commas and semicolons: separate values with one of them, and write numbers as 1234.5"
    );
    if let Some(cell) = possible_decimal(body, ty) {
        bail!(
            "`{cell}` may be one number or two: write numbers as 1234.5, and separate values with spaces, \
             or with commas throughout"
        );
    }
    Ok(Contents { tensor, form: if label.is_some() { Form::Labelled } else { Form::Bare } })
}

/// The first cell with a comma, if all of the text also reads as numbers with decimal commas.
fn possible_decimal<'a>(text: &'a str, ty: &TensorType) -> Option<&'a str> {
    let fractions = || cells(text).filter_map(|cell| Some(cell.split_once(',')?.1));
    // Two columns of whole numbers are usual. As decimals, an integer tensor's values would all end in zeros.
    let is_table = ty.dtype() != DType::F32
        && text.lines().all(|line| cells(line).count() <= 1)
        && fractions().count() == cells(text).count()
        && fractions().any(|fraction| fraction.parse() != Ok(0.0));
    // In `1,2` the comma is the only separator.
    let is_list = cells(text).nth(1).is_none();
    let is_ambiguous = cells(text).all(has_decimal_form) && !is_table && !is_list;
    cells(text).find(|cell| cell.contains(',')).filter(|_| is_ambiguous)
}

/// Whether `cell` is a number where the comma is the decimal mark, such as `-0,5`, `1.234,5`, `1,5e-3` or `7`.
fn has_decimal_form(cell: &str) -> bool {
    let (whole, fraction) = cell.split_once(',').unwrap_or((cell, "0"));
    let has_groups_of_three = whole.split('.').skip(1).all(|group| group.len() == 3);
    let number = || format!("{}.{fraction}", whole.replace('.', ""));
    let is_plain = !cell.contains([',', '.']);
    is_plain || has_groups_of_three && number().parse::<f64>().is_ok()
}

/// The values, if a comma between digits is no separator.
fn cells(text: &str) -> impl Iterator<Item = &str> {
    let cells = text.split(|c| is_separator(c) && c != ',');
    cells.map(|cell| cell.trim_end_matches(',')).filter(|cell| !cell.is_empty())
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || matches!(c, ',' | ':' | ';')
}

/// The values, without the quotes that a spreadsheet may put around them.
fn tokens<'a>(text: &'a str) -> impl Iterator<Item = &'a str> {
    let unquoted = |token: &'a str| token.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(token);
    text.split(is_separator).map(unquoted).filter(|token| !token.is_empty())
}

/// The `name: ` or `name, Type : ` at the start, and the values after it.
///
/// Colons also separate values and names may be numbers, so a number is a label only if it is the one with a colon and
/// the values are complete without it.
fn split_label(text: &str, count: usize) -> Option<(&str, &str)> {
    let (label, body) = text.split_once(": ").filter(|(label, _)| !label.contains('\n'))?;
    let is_number = |token: &str| token.parse::<f64>().is_ok();
    let could_be_values = tokens(label).next().is_some() && tokens(label).all(is_number);
    let is_name = || is_number(label) && !body.contains(':') && tokens(body).count() == count;
    (!could_be_values || is_name()).then_some((label, body))
}
