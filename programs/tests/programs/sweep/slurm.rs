//! Sweeps through a real Slurm, which `scripts/with-slurm` starts on this machine.

use std::fs;

use super::{answers, quick, results, statuses};
use crate::support::Finished;

#[test]
#[ignore = "needs Slurm"]
fn slurm_gives_the_same_points_as_one_machine_needs_slurm() {
    let sandbox = quick("layout = ['nhwc', 'nchw']\ndataset = ['a', 'b']\nrepetitions = 2");
    sandbox.photographs("a", 1);
    let folder = "it's 100%a $(touch x)";
    let submit = || {
        let mut command = sandbox.program(concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/with-slurm"), "");
        command.arg(env!("CARGO_BIN_EXE_icbench")).args(["sweep", "s.toml", "--slurm=3", "--output", folder]);
        Finished::of(command.env("ICBENCH_BATCH_SIZE", "2"))
    };
    submit().refused(1, &["submitted 3 shards", "4 runs did not complete"]);
    let before = results(&sandbox, folder);
    let logs = fs::read_dir(sandbox.path(folder).join("slurm")).unwrap().flatten();
    assert_eq!(logs.filter(|file| file.path().extension().unwrap() == "log").count(), 3);

    sandbox.photographs("b", 2);
    submit().expect(0);
    sandbox.icbench("sweep s.toml --output local --batch-size 2").expect(0);
    let after = results(&sandbox, folder);
    assert_eq!(statuses(&after), ["complete"; 8]);
    assert_eq!(answers(&after), answers(&results(&sandbox, "local")));
    assert_eq!(after.iter().filter(|&(stem, result)| before[stem] == *result).count(), 4);
    assert!(!sandbox.path("x").exists());
}

#[test]
fn without_slurm_the_refusal_names_shards() {
    let sandbox = quick("");
    let mut command = sandbox.command("sweep s.toml --output out --slurm");
    Finished::of(command.env("PATH", sandbox.path("empty"))).refused(1, &["sbatch", "--shard"]);
}
