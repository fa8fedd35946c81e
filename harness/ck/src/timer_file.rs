//! `tmp-ck-timer.json`, as CK's xOpenME library writes it.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::anyhow;
use icbench_session::Sample;
use icbench_session::sensors::{joules_between, read_number};

use super::variables::{self, Optional};

pub fn path() -> PathBuf {
    variables::get("XOPENME_TIME_FILE").path_or("tmp-ck-timer.json")
}

/// Removes an earlier run's timer file, which CK would take for this run's if this one failed.
pub fn remove(path: &Path) -> std::io::Result<()> {
    if fs::symlink_metadata(path).is_ok_and(|found| found.is_file()) { fs::remove_file(path) } else { Ok(()) }
}

pub fn sensor_paths() -> Vec<PathBuf> {
    let list = variables::get("XOPENME_FILES").map(|list| list.text()).unwrap_or_default();
    list.split(';').filter(|path| !path.is_empty()).map(PathBuf::from).collect()
}

/// Files that hold one number each, such as a power meter's, read at the start and the end of setup.
pub struct Sensors {
    paths: Vec<PathBuf>,
    report_energy: bool,
}

impl Sensors {
    pub fn from_environment() -> anyhow::Result<Self> {
        Ok(Self { paths: sensor_paths(), report_energy: variables::get("CK_MONITOR_ENERGY").switch_or(false)? })
    }

    pub fn read(&self) -> anyhow::Result<Vec<f64>> {
        self.paths.iter().map(|path| read_number(path).map_err(|cause| anyhow!("XOPENME_FILES: {cause}"))).collect()
    }

    /// The timer file's entries for two readings that were `apart` in time.
    pub fn entries(&self, start: &[f64], stop: &[f64], apart: Duration) -> Vec<(String, f64)> {
        let entries = start.iter().zip(stop).enumerate().flat_map(|(index, (&start, &stop))| {
            let energy = self.report_energy.then(|| ("energy", joules_between(start, stop, apart)));
            [("start", start), ("stop", stop)]
                .into_iter()
                .chain(energy)
                .map(move |(what, value)| (format!("file_{index}_{what}"), value))
        });
        entries.collect()
    }
}

/// The file's text. `test` is the whole loop, and `batches` has at least one sample.
pub fn render(setup: Duration, test: Duration, batches: &[Sample], sensors: &[(String, f64)]) -> String {
    let (setup, test) = (setup.as_secs_f64(), test.as_secs_f64());
    let load: f64 = batches.iter().map(|batch| batch.load.as_secs_f64()).sum();
    let predict = |batches: &[Sample]| batches.iter().map(|batch| batch.predict.as_secs_f64()).sum::<f64>();
    let steady = if batches.len() > 1 { &batches[1..] } else { batches };
    let state = [
        ("setup_time_s", setup),
        ("test_time_s", test),
        ("images_load_time_s", load),
        ("images_load_time_total_s", load),
        ("images_load_time_avg_s", load / batches.len() as f64),
        ("prediction_time_total_s", predict(batches)),
        ("prediction_time_avg_s", predict(steady) / steady.len() as f64),
    ];
    let state = state.into_iter().chain(sensors.iter().map(|(key, value)| (key.as_str(), *value)));
    let state: Vec<_> = state.map(|(key, value)| format!("  \"{key}\":{value:.6}")).collect();
    let timers = [("execution_time", setup), ("execution_time_kernel_0", setup), ("execution_time_kernel_1", test)];
    let timers = timers.map(|(key, value)| format!(" \"{key}\":{value:.6},\n")).concat();
    format!("{{\n{timers} \"run_time_state\":{{\n{}\n }}\n}}\n", state.join(",\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render_batches(predict_ms: &[u64]) -> String {
        let sample = |&predict| Sample {
            prefetch: None,
            stream: 0,
            images: 1,
            cold: false,
            predict_start: Duration::ZERO,
            load: Duration::from_millis(2),
            predict: Duration::from_millis(predict),
            device: None,
        };
        let batches: Vec<_> = predict_ms.iter().map(sample).collect();
        render(Duration::from_millis(500), Duration::from_secs(2), &batches, &[])
    }

    #[test]
    fn the_first_batch_counts_in_the_total_but_not_in_the_mean() {
        let expected = r#"{
 "execution_time":0.500000,
 "execution_time_kernel_0":0.500000,
 "execution_time_kernel_1":2.000000,
 "run_time_state":{
  "setup_time_s":0.500000,
  "test_time_s":2.000000,
  "images_load_time_s":0.008000,
  "images_load_time_total_s":0.008000,
  "images_load_time_avg_s":0.002000,
  "prediction_time_total_s":1.030000,
  "prediction_time_avg_s":0.010000
 }
}
"#;
        assert_eq!(render_batches(&[1000, 10, 10, 10]), expected);
        assert!(render_batches(&[7]).contains("\"prediction_time_avg_s\":0.007000"));
    }
}
