//! The joint mixture on awkward data, and what it predicts.

use rand::RngExt;
use serde_json::json;
use stickbreak::Unwatched;
use stickbreak::tables::Table;
use stickbreak_numerics::seeds::Key;
use stickbreak_numerics::special::normal_quantile;

use crate::support::{Scratch, assert_has, assert_near, changed, plan_in_memory, simulated};

#[test]
fn every_chain_finds_well_separated_clusters() {
    let (mut rng, mut table) = (Key::new(1).stream(0), Table::default());
    // Cluster k lies eight sds along axis k, and the last holds one row in twenty.
    let cluster = |row: usize| if row.is_multiple_of(20) { 4 } else { row % 4 };
    for (axis, name) in ["y", "a", "b", "c", "d"].into_iter().enumerate() {
        table = table.with_numbers(
            name,
            (0..2000).map(|row| normal_quantile(rng.random()) + 8.0 * f64::from(cluster(row) == axis)),
        );
    }
    let plan =
        plan_in_memory(json!({ "formula": "y ~ .", "model": "joint-mixture", "chains": 12, "draws": 20 }), table)
            .unwrap();
    let fit = plan.run(&Unwatched).unwrap();
    // The true mixture's expected log likelihood is minus its entropy. A lost cluster would cost several hundred.
    let shares: f64 = [0.2f64, 0.25, 0.25, 0.25, 0.05].iter().map(|share| share * share.ln()).sum();
    let expected = 2000.0 * (shares - 2.5 * (std::f64::consts::TAU * std::f64::consts::E).ln());
    let values: Vec<f64> = fit.fitted.levels[0].draws.as_ref().unwrap().variable(3).collect();
    assert_near(values[0], expected, 4.0 * (2000.0f64 * 2.6).sqrt());
    values.iter().for_each(|&value| assert_near(value, values[0], 70.0));
}

#[test]
fn tied_rounded_and_collinear_columns_neither_collapse_nor_end_the_run() {
    let data = simulated(json!({ "n": 200, "coefficients": [0, 1, 0] }));
    let x1 = data.numbers("x1").unwrap().to_vec();
    let cases = [
        ("a rounded covariate", changed(data.clone(), "x2", |_, x| x.round()), 0.5),
        ("a binary number", changed(data.clone(), "x2", |_, x| f64::from(x > 0.0)), 0.5),
        ("a rounded response", changed(data.clone(), "y", |_, y| y.round()), 0.5),
        ("mostly zeros", changed(data.clone(), "x2", |_, x| (x - 0.6).max(0.0)), 0.5),
        ("nearly collinear", changed(data.clone(), "x2", |row, x| x1[row] + 1e-6 * x), 0.5),
        ("an exact line", changed(data.clone(), "y", |row, _| x1[row]), 1e-3),
    ];
    for (name, table, tolerance) in cases {
        let scratch = Scratch::new();
        scratch.write_table("d.csv", &table);
        scratch.run("fit d.csv y~x1+x2 --model joint-mixture --draws 100 --out a");
        assert!(scratch.json("a/run.json")["lpml"].is_f64(), "{name}");
        scratch.write("new.csv", "x1,x2\n-0.5,\n0.5,\n");
        scratch.run("predict a --at new.csv --out p.parquet");
        println!("{name}");
        scratch
            .table("p.parquet")
            .numbers("mean")
            .unwrap()
            .iter()
            .zip([-0.5, 0.5])
            .for_each(|(&median, x)| assert_near(median, x, tolerance));
    }
}

#[test]
fn its_functionals_agree_with_each_other_and_stay_finite() {
    let scratch = Scratch::new();
    scratch
        .run("fit airquality.csv Ozone~Solar.R+Temp --model joint-mixture --quantile 0.1,0.5,0.9 --draws 50 --out a");
    // Only the 37 rows without a response are dropped: five more lack Solar.R.
    assert_eq!(scratch.json("a/run.json")["rows_used"], 116);
    let predict = |rows: &str, options: &str| {
        scratch.write("new.csv", format!("Solar.R,Temp\n{rows}"));
        scratch.run(&format!("predict a --at new.csv --each-draw --draws 1 --out p.parquet --overwrite {options}"));
        scratch.table("p.parquet").numbers("value").unwrap().to_vec()
    };
    // Integrating a covariate out equals a sum of joint densities over it.
    let grid: String = (-2000..3000).map(|solar| format!("{solar},80\n")).collect();
    let summed = predict(&grid, "--what joint-density --y 40").iter().sum::<f64>();
    let (marginal, conditional) =
        (predict(",80\n", "--what covariate-density")[0], predict(",80\n", "--what density --y 40")[0]);
    assert_near(summed / (marginal * conditional), 1.0, 1e-4);
    let levels: Vec<String> = (0..1000).map(|step| ((f64::from(step) + 0.5) / 1000.0).to_string()).collect();
    let quantiles = predict("200,80\n1e7,-1e5\n", &format!("--quantile {}", levels.join(",")));
    assert!(quantiles.chunks(1000).all(|own| own.is_sorted() && own.iter().all(|value| value.is_finite())));
    assert_near(quantiles[..1000].iter().sum::<f64>() / 1000.0, predict("200,80\n", "--what mean")[0], 0.1);
    assert_has(&scratch.text("a/report.html"), "its interquartile range");
    scratch.refuses("fit airquality.csv Ozone~Wind*Temp --model joint-mixture", &["cannot take the term `Wind:Temp`"]);
}

#[test]
fn a_study_scores_its_curve_or_refuses() {
    let scratch = Scratch::new();
    let methods =
        "[[method]]\nmodel = 'joint-mixture'\ndraws = 100\n[[method]]\nmodel = 'rq'\nformula = 'y ~ ns(x1, df = 5)'";
    scratch.write("s.toml", format!("replicates = 1\ndata = {{ n = 400, coefficients = [0, 1] }}\n{methods}"));
    scratch.refuses("study s.toml", &["no coefficients to compare", "points"]);
    let data = "data = { n = 400, coefficients = [0, 1], curves = ['sine'], scale = [0.2, 0], points = [0.25, 0.5] }";
    scratch.write("s.toml", format!("replicates = 1\n{data}\n{methods}"));
    scratch.run("study s.toml --out a");
    let estimates = scratch.data_set("a/estimates");
    for column in ["truth", "estimate"] {
        estimates
            .numbers(column)
            .unwrap()
            .iter()
            .zip([1.0, 0.0, 1.0, 0.0])
            .for_each(|(&own, sine)| assert_near(own, sine, 0.15));
    }
    assert_has(&scratch.run("replay a --replicate 1 --method rq").stdout, "matches the stored row");
}
