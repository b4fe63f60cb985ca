//! One finite mixture of normals: its tails and its quantiles.

use stickbreak_numerics::elementary::normal_density_and_tail;
use stickbreak_numerics::special::invert;

pub const LANES: usize = 4;

#[derive(Clone, Copy)]
pub struct Component {
    pub weight: f64,
    pub mean: f64,
    /// One over the sd.
    pub rate: f64,
}

/// Filled up to whole blocks by components of no weight.
#[derive(Clone, Copy)]
pub struct Mixture<'a> {
    pub weights: &'a [[f64; LANES]],
    pub means: &'a [[f64; LANES]],
    pub rates: &'a [[f64; LANES]],
}

#[inline(always)]
pub fn add_lanes(lanes: [f64; LANES]) -> f64 {
    (lanes[0] + lanes[2]) + (lanes[1] + lanes[3])
}

impl Mixture<'_> {
    pub fn components(self) -> impl Iterator<Item = Component> {
        let all = self.weights.as_flattened().iter().zip(self.means.as_flattened()).zip(self.rates.as_flattened());
        all.map(|((&weight, &mean), &rate)| Component { weight, mean, rate }).filter(|part| part.weight > 0.0)
    }

    /// The probability below y if `side` is 1, or above it if -1; then the density, and its slope.
    #[inline(always)]
    pub fn tail(self, y: f64, side: f64) -> [f64; 3] {
        let mut totals = [[0.0; LANES]; 3];
        for ((weights, means), rates) in self.weights.iter().zip(self.means).zip(self.rates) {
            for lane in 0..LANES {
                let (weight, rate, score) = (weights[lane], rates[lane], (y - means[lane]) * rates[lane]);
                let (density, beyond) = normal_density_and_tail(score);
                let height = weight * rate * density;
                totals[0][lane] += weight * if side * score < 0.0 { beyond } else { 1.0 - beyond };
                totals[1][lane] += height;
                totals[2][lane] += -height * rate * score;
            }
        }
        totals.map(add_lanes)
    }

    /// Of `lower < y <= upper`. Each difference is taken on the side where its terms are small.
    #[inline(always)]
    pub fn probability(self, lower: f64, upper: f64) -> f64 {
        let below = if lower.is_finite() { self.tail(lower, 1.0)[0] } else { 0.0 };
        match (upper.is_finite(), below < 0.5) {
            (false, true) => 1.0 - below,
            (false, false) => self.tail(lower, -1.0)[0],
            (true, true) => self.tail(upper, 1.0)[0] - below,
            (true, false) => self.tail(lower, -1.0)[0] - self.tail(upper, -1.0)[0],
        }
    }

    /// By Halley's method within a bracket, and by bisection where that stalls between far components.
    #[inline(always)]
    pub fn quantile(self, level: f64, score: f64) -> f64 {
        let (side, target) = if level < 0.5 { (1.0, level) } else { (-1.0, 1.0 - level) };
        let Some(heaviest) = self.components().max_by(|a, b| a.weight.total_cmp(&b.weight)) else { return f64::NAN };
        let (mut y, mut reach) = (heaviest.mean + score / heaviest.rate, 1.5 / heaviest.rate);
        let (mut low, mut high) = (f64::NEG_INFINITY, f64::INFINITY);
        for _ in 0..30 {
            let [probability, density, slope] = self.tail(y, side);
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
        invert(|y| side * self.tail(y, side)[0], side * target)
    }
}
