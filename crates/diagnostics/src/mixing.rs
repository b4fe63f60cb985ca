//! R-hat and effective sample size of chains that are already split and transformed.

use realfft::RealFftPlanner;
use stickbreak_numerics::statistics::{mean, variance};
use stickbreak_numerics::vector::dot;

/// Most chains forget their past within a few lags, and then dot products beat an FFT.
const DIRECT_LAGS: usize = 128;

/// Chains of equal length, each less its mean.
pub(crate) struct CentredChains {
    values: Vec<f64>,
    length: usize,
    within: f64,
    between: f64,
}

impl CentredChains {
    /// `values` holds at least two chains, one after another.
    pub fn new(mut values: Vec<f64>, length: usize) -> Option<Self> {
        if length < 2 || values.iter().all(|&value| value == values[0]) {
            return None;
        }
        let means: Vec<f64> = values.chunks(length).map(mean).collect();
        for (chain, mean) in values.chunks_mut(length).zip(&means) {
            chain.iter_mut().for_each(|value| *value -= mean);
        }
        let within = dot(&values, &values) / (values.len() - means.len()) as f64;
        Some(Self { values, length, within, between: variance(&means) })
    }

    fn pooled_variance(&self) -> f64 {
        self.within * (self.length - 1) as f64 / self.length as f64 + self.between
    }

    pub fn rhat(&self) -> f64 {
        (self.pooled_variance() / self.within).sqrt()
    }

    /// By Geyer's initial monotone sequence.
    pub fn effective_size(&self) -> Option<f64> {
        if self.length < 3 {
            return None;
        }
        let (count, pooled) = (self.values.len() as f64, self.pooled_variance());
        let mut every_lag = None;
        let mut correlation = |lag: usize| {
            let products = if lag < DIRECT_LAGS {
                self.values.chunks(self.length).map(|chain| dot(&chain[lag..], &chain[..self.length - lag])).sum()
            } else {
                every_lag.get_or_insert_with(|| self.lagged_products())[lag]
            };
            1.0 - (self.within - products / count) / pooled
        };
        let (mut even, mut odd) = (1.0, correlation(1));
        let (mut lag, mut total, mut ceiling) = (0, 0.0, f64::INFINITY);
        while lag + 5 < self.length && even + odd > 0.0 {
            ceiling = ceiling.min(even + odd);
            total += ceiling;
            lag += 2;
            (even, odd) = (correlation(lag), correlation(lag + 1));
        }
        let last = if even + odd >= 0.0 { even } else { even.max(0.0) };
        // With no complete pair, posterior counts lag zero in the total as well.
        let time = if lag == 0 { 2.0 } else { 2.0 * total - 1.0 + last };
        Some(count / time.max(1.0 / count.log10()))
    }

    fn lagged_products(&self) -> Vec<f64> {
        let size = (2 * self.length).next_power_of_two();
        let mut planner = RealFftPlanner::new();
        let (forward, inverse) = (planner.plan_fft_forward(size), planner.plan_fft_inverse(size));
        let (mut spectrum, mut power) = (forward.make_output_vec(), forward.make_output_vec());
        for chain in self.values.chunks(self.length) {
            let mut padded = chain.to_vec();
            padded.resize(size, 0.0);
            forward.process(&mut padded, &mut spectrum).expect("the plan made these lengths");
            for (power, term) in power.iter_mut().zip(&spectrum) {
                power.re += term.norm_sqr() / size as f64;
            }
        }
        let mut products = inverse.make_output_vec();
        inverse.process(&mut power, &mut products).expect("a power spectrum is real");
        products
    }
}
