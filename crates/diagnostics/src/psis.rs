//! Leave-one-out densities by Pareto-smoothed importance sampling, as in R's loo with `r_eff = 1`.

use stickbreak_numerics::elementary::{exp, ln};
use stickbreak_numerics::vector::{dot, sum, sum_by};
use stickbreak_numerics::vectorised;

/// The estimator, set up for one number of draws and used for row after row.
pub struct LeaveOneOut {
    /// ln(1 - p) at the tail's plotting positions.
    log_survivals: Vec<f64>,
    /// The shape of Zhang and Stephens's (2009) grid for theta.
    grid: Vec<f64>,
    excesses: Vec<f64>,
    thetas: Vec<f64>,
    products: Vec<f64>,
    weights: Vec<f64>,
}

/// Sets up [`LeaveOneOut`] for log likelihoods at `draws` draws.
pub fn leave_one_out(draws: usize) -> LeaveOneOut {
    let tail = (0.2 * draws as f64).min(3.0 * (draws as f64).sqrt()).ceil() as usize;
    let points = 30 + tail.isqrt();
    LeaveOneOut {
        log_survivals: (0..tail).map(|rank| (-(rank as f64 + 0.5) / tail as f64).ln_1p()).collect(),
        grid: (0..points).map(|point| (1.0 - (points as f64 / (point as f64 + 0.5)).sqrt()) / 3.0).collect(),
        excesses: vec![0.0; tail],
        thetas: vec![0.0; points],
        products: vec![0.0; points],
        weights: vec![0.0; points],
    }
}

impl LeaveOneOut {
    /// One row's log CPO and Pareto k, from its log likelihood at each draw, which is overwritten.
    ///
    /// There is no k where the tail is too short or too flat to fit; the weights then stay raw.
    pub fn estimate(&mut self, log_likelihoods: &mut [f64]) -> (f64, Option<f64>) {
        let least = log_likelihoods.iter().fold(f64::INFINITY, |least, &x| if x < least { x } else { least });
        let ratios = log_likelihoods;
        vectorised!(for ratio in ratios.iter_mut() {
            *ratio = exp(least - *ratio);
        });
        let draws = ratios.len();
        let raw = (least + (draws as f64 / sum(ratios)).ln(), None);
        if self.excesses.len() < 5 {
            return raw;
        }
        // Positive numbers are ordered as their bits are.
        let body_size = draws - self.excesses.len();
        let (body, &mut cutoff, tail) = ratios.select_nth_unstable_by_key(body_size - 1, |ratio| ratio.to_bits());
        tail.sort_unstable_by_key(|ratio| ratio.to_bits());
        for (excess, ratio) in self.excesses.iter_mut().zip(&*tail) {
            *excess = ratio - cutoff;
        }
        let Some((shape, scale)) = self.fit_pareto() else { return raw };

        let (smoothed, log_survivals) = (&mut self.excesses, &self.log_survivals);
        vectorised!(for ((smoothed, ratio), log_survival) in smoothed.iter_mut().zip(&mut *tail).zip(log_survivals) {
            *smoothed = (cutoff + scale / shape * (exp(-shape * log_survival) - 1.0)).min(1.0);
            *ratio = 1.0 / *ratio;
        });
        // An unsmoothed weight times its likelihood is always exp(least).
        let weighted = body_size as f64 + dot(smoothed, tail);
        (least + (weighted / (sum(body) + cutoff + sum(smoothed))).ln(), Some(shape))
    }

    fn fit_pareto(&mut self) -> Option<(f64, f64)> {
        let Self { excesses, grid, thetas, products, weights, .. } = self;
        let count = excesses.len() as f64;
        let (quartile, largest) = (excesses[(excesses.len() + 2) / 4 - 1], excesses[excesses.len() - 1]);
        if excesses[0] == largest {
            return None;
        }
        vectorised!({
            for (theta, point) in thetas.iter_mut().zip(&*grid) {
                *theta = 1.0 / largest + point / quartile;
            }
            // Multiplying sixteen terms first saves their logarithms.
            weights.fill(0.0);
            for run in excesses.chunks(16) {
                products.fill(1.0);
                for excess in run {
                    for (product, theta) in products.iter_mut().zip(&*thetas) {
                        *product *= 1.0 - theta * excess;
                    }
                }
                for (total, product) in weights.iter_mut().zip(&*products) {
                    *total += ln(*product);
                }
            }
            for (weight, theta) in weights.iter_mut().zip(&*thetas) {
                *weight = count * ln(-theta * count / *weight) - *weight;
            }
            let greatest = weights.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            for weight in weights.iter_mut() {
                *weight = exp(*weight - greatest);
            }
        });
        let theta = dot(thetas, weights) / sum(weights);
        let shape = sum_by(excesses, |excess| ln(1.0 - theta * excess)) / count;
        // A weak prior pulls the shape toward 1/2.
        shape.is_finite().then_some(((shape * count + 5.0) / (count + 10.0), -shape / theta))
    }
}
