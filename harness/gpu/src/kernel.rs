//! A kernel: WGSL files behind a generated prelude of constants and buffers.

mod access;
mod builder;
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

/// The fewest images that fill whole workgroups, and how many they fill.
#[derive(Debug, Clone, Copy)]
pub struct Granularity {
    pub images: usize,
    pub groups: usize,
}

impl Granularity {
    /// For workgroups that each take `per_group` of a list in which each image has `per_image` items.
    pub fn of(per_image: usize, per_group: usize) -> Self {
        let images = (1..per_group).find(|images| (images * per_image).is_multiple_of(per_group)).unwrap_or(per_group);
        Self { images, groups: images * per_image / per_group }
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

    /// The kernel for just `images`, whose ends are multiples of its granularity. Unless it reads `input`, it also
    /// copies the 16-byte vectors `upload` there, from the pinned memory that is bound as given.
    pub fn for_images(&self, images: Range<usize>, input: &View, upload: Range<usize>) -> Self {
        let granularity = self.granularity.expect("a kernel with a granularity");
        let groups = images.start / granularity.images * granularity.groups
            ..images.end / granularity.images * granularity.groups;
        if self.uses(input) {
            let builder = self.builder.clone().line("fn upload(thread: u32, threads: u32, range: vec2u) {}");
            return builder.for_slice(groups, 0, upload);
        }
        let upload_groups = upload.len().min(UPLOAD_THREADS).div_ceil(self.builder.counts["THREADS"]);
        let words = View { format: Format::I32, length: input.bytes().div_ceil(4), ..input.clone() };
        self.builder
            .clone()
            .read("host", View::given(Format::I32, words.length), Access::Quad)
            .write("device", words, Access::Quad)
            .files(["lib/upload"])
            .for_slice(groups, upload_groups, upload)
    }

    pub fn uses(&self, view: &View) -> bool {
        matches!(view.operand, Operand::Value(value) if self.values().any(|(id, _)| id == value))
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
