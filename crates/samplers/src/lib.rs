//! The models and their samplers. Nothing here knows of files, threads or terminals.

mod ald;
mod chain;
mod draws;
mod model;
mod moves;
mod ols;
mod priors;
mod quantile_fit;
mod regression;
mod rq;
mod score_intervals;

pub use chain::{Chain, Sampler, boxed_chain};
pub use draws::{Draw, Draws};
pub use model::{Bayesian, Estimand, Fitting, Model, Posterior, PredictiveLaw, Question, Quote, Quotes};
pub use regression::{Censored, Regression};

/// Every built-in model. Help text, validation, benchmarks and the correctness tests all walk this list.
pub const MODELS: &[Model] = &[ald::MODEL, rq::MODEL, ols::MODEL];
