//! The ways in which models are usually fed: what is assumed, and the rivals that a trial sets against it.

use icbench_dataset::{ChannelOrder, Element, InputFormat, Normalize, Packer, Recipe};
use icbench_graph::Layout;
use icbench_import::{Exporter, Normalization};

use super::{Feed, Preprocessing};
use crate::Settings;
use crate::interface::Interface;
use crate::model::{Model, Origin};
use icbench_record::Resolution;

/// What the rounding of an 8-bit input's scale and zero point may move a pixel by, in steps.
const ROUNDING_STEPS: f32 = 2.0;
/// CIFAR's statistics are tried up to this side.
const LARGEST_THUMBNAIL: usize = 64;
/// The sides at which MobileNets were published.
const MOBILENET_SIDES: [usize; 4] = [192, 160, 128, 96];
const COMMON_SIDES: [usize; 10] = [256, 192, 160, 128, 96, 64, 32, 28, 299, 384];

pub fn recipe(model: &Model) -> Recipe {
    let is_pytorchs = matches!(model.origin, Origin::File { .. }) && model.stated.exporter == Some(Exporter::PyTorch);
    if is_pytorchs { Recipe::TORCHVISION } else { Recipe::INCEPTION }
}

pub fn normalize(interface: &Interface) -> Normalize {
    match (plain_pixels(interface), interface.layout) {
        (Some(_), _) if is_calibrated_for_imagenet(interface) => Normalize::Imagenet,
        (Some(plain), _) => plain,
        (None, Layout::Nhwc) => Normalize::Symmetric,
        (None, Layout::Nchw) => Normalize::Imagenet,
    }
}

/// The mapping that a model states. On an 8-bit input it often comes to storing the pixels as they are.
pub fn of_model(Normalization { mean, std }: Normalization, interface: &Interface) -> Normalize {
    let own = Normalize::from_mean_and_deviation(mean.map(|mean| mean / 255.0), std.map(|std| std / 255.0));
    plain_pixels(interface).filter(|&plain| is_stored_alike(own, plain, interface)).unwrap_or(own)
}

/// The mapping that fills an 8-bit input with the pixels as they are.
fn plain_pixels(interface: &Interface) -> Option<Normalize> {
    match interface.format.element {
        Element::U8 => Some(Normalize::None),
        Element::I8 => Some(Normalize::Minus128),
        Element::F32 => None,
    }
}

/// What an input stores for black and for white, in each colour.
fn stored_extremes(normalize: Normalize, interface: &Interface) -> impl Iterator<Item = f32> {
    let format = InputFormat { normalize, ..interface.format };
    normalize.extremes().map(move |value| format.stored(value))
}

fn is_stored_alike(one: Normalize, other: Normalize, interface: &Interface) -> bool {
    stored_extremes(one, interface).zip(stored_extremes(other, interface)).all(|(a, b)| (a - b).abs() <= ROUNDING_STEPS)
}

/// Whether an 8-bit input's range is just that of pixels under ImageNet's mean and deviation.
fn is_calibrated_for_imagenet(interface: &Interface) -> bool {
    let lowest = if interface.format.element == Element::I8 { -128.0 } else { 0.0 };
    let ends = || stored_extremes(Normalize::Imagenet, interface);
    let is_near = |end: Option<f32>, bound: f32| end.is_some_and(|end| (end - bound).abs() <= ROUNDING_STEPS);
    is_near(ends().reduce(f32::min), lowest) && is_near(ends().reduce(f32::max), lowest + 255.0)
}

/// `first`, then those of `others` that the input can hold and stores differently.
fn distinct(first: Normalize, others: impl IntoIterator<Item = Normalize>, interface: &Interface) -> Vec<Normalize> {
    let mut kept = vec![first];
    for normalize in plain_pixels(interface).into_iter().chain(others) {
        let is_alike = |&other: &Normalize| match interface.format.element {
            Element::F32 => other == normalize,
            _ => is_stored_alike(other, normalize, interface),
        };
        if Packer::new(InputFormat { normalize, ..interface.format }).is_ok() && !kept.iter().any(is_alike) {
            kept.push(normalize);
        }
    }
    kept
}

const COMMON: [Normalize; 4] = [Normalize::Imagenet, Normalize::Symmetric, Normalize::Unit, Normalize::None];

/// The assumed normalisation, and the other common ones.
pub fn common_normalizations(feed: &Feed, interface: &Interface) -> Vec<Normalize> {
    distinct(feed.normalize.value, COMMON, interface)
}

/// `current` under each normalisation and channel order that may be the model's. The more usual come first.
pub fn pixel_rivals(current: Preprocessing, feed: &Feed, interface: &Interface) -> Vec<Preprocessing> {
    let is_grey = interface.format.channels == 1;
    let is_thumbnail = current.resolution.height.max(current.resolution.width) <= LARGEST_THUMBNAIL;
    let rare = [
        Some(Normalize::Minus128),
        (!is_grey).then_some(Normalize::CAFFE),
        (!is_grey && is_thumbnail).then_some(Normalize::CIFAR10),
        is_grey.then_some(Normalize::MNIST),
    ];
    let normalizations = if feed.normalize.is_known() {
        vec![current.normalize]
    } else {
        distinct(feed.normalize.value, COMMON.into_iter().chain(rare.into_iter().flatten()), interface)
    };
    let with = |normalize, channel_order| Preprocessing { normalize, channel_order, ..current };
    if feed.channel_order.is_known() {
        return normalizations.into_iter().map(|normalize| with(normalize, current.channel_order)).collect();
    }
    // Caffe's means go with OpenCV's order.
    let orders = |normalize| match normalize {
        Normalize::CAFFE => [ChannelOrder::Bgr, ChannelOrder::Rgb],
        _ => [ChannelOrder::Rgb, ChannelOrder::Bgr],
    };
    let in_order = |rank: usize| normalizations.iter().map(move |&normalize| with(normalize, orders(normalize)[rank]));
    in_order(0).chain(in_order(1)).collect()
}

/// `current`, then the other common recipes, with any crop or filter that the settings give.
pub fn recipe_rivals(current: Preprocessing, feed: &Feed, settings: &Settings) -> Vec<Preprocessing> {
    let common = [Recipe::INCEPTION, Recipe::TORCHVISION, Recipe::STRETCH, Recipe::TORCHVISION.with_crop(1.0)];
    let mut rivals = vec![current];
    if feed.recipe.is_known() {
        return rivals;
    }
    for recipe in common.into_iter().filter_map(|recipe| settings.adjust(recipe).ok()) {
        if rivals.iter().all(|rival| rival.recipe != recipe) {
            rivals.push(Preprocessing { recipe, ..current });
        }
    }
    rivals
}

/// Other sizes that a model which does not state its own may have been trained at.
pub fn other_resolutions(model: &Model, images: Option<Resolution>) -> Vec<Resolution> {
    match model.origin {
        Origin::BuiltIn(_) => MOBILENET_SIDES.map(Resolution::square).into(),
        Origin::File { .. } => {
            let common = COMMON_SIDES.map(Resolution::square);
            let is_modest = |size: &Resolution| size.height * size.width <= 512 * 512;
            images
                .filter(is_modest)
                .into_iter()
                .chain(common.into_iter().filter(|&size| Some(size) != images))
                .collect()
        }
    }
}
