//! Resizing that mixes more than two cells, as a product with a matrix of weights.
//!
//! Vision transformers resize their position embeddings so. Those are constants, and the product is then folded away.

use icbench_graph::{Op, Tensor, ValueId};

use super::{Emitter, Lowered};
use crate::Fault;

/// The most weights in the matrix, which has one for each pair of an input and an output position.
const MAX_WEIGHTS: usize = 1 << 22;

/// A cell's weight, by its distance from the position that is read.
#[derive(Debug, Clone, Copy)]
pub enum Kernel {
    Triangle,
    /// Keys' cubic, with its slope at a distance of one.
    Cubic(f64),
}

impl Kernel {
    /// The distance from which the weight is zero.
    fn radius(self) -> f64 {
        match self {
            Self::Triangle => 1.0,
            Self::Cubic(_) => 2.0,
        }
    }

    fn weight(self, distance: f64) -> f64 {
        match self {
            _ if distance >= self.radius() => 0.0,
            Self::Triangle => 1.0 - distance,
            Self::Cubic(slope) if distance <= 1.0 => {
                ((slope + 2.0) * distance - (slope + 3.0)) * distance.powi(2) + 1.0
            }
            Self::Cubic(slope) => slope * (distance - 1.0) * (distance - 2.0).powi(2),
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Resampling {
    pub kernel: Kernel,
    /// How much the kernel is widened, against aliasing. It is at least 1.
    pub widening: f64,
    /// Whether cells beyond an edge are left out. Otherwise they repeat the one at the edge.
    pub excludes_outside: bool,
}

impl Resampling {
    /// The weights with which `position` mixes an axis of `length` cells. They add up to 1.
    fn weights(self, position: f64, length: usize) -> Vec<f32> {
        let reach = self.kernel.radius() * self.widening;
        let mut weights = vec![0.0; length];
        for cell in (position - reach).ceil() as i64..=(position + reach).floor() as i64 {
            let inside = cell.clamp(0, length as i64 - 1);
            if cell == inside || !self.excludes_outside {
                weights[inside as usize] += self.kernel.weight((cell as f64 - position).abs() / self.widening);
            }
        }
        let total: f64 = weights.iter().sum();
        weights.iter().map(|weight| (weight / total) as f32).collect()
    }
}

impl Emitter<'_> {
    /// Resizes `axis` of floats to `length`, reading each output index around the position that `source` gives.
    pub fn resample_axis(
        &mut self,
        x: ValueId,
        axis: usize,
        length: usize,
        resampling: Resampling,
        source: impl Fn(usize) -> f64,
    ) -> Lowered {
        let mut shape = self.shape(x);
        let input = shape[axis];
        // The widening bounds the cells that each position visits.
        let visited = length as f64 * resampling.widening.max(input as f64);
        if shape.contains(&0) || length == 0 || visited > MAX_WEIGHTS as f64 {
            return Err(Fault::unsupported(format!("an axis of {input} positions cannot be resampled to {length}")));
        }
        let weights: Vec<_> = (0..length).flat_map(|index| resampling.weights(source(index), input)).collect();
        let weights = self.constant(Tensor::new([1, length, input], weights))?;
        let columns = self.reshape(x, &[shape[..axis].iter().product(), input, shape[axis + 1..].iter().product()])?;
        let mixed = self.add(Op::MatMul, &[weights, columns])?;
        shape[axis] = length;
        self.reshape(mixed, &shape)
    }
}
