//! Times a small MobileNet v1 at three resolutions.

use icbench_bench::{Error, Settings, run};

fn main() -> Result<(), Error> {
    let mut settings = Settings::default();
    settings.set("multiplier", "0.25")?.set("duration", "0.5")?;
    for resolution in ["128", "160", "224"] {
        let result = run(settings.set("resolution", resolution)?)?;
        match result.median_predict_ms() {
            Some(median) if result.is_verified() => println!("{}: {median:.3} ms", result.key()),
            _ => println!("{}: no time to trust", result.key()),
        }
    }
    Ok(())
}
