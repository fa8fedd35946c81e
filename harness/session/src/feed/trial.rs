//! Testing what neither the flags nor the model say, on a fixed sample of the labelled images.

use icbench_dataset::{Dataset, Image, LabelMapping};
use sha2::{Digest, Sha256};

use super::grade::{Grade, is_above_chance};
use super::race::{self, CLEAR, LOOKS, SIGNIFICANT, SLIGHT, lead, leader, looks};
use super::runner::{Rows, Runner};
use super::{Classifier, Preprocessing};
use crate::interface::Interface;
use crate::monitor::{Event, Monitor};
use crate::scoring::Readout;
use crate::{Error, ErrorKind, Settings};
use icbench_record::{Candidate, Resolution};

const SAMPLE: usize = LOOKS[LOOKS.len() - 1];
/// Each image's scores are also held against so many other images' labels.
const DECOYS: usize = 16;
/// With one class labelled, a wrong feed may always answer that class. Among this many, that is too rare to matter.
const MANY_CLASSES: usize = 100;
/// The lead over chance that shows skill, where the best of several feeds was picked.
const ABOVE_CHANCE: f64 = 2.5;
/// A hit that gains less than this in the logarithm of its rank only breaks a near tie.
const CLEAR_HIT: f64 = 0.35;
/// Ways that agree on this many images are taken to be alike.
const AGREEMENT_IMAGES: usize = 50;

/// One way to read the model's answers: an output, and a reading of the labels.
pub struct Hypothesis {
    pub output: usize,
    /// An index into [`Dataset::readings`].
    pub reading: usize,
    pub mapping: LabelMapping,
    readout: Readout,
    /// Of the sample's images.
    labels: Vec<Option<usize>>,
    has_one_class: bool,
}

impl Hypothesis {
    fn grade(&self, image: usize, rows: &Rows) -> Grade {
        let Some(label) = self.labels[image] else { return Grade::default() };
        let following = self.labels.iter().cycle().skip(image + 1).take(DECOYS.min(self.labels.len()));
        let decoys: Vec<usize> = following.flatten().copied().filter(|_| !self.has_one_class).collect();
        Grade::new(&self.readout.class_scores(&rows[self.output]), label, &decoys)
    }
}

/// The sample, and what the model has made of it so far.
pub struct Trial<'a> {
    settings: &'a Settings,
    monitor: &'a Monitor,
    classifier: &'a Classifier,
    sample: Vec<&'a Image>,
    /// The size that the dataset's images share, if they do.
    pub image_size: Option<Resolution>,
    /// The more usual come first.
    pub hypotheses: Vec<Hypothesis>,
    /// Only one size is kept prepared.
    runner: Option<(Resolution, Runner)>,
    tried: Vec<Tried>,
}

struct Tried {
    way: Preprocessing,
    /// For each of the sample's first images, its grade under each hypothesis. A bad image has none.
    grades: Vec<Option<Vec<Grade>>>,
}

impl<'a> Trial<'a> {
    /// `datasets` has the dataset as each output in question would read it. `None` without labels.
    pub fn new(
        classifier: &'a Classifier,
        datasets: &'a [(usize, Dataset)],
        image_size: Option<Resolution>,
        settings: &'a Settings,
        monitor: &'a Monitor,
    ) -> Option<Self> {
        let (_, labelled) = datasets.iter().find(|(_, dataset)| !dataset.readings().is_empty())?;
        let images = labelled.images();
        // The order of the hashes mixes the classes, and does not depend on the run.
        let mut chosen: Vec<usize> = (0..images.len()).filter(|&image| images[image].label().is_some()).collect();
        chosen.sort_by_cached_key(|&image| Sha256::digest(images[image].name()));
        chosen.truncate(SAMPLE);

        let mut hypotheses = Vec::new();
        for (output, dataset) in datasets.iter().filter(|(_, dataset)| dataset.images().len() == images.len()) {
            for (index, reading) in dataset.readings().iter().enumerate() {
                let labels: Vec<_> = chosen.iter().map(|&image| reading.classes[image]).collect();
                let all_labels = reading.classes.iter().flatten().copied();
                hypotheses.push(Hypothesis {
                    output: *output,
                    reading: index,
                    mapping: reading.mapping,
                    readout: classifier.interface.outputs[*output].readout(
                        dataset.classes(),
                        settings.classes,
                        all_labels,
                    ),
                    has_one_class: labels.iter().flatten().min() == labels.iter().flatten().max(),
                    labels,
                });
            }
        }
        let sample = chosen.into_iter().map(|image| &images[image]).collect();
        Some(Self { settings, monitor, classifier, sample, image_size, hypotheses, runner: None, tried: Vec::new() })
    }

