//! Fits of real and of awkward data.

use serde_json::json;
use stickbreak::Unwatched;
use stickbreak::tables::Table;

use crate::support::{Scratch, assert_has, assert_near, changed, plan_in_memory, select, simulated, summary_of};

fn line(n: usize) -> Table {
    simulated(json!({ "n": n, "coefficients": [1, 2] }))
}

#[test]
fn engel_equals_quadrature_and_every_file_has_its_columns() {
    let scratch = Scratch::new();
    let output = scratch.run("fit engel.csv foodexp~income --quantile 0.5,0.9 --draws 10000 --out a");
    assert_has(&output.stdout, "adjusted");
    let (summary, draws, run) =
        (scratch.table("a/summary.parquet"), scratch.table("a/draws.parquet"), scratch.json("a/run.json"));
    for (name, mean, sd) in [("beta[income,0.5]", 0.5565, 0.0163), ("beta[income,0.9]", 0.6859, 0.0136)] {
        let value = |column| select(&summary, &[("variable", name)], column)[0];
        assert_near(value("mean"), mean, 4.0 * value("mcse_mean") + 5e-5);
        assert_near(value("sd"), sd, 0.02 * sd);
        assert_near(draws.numbers(name).unwrap().iter().sum::<f64>() / 40_000.0, value("mean"), 1e-12);
        assert!(value("lower") < value("hpd_lower") && value("hpd_upper") < value("upper"));
    }
    assert_eq!([".chain", ".iteration", ".draw"].map(|name| draws.integers(name).unwrap()[10_001]), [2, 2, 10_002]);
    assert!(draws.numbers("sigma[0.9]").is_ok());
    let log_cpo = select(&scratch.table("a/cpo.parquet"), &[("quantile", "0.9")], "log_cpo");
    assert_near(log_cpo.iter().sum(), run["lpml"]["0.9"].as_f64().unwrap(), 1e-9);
    assert_eq!(
        json!([run["format_version"], run["rows_used"], run["converged"], run["config"]["seed"]]),
        json!([1, 235, true, 1])
    );
}

#[test]
fn the_seed_decides_the_draws_and_the_threads_do_not() {
    let scratch = Scratch::new();
    let draws = |flags: &str| {
        scratch.run(&format!("fit lung.csv log(days)~sex --event died --out a --overwrite {flags}"));
        scratch.table("a/draws.parquet")
    };
    assert_eq!(draws("--threads 1"), draws("--threads 3"));
    assert_ne!(draws("--seed 2"), draws("--seed 3"));
}

#[test]
fn the_recorded_prior_gives_the_same_fit() {
    let plan = plan_in_memory(json!({ "formula": "y ~ x1" }), line(80)).unwrap();
    let fit = plan.run(&Unwatched).unwrap();
    let again = summary_of(json!({ "formula": "y ~ x1", "prior": fit.fitted.levels[0].prior }), line(80));
    assert_eq!(again, fit.summary());
}

#[test]
fn zeros_ties_and_perfect_fits_give_finite_draws() {
    let x = line(200).numbers("x1").unwrap().to_vec();
    let cases = [
        (changed(line(200), "y", |row, y| if row == 0 { 0.0 } else { y }), 2.0, 0.4),
        (changed(line(200), "y", |row, y| if row % 10 < 7 { 0.0 } else { y }), 0.0, 0.1),
        (changed(line(200), "y", |row, _| 1.0 + 2.0 * x[row]), 2.0, 1e-6),
        (changed(line(200), "y", |row, y| if row == 0 { 1e12 } else { y }), 2.0, 0.4),
    ];
    for (data, slope, tolerance) in cases {
        for model in ["ald", "rq"] {
            let summary = summary_of(json!({ "formula": "y ~ x1", "model": model }), data.clone());
            assert_near(summary.numbers("estimate").unwrap()[1], slope, tolerance);
            assert!(
                ["mean", "sd", "lower", "upper"].iter().all(|name| summary
                    .numbers(name)
                    .unwrap()
                    .iter()
                    .all(|value| value.is_finite()))
            );
        }
    }
}

