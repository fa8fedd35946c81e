//! Sensors whose readings are kept over time: a temperature, or a clock.

use std::path::Path;
use std::time::Duration;

use icbench_record::Series;

use super::{Found, Read, file};

/// A longer run keeps every second reading, then every fourth, and so on.
const MOST_READINGS: usize = 256;

pub struct Gauge {
    source: &'static str,
    covers: String,
    read: Read,
}

impl Gauge {
    /// Fails unless it can be read.
    pub fn new(source: &'static str, covers: impl Into<String>, read: Read) -> Found<Self> {
        read()?;
        Ok(Self { source, covers: covers.into(), read })
    }
}

/// The clock of whichever core is fastest at the moment, since idle cores report their lowest.
pub fn processor_clock(sysfs: &Path) -> Found<Gauge> {
    let policies = file::entries(&sysfs.join("devices/system/cpu/cpufreq")).into_iter();
    let files: Vec<_> = policies.map(|(_, path)| path.join("scaling_cur_freq")).filter(|file| file.exists()).collect();
    if files.is_empty() {
        return Err("this machine has no cpufreq".into());
    }
    Gauge::new("cpufreq", "the fastest core", file::highest(files, 1e3))
}

/// A gauge's readings, evenly spread and bounded in number.
pub struct Log<'a> {
    gauge: &'a Gauge,
    kept: Vec<(Duration, f64)>,
    /// The newest reading, which the series ends with even if it is not kept.
    last: Option<(Duration, f64)>,
    readings: usize,
    stride: usize,
    failure: String,
}

impl<'a> Log<'a> {
    pub fn new(gauge: &'a Gauge) -> Self {
        Self { gauge, kept: Vec::new(), last: None, readings: 0, stride: 1, failure: String::new() }
    }

    pub fn read(&mut self, now: Duration) {
        match (self.gauge.read)() {
            Ok(value) => self.add((now, value)),
            Err(cause) => self.failure = cause,
        }
    }

    fn add(&mut self, reading: (Duration, f64)) {
        if self.kept.len() == MOST_READINGS {
            self.kept = self.kept.iter().copied().step_by(2).collect();
            self.stride *= 2;
        }
        if self.readings.is_multiple_of(self.stride) {
            self.kept.push(reading);
        }
        self.last = Some(reading);
        self.readings += 1;
    }

    pub fn series(mut self) -> Found<Series> {
        self.kept.push(self.last.ok_or(self.failure)?);
        self.kept.dedup();
        let (start, _) = self.kept[0];
        Ok(Series {
            source: self.gauge.source.into(),
            covers: self.gauge.covers.clone(),
            seconds: self.kept.iter().map(|&(time, _)| (time - start).as_millis() as f64 / 1e3).collect(),
            values: self.kept.iter().map(|&(_, value)| value).collect(),
        })
    }
}
