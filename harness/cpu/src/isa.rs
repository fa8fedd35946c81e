//! Which instruction set runs, and its table of compiled kernels.

mod detect;
mod tiles;

use icbench_engine::EngineError;

pub use self::tiles::{TileKernel, Tiles};
use crate::kernels::bf16::{Narrow, PairedPanels, TransposedPairedPanels};
use crate::kernels::depthwise::Slide;
use crate::kernels::dynamic::DynamicKernels;
use crate::kernels::elementwise::{Activate, Affine, Arithmetic};
use crate::kernels::gemm::operand;
use crate::kernels::movement::{CopyRows, Move, Panels, Transpose, TransposedPanels};
use crate::kernels::operand::{Convert, RowSums};
use crate::kernels::peak::Read;
use crate::kernels::planar::{Pick, Plane, PlaneWindow, RowMeans};
use crate::kernels::quantize::Quantize;
use crate::kernels::reduce::{
    ColumnMeans, Moments, Normalize, NormalizeColumns, NormalizeRows, Softmax, SoftmaxColumns, UnitColumns,
};
use crate::kernels::requantize::{QuantizedArithmetic, Requantize};
use crate::kernels::window::{AnyWindow, Sweep, fold};
use crate::kernels::winograd::{InputTransform, OutputTransform, TileInput, TileOutput};
use crate::simd::matrix_unit::MatrixUnit;
use crate::simd::{Dot, Entry, Simd};

/// The variable that forces an instruction set.
pub const VARIABLE: &str = "ICBENCH_ISA";

/// The integer product.
#[derive(Clone)]
pub struct IntegerKernels {
    pub dot: Dot,
    pub tiles: Tiles,
    pub row_sums: Entry<RowSums>,
}

/// The product of bf16, and what rounds its operands.
#[derive(Clone)]
pub struct Bf16Kernels {
    pub tiles: Tiles,
    pub narrow: Entry<Narrow>,
    pub panels: Entry<PairedPanels>,
    pub transposed_panels: Entry<TransposedPairedPanels>,
}

impl Bf16Kernels {
    /// # Safety
    /// The CPU has the bf16 operations of `simd`.
    unsafe fn new(simd: impl Simd, tiles: Tiles) -> Self {
        Self {
            tiles,
            narrow: simd.entry::<Narrow>(),
            panels: simd.entry::<PairedPanels>(),
            transposed_panels: simd.entry::<TransposedPairedPanels>(),
        }
    }
}

#[derive(Clone)]
pub struct SlideKernel {
    pub size: usize,
    pub stride: usize,
    pub pixels: usize,
    pub entry: Entry<Sweep>,
}

/// Winograd's transforms for tiles of one size.
#[derive(Clone)]
pub struct WinogradKernels {
    pub name: &'static str,
    /// The outputs along a tile's side.
    pub side: usize,
    pub input: Entry<TileInput>,
    pub output: Entry<TileOutput>,
}

impl WinogradKernels {
    fn new<const SIDE: usize>(name: &'static str, simd: impl Simd) -> Self {
        let input = simd.entry::<InputTransform<SIDE>>();
        Self { name, side: SIDE, input, output: simd.entry::<OutputTransform<SIDE>>() }
    }
}

/// The kernels of one instruction set that this CPU has.
#[derive(Clone)]
pub struct Isa {
    pub name: &'static str,
    pub lanes: usize,
    /// Whether a multiply-add rounds once.
    pub fused: bool,
    /// Of `f32`.
    pub tiles: Tiles,
    /// Only the form that [`Isa::in_bf16`] gives has these, and its plans multiply floats with them.
    pub bf16: Option<Bf16Kernels>,
    bf16_form: Option<Box<Isa>>,
    /// Multiplies `i16` pairs, which serves any quantization.
    pub pairs: IntegerKernels,
    /// Multiplies four bytes at a time, where the CPU can.
    pub quads: Option<IntegerKernels>,
    pub slides: Vec<SlideKernel>,
    /// Indexed by [`fold`].
    pub windows: [Entry<Sweep>; 4],
    /// Indexed by [`fold`].
    pub planes: [Entry<Plane>; 4],
    pub pick: Entry<Pick>,
    pub winograd: [WinogradKernels; 2],
    pub panels: Entry<Move>,
    pub transposed_panels: Entry<TransposedPanels>,
    pub copy_rows: Entry<Move>,
    pub transpose: Entry<Move>,
    pub column_means: Entry<ColumnMeans>,
    pub moments: Entry<Moments>,
    pub normalize_rows: Entry<Normalize>,
    pub normalize_columns: Entry<Normalize>,
    pub affine: Entry<Affine>,
    pub row_means: Entry<RowMeans>,
    pub activate: Entry<Activate>,
    pub arithmetic: Entry<Arithmetic>,
    pub softmax: Entry<Softmax>,
    pub softmax_columns: Entry<Softmax>,
    pub unit_columns: Entry<UnitColumns>,
    pub convert: Entry<Convert>,
    pub dynamic: DynamicKernels,
    pub requantize: Entry<Requantize>,
    pub quantize: Entry<Quantize>,
    pub quantized_arithmetic: Entry<QuantizedArithmetic>,
    pub read: Entry<Read>,
}

