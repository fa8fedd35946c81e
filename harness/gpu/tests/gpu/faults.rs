//! A device that fails gives an error, and never a time.

use std::time::Duration;

use icbench_engine::{EngineError, Tuner};
use icbench_gpu::{GpuBackend, GpuOptions};

use crate::large::scaled_bytes;
use crate::{chain, open_baseline, open_without, options, prepare};

#[test]
#[ignore = "needs a GPU adapter"]
fn a_lost_device_fails_every_later_call_needs_gpu() {
    let case = chain("classifier");
    for without in ["", "replay", "all"] {
        let backend = open_without(without);
        let model = prepare(&backend, &case.graph, &mut Tuner::forced(0)).unwrap();
        let mut stream = model.clone().stream().unwrap();
        stream.run().unwrap();
        assert!(!stream.output(0).is_empty());
        backend.lose_device();
        assert!(stream.run().is_err() && stream.output(0).is_empty(), "a failed run has no output");
        let again = prepare(&backend, &case.graph, &mut Tuner::forced(0));
        for error in [stream.run().err(), stream.profile().err(), model.stream().err(), again.err()] {
            assert!(matches!(&error, Some(EngineError::Device(cause)) if cause.contains("was lost")), "{error:?}");
        }
    }
}

#[test]
#[ignore = "needs a GPU adapter"]
fn a_wait_that_does_not_end_is_given_up_needs_gpu() {
    let graph = scaled_bytes(1, 1 << 24);
    for without in ["", "all"] {
        let hasty = GpuOptions { timeout: Some(Duration::ZERO), without: Some(without.into()), ..options() };
        let backend = GpuBackend::open(&hasty).unwrap();
        let stream = prepare(&backend, &graph, &mut Tuner::forced(0)).and_then(|model| model.stream());
        // A run that is over by the time the host first looks is no fault.
        let outcome = stream.and_then(|mut stream| (0..100).try_for_each(|_| stream.run().map(drop)));
        let error = outcome.unwrap_err().to_string();
        assert!(error.contains("did not finish its work within"), "{error}");
        assert!(prepare(&backend, &graph, &mut Tuner::forced(0)).is_err());
    }
}

#[test]
#[ignore = "needs a GPU adapter"]
fn an_image_too_large_to_bind_is_refused_and_harms_nothing_needs_gpu() {
    let backend = open_baseline();
    let error = prepare(&backend, &scaled_bytes(1, 1 << 26), &mut Tuner::forced(0)).err().unwrap();
    assert!(matches!(&error, EngineError::Memory(cause) if cause.contains("not even a batch of 1")), "{error}");
    prepare(&backend, &scaled_bytes(1, 8), &mut Tuner::forced(0)).unwrap().stream().unwrap().run().unwrap();
}
