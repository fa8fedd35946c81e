use super::*;

fn imagenet_lines(line: impl Fn(usize, &str, &str) -> String) -> Vec<String> {
    icbench_samples::imagenet_classes().enumerate().map(|(index, (id, name))| line(index, id, name)).collect()
}

fn read(text: &str, outputs: usize) -> Result<Classes, Error> {
    Classes::from_file(&Folder::new().write("names.txt", text), outputs)
}

fn names_of(classes: &Classes) -> Vec<&str> {
    (0..classes.count()).map(|class| classes.name(class)).collect()
}

#[test]
fn a_class_has_one_name_with_or_without_background() {
    let plain = imagenet_lines(|_, _, name| name.to_owned());
    let files = [
        plain.join("\n"),
        plain.join("\r\n") + "\r\n\r\n",
        format!("background\n{}\n", plain.join("\n")),
        format!("\u{feff}ImageNet classes\n\n{}", plain.join("\n")),
        imagenet_lines(|_, id, name| format!("{id} {name}")).join("\n"),
        imagenet_lines(|_, id, _| id.to_owned()).join("\n"),
        format!("Classes\nid;name\n{}\nEnd", imagenet_lines(|_, id, name| format!("{id};{name};")).join("\n")),
        imagenet_lines(|index, id, name| format!("\"{index}\",\"{id}\",\"{name}\"")).join("\n"),
        imagenet_lines(|index, id, name| format!("{id} {} {name}", index + 1)).join("\n"),
        format!("0:background\n{}", imagenet_lines(|index, _, name| format!("{}:{name}", index + 1)).join("\n")),
    ];
    for (file, text) in files.iter().enumerate() {
        for (outputs, best_output) in [(1000, 65), (1001, 66)] {
            let classes = read(text, outputs).unwrap();
            assert_eq!(names_of(&classes), plain, "file {file}");
            assert_eq!(classes.name(best_output - classes.background_offset()), "sea snake");
        }
    }
}

#[test]
fn a_list_of_the_wrong_length_is_refused_with_both_counts() {
    let plain = imagenet_lines(|_, _, name| name.to_owned());
    let short = plain[..999].join("\n");
    assert_mentions(read(&short, 1000).unwrap_err(), &["names.txt", "999 class names", "1000 outputs"]);
    assert_mentions(read(&short, 1001).unwrap_err(), &["999 class names", "1001 outputs"]);
    assert_mentions(read(&format!("background\n{short}"), 1000).unwrap_err(), &["999", "besides `background`"]);
    assert_mentions(read(&(plain.join("\n") + "\nother"), 1000).unwrap_err(), &["1001 class names"]);
    assert_mentions(read(&(plain.join("\n") + "\nbackground"), 1001).unwrap_err(), &["must be the first"]);
    assert_mentions(read("cat\ndog\nbird", 2).unwrap_err(), &["3 class names", "2 outputs"]);
    assert_mentions(read("", 2).unwrap_err(), &["0 class names"]);
}

#[test]
fn names_may_be_json() {
    for text in [
        r#"["cat", "sea lion"]"#,
        r#"{"1": "sea lion", "0": "cat"}"#,
        r#"{"0": ["n02121620", "cat"], "1": ["n02077923", "sea lion"]}"#,
        r#"{"sea lion": 1, "cat": 0}"#,
        r#"{"hidden_size": 8, "id2label": {"0": "cat", "1": "sea lion"}}"#,
    ] {
        assert_eq!(names_of(&read(text, 2).unwrap()), ["cat", "sea lion"], "{text}");
    }
    assert_eq!(names_of(&read(r#"{"2": 1, "10": 0}"#, 2).unwrap()), ["10", "2"]);
    assert_mentions(read(r#"{"0": "cat", "2": "dog"}"#, 2).unwrap_err(), &["names.txt", "without a gap"]);
    assert_mentions(read("{0: 'cat',\n1: 'dog'}", 2).unwrap_err(), &["not valid JSON", "line 1"]);
}

#[test]
fn a_small_list_may_have_a_heading_or_indices_in_any_order() {
    for text in [
        "cat\nsea lion",
        "Class name\ncat\nsea lion\n",
        "index,name\n1,sea lion\n0,cat",
        "\"sea lion\",1\ncat,0",
        "1. cat\n2. sea lion",
        "Name;Index;Note\nsea lion;1,0;new\ncat;0,0;",
    ] {
        assert_eq!(names_of(&read(text, 2).unwrap()), ["cat", "sea lion"], "{text:?}");
    }
    let two = read("background\nperson", 2).unwrap();
    assert_eq!((names_of(&two), two.background_offset()), (vec!["background", "person"], 0));
}

#[test]
fn names_come_from_the_option_then_the_folder_then_the_model() {
    let folder = Folder::with_images(&["a.jpg"]);
    let of_model = ["model 0".to_owned(), "model 1".to_owned()];
    let first_name = |options| Dataset::open(&options).unwrap().classes().name(0).to_owned();
    assert_eq!(first_name(folder.options(1001)), "tench, Tinca tinca");
    assert_eq!(first_name(folder.options(2)), "class 0");
    let options = DatasetOptions { model_class_names: Some(&of_model), ..folder.options(2) };
    assert_eq!(first_name(options), "model 0");
    folder.write("synset_words.txt", "folder 0\nfolder 1");
    assert_eq!(first_name(options), "folder 0");
    let given = folder.write("given.txt", "given 0\ngiven 1");
    assert_eq!(first_name(DatasetOptions { class_names: Some(&given), ..options }), "given 0");
}

#[test]
fn an_imagenet_folder_times_a_model_of_other_classes_without_labels() {
    let folder = Folder::with_images(&["a.jpg"]);
    folder.write("synset_words.txt", imagenet_lines(|_, id, name| format!("{id} {name}")).join("\n"));
    folder.write("val.txt", "a.jpg 3");
    let dataset = folder.open(10).unwrap();
    assert_eq!((labels_of(&dataset), warning_codes(&dataset)), (vec![None], vec!["labels_not_used"]));
}
