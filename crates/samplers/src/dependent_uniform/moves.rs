//! Metropolis moves with the labels summed out. Given its label, a row would hold beta and its atom almost still.

use std::sync::Arc;

use nalgebra::DVector;
use rand::RngExt;
use stickbreak_input::NumberOr;
use stickbreak_numerics::linear::{column, residuals};
use stickbreak_numerics::seeds::Rng;
use stickbreak_numerics::vector::add_scaled;

use super::likelihood::{Errors, Path};
use super::prior::Problem;
use super::process::{Pivots, Process, Steps};
use crate::clusters::{Processes, Summed};
use crate::scale_mixture::ABOVE;
use crate::variates::{log_uniform, normal, size_between};

impl Processes<Arc<Path>> for [(Process, Steps); 2] {
    fn concentration(&self, path: &Arc<Path>) -> f64 {
        self[path.side].0.concentration
    }

    fn are_kin(&self, one: &Arc<Path>, other: &Arc<Path>) -> bool {
        one.side == other.side
    }
}

pub struct Walker<'a> {
    problem: &'a Problem<'a>,
    pub beta: DVector<f64>,
    residuals: Vec<f64>,
    pub errors: Errors<'a>,
    pub processes: [(Process, Steps); 2],
    pub paths: Summed<Arc<Path>>,
    log_likelihood: f64,
}

impl<'a> Walker<'a> {
    pub fn new(
        problem: &'a Problem,
        y: &[f64],
        beta: DVector<f64>,
        processes: [(Process, Steps); 2],
        paths: Summed<Arc<Path>>,
    ) -> Self {
        let residuals = residuals(y, &problem.x, beta.as_slice());
        let errors = Errors::new(problem, &residuals, 0.0, column(&problem.x, 0));
        let log_likelihood = paths.log_likelihood(&errors, y.len(), None, f64::NEG_INFINITY);
        Self { problem, beta, residuals, errors, processes, paths, log_likelihood }
    }

    /// Takes whichever are given of a change to one coefficient and of other paths, if the Metropolis test passes.
    fn attempt(
        &mut self,
        change: Option<(usize, f64)>,
        paths: Option<Summed<Arc<Path>>>,
        log_ratio: f64,
        rng: &mut Rng,
    ) -> bool {
        let (problem, mut beta) = (self.problem, self.beta.clone());
        let (mut needed, mut errors) = (self.log_likelihood + log_uniform(rng) - log_ratio, None);
        if let Some((index, change)) = change {
            beta[index] += change;
            needed += problem.beta.log_density(&self.beta) - problem.beta.log_density(&beta);
            errors = Some(Errors::new(problem, &self.residuals, change, column(&problem.x, index)));
        }
        let (kernel, rows) = (errors.as_ref().unwrap_or(&self.errors), self.residuals.len());
        let found = paths.as_ref().unwrap_or(&self.paths).log_likelihood(kernel, rows, None, needed);
        if found > needed {
            self.log_likelihood = found;
            if let Some(((index, change), errors)) = change.zip(errors) {
                add_scaled(&mut self.residuals, -change, column(&problem.x, index));
                (self.beta, self.errors) = (beta, errors);
            }
            paths.into_iter().for_each(|paths| self.paths = paths);
        }
        found > needed
    }

    fn log_base(&self, side: usize, logs: &[f64]) -> f64 {
        let (process, steps) = &self.processes[side];
        -0.5 * process.innovations(steps, logs).map(|innovation| innovation * innovation).sum::<f64>()
    }

    /// The change of a random walk on one coefficient, and its typical size.
    fn change(&self, least: f64, most: f64, rng: &mut Rng) -> (usize, f64, f64) {
        let (p, rows) = (self.problem.quantile, self.residuals.len() as f64);
        let size = size_between(least, most, rng) * self.problem.unit / (4.0 * p * (1.0 - p) * rows).sqrt();
        (rng.random_range(0..self.beta.len()), size * normal(rng), size)
    }

    pub fn move_beta(&mut self, rng: &mut Rng) {
        let (index, change, _) = self.change(0.4, 2.5, rng);
        self.attempt(Some((index, change)), None, 0.0, rng);
    }

