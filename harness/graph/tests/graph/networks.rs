//! The built-in networks.

use icbench_graph::networks::{Architecture, Layer, Network, Parameter, Parameters, Seeded};
use icbench_graph::{Graph, GraphError, Layout, Op, Tensor, eval};

use crate::common::{difference, inputs, op_names};

fn small(architecture: Architecture) -> Network {
    Network { multiplier: 0.25, resolution: [65; 2], softmax: false, ..Network::new(architecture) }
}

/// Counts the values that training learns.
struct Counter(Seeded, usize);

impl Parameters for Counter {
    type Error = GraphError;

    fn get(&mut self, layer: Layer, parameter: Parameter, shape: &[usize]) -> Result<Vec<f32>, GraphError> {
        if !matches!(parameter, Parameter::Mean | Parameter::Variance) {
            self.1 += shape.iter().product::<usize>();
        }
        self.0.get(layer, parameter, shape)
    }
}

/// The counts are those that Keras, torchvision and timm print, for 1000 classes.
#[test]
fn each_network_has_its_published_size() {
    let published =
        [(4_231_976, 569), (3_504_872, 301), (2_542_856, 57), (5_483_032, 217), (11_689_512, 1814), (25_557_032, 4089)];
    for (architecture, expected) in Architecture::ALL.into_iter().zip(published) {
        let mut counter = Counter(Seeded::new(architecture), 0);
        let graph = Network { classes: 1000, ..Network::new(architecture) }.build(&mut counter).unwrap();
        assert_eq!((counter.1, (graph.macs() + 500_000) / 1_000_000), expected, "{architecture}");
        let unfused = ["ScaleShift", "Activation", "Add"];
        assert!(op_names(&graph).iter().all(|name| !unfused.contains(name)), "{architecture}");
    }
}

/// Smooth stripes, in NHWC.
fn picture(side: usize, frequency: f32) -> Tensor {
    let value = |(row, column, channel): (usize, usize, usize)| {
        0.6 * (frequency * (column + 40 * channel) as f32 + 0.02 * row as f32).sin()
    };
    Tensor::new([1, side, side, 3], ndarray::indices((side, side, 3)).into_iter().map(value).collect())
}

#[test]
fn seeded_weights_keep_activations_normal_and_outputs_dependent_on_the_input() {
    let full = Network { softmax: false, ..Network::new(Architecture::MobileNetV1) };
    for network in Architecture::ALL.map(small).into_iter().chain([full]) {
        let graph = network.seeded().unwrap();
        assert_eq!(graph.without_subnormal_weights().1, 0);
        let [first, second] = [0.01, 0.04].map(|frequency| {
            let results = eval::run_observed(&graph, &[picture(network.resolution[0], frequency)], |node, tensor| {
                let values = tensor.to_real();
                let size = (values.iter().map(|value| value * value).sum::<f32>() / values.len() as f32).sqrt();
                assert!((0.05..20.0).contains(&size), "{} of {network:?} is of size {size}", node.name);
                assert!(!values.iter().any(|value| value.is_subnormal()));
            });
            results.outputs[0].to_real()
        });
        assert!(difference(&first, &second) > 0.05, "{network:?}");
    }
}

#[test]
fn both_layouts_give_the_same_logits() {
    for architecture in Architecture::ALL {
        let [nhwc, nchw] = [Layout::Nhwc, Layout::Nchw].map(|layout| {
            let graph = Network { layout, ..small(architecture) }.seeded().unwrap();
            let image = picture(65, 0.1).transposed(&Layout::Nhwc.permutation_to(layout));
            eval::run(&graph, &[image]).outputs[0].to_real()
        });
        assert!(difference(&nchw, &nhwc) < 1e-5, "{architecture}");
    }
}

#[test]
fn mobilenet_v1_takes_any_multiplier_resolution_and_batch() {
    for (multiplier, resolution, batch, channels) in [(0.3, 33, 3, 9), (0.01, 32, 1, 8), (1.1, 47, 2, 35)] {
        let graph =
            Network { multiplier, resolution: [resolution; 2], batch, ..Network::new(Architecture::MobileNetV1) }
                .seeded()
                .unwrap();
        let side = resolution.div_ceil(2);
        assert_eq!(graph.ty(graph.nodes()[0].output).shape, [batch, side, side, channels]);
        let scores = &eval::run(&graph, &inputs(&graph, 1)).outputs[0];
        assert_eq!(scores.shape(), [batch, 1001]);
        assert!((scores.to_real().iter().sum::<f32>() - batch as f32).abs() < 1e-3);
    }
}

#[test]
fn settings_out_of_range_are_refused_by_name() {
    let base = || Network::new(Architecture::ResNet50);
    let refused = [
        (Network { multiplier: f64::NAN, ..base() }, "multiplier"),
        (Network { multiplier: 100.0, ..base() }, "multiplier"),
        (Network { resolution: [31; 2], ..base() }, "resolution"),
        (Network { resolution: [4097; 2], ..base() }, "resolution"),
        (Network { classes: 0, ..base() }, "classes"),
        (Network { epsilon: -1.0, ..base() }, "epsilon"),
        (Network { batch: 0, ..base() }, "batch"),
        (Network { batch: usize::MAX, ..base() }, "too large"),
    ];
    for (network, cause) in refused {
        let message = network.seeded().unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn damaged_parameters_are_refused_with_their_layer() {
    struct Filled(f32);
    impl Parameters for Filled {
        type Error = GraphError;

        fn get(&mut self, _: Layer, _: Parameter, shape: &[usize]) -> Result<Vec<f32>, GraphError> {
            Ok(vec![self.0; shape.iter().product()])
        }
    }
    let message = |value| small(Architecture::MobileNetV2).build(&mut Filled(value)).unwrap_err().to_string();
    assert_eq!(message(f32::NAN), "stem (Weights): one of the values is NaN");
    assert_eq!(message(-1.0), "stem: channel 0 of its batch norm has variance -1");
}

#[test]
fn the_ends_of_a_classifier_can_be_adapted() {
    let plain = small(Architecture::MobileNetV1).seeded().unwrap();
    assert!(plain.clone().with_logits_probe().probes().is_empty());
    let adapted = plain.with_pixel_input(Layout::Nhwc, &[0.01, 0.02, 0.03], &[-1.0; 3]).unwrap();
    let adapted = adapted.with_softmax().and_then(Graph::with_softmax).unwrap().with_logits_probe();
    assert_eq!(adapted.nodes().iter().filter(|node| matches!(node.op, Op::Softmax { axis: 1, .. })).count(), 1);

    let pixels = inputs(&adapted, 2);
    let floats = pixels[0].to_real().into_iter().zip([0.01, 0.02, 0.03].into_iter().cycle());
    let image = Tensor::new(pixels[0].shape(), floats.map(|(pixel, scale)| pixel * scale - 1.0).collect());
    assert_eq!(eval::run(&adapted, &pixels).probes, eval::run(&plain, &[image]).outputs);
    assert!(adapted.with_pixel_input(Layout::Nhwc, &[1.0; 3], &[0.0; 3]).is_err());
}
