//! The scenarios, and the settings that go with each.

use std::time::Duration;

use icbench_record::CLOSED_LOOP;

use super::values::{DatasetChoice, Named};
use super::{DEFAULT_DURATION, Flag, Settings};

/// How work reaches the model. All but `Closed` are LoadGen's, on images that are loaded beforehand.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scenario {
    /// Each stream loads and predicts one batch after another.
    Closed,
    /// A query of one image is issued when the last has been answered.
    SingleStream,
    /// Likewise, with eight images in a query.
    MultiStream,
    /// Every image is there from the start.
    Offline,
    /// Requests of one image arrive at random, and wait in a queue.
    Server,
}

impl Named for Scenario {
    const NAMES: &[(&str, Self)] = &[
        (CLOSED_LOOP, Self::Closed),
        ("single-stream", Self::SingleStream),
        ("multi-stream", Self::MultiStream),
        ("offline", Self::Offline),
        ("server", Self::Server),
        ("SingleStream", Self::SingleStream),
        ("MultiStream", Self::MultiStream),
    ];
}

impl Scenario {
    pub(crate) const MULTI_STREAM_IMAGES: usize = 8;

    /// The most images that it ever has for one batch.
    pub(crate) fn largest_batch(self) -> usize {
        match self {
            Self::SingleStream => 1,
            Self::MultiStream => Self::MULTI_STREAM_IMAGES,
            Self::Closed | Self::Offline | Self::Server => usize::MAX,
        }
    }

    /// Whether `flag` means anything in it. Where scenarios are tried side by side, each gets only such flags.
    pub fn takes(self, flag: &Flag) -> bool {
        match flag.name {
            "rate" | "latency-bound" | "batch-delay" => self == Self::Server,
            "with-load" | "until-valid" | "seed" => self != Self::Closed,
            "prefetch" => self == Self::Closed,
            _ => true,
        }
    }
}

impl Settings {
    /// Whether the run looks for the highest rate that keeps the latency bound.
    pub fn searches_for_rate(&self) -> bool {
        self.scenario == Scenario::Server && self.rate.is_none()
    }

    /// Whether the scenario goes on past its duration until it has the queries for a valid result.
    pub(crate) fn runs_until_valid(&self) -> bool {
        let is_wanted = self.searches_for_rate() || self.until_valid.unwrap_or(self.duration == DEFAULT_DURATION);
        self.scenario != Scenario::Closed && self.batch_count.is_none() && is_wanted
    }

    /// A duration that is given ends a scenario, even if it is the default one.
    pub(super) fn state_duration(&mut self, duration: Duration) {
        self.duration = duration;
        if duration == DEFAULT_DURATION {
            self.until_valid.get_or_insert(false);
        }
    }

    /// The first way in which the settings contradict the scenario.
    pub(super) fn scenario_conflict(&self) -> Option<&'static str> {
        let is_closed = self.scenario == Scenario::Closed;
        let is_server = self.scenario == Scenario::Server;
        let is_single = self.scenario == Scenario::SingleStream;
        let is_multi = self.scenario == Scenario::MultiStream;
        let batch_size = self.batch_size.unwrap_or(1);
        let delay = self.batch_delay.filter(|_| batch_size > 1).unwrap_or(Duration::ZERO);
        let conflicts = [
            (!is_server && self.rate.is_some(), "--rate needs --scenario server"),
            (!is_server && self.latency_bound.is_some(), "--latency-bound needs --scenario server"),
            (!is_server && self.batch_delay.is_some(), "--batch-delay needs --scenario server"),
            (is_closed && self.with_load, "--with-load needs a --scenario: the closed loop always times its load"),
            (is_closed && self.until_valid == Some(true), "--until-valid needs a --scenario"),
            (is_closed && self.seed.is_some(), "--seed needs a --scenario: the closed loop takes its images in order"),
            (!is_closed && self.prefetch, "--prefetch is for the closed loop: a scenario loads its images beforehand"),
            (
                self.searches_for_rate() && self.latency_bound.is_none(),
                "--scenario server needs --rate, or --latency-bound to search for the highest rate that keeps it",
            ),
            (
                self.searches_for_rate() && self.batch_count.is_some(),
                "--batch-count needs --rate: a search gives each rate the requests that its verdict takes",
            ),
            (self.batch_delay.is_some() && self.batch_size.is_none(), "--batch-delay needs a --batch-size to wait for"),
            (
                self.latency_bound.is_some_and(|bound| delay >= bound),
                "--batch-delay must be shorter than --latency-bound, which includes it",
            ),
            (is_single && batch_size > 1, "--scenario single-stream sends one image at a time: --batch-size must be 1"),
            (is_single && self.streams > 1, "--scenario single-stream sends one image at a time: --streams must be 1"),
            (
                is_multi && batch_size > Scenario::MULTI_STREAM_IMAGES,
                "--scenario multi-stream sends 8 images at a time: --batch-size cannot be more",
            ),
            (
                is_multi && self.streams > Scenario::MULTI_STREAM_IMAGES.div_ceil(batch_size),
                "--scenario multi-stream sends 8 images at a time, which leaves some of these --streams without a batch",
            ),
            (
                self.with_load && self.dataset == DatasetChoice::Synthetic,
                "--with-load cannot be used with --dataset synthetic, which has nothing to decode",
            ),
            (
                self.with_load && self.image_cache.is_some(),
                "--with-load decodes each image inside its request, so it cannot be used with --image-cache",
            ),
        ];
        conflicts.into_iter().find(|&(found, _)| found).map(|(_, message)| message)
    }
}
