//! How images become a model's input: its layout, size, type and normalisation.

use icbench_dataset::{Element, InputFormat, Normalize};
use icbench_graph::{DType, Graph, Layout, TensorType, passes};
use icbench_import::Normalization;

use crate::Error;
use crate::record::Warning;

/// Which axis of the graph's input holds the colours.
///
/// Where the shape allows both readings, the first layer decides, else `named`. It is never guessed.
pub fn layout(graph: &Graph, named: Option<Layout>, warnings: &mut Vec<Warning>) -> Result<Layout, Error> {
    let ty = graph.ty(graph.inputs()[0]);
    let fits = |layout: Layout| layout.dims(&ty.shape).is_some_and(|dims| matches!(dims.c, 1 | 3));
    match (fits(Layout::Nhwc), fits(Layout::Nchw)) {
        (true, false) => return Ok(Layout::Nhwc),
        (false, true) => return Ok(Layout::Nchw),
        (false, false) => {
            return Err(Error::Failed(format!(
                "the model's input, {ty}, is not a batch of images with 1 or 3 channels"
            )));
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

/// The format of an input of type `ty`, which has rank four.
pub fn format(
    ty: &TensorType,
    layout: Layout,
    channel_order: icbench_dataset::ChannelOrder,
    normalize: Normalize,
) -> Result<InputFormat, Error> {
    let unfit = || Error::Failed(format!("images cannot fill the model's input, {ty}"));
    let dims = layout.dims(&ty.shape).ok_or_else(unfit)?;
    let element = match ty.dtype() {
        DType::F32 => Element::F32,
        DType::U8 => Element::U8,
        DType::I8 => Element::I8,
        DType::I32 | DType::I64 => return Err(unfit()),
    };
    let layout = match layout {
        Layout::Nhwc => icbench_dataset::Layout::Nhwc,
        Layout::Nchw => icbench_dataset::Layout::Nchw,
    };
    Ok(InputFormat { width: dims.w, height: dims.h, channels: dims.c, element, layout, channel_order, normalize })
}

/// The mapping from pixels to stored values that the model states, or else a guess, with a warning.
pub fn normalization(
    stated: Option<Normalization>,
    ty: &TensorType,
    layout: Layout,
    warnings: &mut Vec<Warning>,
) -> Normalize {
    let (usual, kind) = match (ty.dtype(), layout) {
        (DType::U8, _) => (Normalize::None, "a uint8 input"),
        (DType::I8, _) => (Normalize::Minus128, "an int8 input"),
        (_, Layout::Nhwc) => (Normalize::Symmetric, "a float input in TensorFlow's layout"),
        (_, Layout::Nchw) => (Normalize::Imagenet, "a float input in PyTorch's layout"),
    };
    let reason = match stated {
        Some(stated) if ty.dtype() == DType::F32 => return named(stated),
        Some(stated) if is_stored_as(stated, ty, usual) => return usual,
        Some(_) => "the model's own normalisation does not map pixels one to one onto its input",
        None => "the model does not say how to normalise pixels",
    };
    let advice = if ty.dtype() == DType::F32 { "; --normalize chooses another" } else { "" };
    warnings
        .push(Warning::new("normalize_guessed", format!("{reason}: using `{usual}`, as is usual for {kind}{advice}")));
    usual
}

/// The stated mapping, under its name if it has one.
fn named(Normalization { mean, std }: Normalization) -> Normalize {
    let stated = Normalize::Custom { mean: mean.map(|mean| mean / 255.0), deviation: std.map(|std| std / 255.0) };
    let names = [Normalize::None, Normalize::Minus128, Normalize::Unit, Normalize::Symmetric, Normalize::Imagenet];
    let is_same = |name: &Normalize| extremes(*name).zip(extremes(stated)).all(|(a, b)| (a - b).abs() < 1e-4);
    names.into_iter().find(is_same).unwrap_or(stated)
}

/// Whether quantizing the stated real values gives what `stored` does, give or take the rounding of the scale.
fn is_stored_as(stated: Normalization, ty: &TensorType, stored: Normalize) -> bool {
    let (scale, zero_point) = ty.element.per_tensor().unwrap_or((1.0, 0));
    let quantized = extremes(named(stated)).map(|real| real / scale + zero_point as f32);
    quantized.zip(extremes(stored)).all(|(a, b)| (a - b).abs() <= 2.0)
}

/// What black and white become in each channel.
fn extremes(normalize: Normalize) -> impl Iterator<Item = f32> {
    let (scale, bias) = normalize.scale_and_bias(icbench_dataset::ChannelOrder::Rgb);
    scale.into_iter().zip(bias).flat_map(|(scale, bias)| [bias, 255.0 * scale + bias])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layout_of(shape: [usize; 4], named: Option<Layout>) -> (Result<Layout, Error>, usize) {
        let mut graph = Graph::default();
        graph.add_input("x", TensorType::new(shape, DType::F32)).unwrap();
        let mut warnings = Vec::new();
        (layout(&graph, named, &mut warnings), warnings.len())
    }

    #[test]
    fn a_clear_shape_decides_the_layout_and_an_ambiguous_one_is_never_guessed() {
        assert!(matches!(layout_of([1, 8, 6, 3], Some(Layout::Nchw)), (Ok(Layout::Nhwc), 0)));
        assert!(matches!(layout_of([1, 3, 8, 6], None), (Ok(Layout::Nchw), 0)));
        assert!(matches!(layout_of([1, 3, 3, 3], None), (Err(Error::Usage(text)), 0) if text.contains("--layout")));
        assert!(matches!(layout_of([1, 3, 3, 3], Some(Layout::Nchw)), (Ok(Layout::Nchw), 1)));
        assert!(matches!(layout_of([1, 4, 4, 4], None), (Err(Error::Failed(_)), 0)));
    }

    #[test]
    fn only_a_normalisation_that_the_model_does_not_state_is_announced() {
        let symmetric = Some(Normalization { mean: [127.5; 3], std: [127.5; 3] });
        let imagenet = Some(Normalization { mean: [123.675, 116.28, 103.53], std: [58.395, 57.12, 57.375] });
        let bytes = icbench_graph::Element::quantized(DType::U8, 1.0 / 128.0, 128);
        for (stated, element, expected, announced) in [
            (symmetric, DType::F32.into(), Normalize::Symmetric, false),
            (imagenet, DType::F32.into(), Normalize::Imagenet, false),
            (symmetric, bytes.clone(), Normalize::None, false),
            (imagenet, bytes, Normalize::None, true),
            (None, DType::F32.into(), Normalize::Symmetric, true),
            (None, DType::I8.into(), Normalize::Minus128, true),
        ] {
            let mut warnings = Vec::new();
            let chosen = normalization(stated, &TensorType::new([1, 8, 8, 3], element), Layout::Nhwc, &mut warnings);
            assert_eq!((chosen, !warnings.is_empty()), (expected, announced), "{stated:?}");
        }
    }
}
