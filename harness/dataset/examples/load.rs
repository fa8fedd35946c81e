//! Times loading a folder on one thread: `cargo run --release -p icbench-dataset --example load -- FOLDER RECIPE`.
//!
//! Prints the mean milliseconds an image, from file to a normalised 224x224 float input.

use std::error::Error;
use std::time::Instant;

use icbench_dataset::{ChannelOrder, Element, Exif, InputFormat, Layout, Loader, Normalize, list_images};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [folder, recipe] = arguments.as_slice() else { return Err("give a folder and a recipe".into()) };
    let format = InputFormat {
        width: 224,
        height: 224,
        channels: 3,
        element: Element::F32,
        layout: Layout::Nhwc,
        channel_order: ChannelOrder::Rgb,
        normalize: Normalize::Symmetric,
    };
    let images = list_images(folder.as_ref())?;
    let loader = Loader::new(recipe.parse()?, Exif::Ignore, format, 1)?;
    let mut slot = vec![0; format.image_bytes()];
    let start = Instant::now();
    images.iter().try_for_each(|image| loader.load(image, &mut slot))?;
    println!("{:.3}", start.elapsed().as_secs_f64() * 1e3 / images.len() as f64);
    Ok(())
}
