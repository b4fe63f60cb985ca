//! The five checks of a sampler. Each walks the registry, so a new model needs only its cases in `tests/exact`.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use stickbreak::fit::{FitConfig, FitPlan};
use stickbreak::samplers::{Bayesian, Draws, Fitting, Model, PredictiveLaw};
use stickbreak::study::{Origin, RunOptions, StoredStudy};
use stickbreak::{MODELS, Unwatched};
use stickbreak_diagnostics::summarise;
use stickbreak_input::TomlFile;
use stickbreak_numerics::seeds::Key;
use stickbreak_numerics::statistics::order_statistic;

use crate::support::{Scratch, assert_near, changed, plan_in_memory, simulated};

fn bayesian_models() -> impl Iterator<Item = (&'static Model, Bayesian)> {
    MODELS.iter().filter_map(|model| Some((model, model.bayesian()?)))
}

fn cases(model: &Model) -> [PathBuf; 2] {
    [1, 2].map(|number| Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/exact/{}-{number}", model.name)))
}

/// Their draws cost a hundred times as much.
fn is_mixture(case: &Path) -> bool {
    case.file_name().unwrap().to_string_lossy().contains("mixture")
}

fn plan(case: &Path, draws: usize) -> FitPlan {
    let mut table = TomlFile::read(&case.join("fit.toml")).unwrap().value;
    table["draws"] = draws.into();
    let config = FitConfig::read(&table, MODELS).unwrap();
    let dataset = config.load(case).unwrap();
    FitPlan::new(config, dataset).unwrap()
}

#[test]
fn posteriors_equal_the_exact_ones() {
    for case in bayesian_models().flat_map(|(model, _)| cases(model)) {
        let expected: Value = serde_json::from_slice(&std::fs::read(case.join("expected.json")).unwrap()).unwrap();
        let plan = plan(&case, if is_mixture(&case) { 25_000 } else { 50_000 });
        let fit = plan.run(&Unwatched).unwrap();
        for (name, exact) in expected["variables"].as_object().unwrap() {
            let estimate =
                fit.fitted.levels[0].estimates.iter().find(|estimate| estimate.variable == *name).expect(name);
            let (own, number) = (estimate.posterior.as_ref().unwrap(), |key: &str| exact[key].as_f64().unwrap());
            println!("{}: {name}", case.display());
            assert_near(own.mean, number("mean"), 4.0 * own.mcse_mean.unwrap().hypot(number("mcse")));
            assert_near(own.sd / number("sd"), 1.0, 0.05);
        }
        assert_near(fit.cpo[0].lpml(), expected["lpml"]["value"].as_f64().unwrap(), 0.1);
    }
}

/// Geweke's test: alternating a sweep with fresh data must leave the prior as it is. Gives the largest z.
fn geweke(plan: &FitPlan, sampler: Bayesian) -> f64 {
    const STEPS: usize = 20_000;
    let (template, quantile, prior) = (&plan.dataset.regression, plan.config.quantiles()[0], &plan.config.method.prior);
    let (mut rng, posterior) = (Key::new(1).stream(0), (sampler.posterior)(template, quantile, prior).unwrap());
    let mut independent = Draws::new(posterior.variables().len());
    (0..10 * STEPS).for_each(|_| posterior.draw_prior(&mut rng, &mut independent));
    let mut visited = independent.only(0);
    for step in 1..STEPS {
        let current = visited.only(step - 1);
        let data = template.simulate(&*(sampler.law)(quantile, &current), &mut rng).unwrap();
        let posterior = (sampler.posterior)(&data, quantile, prior).unwrap();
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

/// `ald`, sampling at a quantile level that is off by a tenth.
fn broken() -> Model {
    let sampler = Bayesian {
        posterior: |data, quantile, prior| (MODELS[0].bayesian().unwrap().posterior)(data, 0.9 * quantile, prior),
        ..MODELS[0].bayesian().unwrap()
    };
    Model { fitting: Fitting::Bayesian(sampler), ..MODELS[0] }
}

#[test]
fn samplers_pass_gewekes_test() {
    for (model, sampler) in bayesian_models() {
        for case in cases(model) {
            let z = geweke(&plan(&case, 1), sampler);
            assert!(z < 4.0, "{}: z = {z}", case.display());
        }
    }
}

/// An edge moves with the slopes only when it stands for several rows, which none does in the exact cases.
#[test]
fn the_uniform_mixture_passes_gewekes_test_with_more_rows() {
    let prior = json!({ "beta": { "sd": 0.2 }, "alpha": 0.7, "base_shape": 3, "base_scale": 3 });
    let data = simulated(json!({ "n": 50, "coefficients": [0, 0] }));
    let plan =
        plan_in_memory(json!({ "formula": "y ~ x1", "model": "uniform-mixture", "prior": prior }), data).unwrap();
    let z = geweke(&plan, plan.config.method.model.bayesian().unwrap());
    assert!(z < 4.0, "z = {z}");
}

#[test]
fn a_broken_sampler_fails_gewekes_test() {
    assert!(geweke(&plan(&cases(&MODELS[0])[1], 1), broken().bayesian().unwrap()) > 4.0);
}

/// At the exact cases' size. `just calibrate` does the same at a realistic one.
fn verdicts(case: &Path, models: &[Model], replicates: usize) -> Vec<String> {
    let (scratch, flags) =
        (Scratch::new(), json!({ "replicates": replicates, "draws": is_mixture(case).then_some(500) }));
    let plan = Origin::plan(&case.join("fit.toml"), flags.as_object().unwrap().clone(), models).unwrap();
    plan.run(&scratch.path("out"), RunOptions::default(), &Unwatched).unwrap();
    let study = StoredStudy::open(&scratch.path("out")).unwrap();
    assert!(study.run.warnings.iter().all(|warning| !warning.contains("failed")), "{:?}", study.run.warnings);
    study.calibration.unwrap().texts("verdict").unwrap().levels.clone()
}

#[test]
fn ranks_are_uniform() {
    for case in bayesian_models().flat_map(|(model, _)| cases(model)) {
        assert_eq!(
            verdicts(&case, MODELS, if is_mixture(&case) { 150 } else { 2000 }),
            ["uniform"],
            "{}",
            case.display()
        );
    }
}

#[test]
fn calibration_flags_a_broken_sampler() {
    assert!(verdicts(&cases(&MODELS[0])[1], &[broken()], 1000).contains(&"not uniform".to_owned()));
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
    for (model, sampler) in bayesian_models() {
        for case in cases(model) {
            let plan = plan(&case, 5);
            let fit = plan.run(&Unwatched).unwrap();
            let (level, x) = (&fit.fitted.levels[0], plan.dataset.regression.design.row(2).transpose());
            (0..20).for_each(|draw| {
                check_law(&*(sampler.law)(level.quantile, &level.draws.as_ref().unwrap().only(draw)), x.as_slice())
            });
        }
    }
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
        let config = json!({ "formula": "y ~ x1 + x2", "model": model.name, "quantile": 0.7, "draws": 1000, "event": (censoring > 0.0).then_some("event") });
        // For a model of log time, a factor on time moves only the intercept, and a shift is no change of units.
        let as_response = |data| if model.of_logarithm { changed(data, "y", |_, y| y.exp()) } else { data };
        let summary = |data| plan_in_memory(config.clone(), data).unwrap().run(&Unwatched).unwrap().summary();
        let plain = summary(as_response(data.clone()));
        for (column, factor, shift) in
            ["y", "x1"].into_iter().flat_map(|column| [(column, 1e6, 0.0), (column, 1e-6, 0.0), (column, 1.0, 1e9)])
        {
            if model.of_logarithm && column == "y" && shift != 0.0 {
                continue;
            }
            let y_factor = if model.of_logarithm { 1.0 } else { factor };
            println!("{} with censoring {censoring}: {column} * {factor} + {shift}", model.name);
            let other = summary(changed(as_response(data.clone()), column, |_, value| value * factor + shift));
            let (sd, mcse) = (plain.numbers("sd").unwrap()[1], plain.numbers("mcse_mean").unwrap()[1]);
            // Rounding can send a chain down another path, so sampled values agree only within their error.
            let tolerance = if mcse.is_nan() { 1e-4 * sd } else { 4.0 * 2f64.sqrt() * mcse };
            let back =
                |name: &str| other.numbers(name).unwrap()[1] * if column == "y" { 1.0 / y_factor } else { factor };
            for (name, slack) in [("mean", 1.0), ("sd", 1.0), ("lower", 3.0), ("upper", 3.0)] {
                assert_near(back(name), plain.numbers(name).unwrap()[1], slack * tolerance);
            }
        }
    }
}
