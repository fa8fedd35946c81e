//! Convolution and pooling.
//!
//! In NHWC a [`Layer`] computes any rectangle of output rows and channels from the input rows under it, which lets a
//! chain of them run depth first. NCHW layers, in [`planar`], work a plane at a time.

mod dense;
mod dynamic;
mod integer;
mod multiply;
mod operands;
pub mod planar;
mod quantized;
mod small_product;
mod sweep;
mod unfold;
mod winograd;

use std::ops::Range;

use icbench_graph::{Activation, DType, Dims, Graph, Layout, Node, Op, Window};

pub use self::dense::with_wider_groups;
pub use self::dynamic::{DynamicDense, Places, Scales};
pub use self::multiply::{Multiply, Pass, Tiling};
pub use self::operands::{BF16_SIZE, narrow, narrow_space, pack_panels, pack_rows, pack_transposed, panel_space};
pub use self::quantized::{Rescale, Widen, unsigned};
pub use self::small_product::{Operands, SmallProduct};
pub use self::winograd::Winograd;
use crate::isa::{Isa, Tiles};
use crate::kernels::elementwise::Activate;
use crate::memory::{Constants, Matrix, Memory};
use crate::program::Task;

/// Bounds that leave every value alone.
pub const UNBOUNDED: (f32, f32) = (f32::NEG_INFINITY, f32::INFINITY);

#[derive(Debug, Clone, Copy)]
pub struct Geometry {
    pub input: Dims,
    pub output: Dims,
    pub window: Window,
}

impl Geometry {
    /// The geometry and layout of a convolution or pool.
    pub fn of(graph: &Graph, node: &Node) -> Option<(Self, Layout)> {
        let (window, layout) = match &node.op {
            Op::Conv(conv) => (conv.window, conv.layout),
            Op::Pool(pool) => (pool.window, pool.layout),
            _ => return None,
        };
        let (input, output) =
            (layout.dims(&graph.ty(node.inputs[0]).shape)?, layout.dims(&graph.ty(node.output).shape)?);
        // A single pixel is the same bytes in both layouts.
        let single = input.h * input.w * output.h * output.w == 1;
        Some((Self { input, output, window }, if single { Layout::Nhwc } else { layout }))
    }

    pub fn is_padded(&self) -> bool {
        self.window.pad_before != [0, 0] || self.window.pad_after != [0, 0]
    }

    /// Whether each output pixel depends on the same input pixel alone.
    pub fn is_pointwise(&self) -> bool {
        self.window.size == [1, 1] && self.window.stride == [1, 1] && !self.is_padded()
    }

    /// The rows of the padded input under some output rows.
    pub fn padded_rows(&self, rows: &Range<usize>) -> Range<usize> {
        let stride = self.window.stride[0];
        rows.start * stride..(rows.end - 1) * stride + self.window.span(0)
    }

    /// The real input rows under some output rows. There may be none.
    pub fn input_rows(&self, rows: &Range<usize>) -> Range<usize> {
        let real = |row: usize| row.saturating_sub(self.window.pad_before[0]).min(self.input.h);
        let padded = self.padded_rows(rows);
        real(padded.start)..real(padded.end)
    }

    /// The shapes, as the tuning file and the profile name them.
    pub fn describe(&self) -> String {
        let (Self { input, output, .. }, Window { size, stride, dilation, .. }) = (self, self.window);
        let dilated = if dilation == [1, 1] { String::new() } else { format!(" d{}x{}", dilation[0], dilation[1]) };
        format!(
            "{}x{}/{}x{}{dilated} {}x{}x{}x{}>{}x{}x{}",
            size[0], size[1], stride[0], stride[1], input.n, input.h, input.w, input.c, output.h, output.w, output.c
        )
    }
}

/// What the planner needs to know of a layer.
#[derive(Debug, Clone)]
pub struct Traits {
    /// A short name for its kind and element type.
    pub kind: &'static str,
    pub geometry: Geometry,
    /// Whether each output channel depends on the same input channel alone.
    pub channelwise: bool,
    /// A piece's channels start at a multiple of this.
    pub channel_step: usize,
    /// The output rows that it computes together. A piece with fewer takes as long.
    pub row_step: usize,
    /// Bytes per output element.
    pub out_size: usize,
    pub weight_bytes: usize,
}

