//! Where tensors live. A plan refers to memory by region and offset, so that every stream can run it on its own.

use std::alloc::{self, Layout};
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

use bytemuck::Pod;
use icbench_engine::EngineError;
use icbench_graph::Tensor;

/// A cache line, and the widest vector.
pub const ALIGNMENT: usize = 64;

/// Large buffers ask for pages of this size, which spare the address cache and spread evenly over the data caches.
const HUGE_PAGE: usize = 2 << 20;

/// Zeroed, aligned bytes.
pub struct Buffer {
    data: NonNull<u8>,
    len: usize,
    allocation: (NonNull<u8>, Layout),
}

// SAFETY: a buffer owns its bytes, as a `Box<[u8]>` does.
unsafe impl Send for Buffer {}
// SAFETY: as above. Writes through `as_ptr` are their writers' responsibility.
unsafe impl Sync for Buffer {}

impl Buffer {
    pub fn new(len: usize) -> Result<Self, EngineError> {
        let refused = || EngineError::Memory(format!("there is not enough memory for a buffer of {len} bytes"));
        let alignment = if len >= HUGE_PAGE / 2 { HUGE_PAGE } else { ALIGNMENT };
        let size = len.checked_next_multiple_of(alignment).ok_or_else(refused)?;
        // Aligned by hand: the allocator then hands out untouched zero pages, instead of writing zeros.
        let layout = Layout::array::<u8>(size.saturating_add(alignment)).map_err(|_| refused())?;
        // SAFETY: the layout is not empty.
        let start = NonNull::new(unsafe { alloc::alloc_zeroed(layout) }).ok_or_else(refused)?;
        // SAFETY: the offset is below `alignment`, which was added to the size.
        let data = unsafe { start.add(start.align_offset(alignment)) };
        #[cfg(target_os = "linux")]
        if alignment == HUGE_PAGE {
            // SAFETY: the range lies within the allocation. It is only advice, so a refusal does not matter.
            unsafe { libc::madvise(data.as_ptr().cast(), size, libc::MADV_HUGEPAGE) };
        }
        Ok(Self { data, len, allocation: (start, layout) })
    }

