//! The law of y given x, for every model in which each draw makes it a finite mixture of normals.

mod left_out;

use stickbreak_numerics::elementary::{exp, normal_density_and_tail};
use stickbreak_numerics::seeds::Rng;
use stickbreak_numerics::special::{invert, normal_quantile};
use stickbreak_numerics::vectorised;

use crate::variates::{choose, log_add, truncated_normal};
use crate::{PredictiveLaw, Regression};

pub use left_out::urns;

const LANES: usize = 4;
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

#[derive(Clone, Copy)]
pub struct Component {
    pub weight: f64,
    pub mean: f64,
    /// One over the sd.
    pub rate: f64,
}

#[derive(Clone, Copy, Default)]
struct Block {
    weights: [f64; LANES],
    means: [f64; LANES],
    rates: [f64; LANES],
}

/// Each draw's mixture at one x.
#[derive(Default)]
pub struct Mixtures {
    blocks: Vec<Block>,
    ends: Vec<usize>,
    /// True where even negligible components must keep their places.
    pub keeps_all: bool,
    /// Empty for a model that takes the covariates as fixed.
    pub log_covariate_densities: Vec<f64>,
}

impl Mixtures {
    /// Adds a draw whose weights add up to one.
    pub fn push(&mut self, components: impl IntoIterator<Item = Component>) {
        for (index, component) in
            components.into_iter().filter(|part| self.keeps_all || part.weight > NEGLIGIBLE).enumerate()
        {
            if index % LANES == 0 {
                self.blocks.push(Block::default());
            }
            let (block, lane) = (self.blocks.last_mut().expect("one was just added"), index % LANES);
            (block.weights[lane], block.means[lane], block.rates[lane]) =
                (component.weight, component.mean, component.rate);
        }
        self.ends.push(self.blocks.len());
    }

    /// Adds a draw whose weights are the logarithms of each component's part in the covariates' density.
    pub fn push_conditioned(&mut self, components: &mut [Component]) {
        let greatest = components.iter().map(|part| part.weight).fold(f64::MIN, f64::max);
        components.iter_mut().for_each(|part| part.weight = exp(part.weight - greatest));
        let total: f64 = components.iter().map(|part| part.weight).sum();
        self.log_covariate_densities.push(greatest + total.ln());
        self.push(components.iter().map(|part| Component { weight: part.weight / total, ..*part }));
    }

    #[inline(always)]
    fn each(&self, out: &mut [f64], value: impl Fn(&[Block]) -> f64) {
        vectorised!({
            let mut start = 0;
            for (out, &end) in out.iter_mut().zip(&self.ends) {
                *out = value(&self.blocks[std::mem::replace(&mut start, end)..end]);
            }
        });
    }
}

/// Its floor keeps products from being subnormal, which is very slow.
#[inline(always)]
fn bell(score: f64) -> f64 {
    exp(if score * score < 1000.0 { -0.5 * score * score } else { -500.0 })
}

/// Sums of `terms(weight, rate, standard score of y)` over the components.
#[inline(always)]
fn sums<const N: usize>(blocks: &[Block], y: f64, terms: impl Fn(f64, f64, f64) -> [f64; N]) -> [f64; N] {
    let mut totals = [[0.0; LANES]; N];
    for block in blocks {
        for lane in 0..LANES {
            let found = terms(block.weights[lane], block.rates[lane], (y - block.means[lane]) * block.rates[lane]);
            for (total, term) in totals.iter_mut().zip(found) {
                total[lane] += term;
            }
        }
    }
    totals.map(|lanes| (lanes[0] + lanes[2]) + (lanes[1] + lanes[3]))
}

fn components(blocks: &[Block]) -> impl Iterator<Item = Component> {
    let lanes = |block: &Block| -> [Component; LANES] {
        std::array::from_fn(|lane| Component {
            weight: block.weights[lane],
            mean: block.means[lane],
            rate: block.rates[lane],
        })
    };
    blocks.iter().flat_map(lanes).filter(|part| part.weight > 0.0)
}

