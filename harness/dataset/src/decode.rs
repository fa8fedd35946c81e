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
/// Up to this much memory is taken for granted, so that ordinary images load without a further system call.
const SMALL_BYTES: u64 = 1 << 26;

type Jpeg<'a> = JpegDecoder<ZCursor<&'a [u8]>>;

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
    let (mut image, orientation) = match format_of(bytes)? {
        ImageFormat::Jpeg => decode_jpeg(bytes)?,
        format => decode_other(bytes, format)?,
    };
    if let (Exif::Apply, Some(orientation)) = (exif, orientation) {
        image.apply_orientation(orientation);
    }
    Ok(image.into_rgb8())
}

/// Refuses a file by its first bytes, if they show that it is no image or one over the limit.
pub(crate) fn check_head(head: &[u8]) -> Result<(), ImageFault> {
    let header = match format_of(head)? {
        ImageFormat::Jpeg => open_jpeg(head).map(drop),
        format => open_other(head, format).map(drop),
    };
    header.or_else(|fault| if matches!(fault, ImageFault::TooLarge { .. }) { Err(fault) } else { Ok(()) })
}

fn format_of(bytes: &[u8]) -> Result<ImageFormat, ImageFault> {
    match image::guess_format(bytes) {
        _ if bytes.is_empty() => Err(ImageFault::Empty),
        Ok(format @ (ImageFormat::Jpeg | ImageFormat::Png | ImageFormat::WebP | ImageFormat::Bmp)) => Ok(format),
        _ => Err(ImageFault::UnknownFormat),
    }
}

/// Calls the JPEG decoder directly, since through `image` it fills a truncated picture with grey.
fn decode_jpeg(bytes: &[u8]) -> Result<(DynamicImage, Option<Orientation>), ImageFault> {
    let (mut decoder, width, height) = open_jpeg(bytes)?;
    // A progressive file's coefficients, of two bytes each, are all held until its last scan.
    let coefficients = decoder.info().filter(|info| info.sof.is_progressive()).map_or(0, |info| 2 * info.components);
    check_memory(width, height, 3 + u64::from(coefficients))?;
    let mut image = RgbImage::new(width, height);
    decoder.decode_into(&mut image).map_err(jpeg_fault)?;
    Ok((image.into(), decoder.exif().and_then(|block| Orientation::from_exif_chunk(block))))
}

/// A decoder that has read the headers, and the width and height.
fn open_jpeg(bytes: &[u8]) -> Result<(Jpeg<'_>, u32, u32), ImageFault> {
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
    Ok((decoder, width, height))
}

fn decode_other(bytes: &[u8], format: ImageFormat) -> Result<(DynamicImage, Option<Orientation>), ImageFault> {
    let mut decoder = open_other(bytes, format)?;
    let (width, height) = decoder.dimensions();
    // The pixels as stored, and again as RGB.
    check_memory(width, height, u64::from(decoder.color_type().bytes_per_pixel()) + 3)?;
    let orientation = decoder.orientation().ok();
    Ok((DynamicImage::from_decoder(decoder).map_err(other_fault)?, orientation))
}

fn open_other(bytes: &[u8], format: ImageFormat) -> Result<impl ImageDecoder, ImageFault> {
    let decoder = ImageReader::with_format(Cursor::new(bytes), format).into_decoder().map_err(other_fault)?;
    let (width, height) = decoder.dimensions();
    check_size(width, height).map(|()| decoder)
}

/// Asks for the memory that a large image needs, because the decoders abort where they cannot have it.
fn check_memory(width: u32, height: u32, bytes_per_pixel: u64) -> Result<(), ImageFault> {
    let (bytes, mut trial) = (u64::from(width) * u64::from(height) * bytes_per_pixel, Vec::<u8>::new());
    if bytes > SMALL_BYTES && trial.try_reserve_exact(bytes as usize).is_err() {
        return Err(ImageFault::OutOfMemory { width, height });
    }
    drop(std::hint::black_box(trial));
    Ok(())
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
