//! The five checks of a sampler. Each walks the registry, so a new model needs only its cases in `tests/exact`.

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde_json::{Value, json};
use stickbreak::fit::{FitConfig, FitPlan};
use stickbreak::samplers::{Bayesian, Censored, Covariates, Draws, Fitting, Model, PredictiveLaw, Regression};
use stickbreak::study::{Origin, RunOptions, StoredStudy};
use stickbreak::tables::Table;
use stickbreak::{MODELS, Unwatched};
use stickbreak_diagnostics::{Summary, summarise};
use stickbreak_input::TomlFile;
use stickbreak_numerics::seeds::Key;
use stickbreak_numerics::statistics::order_statistic;
use stickbreak_runner::DEFAULT_SEED;

use crate::support::{Scratch, assert_near, changed, plan_in_memory, simulated};

fn case(model: &Model, number: usize) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/exact/{}-{number}", model.name))
}

/// Every model has these two. Any further ones are for the exact posterior alone.
fn cases(model: &Model) -> [PathBuf; 2] {
    [1, 2].map(|number| case(model, number))
}

/// The others' draws cost a hundred times as much.
fn is_parametric(model: &Model) -> bool {
    model.prior_keys.iter().all(|(key, _)| *key != "alpha")
}

/// Runs a check of every Bayesian model, side by side.
fn for_each_model(check: impl Fn(&Model, Bayesian) + Sync) {
    MODELS
        .par_iter()
        .with_max_len(1)
        .for_each(|model| model.bayesian().into_iter().for_each(|bayesian| check(model, bayesian)));
}

fn plan(case: &Path, draws: usize) -> FitPlan {
    plan_with_seed(case, draws, DEFAULT_SEED)
}

fn plan_with_seed(case: &Path, draws: usize, seed: u64) -> FitPlan {
    let mut table = TomlFile::read(&case.join("fit.toml")).unwrap().value;
    (table["draws"], table["seed"]) = (draws.into(), seed.into());
    let mut config = FitConfig::read(&table, MODELS).unwrap();
    let dataset = config.load(case).unwrap();
    FitPlan::new(config, dataset).unwrap()
}

/// From a fit in which the row's response is censored far below all the others, and so says nothing.
fn refitted_log_cpo(plan: &FitPlan, row: usize) -> f64 {
    let (real, bayesian, levels) =
        (&plan.dataset.regression, plan.config.method.model.bayesian().unwrap(), plan.config.quantiles());
    assert!(real.censored.is_empty());
    let data = Regression::new(
        real.names.clone(),
        real.design.clone(),
        real.response.clone(),
        vec![Censored::right(row, -1e9)],
    )
    .unwrap();
    let posterior = (bayesian.posterior)(&data, &levels, &plan.config.method.prior).unwrap();
    let (mut chain, mut draws) =
        (posterior.chain(None, Key::new(1).stream(0)), Draws::new(posterior.variables().len()));
    chain.warm_up(posterior.default_warmup());
    chain.extend(&mut draws, 40_000);
    let mut values = vec![0.0; draws.count()];
    (bayesian.law)(&data, levels[0], &draws).log_density(&real.row(row), real.response[row], &mut values);
    println!("{}: row {row} is refitted", plan.config.method.model.name);
    (values.iter().map(|value| value.exp()).sum::<f64>() / values.len() as f64).ln()
}

