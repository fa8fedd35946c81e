use super::*;

const IMAGES: [&str; 3] = ["a.jpg", "café, au lait.JPEG", "sub/c d.png"];
const LABELS: [Option<usize>; 3] = [Some(65), Some(0), Some(999)];

fn read(content: impl AsRef<[u8]>) -> Result<Labels, Error> {
    read_labels(&Folder::new().write("val.txt", content), &IMAGES, &Classes::for_outputs(1001))
}

#[test]
fn files_as_people_save_them_give_the_same_labels() {
    let files = [
        "a.jpg 65\ncafé, au lait.JPEG 0\nsub/c d.png 999\n",
        "\u{feff}sub/c d.png\t999\r\n\r\na.jpg   65 \r\ncafé, au lait.JPEG 0\r\n\r\n",
        "a.jpg 65\rcafé, au lait.JPEG 0\rsub/c d.png 999",
        "Validation labels, 2012\n# a remark\nfile label\na.jpg 65\ncafé, au lait.JPEG 0\nsub/c d.png 999",
        "Class labels\na.jpg 65\ncafé, au lait.JPEG 0\nsub/c d.png 999",
        "65 a.jpg\n0 café, au lait.JPEG\n999 sub/c d.png",
        "a.jpg sea snake\ncafé, au lait.JPEG tench, Tinca tinca\nsub/c d.png Toilet_Paper",
        "image,label\na.jpg,65\n\"café, au lait.JPEG\",0\n,\nsub/c d.png,999",
        "image, label\na.jpg, 65\n\"café, au lait.JPEG\", 0\nsub/c d.png, 999",
        "sep=;\nMy labels;;\nClass;File;\n65,0;a.jpg;\n0,0;café, au lait.JPEG;\n999,0;sub/c d.png;",
        ",path,split,Label\n0,a.jpg,val,65.0\n1,\"café, au lait.JPEG\",val,0.0\n2,sub/c d.png,val,999.0",
        "a.jpg|65|sea snake\ncafé, au lait.JPEG|0|tench\nsub/c d.png|999|toilet tissue",
        "ImageId\tPredictionString\na\tn01751748 1 2 3 4\ncafé, au lait\tn01440764 1 2 3 4\nc d\tN15075141 1 2 3 4",
        "a.jpg 6.5e+01\ncafe\u{301}, au\u{a0}lait.JPEG 0.0e+00\nsub/c d.png 9.99e+02",
        "./A.JPG 65\nCAFÉ, AU LAIT.jpeg 0\nsub\\c d.png 999",
        "/data/val/a.jpg 65\nC:\\val\\café, au lait.JPEG 0\nval/sub/c d.png 999",
    ];
    for text in files {
        let labels = read(text).unwrap_or_else(|error| panic!("{text:?}: {error}"));
        assert_eq!((labels.classes, labels.warnings), (LABELS.to_vec(), vec![]), "{text:?}");
    }
    let utf16: Vec<_> = format!("\u{feff}{}", files[0]).encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read(utf16).unwrap().classes, LABELS);
}

#[test]
fn a_file_that_cannot_be_trusted_is_refused_with_the_cause() {
    let cases: [(&[u8], &[&str]); 13] = [
        (b"\n\na.jpg 1000", &["val.txt, line 3", "1000", "0 to 999"]),
        (b"a.jpg,1\n\nabsent.jpg,-2", &["line 3", "-2", "out of range"]),
        (b"a.jpg 6.5", &["`6.5`"]),
        (b"a.jpg;1.000", &["`1.000`"]),
        (b"a.jpg unicorn", &["`unicorn`", "not the name"]),
        (b"a.jpg crane", &["134", "517"]),
        (b"a.jpg,1\nsub/c d.png,", &["line 2", "no label"]),
        (b"a.jpg 1\na.jpg 2", &["line 2", "line 1"]),
        (b"a.jpg,1,2", &["which column", "`label`"]),
        (b"{\"file\": \"a.jpg\", \"label\": 1}\n{\"file\"", &["line 2", "JSON"]),
        (b"other.jpg 1", &["no line gives", "other.jpg 1"]),
        (b"\n", &["no labels"]),
        (b"a.jpg 1\r\ncaf\xe9.jpg 1", &["line 2", "UTF-8"]),
    ];
    for (content, parts) in cases {
        assert_mentions(read(content).unwrap_err(), parts);
    }
}

