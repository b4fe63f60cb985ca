//! Seeded, parallel simulation studies and fast Bayesian nonparametric regression.
//!
//! A config here is the JSON form of the TOML file that the binary reads, so the manual's keys all apply.
//!
//! # A fit in memory
//!
//! ```
//! use stickbreak::fit::FitPlan;
//! use stickbreak::tables::Table;
//! use stickbreak::{MODELS, Unwatched, json};
//!
//! let x = (0..100).map(f64::from);
//! let table = Table::default().with_numbers("y", x.clone().map(|x| 2.0 * x + x.sin())).with_numbers("x", x);
//! let plan = FitPlan::in_memory(json!({ "formula": "y ~ x", "quantile": 0.9 }), table, MODELS)?;
//! let fit = plan.run(&Unwatched)?;
//! let slope = fit.fitted.levels[0].estimate("beta[x]").unwrap().quote;
//! assert!(slope.lower < 2.0 && 2.0 < slope.upper);
//! # Ok::<(), stickbreak::Error>(())
//! ```
//!
//! # A study in memory
//!
//! ```
//! use stickbreak::study::Plan;
//! use stickbreak::{MODELS, Unwatched, json};
//!
//! let config = json!({
//!     "replicates": 50,
//!     "data": { "n": 100, "coefficients": [1, 2] },
//!     "method": [{ "model": "ald" }, { "model": "rq" }],
//! });
//! let results = Plan::new(config.into(), MODELS)?.run_in_memory(&Unwatched)?;
//! assert_eq!(results.estimates.rows(), 50 * 2 * 2);
//! # Ok::<(), stickbreak::Error>(())
//! ```
//!
//! # Your own method and generator
//!
//! A method is a [`samplers::Model`] in the list that a plan is given. A generator is a [`generators::Simulator`].
//!
//! ```
//! use stickbreak::generators::{Simulated, Simulator};
//! use stickbreak::rand::RngExt;
//! use stickbreak::samplers::{Covariates, Estimand, Fitting, Model, Question, Quote, Quotes, Regression};
//! use stickbreak::study::{NamedGenerator, Plan};
//! use stickbreak::{BadInput, MODELS, Rng, Unwatched, json};
//!
//! /// y is uniform between zero and one, with no covariates.
//! struct Flat(usize);
//!
//! impl Simulator for Flat {
//!     fn covariates(&self) -> usize {
//!         0
//!     }
//!
//!     fn generate(&self, rng: &mut Rng) -> Simulated {
//!         Simulated { covariates: Vec::new(), response: (0..self.0).map(|_| rng.random()).collect(), observed: None }
//!     }
//!
//!     fn quantile(&self, _: &[f64], level: f64) -> f64 {
//!         level
//!     }
//!
//!     fn quantile_coefficients(&self, level: f64) -> Option<Vec<f64>> {
//!         Some(vec![level])
//!     }
//! }
//!
//! /// The quantile of a uniform law over the range of the data.
//! fn between_the_ends(data: &Regression, question: Question) -> Result<Quotes, BadInput> {
//!     let ends = data.response.iter().fold((f64::MAX, f64::MIN), |ends, &y| (y.min(ends.0), y.max(ends.1)));
//!     Ok(Quotes::new("none", vec![Quote::bare(ends.0 + question.quantile * (ends.1 - ends.0))]))
//! }
//!
//! let flat = NamedGenerator {
//!     name: "flat",
//!     revision: 1,
//!     make: |keys| Ok(Box::new(Flat(keys["n"].as_u64().ok_or_else(|| BadInput::new("give `n`"))? as usize))),
//! };
//! let ends = Model {
//!     name: "ends",
//!     summary: "A quantile from the least and greatest responses",
//!     assumes: "uniform errors, and no covariates",
//!     prior_keys: &[],
//!     estimand: Estimand::Quantile,
//!     covariates: Covariates::Linear,
//!     of_logarithm: false,
//!     revision: 1,
//!     fitting: Fitting::Direct(between_the_ends),
//! };
//! let config = json!({
//!     "replicates": 20,
//!     "data": { "generator": "flat", "n": 1000, "quantile": 0.3 },
//!     "method": [{ "model": "ends" }],
//! });
//! let plan = Plan::with_generators(config.into(), &[MODELS, &[ends]].concat(), &[flat])?;
//! let estimates = plan.run_in_memory(&Unwatched)?.estimates;
//! assert!(estimates.numbers("estimate")?.iter().all(|estimate| (estimate - 0.3).abs() < 0.01));
//! # Ok::<(), stickbreak::Error>(())
//! ```

pub use serde_json::json;
pub use stickbreak_input::BadInput;
pub use stickbreak_numerics::seeds::Rng;
pub use stickbreak_runner::{Error, Estimate, Fitted, Kind, LevelFit, Method, Unwatched, Watcher, fit, study};
pub use stickbreak_samplers::MODELS;
pub use {
    rand, stickbreak_generators as generators, stickbreak_report as report, stickbreak_samplers as samplers,
    stickbreak_tables as tables,
};
