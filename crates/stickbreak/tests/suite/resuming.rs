//! A study survives being stopped, edited and run twice at once.

use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::studies::{STUDY, scratch_with};
use crate::support::{Scratch, assert_has, select};

const LONG: &str =
    "replicates = 150\ndata.n = 50\n[[method]]\nmodel = 'ald'\nwarmup = 30000\n[[method]]\nmodel = 'ols'";

fn start(scratch: &Scratch, arguments: &str) -> Child {
    scratch.command(arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

fn wait_until(holds: impl Fn() -> bool) {
    let waited = (0..6000).find(|_| {
        std::thread::sleep(Duration::from_millis(10));
        holds()
    });
    assert!(waited.is_some(), "waited a minute in vain");
}

#[test]
fn new_cells_methods_and_replicates_leave_the_old_rows_alone() {
    let scratch = scratch_with(STUDY);
    scratch.run("study s.toml --out a");
    let before = scratch.rows("a");
    let larger = STUDY.replace("n = [40", "quantile = [0.25, 0.5]\nn = [40").replacen(
        "[[method]]",
        "[[method]]\nmodel = 'ols'\n[[method]]",
        1,
    );
    scratch.write("s.toml", larger);
    assert_has(
        &scratch.run("study s.toml --replicates 15 --out a").stderr,
        &format!("Computed {} fits", 8 * 15 * 3 - 96),
    );
    scratch.run("study s.toml --replicates 15 --out fresh");
    let after = scratch.rows("a");
    assert!(before.iter().all(|row| after.contains(row)));
    assert_eq!(after, scratch.rows("fresh"));
    // Fewer replicates shorten the summary, and delete nothing.
    scratch.run("study s.toml --replicates 2 --out a");
    assert_eq!(select(&scratch.table("a/performance.parquet"), &[("measure", "failed")], "replicates")[0], 2.0);
    assert_eq!(scratch.rows("a"), after);
}

#[test]
fn a_changed_prior_sets_old_rows_aside_until_it_is_changed_back() {
    let scratch = scratch_with(STUDY);
    scratch.run("study s.toml --out a");
    let before = scratch.rows("a");
    scratch.write("s.toml", STUDY.replace("'ald'", "'ald'\nprior.beta.sd = 0.1"));
    assert_has(&scratch.run("status a").stdout, "48 missing, 0 failed, 0 unconverged, 48 stale");
    assert_has(&scratch.run("study s.toml --out a").stderr, "Computed 48 fits");
    scratch.run("study s.toml --out fresh");
    assert_eq!(scratch.rows("a"), scratch.rows("fresh"));
    assert_eq!(scratch.data_set("a/stale").rows(), 96);
    scratch.write("s.toml", STUDY);
    assert_has(&scratch.run("study s.toml --out a").stderr, "Computed 0 fits");
    assert_eq!(scratch.rows("a"), before);
    scratch.refuses("study s.toml --seed 2 --out a", &["other results"]);
    scratch.refuses("fit engel.csv foodexp~income --out a", &["other results"]);
}

#[test]
fn kills_and_signals_at_any_moment_change_nothing() {
    let scratch = scratch_with(LONG);
    scratch.run("study s.toml --out unbroken");
    for pause in [1, 4, 9, 20, 60] {
        let mut child = start(&scratch, "study s.toml --threads 1 --out a");
        std::thread::sleep(Duration::from_millis(pause));
        child.kill().unwrap();
        child.wait().unwrap();
    }
    for (signal, status) in [("-KILL", None), ("-TERM", Some(130)), ("-INT", Some(130))] {
        let before = scratch.rows("a").len();
        let mut child = start(&scratch, "study s.toml --threads 1 --out a --replicates 100000");
        wait_until(|| scratch.rows("a").len() > before);
        Command::new("sh").args(["-c", &format!("kill {signal} {}", child.id())]).status().unwrap();
        assert_eq!(child.wait().unwrap().code(), status);
    }
    scratch.run("study s.toml --out a");
    let (rows, unbroken) = (scratch.rows("a"), scratch.rows("unbroken"));
    assert!(unbroken.iter().all(|row| rows.iter().filter(|own| *own == row).count() == 1));
    assert_eq!(scratch.table("a/performance.parquet"), scratch.table("unbroken/performance.parquet"));
}

#[test]
fn a_time_limit_keeps_what_finished_and_tells_the_true_count() {
    let scratch = scratch_with(LONG);
    let output = scratch.attempt("study s.toml --replicates 1000000 --time-limit 1s --out a");
    assert_eq!(output.status, Some(3));
    assert_has(&output.stdout, "PARTIAL");
    let (rows, run) = (scratch.rows("a").len(), scratch.json("a/run.json"));
    assert!(rows > 0 && run["complete"] == false && run["fits_done"] == rows);
    assert_eq!(
        select(&scratch.table("a/performance.parquet"), &[("measure", "bias")], "replicates").iter().sum::<f64>(),
        rows as f64
    );
}

#[test]
fn a_full_disk_is_an_error_that_loses_nothing() {
    let scratch = scratch_with("data.n = 20\n[[method]]\nmodel = 'ols'");
    scratch.run("study s.toml --replicates 10 --out a");
    let before = scratch.rows("a");
    // A limit on the size of files fails a write halfway, as a full disk does.
    let limited = Command::new("sh")
        .args([
            "-c",
            "trap '' XFSZ; ulimit -f 40; exec \"$0\" study s.toml --replicates 3000 --out a",
            env!("CARGO_BIN_EXE_stickbreak"),
        ])
        .current_dir(scratch.path(""))
        .output()
        .unwrap();
    assert_eq!(limited.status.code(), Some(1));
    assert_has(&String::from_utf8(limited.stderr).unwrap(), "cannot write");
    assert!(before.iter().all(|row| scratch.rows("a").contains(row)));
    ["a", "fresh"].into_iter().for_each(|out| _ = scratch.run(&format!("study s.toml --replicates 3000 --out {out}")));
    assert_eq!(scratch.rows("a"), scratch.rows("fresh"));
}

#[test]
fn a_missing_shard_is_named_and_is_all_that_is_submitted() {
    let scratch = scratch_with(STUDY);
    (1..=4).for_each(|index| _ = scratch.run(&format!("study s.toml --shard {index}/4 --out it's")));
    std::fs::remove_file(&scratch.files("it's/estimates")[1]).unwrap();
    assert_has(&scratch.run("status it's").stdout, "incomplete shards: 2/4");
    let summary = scratch.attempt("study it's --summarise-only");
    assert_eq!(summary.status, Some(3));
    assert_has(&summary.stderr, "PARTIAL: 72 of 96 fits are done; incomplete shards: 2/4");

    let script = scratch
        .run("submit s.toml --shards 4 --out it's --print --partition short --time 1:00 --memory 1G --account lab")
        .stdout;
    ["--array=2\n", "--partition=short", "--time=1:00", "--mem=1G", "--account=lab"]
        .into_iter()
        .for_each(|part| assert_has(&script, part));
    // Slurm runs a copy of the script elsewhere, and counts only the tasks of this submission.
    let task = Command::new("sh")
        .args(["-c", &script])
        .current_dir("/")
        .env("SLURM_ARRAY_TASK_ID", "2")
        .env("SLURM_ARRAY_TASK_COUNT", "1")
        .output();
    assert!(task.unwrap().status.success());
    assert_has(&scratch.run("status it's").stdout, "complete: 96 of 96");
    scratch.refuses("submit s.toml --print --partition a;b", &["not a value for Slurm"]);
    scratch.refuses("submit s.toml --print --shards 1001", &["from 1 to 1000"]);
}

#[test]
fn slurms_allocation_sets_the_threads() {
    let scratch = scratch_with(STUDY);
    let output = scratch.command("study s.toml --dry-run").env("SLURM_CPUS_PER_TASK", "7").output().unwrap();
    assert_has(&String::from_utf8(output.stdout).unwrap(), "on 7 threads");
}

#[test]
fn jobs_at_once_in_one_folder_give_each_row_once() {
    let scratch = scratch_with(STUDY);
    scratch.run("study s.toml --out alone");
    let jobs = ["1/2", "2/2", "1/2"].map(|shard| start(&scratch, &format!("study s.toml --shard {shard} --out a")));
    jobs.into_iter().for_each(|mut job| assert!(job.wait().unwrap().success()));
    assert_eq!(scratch.rows("a"), scratch.rows("alone"));

    // Where locks do nothing, another split can compute the same rows again.
    scratch.run("study s.toml --shard 2/3 --out b");
    for file in scratch.files("b/estimates") {
        std::fs::copy(&file, scratch.path("a/estimates").join(file.file_name().unwrap())).unwrap();
    }
    assert_has(&scratch.run("status a").stdout, "complete: 96 of 96");
    scratch.run("study s.toml --out a");
    assert_eq!(scratch.rows("a"), scratch.rows("alone"));
}

#[test]
fn a_calibration_shards_and_resumes_as_a_study_does() {
    let scratch = scratch_with("data = 'engel.csv'\nformula = 'foodexp ~ income'");
    scratch.run("calibrate s.toml --replicates 20 --shard 1/2 --out a");
    assert_has(&scratch.run("calibrate s.toml --replicates 20 --out a").stderr, "Computed 10 fits");
    assert_has(&scratch.run("calibrate s.toml --replicates 20 --out b").stdout, "log_likelihood");
    assert_eq!(scratch.rows("a"), scratch.rows("b"));
}
