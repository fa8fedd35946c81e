//! LoadGen's scenarios: the traffic of each, and the conditions of a valid run.

mod conditions;
mod search;

use std::time::Duration;

use icbench_record::EarlyStopping;

pub use self::conditions::judge;
pub use self::search::Search;
use crate::Settings;
use crate::measure::{Pattern, SERVER_RULE, Traffic};
use crate::settings::Scenario;

/// An offline run has this many images, or as many as the dataset if that is fewer.
const OFFLINE_IMAGES: usize = 24_576;
/// To make up for slow requests, a server may run for twice its duration. Or else for this long, but no longer than
/// it takes to make up for so many.
const EXTENSION: Duration = Duration::from_secs(30);
const SLOW_MADE_UP_FOR: usize = 10;
/// A turn among rivals has at least so many queries, or offline batches on each stream, and a server's enough for a queue to form.
const TURN_QUERIES: usize = 4;
const TURN_REQUESTS: usize = 32;

/// A scenario, as one run has it.
#[derive(Debug, Clone, Copy)]
pub struct Rules<'a> {
    pub settings: &'a Settings,
    pub batch_size: usize,
    pub dataset_size: usize,
}

impl Rules<'_> {
    /// The percentile that the scenario is judged by.
    fn early_stopping(&self) -> Option<EarlyStopping> {
        match self.settings.scenario {
            Scenario::SingleStream => Some(EarlyStopping { percentile: 90 }),
            Scenario::MultiStream => Some(EarlyStopping { percentile: 99 }),
            Scenario::Server => Some(SERVER_RULE),
            Scenario::Closed | Scenario::Offline => None,
        }
    }

    /// The fewest queries of a valid run, or images of an offline one.
    fn least_queries(&self) -> usize {
        // A bound can be vouched for without a slow query. An estimate is itself the latency of one.
        let slow = usize::from(self.settings.latency_bound.is_none());
        self.early_stopping().map_or(OFFLINE_IMAGES.min(self.dataset_size), |rule| rule.queries_needed(slow))
    }

    /// The run's traffic. A server's has this `rate`.
    pub fn traffic(&self, rate: Option<f64>) -> Traffic {
        let settings = self.settings;
        let pattern = match (settings.scenario, rate) {
            (Scenario::SingleStream, _) => Pattern::BackToBack { images: 1 },
            (Scenario::MultiStream, _) => Pattern::BackToBack { images: Scenario::MULTI_STREAM_IMAGES },
            (_, Some(rate)) => Pattern::Poisson { rate, batch_delay: settings.batch_delay.unwrap_or_default() },
            (_, None) => Pattern::AllAtOnce,
        };
        let extends = settings.runs_until_valid();
        let bounded_rate = rate.filter(|_| extends && settings.latency_bound.is_some());
        Traffic {
            pattern,
            seed: settings.seed.unwrap_or(0),
            bound: settings.latency_bound,
            duration: settings.duration,
            least_queries: if extends { self.least_queries() } else { 1 },
            most_queries: bounded_rate.map_or(0, |rate| most_requests(rate, settings.duration)),
            ends_when_lost: bounded_rate.is_some() && settings.searches_for_rate(),
            batch_count: settings.batch_count,
        }
    }

    /// The traffic of one turn among rivals, but for its duration.
    pub fn turn(&self) -> Traffic {
        let slots = self.batch_size * self.settings.streams;
        let least_queries = match self.settings.scenario {
            Scenario::Server => TURN_REQUESTS.max(slots),
            Scenario::Offline => TURN_QUERIES * slots,
            _ => TURN_QUERIES,
        };
        Traffic { least_queries, most_queries: 0, batch_count: None, ..self.traffic(self.settings.rate) }
    }
}

fn most_requests(rate: f64, duration: Duration) -> usize {
    let within = |time: Duration| (rate * time.as_secs_f64()) as usize;
    let extended = within(EXTENSION).clamp(SERVER_RULE.queries_needed(1), SERVER_RULE.queries_needed(SLOW_MADE_UP_FOR));
    extended.max(within(2 * duration))
}
