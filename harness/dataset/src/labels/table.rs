//! Splitting a label file into cells. The dataset's own names show which separator and column the file uses.

use super::image_finder::{Closeness, ImageFinder};
use crate::listing::image_stem;
use crate::text::{MAX_GAPS, Row, content_lines, separated_readings, unquote};

/// A label file's rows, titles and heading included.
pub(super) struct Table {
    pub(super) rows: Vec<Row>,
    /// The column that names the images.
    pub(super) image_column: usize,
}

impl Table {
    /// The reading of `text` under which one column names the most images; nothing if no reading names any.
    pub(super) fn parse(text: &str, images: &ImageFinder<'_>) -> Option<Self> {
        let readings = separated_readings(text).chain(std::iter::once_with(|| spaced_rows(text, images)));
        let scored = readings.filter_map(|rows| {
            let (score, image_column) = best_column(&rows, images)?;
            Some((score, Self { rows, image_column }))
        });
        scored.reduce(|best, next| if next.0 > best.0 { next } else { best }).map(|(_, table)| table)
    }
}

/// The column that names the most images, and a score for it. Exact names weigh more, because a label such as `7`
/// loosely names the image `7.png`.
fn best_column(rows: &[Row], images: &ImageFinder<'_>) -> Option<(usize, usize)> {
    let mut scores = vec![0; rows.iter().map(|row| row.cells.len()).max()?];
    for row in rows.iter().filter(|row| row.cells.len() > 1) {
        for (score, cell) in scores.iter_mut().zip(&row.cells) {
            *score += images.find(cell).map_or(0, |(closeness, _)| 1 + usize::from(closeness == Closeness::Exact));
        }
    }
    let best = scores.iter().copied().max().filter(|&score| score > 0)?;
    Some((best, scores.iter().position(|&score| score == best)?))
}

/// Rows of two cells with white space between them. Either cell may hold spaces too.
fn spaced_rows(text: &str, images: &ImageFinder<'_>) -> Vec<Row> {
    let row = |(line, content): (usize, &str)| {
        let content = unquote(content);
        let gaps = content.match_indices(char::is_whitespace).map(|(gap, _)| content.split_at(gap));
        let gaps = gaps.filter(|(left, _)| !left.ends_with(char::is_whitespace)).take(MAX_GAPS);
        let splits: Vec<_> = gaps.map(|(left, right)| [unquote(left), unquote(right)]).collect();
        let split = (splits.iter().find(|[left, _]| image_stem(left).is_some()))
            .or_else(|| splits.first().filter(|[_, right]| image_stem(right).is_some()))
            .or_else(|| splits.iter().rfind(|[left, _]| images.find(left).is_some()))
            .or(splits.last());
        Row { line, cells: split.map_or_else(|| vec![content.to_owned()], |cells| cells.map(str::to_owned).into()) }
    };
    content_lines(text).map(row).collect()
}
