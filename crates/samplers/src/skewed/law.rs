//! The law of y given x under each stored G: two normals for each atom.

use std::ops::Range;

use stickbreak_numerics::elementary::exp;
use stickbreak_numerics::seeds::Rng;
use stickbreak_numerics::vectorised;

use super::conditional::draw_atom;
use super::{CONDITIONAL, DEPENDENT};
use crate::clusters::{self, ScalarNormal};
use crate::normal_mixture::{Component, Components, Mixtures, draw_component};
use crate::variates::{choose, log_normal_density, normal};
use crate::{Draw, Draws, Regression};

/// One draw, with all of its G.
pub struct Stored {
    kind: u8,
    covariates: Range<usize>,
    pub beta: Vec<f64>,
    pub sigma2: f64,
    pub theta: f64,
    pub alpha: f64,
    pub tau: f64,
    base: Vec<f64>,
    atoms: Vec<f64>,
    atom_length: usize,
    /// Each atom's weight and size at no x. The conditional model has the log of the weight times the covariates' greatest density.
    constants: Vec<(f64, f64)>,
}

impl Stored {
    pub fn new(data: &Regression, kind: u8, draw: Draw, spares: usize) -> Self {
        let ((beta, own), measure) =
            (draw.scalars.split_at(data.width()), clusters::Stored::read(draw.latent).with_spares(spares));
        let (count, alpha, tau) = (data.covariates().len(), own[2], if kind == DEPENDENT { 1.0 } else { own[3] });
        let (atom_length, atoms) = if kind == DEPENDENT {
            let (means, sds) = measure.base[..2 * (count + 1)].split_at(count + 1);
            let draw_base = |rng: &mut Rng| means.iter().zip(sds).map(|(mean, sd)| mean + sd * normal(rng)).collect();
            (count + 1, measure.expand(alpha, data.rows(), draw_base))
        } else {
            let bases: Vec<_> = measure.base.chunks(4).map(ScalarNormal::from_values).collect();
            (1 + 2 * bases.len(), measure.expand(alpha, data.rows(), |rng| draw_atom(tau, &bases, rng)))
        };
        let constants = |own: &[f64]| {
            let heights = own[2..].chunks(2).map(|normal| log_normal_density(0.0, 0.0, normal[1]));
            (if kind == CONDITIONAL { own[0].ln() + heights.sum::<f64>() } else { own[0] }, exp(own[1].min(200.0)))
        };
        let (covariates, base) = (data.covariates(), measure.base.to_vec());
        Self {
            kind,
            covariates,
            beta: beta.to_vec(),
            sigma2: own[0],
            theta: own[1],
            alpha,
            tau,
            base,
            constants: atoms.chunks(atom_length + 1).map(constants).collect(),
            atoms,
            atom_length,
        }
    }

    pub fn atoms(&self) -> impl Iterator<Item = (f64, &[f64])> + Clone {
        self.atoms.chunks(self.atom_length + 1).map(|values| (values[0], &values[1..]))
    }

    /// Each atom's two components. In the conditional model their weights are logarithms, and hold the covariates' density.
    fn components(&self, x: &[f64], out: &mut Vec<Component>) {
        let (line, rate) =
            (x.iter().zip(&self.beta).map(|(x, beta)| x * beta).sum::<f64>(), self.sigma2.sqrt().recip());
        let (x, up, down) = (&x[self.covariates.clone()], self.theta, 1.0 - self.theta);
        let pair = |[above, below]: [f64; 2], size: f64| {
            [(above, up), (below, -down)].map(|(weight, lean)| Component { weight, mean: line + lean * size, rate })
        };
        out.clear();
        if self.kind == CONDITIONAL {
            let (log_up, log_down) = (up.ln(), down.ln());
            out.extend(self.constants.iter().zip(self.atoms()).flat_map(|(&(weight, size), (_, atom))| {
                let squares =
                    x.iter().zip(atom[1..].as_chunks().0).map(|(x, [mean, variance])| (x - mean).powi(2) / variance);
                let log_weight = weight - 0.5 * squares.sum::<f64>();
                pair([log_weight + log_up, log_weight + log_down], size)
            }));
        } else if self.kind == DEPENDENT {
            let sizes = self.constants.iter().zip(self.log_linear_sizes(x));
            out.extend(sizes.flat_map(|(&(weight, _), size)| pair([weight * up, weight * down], size)));
        } else {
            out.extend(self.constants.iter().flat_map(|&(weight, size)| pair([weight * up, weight * down], size)));
        }
    }

    fn log_linear_sizes(&self, covariates: &[f64]) -> Vec<f64> {
        let (centres, spreads) = self.base[2 * self.atom_length..].split_at(covariates.len());
        let mut sizes: Vec<f64> = self.atoms().map(|(_, atom)| atom[0]).collect();
        for (index, x) in covariates.iter().enumerate() {
            let score = (x - centres[index]) / spreads[index];
            sizes.iter_mut().zip(self.atoms()).for_each(|(log, (_, atom))| *log += atom[1 + index] * score);
        }
        vectorised!(sizes.iter_mut().for_each(|size| *size = exp(size.min(200.0))));
        sizes
    }
}

/// A row's atom, and its response if that is censored.
pub fn draw_label(stored: &Stored, data: &Regression, row: usize, rng: &mut Rng) -> (u32, f64) {
    let mut components = Vec::new();
    stored.components(&data.row(row), &mut components);
    if stored.kind != CONDITIONAL {
        components.iter_mut().for_each(|part| part.weight = part.weight.ln());
    }
    let (component, y) = draw_component(&components, data, row, rng);
    (component as u32 / 2, y)
}

pub struct Law(Vec<Stored>);

impl Law {
    pub fn new(data: &Regression, kind: u8, draws: &Draws, spares: usize) -> Self {
        Self(draws.iter().map(|draw| Stored::new(data, kind, draw, spares)).collect())
    }
}

impl Components for Law {
    const PER_ATOM: usize = 2;

    fn measures(&self) -> Vec<(f64, Vec<f64>)> {
        self.0.iter().map(|stored| (stored.alpha, stored.atoms().map(|(weight, _)| weight).collect())).collect()
    }

    fn add(&self, x: &[f64], mixtures: &mut Mixtures) {
        let mut components = Vec::new();
        for stored in &self.0 {
            stored.components(x, &mut components);
            if stored.kind == CONDITIONAL {
                mixtures.push_conditioned(&components)
            } else {
                mixtures.push(components.iter().copied())
            }
        }
    }

    fn draw_covariates(&self, x: &mut [f64], rng: &mut Rng) {
        let Some(stored) = self.0.first().filter(|stored| stored.kind == CONDITIONAL) else { return };
        let (_, atom) =
            stored.atoms().nth(choose(stored.atoms().map(|(weight, _)| weight), rng)).expect("it is one of them");
        for (x, own) in x[stored.covariates.clone()].iter_mut().zip(atom[1..].chunks(2)) {
            *x = own[0] + own[1].sqrt() * normal(rng);
        }
    }
}
