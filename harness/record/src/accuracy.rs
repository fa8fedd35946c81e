//! The part of a result that says what the model answered, and where it went wrong.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Accuracy {
    pub images: usize,
    pub top1: f64,
    pub top5: f64,
    pub top1_ci95: [f64; 2],
    /// The mean of the classes' top-1.
    pub balanced_top1: Option<f64>,
    /// Each class that has images, in the order of their numbers.
    pub per_class: Vec<ClassAccuracy>,
    /// The commonest, first.
    pub confusions: Vec<Confusion>,
    /// The most confident, first.
    pub mistakes: Vec<Mistake>,
}

impl Accuracy {
    /// The classes with mistakes: the least accurate first, and of those the one with most images.
    pub fn worst_classes(&self) -> Vec<&ClassAccuracy> {
        let mut classes: Vec<_> = self.per_class.iter().filter(|class| class.top1 < 1.0).collect();
        classes.sort_by(|a, b| a.top1.total_cmp(&b.top1).then(b.images.cmp(&a.images)));
        classes
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ClassAccuracy {
    pub class: usize,
    #[serde(default)]
    pub name: String,
    pub images: usize,
    pub top1: f64,
}

/// A label, and the class that was answered instead.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WrongAnswer {
    pub label: usize,
    pub label_name: String,
    pub predicted: usize,
    pub predicted_name: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Confusion {
    #[serde(flatten)]
    pub classes: WrongAnswer,
    pub images: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Mistake {
    pub image: String,
    #[serde(flatten)]
    pub classes: WrongAnswer,
    /// Of the class that was answered.
    #[serde(default)]
    pub score: f32,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Prediction {
    pub image: String,
    pub label: Option<usize>,
    pub top5: Vec<ClassScore>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct ClassScore {
    pub class: usize,
    #[serde(default)]
    pub score: f32,
}
