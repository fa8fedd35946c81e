//! The text form of a request's tensors: one plane for each channel of each batch.

use std::io::{self, Write};

use icbench_graph::Tensor;

use crate::{FloatStyle, shape_text, value_texts};

/// Axes before the last three count as the batch.
pub fn write(out: &mut dyn Write, tensor: &Tensor) -> io::Result<()> {
    let (shape, values) = (tensor.shape(), value_texts(tensor, FloatStyle::SixDigits));
    let (tag, [height, width, channels]) = match *shape {
        [] => ("", [1, 1, 1]),
        [width] => ("", [1, width, 1]),
        [height, width] => ("(HW) ", [height, width, 1]),
        [height, width, channels] => ("(HWC) ", [height, width, channels]),
        [_, height, width, channels] => ("(BHWC) ", [height, width, channels]),
        [.., height, width, channels] => ("", [height, width, channels]),
    };
    writeln!(out, "# Number of elements {}\n# Dimensions {tag}{}", values.len(), shape_text(shape))?;
    for (batch, image) in values.chunks((height * width * channels).max(1)).enumerate() {
        if shape.len() >= 4 {
            writeln!(out, "# Batch {batch}")?;
        }
        for channel in 0..channels {
            if shape.len() >= 3 {
                writeln!(out, "# Channel {channel}")?;
            }
            for row in image.chunks(width * channels) {
                row[channel..].iter().step_by(channels).try_for_each(|value| write!(out, "{value},"))?;
                writeln!(out)?;
            }
        }
        writeln!(out)?;
    }
    writeln!(out)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rank_has_its_layout() {
        let cases: [(&[usize], &str); 4] = [
            (&[4], "[4]\n0,1,2,3,\n\n\n"),
            (&[2, 2], "(HW) [2,2]\n0,1,\n2,3,\n\n\n"),
            (&[2, 1, 2], "(HWC) [2,1,2]\n# Channel 0\n0,\n2,\n# Channel 1\n1,\n3,\n\n\n"),
            (&[2, 1, 1, 2, 1], "[2,1,1,2,1]\n# Batch 0\n# Channel 0\n0,1,\n\n# Batch 1\n# Channel 0\n2,3,\n\n\n"),
        ];
        for (shape, rest) in cases {
            let mut text = Vec::new();
            write(&mut text, &Tensor::new(shape, vec![0_u8, 1, 2, 3])).unwrap();
            assert_eq!(String::from_utf8(text).unwrap(), format!("# Number of elements 4\n# Dimensions {rest}"));
        }
    }
}
