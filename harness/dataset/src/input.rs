//! How a model wants its input stored, and storing pixels that way.

use std::fmt;
use std::str::FromStr;

use crate::choice::{choose, named_choices};
use crate::{Error, UnknownChoice};

/// The type of one value of the input.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Element {
    F32,
    U8,
    I8,
}
named_choices!(Element { "float32" => F32, "uint8" => U8, "int8" => I8 });

/// The order of an image's values in memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// The channels of each pixel are together.
    Nhwc,
    /// Each channel is a plane of its own.
    Nchw,
}

/// The order of the colours in the input.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum ChannelOrder {
    #[default]
    Rgb,
    Bgr,
}
named_choices!(ChannelOrder { "rgb" => Rgb, "bgr" => Bgr });

impl ChannelOrder {
    /// The colour in each channel, red being 0.
    fn colours(self) -> [usize; 3] {
        match self {
            Self::Rgb => [0, 1, 2],
            Self::Bgr => [2, 1, 0],
        }
    }
}

/// How a pixel `p`, from 0 to 255, becomes the value stored in the input.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Normalize {
    /// `p`
    None,
    /// `p - 128`
    Minus128,
    /// `p / 255`
    Unit,
    /// `p / 127.5 - 1`
    Symmetric,
    /// `Custom` with ImageNet's mean and deviation.
    Imagenet,
    /// `(p / 255 - mean) / deviation`. Both are given for red, green and blue, whatever the channel order.
    Custom { mean: [f32; 3], deviation: [f32; 3] },
}

const NAMED_NORMALIZATIONS: [(&str, Normalize); 5] = [
    ("none", Normalize::None),
    ("minus128", Normalize::Minus128),
    ("unit", Normalize::Unit),
    ("symmetric", Normalize::Symmetric),
    ("imagenet", Normalize::Imagenet),
];
const IMAGENET_MEAN: [f32; 3] = [0.485, 0.456, 0.406];
const IMAGENET_DEVIATION: [f32; 3] = [0.229, 0.224, 0.225];

impl Normalize {
    /// `(p / 255 - mean) / deviation`, under its name if it has one.
    pub fn from_mean_and_deviation(mean: [f32; 3], deviation: [f32; 3]) -> Self {
        match (mean, deviation) {
            (IMAGENET_MEAN, IMAGENET_DEVIATION) => Self::Imagenet,
            ([0.5, 0.5, 0.5], [0.5, 0.5, 0.5]) => Self::Symmetric,
            ([0.0, 0.0, 0.0], [1.0, 1.0, 1.0]) => Self::Unit,
            _ => Self::Custom { mean, deviation },
        }
    }

    /// The same mapping as `p * scale + bias` for each channel of the input, for a back end that normalises.
    pub fn scale_and_bias(self, order: ChannelOrder) -> ([f32; 3], [f32; 3]) {
        let terms = order.colours().map(|colour| self.terms(colour));
        (
            terms.map(|[range, _, deviation]| 1.0 / (range * deviation)),
            terms.map(|[_, mean, deviation]| -mean / deviation),
        )
    }

    fn apply(self, pixel: u8, colour: usize) -> f32 {
        let [range, mean, deviation] = self.terms(colour);
        (f32::from(pixel) / range - mean) / deviation
    }

    /// The terms of `(p / range - mean) / deviation`.
    fn terms(self, colour: usize) -> [f32; 3] {
        match self {
            Self::None => [1.0, 0.0, 1.0],
            Self::Minus128 => [1.0, 128.0, 1.0],
            Self::Unit => [255.0, 0.0, 1.0],
            Self::Symmetric => [127.5, 1.0, 1.0],
            Self::Imagenet => [255.0, IMAGENET_MEAN[colour], IMAGENET_DEVIATION[colour]],
            Self::Custom { mean, deviation } => [255.0, mean[colour], deviation[colour]],
        }
    }
}

impl FromStr for Normalize {
    type Err = UnknownChoice;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        choose(&NAMED_NORMALIZATIONS, name)
    }
}

impl fmt::Display for Normalize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Self::Custom { mean, deviation } = self {
            return write!(f, "custom(mean {mean:?}, deviation {deviation:?})");
        }
        NAMED_NORMALIZATIONS.iter().filter(|(_, named)| named == self).try_for_each(|(name, _)| f.write_str(name))
    }
}

/// The shape and meaning of one image in a model's input.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct InputFormat {
    pub width: usize,
    pub height: usize,
    /// 3 for colour; 1 for grey, which is normalised as red would be.
    pub channels: usize,
    pub element: Element,
    pub layout: Layout,
    pub channel_order: ChannelOrder,
    pub normalize: Normalize,
}

