//! The law of y given x, for every model in which each draw makes it a finite mixture of normals.

mod left_out;
mod mixture;

use std::ops::Range;

use stickbreak_numerics::elementary::{bell, exp, ln};
use stickbreak_numerics::seeds::Rng;
use stickbreak_numerics::special::normal_quantile;
use stickbreak_numerics::vectorised;

use crate::variates::{choose, log_add, truncated_normal};
use crate::{PredictiveLaw, Regression};

pub use left_out::urns;
pub use mixture::Component;
use mixture::{LANES, Mixture, add_lanes};

/// Components that are evaluated at once.
const CHUNK: usize = 128;
/// Below this log density, the floor of [`bell`] could show.
const FAINT: f64 = -345.0;
/// A component with less of the weight at x than this is left out.
pub const NEGLIGIBLE: f64 = 1e-11;

/// What a model tells of its stored draws.
pub trait Components: Sync {
    /// The components that each atom makes.
    const PER_ATOM: usize = 1;

    /// Each draw's concentration, and the weights of its atoms.
    fn measures(&self) -> Vec<(f64, Vec<f64>)>;

    /// Adds each draw's mixture at `x`, in turn.
    fn add(&self, x: &[f64], mixtures: &mut Mixtures);

    fn draw_covariates(&self, _x: &mut [f64], _rng: &mut Rng) {}
}

/// Each draw's mixture at one x.
#[derive(Default)]
pub struct Mixtures {
    weights: Vec<f64>,
    means: Vec<f64>,
    rates: Vec<f64>,
    /// Each block's draw.
    owners: Vec<u32>,
    /// Where each draw's components end.
    ends: Vec<usize>,
    /// True where even negligible components must keep their places.
    pub keeps_all: bool,
    /// Empty for a model that takes the covariates as fixed.
    pub log_covariate_densities: Vec<f64>,
}

impl Mixtures {
    /// With room for this many components, none of which is left out.
    fn keeping_all(room: usize) -> Self {
        let [weights, means, rates] = [(); 3].map(|()| Vec::with_capacity(room));
        Self { weights, means, rates, keeps_all: true, ..Self::default() }
    }

    /// Adds a draw whose weights add up to one.
    pub fn push(&mut self, components: impl IntoIterator<Item = Component, IntoIter: Clone>) {
        let start = self.append(components.into_iter());
        self.end_draw(start);
    }

    /// Adds a draw whose weights are the logarithms of each component's part in the covariates' density.
    pub fn push_conditioned(&mut self, components: &[Component]) {
        let start = self.append(components.iter().copied());
        let weights = &mut self.weights[start..];
        self.log_covariate_densities.push(vectorised!({
            let greatest = weights.iter().copied().fold(f64::MIN, f64::max);
            weights.iter_mut().for_each(|weight| *weight = exp(*weight - greatest));
            let total: f64 = weights.iter().sum();
            weights.iter_mut().for_each(|weight| *weight /= total);
            greatest + total.ln()
        }));
        self.end_draw(start);
    }

    /// Gives the place of the first.
    fn append(&mut self, components: impl Iterator<Item = Component> + Clone) -> usize {
        let start = self.weights.len();
        self.weights.extend(components.clone().map(|part| part.weight));
        self.means.extend(components.clone().map(|part| part.mean));
        self.rates.extend(components.map(|part| part.rate));
        start
    }

    /// Leaves out the negligible components from `start` on, and fills the last block.
    fn end_draw(&mut self, start: usize) {
        let Self { weights, means, rates, .. } = self;
        let first_to_judge = if self.keeps_all { weights.len() } else { start };
        let mut kept = first_to_judge;
        for place in first_to_judge..weights.len() {
            (weights[kept], means[kept], rates[kept]) = (weights[place], means[place], rates[place]);
            kept += usize::from(weights[place] > NEGLIGIBLE);
        }
        let end = kept.next_multiple_of(LANES);
        for values in [weights, means, rates] {
            values.truncate(kept);
            values.resize(end, 0.0);
        }
        self.owners.resize(end / LANES, self.ends.len() as u32);
        self.ends.push(end);
    }

    #[inline(always)]
    fn places(&self, draw: usize) -> Range<usize> {
        draw.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[draw]
    }

    #[inline(always)]
    fn mixture(&self, draw: usize) -> Mixture<'_> {
        let [weights, means, rates] =
            [&self.weights, &self.means, &self.rates].map(|values| values[self.places(draw)].as_chunks().0);
        Mixture { weights, means, rates }
    }
}

