//! From the flags of `icbench versus` to its rivals: every combination of the values of the flags that are repeated.

use std::collections::BTreeMap;
use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use icbench_io::console;
use icbench_session::settings::{BackendChoice, Flag, Given, ModelChoice, Named, RuntimeKind, variable};
use icbench_session::{Error, ErrorKind, Settings};

const MOST_RIVALS: usize = 32;
/// The flags whose values name a rival well enough by themselves.
const TELLING: [&str; 5] = ["model", "weights", "backend", "precision", "layout"];
/// The flags that a model file, or a checkpoint after `--model`, has no use for.
const OF_BUILT_IN_NETWORKS: [&str; 2] = ["weights", "multiplier"];

#[derive(Debug)]
pub struct Lineup {
    /// The base first.
    pub entrants: Vec<Entrant>,
    /// Whether several flags differ, so that some combinations may make no sense.
    pub is_product: bool,
}

#[derive(Debug)]
pub struct Entrant {
    /// No other has it.
    pub name: String,
    /// For `icbench run`.
    pub arguments: Vec<OsString>,
    /// What they come to.
    pub settings: Settings,
}

/// A flag, and what the rivals have for it. `None` leaves it out.
struct Axis {
    flag: &'static Flag,
    values: Vec<Option<OsString>>,
}

/// For each axis, the place of a rival's value.
type Choice = Vec<Option<usize>>;

impl Lineup {
    /// `has_weights_first` says whether `--weights` was typed before `--model`.
    pub fn new(flags: &Given, has_weights_first: bool) -> Result<Self, Error> {
        // This names the flag or variable that is unfit.
        flags.settings()?;
        let axes = axes(flags, has_weights_first);
        let choices = choices(&axes)?;
        let differs = |column: &usize| choices.iter().any(|choice| choice[*column] != choices[0][*column]);
        let differing: Vec<usize> = (0..axes.len()).filter(differs).collect();
        let is_product = axes.iter().filter(|axis| axis.values.len() > 1).count() > 1;

        let mut entrants = Vec::new();
        let mut names = HashSet::new();
        for choice in &choices {
            let value = |column: usize| Some((axes[column].flag, axes[column].values[choice[column]?].as_deref()?));
            let words: Vec<_> = differing.iter().filter_map(|&column| value(column)).map(word).collect();
            let numbered = (2..).map(|number| format!("{} ({number})", words.join(" ")));
            let name = [words.join(" ")].into_iter().chain(numbered).find(|name| names.insert(name.clone()));
            let name = name.expect("some number is free");
            match arguments((0..axes.len()).filter_map(value), entrants.len() + 1) {
                Ok((arguments, settings)) => entrants.push(Entrant { name, arguments, settings }),
                Err(Error::Usage(cause)) if is_product => console::warn(format_args!("{name} is left out: {cause}")),
                Err(cause) => return Err(cause),
            }
        }
        check_scenarios(&entrants)?;
        if entrants.len() < 2 {
            let example = "as in --model old.onnx --model new.onnx";
            return Err(Error::Usage(format!("two rivals are needed: give a flag twice, {example}")));
        }
        Ok(Self { entrants, is_product })
    }
}

fn check_scenarios(entrants: &[Entrant]) -> Result<(), Error> {
    let refusal = if entrants.iter().any(|entrant| entrant.settings.scenario != entrants[0].settings.scenario) {
        "rivals must share one --scenario, since each scenario times another thing: use `icbench sweep`"
    } else if entrants.iter().any(|entrant| entrant.settings.searches_for_rate()) {
        "rivals need a --rate, since a search is too long for a turn: for the highest rate of each, use `icbench sweep`"
    } else {
        return Ok(());
    };
    Err(Error::Usage(refusal.into()))
}

