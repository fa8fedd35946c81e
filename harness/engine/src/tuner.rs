//! Chooses between kernels by timing them, and remembers the choices.

mod file;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::{EngineError, Notice};

/// The default candidate stays unless another takes less than this share of its time.
const MARGIN: f64 = 0.985;

/// After the first two rounds, candidates slower than this multiple of the best are dropped.
const HOPELESS: f64 = 1.3;

/// How much to search. Back ends offer more candidates at higher levels.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TuningLevel {
    /// Times nothing: stored choices where the tuner has a file, else the defaults.
    None,
    Rapid,
    Normal,
    Exhaustive,
}

impl TuningLevel {
    fn rounds(self) -> usize {
        match self {
            Self::None => 0,
            Self::Rapid => 7,
            Self::Normal => 15,
            Self::Exhaustive => 31,
        }
    }
}

/// Everything but the layer that a choice depends on. A stored choice is used only if all of it matches.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Scope {
    pub device: String,
    pub driver: String,
    /// Changes whenever the kernels do: see [`Scope::version_of`].
    pub kernel_version: String,
    pub precision: String,
}

impl Scope {
    /// A kernel version made from the kernels' source text (64-bit FNV-1a).
    pub fn version_of<'a>(sources: impl IntoIterator<Item = &'a str>) -> String {
        let bytes = sources.into_iter().flat_map(str::bytes);
        let hash =
            bytes.fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
        format!("{hash:016x}")
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Choice {
    kernel: String,
    level: TuningLevel,
}

type Choices = BTreeMap<Scope, BTreeMap<String, Choice>>;

/// What a tuner has done so far.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct TuningStats {
    /// Choices that were found stored, or already made for a layer of the same shape.
    pub reused: usize,
    /// Choices that were made by timing.
    pub tuned: usize,
    pub elapsed: Duration,
}

type Progress = Box<dyn FnMut(&str) + Send>;

pub struct Tuner {
    level: TuningLevel,
    path: Option<PathBuf>,
    known: Choices,
    made: Choices,
    stats: TuningStats,
    notices: Vec<Notice>,
    progress: Option<Progress>,
    forced: Option<usize>,
    widest: usize,
}

impl Tuner {
    /// A tuner that stores nothing.
    pub fn new(level: TuningLevel) -> Self {
        Self {
            level,
            path: None,
            known: Choices::new(),
            made: Choices::new(),
            stats: TuningStats::default(),
            notices: Vec::new(),
            progress: None,
            forced: None,
            widest: 1,
        }
    }

    /// A tuner with the choices stored at `path`. A file that cannot be used gives a notice, and tuning starts afresh.
    pub fn open(level: TuningLevel, path: PathBuf) -> Self {
        let mut tuner = Self::new(level);
        match file::read(&path) {
            Ok(choices) => tuner.known = choices,
            Err(fault) => tuner.notices.push(Notice {
                code: "tuning_file_damaged",
                message: format!("the tuning file {} is not used: {fault}", path.display()),
            }),
        }
        tuner.path = Some(path);
        tuner
    }

    /// For tests: offers every candidate and always picks number `index`, wrapping around. See [`Tuner::widest`].
    pub fn forced(index: usize) -> Self {
        Self { forced: Some(index), ..Self::new(TuningLevel::Exhaustive) }
    }

    /// Calls `progress` with each layer that is about to be timed.
    pub fn on_progress(&mut self, progress: impl FnMut(&str) + Send + 'static) {
        self.progress = Some(Box::new(progress));
    }

    pub fn level(&self) -> TuningLevel {
        self.level
    }

    pub fn stats(&self) -> TuningStats {
        self.stats
    }

    pub fn notices(&self) -> &[Notice] {
        &self.notices
    }

