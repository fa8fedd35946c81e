//! The weaker check for a quantized model on another runtime: how often its best class is icbench's.

use icbench_engine::{Backend, Options, Tuner, TuningLevel};
use icbench_graph::Tensor;

use crate::measure::BatchSource;
use crate::model::Unverifiable;
use crate::plan::Plan;
use crate::scoring::{Readout, top_five};
use crate::source::Source;
use crate::{Error, ErrorKind};
use icbench_record::{Prediction, Warning};

/// Over fewer images, healthy runtimes would be blamed by chance.
const IMAGES: usize = 200;
const LEAST_AGREEING: usize = IMAGES * 85 / 100;

/// Classifies the run's first images again, if the check applies, and warns if too few of its `predictions` agree.
///
/// The cpu back end stands in for the reference, whose integers it reproduces exactly and far sooner.
pub fn low_agreement(
    plan: &Plan,
    source: &Source,
    readout: &Readout,
    predictions: &[Prediction],
) -> Result<Option<Warning>, Error> {
    let is_quantized = plan.handover.as_ref().is_some_and(|file| file.unverifiable == Some(Unverifiable::Quantized));
    let Some(predictions) = predictions.get(..IMAGES).filter(|_| is_quantized) else { return Ok(None) };
    let options = Options { threads: plan.options.threads, ..Options::default() };
    let single = plan.graph.with_batch(1);
    let graph = single.as_ref().unwrap_or(&plan.graph);
    let model = icbench_cpu::Cpu::new()?.prepare(graph.into(), &options, &mut Tuner::new(TuningLevel::None))?;
    let (ty, mut stream) = (model.signature().outputs[0].ty.clone(), model.stream()?);

    let (mut images, mut agreeing) = (source.images().iter().enumerate(), 0);
    for prediction in predictions {
        let Some((index, _)) = images.find(|(_, image)| image.name() == prediction.image) else { continue };
        source.fill(&[index], stream.input_mut(0)?)?;
        stream.run()?;
        let scores =
            Tensor::from_bytes(ty.clone(), stream.output(0)).map_err(|cause| ErrorKind::Device.error(cause))?.to_real();
        let ours = top_five(&readout.class_scores(&scores[..plan.outputs])).first().map(|best| best.class);
        agreeing += usize::from(ours == prediction.top5.first().map(|best| best.class));
    }
    let message = format!(
        "the runtime's best class is icbench's on only {agreeing} of {IMAGES} images: its integer kernels may be \
         losing accuracy on this processor. Quantize with reduce_range, or give ONNX Runtime session.x64quantprecision=1"
    );
    Ok((agreeing < LEAST_AGREEING).then(|| Warning::new("low_agreement", message)))
}
