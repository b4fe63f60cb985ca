//! Any unimodal error law with its mode at the quantile: M2 of Kottas and Krnjajić (2009).
//!
//! y = x'beta + e. With probability p, e is uniform on (-s, 0) with s drawn from G1, and otherwise
//! uniform on (0, s) with s from G2. The two are independent Dirichlet processes.

mod assumption;
mod beta_moves;
mod sampler;
mod steps;
mod urn;

use crate::scale_mixture::{Kernel, Law, PRIOR_KEYS, Problem, Settings};
use crate::{Bayesian, Covariates, Estimand, Fitting, Model, Regression};

pub use assumption::misplaced_mode;
pub use urn::{Base, Known, Urn, Urns};

pub const MODEL: Model = Model {
    name: "uniform-mixture",
    summary: "Linear quantile regression with Dirichlet process mixtures of uniform errors",
    assumes: "a linear quantile, and one error density at every x, with its mode at that quantile",
    prior_keys: PRIOR_KEYS,
    estimand: Estimand::Quantile,
    covariates: Covariates::Linear,
    of_logarithm: false,
    revision: 2,
    fitting: Fitting::Bayesian(Bayesian {
        check_prior: |prior, width| Settings::read(prior, width).map(drop),
        posterior: |data, levels, prior| Ok(Box::new(Problem::<Uniform>::new(data, levels[0], prior)?)),
        law: |_, quantile, draws| Box::new(Law::<Uniform>::new(quantile, draws)),
        left_out: |data, quantile, batch| {
            Some(Box::new(Urns::of_draws(data, quantile, &batch.draws, batch.marks, |row| data.row(row))))
        },
    }),
};

#[derive(Clone)]
pub struct Uniform;

impl Kernel for Uniform {
    const MEASURES: &[&str] = &["[below]", "[above]"];
    const TYPICAL_SCALE: f64 = 3.0;
    const IS_SMOOTH: bool = false;

    #[inline(always)]
    fn stretch(_: f64, _: usize) -> f64 {
        1.0
    }

    #[inline(always)]
    fn density(distance: f64, rate: f64) -> f64 {
        if distance * rate < 1.0 { rate } else { 0.0 }
    }

    #[inline(always)]
    fn shape(scaled_distance: f32) -> f32 {
        if scaled_distance < 1.0 { 1.0 } else { 0.0 }
    }

    #[inline(always)]
    fn tail(distance: f64, rate: f64) -> f64 {
        let tail = 1.0 - distance * rate;
        if tail > 0.0 { tail } else { 0.0 }
    }

    fn objection(data: &Regression, quantile: f64) -> Option<String> {
        misplaced_mode(data, quantile).or_else(|| assumption::unequal_spread(data))
    }
}
