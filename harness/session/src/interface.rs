//! A classifier's two ends: the image that it takes, and the outputs that may hold its scores.

use icbench_dataset::{Classes, Element, InputFormat};
use icbench_graph::{Activation, DType, Graph, Layout, Op, ValueId, passes};
use icbench_import::Stated;

use crate::model::{Model, Origin};
use crate::scoring::Readout;
use crate::settings::values::{ClassChoice, MAX_RESOLUTION};
use crate::{Error, ErrorKind, Settings};
use icbench_record::{Resolution, Warning};

#[derive(Debug, Clone)]
pub struct Interface {
    /// The model's own batch size.
    pub batch_size: usize,
    /// The layout of the input.
    pub layout: Layout,
    /// One image of the input. Its normalisation and channel order are the feed's to set.
    pub format: InputFormat,
    /// The outputs of real numbers in the file's order, else the input of its ArgMax. Never empty.
    pub outputs: Vec<Output>,
    pub warnings: Vec<Warning>,
}

/// A value that may hold the scores.
#[derive(Debug, Clone)]
pub struct Output {
    pub value: ValueId,
    /// What `--scores` calls it.
    pub name: String,
    /// Its place among the model's outputs, if it is one.
    pub index: Option<usize>,
    /// Its length for one image.
    pub count: usize,
    /// Whether it has gone through a sigmoid, which matters if it is a single number.
    pub is_probability: bool,
}

impl Output {
    pub fn readout(&self, classes: &Classes, choice: ClassChoice, labels: impl IntoIterator<Item = usize>) -> Readout {
        Readout::new(self.count, self.is_probability, classes, choice, labels)
    }
}

impl Interface {
    /// Fails if the model is no image classifier, or not of the size that the settings ask for.
    pub fn of(model: &Model, settings: &Settings) -> Result<Self, Error> {
        let Model { graph, name, .. } = model;
        let refuse = |reason: String| ErrorKind::Model.error(format!("{name} is not an image classifier: {reason}"));
        let (&[input], &[first, ..]) = (graph.inputs(), graph.outputs()) else {
            return Err(refuse(format!(
                "it has {} inputs and {} outputs",
                graph.inputs().len(),
                graph.outputs().len()
            )));
        };
        let input = graph.ty(input);
        let unfit = || refuse(format!("it takes {input} and gives {}", graph.ty(first)));
        let [batch_size, _, _, _] = input.shape[..] else { return Err(unfit()) };
        let outputs = outputs(model, batch_size, settings.backend.runtime().is_none());
        if outputs.is_empty() && !holds_numbers(graph, first) {
            let advice = "icbench's own back ends look behind an ArgMax";
            return Err(
                ErrorKind::Model.error(format!("{name} gives {} first, and no scores; {advice}", graph.ty(first)))
            );
        } else if outputs.is_empty() {
            return Err(unfit());
        }

        let mut warnings = Vec::new();
        let layout = match &model.origin {
            Origin::BuiltIn(network) => network.layout,
            Origin::File { .. } => input_layout(graph, settings.layout, &mut warnings)?,
        };
        let element = match input.dtype() {
            DType::F32 => Some(Element::F32),
            DType::U8 => Some(Element::U8),
            DType::I8 => Some(Element::I8),
            DType::I32 | DType::I64 => None,
        };
        let (Some(element), Some(dims)) = (element, layout.dims(&input.shape)) else {
            return Err(ErrorKind::Model.error(format!("images cannot fill the model's input, {input}")));
        };
        let quantization = input.element.per_tensor();
        let format = InputFormat { channels: dims.c, element, quantization, ..InputFormat::rgb(dims.w, dims.h) };
        let mut interface = Self { batch_size, layout, format, outputs, warnings };
        interface.format = interface.format_in(layout);
        interface.check_resolution(name, settings.resolution)?;
        Ok(interface)
    }

    pub fn resolution(&self) -> Resolution {
        Resolution { height: self.format.height, width: self.format.width }
    }

    /// The input's format once the graph is converted to `layout`.
    pub fn format_in(&self, layout: Layout) -> InputFormat {
        let layout = match layout {
            Layout::Nhwc => icbench_dataset::Layout::Nhwc,
            Layout::Nchw => icbench_dataset::Layout::Nchw,
        };
        InputFormat { layout, ..self.format }
    }

    /// The output with this name, else the one at this index in the file.
    pub fn output_named(&self, name: &str) -> Result<usize, Error> {
        let by_name = self.outputs.iter().position(|output| output.name == name);
        let by_index =
            || self.outputs.iter().position(|output| output.index.is_some() && output.index == name.parse().ok());
        by_name.or_else(by_index).ok_or_else(|| {
            let names: Vec<_> = self.outputs.iter().map(|output| format!("`{}`", output.name)).collect();
            Error::Usage(format!(
                "--scores: `{name}` is not an output that may hold scores; those are {}",
                names.join(", ")
            ))
        })
    }

    /// The output that the model names, or its only one, or the only one that its class names fit.
    pub fn own_scores(&self, stated: &Stated) -> Option<usize> {
        let named = stated.scores.as_deref().and_then(|name| self.output_named(name).ok());
        let classes = stated.class_names.as_ref().map(Vec::len).filter(|_| self.outputs.len() > 1);
        let fits = |index: &usize| classes.is_none_or(|classes| classes == self.outputs[*index].count);
        let fitting: Vec<usize> = (0..self.outputs.len()).filter(fits).collect();
        named.or(if let [only] = fitting[..] { Some(only) } else { None })
    }

