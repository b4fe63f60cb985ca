//! Seeded, parallel simulation studies and fast Bayesian quantile regression.
//!
//! ```
//! use serde_json::json;
//! use stickbreak::fit::{FitConfig, FitPlan};
//! use stickbreak::tables::{Table, data::Data};
//!
//! let x = (0..100).map(f64::from);
//! let table = Table::default().with_numbers("y", x.clone().map(|x| 2.0 * x + x.sin())).with_numbers("x", x);
//! let mut config = FitConfig::read(&json!({ "data": "memory", "formula": "y ~ x" }), stickbreak::MODELS)?;
//! let dataset = config.dataset(Data::from_table("memory", table))?;
//! let plan = FitPlan::new(config, dataset)?;
//! let slope = plan.run(&stickbreak::Unwatched)?.fitted.levels[0].estimates[1].quote;
//! assert!(slope.lower < 2.0 && 2.0 < slope.upper);
//! # Ok::<(), stickbreak::Error>(())
//! ```

pub use stickbreak_input::BadInput;
pub use stickbreak_runner::{Error, Unwatched, Watcher, fit, study};
pub use stickbreak_samplers::MODELS;
pub use {
    stickbreak_generators as generators, stickbreak_report as report, stickbreak_samplers as samplers,
    stickbreak_tables as tables,
};
