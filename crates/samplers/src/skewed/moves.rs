//! Metropolis moves that cross between the posterior's modes.
//!
//! Each is sheared: beta loses the least squares fit to the change in the mean of mu, and half the
//! time sigma2 loses the change in its variance. So the errors keep their mean and spread while
//! their shape changes, and the Jacobian is one.

use std::sync::Arc;

use nalgebra::DVector;
use rand::RngExt;
use stickbreak_input::NumberOr;
use stickbreak_numerics::seeds::Rng;

use super::likelihood::{Parameters, Point, View};
use super::prior::Problem;
use super::symmetry::Settling;
use crate::variates::{choose, log_uniform, normal, size_between};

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

    fn step_size(&self, rng: &mut Rng) -> f64 {
        size_between((40.0 / self.problem.data.rows() as f64).clamp(0.004, 0.3), 2.0, rng)
    }

    /// Gives the part of the log acceptance ratio that the view's density leaves out.
    fn propose(&self, to: &mut Point, rng: &mut Rng) -> Option<f64> {
        let (problem, count) = (self.problem, to.sizes.large.len());
        let (step, is_labelled) = (self.step_size(rng), self.view.clusters.is_some());
        match rng.random_range(0..if is_labelled { 4 } else { 14 }) {
            _ if count == 0 => None,
            0 if rng.random() => self.walk_theta(to, step, rng),
            kind @ (0 | 1) => {
                let log_ratio = if kind == 0 { self.walk_theta(to, step, rng)? } else { self.jump_theta(to, rng) };
                // The likelier sign keeps about its place.
                let [from, reached] = [&self.point, to].map(|point| 0.5 + (point.parameters.theta - 0.5).abs());
                self.grow(to, (from / reached).ln() + 0.5 * step * normal(rng));
                Some(log_ratio)
            }
            2 if rng.random() => {
                self.grow(to, 0.5 * step * normal(rng));
                Some(0.0)
            }
            2 if rng.random_bool(0.7) => self.lift(to, 1.0, size_between(0.05, 3.0, rng) * normal(rng)),
            2 => self.reflect(to),
            3 | 4 => {
                let (weight, size) =
                    &mut to.sizes.large[choose(self.point.sizes.large.iter().map(|(weight, _)| weight.sqrt()), rng)];
                *size = problem.nudged(size, step * (0.3 / weight.sqrt()).clamp(0.5, 2.0), rng);
                Some(0.0)
            }
            5 => {
                let first = rng.random_range(0..count);
                let second = (count > 1).then(|| (first + rng.random_range(1..count)) % count)?;
                to.sizes.shift_weight([first, second], 1.5 * step * normal(rng)).then_some(0.0)
            }
            12.. => self.fold_or_unfold(to, rng),
            kind => {
                let of_atoms = match rng.random_range(0..3) {
                    0 => self.birth(to, rng),
                    1 => self.death(to, rng),
                    _ => self.replace(to, rng),
                };
                Some(of_atoms? + if kind >= 8 { self.jump_theta(to, rng) } else { 0.0 })
            }
        }
    }

    fn walk_theta(&self, to: &mut Point, step: f64, rng: &mut Rng) -> Option<f64> {
        let log_ratio;
        (to.parameters.theta, log_ratio) = self.problem.walk_theta(to.parameters.theta, step, rng)?;
        Some(log_ratio)
    }

    fn jump_theta(&self, to: &mut Point, rng: &mut Rng) -> f64 {
        let log_ratio;
        (to.parameters.theta, log_ratio) = self.problem.propose_theta(to.parameters.theta, rng);
        log_ratio
    }

    /// Scales every size, and tau with them.
    fn grow(&self, to: &mut Point, step: f64) {
        to.sizes.atoms_mut().for_each(|size| *size = self.problem.grown(size, step));
        if let NumberOr::Prior(_) = self.problem.tau {
            to.parameters.tau *= (2.0 * step).exp();
        }
    }

    /// Adds to every size. With theta near zero or one, the intercept then makes up for nearly all of it.
    fn lift(&self, to: &mut Point, sign: f64, lift: f64) -> Option<f64> {
        let lifted = |size: &mut _| {
            let log_jacobian;
            (*size, log_jacobian) = self.problem.lifted(Arc::as_ref(size), sign, lift)?;
            Some(log_jacobian)
        };
        to.sizes.atoms_mut().map(lifted).sum()
    }

    /// With theta near zero or one, reversing the sizes' order and the signs' odds leaves nearly the same errors.
    fn reflect(&self, to: &mut Point) -> Option<f64> {
        let (NumberOr::Prior(prior), theta) = (self.problem.theta, to.parameters.theta) else { return None };
        let levels = || to.sizes.atoms().map(|size| self.problem.level(size));
        let ends = levels().fold(f64::MAX, f64::min) + levels().fold(0.0, f64::max);
        to.parameters.theta = 1.0 - theta;
        let log_ratio = self.lift(to, -1.0, ends)?;
        Some(log_ratio + (prior.b.0 - prior.a.0) * (theta / (1.0 - theta)).ln())
    }

    fn replace(&self, to: &mut Point, rng: &mut Rng) -> Option<f64> {
        let (tau, place) = (to.parameters.tau, to.sizes.by_weight(None, rng));
        let old = std::mem::replace(&mut to.sizes.large[place].1, self.problem.newborn(tau, rng));
        Some(self.problem.log_newborn(tau, &old) - self.problem.log_newborn(tau, &to.sizes.large[place].1))
    }

    fn birth(&self, to: &mut Point, rng: &mut Rng) -> Option<f64> {
        let Parameters { alpha, tau, .. } = to.parameters;
        let log_ratio = to.sizes.birth(&alpha, |_, rng| self.problem.newborn(tau, rng), rng)?;
        Some(log_ratio - self.problem.log_newborn(tau, &to.sizes.large.last()?.1))
    }

    fn death(&self, to: &mut Point, rng: &mut Rng) -> Option<f64> {
        let (log_ratio, dead) = to.sizes.death(&to.parameters.alpha, rng)?;
        Some(log_ratio + self.problem.log_newborn(to.parameters.tau, &dead))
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
