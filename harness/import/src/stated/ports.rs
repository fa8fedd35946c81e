//! The ends of a model, which a statement about it must fit.

use icbench_graph::{DType, Graph, ValueId};

/// `None` stands for what is not known.
#[derive(Default)]
pub struct Ports {
    /// The height and width of the first input.
    pub resolution: Option<[usize; 2]>,
    /// Each output's name and number of scores.
    pub outputs: Vec<(String, Option<usize>)>,
}

impl Ports {
    pub fn of(graph: &Graph) -> Self {
        let shape = |id: &ValueId| graph.ty(*id).shape.iter().copied().map(Some).collect::<Vec<_>>();
        let output = |id: &ValueId| {
            let is_index = matches!(graph.ty(*id).dtype(), DType::I32 | DType::I64);
            (graph.value(*id).name.clone(), Self::scores_in(&shape(id)).filter(|_| !is_index))
        };
        Self {
            resolution: graph.inputs().first().and_then(|id| Self::resolution_in(&shape(id))),
            outputs: graph.outputs().iter().map(output).collect(),
        }
    }

    /// The number of scores for each image in an output whose open lengths are `None`.
    pub fn scores_in(shape: &[Option<usize>]) -> Option<usize> {
        let per_image = if shape.len() > 1 { &shape[1..] } else { shape };
        per_image.iter().try_fold(1, |count: usize, length| count.checked_mul((*length)?))
    }

    /// The height and width of an input whose open lengths are `None`.
    pub fn resolution_in(shape: &[Option<usize>]) -> Option<[usize; 2]> {
        match *shape {
            [_, Some(1 | 3), height, width] | [_, height, width, Some(1 | 3)] => Some([height?, width?]),
            _ => None,
        }
    }

    fn scoring(&self, classes: usize) -> impl Iterator<Item = &String> {
        let fits = move |scores: Option<usize>| scores == Some(classes) || (scores == Some(1) && classes == 2);
        self.outputs.iter().filter(move |(_, scores)| fits(*scores)).map(|(name, _)| name)
    }

    pub fn may_score(&self, classes: usize) -> bool {
        self.scoring(classes).next().is_some() || self.outputs.iter().all(|(_, scores)| scores.is_none())
    }

    /// The only one of several outputs that can score so many classes.
    pub fn singled_out(&self, classes: usize) -> Option<String> {
        match self.scoring(classes).collect::<Vec<_>>()[..] {
            [name] if self.outputs.len() > 1 => Some(name.clone()),
            _ => None,
        }
    }
}
