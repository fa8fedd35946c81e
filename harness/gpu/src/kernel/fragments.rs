//! What the kernels on cooperative matrices share. `matrices/fragments.wgsl` says what each thread holds of a matrix.

use std::array::from_fn;

use icbench_engine::EngineError;

use super::{Access, Builder, Format, Table, View};
use crate::context::Context;
use crate::device::{Capabilities, Gpu, MATRIX_SIDE, MATRIX_SUBGROUP, MatrixUnit, Timeline};

pub const SIDE: usize = MATRIX_SIDE as usize;
pub const SUBGROUP: usize = MATRIX_SUBGROUP as usize;

/// The depth of a step: an octet for each of a line's four threads.
pub const STEP: usize = 2 * SIDE;

/// Brings in fragments and their products. The kernel must define `WIDTH`.
pub fn with_fragments(builder: Builder, caps: &Capabilities) -> Builder {
    let builder = builder.enable("f16").files(["matrices/fragments"]);
    match caps.matrices {
        Some(MatrixUnit::Emulated) => builder.files(["matrices/emulated"]),
        _ => builder.enable("wgpu_cooperative_matrix").files(["matrices/native"]),
    }
}

/// How the subgroups that split a sum add up their pieces, in `matrices/fold.wgsl`.
pub struct Fold {
    pieces: usize,
    /// The quads of a piece.
    width: usize,
    sharers: usize,
    threads: usize,
    /// The pieces of each thread that go through workgroup memory at once.
    at_once: usize,
    /// The workgroup memory that emulated matrices take.
    reserved_bytes: usize,
}

impl Fold {
    pub fn new(ctx: &Context, pieces: usize, width: usize, sharers: usize, threads: usize) -> Self {
        let reserved_bytes = if ctx.caps.matrices == Some(MatrixUnit::Emulated) { 32 * threads } else { 0 };
        let at_once = ctx.folded_at_once(pieces, 16 * width * threads, reserved_bytes);
        Self { pieces, width, sharers, threads, at_once, reserved_bytes }
    }

    fn shared_octets(&self, earlier_octets: usize) -> usize {
        earlier_octets.max(if self.sharers > 1 { self.at_once * self.width * self.threads } else { 1 })
    }

    /// For a kernel that has used `earlier_octets` of `tiles` before it folds.
    pub fn shared_bytes(&self, earlier_octets: usize) -> usize {
        16 * self.shared_octets(earlier_octets) + self.reserved_bytes
    }

    /// Brings in `tiles`, `pieces` and `fold_and_emit`.
    pub fn describe(&self, builder: Builder, earlier_octets: usize) -> Builder {
        let folded = if self.sharers > 1 { self.pieces } else { 0 };
        builder
            .counts([("PIECES", self.pieces), ("WHOLE_PIECES", self.pieces - folded), ("WIDTH", self.width)])
            .counts([("SHARERS", self.sharers), ("FOLD", self.at_once), ("FOLD_ROUNDS", folded / self.at_once)])
            .counts([("SHARED_SIZE", self.shared_octets(earlier_octets))])
            .constant("REUSES_TILES", earlier_octets > 0)
            .files(["matrices/fold"])
    }
}

/// A thread's element of a left operand or of sums, as its row and column.
fn place(index: usize) -> [usize; 2] {
    let thread = index / 8;
    let element = index % 8;
    [thread / 4 + element / 2 % 2 * 8, thread % 4 * 2 + element % 2 + element / 4 * 8]
}

/// As [`place`], for a right operand.
fn right_place(index: usize) -> [usize; 2] {
    let thread = index / 8;
    let element = index % 8;
    [thread % 4 * 2 + element % 2 + element / 2 % 2 * 8, thread / 4 + element / 4 * 8]
}

/// Whether the device lays fragments out as the kernels take them, which Vulkan leaves to each driver.
pub fn have_known_layout(gpu: &Gpu) -> Result<bool, EngineError> {
    // Small whole numbers without a pattern, whose products and sums are exact.
    let cell = |matrix: usize, [row, column]: [usize; 2]| {
        let number = (matrix * SIDE + row) * SIDE + column;
        (number * number * number % 1009 % 31) as f32
    };
    let lefts: [f32; SIDE * SIDE] = from_fn(|index| cell(0, place(index)));
    let rights: [f32; SIDE * SIDE] = from_fn(|index| cell(1, right_place(index)));
    let addends: [f32; SIDE * SIDE] = from_fn(|index| cell(2, place(index)));
    let expected: [f32; SIDE * SIDE] = from_fn(|index| {
        let [row, column] = place(index);
        addends[index] + (0..SIDE).map(|k| cell(0, [row, k]) * cell(1, [k, column])).sum::<f32>()
    });
    let kernel = with_fragments(Builder::new(Format::F32), &gpu.caps)
        .read("lefts", Table::floats(&lefts), Access::Quad)
        .read("rights", Table::floats(&rights), Access::Quad)
        .read("addends", Table::floats(&addends), Access::Quad)
        .write("y", View::given(Format::F32, expected.len()), Access::Quad)
        .counts([("WIDTH", 1)])
        .files(["matrices/probe"])
        .for_groups(1, SUBGROUP);
    let output = gpu.storage(size_of_val(&expected) as u64)?;
    let dispatch = kernel.bind(gpu, &[&output], |_| unreachable!("the kernel has no value of a graph"))?;
    let mut encoder = gpu.encoder();
    Timeline::untimed().record(&mut encoder, 0, &[&[dispatch]]);
    gpu.run(encoder)?;
    let mut actual = [0.0; SIDE * SIDE];
    gpu.download(&output, bytemuck::cast_slice_mut(&mut actual))?;
    Ok(actual == expected)
}