impl IntegerKernels {
    fn new<S: Simd>(simd: S, tiles: Tiles) -> Self {
        Self { dot: S::DOT, tiles, row_sums: simd.entry::<RowSums>() }
    }
}

impl Isa {
    fn new<S: Simd>(name: &'static str, simd: S, tiles: Tiles, pairs: Tiles) -> Self {
        macro_rules! slides {
            ($(($size:literal, $stride:literal): [$($pixels:literal)*]),*) => {
                vec![$($(SlideKernel {
                    size: $size,
                    stride: $stride,
                    pixels: $pixels,
                    entry: simd.entry::<Slide<$size, $stride, $pixels>>(),
                },)*)*]
            };
        }
        macro_rules! folds {
            ($kernel:ident) => {
                [
                    simd.entry::<$kernel<{ fold::WEIGHTED }>>(),
                    simd.entry::<$kernel<{ fold::MAX }>>(),
                    simd.entry::<$kernel<{ fold::MEAN }>>(),
                    simd.entry::<$kernel<{ fold::MEAN_SQUARE }>>(),
                ]
            };
        }
        Self {
            name,
            lanes: S::LANES,
            fused: S::FUSED,
            tiles,
            bf16: None,
            bf16_form: None,
            pairs: IntegerKernels::new(simd, pairs),
            quads: None,
            slides: slides!(
                (1, 1): [7], (3, 1): [8 7 5 4], (3, 2): [8 7 5 4], (5, 1): [7 4], (5, 2): [7 4],
                (7, 1): [7 4], (7, 2): [7], (9, 1): [7], (11, 1): [7]
            ),
            windows: folds!(AnyWindow),
            planes: folds!(PlaneWindow),
            pick: simd.entry::<Pick>(),
            winograd: [WinogradKernels::new::<2>("winograd2x2", simd), WinogradKernels::new::<4>("winograd4x4", simd)],
            panels: simd.entry::<Panels>(),
            transposed_panels: simd.entry::<TransposedPanels>(),
            copy_rows: simd.entry::<CopyRows>(),
            transpose: simd.entry::<Transpose>(),
            column_means: simd.entry::<ColumnMeans>(),
            moments: simd.entry::<Moments>(),
            normalize_rows: simd.entry::<NormalizeRows>(),
            normalize_columns: simd.entry::<NormalizeColumns>(),
            affine: simd.entry::<Affine>(),
            row_means: simd.entry::<RowMeans>(),
            activate: simd.entry::<Activate>(),
            arithmetic: simd.entry::<Arithmetic>(),
            softmax: simd.entry::<Softmax>(),
            softmax_columns: simd.entry::<SoftmaxColumns>(),
            unit_columns: simd.entry::<UnitColumns>(),
            convert: simd.entry::<Convert>(),
            dynamic: DynamicKernels::new(simd),
            requantize: simd.entry::<Requantize>(),
            quantize: simd.entry::<Quantize>(),
            quantized_arithmetic: simd.entry::<QuantizedArithmetic>(),
            read: simd.entry::<Read>(),
        }
    }

    /// This set under another name, with a form for bf16.
    fn with_bf16(&self, name: &'static str, kernels: Bf16Kernels) -> Self {
        let plain = Self { name, ..self.clone() };
        Self { bf16_form: Some(Box::new(Self { bf16: Some(kernels), ..plain.clone() })), ..plain }
    }

    /// This set under another name, with its products of bf16 and of bytes on a matrix unit.
    ///
    /// # Safety
    /// This process may use the unit, and the bf16 operations of `simd`.
    unsafe fn with_matrix_unit<S: Simd, U: MatrixUnit>(&self, name: &'static str, simd: S, bf16: Bf16Kernels) -> Self {
        assert!(S::DOT == Dot::MixedQuads && S::LANES == self.lanes);
        // SAFETY: passed on from the caller.
        let [bytes, tiles] = unsafe {
            [Tiles::on_unit::<S, U, { operand::INTEGER }>(simd), Tiles::on_unit::<S, U, { operand::BF16 }>(simd)]
        };
        Self { quads: Some(IntegerKernels::new(simd, bytes)), ..self.clone() }
            .with_bf16(name, Bf16Kernels { tiles, ..bf16 })
    }

    /// The form of this set that multiplies floats as bf16.
    pub fn in_bf16(&self) -> Result<&Self, EngineError> {
        self.bf16_form.as_deref().ok_or_else(|| {
            let cause = match Self::available().iter().any(|isa| isa.bf16_form.is_some()) {
                true => format!("{VARIABLE} holds this CPU to {}", self.name),
                false => "this CPU has neither".to_owned(),
            };
            EngineError::Unsupported(format!(
                "bf16 on the cpu back end needs AVX-512 bf16 or AMX, but {cause}: use f32"
            ))
        })
    }

    /// The quickest integer product.
    pub fn integer_tiles(&self) -> &Tiles {
        &self.quads.as_ref().unwrap_or(&self.pairs).tiles
    }

    /// The tiles that multiply floats.
    pub fn float_tiles(&self) -> &Tiles {
        self.bf16.as_ref().map_or(&self.tiles, |bf16| &bf16.tiles)
    }
}
