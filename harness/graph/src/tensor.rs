//! Element types, tensor types and tensors that hold data.

mod convert;

use std::fmt;

/// The most dimensions a tensor may have.
pub const MAX_RANK: usize = 6;

/// The most elements a tensor may have. Byte sizes below it cannot overflow.
const MAX_ELEMENTS: usize = 1 << (usize::BITS * 5 / 8 + 4);

/// How one element is stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum DType {
    F32,
    U8,
    I8,
    I32,
    I64,
}

impl DType {
    /// Bytes per element.
    pub fn size(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::F32 | Self::I32 => 4,
            Self::I64 => 8,
        }
    }

    /// The lowest and highest value of an integer type; those of `i64` for `f32`.
    pub fn integer_range(self) -> (i64, i64) {
        match self {
            Self::U8 => (0, 255),
            Self::I8 => (-128, 127),
            Self::I32 => (i32::MIN.into(), i32::MAX.into()),
            Self::I64 | Self::F32 => (i64::MIN, i64::MAX),
        }
    }

    /// The lowest and highest stored value of an 8-bit type.
    pub fn byte_range(self) -> Option<(i32, i32)> {
        match self {
            Self::U8 => Some((0, 255)),
            Self::I8 => Some((-128, 127)),
            _ => None,
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::F32 => "float32",
            Self::U8 => "uint8",
            Self::I8 => "int8",
            Self::I32 => "int32",
            Self::I64 => "int64",
        })
    }
}

/// `real = (stored - zero_point) * scale`, for the whole tensor (one entry each) or for each index of `axis`.
#[derive(Debug, Clone, PartialEq)]
pub struct Quantization {
    pub scales: Vec<f32>,
    pub zero_points: Vec<i32>,
    pub axis: usize,
}

impl Quantization {
    pub fn per_tensor(scale: f32, zero_point: i32) -> Self {
        Self { scales: vec![scale], zero_points: vec![zero_point], axis: 0 }
    }

    pub fn is_per_tensor(&self) -> bool {
        self.scales.len() == 1
    }

    /// The scale and zero point at `index` along the axis; any index serves for a per-tensor quantization.
    pub fn at(&self, index: usize) -> (f32, i32) {
        let index = if self.is_per_tensor() { 0 } else { index };
        (self.scales[index], self.zero_points[index])
    }
}

/// What the elements of a tensor are.
#[derive(Debug, Clone, PartialEq)]
pub struct Element {
    pub dtype: DType,
    pub quant: Option<Quantization>,
}

impl Element {
    pub fn quantized(dtype: DType, scale: f32, zero_point: i32) -> Self {
        Self { dtype, quant: Some(Quantization::per_tensor(scale, zero_point)) }
    }

    /// The scale and zero point of an 8-bit tensor that has just one of each.
    pub fn per_tensor(&self) -> Option<(f32, i32)> {
        self.dtype.byte_range()?;
        self.quant.as_ref().filter(|quant| quant.is_per_tensor()).map(|quant| quant.at(0))
    }
}

impl From<DType> for Element {
    fn from(dtype: DType) -> Self {
        Self { dtype, quant: None }
    }
}

/// The shape and elements of a dense, row-major tensor.
#[derive(Debug, Clone, PartialEq)]
pub struct TensorType {
    pub shape: Vec<usize>,
    pub element: Element,
}

impl TensorType {
    pub fn new(shape: impl Into<Vec<usize>>, element: impl Into<Element>) -> Self {
        Self { shape: shape.into(), element: element.into() }
    }

    pub fn dtype(&self) -> DType {
        self.element.dtype
    }

    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn bytes(&self) -> usize {
        self.count() * self.dtype().size()
    }

    /// Checks the rank, the size and that the quantization fits the shape and the type.
    pub fn check(&self) -> Result<(), String> {
        if self.shape.len() > MAX_RANK {
            return Err(format!("{} dimensions are more than the limit of {MAX_RANK}", self.shape.len()));
        }
        let extent = self.shape.iter().try_fold(1usize, |count, &dim| count.checked_mul(dim.max(1)));
        if extent.is_none_or(|count| count > MAX_ELEMENTS) {
            return Err(format!("shape {:?} is too large", self.shape));
        }
        let Some(quant) = &self.element.quant else { return Ok(()) };
        let (scales, zero_points) = (quant.scales.len(), quant.zero_points.len());
        if scales == 0 || scales != zero_points || (scales > 1 && self.shape.get(quant.axis) != Some(&scales)) {
            return Err(format!(
                "{scales} scales and {zero_points} zero points do not fit axis {} of shape {:?}",
                quant.axis, self.shape
            ));
        }
        if let Some(scale) = quant.scales.iter().find(|scale| !(scale.is_finite() && **scale > 0.0)) {
            return Err(format!("quantization scale {scale} is not a positive number"));
        }
        let (low, high) = match self.dtype() {
            DType::I32 => (i32::MIN, i32::MAX),
            dtype => dtype.byte_range().ok_or(format!("a {dtype} tensor cannot be quantized"))?,
        };
        match quant.zero_points.iter().find(|zero| !(low..=high).contains(zero)) {
            Some(zero) => Err(format!("zero point {zero} is outside the range of {}", self.dtype())),
            None => Ok(()),
        }
    }
}

