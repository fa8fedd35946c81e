//! Settling a run's feed and labels: what is stated, then what a trial shows, else no accuracy.

use icbench_dataset::{Dataset, DatasetOptions, ExactSize, Image, LabelMapping, Recipe};

use super::runner::Runner;
use super::trial::Trial;
use super::{Classifier, Preprocessing, conventions};
use crate::model::Model;
use crate::monitor::Monitor;
use crate::scoring::{Readout, top_five};
use crate::settings::values::{ClassChoice, DatasetChoice};
use crate::{Error, Settings};
use icbench_record::{Candidate, Part, Resolution, Source, Warning, WeightsKind};

const SIZES_CHECKED: usize = 32;

/// A model, how it is fed, and its images with their labels.
pub struct Settled {
    pub classifier: Classifier,
    /// Nothing for `--dataset synthetic`.
    pub dataset: Option<Dataset>,
    /// What was tried.
    pub candidates: Vec<Candidate>,
    /// Why the labels give no accuracy, and what would settle it.
    pub no_accuracy: Option<String>,
    pub warnings: Vec<Warning>,
}

/// What a trial found.
struct Finding {
    way: Preprocessing,
    output: usize,
    reading: usize,
    /// Whether the model showed skill this way, so that the trial proves something.
    is_measured: bool,
    no_accuracy: Option<String>,
    candidates: Vec<Candidate>,
}

/// A trial tells `monitor` of its progress. Without one there is no trial, and what is not stated stays assumed.
pub fn settle(model: Model, settings: &Settings, monitor: Option<&Monitor>) -> Result<Settled, Error> {
    let mut classifier = Classifier::stated(model, settings)?;
    let mut datasets = open_datasets(&classifier, settings)?;
    let image_size = datasets.first().and_then(|(_, dataset)| common_size(dataset.images(), settings));
    let Classifier { model, interface, feed } = &mut classifier;
    if feed.exact_size == ExactSize::Whole && !feed.recipe.is_known() && image_size == Some(interface.resolution()) {
        feed.recipe = Part { value: settings.adjust(Recipe::STRETCH)?, source: Source::Model };
    }
    let is_trained = model.weights == WeightsKind::Trained;
    let finding = match monitor.and_then(|monitor| Trial::new(&classifier, &datasets, image_size, settings, monitor)) {
        Some(trial) if is_trained => find(trial, &classifier, &datasets, settings)?,
        _ => None,
    };

    datasets.retain(|(output, _)| finding.as_ref().is_none_or(|finding| finding.output == *output));
    let (output, dataset) = datasets.into_iter().next().unzip();
    classifier.feed.scores.value = output.unwrap_or(classifier.feed.scores.value);
    let mut settled = Settled { classifier, dataset, candidates: Vec::new(), no_accuracy: None, warnings: Vec::new() };
    settled.adopt_reading(0, settings);
    match finding {
        Some(finding) => settled.adopt(finding, settings)?,
        None if settled.classifier.feed.label_mapping.is_some() || monitor.is_none() => {}
        None if settings.classes == ClassChoice::Present => {
            return Err(Error::Usage("--classes present needs a dataset with labels".into()));
        }
        None => settled.warnings.extend(settled.disagreement(settings)?),
    }
    settled.warn_of_assumptions();
    Ok(settled)
}

/// The size of the images, if some from all over the dataset share one.
fn common_size(images: &[Image], settings: &Settings) -> Option<Resolution> {
    let spread = images.iter().step_by(images.len().div_ceil(SIZES_CHECKED));
    let mut sizes = spread.filter_map(|image| image.size(settings.exif));
    let [height, width] = sizes.next().filter(|first| sizes.all(|size| size == *first))?;
    Some(Resolution { height, width })
}

/// The dataset as each output that may hold the scores would read it, without the outputs that it cannot fit.
pub fn open_datasets(
    Classifier { model, interface, feed }: &Classifier,
    settings: &Settings,
) -> Result<Vec<(usize, Dataset)>, Error> {
    if settings.dataset == DatasetChoice::Synthetic {
        return Ok(Vec::new());
    }
    let open = |output: usize| {
        let dataset = Dataset::open(&DatasetOptions {
            path: settings.dataset.path(),
            labels: settings.labels.as_deref(),
            label_mapping: settings.label_mapping,
            class_names: settings.class_names.as_deref(),
            model_class_names: model.stated.class_names.as_deref(),
            outputs: interface.outputs[output].count,
        });
        dataset.map(|dataset| (output, dataset))
    };
    let outputs = (0..interface.outputs.len()).filter(|&output| !feed.scores.is_known() || output == feed.scores.value);
    let (opened, refused): (Vec<_>, Vec<_>) = outputs.map(open).partition(Result::is_ok);
    Ok(if opened.is_empty() { refused } else { opened }.into_iter().collect::<Result<_, _>>()?)
}

