//! Fully nonparametric regression by a joint Dirichlet process mixture (Taddy and Kottas, 2010).
//!
//! The response and the numeric covariates are multivariate normal within a cluster, and each factor
//! is categorical. The base measure is N(mean, mean_covariance) x IWish(wishart_df, wishart_scale) x
//! Dirichlet. The law of y given x follows from G by conditioning.
//!
//! Inside, the response comes last, so that the last row of a triangular root is its regression.

mod kernel;
mod law;
mod layout;
mod prior;
mod problem;
mod sampler;

use crate::normal_mixture::{NormalMixtureLaw, urns};
use crate::priors::ALPHA_KEY;
use crate::{Bayesian, Covariates, Estimand, Fitting, Model};

pub const MODEL: Model = Model {
    name: "joint-mixture",
    summary: "A Dirichlet process mixture for the response and covariates together: curves at every quantile level",
    assumes: "no shape, but that the covariates were sampled, and are missing only at random. Many covariates need many rows",
    prior_keys: &[
        ALPHA_KEY,
        ("mean", "a list in the order (y, x), or { mean, covariance }: normal; the centre of the clusters' means"),
        (
            "mean_covariance",
            "a matrix as a list of rows, or { df, scale }: inverse Wishart; the covariance of the clusters' means",
        ),
        ("wishart_df", "a number: the degrees of freedom of the clusters' inverse Wishart covariances"),
        ("wishart_scale", "a matrix, or { df, scale }: Wishart; their scale"),
        ("dirichlet", "a number: the prior count of each level of a factor in a cluster"),
    ],
    estimand: Estimand::Law,
    covariates: Covariates::Joint,
    of_logarithm: false,
    revision: 2,
    fitting: Fitting::Bayesian(Bayesian {
        check_prior: |prior, _| prior::Settings::read(prior).map(drop),
        posterior: |data, levels, prior| Ok(Box::new(problem::Problem::new(data, levels, prior)?)),
        law: |data, _, draws| Box::new(NormalMixtureLaw(law::Law::new(data, draws, 0))),
        left_out: |data, _, batch| urns(data, batch.marks, |spares| law::Law::new(data, &batch.draws, spares)),
    }),
};
