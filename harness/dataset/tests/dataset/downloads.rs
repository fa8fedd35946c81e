use super::*;

fn open_with(folder: &Folder, labels: &str, outputs: usize) -> Result<Dataset, Error> {
    let elsewhere = Folder::new();
    let file = elsewhere.write("given.txt", labels);
    Dataset::open(&DatasetOptions { labels: Some(&file), ..folder.options(outputs) })
}

#[test]
fn one_split_is_scored_and_none_are_pooled() {
    let cases: [(&[&str], &str); 6] = [
        (&["train", "val"], "val"),
        (&["Train", "Test", "Validation"], "Validation"),
        (&["test", "valid"], "valid"),
        (&["training_set", "test_set"], "test_set"),
        (&["pets/v2/train", "pets/v2/val"], "pets/v2/val"),
        (&["train", "val", "copy/train", "copy/val"], "val"),
    ];
    for (splits, chosen) in cases {
        let folder = Folder::with_images(&["preview.png"]);
        for split in splits {
            folder.write(format!("{split}/cat/0.png"), "");
            folder.write(format!("{split}/dog/0.png"), "");
        }
        let dataset = folder.open(2).unwrap();
        assert_eq!(dataset.split(), Some(chosen));
        assert_eq!(dataset.images()[0].name(), format!("{chosen}/cat/0.png"));
        assert_eq!(labels_of(&dataset), [0, 1].map(Some));
    }
    let by_class = Folder::with_images(&["cat/train/0.png", "cat/val/0.png", "dog/train/0.png", "dog/val/0.png"]);
    assert_eq!(labels_of(&by_class.open(2).unwrap()), [0, 1].map(Some));
    let vehicles = Folder::with_images(&["bus/0.png", "test tube/0.png", "train/0.png"]).open(3).unwrap();
    assert_eq!(vehicles.split(), None);
    assert_eq!(labels_of(&vehicles), [0, 1, 2].map(Some));
}

#[test]
fn a_class_that_only_training_has_keeps_its_number() {
    let folder = Folder::with_images(&["train/ant/0.png", "train/bee/0.png", "train/fly/0.png", "val/fly/0.png"]);
    assert_eq!(labels_of(&folder.open(3).unwrap()), [Some(2)]);
}

#[test]
fn label_files_are_found_in_the_split_and_above_it() {
    let files = [
        ("val/metadata.csv", "file_name,width,label\n0.png,32,2\n1.png,32,0"),
        ("val/metadata.jsonl", "{\"file_name\": \"0.png\", \"label\": 2}\n{\"label\": 0, \"file_name\": \"1.png\"}"),
        ("metadata.csv", "file_name,label\ntrain/0.png,1\nval/0.png,2\nval/1.png,0\ntrain/1.png,1"),
        ("val.csv", "label,id\n2,0\n0,1"),
        ("val/val_annotations.txt", "0.png\t2\t0\t4\t30\t31\n1.png\t0\t1\t1\t2\t2"),
        ("val/_classes.csv", "filename, Unlabeled, a, b, c\n0.png, 0, 0, 0, 1\n1.png, 0, 1, 0, 0"),
    ];
    for (name, text) in files {
        let folder = Folder::with_images(&["train/0.png", "train/1.png", "val/0.png", "val/1.png"]);
        let file = folder.write(name, text);
        let dataset = folder.open(3).unwrap();
        assert_eq!(labels_of(&dataset), [2, 0].map(Some), "{name}");
        assert_eq!(dataset.warnings(), [], "{name}");
        assert_eq!(dataset.files().skip(2).collect::<Vec<_>>(), [file]);
    }
}

#[test]
fn tiny_imagenet_serves_its_own_models_and_imagenets() {
    let folder = Folder::with_images(&["train/n01443537/images/a.JPEG", "val/images/v0.JPEG", "val/images/v1.JPEG"]);
    folder.write("test/images/t0.JPEG", "");
    folder.write("val/val_annotations.txt", "v0.JPEG\tn03888257\t0\t32\t44\t62\nv1.JPEG\tn01443537\t5\t5\t9\t9\n");
    let ids = folder.write("wnids.txt", "n03888257\nn01443537\n");
    assert_eq!(labels_of(&folder.open(1000).unwrap()), [701, 1].map(Some));
    let sorted = folder.open(2).unwrap();
    assert_eq!(labels_of(&sorted), [1, 0].map(Some));
    assert_mentions(sorted.classes().name(0), &["goldfish"]);
    let listed = Dataset::open(&DatasetOptions { class_names: Some(&ids), ..folder.options(2) }).unwrap();
    assert_eq!(labels_of(&listed), [0, 1].map(Some));
}

#[test]
fn the_labels_of_training_images_never_go_to_test_images() {
    let folder = Folder::with_images(&["train/1.png", "train/2.png", "test/1.png"]);
    folder.write("train.csv", "id,label\n1,0\n2,1");
    let dataset = folder.open(2).unwrap();
    assert_eq!(dataset.readings(), []);
    assert_mentions(&dataset.warnings()[0].message, &["train.csv", "--labels"]);
    assert_mentions(&dataset.warnings()[1].message, &["split test has no usable labels"]);
    assert_mentions(open_with(&folder, "id,label\n1,0\n2,1", 2).unwrap_err(), &["test/1.png or train/1.png"]);
    assert_mentions(open_with(&folder, "id,label\n2,1", 2).unwrap_err(), &["other splits"]);
}

