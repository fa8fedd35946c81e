//! Fitting a model to a run: its layout, batch size and input.

mod input;
mod memory;

use icbench_dataset::{Element, InputFormat, Normalize, Recipe};
use icbench_engine::Options;
use icbench_graph::{DType, Graph, Layout, passes};

use crate::model::{Model, Origin};
use crate::record::Warning;
use crate::runtime::{self, Handover};
use crate::settings::flags::MAX_RESOLUTION;
use crate::{Error, Settings, host};

/// What a back end will run, and how images become its input.
#[derive(Debug)]
pub struct Plan {
    /// At the run's batch size, with a probe on the logits if there is a softmax.
    pub graph: Graph,
    /// The same graph for one image, where that is sound.
    pub reference: Graph,
    /// What another runtime is given in the place of `graph`.
    pub(crate) handover: Option<Handover>,
    pub options: Options,
    /// The layout of the input, and the one that kernels compute in.
    pub layout: Layout,
    pub batch_size: usize,
    /// The scores for one image, background included.
    pub outputs: usize,
    /// How a source must store one image.
    pub format: InputFormat,
    pub recipe: Recipe,
    /// The normalisation, wherever it is applied.
    pub normalize: Normalize,
    pub normalizes_on_device: bool,
    pub warnings: Vec<Warning>,
}

impl Plan {
    /// With `pixel_input`, a float model is given `u8` pixels and normalises them itself.
    pub fn new(model: &Model, settings: &Settings, pixel_input: bool) -> Result<Self, Error> {
        let mut warnings = Vec::new();
        let reordered = model.graph.with_scores_first().filter(|_| settings.backend.runtime().is_none());
        let classifier = reordered.as_ref().unwrap_or(&model.graph);
        let (own_batch, outputs) = classifier_shape(&model.name, classifier, &mut warnings)?;
        let input = model.graph.ty(model.graph.inputs()[0]);
        let input_layout = match &model.origin {
            Origin::BuiltIn(network) => network.layout,
            Origin::File { .. } => input::layout(&model.graph, settings.layout, &mut warnings)?,
        };
        let stated = || input::normalization(model.normalization, input, input_layout, &mut warnings);
        let normalize = settings.normalize.unwrap_or_else(stated);

        // Images are stored straight into the layout that the kernels use, so that no transpose is timed.
        let layout = match settings.backend.runtime() {
            Some(kind) => runtime::layout(kind, model, input_layout, settings.layout)?,
            None => settings.layout.unwrap_or(Layout::Nhwc),
        };
        let mut graph = passes::to_layout_with_input(classifier, layout, input_layout)?;
        let mut format = input::format(graph.ty(graph.inputs()[0]), layout, settings.channel_order, normalize)?;
        check_resolution(model, &format, settings.resolution)?;

        let normalizes_on_device = pixel_input && format.element == Element::F32 && format.channels == 3;
        if normalizes_on_device {
            let (scale, shift) = normalize.scale_and_bias(settings.channel_order);
            graph = graph.with_pixel_input(layout, &scale, &shift)?;
            format = InputFormat { element: Element::U8, normalize: Normalize::None, ..format };
        }
        if settings.fast_math {
            graph = graph.with_fast_math();
        }
        let graph = graph.with_logits_probe();

        let batch_size = settings.batch_size.unwrap_or(own_batch);
        if settings.batch_size.is_none() && own_batch > 1 {
            warnings.push(Warning::new("batch_from_model", format!("using the model's own batch size, {own_batch}")));
        }
        if let Some(available) = host::available_memory() {
            // The inputs that wait for a stream are counted as one more stream.
            memory::check(&graph, batch_size, settings.streams * (1 + usize::from(settings.prefetch)), available)?;
        }
        let refuse = |cause| Error::Failed(format!("{} cannot run at --batch-size {batch_size}: {cause}", model.name));
        let batched = graph.with_batch(batch_size).map_err(refuse)?;
        let handover = match (&model.handover, settings.backend.runtime()) {
            (None, Some(_)) => Some(Handover::exported(&batched, layout, &model.name)?),
            (stored, _) => stored.clone(),
        };
        Ok(Self {
            graph: batched,
            handover,
            reference: graph.with_batch(1).unwrap_or(graph),
            options: settings.engine_options(),
            layout,
            batch_size,
            outputs,
            format,
            recipe: settings.preprocess.or(model.recipe).unwrap_or_default(),
            normalize,
            normalizes_on_device,
            warnings,
        })
    }
}

/// What a run would do to the images for `model`, whose input is in `layout`, unless told otherwise.
pub fn own_preprocessing(model: &Model, layout: Layout) -> (Recipe, Normalize) {
    let input = model.graph.ty(model.graph.inputs()[0]);
    (model.recipe.unwrap_or_default(), input::normalization(model.normalization, input, layout, &mut Vec::new()))
}

/// The model's own batch size, and its scores for one image. Fails if it is no image classifier.
fn classifier_shape(name: &str, graph: &Graph, warnings: &mut Vec<Warning>) -> Result<(usize, usize), Error> {
    let refuse = |reason: String| Error::Failed(format!("{name} is not an image classifier: {reason}"));
    let (&[input], &[output, ..]) = (graph.inputs(), graph.outputs()) else {
        return Err(refuse(format!("it has {} inputs and {} outputs", graph.inputs().len(), graph.outputs().len())));
    };
    if graph.outputs().len() > 1 {
        let message = format!("the model has several outputs: `{}` is scored", graph.value(output).name);
        warnings.push(Warning::new("several_outputs", message));
    }
    let (input, output) = (graph.ty(input), graph.ty(output));
    if output.shape.iter().skip(1).filter(|&&length| length > 1).count() > 1 {
        let message = format!("the output, {output}, is no list of scores: each of its values is taken for a class's");
        warnings.push(Warning::new("output_flattened", message));
    }
    match input.shape[..] {
        _ if matches!(output.dtype(), DType::I32 | DType::I64) && output.element.quant.is_none() => Err(Error::Failed(
            format!("{name} gives {output} first, and no scores; icbench's own back ends look behind an ArgMax"),
        )),
        [batch, _, _, _] if output.count() > 0 && output.count().is_multiple_of(batch) => {
            Ok((batch, output.count() / batch))
        }
        _ => Err(refuse(format!("it takes {input} and gives {output}"))),
    }
}

fn check_resolution(model: &Model, format: &InputFormat, asked: Option<usize>) -> Result<(), Error> {
    let InputFormat { width, height, .. } = *format;
    let size = format!("{} takes images of {width}x{height}", model.name);
    match asked {
        _ if width.max(height) > MAX_RESOLUTION => {
            Err(Error::Failed(format!("{size}, over the resolution limit of {MAX_RESOLUTION}")))
        }
        Some(side) if [width, height] != [side; 2] => Err(Error::Usage(format!("--resolution {side}: {size}"))),
        _ => Ok(()),
    }
}
