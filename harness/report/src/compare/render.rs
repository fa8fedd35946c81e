//! A comparison as text, Markdown or JSON.

use std::collections::HashMap;

use super::{Change, Comparison, Difference, Side, Verdict};
use crate::facts::brief;
use crate::scenario::Measure;
use icbench_io::text::{count, figure, one_line, some_of, table};

const HEADINGS: [&str; 7] = ["Verdict", "Change", "Interval", "Base ms", "New ms", "Runs", "Point"];

impl Comparison {
    pub fn to_json(&self) -> String {
        format!("{:#}\n", serde_json::json!(self))
    }

    pub fn to_text(&self) -> String {
        let headings = HEADINGS.map(str::to_uppercase);
        let rows = self.points.iter().map(|change| change.cells().map(|cell| one_line(&cell)));
        let text = table("lrrrrrl", [headings].into_iter().chain(rows));
        let notes: String = self.notes().iter().map(|note| format!("- {}\n", one_line(note))).collect();
        format!("{text}\n{notes}{}{}\n", if notes.is_empty() { "" } else { "\n" }, self.summary())
    }

    pub fn to_markdown(&self) -> String {
        let mut text =
            format!("**{}**\n\n| {} |\n|---|--:|--:|--:|--:|--:|---|\n", self.summary(), HEADINGS.join(" | "));
        for change in &self.points {
            let [verdict, figures @ .., key] = change.cells();
            let verdict = if change.alarm { format!("**{verdict}**") } else { verdict };
            text += &format!("| {verdict} | {} | {} |\n", figures.join(" | "), code_cell(&key));
        }
        // Notes quote names and tags, so they are indented as code.
        let notes: String = self.notes().iter().map(|note| format!("    {}\n", one_line(note))).collect();
        if notes.is_empty() { text } else { format!("{text}\n{notes}") }
    }

    /// What fails the comparison, if anything does.
    pub fn complaint(&self) -> Option<String> {
        let changes: Vec<_> = self.points.iter().filter(|change| change.alarm).collect();
        let failed_runs = self.failed_runs.iter().filter(|run| run.alarm).count();
        let has_missing = changes.iter().any(|change| change.verdict == Verdict::Missing);
        let advice = if has_missing { "; if that is meant, give --allow-missing" } else { "" };
        (self.alarms() > 0).then(|| format!("the comparison has {}{advice}", tally(&changes, failed_runs)))
    }

    pub(super) fn summary(&self) -> String {
        let tally = tally(&self.points.iter().collect::<Vec<_>>(), self.failed_runs.len());
        let allowance = if self.rules.allow_missing { ", with missing points allowed" } else { "" };
        format!("{tally}, at a threshold of {}%{allowance}", self.rules.threshold_percent)
    }

    /// Each remark once, with the points that it is about unless that is all of them.
    fn notes(&self) -> Vec<String> {
        let (mut order, mut keys) = (Vec::new(), HashMap::<String, Vec<&str>>::new());
        for change in &self.points {
            for remark in change.remarks() {
                keys.entry(remark)
                    .or_insert_with_key(|remark| {
                        order.push(remark.clone());
                        Vec::new()
                    })
                    .push(&change.key);
            }
        }
        let note = |remark: String| match &keys[&remark] {
            keys if keys.len() == self.points.len() => remark,
            keys if keys.len() == 1 => format!("{}: {remark}", keys[0]),
            keys => format!("{remark} ({}, such as {})", count(keys.len(), "point"), keys[0]),
        };
        let failed = self.failed_runs.iter().map(|run| format!("{}: {}", run.file, run.reason));
        let unpaired = [
            ("only in the base", &self.only_in_base),
            ("only in the new results", &self.only_in_new),
            ("superseded by later runs", &self.superseded),
        ];
        let unpaired = unpaired.into_iter().filter(|(_, names)| !names.is_empty());
        let unpaired = unpaired.map(|(why, names)| format!("{why}: {}", some_of(names)));
        order.into_iter().map(note).chain(failed).chain(unpaired).collect()
    }
}

/// Such as `2 regressions, 1 unchanged`, of changes in the order of their verdicts.
fn tally(changes: &[&Change], failed_runs: usize) -> String {
    let points = changes.chunk_by(|a, b| a.verdict == b.verdict).map(|changes| match changes[0].verdict {
        verdict @ (Verdict::Regression | Verdict::Improvement) => count(changes.len(), verdict.name()),
        verdict => format!("{} {}", changes.len(), verdict.name()),
    });
    let parts: Vec<_> = points.chain((failed_runs > 0).then(|| count(failed_runs, "failed run"))).collect();
    if parts.is_empty() { "nothing compared".into() } else { parts.join(", ") }
}

