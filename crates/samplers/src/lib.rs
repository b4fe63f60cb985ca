//! The models and their samplers. Nothing here knows of files, threads or terminals.

mod ald;
mod ald_mixture;
mod chain;
mod dirichlet;
mod draws;
mod locations;
mod model;
mod moves;
mod ols;
mod priors;
mod quantile_fit;
mod regression;
mod rq;
mod scale_mixture;
mod score_intervals;
mod uniform_mixture;
mod weibull;

pub use chain::{Chain, Chains, Sampler};
pub use draws::{Draw, Draws};
pub use model::{
    ALARM, Bayesian, Estimand, Fitting, LeftOut, Model, Posterior, PredictiveLaw, Question, Quote, Quotes,
};
pub use regression::{Censored, Regression};

/// Every built-in model. Help text, validation, benchmarks and the correctness tests all walk this list.
pub const MODELS: &[Model] =
    &[ald::MODEL, ald_mixture::MODEL, uniform_mixture::MODEL, weibull::MODEL, rq::MODEL, ols::MODEL];
