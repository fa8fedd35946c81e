//! The built-in networks.

use icbench_graph::networks::{Architecture, Family, Layer, Network, Parameter, Parameters, Seeded};
use icbench_graph::{Graph, GraphError, Layout, Op, Tensor, eval};

use crate::common::{difference, inputs, op_names};

fn small(architecture: Architecture) -> Network {
    Network { multiplier: 0.25, resolution: [65; 2], softmax: false, ..Network::new(architecture) }
}

/// A member of each table, and the deepest of each family.
fn sample() -> impl Iterator<Item = Architecture> {
    let names = "mobilenet-v1 mobilenet-v2 mobilenet-v3-small mobilenet-v3-large mobilenet-v4-conv-small \
        mobilenet-v4-conv-large mobilenet-v4-hybrid-medium mobilenet-v4-hybrid-large efficientnet-b0 efficientnet-b5 \
        efficientnet-lite4 efficientnet-v2-b0 efficientnet-v2-l efficientnet-v2-rw-s resnet18 resnet34 resnet50 \
        resnet152 convnext-atto convnext-small convnext-v2-atto vit-small-patch32 deit-tiny-distilled";
    names.split(' ').map(|name| name.parse().unwrap())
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

/// Parameters, and millions of multiply-adds, as Keras, torchvision and timm count them for 1000 classes.
#[test]
fn each_network_has_its_published_size() {
    let published = [
        ("mobilenet-v1", 4_231_976, 569),
        ("mobilenet-v2", 3_504_872, 301),
        ("mobilenet-v3-small", 2_542_856, 57),
        ("mobilenet-v3-large", 5_483_032, 217),
        ("resnet18", 11_689_512, 1814),
        ("resnet50", 25_557_032, 4089),
        ("mobilenetv4_conv_small", 3_774_024, 186),
        ("mobilenetv4_conv_medium", 9_715_512, 1080),
        ("mobilenetv4_hybrid_medium", 11_074_648, 1271),
        ("efficientnet_b0", 5_288_548, 386),
        ("efficientnet_b2", 9_109_994, 860),
        ("efficientnet_lite2", 6_092_072, 860),
        ("tf_efficientnetv2_b2", 10_096_086, 1043),
        ("efficientnetv2_rw_t", 13_649_388, 1913),
        ("resnet34", 21_797_672, 3664),
        ("convnext_atto", 3_695_520, 547),
        ("convnextv2_atto", 3_708_400, 547),
        ("deit_tiny_patch16_224", 5_717_416, 1254),
        ("deit_tiny_distilled_patch16_224", 5_910_800, 1261),
    ];
    for (name, parameters, macs) in published {
        let architecture: Architecture = name.parse().unwrap();
        let mut counter = Counter(Seeded::new(architecture), 0);
        let graph = Network { classes: 1000, ..Network::new(architecture) }.build(&mut counter).unwrap();
        assert_eq!((counter.1, (graph.macs() + 500_000) / 1_000_000), (parameters, macs), "{name}");
        if matches!(architecture.family(), Family::MobileNet | Family::ResNet) {
            let unfused = ["ScaleShift", "Activation", "Add"];
            assert!(op_names(&graph).iter().all(|name| !unfused.contains(name)), "{name}");
        }
    }
}

#[test]
fn a_network_is_found_by_our_name_and_by_timms() {
    for architecture in Architecture::ALL {
        assert_eq!(architecture.name().parse(), Ok(architecture));
        assert_eq!(architecture.timm_name().parse(), Ok(architecture));
    }
    for (given, name) in [
        ("mobilenetv4_conv_small", "mobilenet-v4-conv-small"),
        ("mobilenetv2_100", "mobilenet-v2"),
        (" EfficientNet_B0", "efficientnet-b0"),
        ("tf_efficientnetv2_b1", "efficientnet-v2-b1"),
        ("deit_tiny_distilled_patch16_224", "deit-tiny-distilled"),
        ("ResNet-101", "resnet101"),
    ] {
        assert_eq!(given.parse().map(Architecture::name), Ok(name));
    }
    for other in ["mobilenetv2_050", "tf_efficientnet_b0", "vit_base_patch16_384", ""] {
        assert!(other.parse::<Architecture>().unwrap_err().contains("is not one of mobilenet-v1, "), "{other}");
    }
}

/// Weights in which a ViT's position `n` holds `n * n` in every channel.
struct Squares;

impl Parameters for Squares {
    type Error = GraphError;

    fn get(&mut self, layer: Layer, _: Parameter, shape: &[usize]) -> Result<Vec<f32>, GraphError> {
        let value = |index: usize| if layer == Layer::Positions { (index / shape[2]).pow(2) as f32 } else { 0.0 };
        Ok((0..shape.iter().product()).map(value).collect())
    }
}

/// The values are those of timm's `resample_abs_pos_embed`.
#[test]
fn positions_are_resampled_as_timm_does() {
    let network = Network { trained_resolution: [48; 2], resolution: [32, 64], ..small(Architecture::DeitTiny) };
    let graph = network.build_unoptimized(&mut Squares).unwrap();
    let positions = graph.value_ids().find_map(|id| graph.constant(id)).unwrap().to_real();
    let first_channel: Vec<_> = positions.into_iter().step_by(64).collect();
    let expected = [0.0, 4.67074, 7.48859, 12.68419, 17.00034, 37.36809, 45.22861, 57.76922, 67.12804];
    assert!(difference(&first_channel, &expected) < 1e-6, "{first_channel:?}");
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
    for network in sample().map(small).chain([full]) {
        let graph = network.seeded().unwrap();
        assert_eq!(graph.without_subnormal_weights().1, 0);
        let [first, second] = [0.01, 0.04].map(|frequency| {
            let results = eval::run_observed(&graph, &[picture(network.resolution[0], frequency)], |node, tensor| {
                let values = tensor.to_real();
                let size = (values.iter().map(|value| value * value).sum::<f32>() / values.len() as f32).sqrt();
                // All of a narrow squeeze's two or four channels may be negative.
                let is_sound = (0.05..20.0).contains(&size) || values.len() < 8;
                assert!(is_sound, "{} of {network:?} is of size {size}", node.name);
                assert!(!values.iter().any(|value| value.is_subnormal()));
            });
            results.outputs[0].to_real()
        });
        assert!(difference(&first, &second) > 0.05, "{network:?}");
    }
}

#[test]
fn both_layouts_give_the_same_logits() {
    for architecture in sample() {
        let [nhwc, nchw] = [Layout::Nhwc, Layout::Nchw].map(|layout| {
            let graph = Network { layout, ..small(architecture) }.seeded().unwrap();
            let image = picture(65, 0.1).transposed(&Layout::Nhwc.permutation_to(layout));
            eval::run(&graph, &[image]).outputs[0].to_real()
        });
        assert!(difference(&nchw, &nhwc) < 1e-5, "{architecture}");
    }
}

#[test]
fn each_image_of_a_batch_gets_its_own_logits() {
    for architecture in
        [Architecture::MobileNetV4HybridMedium, Architecture::ConvNextV2Atto, Architecture::DeitTinyDistilled]
    {
        let graph = small(architecture).seeded().unwrap();
        let images = [0.01, 0.04].map(|frequency| picture(65, frequency));
        let both = Tensor::new([2, 65, 65, 3], images.iter().flat_map(Tensor::to_real).collect());
        let alone = images.map(|image| eval::run(&graph, &[image]).outputs[0].to_real()).concat();
        let together = eval::run(&graph.with_batch(2).unwrap(), &[both]).outputs[0].to_real();
        assert!(difference(&together, &alone) < 1e-5, "{architecture}");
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