    /// Moves a coefficient, and the atoms with it so that the density's steps stay where they are.
    ///
    /// At a few doses an atom s moves along s - c^2 / s, which leaves those nearer zero than c almost as they are.
    /// Between them its logarithm's change is linear: any other would alter its roughness, which many doses fix.
    pub fn move_beta_and_edges(&mut self, rng: &mut Rng) {
        let ((index, change, size), mut paths) = (self.change(0.7, 4.0, rng), self.paths.clone());
        let (shifts, square, mut log_ratio) = (self.problem.site_means.column(index), size * size, 0.0);
        let pivots = Pivots::new(&self.problem.doses.values, size_between(5.0, 20.0, rng) as usize);
        for path in paths.atoms_mut() {
            let outward = if path.side == ABOVE { -change } else { change };
            let mut rise = |&site: &usize| {
                let scale = path.logs[site].exp();
                let place = scale - square / scale + outward * shifts[site];
                let root = (place * place + 4.0 * square).sqrt();
                log_ratio += ((scale + square / scale) / root).ln();
                (if place > 0.0 { 0.5 * (place + root) } else { 2.0 * square / (root - place) } / scale).ln()
            };
            let logs = pivots.raise(&path.logs, &pivots.sites.iter().map(&mut rise).collect::<Vec<_>>());
            log_ratio += self.log_base(path.side, &logs) - self.log_base(path.side, &path.logs);
            *path = self.problem.path(path.side, logs);
        }
        self.attempt(Some((index, change)), Some(paths), log_ratio, rng);
    }

    /// Moves one path, or weight between two.
    pub fn move_atom(&mut self, rng: &mut Rng) {
        let (mut paths, large) = (self.paths.clone(), &self.paths.large);
        let Some(place) = (!large.is_empty()).then(|| self.paths.by_root_weight(rng)) else {
            return;
        };
        let (Path { side, logs: old, .. }, finest) = (&*large[place].1, (5.0 / self.residuals.len() as f64).min(0.3));
        let (step, mut logs) = (size_between(finest.sqrt() * 0.5, 1.0, rng), old.clone());
        let log_ratio = match rng.random_range(0..4) {
            0 => {
                let [first, second] = [0; 2].map(|_| rng.random_range(0..large.len()));
                let second = (second..second + large.len())
                    .map(|other| other % large.len())
                    .find(|&other| other != first && large[other].1.side == large[first].1.side);
                if second.is_some_and(|second| paths.shift_weight([first, second], 3.0 * step * normal(rng))) {
                    self.attempt(None, Some(paths), 0.0, rng);
                }
                return;
            }
            // Preconditioned Crank-Nicolson, which leaves the base measure as it is.
            1 => {
                let ((process, steps), kept) = (&self.processes[*side], (1.0 - step * step).sqrt());
                for (log, fresh) in logs.iter_mut().zip(process.draw_path(steps, rng)) {
                    *log = process.mean + kept * (*log - process.mean) + step * (fresh - process.mean);
                }
                0.0
            }
            // A tent of any width, around one dose.
            _ => {
                let (centre, reach, change) = (
                    rng.random_range(0..logs.len()),
                    size_between(0.5, 3.0 * logs.len() as f64, rng),
                    step * normal(rng),
                );
                logs.iter_mut()
                    .enumerate()
                    .for_each(|(site, log)| *log += change * (1.0 - site.abs_diff(centre) as f64 / reach).max(0.0));
                self.log_base(*side, &logs) - self.log_base(*side, old)
            }
        };
        paths.large[place].1 = self.problem.path(*side, logs);
        self.attempt(None, Some(paths), log_ratio, rng);
    }

    pub fn birth_or_death(&mut self, rng: &mut Rng) {
        let mut paths = self.paths.clone();
        let newborn = |parent: &Arc<Path>, rng: &mut Rng| {
            let (process, steps) = &self.processes[parent.side];
            self.problem.path(parent.side, process.draw_path(steps, rng))
        };
        let log_ratio = match rng.random() {
            _ if paths.large.is_empty() => None,
            true => paths.birth(&self.processes, newborn, rng),
            false => paths.death(&self.processes, rng).map(|(log_ratio, _)| log_ratio),
        };
        if let Some(log_ratio) = log_ratio {
            self.attempt(None, Some(paths), log_ratio, rng);
        }
    }

    /// Moves one side's variance or decay, with its paths' innovations held.
    pub fn move_process(&mut self, rng: &mut Rng) {
        let (problem, side) = (self.problem, rng.random_range(0..2));
        let ((old, old_steps), mut paths) = (&self.processes[side], self.paths.clone());
        let (process, log_ratio) = match problem.variance {
            NumberOr::Prior(prior) if rng.random() => {
                let variance = old.variance * (size_between(0.03, 0.5, rng) * normal(rng)).exp();
                (
                    Process { variance, ..*old },
                    prior.log_density_of_logarithm(variance) - prior.log_density_of_logarithm(old.variance),
                )
            }
            _ => match problem.propose_decay(old.decay, size_between(0.1, 4.0, rng), rng) {
                Some((decay, log_ratio)) => (Process { decay, ..*old }, log_ratio),
                None => return,
            },
        };
        let steps = process.steps(&problem.doses);
        for path in paths.atoms_mut().filter(|path| path.side == side) {
            *path = problem.path(side, process.path(&steps, old.innovations(old_steps, &path.logs)));
        }
        if self.attempt(None, Some(paths), log_ratio, rng) {
            self.processes[side] = (process, steps);
        }
    }
}