impl fmt::Display for TensorType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.dtype(), self.shape)
    }
}

/// The elements of a tensor.
#[derive(Debug, Clone, PartialEq)]
pub enum Data {
    F32(Vec<f32>),
    U8(Vec<u8>),
    I8(Vec<i8>),
    I32(Vec<i32>),
    I64(Vec<i64>),
}

/// A Rust type that stores one [`DType`].
pub trait Scalar: bytemuck::Pod + PartialOrd + fmt::Debug + Send + Sync {
    const DTYPE: DType;
    fn into_data(values: Vec<Self>) -> Data;
}

macro_rules! scalars {
    ($($type:ty => $variant:ident),*) => {$(
        impl Scalar for $type {
            const DTYPE: DType = DType::$variant;
            fn into_data(values: Vec<Self>) -> Data {
                Data::$variant(values)
            }
        }
    )*};
}
scalars!(f32 => F32, u8 => U8, i8 => I8, i32 => I32, i64 => I64);

/// Evaluates `$body` with `$values` bound to the vector inside a [`Data`], whatever its type.
#[macro_export]
macro_rules! with_data {
    ($data:expr, $values:ident => $body:expr) => {
        match $data {
            $crate::Data::F32($values) => $body,
            $crate::Data::U8($values) => $body,
            $crate::Data::I8($values) => $body,
            $crate::Data::I32($values) => $body,
            $crate::Data::I64($values) => $body,
        }
    };
}

/// A dense, row-major tensor whose data always matches its type.
#[derive(Debug, Clone, PartialEq)]
pub struct Tensor {
    ty: TensorType,
    data: Data,
}

impl Tensor {
    /// # Panics
    /// If `values` does not fill `shape`. Data from a file goes through [`Tensor::from_bytes`].
    pub fn new<T: Scalar>(shape: impl Into<Vec<usize>>, values: Vec<T>) -> Self {
        let ty = TensorType::new(shape, T::DTYPE);
        assert_eq!(ty.count(), values.len(), "values must fill {ty}");
        Self { ty, data: T::into_data(values) }
    }

    pub fn zeros(ty: TensorType) -> Self {
        let count = ty.count();
        let data = match ty.dtype() {
            DType::F32 => Data::F32(vec![0.0; count]),
            DType::U8 => Data::U8(vec![0; count]),
            DType::I8 => Data::I8(vec![0; count]),
            DType::I32 => Data::I32(vec![0; count]),
            DType::I64 => Data::I64(vec![0; count]),
        };
        Self { ty, data }
    }

    /// Copies native-endian bytes, which need no alignment, after checking the type and their number.
    pub fn from_bytes(ty: TensorType, bytes: &[u8]) -> Result<Self, String> {
        ty.check()?;
        if bytes.len() != ty.bytes() {
            return Err(format!("{ty} needs {} bytes, but there are {}", ty.bytes(), bytes.len()));
        }
        let mut tensor = Self::zeros(ty);
        tensor.bytes_mut().copy_from_slice(bytes);
        Ok(tensor)
    }

    /// The same data under another quantization, or none.
    pub fn with_quant(mut self, quant: Option<Quantization>) -> Self {
        self.ty.element.quant = quant;
        self
    }

    /// # Panics
    /// If `shape` has another number of elements.
    pub fn reshaped(mut self, shape: impl Into<Vec<usize>>) -> Self {
        let count = self.ty.count();
        self.ty.shape = shape.into();
        assert_eq!(self.ty.count(), count, "reshaping must keep the element count");
        self
    }

    pub fn ty(&self) -> &TensorType {
        &self.ty
    }

    pub fn shape(&self) -> &[usize] {
        &self.ty.shape
    }

    pub fn data(&self) -> &Data {
        &self.data
    }

    /// The elements, if they are of type `T`.
    pub fn values<T: Scalar>(&self) -> Option<&[T]> {
        let aligned = || if self.bytes().is_empty() { &[] } else { bytemuck::cast_slice(self.bytes()) };
        (self.ty.dtype() == T::DTYPE).then(aligned)
    }

    /// The elements, if they are of type `T`.
    pub fn values_mut<T: Scalar>(&mut self) -> Option<&mut [T]> {
        let matches = self.ty.dtype() == T::DTYPE;
        matches.then(|| bytemuck::try_cast_slice_mut(self.bytes_mut()).unwrap_or_default())
    }

    pub fn bytes(&self) -> &[u8] {
        with_data!(&self.data, values => bytemuck::cast_slice(values))
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        with_data!(&mut self.data, values => bytemuck::cast_slice_mut(values))
    }
}
