//! The models and their samplers. Nothing here knows of files, threads or terminals.

mod additive;
mod ald;
mod ald_mixture;
mod chain;
mod clusters;
mod dependent_uniform;
mod dirichlet;
mod draws;
mod joint;
mod left_out;
mod location_scale;
mod locations;
mod matrices;
mod model;
mod moves;
mod normal_mixture;
mod ols;
mod priors;
mod quantile_fit;
mod quotes;
mod regression;
mod rq;
mod scale_mixture;
mod score_intervals;
mod skewed;
mod standard;
mod ties;
mod uniform_mixture;
mod variates;
mod weibull;

pub use chain::{Chain, Chains, Sampler};
pub use draws::{Draw, Draws};
pub use left_out::{Batch, LeftOut, Marks};
pub use model::{ALARM, Averaged, Bayesian, Covariates, Estimand, Fitting, Model, Posterior, PredictiveLaw};
pub use quotes::{Question, Quote, Quotes};
pub use regression::{Censored, Regression};
pub use stickbreak_input::{Term, TermKind};

/// Every built-in model. Help text, validation, benchmarks and the correctness tests all walk this list.
// As a constant, its models would be compiled again in each crate that uses it.
pub static MODELS: &[Model] = &[
    ald::MODEL,
    ald_mixture::MODEL,
    uniform_mixture::MODEL,
    dependent_uniform::MODEL,
    additive::MODEL,
    location_scale::MODEL,
    joint::MODEL,
    skewed::MODEL,
    skewed::CONDITIONAL_MODEL,
    skewed::DEPENDENT_MODEL,
    weibull::MODEL,
    rq::MODEL,
    ols::MODEL,
];