    /// The notices since the last call, for a tuner that serves many models.
    pub fn take_notices(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.notices)
    }

    /// The most candidates that one choice has offered.
    pub fn widest(&self) -> usize {
        self.widest
    }

    /// The kernel stored for `layer` by a search at least as thorough as this one.
    ///
    /// It may come from a level with more candidates than this level offers, so a back end should offer it too.
    pub fn stored(&self, scope: &Scope, layer: &str) -> Option<&str> {
        let choice = self.known.get(scope)?.get(layer)?;
        (choice.level >= self.level).then_some(&choice.kernel)
    }

    /// Picks one of `candidates` for `layer`, a description of its shapes. The first is the default.
    ///
    /// `time` runs a candidate and says how long it took, or `None` if it cannot be used. It is called only when
    /// there is something to tune, so it should build what it needs lazily. Each candidate's first run is a warm-up.
    pub fn choose(
        &mut self,
        scope: &Scope,
        layer: &str,
        candidates: &[String],
        time: impl FnMut(usize) -> Result<Option<Duration>, EngineError>,
    ) -> Result<usize, EngineError> {
        self.widest = self.widest.max(candidates.len());
        if candidates.len() < 2 {
            return Ok(0);
        }
        if let Some(index) = self.forced {
            return Ok(index % candidates.len());
        }
        if let Some(index) = self.stored(scope, layer).and_then(|kernel| candidates.iter().position(|c| c == kernel)) {
            self.stats.reused += 1;
            return Ok(index);
        }
        if self.level == TuningLevel::None {
            return Ok(0);
        }
        self.note_mismatch(scope);
        if let Some(progress) = &mut self.progress {
            progress(layer);
        }
        let rounds = self.level.rounds();
        let best = self.timed(|| race(candidates.len(), rounds, time))?;
        let choice = Choice { kernel: candidates[best].clone(), level: self.level };
        for choices in [&mut self.known, &mut self.made] {
            choices.entry(scope.clone()).or_default().insert(layer.to_owned(), choice.clone());
        }
        self.stats.tuned += 1;
        Ok(best)
    }

    /// Counts `work`, such as compiling candidates ahead of a choice, as tuning time.
    pub fn timed<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = work();
        self.stats.elapsed += start.elapsed();
        result
    }

    /// Adds the new choices to the file, keeping what other runs have stored since. A failure becomes a notice.
    pub fn save(&mut self) {
        if !self.made.is_empty() {
            self.save_always();
        }
    }

    /// As [`Tuner::save`], but the file is there afterwards even if nothing had to be tuned.
    pub fn save_always(&mut self) {
        let Some(path) = &self.path else { return };
        if let Err(fault) = file::merge(path, std::mem::take(&mut self.made)) {
            let message = format!("the tuning file {} was not saved: {fault}", path.display());
            self.notices.push(Notice { code: "tuning_file_unsaved", message });
        }
    }

    /// Says once why a device that was tuned before is being tuned again.
    fn note_mismatch(&mut self, scope: &Scope) {
        let outdated = |old: &Scope| old.device == scope.device && old.precision == scope.precision;
        if !self.known.contains_key(scope) && self.known.keys().any(outdated) {
            let message = format!("the driver or the kernels changed since {} was tuned: tuning again", scope.device);
            self.notices.push(Notice { code: "tuning_outdated", message });
        }
    }
}

/// Times the candidates in interleaved rounds, so that drift hits all alike, and returns the one with the best median.
fn race(
    count: usize,
    rounds: usize,
    mut time: impl FnMut(usize) -> Result<Option<Duration>, EngineError>,
) -> Result<usize, EngineError> {
    let mut field: Vec<(usize, Vec<f64>)> = Vec::new();
    for candidate in 0..count {
        if time(candidate)?.is_some() {
            field.push((candidate, Vec::new()));
        }
    }
    for round in 1..=rounds {
        for (candidate, samples) in &mut field {
            samples.push(time(*candidate)?.map_or(f64::INFINITY, |time| time.as_secs_f64()));
            samples.sort_by(f64::total_cmp);
        }
        if round >= 2 {
            let best = field.iter().map(|(_, samples)| samples[0]).fold(f64::INFINITY, f64::min);
            field.retain(|(_, samples)| samples[0] <= best * HOPELESS);
        }
        if field.len() < 2 {
            break;
        }
    }
    let score = |(candidate, samples): &(usize, Vec<f64>)| {
        samples[(samples.len() - 1) / 2] * if *candidate == 0 { MARGIN } else { 1.0 }
    };
    let winner = field.iter().min_by(|a, b| score(a).total_cmp(&score(b)));
    winner.map(|(candidate, _)| *candidate).ok_or_else(|| EngineError::Device("no candidate kernel could run".into()))
}
