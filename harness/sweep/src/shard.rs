//! Which machine makes which runs, and in what order.

use std::str::FromStr;

use super::names::hash;
use super::plan::{Plan, Run};

/// One of `count` shares of a sweep, counting from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shard {
    pub number: usize,
    pub count: usize,
}

impl Shard {
    pub const WHOLE: Self = Self { number: 1, count: 1 };

    /// Rounds in which each of the shard's points runs once, every round in another order, so that a slow spell of
    /// the machine favours no point.
    pub fn runs(self, plan: &Plan) -> Vec<Run<'_>> {
        let points: Vec<_> = dealing_order(plan).into_iter().skip(self.number - 1).step_by(self.count).collect();
        let round = |repetition| points.iter().map(move |&point| Run { point, repetition });
        let mut runs: Vec<_> = (1..=plan.repetitions).flat_map(round).collect();
        runs.sort_by_cached_key(|run| (run.repetition, hash(&run.to_string())));
        runs
    }
}

/// The order in which points are dealt to the shards. In the grid's own, a shard could get one value of an axis only,
/// and a difference between machines would pass for that value's.
pub fn dealing_order(plan: &Plan) -> Vec<&str> {
    let mut points: Vec<_> = plan.points.iter().map(String::as_str).collect();
    points.sort_by_cached_key(|&point| (hash(point), point));
    points
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = |(number, count): (&str, &str)| {
            Some(Self { number: number.trim().parse().ok()?, count: count.trim().parse().ok()? })
        };
        let shard = text.split_once('/').and_then(parse).filter(|shard| (1..=shard.count).contains(&shard.number));
        shard.ok_or("a shard is I/N, with I from 1 to N")
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::grid::Point;

    fn plan(points: usize, repetitions: u32) -> Plan {
        let points = (0..points).map(|number| Point { name: format!("n={number}"), arguments: Vec::new() });
        Plan::new(points.collect(), repetitions, None).unwrap()
    }

    #[test]
    fn shards_share_the_runs_evenly_and_mix_the_grid() {
        let plan = plan(32, 2);
        for count in [1, 2, 3, 32, 40] {
            let shards: Vec<_> = (1..=count).map(|number| Shard { number, count }.runs(&plan)).collect();
            let names: BTreeSet<_> = shards.iter().flatten().map(Run::to_string).collect();
            assert_eq!((names.len(), shards.concat().len()), (64, 64));
            assert!(shards.iter().all(|runs| (32 / count..=32_usize.div_ceil(count)).contains(&(runs.len() / 2))));
        }
        let is_even = |run: &Run<'_>| run.point.ends_with(['0', '2', '4', '6', '8']);
        let half = Shard { number: 1, count: 2 }.runs(&plan);
        assert!(half.iter().any(is_even) && !half.iter().all(is_even));
    }

    #[test]
    fn each_round_has_every_point_in_an_order_of_its_own() {
        let plan = plan(8, 3);
        let runs = Shard::WHOLE.runs(&plan);
        let order = |round: &[Run<'_>]| round.iter().map(|run| run.point.to_owned()).collect::<Vec<_>>();
        let orders: BTreeSet<_> = runs.chunks(8).map(order).collect();
        assert_eq!(orders.len(), 3);
        assert!(orders.iter().all(|order| order.iter().collect::<BTreeSet<_>>().len() == 8));
    }
}