impl PredictiveLaw for Mixtures {
    fn log_density(&self, _: &[f64], y: f64, out: &mut [f64]) {
        const LOG_ROOT_TAU: f64 = 0.918_938_533_204_672_7;
        // One flat pass is several times as fast as a short loop for each draw.
        let mut heights = [0.0; CHUNK];
        out.fill(0.0);
        vectorised!({
            for (first, owners) in (0..).step_by(CHUNK).zip(self.owners.chunks(CHUNK / LANES)) {
                let components = self.weights[first..].iter().zip(&self.means[first..]).zip(&self.rates[first..]);
                for (height, ((weight, mean), rate)) in heights.iter_mut().zip(components) {
                    *height = weight * rate * bell((y - mean) * rate);
                }
                for (lanes, &owner) in heights.as_chunks::<LANES>().0.iter().zip(owners) {
                    out[owner as usize] += add_lanes(*lanes);
                }
            }
            out.iter_mut().for_each(|value| *value = ln(*value) - LOG_ROOT_TAU);
        });
        for (draw, value) in out.iter_mut().enumerate().filter(|(_, value)| value.is_nan() || **value < FAINT) {
            let log = |part: Component| (part.weight * part.rate).ln() - 0.5 * ((y - part.mean) * part.rate).powi(2);
            *value = self.mixture(draw).components().map(log).fold(f64::NEG_INFINITY, log_add) - LOG_ROOT_TAU;
        }
    }

    fn log_probability(&self, _: &[f64], lower: f64, upper: f64, out: &mut [f64]) {
        vectorised!(for (draw, value) in out.iter_mut().enumerate() {
            *value = self.mixture(draw).probability(lower, upper).clamp(f64::MIN_POSITIVE, 1.0).ln();
        });
    }

    fn quantile(&self, _: &[f64], level: f64, out: &mut [f64]) {
        let score = normal_quantile(level);
        vectorised!(for (draw, value) in out.iter_mut().enumerate() {
            *value = self.mixture(draw).quantile(level, score);
        });
    }

    fn mean(&self, _: &[f64], out: &mut [f64]) -> bool {
        for (draw, value) in out.iter_mut().enumerate() {
            *value = self.mixture(draw).components().map(|part| part.weight * part.mean).sum();
        }
        true
    }

    fn log_covariate_density(&self, _: &[f64], out: &mut [f64]) -> bool {
        out.iter_mut().zip(&self.log_covariate_densities).for_each(|(out, own)| *out = *own);
        !self.log_covariate_densities.is_empty()
    }
}

/// Which of these components, whose weights are logarithms, gave a row; and its response, drawn if it is censored.
pub fn draw_component(components: &[Component], data: &Regression, row: usize, rng: &mut Rng) -> (usize, f64) {
    let (y, bounds) = (data.response[row], data.censoring(row));
    let log_part = |part: &Component| {
        let (mut alone, mut log) = (Mixtures::default(), [0.0]);
        alone.push([Component { weight: 1.0, ..*part }]);
        match bounds {
            Some(bounds) => alone.log_probability(&[], bounds.lower, bounds.upper, &mut log),
            None => alone.log_density(&[], y, &mut log),
        }
        part.weight + log[0]
    };
    let logs: Vec<f64> = components.iter().map(log_part).collect();
    let greatest = logs.iter().copied().fold(f64::MIN, f64::max);
    let chosen = choose(logs.iter().map(|log| (log - greatest).exp()), rng);
    let Component { mean, rate, .. } = components[chosen];
    (chosen, bounds.map_or(y, |bounds| truncated_normal(mean, 1.0 / rate, bounds.lower, bounds.upper, rng)))
}

pub struct NormalMixtureLaw<C>(pub C);

impl<C: Components> NormalMixtureLaw<C> {
    fn at(&self, x: &[f64]) -> Mixtures {
        let mut mixtures = Mixtures::default();
        self.0.add(x, &mut mixtures);
        mixtures
    }
}

impl<C: Components> PredictiveLaw for NormalMixtureLaw<C> {
    fn log_density(&self, x: &[f64], y: f64, out: &mut [f64]) {
        self.at(x).log_density(x, y, out);
    }

    fn log_probability(&self, x: &[f64], lower: f64, upper: f64, out: &mut [f64]) {
        self.at(x).log_probability(x, lower, upper, out);
    }

    fn quantile(&self, x: &[f64], level: f64, out: &mut [f64]) {
        self.at(x).quantile(x, level, out);
    }

    fn mean(&self, x: &[f64], out: &mut [f64]) -> bool {
        self.at(x).mean(x, out)
    }

    fn log_covariate_density(&self, x: &[f64], out: &mut [f64]) -> bool {
        self.at(x).log_covariate_density(x, out)
    }

    fn draw_covariates(&self, x: &mut [f64], rng: &mut Rng) {
        self.0.draw_covariates(x, rng);
    }

    fn given(&self, x: &[f64]) -> Option<Box<dyn PredictiveLaw>> {
        Some(Box::new(self.at(x)))
    }
}
