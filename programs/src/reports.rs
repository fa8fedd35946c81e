//! `icbench compare`, `export` and `report`: the commands that read result files.

mod page;

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use icbench_io::{refuse_overwrite, write_file};
use icbench_report::compare::{Comparison, Rules};
use icbench_report::{Detail, Results, export, is_earlier_output};

pub use self::page::{ReportArguments, report};
use crate::CheckFailed;
use icbench_io::console;

const COMPARE_EXAMPLES: &str = "\
A verdict needs three runs of a point on each side. If you can run both sides now, `icbench versus` needs less time.
The exit status is 3 if a point has become slower or less accurate, no longer works, or is missing.

Examples:
  icbench compare yesterday/ today/
  icbench compare main/ branch/ --threshold 3 --format markdown --output summary.md";

const EXPORT_EXAMPLES: &str = "\
Examples:
  icbench export results/runs --output runs.csv
  icbench export nightly/ --format bencher --output bencher.json";

#[derive(clap::Args)]
#[command(after_help = COMPARE_EXAMPLES)]
pub struct CompareArguments {
    /// The earlier results: a file or a folder
    base: PathBuf,
    /// The later results: a file or a folder
    new: PathBuf,
    #[command(flatten)]
    verdicts: VerdictArguments,
    /// A file to write instead of standard output
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

/// How two sides are judged, and how the verdicts are written.
#[derive(clap::Args)]
pub struct VerdictArguments {
    /// The slowdown that counts as a regression, in percent
    #[arg(long, value_name = "PERCENT", default_value = "5", value_parser = percentage, allow_negative_numbers = true)]
    threshold: f64,
    /// The fall in top-1 that counts as a regression, in percentage points
    #[arg(long, value_name = "POINTS", default_value = "1", value_parser = percentage, allow_negative_numbers = true)]
    accuracy_threshold: f64,
    /// Pass although points of the base are missing from the new results, or could not run there
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    allow_missing: Option<bool>,
    /// Fail, too, if a verdict is inconclusive
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    fail_on_inconclusive: Option<bool>,
    /// How to write the comparison
    #[arg(long, default_value = "text", ignore_case = true)]
    pub format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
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
    /// The same rows as a list of objects, for a data frame
    Json,
    /// For `bencher run --adapter json`
    Bencher,
    /// For github-action-benchmark's customSmallerIsBetter
    GithubAction,
}

impl VerdictArguments {
    pub fn rules(&self) -> Rules {
        Rules {
            threshold_percent: self.threshold,
            accuracy_threshold_points: self.accuracy_threshold,
            allow_missing: self.allow_missing.unwrap_or_default(),
            fail_on_inconclusive: self.fail_on_inconclusive.unwrap_or_default(),
        }
    }
}

pub fn compare(CompareArguments { base, new, verdicts, output }: &CompareArguments) -> anyhow::Result<()> {
    let base_results = warned(Results::read_side(base, new)?);
    let new_results = warned(Results::read_side(new, base)?);
    let comparison = Comparison::new(&base_results, &new_results, verdicts.rules())?;
    let text = match verdicts.format {
        Format::Text => comparison.to_text(),
        Format::Markdown => comparison.to_markdown(),
        Format::Json => comparison.to_json(),
    };
    deliver(&text, output.as_deref(), &[&base_results, &new_results])?;
    comparison.complaint().map_or(Ok(()), |complaint| Err(CheckFailed(complaint).into()))
}

pub fn export(ExportArguments { results, format, output }: &ExportArguments) -> anyhow::Result<()> {
    let results = warned(Results::read(results, Detail::Neither)?);
    results.require_runs()?;
    if matches!(format, ExportFormat::Bencher | ExportFormat::GithubAction) {
        results.invalid_points().iter().for_each(console::warn);
        results.require_valid_points()?;
    }
    let text = match format {
        ExportFormat::Csv => export::csv(&results)?,
        ExportFormat::Json => export::json(&results),
        ExportFormat::Bencher => export::bencher(&results),
        ExportFormat::GithubAction => export::github_action(&results),
    };
    deliver(&text, output.as_deref(), &[&results])
}

fn warned(results: Results) -> Results {
    results.warnings().iter().for_each(console::warn);
    results
}

/// Writes to standard output, or to a file other than those that `sources` were read from.
fn deliver(text: &str, output: Option<&Path>, sources: &[&Results]) -> anyhow::Result<()> {
    let Some(path) = output.filter(|&path| path != Path::new("-")) else { return Ok(console::print(text)?) };
    if !is_earlier_output(path) {
        refuse_overwrite("--output", path, sources.iter().flat_map(|results| results.files()))?;
    }
    Ok(write_file(path, |file| file.write_all(text.as_bytes()))?)
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').trim_end().parse().ok();
    number.filter(|number: &f64| number.is_finite() && *number >= 0.0).ok_or("give a percentage, such as 5 or 2.5%")
}
