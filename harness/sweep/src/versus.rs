//! Rivals that take turns on one machine, until it is clear which is faster.
//!
//! Each of the [`lineup`] is first scored by an ordinary run. Then come rounds: that run is repeated in a new process
//! for each rival, and the processes take short [`turns`], so that the machine's slow spells hit all alike.

pub mod lineup;
pub mod turns;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use icbench_io::console;
use icbench_record::{Destination, Record, Status, Stored};
use icbench_report::compare::{Ranking, Rival, Rules};
use icbench_session::{Error, ErrorKind, Settings, host};
use indicatif::{ProgressBar, ProgressFinish};

use self::lineup::{Entrant, Lineup};
use self::turns::Player;
use crate::names;
use crate::process::{self, with_path};

/// Short beside a machine's slow spells, and long enough for several batches of a small network.
const TURN: Duration = Duration::from_millis(40);
/// A round has at least this many turns for each rival, unless that takes more than its share of the budget.
const TURNS: usize = 8;
const ROUNDS_IN_BUDGET: u32 = 12;
/// The warnings about the times of the run that scores a rival. Those times are not used.
const OF_UNUSED_TIMES: [&str; 4] = ["busy_machine", "drift", "few_samples", "invalid"];
const BAD_USAGE: i32 = 2;

pub struct Contest<'a> {
    pub rules: Rules,
    /// For the rounds. Scoring comes before it.
    pub budget: Duration,
    /// Gets a folder for each rival, with a result for each round.
    pub output: Option<&'a Path>,
    pub stop: &'a AtomicBool,
}

/// Where a rival's files are.
struct Files {
    /// The result of the run that scored it.
    scored: PathBuf,
    kept_in: Option<Destination>,
}

impl Contest<'_> {
    /// The rivals with their times, the base first. If the base fails, there are no rounds.
    pub fn run(&self, lineup: &Lineup) -> anyhow::Result<Vec<Rival>> {
        let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
        let progress = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
        let (mut rivals, files) = self.score_all(lineup, scratch.path(), &progress)?;
        require_memory(&rivals)?;

        progress.disable_steady_tick();
        let start = Instant::now();
        let mut round_time = Duration::ZERO;
        let is_open = |rivals: &[Rival]| rivals[0].is_running() && rivals[1..].iter().any(Rival::is_running);
        while is_open(&rivals) && !Ranking::is_clear(&rivals, self.rules) {
            let before = start.elapsed();
            let round = rivals[0].rounds.len();
            if round > 0 && (before + round_time > self.budget || self.stop.load(Ordering::Relaxed)) {
                break;
            }
            progress.set_message(format!("round {}, {} of {} s", round + 1, before.as_secs(), self.budget.as_secs()));
            self.play_round(&mut rivals, &files)?;
            round_time = start.elapsed() - before;
        }
        Ok(rivals)
    }

    fn score_all(
        &self,
        lineup: &Lineup,
        scratch: &Path,
        progress: &ProgressBar,
    ) -> anyhow::Result<(Vec<Rival>, Vec<Files>)> {
        let mut rivals: Vec<Rival> = Vec::new();
        let mut all_files = Vec::new();
        let mut warned = HashSet::new();
        progress.enable_steady_tick(Duration::from_millis(500));
        for (number, entrant) in (1..).zip(&lineup.entrants) {
            let name: String = names::plain(&entrant.name).chars().take(64).collect();
            let folder = self.output.map(|output| output.join(format!("{number}-{name}/")));
            let kept_in = folder.map(|folder| Destination::open(Some(&folder))).transpose()?;
            let scored = scratch.join(format!("{number}.json"));
            progress.set_message(console::printable(&format!("scoring {}", entrant.name)));
            let mut record = match self.score(entrant, &scored) {
                Err(cause) if lineup.is_product && cause.kind() == ErrorKind::Usage => {
                    progress.suspend(|| console::warn(format_args!("{} is left out: {cause}", entrant.name)));
                    continue;
                }
                Err(cause) => bail!(cause.kind().error(format!("{}: {cause}", entrant.name))),
                Ok(record) => record,
            };
            record.warnings.retain(|warning| !OF_UNUSED_TIMES.contains(&warning.code.as_str()));
            for warning in record.warnings.iter().filter(|warning| !warning.is_fact()) {
                if warned.insert(warning.message.clone()) {
                    progress.suspend(|| console::warn(format_args!("{}: {warning}", entrant.name)));
                }
            }
            rivals.push(Rival { name: entrant.name.clone(), record, rounds: Vec::new() });
            all_files.push(Files { scored, kept_in });
            if !rivals[0].is_running() {
                return Ok((rivals, all_files));
            }
        }
        ensure!(rivals.len() > 1, Error::Usage("fewer than two of these combinations can run".into()));
        for (rival, files) in rivals.iter().zip(&all_files).filter(|(rival, _)| !rival.is_running()) {
            files.keep(&rival.record)?;
        }
        Ok((rivals, all_files))
    }

    /// A failure is a result too, unless the flags are at fault.
    fn score(&self, entrant: &Entrant, file: &Path) -> Result<Record, Error> {
        let cannot_start = |cause| ErrorKind::Other.error(format!("cannot start a run: {cause}"));
        let mut command = process::run_command().map_err(cannot_start)?;
        // Turns are too short to show whether a server holds its rate, or keeps its bound.
        let length = match entrant.settings {
            Settings { latency_bound: Some(_), .. } => None,
            Settings { rate: Some(_), .. } => Some("--duration=2"),
            _ => Some("--duration=0"),
        };
        command.args(length).args(&entrant.arguments).arg(with_path("--supervised=", file));
        let ending = process::supervise(&mut command, None, self.stop).map_err(cannot_start)?;
        let record = Stored::read(file).map_or_else(|_| failure(ending.cause), |stored| stored.record);
        match ending.code {
            _ if self.stop.load(Ordering::Relaxed) => Err(ErrorKind::Cancelled.error("interrupted")),
            Some(BAD_USAGE) => Err(Error::Usage(record.error.unwrap_or_default())),
            _ => Ok(record),
        }
    }

    fn play_round(&self, rivals: &mut [Rival], files: &[Files]) -> anyhow::Result<()> {
        let start = Instant::now();
        let round = rivals[0].rounds.len();
        let mut running: Vec<_> = rivals.iter_mut().zip(files).filter(|(rival, _)| rival.is_running()).collect();
        // Each rival is started first as often as the others.
        let first = round % running.len();
        running.rotate_left(first);
        let players: Result<Vec<_>, _> = running.iter().map(|(_, files)| Player::start(&files.scored)).collect();
        let mut players = players.context("cannot start a run")?;
        players.iter_mut().for_each(Player::wait_until_ready);

        let start_up = start.elapsed();
        let share = self.budget / ROUNDS_IN_BUDGET;
        let mut turns = 0;
        // The turns last at least as long as starting took.
        while turns == 0 || start.elapsed() < start_up * 2 || turns < TURNS && start.elapsed() < share {
            // There and back, so that a steady drift favours nobody.
            players.iter_mut().for_each(|player| player.take_turn(TURN));
            players.iter_mut().rev().for_each(|player| player.take_turn(TURN));
            turns += 2;
        }

        for ((rival, files), player) in running.into_iter().zip(players) {
            let (times, record) = player.finish();
            let record = merged(&rival.record, record.unwrap_or_else(failure));
            files.keep(&record)?;
            match record.status {
                Status::Complete => rival.rounds.push(times),
                _ => rival.record = record,
            }
        }
        Ok(())
    }
}

