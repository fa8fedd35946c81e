use image::{GrayImage, ImageBuffer, ImageFormat, Luma, Rgb, Rgba, RgbaImage};

use super::*;

const RED: [u8; 3] = [255, 0, 0];

fn fixture(name: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)).unwrap()
}

/// The file's content at 8x8, under a name that says nothing true about it.
fn decode(content: &[u8], exif: Exif) -> Result<Vec<u8>, ImageError> {
    load(&Folder::new().write("x.JPEG", content), Recipe::INCEPTION, exif, pixel_format(8, 8))
}

fn is_close(pixels: &[u8], colour: [u8; 3]) -> bool {
    pixels.iter().zip(colour.iter().cycle()).all(|(value, expected)| value.abs_diff(*expected) <= 4)
}

#[test]
fn every_kind_of_red_file_decodes_to_red() {
    let red = RgbImage::from_pixel(24, 16, Rgb(RED));
    let stored = ["red-cmyk.jpg", "red-ycck.jpg", "red-progressive.jpg", "red-palette.png", "red-lossy.webp"];
    let made = [
        ("alpha", encode(RgbaImage::from_pixel(24, 16, Rgba([255, 0, 0, 7])), ImageFormat::Png)),
        ("16 bits", encode(ImageBuffer::from_pixel(24, 16, Rgb([u16::MAX, 0, 255])), ImageFormat::Png)),
        ("jpeg", encode(red.clone(), ImageFormat::Jpeg)),
        ("webp", encode(red.clone(), ImageFormat::WebP)),
        ("bmp", encode(red, ImageFormat::Bmp)),
    ];
    for (kind, content) in stored.map(|name| (name, fixture(name))).into_iter().chain(made) {
        let pixels = decode(&content, Exif::Ignore).unwrap();
        assert!(is_close(&pixels, RED), "{kind}: {:?}", &pixels[..6]);
    }
}