    fn check_resolution(&self, model: &str, asked: Option<Resolution>) -> Result<(), Error> {
        let Resolution { height, width } = self.resolution();
        let size = format!("{model} takes images of {height}x{width}");
        match asked {
            _ if width.max(height) > MAX_RESOLUTION => {
                Err(ErrorKind::Model.error(format!("{size}, over the resolution limit of {MAX_RESOLUTION}")))
            }
            Some(asked) if asked != self.resolution() => Err(Error::Usage(format!("--resolution {asked}: {size}"))),
            _ => Ok(()),
        }
    }
}

fn holds_numbers(graph: &Graph, value: ValueId) -> bool {
    let ty = graph.ty(value);
    !matches!(ty.dtype(), DType::I32 | DType::I64) || ty.element.quant.is_some()
}

/// Only our own back ends can show an inner value, such as the input of an ArgMax.
fn outputs(model: &Model, batch_size: usize, sees_inner_values: bool) -> Vec<Output> {
    let graph = &model.graph;
    let mut values: Vec<ValueId> = graph.outputs().iter().copied().filter(|&id| holds_numbers(graph, id)).collect();
    if values.is_empty() && sees_inner_values {
        let arg_max = graph.origin(graph.outputs()[0]).filter(|node| matches!(node.op, Op::ArgMax { .. }));
        values.extend(arg_max.map(|node| node.inputs[0]));
    }
    values.retain(|&id| graph.ty(id).count() > 0 && graph.ty(id).count().is_multiple_of(batch_size));
    let output = |value: ValueId| {
        let index = graph.outputs().iter().position(|&id| id == value);
        let name = match (&graph.value(value).name, index) {
            (name, Some(index)) if name.is_empty() => index.to_string(),
            (name, _) => name.clone(),
        };
        let count = graph.ty(value).count() / batch_size;
        Output { value, name, index, count, is_probability: is_probability(model, value) }
    };
    values.into_iter().map(output).collect()
}

fn is_probability(model: &Model, value: ValueId) -> bool {
    if let (false, Origin::File { operations, .. }) = (model.is_readable(), &model.origin) {
        let mut last = operations.iter().rev().take(3).map(|operation| operation.kind.as_str());
        return last.any(|kind| matches!(kind, "Sigmoid" | "LOGISTIC" | "QLinearSigmoid"));
    }
    let Some(node) = model.graph.origin(value) else { return false };
    let ty = model.graph.ty(node.output);
    // A quantized sigmoid is a table, whose output covers no more than 0 to 1.
    let covers_unit = ty
        .element
        .per_tensor()
        .zip(ty.dtype().byte_range())
        .is_some_and(|((scale, zero), (low, high))| zero == low && scale * (high - low) as f32 <= 1.01);
    let is_bounded = match node.op.activation() {
        Some(Activation::Clamp { min, max }) => min >= 0.0 && max <= 1.0,
        other => matches!(other, Some(Activation::Sigmoid | Activation::HardSigmoid { .. })),
    };
    is_bounded || covers_unit
}

/// Which axis of the graph's input holds the colours.
///
/// Where the shape allows both readings, the first layer decides, else `named`. It is never guessed.
fn input_layout(graph: &Graph, named: Option<Layout>, warnings: &mut Vec<Warning>) -> Result<Layout, Error> {
    let ty = graph.ty(graph.inputs()[0]);
    let fits = |layout: Layout| layout.dims(&ty.shape).is_some_and(|dims| matches!(dims.c, 1 | 3));
    match (fits(Layout::Nhwc), fits(Layout::Nchw)) {
        (true, false) => return Ok(Layout::Nhwc),
        (false, true) => return Ok(Layout::Nchw),
        (false, false) => {
            return Err(ErrorKind::Model
                .error(format!("the model's input, {ty}, is not a batch of images with 1 or 3 channels")));
        }
        (true, true) => {}
    }
    let reader = passes::input_layout(graph);
    let doubt = format!("the input shape {:?} is ambiguous: its layout could be nhwc or nchw", ty.shape);
    let chosen = reader.map(|layout| (layout, "the first layer")).or(named.map(|layout| (layout, "--layout")));
    let (layout, reason) = chosen.ok_or_else(|| Error::Usage(format!("{doubt}; say which with --layout")))?;
    warnings.push(Warning::new("ambiguous_input", format!("{doubt}; it is read as {layout}, as {reason} says")));
    Ok(layout)
}

#[cfg(test)]
mod tests {
    use icbench_graph::TensorType;

    use super::*;

    fn layout_of(shape: [usize; 4], named: Option<Layout>) -> (Result<Layout, Error>, usize) {
        let mut graph = Graph::default();
        graph.add_input("x", TensorType::new(shape, DType::F32)).unwrap();
        let mut warnings = Vec::new();
        (input_layout(&graph, named, &mut warnings), warnings.len())
    }

    #[test]
    fn a_clear_shape_decides_the_layout_and_an_ambiguous_one_is_never_guessed() {
        assert!(matches!(layout_of([1, 8, 6, 3], Some(Layout::Nchw)), (Ok(Layout::Nhwc), 0)));
        assert!(matches!(layout_of([1, 3, 8, 6], None), (Ok(Layout::Nchw), 0)));
        assert!(matches!(layout_of([1, 3, 3, 3], None), (Err(Error::Usage(text)), 0) if text.contains("--layout")));
        assert!(matches!(layout_of([1, 3, 3, 3], Some(Layout::Nchw)), (Ok(Layout::Nchw), 1)));
        assert!(matches!(layout_of([1, 4, 4, 4], None), (Err(Error::Failed(_)), 0)));
    }
}
