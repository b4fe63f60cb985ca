//! The diagnostics equal those that `record.R` recorded from posterior, coda and loo.

use serde_json::Value;
use stickbreak_diagnostics::{leave_one_out, summarise};

fn cases(group: &str) -> Vec<(String, Value)> {
    let recorded: Value = serde_json::from_str(include_str!("recorded.json")).unwrap();
    recorded[group].as_object().unwrap().clone().into_iter().collect()
}

fn numbers(list: &Value) -> Vec<f64> {
    serde_json::from_value(list.clone()).unwrap()
}

fn assert_close(what: &str, value: Option<f64>, expected: &Value) {
    let close = match (value, expected.as_f64()) {
        (Some(value), Some(expected)) => (value - expected).abs() <= 1e-6 * expected.abs().min(1.0),
        (value, expected) => value == expected,
    };
    assert!(close, "{what}: {value:?} is not {expected}");
}

#[test]
fn summaries_equal_posterior_and_coda() {
    for (name, case) in cases("chains") {
        let summary = summarise(&numbers(&case["draws"]), case["chains"].as_u64().unwrap() as usize, 0.9);
        for (key, value) in [
            ("/mean", Some(summary.mean)),
            ("/median", Some(summary.median)),
            ("/sd", Some(summary.sd)),
            ("/rhat", summary.rhat),
            ("/ess_bulk", summary.ess_bulk),
            ("/ess_tail", summary.ess_tail),
            ("/mcse_mean", summary.mcse_mean),
            ("/hpd/0", Some(summary.hpd.0)),
            ("/hpd/1", Some(summary.hpd.1)),
            ("/central/0", Some(summary.central.0)),
            ("/central/1", Some(summary.central.1)),
        ] {
            assert_close(&format!("{name}{key}"), value, case.pointer(key).unwrap());
        }
    }
}

#[test]
fn smoothed_densities_equal_loo() {
    for (name, case) in cases("likelihoods") {
        let mut log_likelihoods = numbers(&case["log_likelihoods"]);
        let (log_cpo, pareto_k) = leave_one_out(log_likelihoods.len()).estimate(&mut log_likelihoods);
        assert_close(&format!("{name} log_cpo"), Some(log_cpo), &case["log_cpo"]);
        assert_close(&format!("{name} pareto_k"), pareto_k, &case["pareto_k"]);
    }
}

#[test]
fn a_constant_raises_no_alarm_but_chains_stuck_apart_do() {
    assert!(summarise(&[0.1; 4000], 4, 0.95).converged());
    assert!(!summarise(&[[0.0; 2000], [1.0; 2000]].concat(), 4, 0.95).converged());
    assert!(!summarise(&[1.0, 2.0, 3.0, 4.0], 4, 0.95).converged());
}
