//! The posterior density, computed plainly, in standard coordinates.

use nalgebra::DVector;
use stickbreak_input::NumberOr;
use stickbreak_numerics::elementary::{exp, ln};
use stickbreak_numerics::linear::residuals;
use stickbreak_numerics::vector::sum_pairs;

use crate::priors::{BetaPrior, InverseGamma};
use crate::quantile_fit::check_loss;
use crate::{Censored, Regression};

/// P(lower < e < upper) at sigma = 1 is `share * exp(-loss)`: this gives `(loss, share)`.
///
/// The loss is that of the point nearest zero, so the share neither overflows nor underflows.
/// `ABOVE` may be false if `upper` is infinite, which saves an exponential.
#[inline(always)]
pub fn interval_parts<const ABOVE: bool>(lower: f64, upper: f64, quantile: f64) -> (f64, f64) {
    let larger = |a: f64, b: f64| if a > b { a } else { b };
    let nearest = larger(lower, if upper < 0.0 { upper } else { 0.0 });
    let below = quantile * exp((1.0 - quantile) * (lower - nearest));
    let above = if ABOVE { (1.0 - quantile) * exp(quantile * (nearest - upper)) } else { 0.0 };
    (check_loss(nearest, quantile), larger(1.0 - below - above, 1e-18))
}

#[inline(always)]
pub fn log_probability(lower: f64, upper: f64, quantile: f64) -> f64 {
    let (loss, share) = interval_parts::<true>(lower, upper, quantile);
    ln(share) - loss
}

pub struct Problem<'a> {
    pub data: &'a Regression,
    pub quantile: f64,
    pub beta: BetaPrior,
    pub sigma: NumberOr<InverseGamma>,
    /// One for a row whose response is known exactly, else zero.
    pub exact: Vec<f64>,
}

impl<'a> Problem<'a> {
    pub fn new(data: &'a Regression, quantile: f64, beta: BetaPrior, sigma: NumberOr<InverseGamma>) -> Self {
        Self { data, quantile, beta, sigma, exact: data.exact_indicators() }
    }

    /// Given the exact rows alone, sigma is inverse gamma with this shape, and this scale plus their loss.
    pub fn sigma_given_exact(&self) -> (f64, f64) {
        let count = (self.data.rows() - self.data.censored.len()) as f64;
        match self.sigma {
            NumberOr::Prior(prior) => (prior.shape.0 + count, prior.scale.0),
            NumberOr::Number(_) => (count, 0.0),
        }
    }

    pub fn residuals(&self, beta: &DVector<f64>) -> Vec<f64> {
        residuals(&self.data.standard.y, &self.data.standard.x, beta.as_slice())
    }

    pub fn exact_loss(&self, residuals: &[f64]) -> f64 {
        sum_pairs(residuals, &self.exact, |residual, exact| exact * check_loss(residual, self.quantile))
    }

    /// A censored row's bounds, measured from its entry in the response.
    pub fn reach(&self, censored: &Censored) -> (f64, f64) {
        let response = self.data.response[censored.row];
        (censored.lower - response, censored.upper - response)
    }

    pub fn censored_log_likelihood(&self, censored: &Censored, residual: f64, sigma: f64) -> f64 {
        let (down, up) = self.reach(censored);
        log_probability((residual + down) / sigma, (residual + up) / sigma, self.quantile)
    }

    /// The density of beta and log sigma, up to a constant.
    pub fn log_density(&self, beta: &DVector<f64>, residuals: &[f64], sigma: f64) -> f64 {
        let (shape, scale) = self.sigma_given_exact();
        let censored =
            self.data.censored.iter().map(|row| self.censored_log_likelihood(row, residuals[row.row], sigma));
        censored.sum::<f64>() - shape * sigma.ln() - (scale + self.exact_loss(residuals)) / sigma
            + self.beta.log_density(beta)
    }
}
