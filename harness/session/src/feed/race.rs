//! Choosing among candidates by a paired test on the same images, with no more images than it takes.

/// The numbers of images after which a race is judged. The last is the size of the sample.
pub const LOOKS: [usize; 5] = [12, 25, 50, 100, 200];
/// After each look but the last, a rival whose lead over the favourite is below this will hardly beat it.
const HOPELESS: [f64; 4] = [-1.5, -0.7, 0.01, 0.7];

/// A lead that settles a question before the sample is used up. It allows for the repeated looks.
pub const CLEAR: f64 = 3.3;
/// The lead that beats the usual convention: chance gives it once in a hundred times.
pub const SIGNIFICANT: f64 = 2.33;
/// A smaller lead is no reason to prefer one candidate to another.
pub const SLIGHT: f64 = 1.0;

/// Added to the squared deviations, so that a few images which happen to agree prove little.
const PRIOR_SQUARES: f64 = 2.0;

/// How far `one` is ahead of `other`, in standard errors. Each has a merit for every image.
pub fn lead(one: &[f64], other: &[f64]) -> f64 {
    let differences: Vec<f64> = one.iter().zip(other).map(|(one, other)| one - other).collect();
    let sum: f64 = differences.iter().sum();
    let mean = sum / differences.len().max(1) as f64;
    let squares: f64 = differences.iter().map(|difference| (difference - mean).powi(2)).sum();
    sum / (squares + PRIOR_SQUARES).sqrt()
}

/// The looks that a sample of this size allows, each with whether it is the last.
pub fn looks(sample: usize) -> impl Iterator<Item = (usize, bool)> {
    LOOKS.into_iter().filter(move |&look| look < sample).map(|look| (look, false)).chain([(sample, true)])
}

/// The index of the candidate with the most merit; of equals, the first.
pub fn leader(merits: &[Vec<f64>]) -> usize {
    let total = |index: &usize| merits[*index].iter().sum::<f64>();
    (0..merits.len()).rev().max_by(|a, b| total(a).total_cmp(&total(b))).unwrap_or(0)
}

/// The winner among `candidates`, which are ordered from the usual convention to the rarest.
///
/// `merits(some, count)` gives the merit of each of the first `count` images, for each of some candidates.
/// The usual convention wins unless it is beaten significantly, and any other wins over those after it unless
/// one of them has a slight lead.
pub fn race<C: Copy + PartialEq, E>(
    candidates: &[C],
    sample: usize,
    mut merits: impl FnMut(&[C], usize) -> Result<Vec<Vec<f64>>, E>,
) -> Result<C, E> {
    let mut running = candidates.to_vec();
    for (look, (count, is_last)) in looks(sample).enumerate() {
        if running.len() == 1 {
            break;
        }
        let merits = merits(&running, count)?;
        let best = &merits[leader(&merits)];
        let is_beaten = |index: usize| {
            let needed = match (is_last, running[index] == candidates[0]) {
                (false, _) => CLEAR,
                (true, true) => SIGNIFICANT,
                (true, false) => SLIGHT,
            };
            lead(best, &merits[index]) >= needed
        };
        let unbeaten: Vec<usize> = (0..running.len()).filter(|&index| !is_beaten(index)).collect();
        let favourite = unbeaten[0];
        let has_hope = |&index: &usize| !is_last && lead(&merits[index], &merits[favourite]) >= HOPELESS[look];
        let rivals = unbeaten[1..].iter().copied().filter(has_hope);
        running = [favourite].into_iter().chain(rivals).map(|index| running[index]).collect();
    }
    Ok(running[0])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The winner among candidates with these true merits and noise of one unit, and how many images it took.
    fn noisy_race(true_merits: &[f64], seed: u64) -> (usize, usize) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut noise = || (0..12).map(|_| random.f64()).sum::<f64>() - 6.0;
        let table: Vec<Vec<f64>> =
            true_merits.iter().map(|merit| (0..200).map(|_| merit + noise()).collect()).collect();
        let mut used = 0;
        let merits = |running: &[usize], count: usize| {
            used = count;
            Ok::<_, ()>(running.iter().map(|&candidate| table[candidate][..count].to_vec()).collect())
        };
        (race(&Vec::from_iter(0..table.len()), 200, merits).unwrap(), used)
    }

    #[test]
    fn noise_seldom_beats_the_usual_convention() {
        let upsets = (0..500).filter(|&seed| noisy_race(&[0.0; 4], seed).0 != 0).count();
        assert!(upsets < 25, "{upsets}");
    }

    #[test]
    fn a_better_rival_wins_and_a_clear_answer_takes_few_images() {
        let found = (0..100).filter(|&seed| noisy_race(&[0.0, -0.2, 0.5, 0.0], seed).0 == 2).count();
        assert!(found >= 92, "{found}");
        assert!((0..100).all(|seed| noisy_race(&[0.0, -1.0, 4.0], seed) == (2, 12)));
    }

    #[test]
    fn a_few_images_that_agree_prove_little() {
        let flips = |count: usize| lead(&vec![2.0_f64.ln(); count], &vec![0.0; count]);
        assert!(flips(4) < SIGNIFICANT && flips(7) > CLEAR);
    }
}
