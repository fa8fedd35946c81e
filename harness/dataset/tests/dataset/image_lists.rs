use super::*;

const NAMES: [&str; 3] = ["a.JPEG", "café, au lait 2.jpg", "sub/c d.rgb8"];

fn read(content: &str) -> Result<ImageList, Error> {
    read_image_list(&Folder::new().write("list.txt", content))
}

#[test]
fn lists_as_people_save_them_give_the_same_names() {
    for text in [
        "a.JPEG\ncafé, au lait 2.jpg\nsub/c d.rgb8\n",
        "\u{feff}a.JPEG\r\n\r\n café, au lait 2.jpg \r\nsub/c d.rgb8",
        "# a remark\n\"a.JPEG\"\n\"café, au lait 2.jpg\"\n\"sub/c d.rgb8\"",
        "a.JPEG;;\n;;\ncafé, au lait 2.jpg;;\nsub/c d.rgb8;;",
        "a.JPEG 65\ncafé, au lait 2.jpg\t0\n\"sub/c d.rgb8\",\"999\"",
        "a.JPEG,checked twice\ncafé, au lait 2.jpg;n07920052 espresso\nsub/c d.rgb8 sea snake",
    ] {
        assert_eq!(
            read(text).unwrap(),
            ImageList { names: NAMES.map(String::from).into(), titles: vec![] },
            "{text:?}"
        );
    }
}

#[test]
fn a_title_is_told_apart_unless_no_name_has_an_extension() {
    let titled = read("Images, version 1.2\nfile\na.JPEG\nb").unwrap();
    assert_eq!(titled.titles, ["Images, version 1.2", "file"]);
    assert_eq!(titled.names, ["a.JPEG", "b"]);
    assert_eq!(read("image 1\nimage 2").unwrap().names, ["image 1", "image 2"]);
}

#[test]
fn a_name_outside_the_folder_is_refused_with_its_line() {
    for name in ["../b.jpg", "/b.jpg"] {
        assert_mentions(read(&format!("a.jpg\n\n{name}")).unwrap_err(), &["list.txt, line 3", name]);
    }
}
