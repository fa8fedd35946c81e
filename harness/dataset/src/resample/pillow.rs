//! Pillow's `Image.resize`: a filter that widens when shrinking, applied across and then down, rounding after each.
//!
//! `fast_image_resize` has the same filters with 16-bit weights. It would go down first, which rounds and clips
//! differently, so each direction is a call of its own.

use fast_image_resize::images::{TypedCroppedImage, TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x3;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use image::RgbImage;

use super::{Axis, Region, Size, View};
use crate::Filter;

/// Pillow too goes down first in an image this many times taller than wide, which keeps the half-way image small.
const TALL_RATIO: usize = 100;

pub(crate) fn resize(source: View<'_>, scaled: Size, region: Region, filter: Filter) -> Vec<u8> {
    let (across, down) = Axis::pair(source.size, scaled, region);
    let (across, down) = (Span::of(across), Span::of(down));
    if source.size.height > source.size.width * TALL_RATIO && scaled.height < source.size.height {
        let halfway = convolve(source, Span::unchanged(source.size.width), down, filter);
        return convolve(View::of(&halfway), across, Span::unchanged(down.count), filter).into_raw();
    }
    // The widest filter reaches two output pixels each way; rows beyond that need no first pass.
    let reach = 2.0 * (down.length / down.count as f64).max(1.0) + 1.0;
    let top = (down.start - reach) as usize;
    let height = ((down.start + down.length + reach) as usize).min(source.size.height) - top;
    let rows = source.crop(Region { left: 0, top, size: Size { height, ..source.size } });
    let halfway = convolve(rows, across, Span::unchanged(height), filter);
    let down = Span { start: down.start - top as f64, ..down };
    convolve(View::of(&halfway), Span::unchanged(across.count), down, filter).into_raw()
}

/// The stretch of a source axis that becomes `count` pixels.
#[derive(Clone, Copy)]
struct Span {
    start: f64,
    length: f64,
    count: usize,
}

impl Span {
    fn of(axis: Axis) -> Self {
        let in_source = |pixels: usize| pixels as f64 * axis.source as f64 / axis.scaled as f64;
        Self { start: in_source(axis.first), length: in_source(axis.count), count: axis.count }
    }

    fn unchanged(count: usize) -> Self {
        Self { start: 0.0, length: count as f64, count }
    }

    /// The length, less any rounding error that would carry the end past `side`.
    fn length_within(self, side: usize) -> f64 {
        if self.start + self.length > side as f64 { self.length - 1e-7 } else { self.length }
    }
}

fn convolve(source: View<'_>, across: Span, down: Span, filter: Filter) -> RgbImage {
    const IN_BOUNDS: &str = "a view lies within its image, and a span within its view";
    let filter = match filter {
        Filter::Bilinear => FilterType::Bilinear,
        Filter::Bicubic => FilterType::CatmullRom,
    };
    let Size { width, height } = source.size;
    let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(filter));
    let options = options.crop(across.start, down.start, across.length_within(width), down.length_within(height));

    let whole =
        TypedImageRef::<U8x3>::from_buffer(source.image.width(), source.image.height(), source.image).expect(IN_BOUNDS);
    let view = TypedCroppedImage::from_ref(&whole, source.left as u32, source.top as u32, width as u32, height as u32)
        .expect(IN_BOUNDS);
    let mut output = RgbImage::new(across.count as u32, down.count as u32);
    let mut target = TypedImage::<U8x3>::from_buffer(output.width(), output.height(), &mut output).expect(IN_BOUNDS);
    Resizer::new().resize_typed(&view, &mut target, &options).expect(IN_BOUNDS);
    output
}
