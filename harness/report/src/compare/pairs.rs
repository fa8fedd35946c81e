//! Which point of one side is compared with which of the other.

use std::collections::{BTreeMap, HashMap};

use crate::Results;
use crate::point::Point;
use crate::read::point_of;
use crate::run::{Fault, LeftOut, Run};

#[derive(Default)]
pub struct Pairs<'a> {
    pub both: Vec<(&'a Point, &'a Point)>,
    /// Points of the base that the new side got wrong in any run, or failed to run at all.
    pub failed: Vec<(&'a Point, &'a LeftOut)>,
    pub only_in_base: Vec<&'a Point>,
    pub only_in_new: Vec<&'a Point>,
}

impl<'a> Pairs<'a> {
    pub fn of(base: &'a Results, new: &'a Results) -> Self {
        let (only_in_base, only_in_new) = (base.points.iter().collect(), new.points.iter().collect());
        let mut pairs = Self { only_in_base, only_in_new, ..Self::default() };
        pairs.match_by(|run| Some((&run.key, run.facts.identity().collect::<Vec<_>>())));
        pairs.match_by(|run| Some(&run.key));
        let [wrong, crashed] = [Fault::WrongAnswers, Fault::Failed].map(|fault| Failures::new(new, fault));
        pairs.only_in_base.retain(|&base| {
            let failure = wrong.of(base).or_else(|| crashed.of(base));
            pairs.failed.extend(failure.map(|run| (base, run)));
            failure.is_none()
        });
        // Sides without a key in common are meant to differ throughout, as in their threads or their back end.
        if pairs.both.is_empty() && pairs.failed.is_empty() {
            pairs.match_by(|run| point_of(&run.path));
            pairs.match_by(|run| run.facts.get("model.name"));
            pairs.match_by(|_| (base.points.len() == 1 && new.points.len() == 1).then_some(()));
        }
        pairs.both.retain(|&(base, new)| {
            pairs.failed.extend(wrong.of(new).map(|run| (base, run)));
            wrong.of(new).is_none()
        });
        pairs
    }

    /// Pairs the points that are still alone, where a label has exactly one on each side.
    fn match_by<Label: Ord>(&mut self, label: impl Fn(&'a Run) -> Option<Label>) {
        let mut labels: BTreeMap<Option<Label>, [Vec<&Point>; 2]> = BTreeMap::new();
        for (side, points) in [&mut self.only_in_base, &mut self.only_in_new].into_iter().enumerate() {
            points.drain(..).for_each(|point| labels.entry(label(point.newest())).or_default()[side].push(point));
        }
        for (label, [bases, news]) in labels {
            if let (Some(_), [base], [new]) = (label, &bases[..], &news[..]) {
                self.both.push((base, new));
            } else {
                self.only_in_base.extend(bases);
                self.only_in_new.extend(news);
            }
        }
    }
}

/// Runs with one kind of fault, under their keys or, since an early failure has none, their names in a sweep.
struct Failures<'a>(HashMap<&'a str, &'a LeftOut>);

impl<'a> Failures<'a> {
    fn new(results: &'a Results, fault: Fault) -> Self {
        let runs = results.left_out.iter().filter(|run| run.fault == fault);
        Self(runs.filter_map(|run| Some((run.key.as_deref().or(point_of(&run.path))?, run))).collect())
    }

    fn of(&self, point: &Point) -> Option<&'a LeftOut> {
        let run = point.newest();
        self.0.get(run.key.as_str()).or_else(|| self.0.get(point_of(&run.path)?)).copied()
    }
}
