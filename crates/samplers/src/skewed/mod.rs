//! Regression with skewed Dirichlet process errors (Iglesias, Orellana and Quintana, 2009; Quintana, 2010).
//!
//! y ~ N(x'beta + mu, sigma2), where mu is theta V with probability theta and -(1 - theta) V
//! otherwise, and theta is 1/2 with positive probability. The three models differ in the size V:
//! it is drawn from a Dirichlet process, or drawn from one together with the covariates, or is
//! log-linear in them with coefficients that are.

mod bayes_factor;
mod conditional;
mod fold;
mod gibbs;
mod law;
mod likelihood;
mod moves;
mod newton;
mod prior;
mod sampler;
mod sizes;
mod slide;
mod start;
mod symmetry;
mod walker;

use crate::normal_mixture::{NormalMixtureLaw, urns};
use crate::priors::{ALPHA_KEY, BETA_KEY};
use crate::{Bayesian, Covariates, Estimand, Fitting, Model};
use prior::{Problem, Settings};

const PLAIN: u8 = 0;
const CONDITIONAL: u8 = 1;
const DEPENDENT: u8 = 2;

const SIGMA2: (&str, &str) = ("sigma2", "{ shape, scale }: inverse gamma, or a number; the variance about each atom");
const THETA: (&str, &str) =
    ("theta", "{ symmetric, a, b }: 1/2 with probability `symmetric` and else Beta(a, b); or a number");
const TAU: (&str, &str) =
    ("tau", "{ shape, scale }: inverse gamma, or a number; the variance of the half-normal base measure");

pub const MODEL: Model = model::<PLAIN>(
    "skewed-dp",
    "Linear regression with skewed Dirichlet process errors, and a test of their symmetry",
    "one error law at every x",
    &[BETA_KEY, ALPHA_KEY, SIGMA2, THETA, TAU],
);

pub const CONDITIONAL_MODEL: Model = model::<CONDITIONAL>(
    "skewed-dp-conditional",
    "`skewed-dp` with the covariates in the clusters, so that the error law changes with them",
    "that the covariates were sampled, and are independent normals within a cluster",
    &[
        BETA_KEY,
        ALPHA_KEY,
        SIGMA2,
        THETA,
        TAU,
        ("covariate_mean", "{ mean, sd }: normal; each is a number, or a list with one for each covariate"),
        ("covariate_variance", "{ shape, scale }: inverse gamma; the scale may be a list"),
    ],
);

pub const DEPENDENT_MODEL: Model = model::<DEPENDENT>(
    "skewed-dp-dependent",
    "`skewed-dp` with atoms whose logarithms are linear in the covariates",
    "the same weights of the atoms at every x",
    &[
        BETA_KEY,
        ALPHA_KEY,
        SIGMA2,
        THETA,
        (
            "atoms",
            "{ mean, sd, standardised }: independent normals on the constant and the slopes, of standardised covariates if true",
        ),
    ],
);

const fn model<const KIND: u8>(
    name: &'static str,
    summary: &'static str,
    assumes: &'static str,
    prior_keys: &'static [(&'static str, &'static str)],
) -> Model {
    Model {
        name,
        summary,
        assumes,
        prior_keys,
        estimand: if KIND == PLAIN { Estimand::Shift } else { Estimand::Law },
        covariates: Covariates::Linear,
        of_logarithm: false,
        revision: 3,
        fitting: Fitting::Bayesian(Bayesian {
            check_prior: |prior, width| Settings::read(prior, width).map(drop),
            posterior: |data, _, prior| Ok(Box::new(Problem::new(data, KIND, prior)?)),
            law: |data, _, draws| Box::new(NormalMixtureLaw(law::Law::new(data, KIND, draws, 0))),
            left_out: |data, _, batch| {
                urns(data, batch.marks, |spares| law::Law::new(data, KIND, &batch.draws, spares))
            },
        }),
    }
}
