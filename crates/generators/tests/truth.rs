//! The data agree with the truth that their generator states, and the truth agrees with SciPy.

use serde_json::{Value, json};
use stickbreak_generators::{Generator, Simulator};
use stickbreak_numerics::seeds::Key;
use stickbreak_numerics::statistics::{mean, variance};

/// Each law, with SciPy's q(0.9) - q(0.25) and its density at q(0.9).
fn laws() -> Vec<(Value, f64, f64)> {
    vec![
        (json!("normal"), 1.95604131574, 0.17549833193),
        (json!("laplace"), std::f64::consts::LN_10, 0.10000000000),
        (json!({ "family": "asymmetric-laplace", "sigma": 2 }), 16.11922416434, 0.01250000000),
        (json!({ "family": "student-t", "df": 4 }), 2.27390335817, 0.11806565474),
        (json!({ "family": "skew-normal", "shape": -5 }), 1.06983649394, 0.52200936429),
        (json!("log-normal"), 3.09280819542, 0.04871943238),
        (
            json!({ "family": "normal-mixture", "weights": [0.7, 0.3], "means": [0, 2], "sds": [1, 2] }),
            3.37803428941,
            0.05857457499,
        ),
    ]
}

fn generator(errors: &Value, censoring: f64) -> Generator {
    let settings = json!({
        "n": 100_000, "quantile": 0.25, "coefficients": [1, 2], "scale": [0.5, 1],
        "covariates": ["exponential"], "errors": errors, "censoring": censoring,
    });
    Generator::read(&settings).unwrap()
}

#[test]
fn true_quantiles_and_densities_equal_scipy() {
    for (errors, gap, density) in laws() {
        let generator = generator(&errors, 0.0);
        assert_eq!(generator.quantile_coefficients(0.25).unwrap(), [1.0, 2.0]);
        // At x = 1.5 the location is 4 and the spread is 2.
        let y = generator.quantile(&[1.5], 0.9);
        assert!((y - 4.0 - 2.0 * gap).abs() < 1e-8, "{errors}: {y}");
        assert!((generator.density(&[1.5], y) - density / 2.0).abs() < 1e-8, "{errors}");
    }
}

#[test]
fn data_fall_below_each_true_quantile_as_often_as_it_says_and_around_the_true_mean() {
    for (errors, ..) in laws() {
        let generator = generator(&errors, 0.0);
        let data = generator.generate(&mut Key::new(1).stream(0));
        let residuals = |beta: Vec<f64>| -> Vec<f64> {
            data.response.iter().zip(&data.covariates[0]).map(|(y, x)| y - beta[0] - beta[1] * x).collect()
        };
        for level in [0.05, 0.25, 0.6, 0.95] {
            let below = residuals(generator.quantile_coefficients(level).unwrap()).iter().filter(|&&e| e < 0.0).count();
            assert!((below as f64 / 1e5 - level).abs() < 4.0 * (level * (1.0 - level) / 1e5).sqrt(), "{errors}");
        }
        let around_mean = residuals(generator.mean_coefficients().unwrap());
        assert!(mean(&around_mean).abs() < 4.0 * (variance(&around_mean) / 1e5).sqrt(), "{errors}");
    }
}

#[test]
fn censoring_has_the_chosen_rate() {
    for (errors, ..) in laws() {
        let observed = generator(&errors, 0.3).generate(&mut Key::new(2).stream(0)).observed.unwrap();
        let rate = observed.iter().filter(|&&observed| !observed).count() as f64 / 1e5;
        assert!((rate - 0.3).abs() < 0.007, "{errors}: {rate}");
    }
}

#[test]
fn fixed_covariates_repeat_and_none_is_allowed() {
    let fixed = json!({ "n": 5, "covariates": [{ "family": "fixed", "values": [0, 5, 25] }] });
    let data = Generator::read(&fixed).unwrap().generate(&mut Key::new(3).stream(0));
    assert_eq!(data.covariates, [[0.0, 5.0, 25.0, 0.0, 5.0]]);
    let none = Generator::read(&json!({ "n": 5 })).unwrap().generate(&mut Key::new(3).stream(0));
    assert_eq!((none.covariates.len(), none.response.len()), (0, 5));
}

#[test]
fn a_scale_that_can_turn_negative_is_refused() {
    let error = Generator::read(&json!({ "n": 50, "coefficients": [0, 1], "scale": [1, 0.5] })).unwrap_err();
    assert!(error.to_string().starts_with("scale: scale'x is not always positive"));
}

#[test]
fn curved_data_whose_errors_turn_bimodal_fall_below_each_true_quantile_as_often_as_it_says() {
    let bimodal = json!({ "family": "normal-mixture", "weights": [0.6, 0.4], "means": [-2, 2], "sds": [0.5, 0.5] });
    let settings = json!({
        "n": 20_000, "quantile": 0.3, "coefficients": [1, 2], "curves": ["sine"], "scale": [0.5, 1], "scale_curves": ["bump"],
        "errors": { "family": "two-piece", "above": 2, "df": 5 }, "errors_to": bimodal,
        "covariates": [{ "family": "fixed", "values": [0, 0.25, 0.6, 1] }],
    });
    let generator = Generator::read(&settings).unwrap();
    let data = generator.generate(&mut Key::new(1).stream(0));
    assert_eq!(generator.quantile(&[0.25], 0.3), 3.0);
    for (first, x) in [0.0, 0.25, 0.6, 1.0].into_iter().enumerate() {
        let own: Vec<f64> = data.response.iter().skip(first).step_by(4).copied().collect();
        assert!((mean(&own) - generator.mean(&[x]).unwrap()).abs() < 4.0 * (variance(&own) / 5000.0).sqrt());
        for level in [0.05, 0.3, 0.9] {
            let truth = generator.quantile(&[x], level);
            let share = own.iter().filter(|&&y| y < truth).count() as f64 / 5000.0;
            assert!((share - level).abs() < 4.0 * (level * (1.0 - level) / 5000.0).sqrt(), "at {x}, {level}: {share}");
        }
    }
}
