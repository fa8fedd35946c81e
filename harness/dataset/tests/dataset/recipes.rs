use image::Rgb;

use super::*;

fn named(name: &str) -> Recipe {
    name.parse().unwrap()
}

fn all_recipes() -> [Recipe; 15] {
    [
        named("inception"),
        named("torchvision"),
        Recipe::Torchvision { scale: Scale::CropFraction(0.95), filter: Filter::Bicubic },
        Recipe::Torchvision { scale: Scale::ShortSide(256), filter: Filter::Bilinear },
        named("torchvision(squash 0.9, bicubic)"),
        named("mlperf"),
        Recipe::MLPERF.with_filter(Filter::Area).unwrap(),
        Recipe::MLPERF.with_crop(0.75),
        Recipe::INCEPTION.with_crop(0.75),
        named("stretch"),
        Recipe::STRETCH.with_filter(Filter::Nearest).unwrap(),
        Recipe::STRETCH.with_filter(Filter::Lanczos).unwrap(),
        Recipe::STRETCH.with_filter(Filter::Area).unwrap(),
        named("ck"),
        Recipe::Ck { crop_percent: 87.5, intermediate_side: 256 },
    ]
}

#[test]
fn every_recipe_is_read_back_as_it_is_printed() {
    for recipe in all_recipes().into_iter().chain([Recipe::CK.with_crop(0.9)]) {
        assert_eq!(named(&recipe.to_string().to_uppercase()), recipe);
    }
    assert_mentions("mlperf(lanczos)".parse::<Recipe>().unwrap_err(), &["mlperf", "lanczos"]);
    assert_mentions("inception(via 3)".parse::<Recipe>().unwrap_err(), &["`via 3`"]);
}

#[test]
fn scaling_the_short_side_does_not_squash() {
    let folder = Folder::new();
    let stripes =
        RgbImage::from_fn(400, 200, |x, _| Rgb(if (100..300).contains(&x) { [255, 0, 0] } else { [0, 0, 255] }));
    let path = folder.write("stripes.png", png(stripes));
    let is_all = |recipe, channel_order, colour: [u8; 3]| {
        let format = InputFormat { channel_order, ..pixel_format(224, 224) };
        load(&path, named(recipe), Exif::Ignore, format).unwrap().chunks(3).all(|pixel| pixel == colour)
    };
    for recipe in ["torchvision", "mlperf"] {
        assert!(is_all(recipe, ChannelOrder::Rgb, [255, 0, 0]) && is_all(recipe, ChannelOrder::Bgr, [0, 0, 255]));
    }
    assert!(!is_all("inception", ChannelOrder::Rgb, [255, 0, 0]));
}

#[test]
fn a_plain_image_of_any_shape_stays_plain_to_its_edges() {
    let mut random = fastrand::Rng::with_seed(2);
    let shapes: Vec<_> = (0..40).map(|_| (random.u32(1..300), random.u32(1..300))).collect();
    let folder = Folder::new();
    for (width, height) in [(1, 1), (2, 1), (1, 70_000), (70_000, 1), (3, 5000)].into_iter().chain(shapes) {
        let path = folder.write("plain.png", png(RgbImage::from_pixel(width, height, Rgb([10, 200, 255]))));
        for recipe in all_recipes() {
            let side = random.usize(1..64);
            let format = pixel_format(side, side + random.usize(0..3));
            let pixels = load(&path, recipe, Exif::Ignore, format).unwrap();
            let worst = pixels.iter().zip([10, 200, 255].iter().cycle()).map(|(a, b)| a.abs_diff(*b)).max();
            // OpenCV rounds down in its sums, and a weight shared among thousands of pixels has few bits.
            assert!(worst <= Some(1), "{recipe} of {width}x{height} to {side}: {worst:?}");
        }
    }
}

#[test]
fn parameters_that_cannot_fill_the_input_are_refused() {
    let scales = [0.0, -1.0, 1.5, f64::NAN].map(Scale::CropFraction).into_iter().chain([Scale::ShortSide(100)]);
    let recipes = scales.map(|scale| Recipe::Torchvision { scale, filter: Filter::Bilinear });
    for recipe in recipes.chain([Recipe::Ck { crop_percent: 0.0, intermediate_side: 0 }]) {
        assert_mentions(Loader::new(recipe, Exif::Ignore, pixel_format(224, 224), 1).unwrap_err(), &["224x224"]);
    }
}

/// How far our pixels are from the original library's.
#[derive(Debug)]
struct Difference {
    case: String,
    largest: u8,
    mean: f64,
}

fn compare_with_libraries(cases: &[(&Path, Recipe, usize, usize)]) -> Vec<Difference> {
    let folder = Folder::new();
    let output = |case: usize| folder.path().join(case.to_string());
    let requests = cases.iter().enumerate().map(|(case, (path, recipe, width, height))| {
        format!("{}\t{recipe}\t{width}\t{height}\t{}\n", path.display(), output(case).display())
    });
    python("recipes.py", &folder.write("requests", requests.collect::<String>()));

    let compare = |(case, &(path, recipe, width, height)): (usize, &(&Path, Recipe, usize, usize))| {
        let ours = load(path, recipe, Exif::Ignore, pixel_format(width, height)).unwrap();
        let theirs = fs::read(output(case)).unwrap();
        assert_eq!(ours.len(), theirs.len());
        let gaps = || ours.iter().zip(&theirs).map(|(a, b)| a.abs_diff(*b));
        Difference {
            case: format!("{recipe} of {} to {width}x{height}", path.display()),
            largest: gaps().max().unwrap(),
            mean: gaps().map(f64::from).sum::<f64>() / ours.len() as f64,
        }
    };
    cases.iter().enumerate().map(compare).collect()
}

/// Noise is the hardest picture: a crop that is off by a pixel, or another filter, changes values by tens.
#[test]
#[ignore = "needs ICBENCH_TEST_PYTHON with Pillow, OpenCV and SciPy"]
fn each_recipe_matches_its_original_library_needs_python() {
    let folder = Folder::new();
    let shapes = [(500, 375), (333, 500), (259, 256), (512, 512), (40, 31), (2, 3), (1, 1), (3, 400)];
    let paths = shapes.map(|(width, height)| folder.write(format!("{width}x{height}.png"), png(noise(width, height))));
    let mut cases = Vec::new();
    for path in &paths {
        for recipe in all_recipes() {
            cases.extend([(path.as_path(), recipe, 224, 224), (path.as_path(), recipe, 97, 64)]);
        }
    }
    for (Difference { case, largest, mean }, (_, recipe, ..)) in compare_with_libraries(&cases).into_iter().zip(&cases)
    {
        // Pillow's and OpenCV's integers are copied exactly; sums in floats tip a rare half.
        let allowed = u8::from(matches!(recipe, Recipe::Ck { .. } | Recipe::Mlperf { filter: Filter::Area, .. }));
        assert!(largest <= allowed && mean < 0.002, "{case}: largest {largest}, mean {mean}");
    }
}

#[test]
#[ignore = "needs ICBENCH_TEST_DATA and ICBENCH_TEST_PYTHON with Pillow"]
fn photographs_give_exactly_pillows_pixels_needs_data_needs_python() {
    let images = list_images(&test_data().join("imagenet-200")).unwrap();
    let cases: Vec<_> = images.iter().map(|image| (image.path(), Recipe::INCEPTION, 224, 224)).collect();
    for Difference { case, largest, mean } in compare_with_libraries(&cases) {
        assert_eq!(largest, 0, "{case}: mean {mean}");
    }
}
