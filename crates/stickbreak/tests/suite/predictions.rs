//! `predict` and `compare`, against the same sums done plainly on the stored draws.

use serde_json::json;

use crate::support::{Scratch, assert_has, assert_near, select, simulated};

/// Of the fitted quantile and sigma.
type Formula<'a> = &'a dyn Fn(f64, f64) -> f64;

#[test]
fn predictions_equal_the_formulas_applied_to_each_draw() {
    let scratch = Scratch::new();
    scratch.run("fit athletes.csv BMI~sex+log(Fe) --quantile 0.8 --out a");
    std::fs::remove_file(scratch.path("athletes.csv")).unwrap();
    scratch.write("new.csv", "fe;sex\n50,5;male\n;female\n");
    let draws = scratch.table("a/draws.parquet");
    let [intercept, male, slope, sigma] =
        ["beta[Intercept]", "beta[sexmale]", "beta[log(Fe)]", "sigma"].map(|name| draws.numbers(name).unwrap());
    let cdf = |e: f64, s: f64| if e < 0.0 { 0.8 * (0.2 * e / s).exp() } else { 1.0 - 0.2 * (-0.8 * e / s).exp() };
    let formulas: [(&str, Formula); 4] = [
        ("--what density --y 25", &|q, s| 0.16 / s * (-(25.0 - q) * (0.8 - f64::from(25.0 < q)) / s).exp()),
        ("--what cdf --y 25", &|q, s| cdf(25.0 - q, s)),
        ("--what survival --y 25", &|q, s| 1.0 - cdf(25.0 - q, s)),
        ("--quantile 0.4", &|q, s| q + s * 0.5f64.ln() / 0.2),
    ];
    for (flags, formula) in formulas {
        assert_has(
            &scratch.run(&format!("predict a --at new.csv {flags} --out p.parquet --overwrite")).stderr,
            "1 rows have a missing",
        );
        let mut values: Vec<f64> =
            (0..4000).map(|at| formula(intercept[at] + male[at] + slope[at] * 50.5f64.ln(), sigma[at])).collect();
        values.sort_by(f64::total_cmp);
        let predicted = scratch.table("p.parquet");
        assert_near(predicted.numbers("mean").unwrap()[0], values.iter().sum::<f64>() / 4000.0, 1e-10);
        assert_near(predicted.numbers("lower").unwrap()[0], values[99] + 0.975 * (values[100] - values[99]), 1e-10);
        assert!(predicted.numbers("mean").unwrap()[1].is_nan());
    }
    scratch.write("unseen.csv", "Fe,sex\n50,other\n");
    scratch.refuses("predict a --at unseen.csv", &["line 2", "was not in the fitted data"]);
}

#[test]
fn the_curve_is_the_quantile_asked_for() {
    let scratch = Scratch::new();
    let data =
        simulated(json!({ "n": 3000, "coefficients": [1, 2], "covariates": ["exponential"], "scale": [0.2, 1] }));
    scratch.write_table("d.csv", &data);
    for model in ["ald", "rq"] {
        scratch.run(&format!("fit d.csv y~ns(x1,3) --quantile 0.2,0.9 --model {model} --out {model}"));
        scratch.run(&format!("predict {model} --at d.csv --out {model}.parquet"));
        for level in [0.2, 0.9] {
            let curve =
                select(&scratch.table(&format!("{model}.parquet")), &[("quantile", &level.to_string())], "mean");
            let below = data.numbers("y").unwrap().iter().zip(curve).filter(|(y, curve)| *y < curve).count();
            assert_near(below as f64 / 3000.0, level, 0.005);
        }
    }
}

#[test]
fn least_squares_bands_equal_r() {
    let scratch = Scratch::new();
    scratch.run("fit engel.csv foodexp~income --model ols --out a");
    scratch.write("new.csv", "income\n2000\n");
    scratch.run("predict a --at new.csv --out p.parquet");
    // predict(lm(foodexp ~ income, engel), list(income = 2000), interval = "confidence")
    for (name, expected) in [("mean", 1117.8322359), ("lower", 1085.5127011), ("upper", 1150.1517707)] {
        assert_near(scratch.table("p.parquet").numbers(name).unwrap()[0], expected, 1e-6);
    }
    scratch.refuses("predict a --what density", &["no posterior"]);
}

#[test]
fn grids_hold_the_other_covariates_at_typical_values_and_the_prior_is_the_stated_one() {
    let scratch = Scratch::new();
    scratch.write("f.toml", "data = 'athletes.csv'\nformula = 'BMI ~ sex + Fe + WCC'\nprior.beta = { mean = [20, 0, 0, 0], sd = [3, 1e-9, 1e-9, 1e-9] }");
    scratch.run("fit f.toml --out a");
    scratch.run("predict a --grid Fe,sex --points 3 --prior --out p.parquet");
    let grid = scratch.table("p.parquet");
    assert_eq!(select(&grid, &[("sex", "male")], "Fe"), [8.0, 121.0, 234.0]);
    assert_eq!(grid.numbers("WCC").unwrap(), [6.9; 6]);
    assert_near(grid.numbers("mean").unwrap()[0], 20.0, 0.2);
    assert_near(grid.numbers("sd").unwrap()[0], 3.0, 0.15);
    scratch.refuses("predict a --grid Fe,WCC --points 2000 --what density", &["over the limit"]);
}

#[test]
fn comparison_puts_a_log_response_on_the_datas_scale() {
    let scratch = Scratch::new();
    scratch.run("fit lung.csv days~sex --event died --out plain");
    scratch.run("fit lung.csv log(days)~sex --event died --out logged");
    scratch.run("fit lung.csv I(days/365)~sex --event died --out years");
    scratch.run("compare plain logged years --out c");
    let (table, data) = (scratch.table("c/comparison.parquet"), scratch.table("plain/data.parquet"));
    let [plain, logged] = ["plain", "logged"]
        .map(|fit| scratch.table(&format!("{fit}/cpo.parquet")).numbers("log_cpo").unwrap().to_vec());
    let (days, died) = (data.numbers("days").unwrap(), data.numbers("died").unwrap());
    let gaps: Vec<f64> = (0..228).map(|row| logged[row] - died[row] * days[row].ln() - plain[row]).collect();
    let value = |fit, column| select(&table, &[("fit", fit)], column)[0];
    assert_near(value("logged", "lpml") - value("plain", "lpml"), gaps.iter().sum(), 1e-6);
    assert_near(value("years", "lpml"), value("plain", "lpml"), 0.2);

    scratch.run("compare plain logged --out d");
    let spread: f64 = gaps.iter().map(|gap| (gap - gaps.iter().sum::<f64>() / 228.0).powi(2)).sum();
    assert_near(
        scratch.table("d/comparison.parquet").numbers("difference_se").unwrap()[1],
        (228.0 * spread / 227.0).sqrt(),
        1e-6,
    );

    scratch.run("fit lung.csv days~weight_loss --event died --out fewer");
    scratch.run("fit lung.csv days~sex --out uncensored");
    scratch.run("fit lung.csv age~sex --event died --out other");
    for (fit, reason) in
        [("fewer", "228 and 214 rows"), ("uncensored", "censoring differs"), ("other", "responses differ")]
    {
        scratch.refuses(&format!("compare plain {fit}"), &[reason]);
    }
}