fn axes(flags: &Given, has_weights_first: bool) -> Vec<Axis> {
    let mut axes = Vec::new();
    for (flag, typed) in &flags.0 {
        let inherited = variable(&flag.variable()).filter(|_| typed.is_empty());
        let values: Vec<_> = typed.iter().cloned().chain(inherited).map(Some).collect();
        match flag.name {
            // Tags add up.
            "tag" => axes.extend(values.into_iter().map(|tag| Axis { flag, values: vec![tag] })),
            // Options add up too, but two values for one key are rivals.
            "runtime-option" => axes.extend(by_key(values).into_values().map(|values| Axis { flag, values })),
            _ if values.is_empty() => {}
            _ => axes.push(Axis { flag, values }),
        }
    }
    // Where no model can take the weights, they are a rival of their own.
    if let Some(models) = axes.iter_mut().find(|axis| axis.flag.name == "model")
        && !flags.values("weights").is_empty()
        && models.values.iter().flatten().all(|model| has_own_weights(model))
    {
        models.values.insert(if has_weights_first { 0 } else { models.values.len() }, None);
    }
    axes
}

fn by_key(pairs: Vec<Option<OsString>>) -> BTreeMap<String, Vec<Option<OsString>>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for pair in pairs.into_iter().flatten() {
        let key = pair.to_string_lossy().split('=').next().unwrap_or_default().trim().to_owned();
        groups.entry(key).or_default().push(Some(pair));
    }
    groups
}

/// Whether `backend` takes `flag`, which only another runtime may.
fn is_taken_by(backend: &OsStr, flag: &Flag) -> bool {
    let runtime = BackendChoice::parse(backend).ok().and_then(BackendChoice::runtime);
    match flag.name {
        "provider" => runtime == Some(RuntimeKind::OnnxRuntime),
        "runtime-option" => runtime.is_some(),
        _ => true,
    }
}

/// Every combination, with the first values first. A model with its own weights is not combined with others, nor a
/// back end with another's options.
fn choices(axes: &[Axis]) -> Result<Vec<Choice>, Error> {
    let models = axes.iter().position(|axis| axis.flag.name == "model");
    let is_own = |model: &Option<OsString>| model.as_deref().is_some_and(has_own_weights);
    let has_built_in = models.is_none_or(|models| !axes[models].values.iter().all(is_own));
    let backends = axes.iter().position(|axis| axis.flag.name == "backend");
    let mut choices: Vec<Choice> = vec![Vec::new()];
    for axis in axes {
        let takes = |backend: &Option<OsString>| backend.as_deref().is_some_and(|name| is_taken_by(name, axis.flag));
        let has_taker = backends.is_some_and(|backends| axes[backends].values.iter().any(takes));
        let extend = |choice: Choice| -> Vec<Choice> {
            let chosen = |axis: usize| Some(&axes[axis].values[(*choice.get(axis)?)?]);
            let is_of_network = OF_BUILT_IN_NETWORKS.contains(&axis.flag.name);
            let is_idle = has_built_in && is_of_network && models.and_then(chosen).is_some_and(is_own)
                || has_taker && backends.and_then(chosen).is_some_and(|backend| !takes(backend));
            let places = if is_idle { vec![None] } else { (0..axis.values.len()).map(Some).collect() };
            places.into_iter().map(|place| [&choice[..], &[place]].concat()).collect()
        };
        choices = choices.into_iter().flat_map(extend).collect();
        if choices.len() > MOST_RIVALS {
            return Err(Error::Usage(format!("these flags make over {MOST_RIVALS} rivals: use `icbench sweep`")));
        }
    }
    Ok(choices)
}

fn has_own_weights(model: &OsStr) -> bool {
    !matches!(ModelChoice::parse(model), Ok(ModelChoice::BuiltIn(_)))
}

fn word((flag, value): (&Flag, &OsStr)) -> String {
    if TELLING.contains(&flag.name) {
        value.display().to_string()
    } else {
        format!("{}={}", flag.name, value.display())
    }
}

