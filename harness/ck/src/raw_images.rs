//! CK's raw images as a source of batches: square, interleaved, three channels, no header.

use std::fs;
use std::path::{Path, PathBuf};

use icbench_dataset::{Element, InputFormat, Layout, Packer};
use icbench_session::BatchSource;
use icbench_session::{Error, ErrorKind};

/// What is subtracted from an image's values, after any normalising.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mean {
    Keep,
    /// One number for each image: the mean of all its values.
    OfImage,
    /// A number for each channel, in the file's order.
    Given([f32; 3]),
}

/// What the files hold, and how that becomes a float model's input.
#[derive(Debug, Clone, Copy)]
pub struct RawFormat {
    pub side: usize,
    /// Floats go to the model as they are.
    pub holds_floats: bool,
    /// Whether bytes are mapped onto -1 to 1.
    pub normalize: bool,
    pub mean: Mean,
}

impl RawFormat {
    /// Whether the input is a fixed function of each byte, which a back end may apply itself.
    pub fn is_plain(&self) -> bool {
        !self.holds_floats && self.mean == Mean::Keep
    }

    fn check_length(&self, path: &Path, length: u64) -> Result<(), Error> {
        let (side, kind) = (self.side, if self.holds_floats { "floats" } else { "bytes" });
        let expected = side * side * 3 * if self.holds_floats { size_of::<f32>() } else { 1 };
        if length == expected as u64 {
            return Ok(());
        }
        Err(ErrorKind::Dataset.error(format!(
            "Image data {} has {length} bytes, but {side}x{side}x3 raw {kind} take {expected}; \
             `icbench ck preprocess` makes raw images from JPEG files",
            path.display()
        )))
    }

    /// A file's values as a float model takes them, still interleaved.
    fn floats(&self, bytes: &[u8]) -> Vec<f32> {
        if self.holds_floats {
            return bytes.as_chunks().0.iter().copied().map(f32::from_ne_bytes).collect();
        }
        let level = |byte: usize| if self.normalize { (byte as f64 / 255.0 - 0.5) * 2.0 } else { byte as f64 };
        let levels: [f32; 256] = std::array::from_fn(|byte| level(byte) as f32);
        let mut values: Vec<_> = bytes.iter().map(|&byte| levels[usize::from(byte)]).collect();
        let means = match self.mean {
            Mean::Keep => return values,
            // CK keeps this sum in single precision, and its rounding shows in the scores.
            Mean::OfImage => [values.iter().sum::<f32>() / values.len() as f32; 3],
            Mean::Given(means) => means,
        };
        for pixel in values.as_chunks_mut::<3>().0 {
            *pixel = std::array::from_fn(|channel| pixel[channel] - means[channel]);
        }
        values
    }
}

/// Raw image files that exist and have the right length.
pub struct RawFiles {
    paths: Vec<PathBuf>,
    format: RawFormat,
}

impl RawFiles {
    pub fn check(folder: &Path, names: &[String], format: RawFormat) -> Result<Self, Error> {
        let paths: Vec<_> = names.iter().map(|name| folder.join(name)).collect();
        for path in &paths {
            format.check_length(path, fs::metadata(path).map_err(|cause| cannot_open(path, &cause))?.len())?;
        }
        Ok(Self { paths, format })
    }

    /// Fails unless the files fit a model's `input`.
    pub fn into_source(self, input: InputFormat) -> Result<RawSource, Error> {
        let (InputFormat { width, height, channels, element, .. }, side) = (input, self.format.side);
        if (width, height, channels) != (side, side, 3) {
            return Err(Error::Usage(format!(
                "the images are {side}x{side}x3, but the model takes {width}x{height}x{channels}: {} sets their side",
                super::variables::IMAGE_SIZE[1]
            )));
        }
        if self.format.holds_floats && element != Element::F32 {
            return Err(Error::Usage(format!("the images hold float32 values, but the model takes {element}")));
        }
        Ok(RawSource { files: self, packer: Packer::new(input)? })
    }
}

pub struct RawSource {
    files: RawFiles,
    packer: Packer,
}

impl RawSource {
    fn load(&self, path: &Path, slot: &mut [u8]) -> Result<(), Error> {
        let (raw, input) = (&self.files.format, self.packer.format());
        let bytes = fs::read(path).map_err(|cause| cannot_open(path, &cause))?;
        raw.check_length(path, bytes.len() as u64)?;
        if input.element == Element::F32 {
            store_floats(&raw.floats(&bytes), input.layout, slot.as_chunks_mut().0);
        } else {
            self.packer.pack(&bytes, slot);
        }
        Ok(())
    }
}

impl BatchSource for RawSource {
    fn image_count(&self) -> usize {
        self.files.paths.len()
    }

    fn fill(&self, images: &[usize], input: &mut [u8]) -> Result<Vec<(usize, String)>, Error> {
        let slots = input.chunks_exact_mut(self.packer.format().image_bytes());
        images.iter().zip(slots).try_for_each(|(&image, slot)| self.load(&self.files.paths[image], slot))?;
        Ok(Vec::new())
    }
}

fn store_floats(interleaved: &[f32], layout: Layout, slot: &mut [[u8; 4]]) {
    let stride = if layout == Layout::Nchw { 3 } else { 1 };
    for (first, plane) in slot.chunks_exact_mut(interleaved.len() / stride).enumerate() {
        let values = interleaved[first..].iter().step_by(stride);
        plane.iter_mut().zip(values).for_each(|(stored, value)| *stored = value.to_ne_bytes());
    }
}

fn cannot_open(path: &Path, cause: &std::io::Error) -> Error {
    ErrorKind::Dataset.error(format!("Failed to open image data {}: {cause}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use icbench_io::text::general;

    #[test]
    fn bytes_become_the_floats_of_cks_program() {
        let first_four = |normalize, mean| {
            let values =
                RawFormat { side: 2, holds_floats: false, normalize, mean }.floats(&[0, 128, 255, 64].repeat(3));
            values[..4].iter().map(|&value| general(value.into())).collect::<Vec<_>>()
        };
        assert_eq!(first_four(true, Mean::Keep), ["-1", "0.00392157", "1", "-0.498039"]);
        assert_eq!(first_four(true, Mean::OfImage), ["-0.876471", "0.127451", "1.12353", "-0.37451"]);
        assert_eq!(first_four(false, Mean::Given([1.0, 2.0, 3.0])), ["-1", "126", "252", "63"]);
    }

    #[test]
    fn floats_are_transposed_for_nchw() {
        let mut slot = [[0; 4]; 6];
        store_floats(&[0.0, 1.0, 2.0, 3.0, 4.0, 5.0], Layout::Nchw, &mut slot);
        assert_eq!(slot.map(f32::from_ne_bytes), [0.0, 3.0, 1.0, 4.0, 2.0, 5.0]);
    }
}
