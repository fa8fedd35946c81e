//! Fitting a model to a run: its layout, batch size and input.

use std::sync::Arc;

use icbench_dataset::{Element, InputFormat, Normalize};
use icbench_engine::{Backend, Options, Prepared, Tuner, TuningStats, require_support};
use icbench_graph::{Graph, Layout, passes};
use icbench_import::Format;
use icbench_runtimes::RuntimeKind;

use crate::feed::{Classifier, Preprocessing};
use crate::model::{Handover, Model, Origin};
use crate::verify::{Baseline, with_rounding_probes};
use crate::{Error, ErrorKind, Event, Monitor, Settings, memory};
use icbench_record::Warning;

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
            Some(kind) => runtime_layout(kind, model, input_layout, settings.layout)?,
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

        let batch_size = settings.batch_size.unwrap_or(own_batch.min(settings.scenario.largest_batch()));
        if settings.batch_size.is_none() && batch_size == own_batch && own_batch > 1 {
            warnings.push(Warning::new("batch_from_model", format!("using the model's own batch size, {own_batch}")));
        }
        // The inputs that wait for a stream are counted as one more stream.
        memory::require_batch(
            &graph,
            batch_size,
            settings.streams * (1 + usize::from(settings.prefetch)),
            settings.threads(),
        )?;
        let refuse = |cause| {
            ErrorKind::Unsupported.error(format!("{} cannot run at --batch-size {batch_size}: {cause}", model.name))
        };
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

    /// Packs and tunes the graph, and stores what tuning found.
    pub fn prepare(&self, backend: &dyn Backend, settings: &Settings, monitor: &Monitor) -> Result<Ready, Error> {
        require_support(backend, &self.graph)?;
        let level = settings.tuning;
        let mut tuner = settings.tuning_path().map_or_else(|| Tuner::new(level), |path| Tuner::open(level, path));
        let monitor = monitor.clone();
        tuner.on_progress(move |layer| monitor.tell(Event::Tuning { layer }));
        let source = self.handover.as_ref().map_or((&self.graph).into(), |file| file.source(Some(&self.graph)));
        let model = backend.prepare(source, &self.options, &mut tuner)?;
        tuner.save();
        let notices = tuner.take_notices().into_iter().chain(model.notices());
        let warnings = notices.map(|notice| Warning::new(notice.code, notice.message)).collect();
        Ok(Ready { model, tuning: tuner.stats(), warnings })
    }
}

/// A prepared model, and what preparing it involved.
pub struct Ready {
    pub model: Arc<dyn Prepared>,
    pub tuning: TuningStats,
    pub warnings: Vec<Warning>,
}

/// The layout of the input that the runtime is given: a file's own, or that of the format that is exported.
fn runtime_layout(kind: RuntimeKind, model: &Model, own: Layout, asked: Option<Layout>) -> Result<Layout, Error> {
    let of_format = |format: &Format| if *format == Format::Tflite { Layout::Nhwc } else { Layout::Nchw };
    let offered = match model.origin {
        Origin::BuiltIn(_) => kind.formats().iter().map(of_format).collect(),
        Origin::File { .. } => vec![own],
    };
    match asked {
        Some(asked) if !offered.contains(&asked) => Err(Error::Usage(format!(
            "--layout {asked}: {} takes {} in {}, and chooses the layout of its kernels itself",
            kind.title(),
            model.name,
            offered[0]
        ))),
        _ => Ok(asked.unwrap_or(offered[0])),
    }
}
