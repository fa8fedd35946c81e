//! An interpreter's subgraph, behind safe methods.

use std::ffi::{CStr, CString, c_int};
use std::{ptr, slice};

use icbench_import::tflite::{Operator, TensorInfo};

use super::interface::{self, DelegateParameters, Header, RawContext, Registration, Tensor, array_of, elements};
use super::parameters;
use crate::Fallible;

/// Nodes that run as one kernel.
pub struct Partition {
    /// TFLite's index of each operator.
    pub nodes: Vec<c_int>,
    pub operators: Vec<Operator>,
    /// The tensors that it is fed, without the constants.
    pub inputs: Vec<c_int>,
    pub outputs: Vec<c_int>,
}

pub struct Context(*mut RawContext);

fn check(status: c_int, step: &str) -> Fallible<()> {
    if status == interface::OK { Ok(()) } else { Err(format!("TFLite could not {step}").into()) }
}

impl Context {
    /// # Safety
    /// `raw` must be the context of the current call from TFLite, and the result must not outlive that call.
    pub unsafe fn new(raw: *mut RawContext) -> Self {
        Self(raw)
    }

    pub fn report_error(&self, message: &str) {
        let message = CString::new(message.replace('\0', " ")).unwrap_or_default();
        // SAFETY: the context is live, and the format takes one string.
        unsafe { ((*self.0).report_error)(self.0, c"%s".as_ptr(), message.as_ptr()) }
    }

    /// The nodes, in the order in which they run.
    pub fn nodes(&self) -> Fallible<Vec<c_int>> {
        let mut plan = ptr::null();
        // SAFETY: the context is live, and its array is copied before another call can change it.
        unsafe {
            check(((*self.0).execution_plan)(self.0, &mut plan), "list the nodes")?;
            Ok(elements(plan).to_vec())
        }
    }

    pub fn operator(&self, index: c_int) -> Fallible<Operator> {
        let (mut node, mut registration) = (ptr::null(), ptr::null());
        // SAFETY: the context is live, and after a success so are the node and the parameters of its kind.
        unsafe {
            check(((*self.0).node)(self.0, index, &mut node, &mut registration), "find a node")?;
            let (inputs, outputs) = (elements((*node).inputs).to_vec(), elements((*node).outputs).to_vec());
            let operator = Operator { code: (*registration).code, inputs, outputs, ..Operator::default() };
            Ok(Operator { options: parameters::read(&operator.kind(), (*node).parameters), ..operator })
        }
    }

    /// The partitions that TFLite would make of `nodes`.
    pub fn preview(&self, nodes: &[c_int]) -> Fallible<Vec<Partition>> {
        let (nodes, mut first, mut count) = (array_of(nodes), ptr::null(), 0);
        // SAFETY: the context is live, and its array is read before the next preview can change it.
        unsafe {
            let status = ((*self.0).preview_partitions)(self.0, nodes.as_ptr().cast(), &mut first, &mut count);
            check(status, "partition the graph")?;
            (0..count as usize).map(|index| self.partition(&*first.add(index))).collect()
        }
    }

    /// # Safety
    /// `parameters` must be from this context, and still valid.
    pub unsafe fn partition(&self, parameters: &DelegateParameters) -> Fallible<Partition> {
        let DelegateParameters { nodes, inputs, outputs, .. } = *parameters;
        // SAFETY: the caller's promise.
        let [nodes, mut inputs, outputs] = [nodes, inputs, outputs].map(|array| unsafe { elements(array) }.to_vec());
        inputs.retain(|&index| self.tensor(index).is_ok_and(|tensor| tensor.allocation_type != interface::IN_THE_FILE));
        let operators = nodes.iter().map(|&node| self.operator(node)).collect::<Fallible<_>>()?;
        Ok(Partition { nodes, operators, inputs, outputs })
    }

    /// Has TFLite replace each partition of `nodes` by a kernel.
    ///
    /// # Safety
    /// `delegate` must be the one whose `Prepare` is running.
    pub unsafe fn replace(&mut self, nodes: &[c_int], kernel: Registration, delegate: *mut Header) -> Fallible<()> {
        let nodes = array_of(nodes);
        // SAFETY: the caller's promise. The array is only read.
        check(
            unsafe { ((*self.0).replace_nodes)(self.0, kernel, nodes.as_ptr().cast(), delegate) },
            "replace the nodes",
        )
    }