    pub fn as_ptr(&self) -> *mut u8 {
        self.data.as_ptr()
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The bytes with the padding around them.
    pub fn allocation(&self) -> *mut [u8] {
        std::ptr::slice_from_raw_parts_mut(self.allocation.0.as_ptr(), self.allocation.1.size())
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the buffer owns `len` initialised bytes.
        unsafe { std::slice::from_raw_parts(self.as_ptr(), self.len) }
    }

    pub fn values_mut<T: Pod>(&mut self) -> &mut [T] {
        // SAFETY: the buffer owns `len` initialised bytes, and is borrowed mutably.
        bytemuck::cast_slice_mut(unsafe { std::slice::from_raw_parts_mut(self.as_ptr(), self.len) })
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: this is the allocation and layout of `new`.
        unsafe { alloc::dealloc(self.allocation.0.as_ptr(), self.allocation.1) }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Region {
    /// Tensors between groups of layers.
    Arena,
    /// Tensors inside a group that several threads share.
    Spill,
    /// The running thread's own memory.
    #[default]
    Scratch,
    Constants,
    /// An input, output or probe, in that order.
    Port(usize),
}

/// Rows of elements in a region. It can only be narrowed, so it stays within what was set aside for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Matrix {
    region: Region,
    offset: usize,
    rows: usize,
    columns: usize,
    stride: usize,
    size: usize,
}

impl Matrix {
    /// One row of `count` elements of `size` bytes, at a byte offset.
    pub fn new(region: Region, offset: usize, count: usize, size: usize) -> Self {
        Self { region, offset, rows: 1, columns: count, stride: count, size }
    }

    /// Its region, and the byte at which it starts there.
    pub fn position(self) -> (Region, usize) {
        (self.region, self.offset)
    }

    pub fn height(self) -> usize {
        self.rows
    }

    pub fn width(self) -> usize {
        self.columns
    }

    /// Elements between rows.
    pub fn stride(self) -> usize {
        self.stride
    }

    /// Bytes per element.
    pub fn size(self) -> usize {
        self.size
    }

    pub fn count(self) -> usize {
        self.rows * self.columns
    }

    pub fn bytes(self) -> usize {
        self.count() * self.size
    }

    pub fn is_dense(self) -> bool {
        self.rows == 1 || self.stride == self.columns
    }

    /// The same dense elements in rows of `columns`.
    #[inline]
    pub fn in_rows_of(self, columns: usize) -> Self {
        assert!(self.is_dense() && self.count().is_multiple_of(columns), "{self:?} has no rows of {columns}");
        Self { rows: self.count() / columns, columns, stride: columns, ..self }
    }

    #[inline]
    pub fn rows(self, rows: Range<usize>) -> Self {
        assert!(rows.start < rows.end && rows.end <= self.rows, "{self:?} has no rows {rows:?}");
        Self { offset: self.offset + rows.start * self.stride * self.size, rows: rows.len(), ..self }
    }

    #[inline]
    pub fn row(self, row: usize) -> Self {
        self.rows(row..row + 1)
    }

    #[inline]
    pub fn columns(self, columns: Range<usize>) -> Self {
        assert!(columns.start < columns.end && columns.end <= self.columns, "{self:?} has no columns {columns:?}");
        Self { offset: self.offset + columns.start * self.size, columns: columns.len(), ..self }
    }

    /// The elements from the start of `origin`, which lies earlier in the same region, to the start of this.
    pub fn distance_from(self, origin: Self) -> usize {
        assert!(self.region == origin.region && self.offset >= origin.offset, "{origin:?} is not before {self:?}");
        (self.offset - origin.offset) / self.size
    }
}

/// Sets aside consecutive parts of a region, and knows how large the region must be.
#[derive(Default)]
pub struct Bump {
    region: Region,
    used: usize,
    peak: usize,
}

impl Bump {
    pub fn new(region: Region) -> Self {
        Self { region, used: 0, peak: 0 }
    }

    pub fn take(&mut self, rows: usize, columns: usize, size: usize) -> Matrix {
        let matrix = Matrix::new(self.region, self.used, rows * columns, size).in_rows_of(columns);
        self.used += (rows * columns * size).next_multiple_of(ALIGNMENT);
        self.peak = self.peak.max(self.used);
        matrix
    }

    /// Marks a point to which [`Bump::release`] gives everything back.
    pub fn mark(&self) -> usize {
        self.used
    }

    pub fn release(&mut self, mark: usize) {
        self.used = mark;
    }

    pub fn peak(&self) -> usize {
        self.peak
    }
}

/// The constants of a plan, and the sizes of the other regions that all of its steps share.
pub struct Regions {
    pub constants: Buffer,
    pub arena: usize,
    /// The bytes of each input, output and probe.
    pub ports: Vec<usize>,
    /// How many of the ports are inputs.
    pub inputs: usize,
}

/// The regions as one thread of one stream sees them.
pub struct Memory<'a> {
    regions: &'a Regions,
    /// The arena, the spill and the scratch.
    own: [&'a Buffer; 3],
    /// For the whole batch, of which the steps see one `part`.
    ports: &'a [Buffer],
    part: usize,
}

impl<'a> Memory<'a> {
    /// # Safety
    /// It goes only to calls that [`crate::check`] has passed for these regions and sizes. While one runs, only other
    /// tasks of its step, each with another scratch, touch them.
    pub unsafe fn new(regions: &'a Regions, own: [&'a Buffer; 3], ports: &'a [Buffer], part: usize) -> Self {
        Self { regions, own, ports, part }
    }

    pub fn buffers(&self) -> impl Iterator<Item = &Buffer> {
        self.own.into_iter().chain([&self.regions.constants]).chain(self.ports)
    }

    #[inline]
    pub fn address(&self, region: Region, offset: usize) -> *mut u8 {
        let base = match region {
            Region::Arena => self.own[0].as_ptr(),
            Region::Spill => self.own[1].as_ptr(),
            Region::Scratch => self.own[2].as_ptr(),
            Region::Constants => self.regions.constants.as_ptr(),
            Region::Port(index) => self.ports[index].as_ptr().wrapping_add(self.part * self.regions.ports[index]),
        };
        base.wrapping_add(offset)
    }

    /// The first element of `matrix`.
    #[inline]
    pub fn at<T>(&self, matrix: Matrix) -> *mut T {
        self.address(matrix.region, matrix.offset).cast()
    }

    /// The bytes of a dense matrix, as elements of `T`.
    #[inline]
    pub fn span<T>(&self, matrix: Matrix) -> *mut [T] {
        assert!(matrix.is_dense());
        std::ptr::slice_from_raw_parts_mut(self.at(matrix), matrix.bytes() / size_of::<T>())
    }
}

type Filler = Box<dyn FnOnce(&mut [u8])>;

/// Gathers a model's constants into one buffer in the order of use, so that prefetching runs on from layer to layer.
pub struct Constants {
    space: Bump,
    fillers: Vec<(Matrix, Filler)>,
}

impl Default for Constants {
    fn default() -> Self {
        Self { space: Bump::new(Region::Constants), fillers: Vec::new() }
    }
}

impl Constants {
    /// Sets aside zeros, which `fill` overwrites once the buffer exists.
    pub fn add<T: Pod>(&mut self, rows: usize, columns: usize, fill: impl FnOnce(&mut [T]) + 'static) -> Matrix {
        let matrix = self.space.take(rows, columns, size_of::<T>());
        self.fillers.push((matrix, Box::new(|bytes| fill(bytemuck::cast_slice_mut(bytes)))));
        matrix
    }

    pub fn add_tensor(&mut self, tensor: Arc<Tensor>) -> Matrix {
        let matrix = self.space.take(1, tensor.ty().count().max(1), tensor.ty().dtype().size());
        let fill = move |to: &mut [u8]| to[..tensor.bytes().len()].copy_from_slice(tensor.bytes());
        self.fillers.push((matrix, Box::new(fill)));
        matrix
    }

    pub fn finish(self) -> Result<Buffer, EngineError> {
        let mut buffer = Buffer::new(self.space.peak())?;
        for (matrix, fill) in self.fillers {
            fill(&mut buffer.values_mut()[matrix.offset..][..matrix.bytes()]);
        }
        Ok(buffer)
    }
}
