//! Linear quantiles at every level, from a location and a spread that are both linear.
//!
//! y = x'b + (1 + c'g) u, where c is the centred covariates, 1 + c'g > 0 at every row, and u is a
//! Dirichlet process mixture of normals over mean and variance. The intercept in b is the base
//! measure's mean, so u's atoms are centred at zero. With Q the quantile function of u, the p-th
//! quantile of y is x'b + (1 + c'g) Q(p), which is linear in x.

mod atoms;
mod kernel;
mod law;
mod lines;
mod prior;
mod sampler;

use crate::normal_mixture::{NormalMixtureLaw, urns};
use crate::priors::ALPHA_KEY;
use crate::{Bayesian, Covariates, Estimand, Fitting, Model};

pub const MODEL: Model = Model {
    name: "location-scale-mixture",
    summary: "Linear quantiles at every level from one fit, without crossing",
    assumes: "errors of one shape, of any kind, with a spread that is linear in x",
    prior_keys: &[
        ("beta", "{ mean, sd }: independent normals on the line where the error is at the base measure's mean"),
        ("spread", "{ mean, sd }: independent normals on the spread's slopes, cut to keep it positive"),
        ALPHA_KEY,
        ("base_sd", "a number: the sd of the atoms' means"),
        ("base_shape", "a number: the shape of the atoms' inverse gamma variances"),
        ("base_scale", "{ shape, rate }: gamma, or a number; their scale"),
    ],
    estimand: Estimand::EveryQuantile,
    covariates: Covariates::Linear,
    of_logarithm: false,
    revision: 3,
    fitting: Fitting::Bayesian(Bayesian {
        check_prior: |prior, width| prior::Settings::read(prior, width).map(drop),
        posterior: |data, levels, prior| Ok(Box::new(prior::Problem::new(data, levels, prior)?)),
        law: |data, _, draws| Box::new(NormalMixtureLaw(law::Law::new(data, draws, 0))),
        left_out: |data, _, batch| urns(data, batch.marks, |spares| law::Law::new(data, &batch.draws, spares)),
    }),
};
