//! The user's own method. These workers are shell scripts, so that the tests need neither R nor Python.

use crate::studies::scratch_with;
use crate::support::{Scratch, assert_has, select};

const STUDY: &str = "replicates = 8\ndata.n = 20\n[[method]]\nname = 'mine'\ncommand = ['sh', 'mine.sh', '$(touch ran)']\ntime_limit = 3";

/// A worker that runs `answer` with the request's `$id`, `$replicate` and `$seed`.
fn with_worker(answer: &str) -> Scratch {
    let scratch = scratch_with(STUDY);
    let script = r#"echo "$1" >>starts
        reply() { echo "{\"id\":\"$id\",$1}"; }
        while IFS=':,"' read -r _ _ _ _ id _ _ _ _ replicate _ _ _ seed _; do"#;
    scratch.write("mine.sh", format!("{script}\n{answer}\ndone"));
    scratch
}

#[test]
fn one_worker_serves_every_replicate_with_a_seed_of_its_own() {
    let scratch = with_worker(r#"reply "\"estimate\":[$seed]""#);
    scratch.run("study s.toml --threads 1 --out a");
    assert_eq!((scratch.text("starts").as_str(), scratch.path("ran").exists()), ("$(touch ran)\n", false));
    scratch.run("study s.toml --threads 2 --out b");
    assert_eq!(scratch.rows("a"), scratch.rows("b"));
    let seeds = select(&scratch.data_set("a/estimates"), &[("status", "ok")], "estimate");
    assert!(seeds.len() == 8 && seeds.windows(2).all(|pair| pair[0] != pair[1]));
    assert_has(&scratch.run("replay a --replicate 3").stdout, "matches the stored row");
}

#[test]
fn crashes_hangs_and_garbage_become_failed_rows() {
    let scratch = with_worker(
        r#"case $replicate in
            1) echo 'out of luck' >&2; exit 7 ;;
            2) [ -e mended ] || sleep 100; reply '"estimate":2' ;;
            3) echo 'hello' ;;
            4) reply '"error":"singular"' ;;
            5) reply '"estimate":[1,2]' ;;
            6) id=other; reply '"estimate":1' ;;
            7) reply '"estimate":7' ;;
            *) reply '"estimate":8,"se":1' ;;
        esac"#,
    );
    scratch.run("study s.toml --out a");
    let rows = scratch.data_set("a/estimates");
    for (row, part) in
        ["7): out of luck", "time limit of 3s", "hello", "singular", "a list of 1 numbers", "another request"]
            .into_iter()
            .enumerate()
    {
        assert_has(rows.texts("message").unwrap().get(row).unwrap(), part);
    }
    assert_eq!(select(&rows, &[("status", "ok")], "estimate"), [7.0, 8.0]);
    // One missing se does not blank a measure: each has its own count.
    let count = |measure| select(&scratch.table("a/performance.parquet"), &[("measure", measure)], "replicates")[0];
    assert_eq!(["failed", "bias", "model_se"].map(count), [8.0, 2.0, 1.0]);

    scratch.write("mended", "");
    assert_has(&scratch.run("study s.toml --out a").stderr, "Computed 0 fits");
    assert_has(&scratch.run("study s.toml --out a --retry-failed").stderr, "Computed 6 fits");
    assert_has(&scratch.run("status a").stdout, "8 of 8 fits done, 0 missing, 5 failed");
}

#[test]
fn an_edited_script_makes_its_rows_stale() {
    let scratch = with_worker(r#"reply '"estimate":1'"#);
    scratch.run("study s.toml --out a");
    scratch.write("mine.sh", scratch.text("mine.sh").replace(":1'", ":2'"));
    assert_has(&scratch.run("status a").stdout, "8 stale");
    scratch.run("study s.toml --out a");
    assert_eq!(
        ["a/estimates", "a/stale"].map(|folder| select(&scratch.data_set(folder), &[], "estimate")),
        [[2.0; 8], [1.0; 8]]
    );
}

#[test]
fn stopping_the_study_does_not_fail_the_fits_in_flight() {
    let scratch = with_worker("sleep 100");
    assert_eq!(scratch.attempt("study s.toml --time-limit 300ms --out a").status, Some(3));
    assert!(scratch.rows("a").is_empty());
}
