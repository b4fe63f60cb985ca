//! Error laws that change with a dose: the dependent Dirichlet process of Kottas and Krnjajić (2009).
//!
//! As in `uniform-mixture`, an error is uniform between zero and an atom of its side's G. Here an
//! atom's logarithm is a Gaussian process in the dose z, with covariance
//! `gp_variance * exp(-gp_decay |z - z'|)`. That process is Markov, so a path costs one step a dose.

mod gibbs;
mod knots;
mod law;
mod likelihood;
mod moves;
mod prior;
mod process;
mod sampler;
mod side;

use crate::priors::{ALPHA_KEY, BETA_KEY};
use crate::{Bayesian, Covariates, Estimand, Fitting, Model};

pub const MODEL: Model = Model {
    name: "dependent-uniform-mixture",
    summary: "Linear quantile regression with an error density that changes with the dose that `varying` names",
    assumes: "a linear quantile, and that each error density has its mode there",
    prior_keys: &[
        BETA_KEY,
        ALPHA_KEY,
        ("gp_mean", "{ mean, sd }: normal, or a number; the mean of an atom's logarithm"),
        ("gp_variance", "{ shape, scale }: inverse gamma, or a number; its variance"),
        ("gp_decay", "{ lower, upper }: uniform, or a number; the rate at which its correlation falls with the dose"),
    ],
    estimand: Estimand::Quantile,
    covariates: Covariates::Varying,
    of_logarithm: false,
    revision: 3,
    fitting: Fitting::Bayesian(Bayesian {
        check_prior: |prior, width| prior::Settings::read(prior, width).map(drop),
        posterior: |data, levels, prior| Ok(Box::new(prior::Problem::new(data, levels[0], prior)?)),
        law: |data, quantile, draws| Box::new(law::Law::new(data, quantile, draws)),
        left_out: |data, quantile, batch| Some(Box::new(law::Likelihoods::new(data, quantile, batch))),
    }),
};
