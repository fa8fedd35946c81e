use super::*;

fn names_of(dataset: &Dataset) -> Vec<&str> {
    dataset.images().iter().map(Image::name).collect()
}

#[test]
fn the_embedded_photographs_all_load() {
    let dataset = Dataset::open(&DatasetOptions { outputs: 1001, ..Default::default() }).unwrap();
    let format = pixel_format(32, 32);
    let loader = Loader::new(Recipe::default(), Exif::Ignore, format, 1).unwrap();
    for image in dataset.images() {
        let mut slot = vec![0; format.image_bytes()];
        loader.load(image, &mut slot).unwrap();
        assert!(slot.iter().any(|&value| value > 128), "{}", image.name());
    }
    assert_eq!(dataset.label_source(), None);
}

#[test]
fn a_folder_lists_its_images_in_order_without_clutter() {
    let files =
        ["b.JPG", "a.webp", "c/d.Bmp", "._a.jpg", ".DS_Store", ".cache/e.png", "__MACOSX/f.jpg", "notes.txt", "g.heic"];
    let dataset = Folder::with_images(&files).open(1000).unwrap();
    assert_eq!(names_of(&dataset), ["a.webp", "b.JPG", "c/d.Bmp"]);
    assert_eq!(warning_codes(&dataset), ["unsupported_images"]);
}

#[cfg(target_os = "linux")]
#[test]
fn links_loops_and_names_that_are_not_utf8_work() {
    use std::os::unix::{ffi::OsStrExt, fs::symlink};
    let folder = Folder::new();
    let odd = folder.write(std::ffi::OsStr::from_bytes(b"caf\xe9.png"), png(noise(4, 4)));
    for (target, link) in
        [(folder.path(), "loop"), (Path::new("self"), "self"), (&odd, "link.png"), (Path::new("gone"), "broken.png")]
    {
        symlink(target, folder.path().join(link)).unwrap();
    }
    let dataset = folder.open(1000).unwrap();
    assert_eq!(names_of(&dataset), ["broken.png", "caf\u{fffd}.png", "link.png"]);
    let loader = Loader::new(Recipe::default(), Exif::Ignore, pixel_format(2, 2), 1).unwrap();
    let skipped = loader.fill(dataset.images(), &[0, 1, 2], &mut [0; 36], OnBadImage::Skip).unwrap();
    assert!(matches!(skipped[..], [(0, ImageError { fault: ImageFault::Unreadable(_), .. })]));
}

#[cfg(unix)]
#[test]
fn a_linked_folder_counts_once_and_brings_no_neighbours() {
    let outer = Folder::with_images(&["set/real/a.jpg", "set/@eaDir/a.jpg", "elsewhere/b.jpg", "neighbour.jpg"]);
    for (target, link) in [("real", "alias"), ("..", "up"), ("../elsewhere", "more"), ("../elsewhere", "more again")] {
        std::os::unix::fs::symlink(target, outer.path().join("set").join(link)).unwrap();
    }
    let images = list_images(&outer.path().join("set")).unwrap();
    assert_eq!(images.iter().map(Image::name).collect::<Vec<_>>(), ["more/b.jpg", "real/a.jpg"]);
}

#[test]
fn one_file_is_a_dataset_whatever_its_extension() {
    let folder = Folder::new();
    let path = folder.write("photo.dat", png(noise(4, 4)));
    let dataset = Dataset::open(&DatasetOptions { path: Some(&path), ..folder.options(1000) }).unwrap();
    assert!(dataset.is_single_image());
    assert_eq!(names_of(&dataset), ["photo.dat"]);
}

#[test]
fn a_missing_or_empty_folder_is_refused() {
    let folder = Folder::with_images(&["notes.txt"]);
    assert_mentions(folder.open(1000).unwrap_err(), &["holds no JPEG"]);
    assert_mentions(list_images(&folder.path().join("absent")).unwrap_err(), &["cannot read", "absent"]);
}

#[cfg(unix)]
#[test]
fn a_pipe_is_refused_as_a_dataset_and_passed_over_in_one() {
    let folder = Folder::with_images(&["a.jpg"]);
    let pipe = folder.path().join("pipe.jpg");
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    assert_mentions(list_images(&pipe).unwrap_err(), &["pipe.jpg", "a file or a folder"]);
    assert_eq!(names_of(&folder.open(1000).unwrap()), ["a.jpg"]);
}

#[test]
fn the_fingerprint_follows_names_sizes_and_labels_but_not_the_place() {
    let fingerprint = |name: &str, content: &str, label: usize| {
        let folder = Folder::new();
        folder.write(name, content);
        folder.write("val.txt", format!("{name} {label}"));
        folder.open(1000).unwrap().fingerprint()
    };
    let original = fingerprint("a.jpg", "x", 1);
    assert_eq!(original, fingerprint("a.jpg", "x", 1));
    for changed in [fingerprint("b.jpg", "x", 1), fingerprint("a.jpg", "xx", 1), fingerprint("a.jpg", "x", 2)] {
        assert_ne!(original, changed);
    }
}
