//! How a model wants its input stored, and storing pixels that way.

use std::array;

use crate::choice::named_choices;
use crate::{ChannelOrder, Error, Normalize};

/// An 8-bit input that leaves a colour fewer of its 256 levels than this cannot be meant for that normalisation.
const FEWEST_LEVELS: usize = 32;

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

/// The shape and meaning of one image in a model's input.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct InputFormat {
    pub width: usize,
    pub height: usize,
    /// 3 for colour; 1 for grey, which is normalised as red would be.
    pub channels: usize,
    pub element: Element,
    /// The scale and zero point of an 8-bit input, if it has them.
    pub quantization: Option<(f32, i32)>,
    pub layout: Layout,
    pub channel_order: ChannelOrder,
    pub normalize: Normalize,
}

impl InputFormat {
    /// Plain interleaved RGB bytes.
    pub fn rgb(width: usize, height: usize) -> Self {
        Self {
            width,
            height,
            channels: 3,
            element: Element::U8,
            quantization: None,
            layout: Layout::Nhwc,
            channel_order: ChannelOrder::Rgb,
            normalize: Normalize::None,
        }
    }

    /// What the input stores for a value that is normalised already, before rounding.
    ///
    /// Pixels that fill the input's type, as `none` does a uint8, are stored as they are.
    pub fn stored(&self, value: f32) -> f32 {
        match (self.element, self.normalize, self.quantization) {
            (Element::U8, Normalize::None, _) | (Element::I8, Normalize::Minus128, _) | (_, _, None) => value,
            (_, _, Some((scale, zero_point))) => value / scale + zero_point as f32,
        }
    }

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
            array::from_fn(|colour| array::from_fn(|pixel| format.stored(normalize.apply(pixel as u8, colour))));
        let refuse = |advice: &str| {
            let problem =
                format!("the normalisation `{normalize}` gives values that the model's {element} input cannot hold");
            Err(Error::Settings(format!("{problem}; {advice}")))
        };
        if !values.as_flattened().iter().all(|value| value.is_finite()) {
            return refuse("its deviation must not be 0");
        }
        let tables = if element == Element::F32 {
            Tables::Float(Box::new(values.map(|levels| levels.map(f32::to_ne_bytes))))
        } else {
            let is_signed = element == Element::I8;
            let saturate = |value: f32| if is_signed { (value as i8).cast_unsigned() } else { value as u8 };
            let bytes = values.map(|levels| levels.map(|value| [saturate(value.round_ties_even())]));
            // Without a scale, nothing says that the model is meant to see pixels cut off.
            let is_cut_off = |(value, [byte]): (&f32, &[u8; 1])| (value.round_ties_even() as i32) as u8 != *byte;
            let is_plain_and_cut_off =
                format.quantization.is_none() && values.as_flattened().iter().zip(bytes.as_flattened()).any(is_cut_off);
            if is_plain_and_cut_off || bytes.iter().any(|levels| levels.chunk_by(PartialEq::eq).count() < FEWEST_LEVELS)
            {
                return refuse(if is_signed { "use `minus128`" } else { "use `none`" });
            }
            Tables::Byte(Box::new(bytes))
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