#[test]
fn few_rows_many_covariates_and_extreme_levels_converge() {
    for (n, covariates, quantile) in [(20, 1, 0.5), (20, 1, 0.99), (1000, 3, 0.99), (600, 50, 0.5)] {
        let data = simulated(json!({ "n": n, "coefficients": vec![1; covariates + 1] }));
        let summary = summary_of(json!({ "formula": "y ~ .", "quantile": quantile }), data);
        assert_near(summary.numbers("mean").unwrap()[1], 1.0, 4.0 * summary.numbers("se").unwrap()[1]);
    }
}

#[test]
fn dropped_rows_are_counted_and_cpo_keeps_the_files_row_numbers() {
    let scratch = Scratch::new();
    assert_has(&scratch.run("fit airquality.csv Ozone~Solar.R+Wind --out a").stderr, "42 of 153 rows were dropped");
    assert_eq!(
        json!([scratch.json("a/run.json")["rows_used"], scratch.json("a/run.json")["rows_dropped"]]),
        json!([111, 42])
    );
    assert_eq!(scratch.table("a/cpo.parquet").integers("row").unwrap()[..6], [1, 2, 3, 4, 7, 8]);
}

#[test]
fn an_unconverged_fit_says_so_and_a_fixed_value_raises_no_alarm() {
    let scratch = Scratch::new();
    for draws in [1, 3, 30] {
        let output = scratch.run(&format!("fit engel.csv foodexp~income --draws {draws} --out a --overwrite"));
        [&output.stdout, &output.stderr, &scratch.text("a/report.html")]
            .into_iter()
            .for_each(|text| assert_has(text, "NOT CONVERGED"));
        assert_eq!(scratch.json("a/run.json")["converged"], false);
    }
    scratch.write("fixed.toml", "data = 'engel.csv'\nformula = 'foodexp ~ income'\nprior.sigma = 37.7");
    assert_has(&scratch.run("fit fixed.toml --out b").stdout, "constant");
    assert_eq!(scratch.json("b/run.json")["converged"], true);
}

#[test]
fn a_tight_prior_moves_the_quoted_interval_and_a_wide_one_does_not() {
    let interval = |prior| {
        let summary = summary_of(json!({ "formula": "y ~ x1", "prior": prior }), line(200));
        ["lower", "upper"].map(|end| summary.numbers(end).unwrap()[1])
    };
    let (plain, wide) = (interval(json!({})), interval(json!({ "beta": { "sd": 1e6 } })));
    let tight = interval(json!({ "beta": { "mean": [0, 2.1], "sd": [10, 0.001] } }));
    for end in 0..2 {
        assert_near(wide[end], plain[end], 1e-6);
        assert_near(tight[end], 2.1 + [-0.00196, 0.00196][end], 1e-4);
    }
}

#[test]
fn left_censoring_mirrors_right_censoring() {
    let data = simulated(json!({ "n": 300, "coefficients": [1, 2], "censoring": 0.3 }));
    let right = summary_of(json!({ "formula": "y ~ x1", "event": "event", "quantile": 0.3 }), data.clone());
    let left = summary_of(
        json!({ "formula": "y ~ x1", "event": "event", "censored": "left", "quantile": 0.7 }),
        changed(data, "y", |_, y| -y),
    );
    let slope = |summary: &Table, name| summary.numbers(name).unwrap()[1];
    assert_near(slope(&left, "mean"), -slope(&right, "mean"), 6.0 * slope(&right, "mcse_mean"));
    assert_near(slope(&left, "lower"), -slope(&right, "upper"), 1e-9);
}