    fn tensors(&self) -> &[Tensor] {
        // SAFETY: a subgraph with nodes has tensors, and they move only in calls that need `&mut self`.
        unsafe { slice::from_raw_parts((*self.0).tensors, (*self.0).tensor_count) }
    }

    fn tensor(&self, index: c_int) -> Fallible<&Tensor> {
        Ok(self.tensors().get(usize::try_from(index)?).ok_or("a node names a tensor that is not there")?)
    }

    /// Every tensor, as the importer describes them.
    pub fn tensor_infos(&self) -> Vec<TensorInfo<'_>> {
        self.tensors().iter().map(describe).collect()
    }

    pub fn shape(&self, index: c_int) -> Fallible<&[c_int]> {
        // SAFETY: a tensor's shape changes only in calls that need `&mut self`.
        Ok(unsafe { elements(self.tensor(index)?.shape) })
    }

    pub fn resize(&mut self, index: c_int, shape: &[usize]) -> Fallible<()> {
        self.tensor(index)?;
        let shape = array_of(&shape.iter().map(|&length| length.try_into()).collect::<Result<Vec<_>, _>>()?);
        // SAFETY: the tensor is there. TFLite takes the array over and frees it as C does.
        unsafe {
            let copy = libc::malloc(size_of_val(&shape[..])).cast::<c_int>();
            if copy.is_null() {
                return Err("there is no memory left".into());
            }
            copy.copy_from_nonoverlapping(shape.as_ptr(), shape.len());
            let tensor = (*self.0).tensors.add(index as usize);
            check(((*self.0).resize_tensor)(self.0, tensor, copy.cast()), "resize an output")
        }
    }

    /// The memory of a computed tensor, which must have `bytes` bytes.
    pub fn memory(&mut self, index: c_int, bytes: usize) -> Fallible<&mut [u8]> {
        let tensor = self.tensor(index)?;
        if tensor.data.is_null() || tensor.bytes != bytes {
            return Err(format!("tensor {index} does not have the {bytes} bytes that were planned").into());
        }
        // SAFETY: that much is allocated, and while a kernel runs only it uses its inputs and outputs.
        Ok(unsafe { slice::from_raw_parts_mut(tensor.data, bytes) })
    }
}

fn describe(tensor: &Tensor) -> TensorInfo<'_> {
    let is_constant = tensor.allocation_type == interface::IN_THE_FILE && !tensor.data.is_null();
    let quantization = &tensor.quantization;
    let peculiarities = [
        (tensor.is_variable != 0, "variable"),
        (!tensor.sparsity.is_null(), "sparse"),
        (![interface::UNQUANTIZED, interface::AFFINE].contains(&quantization.kind), "block-quantized"),
    ];
    // SAFETY: each pointer is null or valid as long as the tensor, and the kind of quantization says what it has.
    unsafe {
        let affine = if quantization.kind == interface::AFFINE { quantization.affine.as_ref() } else { None };
        let widened = |array| elements::<c_int>(array).iter().map(|&number| number.into()).collect();
        TensorInfo {
            name: if tensor.name.is_null() {
                String::new()
            } else {
                CStr::from_ptr(tensor.name).to_string_lossy().into()
            },
            shape: widened(tensor.shape),
            signature: Vec::new(),
            type_code: schema_type(tensor.element),
            scales: affine.map(|affine| elements(affine.scales).to_vec()).unwrap_or_default(),
            zero_points: affine.map(|affine| widened(affine.zero_points)).unwrap_or_default(),
            quantized_axis: affine.map_or(0, |affine| affine.axis),
            data: is_constant.then(|| slice::from_raw_parts(tensor.data, tensor.bytes)),
            peculiarity: peculiarities.into_iter().find_map(|(present, kind)| present.then_some(kind)),
        }
    }
}

/// The file format's code for a `TfLiteType`. The two lists differ in where they have "none" and float16.
fn schema_type(element: c_int) -> i8 {
    match element {
        1 => 0,
        10 => 1,
        2..=9 => element as i8,
        11..=127 => element as i8 - 1,
        _ => -1,
    }
}