/// Whether the labels' first reading is a guess. A label file's indices are documented to count from 0.
fn is_guessed(dataset: &Dataset, settings: &Settings) -> bool {
    match dataset.readings() {
        [] => false,
        _ if settings.label_mapping.is_some() => false,
        [first, others @ ..] if first.mapping == LabelMapping::From0 => {
            !others.is_empty() && dataset.label_source() == Some("subfolders")
        }
        [first, ..] => first.mapping != LabelMapping::Names,
    }
}

/// Nothing if all is known already.
fn find(
    mut trial: Trial<'_>,
    classifier @ Classifier { interface, feed, .. }: &Classifier,
    datasets: &[(usize, Dataset)],
    settings: &Settings,
) -> Result<Option<Finding>, Error> {
    let labels_are_guessed = datasets.iter().any(|(_, dataset)| is_guessed(dataset, settings));
    let unknown = [
        (feed.normalize.is_known(), "--normalize (or --mean and --std)"),
        (feed.channel_order.is_known(), "--channel-order"),
        (feed.recipe.is_known(), "--preprocess"),
        (feed.resolution.is_known(), "--resolution"),
        (feed.scores.is_known(), "--scores"),
        (!labels_are_guessed, "--label-mapping (or --class-names)"),
    ];
    let flags: Vec<&str> = unknown.into_iter().filter(|(is_known, _)| !is_known).map(|(_, flag)| flag).collect();
    if flags.is_empty() && trial.hypotheses.len() == 1 {
        return Ok(None);
    }

    let usual = feed.preprocessing();
    let skilful = if trial.can_tell() { search(&mut trial, classifier, settings)? } else { None };
    let way = skilful.unwrap_or(usual);
    let (hypothesis, rival) = if skilful.is_some() { trial.best_hypothesis(way)? } else { (0, None) };
    let no_accuracy = match rival {
        Some(rival) => {
            let [one, other] = [hypothesis, rival].map(|index| trial.hypotheses[index].mapping);
            Some(format!(
                "the labels fit as well read `{one}` as `{other}`, with different results; say which with --label-mapping"
            ))
        }
        None if skilful.is_some() => trial.far_better_rival(way, hypothesis).map(|shares| {
            let [own, best] = shares.map(|share| share * 100.0);
            let flags = flags.join(", ");
            format!("these images cannot tell ways of feeding the model apart that give {own:.0}% and {best:.0}%; use more, or settle it with {flags}")
        }),
        None => {
            // An unknown that was tried in all its usual forms, and changes nothing, is not what makes a model bad.
            let mut ways = conventions::pixel_rivals(usual, feed, interface);
            ways.extend(conventions::recipe_rivals(usual, feed, settings).into_iter().skip(1));
            let is_open = labels_are_guessed
                || !feed.scores.is_known()
                || !feed.resolution.is_known()
                || trial.can_tell() && !feed.normalize.is_known();
            let cause = if trial.can_tell() {
                "the answers are at chance, or below it as if the classes were in another order, however the model is fed and read"
            } else {
                "labels of one class cannot show how the model is fed"
            };
            (is_open || !trial.are_alike(&ways)?).then(|| format!("{cause}; settle it with {}", flags.join(", ")))
        }
    };
    let chosen = &trial.hypotheses[hypothesis];
    Ok(Some(Finding {
        way,
        output: chosen.output,
        reading: chosen.reading,
        is_measured: skilful.is_some() && (no_accuracy.is_none() || rival.is_some()),
        no_accuracy,
        candidates: trial.candidates(way, hypothesis),
    }))
}

/// Settles one unknown after another. Nothing if no way does better than chance.
fn search(
    trial: &mut Trial<'_>,
    Classifier { model, interface, feed }: &Classifier,
    settings: &Settings,
) -> Result<Option<Preprocessing>, Error> {
    // The winner among ways that are all at chance is only the luckiest.
    let improved = |trial: &mut Trial<'_>, current, ways: &[Preprocessing]| -> Result<Preprocessing, Error> {
        let winner = trial.best_way(ways)?;
        Ok(if winner == current || trial.shows_skill(winner)? { winner } else { current })
    };
    let usual = feed.preprocessing();
    let mut way = improved(trial, usual, &conventions::pixel_rivals(usual, feed, interface))?;
    let pixels_were_telling = trial.shows_skill(way)?;
    if !feed.resolution.is_known() {
        let sizes = conventions::other_resolutions(model, trial.image_size);
        let others = sizes.into_iter().map(|resolution| Preprocessing { resolution, ..way });
        let others = others.filter(|&other| other != way && trial.can_run(other));
        let ways: Vec<_> = [way].into_iter().chain(others).collect();
        way = improved(trial, way, &ways)?;
    }
    way = improved(trial, way, &conventions::recipe_rivals(way, feed, settings))?;
    let is_resized_otherwise = way.recipe != usual.recipe;
    if way.resolution != usual.resolution || is_resized_otherwise && !pixels_were_telling {
        way = improved(trial, way, &conventions::pixel_rivals(way, feed, interface))?;
    }
    Ok(trial.shows_skill(way)?.then_some(way))
}