fn check_exact(case: &Path, draws: usize) {
    let expected: Value = serde_json::from_slice(&std::fs::read(case.join("expected.json")).unwrap()).unwrap();
    let plan = plan(case, draws);
    let fit = plan.run(&Unwatched).unwrap();
    let (level, bayesian) = (&fit.fitted.levels[0], plan.config.method.model.bayesian().unwrap());
    let check = |name: &str, own: &Summary, exact: &Value| {
        let number = |key: &str| exact[key].as_f64().unwrap();
        let z = (own.mean - number("mean")) / own.mcse_mean.unwrap().hypot(number("mcse"));
        assert!(
            z.abs() <= 4.0 && (own.sd / number("sd") - 1.0).abs() <= 0.05,
            "{}: {name} has z = {z} and sd {}",
            case.display(),
            own.sd
        );
    };
    for (name, exact) in expected["variables"].as_object().unwrap() {
        check(name, level.estimate(name).expect(name).posterior.as_ref().unwrap(), exact);
    }
    if let Some(quantiles) = expected["quantiles"].as_array() {
        let draws = &level.draws.as_ref().unwrap().thinned(usize::MAX);
        let (law, mut values) =
            ((bayesian.law)(&plan.dataset.regression, level.quantile, draws), vec![0.0; draws.count()]);
        for exact in quantiles {
            law.quantile(&[1.0, exact["x"].as_f64().unwrap()], exact["p"].as_f64().unwrap(), &mut values);
            check(&exact.to_string(), &summarise(&values, 4, 0.9), exact);
        }
    }
    // Free curves give one fit's LPML an sd of about 0.06, too near the limit, so four are averaged.
    let (mut log_cpo, fits) =
        (fit.cpo[0].log_cpo.clone(), if plan.config.method.model.covariates == Covariates::Smooth { 4 } else { 1 });
    for done in 1..fits {
        let other = plan_with_seed(case, draws, DEFAULT_SEED + done);
        let pairs = log_cpo.iter_mut().zip(other.run(&Unwatched).unwrap().cpo.remove(0).log_cpo);
        pairs.for_each(|(mean, own)| *mean += (own - *mean) / (done + 1) as f64);
    }
    let (own, exact) = (log_cpo.iter().sum::<f64>(), expected["lpml"]["value"].as_f64().unwrap());
    // Importance sampling cannot leave out a row with a heavy Pareto k, and says so. Where that matters, the row is refitted.
    let heavy = (0..plan.dataset.rows.len()).filter(|&row| (own - exact).abs() > 0.1 && fit.cpo[0].pareto_k[row] > 0.6);
    let own = heavy.fold(own, |own, row| own - log_cpo[row] + refitted_log_cpo(&plan, row));
    assert!((own - exact).abs() <= 0.1, "{}: the LPML is {own}, not {exact}", case.display());
}

#[test]
fn posteriors_equal_the_exact_ones() {
    for_each_model(|model, _| {
        // The normal mixtures make many moves in each sweep.
        let draws = if is_parametric(model) {
            50_000
        } else if model.shares_posterior() {
            10_000
        } else {
            25_000
        };
        let further = (3..).map(|number| case(model, number)).take_while(|case| case.exists());
        cases(model).into_iter().chain(further).for_each(|case| check_exact(&case, draws));
    });
}

/// Geweke's test: alternating a sweep with fresh data must leave the prior as it is. Gives the largest z.
fn geweke(plan: &FitPlan, sampler: Bayesian, steps: usize) -> f64 {
    let (template, quantile, prior) = (&plan.dataset.regression, plan.config.quantiles()[0], &plan.config.method.prior);
    let (mut rng, posterior) = (Key::new(1).stream(0), (sampler.posterior)(template, &[quantile], prior).unwrap());
    let mut independent = Draws::new(posterior.variables().len());
    (0..10 * steps).for_each(|_| posterior.draw_prior(&mut rng, &mut independent));
    let mut visited = independent.only(0);
    for step in 1..steps {
        let current = visited.only(step - 1);
        let data = template.simulate(&*(sampler.law)(template, quantile, &current), &mut rng).unwrap();
        let posterior = (sampler.posterior)(&data, &[quantile], prior).unwrap();
        posterior.chain(Some(current.get(0)), Key::new(1).stream(step as u64)).extend(&mut visited, 1);
    }
    let z = |(index, level): (usize, f64)| {
        let cut = order_statistic(independent.variable(index).collect(), level);
        let below = |draws: &Draws| {
            summarise(&draws.variable(index).map(|value| f64::from(value <= cut)).collect::<Vec<_>>(), 1, 0.9)
        };
        let (chain, prior) = (below(&visited), below(&independent));
        (chain.mean - prior.mean).abs() / chain.mcse_mean.unwrap_or(0.0).hypot(prior.mcse_mean.unwrap_or(1e-9))
    };
    (0..visited.width())
        .filter(|&index| !independent.get(0).scalars[index].is_nan())
        .flat_map(|index| [0.15, 0.5, 0.85].map(|level| (index, level)))
        .map(z)
        .fold(0.0, f64::max)
}

/// The cases make hundreds of comparisons, so chance can flag one. Ten times the steps clear that, and triple a fault's z.
fn passes_geweke(plan: &FitPlan, sampler: Bayesian) -> bool {
    [20_000, 200_000].into_iter().any(|steps| geweke(plan, sampler, steps) < 4.0)
}

