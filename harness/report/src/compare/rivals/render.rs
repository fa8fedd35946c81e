//! A ranking as text, Markdown or JSON.

use std::collections::BTreeSet;

use icbench_io::text::{count, figure, one_line, table};

use super::{Place, Ranking};
use crate::compare::render::code_cell;
use crate::compare::{Change, Difference, Verdict};

const HEADINGS: [&str; 7] = ["Rival", "ms", "Change", "Interval", "Top-1", "Answers changed", "Verdict"];
/// What may differ between rivals without having been typed.
const INPUTS: [&str; 6] = [
    "config.channel_order",
    "config.label_mapping",
    "config.normalize",
    "config.preprocess",
    "config.resolution",
    "model.weights",
];

impl Ranking {
    pub fn to_json(&self) -> String {
        format!("{:#}\n", serde_json::json!(self))
    }

    pub fn to_text(&self) -> String {
        let rows = self.rows().map(|cells| cells.map(|cell| one_line(&cell)));
        let table = table("lrrrrrl", [HEADINGS.map(str::to_uppercase)].into_iter().chain(rows));
        let notes: String = self.notes().iter().map(|note| format!("- {}\n", one_line(note))).collect();
        let parts = [table, self.ratios(""), notes, self.summary() + "\n"];
        Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n")
    }

    pub fn to_markdown(&self) -> String {
        let mut text =
            format!("**{}**\n\n| {} |\n|---|--:|--:|--:|--:|--:|---|\n", self.summary(), HEADINGS.join(" | "));
        for [name, cells @ ..] in self.rows() {
            text += &format!("| {} | {} |\n", code_cell(&name), cells.join(" | "));
        }
        // These quote names, so they are indented as code.
        let notes: String = self.notes().iter().map(|note| format!("    {}\n", one_line(note))).collect();
        format!("{text}\n{}{notes}", self.ratios("    "))
    }

    fn summary(&self) -> String {
        format!("{}, after {}", self.comparison.summary(), count(self.rounds, "round"))
    }

    /// The ranking, and then the rivals that failed.
    fn rows(&self) -> impl Iterator<Item = [String; 7]> {
        let changes = &self.comparison.points;
        let ranked =
            self.ranking.iter().map(|place| row(Some(place), changes.iter().find(|change| change.key == place.name)));
        ranked.chain(changes.iter().filter(|change| change.new.is_none()).map(|change| row(None, Some(change))))
    }

    /// The fastest against each of the others.
    fn ratios(&self, indent: &str) -> String {
        let [fastest, others @ ..] = &self.ranking[..] else { return String::new() };
        let line = |place: &Place| {
            let interval = place.interval.map(|[low, high]| format!(" ({low:.2} to {high:.2})")).unwrap_or_default();
            format!("{indent}  {:.2}{interval} times as fast as {}\n", place.ratio_to_fastest, one_line(&place.name))
        };
        let lines: String = others.iter().filter(|place| place.kept_up).map(line).collect();
        if lines.is_empty() { lines } else { format!("{indent}{} ran\n{lines}", one_line(&fastest.name)) }
    }

    fn notes(&self) -> Vec<String> {
        let changes = &self.comparison.points;
        let mut notes = Vec::new();
        for change in changes {
            let inputs = change.differences.iter().filter(|difference| INPUTS.contains(&difference.field.as_str()));
            let remarks = change.reason.iter().cloned().chain(inputs.map(Difference::describe));
            notes.extend(remarks.map(|remark| format!("{}: {remark}", change.key)));
        }
        notes.extend(changes.first().and_then(Change::measure_remark));
        if self.ranking.windows(2).any(|pair| pair[1].kept_up && pair[0].time_ms > pair[1].time_ms) {
            notes.push(
                "changes are taken turn by turn, and here order the rivals otherwise than their medians do".into(),
            );
        }
        if changes.iter().any(|change| change.per_image) {
            notes.push("the batch sizes differ, so the times are per image".into());
        }
        let sides = changes.iter().flat_map(|change| change.new.iter().chain([&change.base]));
        let doubts: BTreeSet<_> = sides.flat_map(|side| &side.warnings).collect();
        notes.extend(doubts.into_iter().map(|code| format!("runs have the warning {code}")));
        notes
    }
}

/// The base has no change, and a rival that failed has no place.
fn row(place: Option<&Place>, change: Option<&Change>) -> [String; 7] {
    let answers = change.and_then(|change| change.predictions.as_ref());
    let cells = [
        place.map(|place| place.name.clone()).or(change.map(|change| change.key.clone())),
        place.map(|place| figure(place.time_ms) + if place.kept_up { "" } else { " (not valid)" }),
        change.and_then(|change| change.change_percent).map(|change| format!("{change:+.1}%")),
        change.and_then(|change| change.interval_percent).map(|[low, high]| format!("{low:+.1}% to {high:+.1}%")),
        place.and_then(|place| place.top1).map(|top1| format!("{:.1}%", top1 * 100.0)),
        answers.map(|answers| format!("{} of {}", answers.changed, answers.compared)),
        Some(change.map(|change| change.verdict).map_or("base", Verdict::name).into()),
    ];
    cells.map(|cell| cell.unwrap_or_else(|| "-".into()))
}
