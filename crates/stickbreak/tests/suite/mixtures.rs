//! The Dirichlet process error models, beyond what the registry's checks cover.

use serde_json::json;
use stickbreak::Unwatched;
use stickbreak::samplers::ALARM;

use crate::studies::scratch_with;
use crate::support::{Scratch, assert_has, assert_near, changed, plan_in_memory, select, simulated, summary_of};

const MIXTURES: [&str; 2] = ["ald-mixture", "uniform-mixture"];

#[test]
fn the_uniform_mixture_agrees_with_two_other_samplers() {
    let scratch = Scratch::new();
    let output = scratch.run("fit skewed_250.csv y~x --model uniform-mixture --out a");
    assert!(output.stdout.starts_with("uniform-mixture"));
    // Their priors differ slightly, and their figures are rounded.
    let summary = scratch.table("a/summary.parquet");
    for (index, (mean, sd)) in [(0.96, 0.075), (2.09, 0.06)].into_iter().enumerate() {
        assert_near(summary.numbers("mean").unwrap()[index], mean, 0.015);
        assert_near(summary.numbers("sd").unwrap()[index], sd, 0.006);
    }
    assert_has(&scratch.text("a/figures/figure-posterior.svg"), "clusters");
}

#[test]
fn the_uniform_mixture_leads_with_a_mode_that_is_not_at_the_quantile() {
    let scratch = Scratch::new();
    for (errors, quantile, censoring, objects) in
        [("normal", 0.9, 0.0, true), ("normal", 0.1, 0.2, true), ("normal", 0.5, 0.2, false), ("ald", 0.9, 0.0, false)]
    {
        scratch.write_table("d.csv", &simulated(json!({ "n": 1500, "coefficients": [1, 2], "errors": errors, "quantile": quantile, "censoring": censoring })));
        let event = if censoring > 0.0 { "--event event" } else { "" };
        let output = scratch
            .run(&format!("fit d.csv y~x1 --model uniform-mixture --quantile {quantile} {event} --draws 5 --warmup 5"));
        assert_eq!(output.stdout.starts_with(ALARM), objects, "{errors} at {quantile}");
    }
}

#[test]
fn the_uniform_mixture_objects_to_a_spread_that_changes_and_seldom_to_one_that_does_not() {
    let scratch = scratch_with(
        "replicates = 100\ndata = { n = 200, coefficients = [1, 2], covariates = ['uniform'], errors = 'student-t' }
         grid = { scale = [[1, 0], [0.2, 2]], censoring = [0, 0.3] }\n[[method]]\nmodel = 'uniform-mixture'\ndraws = 1\nwarmup = 0",
    );
    scratch.run("study s.toml --out a");
    let rows = scratch.data_set("a/estimates");
    let (scales, messages) = (rows.texts("scale").unwrap(), rows.texts("message").unwrap());
    let objects = |row: usize| messages.get(row).is_some_and(|message| message.contains("spread changes"));
    let share =
        |scale| (0..rows.rows()).filter(|&row| scales.get(row) == Some(scale) && objects(row)).count() as f64 / 400.0;
    assert!(share("[1.0, 0.0]") < 0.02 && share("[0.2, 2.0]") > 0.7);
}

#[test]
fn rounded_tied_and_wild_responses_break_neither_model() {
    let data = || simulated(json!({ "n": 120, "coefficients": [1, 1], "errors": "laplace" }));
    let x = data().numbers("x1").unwrap().to_vec();
    for model in MIXTURES {
        for (data, slope, tolerance) in [
            (changed(data(), "y", |_, y| y.round()), 1.0, 0.35),
            (changed(data(), "y", |row, y| if row == 0 { 1e9 } else { y }), 1.0, 0.35),
            (changed(data(), "y", |row, y| if row == 0 { 1e30 } else { y }), 1.0, 0.35),
            (changed(data(), "y", |row, _| 1.0 + x[row]), 1.0, 1e-6),
        ] {
            let summary = summary_of(json!({ "formula": "y ~ x1", "model": model }), data);
            assert_near(summary.numbers("mean").unwrap()[1], slope, tolerance);
        }
        // With most responses on one value, the uniform mixture has a mode for each side that their spike can be on.
        let zeros = changed(data(), "y", |row, y| if row % 10 < 7 { 0.0 } else { y });
        let plan = plan_in_memory(json!({ "formula": "y ~ x1", "model": model, "draws": 1000 }), zeros).unwrap();
        let fit = plan.run(&Unwatched).unwrap();
        assert_near(fit.fitted.levels[0].estimates[1].quote.estimate, 0.0, 0.05);
        assert!(
            fit.cpo[0].lpml().is_finite() && fit.warnings.iter().any(|warning| warning.contains("taken as rounded"))
        );
    }
}

#[test]
fn left_and_interval_censoring_agree_with_their_equivalents() {
    let data = simulated(json!({ "n": 60, "coefficients": [1, 2], "errors": "laplace", "censoring": 0.3 }));
    let narrow = data.clone().with_numbers("top", data.numbers("y").unwrap().iter().map(|y| y + 1e-4));
    for model in MIXTURES {
        let slope = |mut config: serde_json::Value, data| {
            (config["model"], config["formula"]) = (model.into(), "y ~ x1".into());
            let summary = summary_of(config, data);
            ["mean", "mcse_mean"].map(|name| summary.numbers(name).unwrap()[1])
        };
        let right = slope(json!({ "event": "event", "quantile": 0.4 }), data.clone());
        let left = slope(
            json!({ "event": "event", "censored": "left", "quantile": 0.6 }),
            changed(data.clone(), "y", |_, y| -y),
        );
        assert_near(left[0], -right[0], 4.0 * left[1].hypot(right[1]));
        let (exact, bounded) = (slope(json!({}), data.clone()), slope(json!({ "upper": "top" }), narrow.clone()));
        assert_near(bounded[0], exact[0], 4.0 * bounded[1].hypot(exact[1]));
    }
}