/// `ald`, sampling at a quantile level that is off by a tenth.
fn broken() -> Model {
    let sampler = Bayesian {
        posterior: |data, levels, prior| (MODELS[0].bayesian().unwrap().posterior)(data, &[0.9 * levels[0]], prior),
        ..MODELS[0].bayesian().unwrap()
    };
    Model { fitting: Fitting::Bayesian(sampler), ..MODELS[0] }
}

#[test]
fn samplers_pass_gewekes_test() {
    for_each_model(|model, sampler| {
        for case in cases(model) {
            assert!(passes_geweke(&plan(&case, 1), sampler), "{}", case.display());
        }
    });
}

/// The exact cases lack edges that stand for several rows, and doses between those at which an edge is held in place.
#[test]
fn the_uniform_mixtures_pass_gewekes_test_with_more_rows() {
    for (model, rows, prior) in [
        ("uniform-mixture", 50, json!({ "beta": { "sd": 0.2 }, "alpha": 0.7, "base_shape": 3, "base_scale": 3 })),
        (
            "dependent-uniform-mixture",
            24,
            json!({ "beta": { "sd": 0.2 }, "alpha": 0.7, "gp_mean": 0.5, "gp_decay": { "lower": 0, "upper": 1 } }),
        ),
    ] {
        let data = simulated(json!({ "n": rows, "coefficients": [0, 0] }));
        let plan = plan_in_memory(json!({ "formula": "y ~ x1", "model": model, "prior": prior }), data).unwrap();
        assert!(passes_geweke(&plan, plan.config.method.model.bayesian().unwrap()), "{model}");
    }
}

#[test]
fn a_broken_sampler_fails_gewekes_test() {
    assert!(!passes_geweke(&plan(&cases(&MODELS[0])[1], 1), broken().bayesian().unwrap()));
}

/// At the exact cases' size. `just calibrate` does the same at a realistic one.
fn verdicts(case: &Path, models: &[Model], flags: Value) -> Vec<String> {
    let scratch = Scratch::new();
    let plan = Origin::plan(&case.join("fit.toml"), flags.as_object().unwrap().clone(), models).unwrap();
    plan.run(&scratch.path("out"), RunOptions::default(), &Unwatched).unwrap();
    let study = StoredStudy::open(&scratch.path("out")).unwrap();
    assert!(study.run.warnings.iter().all(|warning| !warning.contains("failed")), "{:?}", study.run.warnings);
    study.calibration.unwrap().texts("verdict").unwrap().levels.clone()
}

#[test]
fn ranks_are_uniform() {
    for (model, case) in MODELS
        .iter()
        .filter(|model| model.bayesian().is_some())
        .flat_map(|model| cases(model).map(|case| (model, case)))
    {
        let run = |times: usize| {
            let flags = if is_parametric(model) {
                json!({ "replicates": 2000 * times })
            } else {
                json!({ "replicates": 150 * times, "chains": 1, "warmup": 100, "draws": if model.shares_posterior() { 300 } else { 1500 } })
            };
            verdicts(&case, MODELS, flags)
        };
        // Chance flags one sound case in a hundred. More replicates clear that, and make a fault plainer.
        assert!(run(1) == ["uniform"] || run(5) == ["uniform"], "{}", case.display());
    }
}

#[test]
fn calibration_flags_a_broken_sampler() {
    assert!(
        verdicts(&cases(&MODELS[0])[1], &[broken()], json!({ "replicates": 1000 })).contains(&"not uniform".to_owned())
    );
}

/// The trapezoid rule, halving each piece until a step in the function cannot hide in it.
fn integral(function: &dyn Fn(f64) -> f64, low: f64, high: f64) -> f64 {
    let (left, right, middle) = (function(low), function(high), low.midpoint(high));
    match (left - right).abs() * (high - low) < 1e-6 {
        true => left.midpoint(right) * (high - low),
        false => integral(function, low, middle) + integral(function, middle, high),
    }
}

