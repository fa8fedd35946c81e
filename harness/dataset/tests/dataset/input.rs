use super::*;

fn pack(format: InputFormat, rgb: &[u8]) -> Vec<u8> {
    let mut slot = vec![0; format.image_bytes()];
    Packer::new(format).unwrap().pack(rgb, &mut slot);
    slot
}

fn pack_floats(format: InputFormat, rgb: &[u8]) -> Vec<f32> {
    pack(InputFormat { element: Element::F32, ..format }, rgb)
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(f32::from_ne_bytes)
        .collect()
}

#[test]
fn nchw_transposes_the_pixels() {
    let planar = |width, height| InputFormat { layout: Layout::Nchw, ..pixel_format(width, height) };
    let counting: Vec<u8> = (0..18).collect();
    assert_eq!(pack(pixel_format(2, 2), &counting[..12]), counting[..12]);
    assert_eq!(pack(planar(2, 2), &counting[..12]), [0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11]);
    assert_eq!(pack(planar(3, 2), &counting), [0, 3, 6, 9, 12, 15, 1, 4, 7, 10, 13, 16, 2, 5, 8, 11, 14, 17]);
    assert_eq!(
        pack(InputFormat { channel_order: ChannelOrder::Bgr, ..planar(2, 1) }, &counting[..6]),
        [2, 5, 1, 4, 0, 3]
    );
}

#[test]
fn each_normalisation_stores_its_formula_and_follows_the_channel_order() {
    let custom = Normalize::from_mean_and_deviation([0.0, 0.1, 0.5], [1.0, 0.5, 0.25]);
    let cases = [
        ("none".parse().unwrap(), [0.0, 51.0, 255.0]),
        ("Minus128".parse().unwrap(), [-128.0, -77.0, 127.0]),
        ("unit".parse().unwrap(), [0.0, 0.2, 1.0]),
        ("symmetric".parse().unwrap(), [-1.0, -0.6, 1.0]),
        ("IMAGENET".parse().unwrap(), [-2.117_904, -1.142_857, 2.64]),
        (custom, [0.0, 0.2, 2.0]),
    ];
    for (normalize, mut expected) in cases {
        let mut pixel = [0.0, 51.0, 255.0];
        for channel_order in [ChannelOrder::Rgb, ChannelOrder::Bgr] {
            let stored = pack_floats(InputFormat { normalize, channel_order, ..pixel_format(1, 1) }, &[0, 51, 255]);
            let (scale, bias) = Normalize::scale_and_bias(normalize, channel_order);
            for channel in 0..3 {
                assert!((stored[channel] - expected[channel]).abs() < 1e-6, "{normalize} {channel_order}: {stored:?}");
                assert!((pixel[channel] * scale[channel] + bias[channel] - expected[channel]).abs() < 1e-6);
            }
            expected.reverse();
            pixel.reverse();
        }
    }
}

#[test]
fn integer_inputs_take_only_what_they_can_hold() {
    let signed = InputFormat { element: Element::I8, normalize: Normalize::Minus128, ..pixel_format(1, 1) };
    assert_eq!(pack(signed, &[0, 128, 255]), [-128_i8, 0, 127].map(i8::cast_unsigned));
    let refusal = |element, normalize| Packer::new(InputFormat { element, normalize, ..signed }).unwrap_err();
    assert_mentions(refusal(Element::I8, Normalize::None), &["int8", "minus128"]);
    assert_mentions(refusal(Element::U8, Normalize::Symmetric), &["symmetric", "uint8"]);
    assert_mentions(refusal(Element::F32, Normalize::from_mean_and_deviation([0.0; 3], [0.0; 3])), &["deviation"]);
    assert_mentions(Packer::new(InputFormat { channels: 4, ..signed }).unwrap_err(), &["4 channels"]);
}

#[test]
fn a_quantized_input_takes_any_normalisation_through_its_scale_and_zero_point() {
    let format = |element, zero_point, normalize| InputFormat {
        element,
        quantization: Some((0.02, zero_point)),
        normalize,
        ..pixel_format(1, 1)
    };
    // ImageNet's mapping gives -2.118, -1.143 and 2.64.
    assert_eq!(pack(format(Element::U8, 110, Normalize::Imagenet), &[0, 51, 255]), [4, 53, 242]);
    let saturated = [-106_i8, -57, 127].map(i8::cast_unsigned);
    assert_eq!(pack(format(Element::I8, 0, Normalize::Imagenet), &[0, 51, 255]), saturated);
    assert_eq!(pack(format(Element::U8, 110, Normalize::None), &[0, 51, 255]), [0, 51, 255]);
    assert_mentions(Packer::new(format(Element::I8, 0, Normalize::None)).unwrap_err(), &["int8", "minus128"]);
}

#[test]
fn every_normalisation_is_read_back_as_it_is_printed() {
    let (mean, deviation) = ([0.1, -0.25, 1.0 / 3.0], [1.0, 2e-3, 57.375]);
    for normalize in [Normalize::Custom { mean, deviation }, Normalize::Levels { mean, deviation }, Normalize::CAFFE] {
        assert_eq!(normalize.to_string().parse(), Ok(normalize));
    }
    assert_eq!("(0.5, 0.25,1)".parse(), Ok(icbench_dataset::Rgb([0.5, 0.25, 1.0])));
    assert_mentions("0,5 0,5 0,5".parse::<icbench_dataset::Rgb>().unwrap_err(), &["three numbers"]);
}

#[test]
fn one_channel_is_pillows_grey() {
    let grey = InputFormat { channels: 1, ..pixel_format(4, 1) };
    assert_eq!(pack(grey, &[255, 0, 0, 0, 255, 0, 0, 0, 255, 255, 255, 255]), [76, 150, 29, 255]);
}

#[test]
fn an_unknown_name_lists_the_known_ones() {
    assert_mentions("caffe".parse::<Recipe>().unwrap_err(), &["`caffe`", "inception, torchvision, mlperf, ck"]);
    assert_eq!("MLPerf".parse::<Recipe>().unwrap().to_string(), "mlperf");
}
