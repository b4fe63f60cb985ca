//! The law of y given x under each stored G.

use std::marker::PhantomData;
use std::sync::{Arc, Mutex};

use stickbreak_numerics::vector::{add_scaled, sum_pairs};

use super::{ABOVE, BELOW, Kernel, side_mass};
use crate::dirichlet::Atom;
use crate::locations::Locations;
use crate::{Draw, Draws, PredictiveLaw};

const LEVELS_KEPT: usize = 128;

/// A stored draw's atoms below zero and above it.
pub fn sides_of<K: Kernel>(draw: Draw) -> [Vec<Atom>; 2] {
    [BELOW, ABOVE].map(|side| {
        let pairs = draw.latent[1..]
            .as_chunks::<2>()
            .0
            .iter()
            .filter(|[_, scale]| K::MEASURES.len() == 1 || (*scale < 0.0) == (side == BELOW));
        pairs.map(|&[weight, scale]| Atom { weight, scale: scale.abs() }).collect()
    })
}

struct Side {
    weights: Vec<f64>,
    rates: Vec<f64>,
}

pub struct Law<K> {
    quantile: f64,
    locations: Locations,
    sides: Vec<[Side; 2]>,
    /// The error's quantiles do not depend on x, so those of recent levels are kept.
    quantiles: Mutex<Vec<(f64, Arc<[f64]>)>>,
    kernel: PhantomData<K>,
}

impl Side {
    fn new(atoms: Vec<Atom>) -> Self {
        let (mut weights, mut rates): (Vec<f64>, Vec<f64>) =
            atoms.iter().map(|atom| (atom.weight, 1.0 / atom.scale)).unzip();
        // Whole vectors are faster than a remainder.
        weights.resize(atoms.len().next_multiple_of(8), 0.0);
        rates.resize(weights.len(), 1.0);
        Self { weights, rates }
    }

    fn density<K: Kernel>(&self, distance: f64) -> f64 {
        sum_pairs(&self.weights, &self.rates, |weight, rate| weight * K::density(distance, rate))
    }

    fn tail<K: Kernel>(&self, distance: f64) -> f64 {
        match distance {
            ..=0.0 => 1.0,
            f64::INFINITY => 0.0,
            _ => sum_pairs(&self.weights, &self.rates, |weight, rate| weight * K::tail(distance, rate)),
        }
    }

    /// The tail is convex, so Newton's steps from zero never overshoot.
    fn distance_with_tail<K: Kernel>(&self, tail: f64) -> f64 {
        let mut distance = 0.0;
        for _ in 0..2000 {
            let step = (self.tail::<K>(distance) - tail) / self.density::<K>(distance);
            if !(step > 1e-13 * distance && step.is_finite()) {
                break;
            }
            distance += step;
        }
        distance
    }
}

impl<K: Kernel> Law<K> {
    pub fn new(quantile: f64, draws: &Draws) -> Self {
        let locations = Locations::new(draws, draws.width() - 2 * K::MEASURES.len() - 1);
        Self::of_atoms(quantile, locations, draws.iter().map(sides_of::<K>))
    }

    pub fn of_atoms(quantile: f64, locations: Locations, sides: impl Iterator<Item = [Vec<Atom>; 2]>) -> Self {
        Self {
            quantile,
            locations,
            sides: sides.map(|sides| sides.map(Side::new)).collect(),
            quantiles: Mutex::default(),
            kernel: PhantomData,
        }
    }

    fn error_quantiles(&self, level: f64) -> Arc<[f64]> {
        let mut kept = self.quantiles.lock().expect("no holder panics");
        if let Some((_, errors)) = kept.iter().find(|(own, _)| *own == level) {
            return errors.clone();
        }
        let (side, beyond, sign) = if level < self.quantile { (BELOW, level, -1.0) } else { (ABOVE, 1.0 - level, 1.0) };
        let (tail, stretch) = (beyond / side_mass(self.quantile, side), K::stretch(self.quantile, side));
        let errors: Arc<[f64]> =
            self.sides.iter().map(|sides| sign * sides[side].distance_with_tail::<K>(tail) / stretch).collect();
        kept.truncate(LEVELS_KEPT - 1);
        kept.push((level, errors.clone()));
        errors
    }
}

impl<K: Kernel> PredictiveLaw for Law<K> {
    fn log_density(&self, x: &[f64], y: f64, out: &mut [f64]) {
        self.locations.at(x, out);
        for (value, sides) in out.iter_mut().zip(&self.sides) {
            let side = if y < *value { BELOW } else { ABOVE };
            let stretch = K::stretch(self.quantile, side);
            *value =
                (side_mass(self.quantile, side) * stretch * sides[side].density::<K>(stretch * (y - *value).abs()))
                    .ln();
        }
    }

    fn log_probability(&self, x: &[f64], lower: f64, upper: f64, out: &mut [f64]) {
        self.locations.at(x, out);
        for (value, sides) in out.iter_mut().zip(&self.sides) {
            let part = |side: usize, near: f64, far: f64| {
                let tail = |error: f64| sides[side].tail::<K>(K::stretch(self.quantile, side) * error);
                side_mass(self.quantile, side) * (tail(near) - tail(far))
            };
            *value = (part(BELOW, *value - upper, *value - lower) + part(ABOVE, lower - *value, upper - *value))
                .max(0.0)
                .ln();
        }
    }

    fn quantile(&self, x: &[f64], level: f64, out: &mut [f64]) {
        self.locations.at(x, out);
        add_scaled(out, 1.0, &self.error_quantiles(level));
    }
}
