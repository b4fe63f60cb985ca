//! The Metropolis steps that cross between the posterior's modes.
//!
//! Each is sheared, with a Jacobian of one, so that the errors keep what [`Keep`] says while their
//! shape changes. For their mean, beta loses the least squares fit to the change in the mean of mu;
//! for their variance, sigma2 loses the change in that of mu.

use nalgebra::DVector;
use rand::RngExt;
use stickbreak_input::NumberOr;
use stickbreak_numerics::seeds::Rng;

use super::likelihood::{Point, View};
use super::prior::Problem;
use super::symmetry::Settling;
use crate::variates::log_uniform;

/// A size above this many units explains at most a few outliers, and is left out of the shear.
const WILD: f64 = 30.0;

/// The least squares fit to the mean of V, and the mean of its square.
pub struct Moments(DVector<f64>, f64);

/// What a shear leaves as it is.
#[derive(Clone, Copy, PartialEq)]
pub enum Keep {
    Mean,
    MeanAndVariance,
    /// The places of an atom's two lobes, as theta alone moves.
    Lobes,
}

pub struct Walker<'a> {
    pub problem: &'a Problem<'a>,
    pub view: &'a View<'a>,
    pub point: Point,
    pub log_density: f64,
    pub moments: Moments,
    pub settling: Settling,
}

impl<'a> Walker<'a> {
    pub fn new(problem: &'a Problem, view: &'a View, point: Point, settling: Settling) -> Self {
        Self {
            problem,
            view,
            log_density: view.log_density(&point, f64::NEG_INFINITY),
            moments: moments(problem, view, &point),
            settling,
            point,
        }
    }

    /// Makes up for the change from the current point to `to`. False if sigma2 cannot.
    pub fn shear(&self, to: &mut Point, moments: &Moments, keep: Keep) -> bool {
        let (unit, parameters) = (self.problem.unit, &mut to.parameters);
        for (sign, theta, Moments(fit, square)) in
            [(1.0, self.point.parameters.theta, &self.moments), (-1.0, parameters.theta, moments)]
        {
            let lean = (2.0 * theta - 1.0) * unit;
            parameters.beta.axpy(sign * if keep == Keep::Lobes { 0.5 * lean } else { lean }, fit, 1.0);
            if keep == Keep::MeanAndVariance && matches!(self.problem.sigma2, NumberOr::Prior(_)) {
                parameters.sigma2 += sign
                    * ((1.0 - 3.0 * theta * (1.0 - theta)) * square * unit * unit - lean * lean * fit.norm_squared());
            }
        }
        parameters.sigma2 > 0.0
    }

    /// One move, of a kind that is drawn at random, so that a run of them is reversible too.
    pub fn step(&mut self, rng: &mut Rng) {
        let mut proposal = self.point.clone();
        let (keep, log_ratio) = match rng.random_range(0..20) {
            0 => (Keep::Lobes, Some(self.jump_theta(&mut proposal, rng))),
            1 => (Keep::Lobes, self.walk_theta(&mut proposal, self.step_size(rng), rng)),
            2..9 => (Keep::Mean, self.propose(&mut proposal, rng)),
            _ => (Keep::MeanAndVariance, self.propose(&mut proposal, rng)),
        };
        let Some(log_ratio) = log_ratio else { return };
        let moments = moments(self.problem, self.view, &proposal);
        if !self.settling.allows(proposal.parameters.theta) || !self.shear(&mut proposal, &moments, keep) {
            return;
        }
        let needed = self.log_density + log_uniform(rng) - log_ratio;
        let log_density = self.view.log_density(&proposal, needed);
        if log_density > needed {
            (self.point, self.log_density, self.moments) = (proposal, log_density, moments);
        }
    }
}

fn moments(problem: &Problem, view: &View, point: &Point) -> Moments {
    let mut moments = Moments(DVector::zeros(problem.data.width()), 0.0);
    for (place, (weight, size)) in point.sizes.large.iter().enumerate().filter(|(_, (_, size))| size.typical < WILD) {
        let constant = view.clusters.as_ref().map_or(&problem.constant, |(_, fits)| &fits[place]);
        let (factor, fit) = if size.column.is_empty() { (size.typical, constant) } else { (1.0, &size.fit) };
        moments.0.axpy(weight * factor, fit, 1.0);
        moments.1 += weight * size.typical * size.typical;
    }
    moments
}
