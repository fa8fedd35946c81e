//! Meters, and adding up their readings to joules.

use std::time::Duration;

use icbench_io::text::figure;
use icbench_record::Energy;

use super::{Found, Read, or_reason};
use crate::measure::Clock;

/// A channel is given up when more readings than this fail in a row, since a wrap or a peak could pass unseen.
const FAILURES_BRIDGED: usize = 3;

/// The energy between two readings of power that were `apart` in time.
pub fn joules_between(first_watts: f64, second_watts: f64, apart: Duration) -> f64 {
    first_watts.midpoint(second_watts) * apart.as_secs_f64()
}

pub enum Channel {
    /// Joules so far. On reaching `wraps_at` they start again from zero.
    Counter { read: Read, wraps_at: Option<f64> },
    /// Watts now.
    Power(Read),
}

impl Channel {
    fn read(&self) -> Found<f64> {
        let (Self::Counter { read, .. } | Self::Power(read)) = self;
        read()
    }

    fn joules(&self, before: f64, after: f64, apart: Duration) -> Found<f64> {
        match *self {
            Self::Power(_) => Ok(joules_between(before, after, apart)),
            Self::Counter { .. } if after >= before => Ok(after - before),
            // A counter takes minutes to go round, so a longer step is a reset.
            Self::Counter { wraps_at: Some(range), .. } if before - after > range / 2.0 && before <= range => {
                Ok(range - before + after)
            }
            Self::Counter { .. } => Err("the energy counter went backwards".into()),
        }
    }
}

/// Channels that do not overlap, and so add up.
pub struct Meter {
    source: &'static str,
    covers: String,
    channels: Vec<Channel>,
    /// Over a shorter time, its steps are too coarse.
    shortest: Duration,
    idle_watts: Option<Found<f64>>,
}

impl Meter {
    pub fn new(source: &'static str, covers: impl Into<String>, channels: Vec<Channel>, shortest: Duration) -> Self {
        Self { source, covers: covers.into(), channels, shortest, idle_watts: None }
    }

    /// For a counter that is too coarse to be watched for it.
    #[cfg_attr(not(all(feature = "gpu", any(target_os = "linux", windows))), expect(dead_code))]
    pub fn with_idle_watts(self, idle_watts: Found<f64>) -> Self {
        Self { idle_watts: Some(idle_watts), ..self }
    }

    /// Fails unless every channel can be read, since a part of the sum would pass for the whole.
    pub fn checked(self) -> Found<Self> {
        self.channels.iter().try_for_each(|channel| channel.read().map(drop))?;
        Ok(self)
    }
}

/// Watches the meters that do not know their idle power yet, all during one pause. Without any there is no pause.
pub fn read_idle(mut meters: Vec<&mut Meter>, pause: Duration, clock: &dyn Clock) {
    meters.retain(|meter| meter.idle_watts.is_none());
    if meters.is_empty() {
        return;
    }
    let mut tallies: Vec<_> = meters.iter().map(|meter| Tally::new(meter)).collect();
    tallies.iter_mut().for_each(|tally| tally.read_at_edge(clock));
    clock.wait_until(clock.now() + pause);
    tallies.iter_mut().for_each(|tally| tally.read_at_edge(clock));
    let watts: Vec<_> = tallies.iter().map(|tally| Ok(tally.joules()? / tally.span().as_secs_f64())).collect();
    meters.into_iter().zip(watts).for_each(|(meter, watts)| meter.idle_watts = Some(watts));
}

/// What a meter has counted since its first reading.
pub struct Tally<'a> {
    meter: &'a Meter,
    sums: Vec<Sum>,
    /// The times of the first reading and the last.
    edges: Option<[Duration; 2]>,
}

/// What one channel has counted.
#[derive(Clone)]
struct Sum {
    joules: Found<f64>,
    last: Option<(Duration, f64)>,
    failures: usize,
}

impl Sum {
    fn read(&mut self, channel: &Channel, clock: &dyn Clock, failures_bridged: usize) {
        match channel.read() {
            Ok(value) => {
                let now = clock.now();
                if let (Ok(joules), Some((then, before))) = (&self.joules, self.last) {
                    self.joules = channel.joules(before, value, now - then).map(|more| joules + more);
                }
                self.last = Some((now, value));
                self.failures = 0;
            }
            Err(_) if self.failures < failures_bridged => self.failures += 1,
            Err(cause) => self.joules = Err(cause),
        }
    }
}

impl<'a> Tally<'a> {
    pub fn new(meter: &'a Meter) -> Self {
        let sum = Sum { joules: Ok(0.0), last: None, failures: 0 };
        Self { meter, sums: vec![sum; meter.channels.len()], edges: None }
    }

    /// Takes the first reading, or the last.
    pub fn read_at_edge(&mut self, clock: &dyn Clock) {
        self.sums.iter_mut().zip(&self.meter.channels).for_each(|(sum, channel)| sum.read(channel, clock, 0));
        let now = clock.now();
        self.edges = Some([self.edges.map_or(now, |[first, _]| first), now]);
    }

    /// Takes a reading in between. A counter that never wraps needs none, and so its device is left alone.
    pub fn read_meanwhile(&mut self, clock: &dyn Clock) {
        for (sum, channel) in self.sums.iter_mut().zip(&self.meter.channels) {
            if !matches!(channel, Channel::Counter { wraps_at: None, .. }) {
                sum.read(channel, clock, FAILURES_BRIDGED);
            }
        }
    }

    fn span(&self) -> Duration {
        self.edges.map_or(Duration::ZERO, |[first, last]| last - first)
    }

    fn joules(&self) -> Found<f64> {
        let joules = self.sums.iter().map(|sum| sum.joules.clone()).sum::<Found<f64>>()?;
        if joules > 0.0 { Ok(joules) } else { Err(format!("the {} meter counted nothing", self.meter.source)) }
    }

    pub fn energy(self, images: usize) -> Found<Energy> {
        let Meter { source, covers, shortest, idle_watts, .. } = self.meter;
        let seconds = self.span().as_secs_f64();
        if self.span() < *shortest || images == 0 {
            let [ran, needed] = [seconds, shortest.as_secs_f64()].map(figure);
            return Err(format!("the loop took {ran} s, and the {source} meter needs {needed} s: raise --duration"));
        }
        let joules = self.joules()?;
        let (idle_watts, no_idle_watts) = idle_watts.clone().map(or_reason).unwrap_or_default();
        Ok(Energy {
            source: (*source).into(),
            covers: covers.clone(),
            joules,
            joules_per_image: joules / images as f64,
            mean_watts: joules / seconds,
            idle_watts,
            no_idle_watts,
        })
    }
}