#[test]
fn stored_fits_predict_survival_in_days_as_kaplan_and_meier_do() {
    let scratch = Scratch::new();
    for model in ["ald-mixture", "uniform-mixture", "weibull"] {
        scratch.run(&format!(
            "fit lung.csv log(days)~1 --event died --model {model} --quantile 0.5,0.6 --draws 400 --out {model}"
        ));
        scratch.run(&format!("predict {model} --what survival --y 180,365,730 --original-scale --out {model}.parquet"));
        // summary(survfit(Surv(days, died) ~ 1, lung), times = c(180, 365, 730)), with its standard errors.
        let curves = scratch.table(&format!("{model}.parquet"));
        for (&own, (theirs, se)) in curves
            .numbers("mean")
            .unwrap()
            .iter()
            .zip([(0.7217, 0.0298), (0.4092, 0.0358), (0.1157, 0.0283)].into_iter().cycle())
        {
            assert_near(own, theirs, 3.0 * se);
        }
    }
    assert_has(&scratch.run("compare ald-mixture uniform-mixture weibull").stdout, "predicts best");
}

#[test]
fn weibull_takes_the_logarithm_once_and_agrees_with_survreg() {
    let scratch = Scratch::new();
    // survreg's intercept is that of the quantile 1 - 1/e.
    let fit = |formula: &str| {
        scratch.run(&format!("fit lung.csv {formula} --event died --model weibull --quantile 0.63212 --out a")).stdout
    };
    assert_eq!(
        fit("days~sex").lines().skip(1).collect::<Vec<_>>(),
        scratch
            .run("fit lung.csv log(days)~sex --event died --model weibull --quantile 0.63212")
            .stdout
            .lines()
            .skip(1)
            .collect::<Vec<_>>()
    );
    let summary = scratch.table("a/summary.parquet");
    for (index, expected) in [6.2797, -0.3956, 0.7551].into_iter().enumerate() {
        assert_near(summary.numbers("median").unwrap()[index], expected, 0.3 * summary.numbers("sd").unwrap()[index]);
    }
    scratch.run("predict a --quantile 0.3 --each-draw --out log.parquet");
    scratch.run("predict a --quantile 0.3 --each-draw --original-scale --out days.parquet");
    let first = |name| scratch.table(name).numbers("value").unwrap()[0];
    assert_near(first("days.parquet").ln(), first("log.parquet"), 1e-12);
}

#[test]
fn whole_functions_are_scored_against_the_truth() {
    let scratch = scratch_with(
        "replicates = 3\nfunctions = true\ndata.n = 4000\ngrid.errors = ['normal', 'laplace']\n[[method]]\nmodel = 'ald'\n[[method]]\nmodel = 'rq'",
    );
    assert_has(&scratch.run("study s.toml --out a").stdout, "Whole functions");
    let rows = scratch.data_set("a/estimates");
    let of = |errors, method, variable| {
        select(&rows, &[("errors", errors), ("method", method), ("variable", variable)], "estimate")
    };
    // By quadrature, the normal and the Laplace law that fits it best are this far apart. The Laplace's entropy is 1 + ln 2.
    of("normal", "ald", "density_error").into_iter().for_each(|error| assert_near(error, 0.240, 0.02));
    of("laplace", "ald", "density_error").into_iter().for_each(|error| assert_near(error, 0.0, 0.05));
    of("laplace", "ald", "lpml").into_iter().for_each(|lpml| assert_near(lpml / 4000.0, -1.693, 0.06));
    assert_near(of("normal", "rq", "quantile_error")[0], of("normal", "rq", "beta[Intercept]")[0].abs(), 1e-12);
    assert!(of("normal", "rq", "density_error")[0].is_nan());
}

/// Exact ties would put a spike on every whole number, and lock the groups' difference on one of them.
#[test]
fn scores_in_two_groups_give_the_difference_before_rounding() {
    let data = simulated(json!({ "n": 300, "coefficients": [10, 0.4], "scale": [1.5, 0], "covariates": ["binary"] }));
    let unrounded = summary_of(json!({ "formula": "y ~ x1", "model": "ols" }), data.clone());
    let [estimate, se] = ["estimate", "se"].map(|name| unrounded.numbers(name).unwrap()[1]);
    for model in ["location-scale-mixture", "skewed-dp"] {
        let config = json!({ "formula": "y ~ x1", "model": model, "draws": 500 });
        let plan = plan_in_memory(config, changed(data.clone(), "y", |_, y| y.round())).unwrap();
        let fit = plan.run(&Unwatched).unwrap();
        let own = fit.fitted.levels[0].estimate("beta[x1]").unwrap().quote;
        assert_near(own.estimate, estimate, se);
        assert_near(own.se, se, 0.3 * se);
        assert!(fit.warnings.iter().any(|warning| warning.contains("taken as rounded")));
    }
}
