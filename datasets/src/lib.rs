//! Internal to icbench: sample photographs and ImageNet's class names. `README.md` credits their sources.

/// A JPEG file compiled into the program.
#[derive(Debug, Clone, Copy)]
pub struct Photograph {
    /// The file's name.
    pub name: &'static str,
    /// The file's content.
    pub bytes: &'static [u8],
}

macro_rules! photographs {
    ($($name:literal),*) => {
        &[$(Photograph { name: $name, bytes: include_bytes!(concat!("../photographs/", $name)) }),*]
    };
}

/// The sample photographs, sorted by name.
pub static PHOTOGRAPHS: &[Photograph] =
    photographs!["astronaut.jpg", "camera.jpg", "cat.jpg", "clock.jpg", "coffee.jpg", "rocket.jpg"];

/// The number of classes in the ImageNet challenge.
pub const IMAGENET_CLASS_COUNT: usize = 1000;

/// The WordNet id and the names of each ImageNet class, in the standard order, which is that of the ids.
pub fn imagenet_classes() -> impl Iterator<Item = (&'static str, &'static str)> {
    include_str!("../imagenet-classes.txt").lines().filter_map(|line| line.split_once(' '))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn imagenet_classes_are_complete_and_in_order_of_id() {
        let classes: Vec<_> = imagenet_classes().collect();
        assert_eq!(classes.len(), IMAGENET_CLASS_COUNT);
        assert!(classes.is_sorted_by(|a, b| a.0 < b.0));
        assert_eq!(classes[0], ("n01440764", "tench, Tinca tinca"));
        assert_eq!(classes[65], ("n01751748", "sea snake"));
    }
}