    /// Whether a feed that scores well on these labels is thereby shown to be right.
    pub fn can_tell(&self) -> bool {
        let first = &self.hypotheses[0];
        !first.has_one_class || self.classifier.interface.outputs[first.output].count >= MANY_CLASSES
    }

    /// Whether the model can be fed this way at all.
    pub fn can_run(&mut self, way: Preprocessing) -> bool {
        self.run(&[way], LOOKS[0]).is_ok()
    }

    /// The best of `ways`, which start with the usual one.
    pub fn best_way(&mut self, ways: &[Preprocessing]) -> Result<Preprocessing, Error> {
        race::race(ways, self.sample.len(), |running, count| {
            self.run(running, count)?;
            // Ranks compare only under one hypothesis: that under which some way does best.
            let most_skill = |hypothesis: usize| {
                let skills: Vec<_> = running.iter().map(|&way| self.skills(way, hypothesis, count)).collect();
                skills[leader(&skills)].clone()
            };
            let hypothesis = leader(&(0..self.hypotheses.len()).map(most_skill).collect::<Vec<_>>());
            let merits =
                |&way: &Preprocessing| self.grades(way, hypothesis, count).map(|grade| -grade.log_rank).collect();
            Ok(running.iter().map(merits).collect())
        })
    }

    /// The best hypothesis, and any other reading of the labels that fits as well and gives another result.
    pub fn best_hypothesis(&mut self, way: Preprocessing) -> Result<(usize, Option<usize>), Error> {
        let mut outputs: Vec<usize> = self.hypotheses.iter().map(|hypothesis| hypothesis.output).collect();
        outputs.dedup();
        let output = race::race(&outputs, self.sample.len(), |running, count| {
            self.run(&[way], count)?;
            let best_skills = |&output: &usize| {
                let mut skills: Vec<_> = self.readings(output).map(|index| self.skills(way, index, count)).collect();
                skills.swap_remove(leader(&skills))
            };
            Ok::<_, Error>(running.iter().map(best_skills).collect())
        })?;

        let readings: Vec<usize> = self.readings(output).collect();
        let mut verdict = (readings[0], None);
        for (count, _) in looks(self.sample.len()).take_while(|_| readings.len() > 1) {
            self.run(&[way], count)?;
            let skills: Vec<_> = readings.iter().map(|&index| self.skills(way, index, count)).collect();
            let best = leader(&skills);
            let winner = skills.iter().position(|own| lead(&skills[best], own) < SIGNIFICANT).unwrap_or(best);
            let hits = |index: usize| self.grades(way, readings[index], count).map(|grade| grade.is_hit);
            let others = || (0..readings.len()).filter(|&other| other != winner);
            let ties = |&other: &usize| lead(&skills[winner], &skills[other]) < SLIGHT && hits(other).ne(hits(winner));
            verdict = (readings[winner], others().find(ties).map(|other| readings[other]));
            if others().all(|other| lead(&skills[winner], &skills[other]) >= CLEAR) {
                break;
            }
        }
        Ok(verdict)
    }