impl Change {
    fn cells(&self) -> [String; 7] {
        let or_dash = |cell: Option<String>| cell.unwrap_or_else(|| "-".into());
        [
            self.verdict.name().into(),
            or_dash(self.change_percent.map(|change| format!("{change:+.1}%"))),
            or_dash(self.interval_percent.map(|[low, high]| format!("{low:+.1}% to {high:+.1}%"))),
            self.base.time(),
            or_dash(self.new.as_ref().map(Side::time)),
            format!("{}, {}", self.base.runs, self.new.as_ref().map_or(0, |new| new.runs)),
            self.key.clone(),
        ]
    }

    pub(super) fn measure_remark(&self) -> Option<String> {
        (self.measure != Measure::Predict).then(|| format!("the figure is the {}", self.measure.describe()))
    }

    fn remarks(&self) -> Vec<String> {
        let mut remarks: Vec<_> = self.reason.iter().cloned().collect();
        remarks.extend(self.measure_remark());
        let Some(new) = &self.new else { return remarks };
        let rates = self.base.highest_rate.zip(new.highest_rate).map(|(base, new)| [base, new].map(figure));
        remarks.extend(rates.map(|[base, new]| format!("the highest rate went from {base} to {new} a second")));
        remarks.extend(energy_change(&self.base, new));
        remarks.extend(accuracy_changes(&self.base, new));
        let is_unjudged = self.accuracy.is_none() && self.base.top1.is_some() && self.verdict != Verdict::Regression;
        remarks.extend(is_unjudged.then(|| "accuracy is not judged: the images are not known to be the same".into()));
        let has_earlier_runs = self.base.earlier_runs + new.earlier_runs > 0;
        remarks.extend(has_earlier_runs.then(|| "only the newest runs are compared".into()));
        if let Some(images) = self.predictions.as_ref().filter(|images| images.changed > 0) {
            remarks.push(format!(
                "the best class changed for {} of {}",
                images.changed,
                count(images.compared, "image")
            ));
        }
        remarks.extend(self.per_image.then(|| "the batch sizes differ, so the times are per image".into()));
        remarks.extend(self.in_rounds.then(|| "the sides took turns, so they are compared round by round".into()));
        remarks.extend(self.differences.iter().map(Difference::describe));
        remarks.extend(self.base.warnings.union(&new.warnings).map(|code| format!("runs have the warning {code}")));
        remarks
    }
}

impl Side {
    pub(super) fn time(&self) -> String {
        let time = figure(self.time_ms);
        if self.valid == Some(false) { format!("{time} (not valid)") } else { time }
    }
}

fn energy_change(base: &Side, new: &Side) -> Option<String> {
    let (before, after) = base.energy.as_ref().zip(new.energy.as_ref())?;
    if before.joules_per_image == after.joules_per_image {
        return None;
    }
    let [was, is] = [before, after].map(|energy| {
        let joules = format!("{} J an image at {} W", figure(energy.joules_per_image), figure(energy.mean_watts));
        let is_named = !before.has_meter_of(after) || std::ptr::eq(energy, after);
        if is_named { format!("{joules} ({}: {})", energy.source, energy.covers) } else { joules }
    });
    Some(format!("energy went from {was} to {is}"))
}

fn accuracy_changes(base: &Side, new: &Side) -> impl Iterator<Item = String> {
    let percent = |share: Option<f64>| share.map_or("unknown".into(), |share| format!("{:.2}%", share * 100.0));
    let changed = [(1, base.top1, new.top1), (5, base.top5, new.top5)].into_iter().filter(|(_, base, new)| base != new);
    changed.map(move |(rank, base, new)| format!("top-{rank} went from {} to {}", percent(base), percent(new)))
}

impl Difference {
    pub(super) fn describe(&self) -> String {
        let [base, new] = [&self.base, &self.new].map(|value| brief(value.as_deref().unwrap_or("none")));
        format!("{} differs: {base} -> {new}", self.field)
    }
}

impl Verdict {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Regression => "regression",
            Self::Failed => "failed",
            Self::Missing => "missing",
            Self::Improvement => "improvement",
            Self::Unchanged => "unchanged",
            Self::Inconclusive => "inconclusive",
        }
    }
}

/// A table's cell that shows `text` as code. Outside code, GitHub links `@name` and `#1` even when they are escaped.
pub(super) fn code_cell(text: &str) -> String {
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0) + 1);
    format!("{fence} {} {fence}", one_line(text).replace('|', "\\|"))
}