impl InputFormat {
    /// The length of one image's slot in a batch.
    pub fn image_bytes(&self) -> usize {
        let element_bytes = if self.element == Element::F32 { size_of::<f32>() } else { 1 };
        self.width * self.height * self.channels * element_bytes
    }
}

/// The stored bytes for each of a colour's 256 levels.
type Levels<const BYTES: usize> = [[u8; BYTES]; 256];

#[derive(Debug)]
enum Tables {
    Float(Box<[Levels<4>; 3]>),
    Byte(Box<[Levels<1>; 3]>),
}

/// Stores resized pixels in an [`InputFormat`].
#[derive(Debug)]
pub struct Packer {
    format: InputFormat,
    tables: Tables,
}

impl Packer {
    /// Fails if the format has no pixels or odd channels, or if its element type cannot hold the normalised values.
    pub fn new(format: InputFormat) -> Result<Self, Error> {
        let InputFormat { width, height, channels, element, normalize, .. } = format;
        if width == 0 || height == 0 || !matches!(channels, 1 | 3) {
            return Err(Error::Settings(format!(
                "images cannot fill an input of {width}x{height} pixels and {channels} channels: it needs 1 or 3 channels"
            )));
        }
        let values: [[f32; 256]; 3] =
            std::array::from_fn(|colour| std::array::from_fn(|pixel| normalize.apply(pixel as u8, colour)));
        let (fits, advice): (fn(f32) -> bool, _) = match element {
            Element::F32 => (f32::is_finite, "its deviation must not be 0"),
            Element::U8 => (|value| f32::from(value as u8) == value, "use `none`"),
            Element::I8 => (|value| f32::from(value as i8) == value, "use `minus128`"),
        };
        if !values.as_flattened().iter().copied().all(fits) {
            return Err(Error::Settings(format!(
                "the normalisation `{normalize}` gives values that the model's {element} input cannot hold; {advice}"
            )));
        }
        let tables = match element {
            Element::F32 => Tables::Float(Box::new(values.map(|levels| levels.map(f32::to_ne_bytes)))),
            _ => Tables::Byte(Box::new(values.map(|levels| levels.map(|value| [value as i16 as u8])))),
        };
        Ok(Self { format, tables })
    }

    /// The format that this packer writes.
    pub fn format(&self) -> &InputFormat {
        &self.format
    }

    /// Writes `rgb`, the format's width times height in interleaved pixels, to one image's slot of a batch.
    ///
    /// # Panics
    /// If either length does not fit the format.
    pub fn pack(&self, rgb: &[u8], slot: &mut [u8]) {
        assert_eq!(rgb.len(), self.format.width * self.format.height * 3, "the pixels do not fit the input");
        assert_eq!(slot.len(), self.format.image_bytes(), "the slot does not fit the input");
        match &self.tables {
            Tables::Float(tables) => self.look_up(tables, rgb.as_chunks().0, slot.as_chunks_mut().0),
            Tables::Byte(tables) => self.look_up(tables, rgb.as_chunks().0, slot.as_chunks_mut().0),
        }
    }

    fn look_up<const BYTES: usize>(&self, tables: &[Levels<BYTES>; 3], pixels: &[[u8; 3]], values: &mut [[u8; BYTES]]) {
        let stored = |pixel: &[u8; 3], colour: usize| tables[colour][usize::from(pixel[colour])];
        let colours = self.format.channel_order.colours();
        match (self.format.channels, self.format.layout) {
            (1, _) => values.iter_mut().zip(pixels).for_each(|(value, &pixel)| *value = tables[0][luma(pixel)]),
            (_, Layout::Nhwc) => {
                for (value, pixel) in values.as_chunks_mut().0.iter_mut().zip(pixels) {
                    *value = colours.map(|colour| stored(pixel, colour));
                }
            }
            (_, Layout::Nchw) => {
                for (plane, colour) in values.chunks_exact_mut(pixels.len()).zip(colours) {
                    plane.iter_mut().zip(pixels).for_each(|(value, pixel)| *value = stored(pixel, colour));
                }
            }
        }
    }
}

/// ITU-R 601 luma, in the 16-bit fixed point that Pillow uses.
fn luma(pixel: [u8; 3]) -> usize {
    let [red, green, blue] = pixel.map(usize::from);
    (red * 19595 + green * 38470 + blue * 7471 + 0x8000) >> 16
}
