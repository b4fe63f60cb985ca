//! `rq` and `ols` against values recorded from R, and against the conditions for a minimum.

use serde_json::{Value, json};
use stickbreak::fit::{FitConfig, FitPlan};
use stickbreak::tables::Table;
use stickbreak::{MODELS, Unwatched};

use crate::support::{assert_near, changed, repository, simulated, summary_of};

fn recorded() -> Value {
    serde_json::from_str(include_str!("../recorded/baselines.json")).unwrap()
}

/// For each coefficient: our estimate and se, and R's.
fn beside_r(case: &Value) -> Vec<[f64; 4]> {
    let mut config = FitConfig::read(&case["config"], MODELS).unwrap();
    let dataset = config.load(&repository("configs/data")).unwrap();
    let plan = FitPlan::new(config, dataset).unwrap();
    let estimates = plan.run(&Unwatched).unwrap().fitted.levels.remove(0).estimates;
    let theirs = |key: &str, index: usize| case[key][index].as_f64().unwrap();
    estimates
        .iter()
        .enumerate()
        .map(|(index, own)| [own.quote.estimate, own.quote.se, theirs("estimate", index), theirs("se", index)])
        .collect()
}

#[test]
fn estimates_and_errors_equal_quantreg_and_lm() {
    for [estimate, se, their_estimate, their_se] in recorded()["exact"].as_array().unwrap().iter().flat_map(beside_r) {
        assert_near(estimate, their_estimate, 1e-8 * their_se);
        assert_near(se, their_se, 1e-5 * their_se);
    }
}

#[test]
fn censored_estimates_are_close_to_crq() {
    // The two use different grids of levels, and crq's errors come from a bootstrap.
    for [estimate, se, their_estimate, their_se] in beside_r(&recorded()["censored"]) {
        assert_near(estimate, their_estimate, 0.25 * their_se);
        assert_near(se / their_se, 1.0, 0.35);
    }
}

fn loss(data: &Table, beta: &[f64], quantile: f64) -> f64 {
    let [y, x1, x2] = ["y", "x1", "x2"].map(|name| data.numbers(name).unwrap());
    (0..y.len())
        .map(|row| y[row] - beta[0] - beta[1] * x1[row] - beta[2] * x2[row])
        .map(|e| e * (quantile - f64::from(e < 0.0)))
        .sum()
}

#[test]
fn no_nearby_plane_has_a_smaller_loss() {
    for (n, quantile, rounding) in
        [15, 400, 30_000].into_iter().flat_map(|n| [(n, 0.5, 1e-9), (n, 0.02, 1e-9), (n, 0.75, 1.0), (n, 0.3, 3.0)])
    {
        let settings = json!({ "n": n, "coefficients": [1, 2, 1], "covariates": ["exponential", { "family": "fixed", "values": [0, 0, 0, 0, 0, 0, 1] }], "errors": "t" });
        let round = |_, value: f64| (value / rounding).round() * rounding;
        let data = changed(changed(simulated(settings), "y", round), "x1", |_, x| round(0, 3.0 * x));
        let summary =
            summary_of(json!({ "formula": "y ~ x1 + x2", "model": "rq", "quantile": quantile }), data.clone());
        let beta = summary.numbers("estimate").unwrap();
        let least = loss(&data, beta, quantile);
        // The loss is convex, so a local minimum is the global one.
        for turn in 0..125 {
            let moved: Vec<f64> = [1, 5, 25]
                .iter()
                .zip(beta)
                .map(|(place, beta)| beta + 1e-4 * f64::from(turn / place % 5 - 2))
                .collect();
            assert!(
                loss(&data, &moved, quantile) >= least * (1.0 - 1e-12),
                "n = {n}, quantile {quantile}, rounding {rounding}"
            );
        }
    }
}