/// The flags of the rival `number`, checked as far as that can be done at once. Its trace gets that number.
fn arguments<'a>(
    values: impl Iterator<Item = (&'static Flag, &'a OsStr)>,
    number: usize,
) -> Result<(Vec<OsString>, Settings), Error> {
    let mut settings = Settings::default();
    let mut arguments = Vec::new();
    for (flag, value) in values {
        let value = match flag.name {
            "trace" => Path::new(value).with_extension(format!("{number}.json")).into(),
            _ => value.to_owned(),
        };
        settings.set(flag.name, &value)?;
        arguments.push([format!("--{}=", flag.name).into(), value].into_iter().collect());
    }
    settings.check()?;
    // A mistyped path is no verdict on a rival.
    for path in settings.sources() {
        path.metadata().map_err(|cause| ErrorKind::Other.error(format!("cannot read {}: {cause}", path.display())))?;
    }
    Ok((arguments, settings))
}

#[cfg(test)]
mod tests {
    use icbench_session::settings::FLAGS;

    use super::*;

    /// Each rival's name and flags. `a.onnx` and `b.onnx` stand for files that exist.
    fn lineup(typed: &str) -> Result<Vec<String>, Error> {
        let folder = tempfile::tempdir().unwrap();
        let prefix = format!("{}/", folder.path().display());
        ["a.onnx", "b.onnx"].iter().for_each(|name| std::fs::write(folder.path().join(name), "").unwrap());
        let pairs: Vec<_> = typed.split(' ').map(|pair| pair.split_once('=').unwrap()).collect();
        let value =
            |text: &str| OsString::from(if text.ends_with(".onnx") { prefix.clone() + text } else { text.into() });
        let values = |name| pairs.iter().filter(|pair| pair.0 == name).map(|pair| value(pair.1)).collect();
        let given = Given(FLAGS.iter().map(|flag| (flag, values(flag.name))).collect());
        let describe = |Entrant { name, arguments, .. }| format!("{name}: {}", arguments.join(" ".as_ref()).display());
        let entrants = Lineup::new(&given, typed.starts_with("weights"))?.entrants;
        Ok(entrants.into_iter().map(|entrant| describe(entrant).replace(&prefix, "")).collect())
    }

    #[test]
    fn repeated_flags_differ_and_the_others_are_shared() {
        assert_eq!(
            lineup("threads=2 threads=1 tag=a=1 tag=b=2").unwrap(),
            ["threads=2: --threads=2 --tag=a=1 --tag=b=2", "threads=1: --threads=1 --tag=a=1 --tag=b=2"]
        );
        assert_eq!(
            lineup("model=a.onnx model=a.onnx").unwrap(),
            ["a.onnx: --model=a.onnx", "a.onnx (2): --model=a.onnx"]
        );
        assert_eq!(lineup("backend=cpu backend=gpu layout=nhwc layout=nchw").unwrap().len(), 4);
    }

    #[test]
    fn a_checkpoint_and_a_file_are_rivals_in_the_order_typed() {
        let [file, hub] = ["a.onnx: --model=a.onnx", "hf:o/n: --weights=hf:o/n"];
        assert_eq!(lineup("model=a.onnx weights=hf:o/n").unwrap(), [file, hub]);
        assert_eq!(lineup("weights=hf:o/n model=a.onnx").unwrap(), [hub, file]);
        assert_eq!(lineup("model=a.onnx model=hf:o/n").unwrap(), [file, "hf:o/n: --model=hf:o/n"]);
        assert_eq!(
            lineup("model=a.onnx model=mobilenet-v2 multiplier=0.5").unwrap(),
            [file, "mobilenet-v2 multiplier=0.5: --model=mobilenet-v2 --multiplier=0.5"]
        );
    }

    #[test]
    fn slips_are_refused_at_once() {
        for (typed, expected) in [
            ("model=a.onnx", "two rivals are needed"),
            ("threads=1 threads=none", "--threads: `none`"),
            ("scenario=closed scenario=offline", "must share one --scenario"),
            ("threads=1 threads=2 scenario=server latency-bound=9", "rivals need a --rate"),
            ("model=a.onnx model=c.onnx", "c.onnx"),
            ("model=a.onnx model=b.onnx multiplier=0.5", "--multiplier is for built-in networks"),
        ] {
            assert!(lineup(typed).unwrap_err().to_string().contains(expected), "{typed}");
        }
    }
}
