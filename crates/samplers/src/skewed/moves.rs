//! What the walker proposes, before it is sheared.

use std::sync::Arc;

use rand::RngExt;
use stickbreak_input::NumberOr;
use stickbreak_numerics::seeds::Rng;

use super::likelihood::{Parameters, Point};
use super::walker::Walker;
use crate::variates::{normal, size_between};

#[derive(Clone, Copy, PartialEq)]
enum Move {
    WalkTheta,
    JumpTheta,
    AllSizes,
    OneSize,
    Weights,
    /// A birth, a death or a replacement.
    Atoms,
    AtomsAndTheta,
    Fold,
}

/// Each is as likely as any other. The first few need no weights, and so serve where the labels are fixed.
const MOVES: [Move; 14] = {
    use Move::*;
    [
        WalkTheta,
        JumpTheta,
        AllSizes,
        OneSize,
        OneSize,
        Weights,
        Atoms,
        Atoms,
        AtomsAndTheta,
        AtomsAndTheta,
        AtomsAndTheta,
        AtomsAndTheta,
        Fold,
        Fold,
    ]
};
const WITH_LABELS: usize = 4;

impl Walker<'_> {
    pub fn step_size(&self, rng: &mut Rng) -> f64 {
        size_between((40.0 / self.problem.data.rows() as f64).clamp(0.004, 0.3), 2.0, rng)
    }

    /// Gives the part of the log acceptance ratio that the view's density leaves out.
    pub fn propose(&self, to: &mut Point, rng: &mut Rng) -> Option<f64> {
        let (problem, count) = (self.problem, to.sizes.large.len());
        let (step, is_labelled) = (self.step_size(rng), self.view.clusters.is_some());
        match MOVES[rng.random_range(0..if is_labelled { WITH_LABELS } else { MOVES.len() })] {
            _ if count == 0 => None,
            Move::WalkTheta if rng.random() => self.walk_theta(to, step, rng),
            kind @ (Move::WalkTheta | Move::JumpTheta) => {
                let log_ratio =
                    if kind == Move::WalkTheta { self.walk_theta(to, step, rng)? } else { self.jump_theta(to, rng) };
                // The likelier sign keeps about its place.
                let [from, reached] = [&self.point, to].map(|point| 0.5 + (point.parameters.theta - 0.5).abs());
                self.grow(to, (from / reached).ln() + 0.5 * step * normal(rng));
                Some(log_ratio)
            }
            Move::AllSizes if rng.random() => {
                self.grow(to, 0.5 * step * normal(rng));
                Some(0.0)
            }
            Move::AllSizes if rng.random_bool(0.7) => self.lift(to, 1.0, size_between(0.05, 3.0, rng) * normal(rng)),
            Move::AllSizes => self.reflect(to),
            Move::OneSize => {
                let (weight, size) = &mut to.sizes.large[self.point.sizes.by_root_weight(rng)];
                *size = problem.nudged(size, step * (0.3 / weight.sqrt()).clamp(0.5, 2.0), rng);
                Some(0.0)
            }
            Move::Weights => {
                let first = rng.random_range(0..count);
                let second = (count > 1).then(|| (first + rng.random_range(1..count)) % count)?;
                to.sizes.shift_weight([first, second], 1.5 * step * normal(rng)).then_some(0.0)
            }
            Move::Fold => self.fold_or_unfold(to, rng),
            kind @ (Move::Atoms | Move::AtomsAndTheta) => {
                let of_atoms = match rng.random_range(0..3) {
                    0 => self.birth(to, rng),
                    1 => self.death(to, rng),
                    _ => self.replace(to, rng),
                };
                Some(of_atoms? + if kind == Move::AtomsAndTheta { self.jump_theta(to, rng) } else { 0.0 })
            }
        }
    }

    pub fn walk_theta(&self, to: &mut Point, step: f64, rng: &mut Rng) -> Option<f64> {
        let log_ratio;
        (to.parameters.theta, log_ratio) = self.problem.walk_theta(to.parameters.theta, step, rng)?;
        Some(log_ratio)
    }

    pub fn jump_theta(&self, to: &mut Point, rng: &mut Rng) -> f64 {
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