impl Settled {
    /// How an output's values become the scores of the classes.
    pub fn readout(&self, settings: &Settings) -> Readout {
        let output = self.classifier.scores();
        match &self.dataset {
            Some(dataset) => {
                let labels = dataset.images().iter().filter_map(Image::label);
                output.readout(dataset.classes(), settings.classes, labels)
            }
            None => output.readout(&icbench_dataset::Classes::for_outputs(output.count), ClassChoice::All, []),
        }
    }

    fn adopt_reading(&mut self, index: usize, settings: &Settings) {
        let Some(dataset) = self.dataset.as_mut().filter(|dataset| !dataset.readings().is_empty()) else { return };
        dataset.adopt(index);
        let value = dataset.readings()[index].mapping;
        let source = match value {
            _ if settings.label_mapping.is_some() => Source::Flag,
            LabelMapping::Names => Source::Model,
            _ => Source::Assumed,
        };
        self.classifier.feed.label_mapping = Some(Part { value, source });
    }

    fn adopt(&mut self, finding: Finding, settings: &Settings) -> Result<(), Error> {
        let Finding { way, reading, is_measured, no_accuracy, candidates, .. } = finding;
        self.adopt_reading(reading, settings);
        let Classifier { model, interface, feed } = &mut self.classifier;
        if way.resolution != interface.resolution() {
            (*model, *interface) = super::resized(way.resolution, settings)?;
        }
        if is_measured {
            feed.resolution.measure(way.resolution);
            feed.recipe.measure(way.recipe);
            feed.normalize.measure(way.normalize);
            feed.channel_order.measure(way.channel_order);
            feed.scores.measure(feed.scores.value);
            feed.label_mapping.iter_mut().filter(|_| no_accuracy.is_none()).for_each(|part| part.measure(part.value));
        }
        self.no_accuracy = no_accuracy;
        self.candidates = candidates;
        Ok(())
    }

    /// For one image without a label: the classes that the common normalisations give, if they differ.
    fn disagreement(&self, settings: &Settings) -> Result<Option<Warning>, Error> {
        let Classifier { model, interface, feed } = &self.classifier;
        let is_open = |dataset: &&Dataset| dataset.images().len() == 1 && !feed.normalize.is_known();
        let Some(dataset) = self.dataset.as_ref().filter(is_open) else { return Ok(None) };
        let with = |normalize| Preprocessing { normalize, ..feed.preprocessing() };
        let ways = Vec::from_iter(conventions::common_normalizations(feed, interface).into_iter().map(with));
        let readout = self.readout(settings);
        let mut best = Vec::new();
        let mut runner = Runner::new(model, interface, feed.exact_size, settings)?;
        runner.classify(&[&dataset.images()[0]], &ways, |_, rows| {
            let scores = rows.iter().flatten().map(|rows| readout.class_scores(&rows[feed.scores.value]));
            best.extend(scores.map(|scores| top_five(&scores).first().map(|best| best.class)));
        })?;
        let answer = |(way, class): (&Preprocessing, &Option<usize>)| {
            Some(format!("{} with `{}`", dataset.classes().name((*class)?), way.normalize))
        };
        let answers: Vec<String> = ways.iter().zip(&best).filter_map(answer).collect();
        let message = format!(
            "the model does not say how to normalise pixels, and the usual ways disagree on this image: {}; \
             choose with --normalize",
            answers.join("; ")
        );
        Ok(best.iter().any(|class| *class != best[0]).then(|| Warning::new("conventions_disagree", message)))
    }

    /// Assumptions that the time or the predictions rest on, whether or not there are labels.
    fn warn_of_assumptions(&mut self) {
        if self.classifier.feed.resolution.is_known() {
            self.classifier.model.warnings.retain(|warning| warning.code != crate::model::RESOLUTION_ASSUMED);
        }
        let output = self.classifier.scores();
        if !self.classifier.feed.scores.is_known() {
            let message = format!("the model has several outputs: `{}` is scored (see --scores)", output.name);
            self.warnings.push(Warning::new("several_outputs", message));
        }
        let ty = self.classifier.model.graph.ty(output.value);
        if ty.shape.iter().skip(1).filter(|&&length| length > 1).count() > 1 {
            let message = format!("the output, {ty}, is no list of scores: each of its values is taken for a class's");
            self.warnings.push(Warning::new("output_flattened", message));
        }
    }
}
