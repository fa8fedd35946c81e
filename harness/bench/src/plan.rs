//! Fitting a model to a run: its layout, batch size and input.

mod memory;

use icbench_dataset::{Element, InputFormat, Normalize};
use icbench_engine::Options;
use icbench_graph::{Graph, Layout, passes};

use crate::feed::{Classifier, Preprocessing};
use crate::record::Warning;
use crate::runtime::{self, Handover};
use crate::verify::{Baseline, with_rounding_probes};
use crate::{Error, Settings, host};

/// What a back end will run, and how images become its input.
#[derive(Debug)]
pub struct Plan {
    /// At the run's batch size, with probes on the logits if there is a softmax, and where floats are rounded.
    pub graph: Graph,
    /// What the answers are held against.
    pub(crate) baseline: Baseline,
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
    pub normalizes_on_device: bool,
    pub warnings: Vec<Warning>,
}

impl Plan {
    /// With `pixel_input`, a float model is given `u8` pixels and normalises them itself.
    pub fn new(classifier: &Classifier, settings: &Settings, pixel_input: bool) -> Result<Self, Error> {
        let Classifier { model, interface, feed } = classifier;
        let mut warnings = interface.warnings.clone();
        let scores = classifier.scores();
        let classifier = &model.graph.with_first_output(scores.value);
        let own_batch = interface.batch_size;
        let input_layout = interface.layout;
        let Preprocessing { normalize, channel_order, .. } = feed.preprocessing();

        // Images are stored straight into the layout that the kernels use, so that no transpose is timed.
        let layout = match settings.backend.runtime() {
            Some(kind) => runtime::layout(kind, model, input_layout, settings.layout)?,
            None => settings.layout.unwrap_or(Layout::Nhwc),
        };
        let mut graph = passes::to_layout_with_input(classifier, layout, input_layout)?;
        let mut format = InputFormat { normalize, channel_order, ..interface.format_in(layout) };
        let mut baseline = Baseline::new(model, classifier, settings, layout, input_layout);

        let normalizes_on_device = pixel_input && format.element == Element::F32 && format.channels == 3;
        if normalizes_on_device {
            let (scale, shift) = normalize.scale_and_bias(channel_order);
            graph = graph.with_pixel_input(layout, &scale, &shift)?;
            baseline.take_pixels(&scale, &shift);
            format = InputFormat { element: Element::U8, normalize: Normalize::None, ..format };
        }
        if settings.fast_math {
            graph = graph.with_fast_math();
        }
        let graph = with_rounding_probes(graph.with_logits_probe());

        let batch_size = settings.batch_size.unwrap_or(own_batch);
        if settings.batch_size.is_none() && own_batch > 1 {
            warnings.push(Warning::new("batch_from_model", format!("using the model's own batch size, {own_batch}")));
        }
        // The inputs that wait for a stream are counted as one more stream.
        check_memory(&graph, batch_size, settings.streams * (1 + usize::from(settings.prefetch)), settings.threads())?;
        let refuse = |cause| Error::Failed(format!("{} cannot run at --batch-size {batch_size}: {cause}", model.name));
        let batched = graph.with_batch(batch_size).map_err(refuse)?;
        let handover = match (&model.handover, settings.backend.runtime()) {
            (None, Some(_)) => Some(Handover::exported(&batched, layout, &model.name)?),
            (stored, _) => stored.clone().map(|file| file.with_scores(scores.index.unwrap_or(0))),
        };
        Ok(Self {
            graph: batched,
            handover,
            baseline,
            options: settings.engine_options(),
            layout,
            batch_size,
            outputs: scores.count,
            format,
            normalizes_on_device,
            warnings,
        })
    }
}

/// Fails unless `streams` streams of `threads` threads, each with a batch, fit in the memory that is available.
pub(crate) fn check_memory(graph: &Graph, batch_size: usize, streams: usize, threads: usize) -> Result<(), Error> {
    let Some(available) = host::available_memory() else { return Ok(()) };
    memory::check(graph, batch_size, streams, memory::after_stacks(streams, threads, available)?)
}
