//! Which instruction set runs, and its table of compiled kernels.

use std::sync::OnceLock;

use icbench_engine::EngineError;

use crate::kernels::depthwise::Slide;
use crate::kernels::elementwise::{Activate, Affine, Arithmetic};
use crate::kernels::gemm::{Product, Tile};
use crate::kernels::movement::{CopyRows, Move, Panels, Transpose, TransposedPanels};
use crate::kernels::operand::{Convert, RowSums};
use crate::kernels::peak::{MultiplyAdds, Read};
use crate::kernels::planar::{Pick, Plane, PlaneWindow, RowMeans};
use crate::kernels::reduce::{
    ColumnMeans, Moments, Normalize, NormalizeColumns, NormalizeRows, Softmax, SoftmaxColumns, UnitColumns,
};
use crate::kernels::requantize::{QuantizedArithmetic, Requantize};
use crate::kernels::window::{AnyWindow, Sweep, fold};
use crate::kernels::winograd::{InputTransform, OutputTransform, TileInput, TileOutput};
use crate::simd::{self, Dot, Entry, Simd};

/// The variable that forces an instruction set.
pub const VARIABLE: &str = "ICBENCH_ISA";

/// One register tile of the matrix product.
pub struct TileKernel {
    pub rows: usize,
    pub entry: Entry<Product>,
}

/// The tiles of one kind of product.
pub struct Tiles {
    /// For each width from one vector up, from the tallest tile down to one row.
    kernels: Vec<Vec<TileKernel>>,
    /// The widths worth trying, in vectors, the usual best first.
    pub widths: &'static [usize],
}

impl Tiles {
    pub fn widest(&self) -> usize {
        self.kernels.len()
    }

    pub fn of_width(&self, vectors: usize) -> &[TileKernel] {
        &self.kernels[vectors - 1]
    }
}

/// The integer product.
pub struct IntegerKernels {
    pub dot: Dot,
    pub tiles: Tiles,
    pub row_sums: Entry<RowSums>,
}

pub struct SlideKernel {
    pub size: usize,
    pub stride: usize,
    pub pixels: usize,
    pub entry: Entry<Sweep>,
}

/// Winograd's transforms for tiles of one size.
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
pub struct Isa {
    pub name: &'static str,
    pub lanes: usize,
    /// Whether a multiply-add rounds once.
    pub fused: bool,
    pub tiles: Tiles,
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
    pub requantize: Entry<Requantize>,
    pub quantized_arithmetic: Entry<QuantizedArithmetic>,
    pub multiply_adds: Entry<MultiplyAdds>,
    pub read: Entry<Read>,
}

macro_rules! tiles {
    ($simd:ident, $integer:ident, $widths:expr, $($vectors:literal: [$($rows:literal)*]),*) => {
        Tiles {
            kernels: vec![$(vec![$(
                TileKernel { rows: $rows, entry: $simd.entry::<Tile<$rows, $vectors, $integer>>() },
            )*]),*],
            widths: &$widths,
        }
    };
}

/// For sixteen registers: at most twelve sums, beside the weights and a broadcast.
fn small_tiles<const INTEGER: bool>(simd: impl Simd) -> Tiles {
    tiles!(simd, INTEGER, [2, 3], 1: [8 4 1], 2: [6 5 4 1], 3: [4 3 1])
}

/// For thirty-two registers. More than eight rows would run out of registers for addresses.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
fn large_tiles<const INTEGER: bool>(simd: impl Simd) -> Tiles {
    tiles!(simd, INTEGER, [4, 3, 2], 1: [8 4 1], 2: [8 7 4 1], 3: [8 7 4 1], 4: [6 5 4 1])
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
            requantize: simd.entry::<Requantize>(),
            quantized_arithmetic: simd.entry::<QuantizedArithmetic>(),
            multiply_adds: simd.entry::<MultiplyAdds>(),
            read: simd.entry::<Read>(),
        }
    }

    /// Every instruction set that this CPU has, the best last.
    pub fn available() -> &'static [Self] {
        static ALL: OnceLock<Vec<Isa>> = OnceLock::new();
        ALL.get_or_init(Self::detect)
    }

    fn detect() -> Vec<Self> {
        let portable = simd::portable::Portable;
        #[allow(unused_mut, reason = "other architectures have only the portable set")]
        let mut all =
            vec![Self::new("portable", portable, small_tiles::<false>(portable), small_tiles::<true>(portable))];
        #[cfg(target_arch = "x86_64")]
        {
            use simd::{avx2::Avx2, avx512::Avx512};
            if let Some(simd) = Avx2::detect() {
                all.push(Self::new("avx2", simd, small_tiles::<false>(simd), small_tiles::<true>(simd)));
            }
            all.extend(Self::large(["avx512", "avx512-vnni"], Avx512::<false>::detect(), Avx512::<true>::detect()));
        }
        #[cfg(target_arch = "aarch64")]
        {
            use simd::neon::Neon;
            all.extend(Self::large(["neon", "neon-dot"], Neon::<false>::detect(), Neon::<true>::detect()));
        }
        all
    }

    /// A set with thirty-two registers, without and then with its four-byte dot product.
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    fn large(names: [&'static str; 2], base: Option<impl Simd>, dot: Option<impl Simd>) -> Vec<Self> {
        let Some(base) = base else { return Vec::new() };
        let plain = |name| Self::new(name, base, large_tiles::<false>(base), large_tiles::<true>(base));
        let quads = dot.map(|dot| IntegerKernels::new(dot, large_tiles::<true>(dot)));
        let with_dot = quads.map(|quads| Self { quads: Some(quads), ..plain(names[1]) });
        [plain(names[0])].into_iter().chain(with_dot).collect()
    }

    /// The set of that name, in any letter case; the best if the name is blank.
    pub fn named(name: &str) -> Result<&'static Self, EngineError> {
        let wanted = |isa: &&Self| name.trim().is_empty() || isa.name.eq_ignore_ascii_case(name.trim());
        Self::available().iter().rfind(wanted).ok_or_else(|| {
            let names: Vec<_> = Self::available().iter().map(|isa| isa.name).collect();
            EngineError::Unsupported(format!("{VARIABLE} is {name:?}, but this CPU offers only {}", names.join(", ")))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_is_found_in_any_letter_case_and_junk_is_refused_with_the_choices() {
        assert_eq!(Isa::named(" Portable").unwrap().name, "portable");
        assert_eq!(Isa::named("").unwrap().name, Isa::available().last().unwrap().name);
        let refusal = Isa::named("sse9").err().unwrap().to_string();
        assert!(refusal.contains("ICBENCH_ISA is \"sse9\"") && refusal.contains("portable"), "{refusal}");
    }
}
