//! Running a model on single images, outside any timer, under each way of preprocessing that a trial asks for.

use std::sync::Arc;

use icbench_dataset::{ExactSize, Exif, Image, InputFormat, Loader, Packer};
use icbench_engine::{Backend, Options, Prepared, Stream, Tuner, TuningLevel};
use icbench_graph::{Layout, Tensor, passes};

use super::Preprocessing;
use crate::interface::Interface;
use crate::model::Model;
use crate::pool::run_in_order;
use crate::{Error, ErrorKind, Settings, backend, host, memory};

/// More would cost memory, and save little on so few images.
const MOST_STREAMS: usize = 16;

/// The values of each of [`Interface::outputs`], for one image.
pub type Rows = Vec<Vec<f32>>;

/// A model at one size, prepared in the same way for every run of it, so that all get the same answers.
pub struct Runner {
    model: Arc<dyn Prepared>,
    streams: Vec<Box<dyn Stream>>,
    format: InputFormat,
    /// For each output that may hold scores: its place among the model's outputs, and its length for one image.
    outputs: Vec<(usize, usize)>,
    exact_size: ExactSize,
    exif: Exif,
}

impl Runner {
    /// On the `cpu` back end, untuned; a file that only the run's runtime can read stays with that.
    pub fn new(
        model: &Model,
        interface: &Interface,
        exact_size: ExactSize,
        settings: &Settings,
    ) -> Result<Self, Error> {
        let mut graph = model.graph.clone();
        let mut outputs = Vec::new();
        for output in &interface.outputs {
            if !graph.outputs().contains(&output.value) {
                graph.add_output(output.value);
            }
            outputs
                .extend(graph.outputs().iter().position(|&id| id == output.value).map(|place| (place, output.count)));
        }
        let mut tuner = Tuner::new(TuningLevel::None);
        let (prepared, layout, streams) = match model.handover.as_ref().filter(|_| !model.is_readable()) {
            Some(file) => {
                let options = Options { threads: host::usable_cores(), ..Options::default() };
                let runtime = backend::open(settings)?;
                (runtime.prepare(file.source(Some(&graph)), &options, &mut tuner)?, interface.layout, 1)
            }
            None => {
                let graph = passes::to_layout_with_input(&graph, Layout::Nhwc, interface.layout)?;
                let graph = graph.with_batch(1).unwrap_or(graph);
                let batch = graph.batch().unwrap_or(1);
                let fits = |&streams: &usize| memory::require_batch(&graph, batch, streams, 1).is_ok();
                memory::require_batch(&graph, batch, 1, 1)?;
                let streams = (1..=host::usable_cores().min(MOST_STREAMS)).rfind(fits).unwrap_or(1);
                let cpu = icbench_cpu::Cpu::new()?;
                (cpu.prepare((&graph).into(), &Options::default(), &mut tuner)?, Layout::Nhwc, streams)
            }
        };
        Ok(Self {
            streams: (0..streams).map(|_| prepared.clone().stream()).collect::<Result<_, _>>()?,
            model: prepared,
            format: interface.format_in(layout),
            outputs,
            exact_size,
            exif: settings.exif,
        })
    }

    /// Classifies each of `images` under each of `ways`, which share one recipe.
    ///
    /// `deliver` gets each image's place and its rows for each way, in order, or nothing for a bad image.
    pub fn classify(
        &mut self,
        images: &[&Image],
        ways: &[Preprocessing],
        mut deliver: impl FnMut(usize, Option<Vec<Rows>>) + Send,
    ) -> Result<(), Error> {
        let Self { model, streams, format, outputs, .. } = self;
        let pixels = InputFormat::rgb(format.width, format.height);
        let decoder = Loader::new(ways[0].recipe, self.exif, pixels, 1)?.with_exact_size(self.exact_size);
        let packer = |way: &Preprocessing| {
            Packer::new(InputFormat { normalize: way.normalize, channel_order: way.channel_order, ..*format })
        };
        let packers = ways.iter().map(packer).collect::<Result<Vec<_>, _>>()?;

        let predict = |stream: &mut dyn Stream, packer: &Packer, rgb: &[u8]| -> Result<Rows, Error> {
            packer.pack(rgb, &mut stream.input_mut(0)?[..format.image_bytes()]);
            stream.run()?;
            let row = |&(place, count): &(usize, usize)| {
                let tensor = Tensor::from_bytes(model.signature().outputs[place].ty.clone(), stream.output(place));
                Ok(tensor.map_err(|cause| ErrorKind::Device.error(cause))?.to_real()[..count].to_vec())
            };
            outputs.iter().map(row).collect()
        };
        let work = |stream: &mut Box<dyn Stream>, (place, image): (usize, &&Image)| {
            let mut rgb = vec![0; pixels.image_bytes()];
            if decoder.load(image, &mut rgb).is_err() {
                return Ok((place, None));
            }
            let rows = packers.iter().map(|packer| predict(stream.as_mut(), packer, &rgb));
            Ok((place, Some(rows.collect::<Result<_, Error>>()?)))
        };
        run_in_order(streams, images.iter().enumerate(), work, |(place, rows)| {
            deliver(place, rows);
            Ok(())
        })
    }
}