fn check_law(law: &dyn PredictiveLaw, x: &[f64]) {
    let one = |ask: &dyn Fn(&mut [f64])| {
        let mut out = [0.0];
        ask(&mut out);
        out[0]
    };
    // Levels that are even in their log odds keep each piece of the integral short, however heavy the tails.
    let levels: [f64; 201] = std::array::from_fn(|index| 1.0 / (1.0 + 9999f64.powf(1.0 - index as f64 / 100.0)));
    let ys = levels.map(|level| one(&|out| law.quantile(x, level, out)));
    for (level, y) in levels.into_iter().zip(ys) {
        assert_near(one(&|out| law.log_probability(x, f64::NEG_INFINITY, y, out)).exp(), level, 1e-9);
        assert_near(one(&|out| law.log_probability(x, y, f64::INFINITY, out)).exp(), 1.0 - level, 1e-9);
    }
    let mut total = 0.0;
    for (ends, levels) in ys.windows(2).zip(levels.windows(2)) {
        total += integral(&|y| one(&|out| law.log_density(x, y, out)).exp(), ends[0], ends[1]);
        assert_near(one(&|out| law.log_probability(x, ends[0], ends[1], out)).exp(), levels[1] - levels[0], 1e-9);
    }
    assert_near(total, 0.9998, 1e-3);
}

#[test]
fn densities_integrate_to_one_and_quantiles_invert_the_cdf() {
    for_each_model(|model, sampler| {
        for case in cases(model) {
            let plan = plan(&case, 5);
            let fit = plan.run(&Unwatched).unwrap();
            let (level, x) = (&fit.fitted.levels[0], plan.dataset.regression.row(2));
            (0..20).for_each(|draw| {
                check_law(
                    &*(sampler.law)(
                        &plan.dataset.regression,
                        level.quantile,
                        &level.draws.as_ref().unwrap().only(draw),
                    ),
                    &x,
                )
            });
        }
    });
}

/// The mean, sd and interval of a slope, or of a quantile where there is no slope; and the mean's Monte Carlo error.
fn quoted(config: &Value, data: Table) -> ([f64; 4], f64) {
    let summary = plan_in_memory(config.clone(), data).unwrap().run(&Unwatched).unwrap().summary();
    let names = &summary.texts("variable").unwrap().levels;
    let row = names.iter().position(|name| name == "beta[x1]" || name == "quantile[2,0.7]").unwrap();
    (
        ["mean", "sd", "lower", "upper"].map(|name| summary.numbers(name).unwrap()[row]),
        summary.numbers("mcse_mean").unwrap()[row],
    )
}

#[test]
fn a_change_of_units_changes_a_default_fit_by_those_units_alone() {
    for (model, censoring) in MODELS
        .iter()
        .flat_map(|model| [(model, 0.0), (model, 0.2)])
        .filter(|(model, censoring)| model.name != "ols" || *censoring == 0.0)
    {
        let data =
            simulated(json!({ "n": 151, "coefficients": [1, 2, -1], "errors": "laplace", "censoring": censoring }));
        let config = json!({
            "formula": "y ~ x1 + x2", "model": model.name, "quantile": 0.7, "draws": if is_parametric(model) { 1000 } else { 400 }, "chains": if is_parametric(model) { 4 } else { 2 },
            "warmup": model.shares_posterior().then_some(100),
            "event": (censoring > 0.0).then_some("event"), "varying": (model.covariates == Covariates::Varying).then_some("x1"),
        });
        // For a model of log time, a factor on time moves only the intercept, and a shift is no change of units.
        let data = if model.of_logarithm { changed(data, "y", |_, y| y.exp()) } else { data };
        let (plain, mcse) = quoted(&config, data.clone());
        // Rounding can send a chain down another path, so sampled values agree only within their error.
        let tolerance = if mcse.is_nan() { 1e-4 * plain[1] } else { 4.0 * 2f64.sqrt() * mcse };
        for (column, factor, shift) in
            ["y", "x1"].into_iter().flat_map(|column| [(column, 1e6, 0.0), (column, 1e-6, 0.0), (column, 1.0, 1e9)])
        {
            let (scale, offset) = match (column, model.covariates == Covariates::Joint) {
                ("y", _) if model.of_logarithm && shift != 0.0 => continue,
                ("y", _) if model.of_logarithm => (1.0, 0.0),
                ("y", is_joint) => (factor, if is_joint { shift } else { 0.0 }),
                (_, is_joint) => (if is_joint { 1.0 } else { 1.0 / factor }, 0.0),
            };
            println!("{} with censoring {censoring}: {column} * {factor} + {shift}", model.name);
            let (other, _) = quoted(&config, changed(data.clone(), column, |_, value| value * factor + shift));
            for (index, (offset, slack)) in
                [(offset, 1.0), (0.0, 1.0), (offset, 3.0), (offset, 3.0)].into_iter().enumerate()
            {
                assert_near((other[index] - offset) / scale, plain[index], slack * tolerance);
            }
        }
    }
}