#[test]
fn tobit_limits_and_intervals_recover_the_hidden_line() {
    let data = simulated(json!({ "n": 4000, "coefficients": [1, 2], "errors": "ald" }));
    let y = data.numbers("y").unwrap().to_vec();
    let binned = changed(data.clone(), "y", |_, y| if y < -3.0 { f64::NAN } else { y.floor() })
        .with_numbers("top", y.iter().map(|y| y.floor().max(-4.0) + 1.0));
    for (config, data) in [
        (json!({ "formula": "y ~ x1", "left_limit": 0 }), changed(data.clone(), "y", |_, y| y.max(0.0))),
        (
            json!({ "formula": "y ~ x1", "left_limit": -2, "right_limit": 8 }),
            changed(data, "y", |_, y| y.clamp(-2.0, 8.0)),
        ),
        (json!({ "formula": "y ~ x1", "upper": "top" }), binned),
    ] {
        let summary = summary_of(config, data);
        let column = |name| summary.numbers(name).unwrap();
        for (index, truth) in [1.0, 2.0, 1.0].into_iter().enumerate() {
            assert_near(column("mean")[index], truth, 4.0 * column("sd")[index]);
            assert_near(column("estimate")[index], truth, 4.0 * column("se")[index]);
        }
    }
}

#[test]
fn a_folder_of_other_results_is_kept_unless_asked() {
    let scratch = Scratch::new();
    scratch.run("fit engel.csv foodexp~income --out a");
    scratch.write("a/notes.txt", "mine");
    scratch.run("fit engel.csv foodexp~income --out a");
    let before = scratch.table("a/summary.parquet");
    scratch.refuses("fit engel.csv foodexp~income --quantile 0.9 --out a", &["other results", "--overwrite"]);
    assert_eq!(scratch.table("a/summary.parquet"), before);
    scratch.run("fit engel.csv foodexp~income --model rq --out a --overwrite");
    assert!(!scratch.path("a/draws.parquet").exists() && !scratch.path("a/figures/figure-trace.svg").exists());
    assert_eq!(scratch.text("a/notes.txt"), "mine");
    scratch.refuses("predict a --out engel.csv", &["exists"]);
    scratch.write("data.parquet", "mine");
    scratch.refuses("fit engel.csv foodexp~income --out . --overwrite", &["data.parquet", "did not write"]);
}

#[test]
fn data_can_come_from_standard_input() {
    let scratch = Scratch::new();
    let piped = scratch
        .command("fit - foodexp~income --out a")
        .stdin(std::fs::File::open(scratch.path("engel.csv")).unwrap())
        .output()
        .unwrap();
    assert_eq!(String::from_utf8(piped.stdout).unwrap(), scratch.run("fit engel.csv foodexp~income --out b").stdout);
}

#[test]
fn the_page_is_rebuilt_from_stored_results_and_keeps_names_as_text() {
    let scratch = Scratch::new();
    scratch.write(
        "odd.csv",
        scratch.text("athletes.csv").replace("female", "<script>alert(1)</script>").replace("male", "a&b</text>"),
    );
    scratch.run("fit odd.csv BMI~sex+Fe --quantile 0.25,0.75 --out a");
    let page = scratch.text("a/report.html");
    assert!(!page.contains("<script") && !page.contains("a&b") && page.contains("&lt;script&gt;"));
    ["odd.csv", "a/report.html"].into_iter().for_each(|name| std::fs::remove_file(scratch.path(name)).unwrap());
    scratch.run("report a");
    assert_eq!(scratch.text("a/report.html"), page);
}

#[test]
fn the_verdict_names_a_missing_term_and_a_wrong_error_law() {
    let scratch = Scratch::new();
    assert_has(&scratch.run("fit mcycle.csv accel~times --out a").stdout, "the model may lack a term");
    scratch.write_table("normal.csv", &line(1000));
    assert_has(&scratch.run("fit normal.csv y~x1 --quantile 0.9 --out b").stdout, "does NOT fit");
    scratch.write_table(
        "ald.csv",
        &simulated(json!({ "n": 1000, "coefficients": [1, 2], "errors": "ald", "quantile": 0.9 })),
    );
    let sound = scratch.run("fit ald.csv y~x1 --quantile 0.9 --out c").stdout;
    ["as it should be", "do not contradict"].into_iter().for_each(|part| assert_has(&sound, part));
}
