//! Each optional feature can be done without, and the device's description says which are in use.

use icbench_conformance::Suite;
use icbench_engine::{Backend, Options, Precision, Tuner};
use icbench_gpu::adapters;

use crate::{chain, open, open_without, prepare};

fn features(backend: &dyn Backend) -> Vec<String> {
    let driver = backend.device().driver.unwrap();
    driver.rsplit_once('[').unwrap().1.trim_end_matches(']').split_whitespace().map(String::from).collect()
}

#[test]
#[ignore = "needs a GPU adapter"]
fn answers_are_right_without_each_feature_needs_gpu() {
    let offered = adapters().remove(0).features;
    assert_eq!(features(&open()), offered);
    assert_eq!(features(&open_without("all")), [""; 0]);
    for feature in offered {
        let backend = open_without(feature);
        assert!(!features(&backend).iter().any(|used| used == feature), "{feature}");
        let precision = if feature == "cooperative-matrices" { Precision::F16 } else { Precision::F32 };
        let suite = Suite::new(&backend).options(Options { precision, ..Options::default() });
        suite.other_candidates(0).assert_cases(&[chain("classifier"), chain("empty")]);
    }
}

#[test]
#[ignore = "needs a GPU adapter"]
fn half_precision_is_refused_without_f16_needs_gpu() {
    let (options, case) = (Options { precision: Precision::F16, ..Options::default() }, chain("classifier"));
    let refusal = open_without("f16").prepare((&case.graph).into(), &options, &mut Tuner::forced(0)).err().unwrap();
    assert!(refusal.to_string().contains("--precision f32"), "{refusal}");
}

#[test]
#[ignore = "needs a GPU adapter"]
fn times_and_profiles_hold_what_the_features_can_measure_needs_gpu() {
    let case = chain("classifier");
    for without in ["", "replay", "replay,timestamps-in-passes", "pinned-memory", "timestamps"] {
        let backend = open_without(without);
        let has = |feature: &str| features(&backend).iter().any(|used| used == feature);
        let mut stream = prepare(&backend, &case.graph, &mut Tuner::forced(0)).unwrap().stream().unwrap();
        let times = stream.run().unwrap();
        assert_eq!(times.is_some(), has("timestamps"), "{without}");
        if let Some(times) = times {
            assert_eq!([times.upload.is_some(), times.readback.is_some()], [has("pinned-memory"); 2], "{without}");
            let transfers = times.upload.unwrap_or_default() + times.readback.unwrap_or_default();
            assert!(!times.compute.is_zero() && times.compute + transfers <= times.total, "{without}: {times:?}");
        }
        let layers = stream.profile().unwrap();
        assert!(layers.iter().any(|layer| !layer.time.is_zero()), "{without}");
        let macs: u64 = case.graph.nodes().iter().map(|node| case.graph.node_macs(node)).sum();
        assert_eq!(layers.iter().map(|layer| layer.macs).sum::<u64>(), macs, "{without}");
    }
}