#[test]
fn a_one_hot_table_leaves_out_rows_without_exactly_one_class() {
    let folder = Folder::with_images(&["0.png", "1.png", "2.png", "3.png"]);
    folder.write("_classes.csv", "filename, plum, apple\n0.png, 1, 0\n1.png, 0, 1\n2.png, 1, 1\n3.png, 0, 0");
    let dataset = folder.open(2).unwrap();
    let by_column = Reading { mapping: LabelMapping::ColumnOrder, classes: vec![Some(0), Some(1), None, None] };
    let by_text = Reading { mapping: LabelMapping::TextOrder, classes: vec![Some(1), Some(0), None, None] };
    assert_eq!(dataset.readings(), [by_column, by_text]);
    assert_eq!(warning_codes(&dataset), ["unlabelled_images", "several_labels"]);
    let dirty = "filename,plum,apple\n0.png,1,0\n1.png,0,1\n2.png,n/a,1\n3.png,1,0";
    assert_mentions(open_with(&folder, dirty, 2).unwrap_err(), &["line 4", "`plum` is neither 0 nor 1"]);
}

#[test]
fn a_heading_decides_where_numbers_could_be_images_or_labels() {
    let folder = Folder::with_images(&["0.png", "1.png", "2.png"]);
    let rows = |row: fn(usize, usize) -> String| (0..30).rev().map(|id| row(id, (id + 1) % 3)).collect::<String>();
    for text in [
        "image,label\n".to_owned() + &rows(|id, label| format!("{id}.png,{label}\n")),
        "label,id\n".to_owned() + &rows(|id, label| format!("{label},{id}\n")),
        ",id,has_cactus\n".to_owned() + &rows(|id, label| format!("{},{id},{label}\n", 29 - id)),
        rows(|id, label| format!("{label} {id}.png\n")),
        rows(|id, label| format!("{id}.png {label} 0 4 30 31\n")),
    ] {
        assert_eq!(labels_of(&open_with(&folder, &text, 3).unwrap()), [1, 2, 0].map(Some), "{text}");
    }
}

#[test]
fn bare_labels_need_one_for_each_image_and_a_certain_order() {
    let folder = Folder::with_images(&["v08.png", "v09.png", "v10.png"]);
    for text in ["1\n0\n1\n", "Ground truth\r\n\r\n1;\r\n0;\r\n1;", "label\ndog\ncat\ndog"] {
        assert_eq!(labels_of(&open_with(&folder, text, 2).unwrap()), [1, 0, 1].map(Some), "{text:?}");
    }
    assert_mentions(open_with(&folder, "1\n0", 2).unwrap_err(), &["2 labels for 3 images"]);
    let unpadded = Folder::with_images(&["v9.png", "v10.png"]);
    assert_mentions(open_with(&unpadded, "1\n0", 2).unwrap_err(), &["v10.png may come before or after v9.png"]);
}

#[test]
fn a_label_file_that_goes_unused_says_why() {
    let folder = Folder::with_images(&["cat/a.png", "dog/b.png"]);
    folder.write("metadata.csv", "file_name,text\ncat/a.png,\"a cat,\nasleep\"\ndog/b.png,a dog");
    let dataset = folder.open(2).unwrap();
    assert_eq!(dataset.label_source(), Some("subfolders"));
    assert_eq!(warning_codes(&dataset), ["labels_not_used"]);
    assert_mentions(&dataset.warnings()[0].message, &["metadata.csv", "no labels"]);
    folder.write("metadata.csv", "file_name,camera\ncat/a.png,1\ndog/b.png,0");
    let dataset = folder.open(2).unwrap();
    assert_eq!(labels_of(&dataset), [0, 1].map(Some));
    assert_mentions(&dataset.warnings()[0].message, &["metadata.csv", "heading `label`"]);
}

#[test]
fn an_archive_is_refused_with_the_advice_to_unpack_it() {
    for name in ["set.zip", "set.TAR", "set.tar.gz", "set.tgz", "set.7z", "set.rar", "test-00000.parquet"] {
        let folder = Folder::new();
        assert_mentions(list_images(&folder.write(name, "")).unwrap_err(), &[name, "unpack"]);
        assert_mentions(folder.open(2).unwrap_err(), &[name, "unpack"]);
    }
}

#[test]
fn a_label_file_too_large_to_hold_is_refused() {
    let folder = Folder::with_images(&["a.jpg"]);
    let file = folder.write("given.txt", "");
    fs::File::options().write(true).open(&file).unwrap().set_len(256_000_000).unwrap();
    let error = Dataset::open(&DatasetOptions { labels: Some(&file), ..folder.options(2) }).unwrap_err();
    assert_mentions(error, &["given.txt", "64 MiB"]);
    assert_mentions(open_with(&folder, &"1\n".repeat(2_000_001), 2).unwrap_err(), &["2,000,000 lines"]);
    assert_mentions(open_with(&folder, &"1,".repeat(40_000), 2).unwrap_err(), &["line 1", "64 KiB"]);
}

#[test]
fn the_content_hash_follows_names_and_bytes_but_not_labels() {
    let hash = |name: &str, content: &str, label: usize| {
        let folder = Folder::new();
        folder.write(name, content);
        folder.write("val.txt", format!("{name} {label}"));
        let hash = folder.open(10).unwrap().content_sha256();
        assert_eq!(hash, content_sha256(&list_images(folder.path()).unwrap()));
        hash
    };
    assert_eq!(hash("a.jpg", "x", 1), hash("a.jpg", "x", 2));
    assert_ne!(hash("a.jpg", "x", 1), hash("a.jpg", "y", 1));
    assert_ne!(hash("a.jpg", "x", 1), hash("b.jpg", "x", 1));

    let folder = Folder::with_images(&["a.jpg"]);
    let dataset = folder.open(10).unwrap();
    let of_empty_file = dataset.content_sha256();
    fs::remove_file(folder.path().join("a.jpg")).unwrap();
    assert_ne!(dataset.content_sha256(), of_empty_file);
}
