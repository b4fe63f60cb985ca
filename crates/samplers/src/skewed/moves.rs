//! Metropolis moves that cross between the posterior's modes.
//!
//! Each is sheared: beta loses the least squares fit to the change in the mean of mu, and half the
//! time sigma2 loses the change in its variance. So the errors keep their mean and spread while
//! their shape changes, and the Jacobian is one.

use std::sync::Arc;

use nalgebra::DVector;
use rand::RngExt;
use rand_distr::Open01;
use stickbreak_input::NumberOr;
use stickbreak_numerics::seeds::Rng;

use super::likelihood::{Point, View};
use super::prior::Problem;
use crate::variates::{choose, log_uniform, normal, size_between};

/// The log odds of a newborn's share of its parent's weight are logistic with this scale.
const SHARE_SPREAD: f64 = 1.7;
/// A size above this many units explains at most a few outliers, and is left out of the shear.
const WILD: f64 = 30.0;

/// The least squares fit to the mean of V, and the mean of its square.
pub struct Moments(DVector<f64>, f64);

pub struct Walker<'a> {
    pub problem: &'a Problem<'a>,
    pub view: &'a View<'a>,
    pub point: Point,
    pub log_density: f64,
    pub moments: Moments,
    /// True while theta may not reach or cross one half.
    pub keeps_side: bool,
}

impl<'a> Walker<'a> {
    pub fn new(problem: &'a Problem, view: &'a View, point: Point) -> Self {
        Self {
            problem,
            view,
            log_density: view.log_density(&point, f64::NEG_INFINITY),
            moments: moments(problem, view, &point),
            keeps_side: false,
            point,
        }
    }

    /// Makes up for the change from the current point to `to`. False if sigma2 cannot.
    pub fn shear(&self, to: &mut Point, moments: &Moments, with_variance: bool) -> bool {
        let (unit, parameters) = (self.problem.unit, &mut to.parameters);
        for (sign, theta, Moments(fit, square)) in
            [(1.0, self.point.parameters.theta, &self.moments), (-1.0, parameters.theta, moments)]
        {
            let lean = (2.0 * theta - 1.0) * unit;
            parameters.beta.axpy(sign * lean, fit, 1.0);
            if with_variance && matches!(self.problem.sigma2, NumberOr::Prior(_)) {
                parameters.sigma2 += sign
                    * ((1.0 - 3.0 * theta * (1.0 - theta)) * square * unit * unit - lean * lean * fit.norm_squared());
            }
        }
        parameters.sigma2 > 0.0
    }

    /// One move, of a kind that is drawn at random, so that a run of them is reversible too.
    pub fn step(&mut self, rng: &mut Rng) {
        let mut proposal = self.point.clone();
        let Some(log_ratio) = self.propose(&mut proposal, rng) else { return };
        let moments = moments(self.problem, self.view, &proposal);
        let changes_side = proposal.parameters.theta.total_cmp(&0.5) != self.point.parameters.theta.total_cmp(&0.5);
        if (self.keeps_side && changes_side) || !self.shear(&mut proposal, &moments, rng.random_bool(0.6)) {
            return;
        }
        let needed = self.log_density + log_uniform(rng) - log_ratio;
        let log_density = self.view.log_density(&proposal, needed);
        if log_density > needed {
            (self.point, self.log_density, self.moments) = (proposal, log_density, moments);
        }
    }

    /// Gives the part of the log acceptance ratio that the view's density leaves out.
    fn propose(&self, to: &mut Point, rng: &mut Rng) -> Option<f64> {
        let (problem, count) = (self.problem, to.sizes.large.len());
        let step = size_between((40.0 / problem.data.rows() as f64).clamp(0.004, 0.3), 2.0, rng);
        let is_labelled = self.view.clusters.is_some();
        match rng.random_range(0..if is_labelled { 4 } else { 12 }) {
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
        let (NumberOr::Prior(prior), from) = (self.problem.theta, to.parameters.theta) else { return None };
        let theta = 1.0 / (1.0 + (1.0 / from - 1.0) * (step * normal(rng)).exp());
        (from != 0.5 && theta > 0.0 && theta < 1.0).then(|| {
            to.parameters.theta = theta;
            prior.a.0 * (theta / from).ln() + prior.b.0 * ((1.0 - theta) / (1.0 - from)).ln()
        })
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
        let (tau, place) = (to.parameters.tau, choose(to.sizes.large.iter().map(|(weight, _)| *weight), rng));
        let old = std::mem::replace(&mut to.sizes.large[place].1, self.problem.newborn(tau, rng));
        Some(self.problem.log_newborn(tau, &old) - self.problem.log_newborn(tau, &to.sizes.large[place].1))
    }

    /// A parent that is chosen by weight gives a share of it to a new atom.
    fn birth(&self, to: &mut Point, rng: &mut Rng) -> Option<f64> {
        let (large, mark) = (&mut to.sizes.large, rng.sample::<f64, _>(Open01));
        let (parent, share) =
            (choose(large.iter().map(|(weight, _)| *weight), rng), 1.0 / (1.0 + (1.0 / mark - 1.0).powf(SHARE_SPREAD)));
        let weight = share * large[parent].0;
        large[parent].0 -= weight;
        (weight.min(large[parent].0) > to.sizes.threshold).then_some(())?;
        large.push((weight, self.problem.newborn(to.parameters.tau, rng)));
        Some(self.log_birth_ratio(to, parent, to.sizes.large.len() - 1))
    }

    fn death(&self, to: &mut Point, rng: &mut Rng) -> Option<f64> {
        let large = &to.sizes.large;
        let child = (large.len() > 1).then(|| choose(large.iter().map(|(weight, _)| weight.sqrt()), rng))?;
        let parent = choose(
            large.iter().enumerate().map(|(place, (weight, _))| if place == child { 0.0 } else { *weight }),
            rng,
        );
        let log_ratio = -self.log_birth_ratio(to, parent, child);
        to.sizes.large[parent].0 += to.sizes.large[child].0;
        to.sizes.large.swap_remove(child);
        Some(log_ratio)
    }

    /// Of the birth that leads to this point.
    fn log_birth_ratio(&self, point: &Point, parent: usize, child: usize) -> f64 {
        let large = &point.sizes.large;
        let (total, roots) =
            large.iter().fold((0.0, 0.0), |sums, (weight, _)| (sums.0 + weight, sums.1 + weight.sqrt()));
        let (kept, given) = (large[parent].0, large[child].0);
        let tail = (given / kept).powf(1.0 / SHARE_SPREAD);
        let forward = (kept + given) / total * tail / ((1.0 + tail).powi(2) * SHARE_SPREAD);
        let backward = given.sqrt() / roots * kept / (total - given);
        (point.parameters.alpha * backward / forward).ln()
            - self.problem.log_newborn(point.parameters.tau, &large[child].1)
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
