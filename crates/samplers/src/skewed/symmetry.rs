//! The prior of theta, and its moves to and from one half.

use rand::RngExt;
use rand_distr::Open01;
use serde::{Deserialize, Serialize};
use stickbreak_input::{BadInput, NumberOr, Positive};
use stickbreak_numerics::seeds::Rng;
use stickbreak_numerics::special::ln_gamma;

use super::prior::Problem;
use super::walker::{Keep, Walker};
use crate::priors::log_gamma_variate;
use crate::variates::{choose, normal};

const LATTICE: usize = 6;
/// The share of jumps that go to one half, whatever its prior probability.
const JUMPS_TO_HALF: f64 = 0.2;

#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct ThetaPrior {
    pub symmetric: f64,
    pub a: Positive,
    pub b: Positive,
}

impl ThetaPrior {
    pub const DEFAULT: Self = Self { symmetric: 0.5, a: Positive(1.0), b: Positive(1.0) };

    pub fn check(prior: NumberOr<Self>) -> Result<(), BadInput> {
        match prior {
            NumberOr::Number(fixed) if fixed.0 >= 1.0 => Err(BadInput::new("a fixed theta must be between 0 and 1")),
            NumberOr::Prior(prior) if !(0.0..1.0).contains(&prior.symmetric) => {
                Err(BadInput::new("`symmetric` must be at least 0 and below 1")
                    .help("for symmetric errors write theta = 0.5"))
            }
            _ => Ok(()),
        }
    }

    pub fn log_slab(&self, theta: f64) -> f64 {
        let (a, b) = (self.a.0, self.b.0);
        (a - 1.0) * theta.ln() + (b - 1.0) * (1.0 - theta).ln() + ln_gamma(a + b) - ln_gamma(a) - ln_gamma(b)
    }
}

impl Problem<'_> {
    /// A step in the log odds of theta, with its part of the log acceptance ratio. Nothing from one half.
    pub fn walk_theta(&self, from: f64, step: f64, rng: &mut Rng) -> Option<(f64, f64)> {
        let NumberOr::Prior(prior) = self.theta else { return None };
        let to = 1.0 / (1.0 + (1.0 / from - 1.0) * (step * normal(rng)).exp());
        (from != 0.5 && to > 0.0 && to < 1.0)
            .then(|| (to, prior.a.0 * (to / from).ln() + prior.b.0 * ((1.0 - to) / (1.0 - from)).ln()))
    }

    /// A theta that does not depend on `from`, with its part of the log acceptance ratio.
    pub fn propose_theta(&self, from: f64, rng: &mut Rng) -> (f64, f64) {
        let NumberOr::Prior(prior) = self.theta else { return (from, 0.0) };
        let to = draw_theta(NumberOr::Prior(ThetaPrior { symmetric: JUMPS_TO_HALF, ..prior }), rng);
        let weight = |theta: f64| {
            if theta == 0.5 { prior.symmetric / JUMPS_TO_HALF } else { (1.0 - prior.symmetric) / (1.0 - JUMPS_TO_HALF) }
        };
        (to, (weight(to) / weight(from)).ln())
    }
}

/// The side of one half that a chain keeps to while it settles. One half itself is on both.
#[derive(Clone, Copy)]
pub struct Settling {
    pub sweeps: usize,
    /// A theta on that side.
    pub start: f64,
}

impl Settling {
    pub fn allows(self, theta: f64) -> bool {
        self.sweeps == 0 || (theta - 0.5) * (self.start - 0.5) >= 0.0
    }
}

pub fn draw_theta(prior: NumberOr<ThetaPrior>, rng: &mut Rng) -> f64 {
    match prior {
        NumberOr::Number(fixed) => fixed.0,
        NumberOr::Prior(prior) if rng.random::<f64>() < prior.symmetric => 0.5,
        NumberOr::Prior(prior) => {
            let log_odds = log_gamma_variate(prior.a.0, rng) - log_gamma_variate(prior.b.0, rng);
            (1.0 / (1.0 + (-log_odds).exp())).clamp(1e-15, 1.0 - 1e-15)
        }
    }
}

impl Walker<'_> {
    /// A sheared Gibbs draw of theta, from one half and an even lattice through its current value.
    ///
    /// Gives the probability of one half. Its mean is that of the indicator, however seldom that flips.
    pub fn draw_symmetry(&mut self, rng: &mut Rng) -> f64 {
        let current = self.point.parameters.theta;
        let NumberOr::Prior(prior) = self.problem.theta else { return f64::from(current == 0.5) };
        let first = if current == 0.5 { rng.sample(Open01) } else { current };
        let lattice = (0..LATTICE).map(|step| (first + step as f64 / LATTICE as f64).fract());
        let slab =
            lattice.map(|theta| (theta, ((1.0 - prior.symmetric) / LATTICE as f64).ln() + prior.log_slab(theta)));
        let candidate = |(theta, log_prior): (f64, f64)| {
            if theta == current {
                return (self.point.clone(), self.log_density, log_prior);
            }
            let mut point = self.point.clone();
            point.parameters.theta = theta;
            let possible = self.shear(&mut point, &self.moments, Keep::MeanAndVariance)
                && theta > 0.0
                && self.settling.allows(theta);
            // Far below the current density, a bound is as good as the value.
            let log_density =
                if possible { self.view.log_density(&point, self.log_density - 700.0) } else { f64::NEG_INFINITY };
            (point, log_density, log_prior)
        };
        let mut candidates: Vec<_> = [(0.5, prior.symmetric.ln())].into_iter().chain(slab).map(candidate).collect();
        let greatest = candidates.iter().map(|(_, density, prior)| density + prior).fold(f64::MIN, f64::max);
        let weights: Vec<f64> =
            candidates.iter().map(|(_, density, prior)| (density + prior - greatest).exp().max(0.0)).collect();
        (self.point, self.log_density, _) = candidates.swap_remove(choose(weights.iter().copied(), rng));
        weights[0] / weights.iter().sum::<f64>()
    }
}
