//! The skewed models on the athletes, whose posteriors have several modes, and their test of symmetry.

use serde_json::{Value, json};
use stickbreak::Unwatched;

use crate::support::{Scratch, assert_has, assert_near, plan_in_memory, select, simulated};

/// The reference means and their errors come from long runs of separately written samplers. `just athletes` repeats this at five seeds.
#[test]
fn the_athletes_modes_have_their_reference_weights() {
    let scratch = Scratch::new();
    for (model, references) in [
        (
            "skewed-dp",
            [("theta_below_half", 0.054, 0.006), ("sigma2", 3.24, 0.02), ("symmetric_probability", 0.0059, 0.0008)],
        ),
        (
            "skewed-dp-conditional",
            [("theta_below_half", 0.888, 0.004), ("sigma2", 4.87, 0.02), ("symmetric_probability", 0.037, 0.002)],
        ),
        (
            "skewed-dp-dependent",
            [("theta_below_half", 0.341, 0.006), ("sigma2", 6.08, 0.03), ("symmetric_probability", 0.146, 0.002)],
        ),
    ] {
        scratch.run(&format!(
            "fit {} --out {model}",
            crate::support::repository(&format!("configs/athletes-{model}.toml")).display()
        ));
        assert_eq!(scratch.json(&format!("{model}/run.json"))["converged"], true);
        let summary = scratch.table(&format!("{model}/summary.parquet"));
        for (name, mean, error) in references {
            let own = |column| select(&summary, &[("variable", name)], column)[0];
            assert_near(own("mean"), mean, 4.0 * own("mcse_mean").hypot(error));
        }
    }
    assert_has(
        &scratch.run("compare skewed-dp-conditional skewed-dp-dependent").stdout,
        "skewed-dp-conditional predicts best",
    );
}

/// The factor is the exact case's posterior odds over its prior odds, whatever the prior probability.
#[test]
fn the_bayes_factor_is_found_where_the_indicator_never_flips() {
    let (scratch, case) = (Scratch::new(), crate::support::repository("crates/stickbreak/tests/exact/skewed-dp-1"));
    let expected: Value = serde_json::from_slice(&std::fs::read(case.join("expected.json")).unwrap()).unwrap();
    let chance = expected["variables"]["symmetric"]["mean"].as_f64().unwrap();
    let exact = chance / (1.0 - chance) * 0.6 / 0.4;
    scratch.write("data.csv", std::fs::read(case.join("data.csv")).unwrap());
    for prior in ["1e-9", "0.999999999"] {
        scratch.write(
            "f.toml",
            std::fs::read_to_string(case.join("fit.toml"))
                .unwrap()
                .replace("symmetric = 0.4", &format!("symmetric = {prior}")),
        );
        assert_has(&scratch.run("fit f.toml --out a --overwrite").stdout, "constant");
        let own = |column| select(&scratch.table("a/summary.parquet"), &[("variable", "bayes_factor")], column)[0];
        assert!(own("se") < 0.25 * exact);
        assert_near(own("estimate"), exact, 4.0 * own("se").hypot(0.01 * exact));
    }
}

#[test]
fn overwhelming_skew_gives_a_bound_and_no_infinite_factor() {
    let data = simulated(json!({ "n": 1500, "errors": "log-normal" }));
    let plan = plan_in_memory(json!({ "formula": "y ~ 1", "model": "skewed-dp", "draws": 200 }), data).unwrap();
    let factor = plan.run(&Unwatched).unwrap().fitted.levels[0].estimate("bayes_factor").unwrap().quote;
    assert!(factor.estimate.is_nan() && factor.lower == 0.0 && factor.upper < 1.0, "{factor:?}");
}

#[test]
fn a_study_scores_only_the_slopes_and_only_where_they_shift_the_whole_law() {
    let scratch = Scratch::new();
    let methods = "[[method]]\nmodel = 'skewed-dp'\n[[method]]\nmodel = 'skewed-dp-dependent'";
    let data = "data = { n = 40, coefficients = [1, 2], covariates = ['uniform'] }\ngrid.scale = [[1, 0], [1, 1]]";
    scratch.write("s.toml", format!("replicates = 1\nvariables = ['theta']\n{data}\n{methods}"));
    scratch.run("study s.toml --draws 20 --warmup 20 --out a");
    let estimates = scratch.data_set("a/estimates");
    let truths: Vec<f64> =
        estimates.numbers("truth").unwrap().iter().copied().filter(|truth| !truth.is_nan()).collect();
    assert_eq!(truths, [2.0]);
    assert_eq!(
        select(&estimates, &[("method", "skewed-dp"), ("scale", "[1.0, 0.0]"), ("variable", "beta[x1]")], "truth"),
        [2.0]
    );
    assert!(select(&estimates, &[("variable", "theta")], "estimate").iter().all(|theta| (0.0..1.0).contains(theta)));
}