impl Traits {
    /// Of a channelwise layer that has no weights and writes four bytes an element.
    pub fn weightless(kind: &'static str, geometry: Geometry, channel_step: usize) -> Self {
        Self { kind, geometry, channelwise: true, channel_step, row_step: 1, out_size: 4, weight_bytes: 0 }
    }
}

/// Some rows of an image, in runs of consecutive rows that each lie together. Each matrix has a row per pixel.
pub struct Rows {
    pub width: usize,
    /// Begins at or before every run.
    pub origin: Matrix,
    pub runs: Vec<(Range<usize>, Matrix)>,
}

impl Rows {
    /// Adds a run that begins at row `slot` of the origin, and returns its place.
    pub fn place(&mut self, rows: Range<usize>, slot: usize) -> Matrix {
        let place = self.origin.rows(slot * self.width..(slot + rows.len()) * self.width);
        self.runs.push((rows, place));
        place
    }

    /// Rows of one run.
    pub fn get(&self, rows: Range<usize>) -> Matrix {
        let run = self.runs.iter().find(|(run, _)| run.start <= rows.start && rows.end <= run.end);
        let (run, pixels) = run.expect("the schedule has computed the rows that a layer reads");
        pixels.rows((rows.start - run.start) * self.width..(rows.end - run.start) * self.width)
    }
}

/// A rectangle of one image's output.
pub struct Piece<'a> {
    pub rows: Range<usize>,
    pub channels: Range<usize>,
    /// The piece's own channels for a channelwise layer, else all.
    pub input: &'a Rows,
    /// A row per pixel of the piece, as is the residual.
    pub output: Matrix,
    pub residual: Option<Matrix>,
    pub tiling: Tiling,
}

pub trait Layer {
    fn traits(&self) -> &Traits;

    /// Those of its matrix product, if it has one.
    fn tiles(&self) -> Option<&'static Tiles> {
        None
    }

    /// Adds the calls that compute `piece`.
    fn emit(&self, piece: &Piece, task: &mut Task);
}

/// Whether `node` runs as a sweep over its channels, rather than as a matrix product.
pub fn is_channelwise(graph: &Graph, node: &Node, geometry: &Geometry) -> bool {
    let Op::Conv(conv) = &node.op else { return true };
    let float = graph.ty(node.output).dtype() == DType::F32;
    let depthwise = conv.groups > 1 && conv.groups == geometry.input.c && conv.groups == geometry.output.c;
    depthwise && (float || conv.window.taps() <= quantized::MAX_EXACT_TAPS)
}

/// The layer for an NHWC convolution or float pool.
///
/// It writes `out_size` bytes an element. A float layer writes `f32` or bf16. A quantized one writes bytes, or the
/// `f32` steps from the zero point that a quantized depthwise layer reads.
pub fn build(
    isa: &'static Isa,
    graph: &Graph,
    node: &Node,
    geometry: Geometry,
    out_size: usize,
    constants: &mut Constants,
) -> Box<dyn Layer> {
    let elements = [node.inputs[0], node.output].map(|id| &graph.ty(id).element);
    match &node.op {
        Op::Conv(conv) if is_channelwise(graph, node, &geometry) => {
            Box::new(sweep::Sweeper::depthwise(isa, conv, geometry, elements, out_size, constants))
        }
        Op::Conv(conv) => {
            Box::new(dense::Dense::new(isa, &with_wider_groups(isa, conv), geometry, elements, out_size, constants))
        }
        Op::Pool(pool) => Box::new(sweep::Sweeper::pool(isa, pool, geometry, out_size)),
        other => unreachable!("{} is no layer", other.name()),
    }
}

/// Applies an activation in place.
pub fn activate(isa: &Isa, activation: Activation, matrix: Matrix, memory: &Memory) {
    let (out, stride) = (memory.at::<f32>(matrix), matrix.stride());
    let (rows, columns) = if matrix.is_dense() { (1, matrix.count()) } else { (matrix.height(), matrix.width()) };
    // SAFETY: the caller's checked footprint writes this matrix.
    unsafe { (isa.activate)(&Activate { activation, input: out, out, rows, columns, stride }) }
}
