//! `icbench compare`, `export` and `report`: the commands that read result files.

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use icbench_bench::Error;
use icbench_bench::internal::write_file;
use icbench_report::compare::Comparison;
use icbench_report::{Detail, Results, export, html};

use crate::{CheckFailed, console};

const COMPARE_EXAMPLES: &str = "\
A verdict needs three runs of a point on each side. On a noisy machine, make seven or more, with the sides taking turns.
The exit status is 3 if a point has regressed or no longer works.

Examples:
  icbench compare yesterday/ today/
  icbench compare main/ branch/ --threshold 3 --format markdown --output summary.md";

const EXPORT_EXAMPLES: &str = "\
Examples:
  icbench export results/runs --output runs.csv
  icbench export nightly/ --format bencher --output bencher.json";

const REPORT_EXAMPLES: &str = "\
Examples:
  icbench report results/runs --output report.html";

#[derive(clap::Args)]
#[command(after_help = COMPARE_EXAMPLES)]
pub struct CompareArguments {
    /// The earlier results: a file or a folder
    base: PathBuf,
    /// The later results: a file or a folder
    new: PathBuf,
    /// The slowdown that counts as a regression, in percent
    #[arg(long, value_name = "PERCENT", default_value = "5", value_parser = percentage, allow_negative_numbers = true)]
    threshold: f64,
    /// How to write the comparison
    #[arg(long, default_value = "text", ignore_case = true)]
    format: CompareFormat,
    /// A file to write instead of standard output
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum CompareFormat {
    Text,
    Markdown,
    Json,
}

#[derive(clap::Args)]
#[command(after_help = EXPORT_EXAMPLES)]
pub struct ExportArguments {
    /// A folder of results, or one file
    #[arg(value_name = "DIR")]
    results: PathBuf,
    /// What will read the export
    #[arg(long, default_value = "csv", ignore_case = true)]
    format: ExportFormat,
    /// A file to write instead of standard output
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum ExportFormat {
    /// A row for each run
    Csv,
    /// For `bencher run --adapter json`
    Bencher,
    /// For github-action-benchmark's customSmallerIsBetter
    GithubAction,
}

#[derive(clap::Args)]
#[command(after_help = REPORT_EXAMPLES)]
pub struct ReportArguments {
    /// A folder of results, or one file
    #[arg(value_name = "DIR")]
    results: PathBuf,
    /// The page to write, or - for standard output
    #[arg(long, value_name = "FILE", default_value = "report.html")]
    output: PathBuf,
}

pub fn compare(CompareArguments { base, new, threshold, format, output }: &CompareArguments) -> anyhow::Result<()> {
    let (base, new) = (read(base, Detail::Predictions)?, read(new, Detail::Predictions)?);
    let comparison = Comparison::new(&base, &new, *threshold)?;
    let text = match format {
        CompareFormat::Text => comparison.to_text(),
        CompareFormat::Markdown => comparison.to_markdown(),
        CompareFormat::Json => comparison.to_json(),
    };
    deliver(&text, output.as_deref(), &[&base, &new])?;
    match comparison.alarms() {
        0 => Ok(()),
        1 => Err(CheckFailed("1 point has regressed or failed".into()).into()),
        points => Err(CheckFailed(format!("{points} points have regressed or failed")).into()),
    }
}

pub fn export(ExportArguments { results, format, output }: &ExportArguments) -> anyhow::Result<()> {
    let results = read(results, Detail::Neither)?;
    results.require_runs()?;
    let text = match format {
        ExportFormat::Csv => export::csv(&results)?,
        ExportFormat::Bencher => export::bencher(&results),
        ExportFormat::GithubAction => export::github_action(&results),
    };
    deliver(&text, output.as_deref(), &[&results])
}

pub fn report(ReportArguments { results, output }: &ReportArguments) -> anyhow::Result<()> {
    let results = read(results, Detail::Charts)?;
    results.require_runs()?;
    deliver(&html::page(&results)?, Some(output), &[&results])?;
    if output != Path::new("-") {
        console::message(&format!("wrote a report on {} to {}\n", results.summary(), output.display()));
    }
    Ok(())
}

fn read(path: &Path, detail: Detail) -> anyhow::Result<Results> {
    let results = Results::read(path, detail)?;
    results.warnings().iter().for_each(|warning| console::message(&format!("warning: {warning}\n")));
    Ok(results)
}

/// Writes to standard output, or to a file other than those that `sources` were read from.
fn deliver(text: &str, output: Option<&Path>, sources: &[&Results]) -> anyhow::Result<()> {
    let Some(path) = output.filter(|&path| path != Path::new("-")) else { return console::print(text) };
    if sources.iter().any(|results| results.includes(path)) {
        return Err(
            Error::Usage(format!("--output: {} is one of the results, and would be lost", path.display())).into()
        );
    }
    Ok(write_file(path, |file| file.write_all(text.as_bytes()))?)
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').trim_end().parse().ok();
    number.filter(|number: &f64| number.is_finite() && *number >= 0.0).ok_or("give a percentage, such as 5 or 2.5%")
}
