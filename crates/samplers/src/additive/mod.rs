//! Additive quantile regression with Gaussian processes (Kottas, Krnjajić and Taddy, 2007).
//!
//! y = x'beta + the sum of f_m(x_m) + e, where e has the law of `ald`, `ald-mixture` or
//! `uniform-mixture`. Each f_m is a squared exponential process, less its least squares line over
//! the data. So a smooth term's own coefficient is the slope of its straight-line part.

mod basis;
mod blocks;
mod errors;
mod law;
mod prior;
mod sampler;

use crate::priors::{ALPHA_KEY, BETA_KEY};
use crate::{Bayesian, Covariates, Estimand, Fitting, Model};

pub const MODEL: Model = Model {
    name: "additive-gp",
    summary: "Quantile regression with a smooth function of each covariate in s(), or of every numeric one if there is no s()",
    assumes: "that the functions add, and one error law at every x",
    prior_keys: &[
        BETA_KEY,
        ("amplitude", "{ sd }: half-normal, or a number; the sd of each process"),
        ("length_scale", "{ lower, upper }: log-uniform, or a number; in shares of each covariate's range"),
        (
            "errors",
            "\"ald\", \"ald-mixture\" or \"uniform-mixture\": the error law, which takes its own keys from those below",
        ),
        ("sigma", "as in that model"),
        (ALPHA_KEY.0, "as in that model"),
        ("base_shape", "as in that model"),
        ("base_scale", "as in that model"),
    ],
    estimand: Estimand::Quantile,
    covariates: Covariates::Smooth,
    of_logarithm: false,
    revision: 3,
    fitting: Fitting::Bayesian(Bayesian {
        check_prior: |prior, width| prior::Settings::read(prior, width).map(drop),
        posterior: |data, levels, prior| Ok(Box::new(prior::Problem::new(data, levels[0], prior)?)),
        law: |data, quantile, draws| Box::new(law::Law::new(data, quantile, draws)),
        left_out: law::left_out,
    }),
};