impl Files {
    fn keep(&self, record: &Record) -> anyhow::Result<()> {
        match &self.kept_in {
            Some(folder) if record.key.is_empty() => folder.save_failure(
                chrono::Utc::now(),
                record.tool.clone(),
                record.error.as_deref().unwrap_or_default(),
            )?,
            Some(folder) => folder.save(record)?,
            None => None,
        };
        Ok(())
    }
}

fn failure(cause: String) -> Record {
    Record { status: Status::Failed, error: Some(cause), ..Record::default() }
}

/// The result of a round: its own times, and the answers of the run that it repeats.
fn merged(scored: &Record, round: Record) -> Record {
    if round.status != Status::Complete {
        return round;
    }
    if (&round.model.sha256, &round.model.companions_sha256) != (&scored.model.sha256, &scored.model.companions_sha256)
    {
        return failure("its model was replaced between two rounds".into());
    }
    let mut record = Record { started_at: round.started_at, host: round.host, timing: round.timing, ..scored.clone() };
    record.scenario = round.scenario;
    record.energy = round.energy;
    record.no_energy = round.no_energy;
    record.other_energy = round.other_energy;
    record.heat = round.heat;
    record.tuning = round.tuning;
    record.peak_memory_bytes = round.peak_memory_bytes;
    record.dataset.cached = round.dataset.cached;
    record
}

/// Each run has checked only that it fits by itself.
fn require_memory(rivals: &[Rival]) -> Result<(), Error> {
    let needed: u64 = rivals.iter().filter_map(|rival| rival.record.peak_memory_bytes).sum();
    match host::shared_memory().filter(|&available| available < needed) {
        Some(available) => Err(ErrorKind::Memory.error(format!(
            "the rivals need {} MiB of memory together, and {} MiB are available: try fewer of them",
            needed >> 20,
            available >> 20
        ))),
        None => Ok(()),
    }
}
