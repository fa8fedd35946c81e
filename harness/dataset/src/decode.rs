//! From a file's bytes to 8-bit RGB pixels.

use std::io::{Cursor, ErrorKind};

use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, RgbImage};
use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use crate::ImageFault;
use crate::choice::named_choices;

/// The most pixels that an image may have.
pub const MAX_PIXELS: u64 = 200_000_000;
/// Resampling weights take memory in proportion to a side, however thin the image is.
const MAX_SIDE: u32 = 1_000_000;

/// What to do with the orientation that a camera stored.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Exif {
    /// Use the pixels as stored, as Pillow and most training code do.
    #[default]
    Ignore,
    /// Turn the image upright first.
    Apply,
}
named_choices!(Exif { "ignore" => Ignore, "apply" => Apply });

/// Decodes an image by its content. Grey becomes three equal channels, 16 bits become 8, and alpha is dropped.
pub(crate) fn decode(bytes: &[u8], exif: Exif) -> Result<RgbImage, ImageFault> {
    let (mut image, orientation) = match image::guess_format(bytes) {
        _ if bytes.is_empty() => return Err(ImageFault::Empty),
        Ok(ImageFormat::Jpeg) => decode_jpeg(bytes)?,
        Ok(format @ (ImageFormat::Png | ImageFormat::WebP | ImageFormat::Bmp)) => decode_other(bytes, format)?,
        _ => return Err(ImageFault::UnknownFormat),
    };
    if let (Exif::Apply, Some(orientation)) = (exif, orientation) {
        image.apply_orientation(orientation);
    }
    Ok(image.into_rgb8())
}

/// Calls the JPEG decoder directly, since through `image` it fills a truncated picture with grey.
fn decode_jpeg(bytes: &[u8]) -> Result<(DynamicImage, Option<Orientation>), ImageFault> {
    let options = DecoderOptions::default()
        .set_max_width(usize::MAX)
        .set_max_height(usize::MAX)
        .jpeg_set_out_colorspace(ColorSpace::RGB);
    // Stray bytes among the headers are common and harmless; faults in the picture's own data are not.
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(bytes), options.set_strict_mode(false));
    decoder.decode_headers().map_err(jpeg_fault)?;
    let (width, height) = decoder.info().map_or((0, 0), |info| (info.width.into(), info.height.into()));
    check_size(width, height)?;
    decoder.set_options(options.set_strict_mode(true));
    let mut image = RgbImage::new(width, height);
    decoder.decode_into(&mut image).map_err(jpeg_fault)?;
    Ok((image.into(), decoder.exif().and_then(|block| Orientation::from_exif_chunk(block))))
}

fn decode_other(bytes: &[u8], format: ImageFormat) -> Result<(DynamicImage, Option<Orientation>), ImageFault> {
    let mut decoder = ImageReader::with_format(Cursor::new(bytes), format).into_decoder().map_err(other_fault)?;
    let (width, height) = decoder.dimensions();
    check_size(width, height)?;
    let orientation = decoder.orientation().ok();
    Ok((DynamicImage::from_decoder(decoder).map_err(other_fault)?, orientation))
}

fn check_size(width: u32, height: u32) -> Result<(), ImageFault> {
    match u64::from(width) * u64::from(height) {
        0 => Err(ImageFault::Damaged("it has no pixels".to_owned())),
        pixels if pixels > MAX_PIXELS || width.max(height) > MAX_SIDE => Err(ImageFault::TooLarge { width, height }),
        _ => Ok(()),
    }
}

fn jpeg_fault(error: DecodeErrors) -> ImageFault {
    if error.is_recoverable_eof() {
        ImageFault::Truncated
    } else {
        ImageFault::Damaged(error.to_string().trim().to_owned())
    }
}

fn other_fault(error: image::ImageError) -> ImageFault {
    match error {
        image::ImageError::IoError(cause) if cause.kind() == ErrorKind::UnexpectedEof => ImageFault::Truncated,
        other => ImageFault::Damaged(other.to_string()),
    }
}
