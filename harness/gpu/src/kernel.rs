//! A kernel: WGSL files behind a generated prelude of constants and buffers.

mod access;
mod builder;
pub mod fragments;
mod table;
mod unroll;

use std::ops::Range;

use icbench_engine::EngineError;
use icbench_graph::ValueId;

pub use self::access::{Access, Format};
pub use self::builder::{Builder, literal};
pub use self::table::Table;
use crate::device::{Dispatch, Gpu, Shader};

/// The workgroup size of kernels that are not tuned.
pub const THREADS: usize = 128;

/// The threads that upload beside a kernel: enough to fill the bus, and too few to slow a large GPU.
const UPLOAD_THREADS: usize = 4096;

#[derive(Clone)]
pub struct Kernel {
    pub shader: Shader,
    /// What each of the shader's buffers is bound to.
    pub operands: Vec<Operand>,
    /// Where the batch can be sliced, if the workgroups go through the images in order.
    pub granularity: Option<Granularity>,
    grid: [u32; 3],
    builder: Builder,
}

/// How workgroups go through the images: each takes `per_group` of a list in which each image has `per_image` items.
#[derive(Debug, Clone, Copy)]
pub struct Granularity {
    per_image: usize,
    per_group: usize,
    /// The neighbouring workgroups that take the same items.
    across: usize,
}

impl Granularity {
    pub fn of(per_image: usize, per_group: usize) -> Self {
        Self { per_image, per_group, across: 1 }
    }

    pub fn repeated(self, across: usize) -> Self {
        Self { across, ..self }
    }

    /// The first and the last may also have items of other images.
    fn groups(self, images: Range<usize>) -> Range<usize> {
        let start = images.start * self.per_image / self.per_group;
        let end = (images.end * self.per_image).div_ceil(self.per_group);
        start * self.across..end * self.across
    }
}

#[derive(Clone)]
pub enum Operand {
    Value(ValueId),
    Table(Table),
    /// Zeroed memory of the kernel's own.
    Scratch {
        words: usize,
    },
    /// A buffer that is named when the kernel is bound.
    Given,
}

impl Operand {
    fn is_value_of(&self, view: &View) -> bool {
        matches!((self, &view.operand), (Self::Value(own), Self::Value(other)) if own == other)
    }
}

/// A tensor as a kernel sees it.
#[derive(Clone)]
pub struct View {
    pub operand: Operand,
    pub format: Format,
    /// In elements of the format.
    pub length: usize,
}

impl View {
    pub fn given(format: Format, length: usize) -> Self {
        Self { operand: Operand::Given, format, length }
    }

    pub fn bytes(&self) -> usize {
        self.length * self.format.size()
    }
}

impl From<Table> for View {
    fn from(table: Table) -> Self {
        Self { format: table.format, length: table.length, operand: Operand::Table(table) }
    }
}

impl Kernel {
    /// Binds the kernel, with `buffer_of` to say where each value lies.
    pub fn bind(
        &self,
        gpu: &Gpu,
        given: &[&wgpu::Buffer],
        mut buffer_of: impl FnMut(ValueId) -> Result<wgpu::Buffer, EngineError>,
    ) -> Result<Dispatch, EngineError> {
        let mut given = given.iter().copied();
        let buffer = |operand: &Operand| match operand {
            Operand::Value(id) => buffer_of(*id),
            Operand::Table(table) => table.buffer(gpu),
            Operand::Scratch { words } => gpu.storage(4 * *words as u64),
            Operand::Given => Ok(given.next().expect("a buffer for each given operand").clone()),
        };
        let buffers = self.operands.iter().map(buffer).collect::<Result<Vec<_>, _>>()?;
        self.bind_to(gpu, buffers.iter().map(wgpu::Buffer::as_entire_buffer_binding))
    }

    pub fn bind_to<'a>(
        &self,
        gpu: &Gpu,
        buffers: impl IntoIterator<Item = wgpu::BufferBinding<'a>>,
    ) -> Result<Dispatch, EngineError> {
        Dispatch::new(gpu, &self.shader, self.grid, buffers)
    }

    pub fn with_granularity(self, granularity: Granularity) -> Self {
        Self { granularity: Some(granularity), ..self }
    }

    /// The kernel for the workgroups of `images`. If it [can](Self::can_upload), it also copies the 16-byte vectors
    /// `upload` to `input`, from the pinned memory that is bound as given.
    pub fn for_images(&self, images: Range<usize>, input: &View, upload: Range<usize>) -> Self {
        let groups = self.granularity.expect("a kernel with a granularity").groups(images);
        let builder = self.builder.clone();
        if !self.can_upload(input) {
            return builder.line("fn upload(thread: u32, threads: u32, range: vec2u) {}").for_slice(groups, 0, upload);
        }
        let upload_groups = upload.len().min(UPLOAD_THREADS).div_ceil(builder.counts["THREADS"]);
        let words = View { format: Format::I32, length: input.bytes().div_ceil(4), ..input.clone() };
        let builder = builder.read("host", View::given(Format::I32, words.length), Access::Quad);
        let builder = match self.binding_of(input) {
            Some(binding) => builder.also_write("device", binding),
            None => builder.write("device", words, Access::Quad),
        };
        builder.files(["lib/upload"]).for_slice(groups, upload_groups, upload)
    }

    /// A buffer that is written can be bound only once, and only bytes are read as the words that the upload writes.
    pub fn can_upload(&self, input: &View) -> bool {
        let bindings = self.operands.iter().filter(|operand| operand.is_value_of(input)).count();
        bindings == 0 || (bindings == 1 && input.format.size() == 1)
    }

    fn binding_of(&self, view: &View) -> Option<usize> {
        self.operands.iter().position(|operand| operand.is_value_of(view))
    }

    pub fn tables(&self) -> impl Iterator<Item = &Table> {
        self.operands.iter().filter_map(|operand| if let Operand::Table(table) = operand { Some(table) } else { None })
    }

    /// The values that it uses, and whether it writes each.
    pub fn values(&self) -> impl Iterator<Item = (ValueId, bool)> {
        self.operands.iter().zip(&self.shader.writes).filter_map(|(operand, &writes)| match operand {
            Operand::Value(id) => Some((*id, writes)),
            _ => None,
        })
    }
}
