//! `icbench report`.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use icbench_io::text::count;
use icbench_report::{Detail, Results, html};
use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, ImageDecoder, ImageReader, ImageResult};

use super::{deliver, warned};
use icbench_io::console;

const EXAMPLES: &str = "\
Examples:
  icbench report results/runs --output report.html
  icbench report nightly/ --title Cameras --latency-budget 5 --thumbnails";

/// The longer side, in pixels.
const THUMBNAIL_SIDE: u32 = 160;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct ReportArguments {
    /// A folder of results, or one file
    #[arg(value_name = "DIR")]
    results: PathBuf,
    /// The page to write, or - for standard output
    #[arg(long, value_name = "FILE", default_value = "report.html")]
    output: PathBuf,
    /// The heading of the page, and of the charts that are saved from it
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// The predict time that an image may take, in milliseconds: a line in the charts
    #[arg(long, value_name = "MS", value_parser = milliseconds, allow_negative_numbers = true)]
    latency_budget: Option<f64>,
    /// Put small copies of the images that a model got most wrong in the page, for all its readers to see
    #[arg(long)]
    thumbnails: bool,
}

pub fn report(arguments: &ReportArguments) -> anyhow::Result<()> {
    let results = warned(Results::read(&arguments.results, Detail::Charts)?);
    results.require_runs()?;
    let unread = AtomicUsize::new(0);
    let make_thumbnail = |path: &Path| {
        let jpeg = path.is_file().then(|| thumbnail(path).ok()).flatten();
        unread.fetch_add(usize::from(jpeg.is_none()), Ordering::Relaxed);
        jpeg
    };
    let options = html::Options {
        title: arguments.title.as_deref(),
        latency_budget_ms: arguments.latency_budget,
        make_thumbnail: if arguments.thumbnails { Some(&make_thumbnail) } else { None },
    };
    deliver(&html::page(&results, &options)?, Some(&arguments.output), &[&results])?;
    let unread = unread.into_inner();
    if unread > 0 {
        console::message(&format!(
            "warning: no thumbnail of {} that cannot be read: images are looked for at a result's config.dataset, from the current folder\n",
            count(unread, "image")
        ));
    }
    if arguments.output != Path::new("-") {
        console::message(&format!("wrote a report on {} to {}\n", results.summary(), arguments.output.display()));
    }
    Ok(())
}

/// An upright JPEG, without the original's metadata.
fn thumbnail(path: &Path) -> ImageResult<Vec<u8>> {
    let mut decoder = ImageReader::open(path)?.with_guessed_format()?.into_decoder()?;
    image::Limits::default().reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    if image.width().max(image.height()) > THUMBNAIL_SIDE {
        image = image.thumbnail(THUMBNAIL_SIDE, THUMBNAIL_SIDE);
    }
    image.apply_orientation(orientation);
    let mut jpeg = Vec::new();
    JpegEncoder::new(&mut jpeg).encode_image(&image.into_rgb8())?;
    Ok(jpeg)
}

fn milliseconds(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().to_lowercase().trim_end_matches("ms").trim_end().parse().ok();
    number.filter(|number: &f64| number.is_finite() && *number > 0.0).ok_or("give milliseconds, such as 5 or 2.5ms")
}