    /// Whether, fed this way, the model does better than chance under some hypothesis.
    pub fn shows_skill(&mut self, way: Preprocessing) -> Result<bool, Error> {
        for (count, is_last) in looks(self.sample.len()) {
            self.run(&[way], count)?;
            let needed = if is_last { ABOVE_CHANCE } else { CLEAR };
            let grades = |hypothesis| self.grades(way, hypothesis, count).collect::<Vec<_>>();
            if (0..self.hypotheses.len()).any(|hypothesis| is_above_chance(&grades(hypothesis), needed)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The top-1 of `way` and of a rival that does far better, if the sample ran out before the race could part them.
    pub fn far_better_rival(&self, way: Preprocessing, hypothesis: usize) -> Option<[f64; 2]> {
        let size = self.sample.len();
        let hits = |way| self.grades(way, hypothesis, size).filter(|grade| grade.is_hit).count();
        let loss = |way| self.grades(way, hypothesis, size).map(|grade| grade.log_rank).sum::<f64>();
        let finishers = self.tried.iter().filter(|tried| tried.grades.len() == size).map(|tried| tried.way);
        let is_ahead = |&rival: &Preprocessing| {
            loss(way) - loss(rival) >= CLEAR_HIT * hits(rival).saturating_sub(hits(way)) as f64
        };
        let best = finishers.clone().filter(is_ahead).map(hits).max()?;
        let is_far = best >= hits(way) + (size / 10).max(2) && finishers.into_iter().any(|finisher| finisher == way);
        is_far.then(|| [hits(way), best].map(|hits| hits as f64 / size as f64))
    }

    /// Whether all `ways` get the same images right.
    pub fn are_alike(&mut self, ways: &[Preprocessing]) -> Result<bool, Error> {
        for (count, _) in looks(self.sample.len().min(AGREEMENT_IMAGES)) {
            self.run(ways, count)?;
            let hits = |way| self.grades(way, 0, count).map(|grade| grade.is_hit);
            if ways.iter().any(|&way| hits(way).ne(hits(ways[0]))) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Every way that was tried under the chosen hypothesis, then the other hypotheses under the chosen way.
    pub fn candidates(&self, chosen_way: Preprocessing, chosen: usize) -> Vec<Candidate> {
        let ways = self.tried.iter().map(|tried| (tried.way, chosen));
        let others = (0..self.hypotheses.len()).filter(|&other| other != chosen).map(|other| (chosen_way, other));
        let candidate = |(way, index): (Preprocessing, usize)| {
            let grades: Vec<Grade> = self.grades(way, index, SAMPLE).collect();
            let mean = |figure: fn(&Grade) -> f64| grades.iter().map(figure).sum::<f64>() / grades.len() as f64;
            let hypothesis = &self.hypotheses[index];
            (!grades.is_empty()).then(|| Candidate {
                resolution: way.resolution,
                preprocess: way.recipe.to_string(),
                normalize: way.normalize.to_string(),
                channel_order: way.channel_order.to_string(),
                scores: self.classifier.interface.outputs[hypothesis.output].name.clone(),
                label_mapping: hypothesis.mapping.to_string(),
                images: grades.len(),
                top1: mean(|grade| grade.is_hit.into()),
                mean_log_rank: mean(|grade| grade.log_rank),
            })
        };
        ways.chain(others).filter_map(candidate).collect()
    }

    /// The hypotheses that read `output`.
    fn readings(&self, output: usize) -> impl Iterator<Item = usize> {
        (0..self.hypotheses.len()).filter(move |&index| self.hypotheses[index].output == output)
    }

    /// The grades of the good images among the first `count`, as far as they were classified.
    fn grades(&self, way: Preprocessing, hypothesis: usize, count: usize) -> impl Iterator<Item = Grade> {
        let images = self.tried.iter().filter(move |tried| tried.way == way).flat_map(|tried| &tried.grades);
        images.take(count).flatten().map(move |grades| grades[hypothesis])
    }

    fn skills(&self, way: Preprocessing, hypothesis: usize, count: usize) -> Vec<f64> {
        self.grades(way, hypothesis, count).map(|grade| grade.skill()).collect()
    }

    /// Grades the first `count` images under each of `ways`, where that is still to do.
    fn run(&mut self, ways: &[Preprocessing], count: usize) -> Result<(), Error> {
        let count = count.min(self.sample.len());
        let done =
            |tried: &[Tried], way| tried.iter().find(|tried| tried.way == way).map_or(0, |tried| tried.grades.len());
        while let Some(&next) = ways.iter().find(|&&way| done(&self.tried, way) < count) {
            // Ways that differ only after the resizing share the decoding.
            let first = done(&self.tried, next);
            let shares = |way: &Preprocessing| {
                (way.resolution, way.recipe, done(&self.tried, *way)) == (next.resolution, next.recipe, first)
            };
            let group: Vec<Preprocessing> = ways.iter().copied().filter(shares).collect();
            let mut grades = vec![Vec::new(); group.len()];
            self.monitor.check_cancelled()?;
            let mut runner = self.take_runner(next.resolution)?;
            runner.classify(&self.sample[first..count], &group, |place, rows| {
                let image = first + place;
                for (way, grades) in grades.iter_mut().enumerate() {
                    let grade =
                        |rows: &Vec<Rows>| self.hypotheses.iter().map(|each| each.grade(image, &rows[way])).collect();
                    grades.push(rows.as_ref().map(grade));
                }
                self.monitor.tell(Event::Trying { image: image + 1 });
            })?;
            self.runner = Some((next.resolution, runner));
            for (way, grades) in group.into_iter().zip(grades) {
                match self.tried.iter_mut().find(|tried| tried.way == way) {
                    Some(tried) => tried.grades.extend(grades),
                    None => self.tried.push(Tried { way, grades }),
                }
            }
        }
        Ok(())
    }

    fn take_runner(&mut self, resolution: Resolution) -> Result<Runner, Error> {
        let Classifier { model, interface: own, feed } = self.classifier;
        match self.runner.take().filter(|(size, _)| *size == resolution) {
            Some((_, runner)) => Ok(runner),
            None if resolution == own.resolution() => Runner::new(model, own, feed.exact_size, self.settings),
            None => {
                let (model, interface) = super::resized(resolution, self.settings)?;
                let counts =
                    |interface: &Interface| Vec::from_iter(interface.outputs.iter().map(|output| output.count));
                if counts(&interface) != counts(own) {
                    return Err(ErrorKind::Model.error(format!("at {resolution}, {} has other outputs", model.name)));
                }
                Runner::new(&model, &interface, feed.exact_size, self.settings)
            }
        }
    }
}