#[test]
fn gaps_on_either_side_are_warned_of() {
    let labels = read("gone.jpg 1\na.jpg 65\nother/c d.png 2").unwrap();
    assert_eq!(labels.classes, [Some(65), None, None]);
    assert_mentions(&labels.warnings[0].message, &["2 of 3 images have no label"]);
    assert_mentions(&labels.warnings[1].message, &["2 labelled images", "gone.jpg"]);
}

#[test]
fn similar_names_are_not_confused() {
    let folder = Folder::with_images(&["0.png", "1.png", "x/2.png", "y/2.png"]);
    folder.write("labels.csv", "1,0.png\n0,1.png\n5,train/0.png\n2,x/2.png\n3,y/2.png");
    assert_eq!(labels_of(&folder.open(10).unwrap()), [1, 0, 2, 3].map(Some));
    folder.write("labels.csv", "2.png,1");
    assert_mentions(folder.open(10).unwrap_err(), &["x/2.png or y/2.png"]);
}

#[test]
fn the_option_replaces_or_switches_off_the_folders_labels() {
    let folder = Folder::with_images(&["n01440764/a.jpg"]);
    folder.write("VAL.TXT", "a.jpg 1");
    let given = folder.write("given.csv", "a.jpg,2");
    let open = |labels| Dataset::open(&DatasetOptions { labels, ..folder.options(1000) }).unwrap();
    for (labels, source, label) in [
        (None, Some("VAL.TXT"), Some(1)),
        (Some(&*given), Some("given.csv"), Some(2)),
        (Some(Path::new("None")), None, None),
    ] {
        let dataset = open(labels);
        assert_eq!((dataset.label_source(), labels_of(&dataset)), (source, vec![label]));
    }
}

#[test]
fn subfolders_are_matched_by_id_name_or_index() {
    let cases = [
        ["n01440764/a.jpg", "n03888257/a.jpg"],
        ["train/n01440764/images/a.jpg", "train/n03888257-parachute/a.jpg"],
        ["Tinca_tinca/a.jpg", "chute/a.jpg"],
        ["0/a.jpg", "701/a.jpg"],
    ];
    for names in cases {
        let dataset = Folder::with_images(&names).open(1001).unwrap();
        assert_eq!((labels_of(&dataset), warning_codes(&dataset)), (vec![Some(0), Some(701)], vec![]), "{names:?}");
        assert_eq!(dataset.label_source(), Some("subfolders"));
    }
}

#[test]
fn subfolders_that_fit_no_class_are_not_used() {
    let dataset = Folder::with_images(&["2023/a.jpg", "2024/a.jpg"]).open(1000).unwrap();
    assert_eq!((labels_of(&dataset), warning_codes(&dataset)), (vec![None, None], vec!["labels_not_used"]));
}

#[test]
fn no_label_file_causes_a_panic() {
    let pieces =
        ["a.jpg", "sub/c d.png", "é", " ", "\t", ",", ";", "\"", "\n", "\r", "7", "-", ".", "n01440764", "label"];
    let mut random = fastrand::Rng::with_seed(1);
    let (folder, classes) = (Folder::new(), Classes::for_outputs(10));
    let accepted = (0..2000).filter(|_| {
        let text: String = (0..random.usize(..12)).map(|_| random.choice(pieces).unwrap()).collect();
        let path = folder.write("file.txt", text);
        let names_fit = Classes::from_file(&path, 2).map(|classes| classes.count());
        assert!(matches!(names_fit, Ok(2) | Err(_)));
        read_labels(&path, &IMAGES, &classes)
            .is_ok_and(|labels| labels.classes.iter().flatten().all(|&class| class < 10))
    });
    assert!(accepted.count() > 0);
}

#[test]
#[ignore = "needs ICBENCH_TEST_DATA"]
fn the_imagenet_sample_is_fully_labelled_needs_data() {
    let path = test_data().join("imagenet-200");
    let dataset = Dataset::open(&DatasetOptions { path: Some(&path), outputs: 1001, ..Default::default() }).unwrap();
    assert_eq!(labels_of(&dataset), (0..200).map(|image| Some(image * 5 + 3)).collect::<Vec<_>>());
    assert_eq!(dataset.warnings(), []);
}
