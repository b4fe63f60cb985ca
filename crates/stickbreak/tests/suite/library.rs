//! What a new user meets first: the starters, the help, and the library.

use serde_json::{Value, json};
use stickbreak::fit::FitPlan;
use stickbreak::rand::RngExt;
use stickbreak::samplers::{Bayesian, Draw, Draws, Fitting, Model, Posterior, Sampler};
use stickbreak::study::Plan;
use stickbreak::{MODELS, Rng, Unwatched};

use crate::support::{Scratch, assert_has, select, simulated};

#[test]
fn the_starters_run_and_never_replace_an_edited_file() {
    let scratch = Scratch::new();
    scratch.run("init paper");
    assert_has(&scratch.run("fit paper/fit.toml").stdout, "beta[grouptreated,0.9]");
    assert_has(&scratch.run("study paper/study.toml --replicates 2").stdout, "8 cells x 2 replicates x 2 methods");
    let edited = scratch.text("paper/fit.toml").replace("# levels.group", "levels.group");
    scratch.write("paper/fit.toml", &edited);
    scratch.refuses("init paper", &["fit.toml exists"]);
    assert_eq!(scratch.text("paper/fit.toml"), edited);
    assert_has(&scratch.run("fit paper/fit.toml").stdout, "beta[groupcontrol,0.9]");
    scratch.write("paper/fit.toml", edited.replace("\"control\"]", "\"contrl\"]"));
    scratch.refuses("fit paper/fit.toml", &["\"control\" is not among its `levels`", "line 2"]);
}

#[test]
fn every_command_has_an_example_and_a_completion() {
    let scratch = Scratch::new();
    let (help, script) = (scratch.run("--help").stdout, scratch.run("completions bash").stdout);
    let listed =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).map_while(|line| line.split_whitespace().next());
    let commands: Vec<&str> = listed.filter(|name| *name != "help").collect();
    assert!(commands.len() >= 14, "{commands:?}");
    for command in commands {
        assert_has(&scratch.run(&format!("{command} --help")).stdout, &format!("Example: stickbreak {command}"));
        assert_has(&script, command);
    }
    assert_eq!(scratch.run("models").stdout.matches("Assumes: ").count(), MODELS.len());
}

#[test]
fn a_study_in_memory_equals_the_stored_one() {
    let scratch = Scratch::new();
    scratch.write(
        "s.toml",
        "replicates = 30\ndata = { coefficients = [1, 2] }\ngrid.n = [30, 60]\n[[method]]\nmodel = 'ald'",
    );
    scratch.run("study s.toml --out a");
    let config = json!({ "replicates": 30, "data": { "coefficients": [1, 2] }, "grid": { "n": [30, 60] }, "method": [{ "model": "ald" }] });
    let results = Plan::new(config.into(), MODELS).unwrap().run_in_memory(&Unwatched).unwrap();
    assert_eq!(
        results.performance.numbers("value").unwrap(),
        scratch.table("a/performance.parquet").numbers("value").unwrap()
    );
    let lower = |table| select(table, &[("n", "60"), ("replicate", "17")], "lower");
    assert_eq!(lower(&results.estimates), lower(&scratch.data_set("a/estimates")));
}

/// Each chain wanders about a place of its own.
struct Stuck;

impl Sampler for Stuck {
    type State = (f64, f64);

    fn warmup(&self) -> usize {
        0
    }

    fn start(&self, _: Option<Draw>, rng: &mut Rng) -> (f64, f64) {
        (rng.get_stream() as f64, 0.0)
    }

    fn sweep(&self, state: &mut (f64, f64), _: bool, rng: &mut Rng) {
        state.1 = rng.random();
    }

    fn record(&self, (place, noise): &(f64, f64), draws: &mut Draws) {
        draws.push([place + noise, 1.0]);
    }
}

impl Posterior for Stuck {
    fn variables(&self) -> Vec<String> {
        vec!["beta[Intercept]".into(), "sigma".into()]
    }

    fn prior(&self) -> Value {
        json!({})
    }

    fn draw_prior(&self, _: &mut Rng, draws: &mut Draws) {
        draws.push([0.0, 1.0]);
    }
}

#[test]
fn chains_in_separate_modes_give_up_early_and_say_why() {
    let stuck = Bayesian { posterior: |_, _, _| Ok(Box::new(Stuck)), ..MODELS[0].bayesian().unwrap() };
    let models = [Model { fitting: Fitting::Bayesian(stuck), ..MODELS[0] }];
    let plan = FitPlan::in_memory(json!({ "formula": "y ~ 1" }), simulated(json!({ "n": 20 })), &models).unwrap();
    let fit = plan.run(&Unwatched).unwrap();
    assert!(fit.fitted.levels[0].draws.as_ref().unwrap().count() < 4 * 100_000);
    assert!(fit.warnings[0].starts_with("NOT CONVERGED") && fit.warnings[0].contains("different modes"));
}
