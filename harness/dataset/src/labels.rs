//! The right class of each image, from a label file or from the folders that the images are in.

mod file;
mod image_finder;
mod subfolders;
mod table;

pub use file::read_labels;
pub(crate) use subfolders::from_subfolders;

use crate::Warning;

/// The labels of a list of images.
#[derive(Debug)]
pub struct Labels {
    /// The class of each image that has one, in the order of the list.
    pub classes: Vec<Option<usize>>,
    /// Images without a label, labels without an image, and guesses.
    pub warnings: Vec<Warning>,
}

impl Labels {
    fn new(classes: Vec<Option<usize>>, names: &[&str]) -> Self {
        let unlabelled = classes.iter().filter(|class| class.is_none()).count();
        let warning = classes.iter().position(Option::is_none).map(|first| Warning {
            code: "unlabelled_images",
            message: format!(
                "{unlabelled} of {} images have no label and do not count towards accuracy, such as {}",
                names.len(),
                names[first]
            ),
        });
        Self { classes, warnings: warning.into_iter().collect() }
    }
}

/// Warns when predictions agree with the labels far better once those are moved by one.
///
/// A file of labels counted from 1 looks like any other unless it uses the last class, so only the answers reveal it.
/// `answers` holds the label and the best class of each labelled image.
pub fn label_shift_warning(answers: impl IntoIterator<Item = (usize, usize)>) -> Option<Warning> {
    let answers: Vec<_> = answers.into_iter().collect();
    let count = |is_hit: fn(usize, usize) -> bool| answers.iter().filter(|&&(label, best)| is_hit(label, best)).count();
    let right = count(|label, best| label == best);
    let shifts = [(count(|label, best| label == best + 1), "above"), (count(|label, best| label + 1 == best), "below")];
    let (shifted, direction) = shifts.into_iter().max()?;
    (shifted >= 3 && shifted > 3 * right && shifted * 4 >= answers.len()).then(|| Warning {
        code: "labels_shifted",
        message: format!(
            "{shifted} of {} labels are one {direction} the predicted class and only {right} equal it; \
             labels must count from 0, without a background class",
            answers.len()
        ),
    })
}