/// The probability below y if `side` is 1, or above it if -1; then the density, and its slope.
#[inline(always)]
fn tail(blocks: &[Block], y: f64, side: f64) -> [f64; 3] {
    sums(
        blocks,
        y,
        #[inline(always)]
        |weight, rate, score| {
            let (density, beyond) = normal_density_and_tail(score);
            let height = weight * rate * density;
            [weight * if side * score < 0.0 { beyond } else { 1.0 - beyond }, height, -height * rate * score]
        },
    )
}

/// By Halley's method within a bracket, and by bisection where that stalls between far components.
#[inline(always)]
fn quantile(blocks: &[Block], level: f64, score: f64) -> f64 {
    let (side, target) = if level < 0.5 { (1.0, level) } else { (-1.0, 1.0 - level) };
    let Some(heaviest) = components(blocks).max_by(|a, b| a.weight.total_cmp(&b.weight)) else { return f64::NAN };
    let (mut y, mut reach) = (heaviest.mean + score / heaviest.rate, 1.5 / heaviest.rate);
    let (mut low, mut high) = (f64::NEG_INFINITY, f64::INFINITY);
    for _ in 0..30 {
        let [probability, density, slope] = tail(blocks, y, side);
        let excess = side * (probability - target);
        *(if excess < 0.0 { &mut low } else { &mut high }) = y;
        let bend = 0.5 * excess * slope / (density * density);
        let step = -excess / density / (1.0 - bend.clamp(-1.0, 0.5));
        if excess.abs() < 1e-5 * target && bend.abs() < 1e-5 {
            return y + step;
        }
        y += step.clamp(-reach, reach);
        reach *= if step.abs() > reach { 3.0 } else { 1.0 };
        if !(low < y && y < high) {
            y = low.midpoint(high);
        }
    }
    invert(|y| side * tail(blocks, y, side)[0], side * target)
}

impl PredictiveLaw for Mixtures {
    fn log_density(&self, _: &[f64], y: f64, out: &mut [f64]) {
        const LOG_ROOT_TAU: f64 = 0.918_938_533_204_672_7;
        self.each(
            out,
            #[inline(always)]
            |blocks| match sums(
                blocks,
                y,
                #[inline(always)]
                |weight, rate, score| [weight * rate * bell(score)],
            ) {
                [total] if total > 1e-150 => total.ln() - LOG_ROOT_TAU,
                _ => {
                    let log =
                        |part: Component| (part.weight * part.rate).ln() - 0.5 * ((y - part.mean) * part.rate).powi(2);
                    components(blocks).map(log).fold(f64::NEG_INFINITY, log_add) - LOG_ROOT_TAU
                }
            },
        );
    }

    fn log_probability(&self, _: &[f64], lower: f64, upper: f64, out: &mut [f64]) {
        self.each(
            out,
            #[inline(always)]
            |blocks| {
                // Each difference is taken on the side where its terms are small.
                let below = if lower.is_finite() { tail(blocks, lower, 1.0)[0] } else { 0.0 };
                let probability = match (upper.is_finite(), below < 0.5) {
                    (false, true) => 1.0 - below,
                    (false, false) => tail(blocks, lower, -1.0)[0],
                    (true, true) => tail(blocks, upper, 1.0)[0] - below,
                    (true, false) => tail(blocks, lower, -1.0)[0] - tail(blocks, upper, -1.0)[0],
                };
                probability.clamp(f64::MIN_POSITIVE, 1.0).ln()
            },
        );
    }

    fn quantile(&self, _: &[f64], level: f64, out: &mut [f64]) {
        let score = normal_quantile(level);
        self.each(
            out,
            #[inline(always)]
            |blocks| quantile(blocks, level, score),
        );
    }

    fn mean(&self, _: &[f64], out: &mut [f64]) -> bool {
        self.each(out, |blocks| components(blocks).map(|part| part.weight * part.mean).sum());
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
