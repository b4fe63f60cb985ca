//! The models whose spread, error law or curve changes with the covariates.

use serde_json::json;
use stickbreak::Unwatched;

use crate::support::{Scratch, assert_near, changed, plan_in_memory, select, simulated, summary_of};

const Z_90: f64 = 1.281_551_565_544_6;

#[test]
fn one_location_scale_fit_gives_every_level_without_crossing() {
    let data = simulated(json!({ "n": 500, "coefficients": [1, 2], "covariates": ["uniform"], "scale": [0.5, 1] }));
    let fit = |levels| {
        summary_of(json!({ "formula": "y ~ x1", "model": "location-scale-mixture", "quantile": levels }), data.clone())
    };
    let summary = fit(json!([0.1, 0.5, 0.9]));
    for (level, z) in [("0.1", -Z_90), ("0.5", 0.0), ("0.9", Z_90)] {
        for (name, truth) in [("Intercept", 1.0 + 0.5 * z), ("x1", 2.0 + z)] {
            let own = |column| {
                select(&summary, &[("variable", &format!("beta[{name},{level}]")), ("quantile", level)], column)[0]
            };
            assert_near(own("estimate"), truth, 3.5 * own("se"));
        }
    }
}

#[test]
fn the_error_density_follows_the_dose_and_is_the_same_whenever_it_is_asked() {
    let scratch = Scratch::new();
    let doses = json!([{ "family": "fixed", "values": [0, 25, 50, 75, 100] }]);
    scratch.write_table(
        "d.csv",
        &simulated(json!({ "n": 500, "coefficients": [0, 0], "covariates": doses, "scale": [1, 0.03] })),
    );
    scratch.run("fit d.csv y~1 --varying x1 --model dependent-uniform-mixture --draws 300 --out a");
    let quantiles = |rows: &str| {
        scratch.write("new.csv", format!("x1\n{rows}"));
        scratch.run("predict a --at new.csv --quantile 0.9 --out p.parquet --overwrite");
        scratch.table("p.parquet").numbers("mean").unwrap().to_vec()
    };
    let found = quantiles("0\n40\n100\n");
    found.iter().zip([1.0, 2.2, 4.0]).for_each(|(own, spread)| assert_near(own / (spread * Z_90), 1.0, 0.35));
    assert_eq!(quantiles("40\n"), found[1..2]);
    scratch.refuses("fit athletes.csv BMI~RCC+WCC --model dependent-uniform-mixture", &["which column is the dose"]);
    scratch.refuses("fit d.csv y~1 --varying x1", &["no use for `varying`"]);
}

#[test]
fn hundreds_of_doses_keep_every_scalar_draw_and_a_bounded_number_of_states() {
    let scratch = Scratch::new();
    scratch.write_table(
        "d.csv",
        &simulated(json!({ "n": 400, "coefficients": [0, 0], "covariates": ["uniform"], "scale": [1, 3] })),
    );
    for threads in [1, 2] {
        scratch.run(&format!("fit d.csv y~x1 --model dependent-uniform-mixture --chains 2 --warmup 200 --draws 1500 --threads {threads} --out {threads}"));
    }
    let states = |folder: &str| scratch.table(&format!("{folder}/states.parquet")).integers("state").unwrap().to_vec();
    let mut kept = states("1");
    // A state holds two numbers for each of the 400 rows, and a few for each atom.
    assert!(kept == states("2") && kept.len() < 1500 * 1000);
    kept.dedup();
    assert_eq!(kept, (1..=3000).step_by(2).collect::<Vec<_>>());
    assert_eq!(scratch.table("1/draws.parquet").rows(), 3000);
    scratch.write("new.csv", "x1\n0.1\n0.9\n");
    scratch.run("predict 1 --at new.csv --quantile 0.9 --out p.parquet");
    let found = scratch.table("p.parquet").numbers("mean").unwrap().to_vec();
    found.iter().zip([1.3, 3.7]).for_each(|(own, spread)| assert_near(own / (spread * Z_90), 1.0, 0.35));
}

#[test]
fn the_dose_model_objects_to_a_quantile_that_is_not_the_mode() {
    let data =
        simulated(json!({ "n": 600, "covariates": [{ "family": "fixed", "values": [0, 1, 2] }], "scale": [1, 1] }));
    for (quantile, objects) in [(0.5, false), (0.9, true)] {
        let config = json!({ "formula": "y ~ x1", "model": "dependent-uniform-mixture", "quantile": quantile, "warmup": 10, "draws": 10 });
        let warnings = plan_in_memory(config, data.clone()).unwrap().run(&Unwatched).unwrap().warnings;
        assert_eq!(warnings[0].contains("mode at the quantile"), objects, "{warnings:?}");
    }
}

#[test]
fn one_wild_response_sets_no_default_prior() {
    let data =
        changed(simulated(json!({ "n": 150, "coefficients": [1, 2] })), "y", |row, y| if row == 0 { 1e9 } else { y });
    for model in ["additive-gp", "location-scale-mixture", "skewed-dp", "skewed-dp-conditional"] {
        let plan = plan_in_memory(json!({ "formula": "y ~ x1", "model": model, "draws": 300 }), data.clone()).unwrap();
        let slope = plan.run(&Unwatched).unwrap().fitted.levels[0].estimate("beta[x1]").unwrap().quote;
        assert!((slope.estimate - 2.0).abs() < 0.4 && slope.se < 0.2, "{model}: {slope:?}");
    }
}

#[test]
fn additive_components_recover_their_curves_beside_a_linear_term() {
    let scratch = Scratch::new();
    let settings = json!({ "n": 2000, "quantile": 0.8, "coefficients": [0, 1, 1, 2], "curves": ["sine", "quadratic", "linear"], "scale": [0.3, 0, 0, 0] });
    scratch.write_table("d.csv", &changed(simulated(settings), "y", |_, y| y + 100.0));
    scratch.run("fit d.csv y~s(x1)+s(x2)+x3 --model additive-gp --quantile 0.8 --draws 200 --out a");
    assert_near(select(&scratch.table("a/summary.parquet"), &[("variable", "beta[x3]")], "estimate")[0], 2.0, 0.12);
    type Curve = fn(f64) -> f64;
    let curves: [(&str, Curve); 2] =
        [("x1", |x| (std::f64::consts::TAU * x).sin()), ("x2", |x| (2.0 * x - 1.0).powi(2) - 1.0 / 3.0)];
    for (name, truth) in curves {
        scratch.run(&format!("predict a --grid {name} --what component --out {name}.parquet"));
        let table = scratch.table(&format!("{name}.parquet"));
        table
            .numbers(name)
            .unwrap()
            .iter()
            .zip(table.numbers("mean").unwrap())
            .for_each(|(&x, &own)| assert_near(own, truth(x), 0.15));
    }
    scratch.refuses("fit d.csv y~s(x1)", &["cannot fit the smooth term", "additive-gp"]);
    scratch.refuses("predict a --what covariate-density", &["cannot predict that"]);
}
