use LabelMapping::*;

use super::*;

/// One image in each of the folders.
fn folders<T: ToString>(names: impl IntoIterator<Item = T>) -> Folder {
    let folder = Folder::new();
    for name in names {
        folder.write(name.to_string() + "/a.png", "");
    }
    folder
}

fn mappings(dataset: &Dataset) -> Vec<LabelMapping> {
    dataset.readings().iter().map(|reading| reading.mapping).collect()
}

fn open_named(folder: &Folder, names: &[&str]) -> Dataset {
    let names: Vec<_> = names.iter().map(|&name| name.to_owned()).collect();
    Dataset::open(&DatasetOptions { model_class_names: Some(&names), ..folder.options(names.len()) }).unwrap()
}

#[test]
fn numbered_folders_may_be_in_numeric_or_text_order() {
    let in_numeric_order = [0, 1, 10, 11, 2, 3, 4, 5, 6, 7, 8, 9].map(Some);
    let in_text_order: Vec<_> = (0..12).map(Some).collect();
    let mut dataset = folders(0..12).open(12).unwrap();
    assert_eq!(mappings(&dataset), [From0, TextOrder]);
    assert_eq!(labels_of(&dataset), in_numeric_order);
    let fingerprint = dataset.fingerprint();
    dataset.adopt(1);
    assert_eq!(labels_of(&dataset), in_text_order);
    assert_ne!(dataset.fingerprint(), fingerprint);
    assert_eq!(dataset.readings().iter().map(Reading::is_guess).collect::<Vec<_>>(), [false, true]);
    assert_eq!(mappings(&folders(1..13).open(12).unwrap()), [From1, TextOrder]);
}

#[test]
fn class_names_that_are_numbers_win_over_indices() {
    for first in [0, 1] {
        let mut names: Vec<_> = (first..first + 12).map(|number| number.to_string()).collect();
        names.sort();
        let folder = folders(&names);
        let file = folder.write("names.txt", names.join("\n"));
        let dataset = Dataset::open(&DatasetOptions { class_names: Some(&file), ..folder.options(12) }).unwrap();
        assert_eq!(mappings(&dataset), [Names]);
        assert_eq!(labels_of(&dataset), (0..12).map(Some).collect::<Vec<_>>());
    }
}

#[test]
fn numbers_are_shifted_only_where_all_fit() {
    let cases: [(&str, &[LabelMapping], [usize; 2]); 5] = [
        ("a.jpg 3\nb.jpg 5", &[From0, From1, AfterBackground], [3, 5]),
        ("a.jpg 0\nb.jpg 5", &[From0, AfterBackground], [0, 5]),
        ("a.jpg 3\nb.jpg 3", &[From0], [3, 3]),
        ("a.jpg 3\nb.jpg 10", &[From1], [2, 9]),
        ("a.jpg 3\nb.jpg 5\nabsent.jpg 10\nunknown.jpg -1", &[From1], [2, 4]),
    ];
    for (text, expected, labels) in cases {
        let folder = Folder::with_images(&["a.jpg", "b.jpg"]);
        folder.write("val.txt", text);
        let dataset = folder.open(10).unwrap();
        assert_eq!(mappings(&dataset), expected, "{text:?}");
        assert_eq!(labels_of(&dataset), labels.map(Some), "{text:?}");
    }
}

#[test]
fn a_guess_names_the_classes_of_a_model_without_names() {
    let folder = folders(["Z", "c10", "c2"]);
    let mut dataset = folder.open(3).unwrap();
    assert_eq!(mappings(&dataset), [TextOrder, NumericOrder]);
    assert_eq!([0, 1].map(|class| dataset.classes().name(class)), ["Z", "c10"]);
    dataset.adopt(1);
    assert_eq!(labels_of(&dataset), [0, 2, 1].map(Some));
    assert_eq!(dataset.classes().name(1), "c2");
    assert_eq!(open_named(&folder, &["x", "y", "w"]).classes().name(1), "y");
}

#[test]
fn one_output_is_two_classes() {
    let dataset = folders(["dark", "light"]).open(1).unwrap();
    assert_eq!(dataset.classes().count(), 2);
    assert_eq!(dataset.classes().background_offset(), 0);
    assert_eq!(labels_of(&dataset), [0, 1].map(Some));
    assert_eq!(open_named(&folders(["light"]), &["light"]).classes().count(), 2);
}

#[test]
fn a_given_mapping_is_the_only_one_and_must_fit() {
    let folder = folders([1, 2]);
    let open = |mapping| Dataset::open(&DatasetOptions { label_mapping: Some(mapping), ..folder.options(4) });
    for (mapping, labels) in [(From0, [1, 2]), (From1, [0, 1]), (AfterBackground, [2, 3])] {
        assert_eq!(open(mapping).unwrap().readings(), [Reading { mapping, classes: labels.map(Some).into() }]);
    }
    for (name, cause) in [("names", "`1`"), ("text-order", "2 distinct labels for 4"), ("column-order", "column")] {
        assert_mentions(open(name.parse().unwrap()).unwrap_err(), &["--label-mapping", name, cause]);
    }
}

#[test]
fn an_exact_name_wins_and_a_name_of_two_classes_gets_neither() {
    let dataset = open_named(&folders(["SEA LION", "Sea-lion", "sea lion"]), &["sea lion", "Sea-lion", "seal"]);
    assert_eq!(labels_of(&dataset), [None, Some(1), Some(0)]);
    assert_mentions(&dataset.warnings()[0].message, &["`SEA LION` names both class 0 and class 1"]);
    assert_mentions(&folders(["crane"]).open(1000).unwrap().warnings()[0].message, &["134", "517"]);
    assert_eq!(labels_of(&folders(["Cardigan", "n01440764"]).open(1000).unwrap()), [264, 0].map(Some));
}

#[test]
fn wordnet_ids_match_a_model_with_its_own_thousand_names() {
    let names: Vec<_> = icbench_samples::imagenet_classes().map(|(_, name)| name.split(',').next().unwrap()).collect();
    assert_eq!(labels_of(&open_named(&folders(["n03888257"]), &names)), [Some(701)]);
}
