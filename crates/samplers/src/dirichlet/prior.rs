//! The priors of the precision and of the base measure, and their full conditionals.

use stickbreak_input::{NumberOr, Positive};
use stickbreak_numerics::seeds::Rng;

use super::Atom;
use crate::priors::{GammaPrior, InverseGamma, draw_base_scale, prior_mean};

pub struct ProcessPrior {
    pub concentration: NumberOr<GammaPrior>,
    pub base_shape: f64,
    pub base_scale: NumberOr<GammaPrior>,
    /// The base scale stays above this, where residuals would be rounding errors. It keeps a perfect fit's posterior proper.
    pub least_base_scale: f64,
    /// The number of rows in the data.
    pub rows: f64,
    log_normaliser: f64,
}

impl ProcessPrior {
    pub fn new(
        concentration: NumberOr<GammaPrior>,
        base_shape: f64,
        base_scale: NumberOr<GammaPrior>,
        rows: usize,
    ) -> Self {
        let (least_base_scale, log_normaliser) =
            (1e-9 * prior_mean(base_scale), stickbreak_numerics::special::ln_gamma(base_shape));
        Self { concentration, base_shape, base_scale, least_base_scale, rows: rows as f64, log_normaliser }
    }

    /// The prior means of the precision and the base scale.
    pub fn centre(&self) -> (f64, f64) {
        (prior_mean(self.concentration), prior_mean(self.base_scale))
    }

    pub(super) fn draw_base_scale(&self, current: f64, occupied: &[Atom], rng: &mut Rng) -> f64 {
        let drawn = draw_base_scale(self.base_scale, self.base_shape, occupied.iter().map(|atom| atom.scale), rng);
        drawn.filter(|&drawn| drawn > self.least_base_scale).unwrap_or(current)
    }

    pub(super) fn draw_scale(&self, base_scale: f64, rng: &mut Rng) -> f64 {
        InverseGamma { shape: Positive(self.base_shape), scale: Positive(base_scale) }.draw(rng)
    }

    /// The base measure's log density, of the logarithm of a scale.
    pub fn log_base(&self, base_scale: f64, scale: f64) -> f64 {
        let ratio = base_scale / scale;
        self.base_shape * ratio.ln() - ratio - self.log_normaliser
    }
}