#[test]
#[ignore = "needs ICBENCH_TEST_PYTHON with Pillow and OpenCV"]
fn every_kind_of_file_gives_pillows_picture_needs_python() {
    let folder = Folder::new();
    python("image_kinds.py", folder.path());
    let unscaled = Recipe::Torchvision { scale: Scale::CropFraction(1.0), filter: Filter::Bilinear };
    let compare = |image: &Image| {
        let [width, height] = [1, 2].map(|word| image.name().split([' ', '.']).nth(word).unwrap().parse().unwrap());
        let ours = load(image.path(), unscaled, Exif::Ignore, pixel_format(width, height));
        let (ours, theirs) = (ours.map_err(|error| error.to_string())?, fs::read(image.path().with_extension("rgb")));
        let largest = ours.iter().zip(theirs.unwrap()).map(|(a, b)| a.abs_diff(b)).max().unwrap();
        // Decoders may round the transform and enlarge the colour planes in their own ways.
        let allowed = if image.name().starts_with("lossy") { 12 } else { 0 };
        if largest > allowed { Err(format!("{}: off by {largest}", image.name())) } else { Ok(()) }
    };
    let wrong: Vec<_> = list_images(folder.path()).unwrap().iter().filter_map(|image| compare(image).err()).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn sixteen_bits_of_grey_are_scaled_and_not_clipped() {
    let grey = encode(ImageBuffer::from_pixel(9, 9, Luma([100_u16 * 257])), ImageFormat::Png);
    assert_eq!(decode(&grey, Exif::Ignore).unwrap(), [100; 8 * 8 * 3]);
}

#[test]
fn damaged_bytes_give_pixels_or_an_error() {
    let made = [ImageFormat::Jpeg, ImageFormat::WebP, ImageFormat::Bmp].map(|format| encode(noise(17, 9), format));
    let stored = ["red-cmyk.jpg", "red-ycck.jpg", "red-progressive.jpg", "red-lossy.webp", "turned.jpg"].map(fixture);
    let (folder, mut random) = (Folder::new(), fastrand::Rng::with_seed(3));
    for original in made.iter().chain(&stored) {
        let accepted = (0..500).filter(|_| {
            let mut content = original.clone();
            for _ in 0..random.usize(1..4) {
                content[random.usize(..original.len())] = random.u8(..) >> random.u8(..8);
            }
            load(&folder.write("x.jpg", content), Recipe::MLPERF, Exif::Apply, pixel_format(8, 8)).is_ok()
        });
        assert!((1..500).contains(&accepted.count()));
    }
}

#[test]
fn a_grey_image_gets_three_channels_and_leaves_its_neighbours_alone() {
    let folder = Folder::new();
    folder.write("a.png", png(RgbImage::from_pixel(9, 9, Rgb(RED))));
    folder.write("b.jpg", encode(GrayImage::from_pixel(9, 9, Luma([128])), ImageFormat::Jpeg));
    folder.write("c.png", png(RgbImage::from_pixel(9, 9, Rgb([0, 0, 255]))));
    let mut buffer = [1; 9];
    let loader = Loader::new(Recipe::INCEPTION, Exif::Ignore, pixel_format(1, 1), 2).unwrap();
    loader.fill(&list_images(folder.path()).unwrap(), &[0, 1, 2], &mut buffer, OnBadImage::Fail).unwrap();
    assert_eq!(buffer, [255, 0, 0, 128, 128, 128, 0, 0, 255]);
}

#[test]
fn orientation_is_applied_only_on_request_and_damaged_metadata_is_harmless() {
    let white_corners = |content: &[u8], exif| {
        let pixels = decode(content, exif).unwrap();
        [0, 7, 56, 63].map(|corner| pixels[corner * 3] > 128)
    };
    let (left, top) = ([true, false, true, false], [true, true, false, false]);
    let mut content = fixture("turned.jpg");
    assert_eq!(white_corners(&content, Exif::Ignore), left);
    assert_eq!(white_corners(&content, Exif::Apply), top);
    let block = content.windows(4).position(|bytes| bytes == b"Exif").unwrap();
    content[block + 10..block + 20].fill(0xee);
    assert_eq!(white_corners(&content, Exif::Apply), left);
}

#[test]
fn a_file_cut_anywhere_is_an_error_unless_every_pixel_survives() {
    let formats = [ImageFormat::Jpeg, ImageFormat::Png, ImageFormat::WebP, ImageFormat::Bmp];
    let files = formats.map(|format| encode(noise(24, 24), format));
    for (file, content) in
        files.into_iter().chain(["detailed-progressive.jpg", "red-lossy.webp"].map(fixture)).enumerate()
    {
        let whole = decode(&content, Exif::Ignore).unwrap();
        for length in 0..content.len() {
            if let Ok(pixels) = decode(&content[..length], Exif::Ignore) {
                assert!(
                    pixels == whole && length + 20 > content.len(),
                    "file {file} cut to {length} of {}",
                    content.len()
                );
            }
        }
    }
}

#[test]
fn a_jpeg_that_ends_properly_but_early_is_an_error() {
    let content = encode(noise(64, 64), ImageFormat::Jpeg);
    assert!(decode(&[&content[..content.len() / 2], b"\xff\xd9"].concat(), Exif::Ignore).is_err());
}

#[test]
fn stray_bytes_around_a_jpegs_picture_are_harmless() {
    let content = encode(noise(64, 64), ImageFormat::Jpeg);
    let whole = decode(&content, Exif::Ignore).unwrap();
    let tables = content.windows(2).position(|marker| marker == b"\xff\xdb").unwrap();
    for place in [tables, content.len() - 2, content.len()] {
        let padded = [&content[..place], b"stray bytes", &content[place..]].concat();
        assert_eq!(decode(&padded, Exif::Ignore).unwrap(), whole, "at {place}");
    }
}

#[test]
fn bad_images_fail_by_name_or_are_skipped() {
    let folder = Folder::new();
    for index in 0..10 {
        folder.write(format!("{index}.jpg"), png(RgbImage::from_pixel(2, 2, Rgb([index; 3]))));
    }
    let content = encode(noise(64, 64), ImageFormat::Jpeg);
    folder.write("2.jpg", &content[..content.len() / 2]);
    folder.write("7.jpg", "");
    let images = list_images(folder.path()).unwrap();
    for threads in [1, 3] {
        let loader =
            Loader::new(Recipe::INCEPTION, Exif::Ignore, InputFormat { channels: 1, ..pixel_format(1, 1) }, threads)
                .unwrap();
        let (all, mut buffer): (Vec<_>, _) = ((0..10).collect(), [99; 11]);
        assert_mentions(
            loader.fill(&images, &all, &mut buffer, OnBadImage::Fail).unwrap_err(),
            &["2.jpg", "truncated"],
        );

        let skipped = loader.fill(&images, &all, &mut buffer, OnBadImage::Skip).unwrap();
        assert_eq!(skipped.iter().map(|(index, _)| *index).collect::<Vec<_>>(), [2, 7]);
        assert_mentions(&skipped[1].1, &["7.jpg", "empty"]);
        assert_eq!(buffer, [0, 1, 99, 3, 4, 5, 6, 99, 8, 9, 99]);
    }
}

#[test]
fn an_image_over_the_limit_is_refused_from_its_header() {
    let mut jpeg = encode(noise(8, 8), ImageFormat::Jpeg);
    let frame = jpeg.windows(2).position(|marker| marker == b"\xff\xc0").unwrap();
    jpeg[frame + 5..frame + 9].copy_from_slice([20_000_u16.to_be_bytes(); 2].as_flattened());
    let mut bmp = encode(noise(8, 8), ImageFormat::Bmp);
    bmp[18..26].copy_from_slice([20_000_u32.to_le_bytes(); 2].as_flattened());
    for content in [jpeg, bmp] {
        assert_mentions(decode(&content, Exif::Ignore).unwrap_err(), &["x.JPEG", "20000x20000", "200 megapixels"]);
    }
    assert_mentions(decode(b"<html>", Exif::Ignore).unwrap_err(), &["not a JPEG"]);
}
