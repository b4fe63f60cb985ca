//! The priors of the precision and of the base measure, and their full conditionals.

use rand::RngExt;
use serde::{Deserialize, Serialize};
use stickbreak_input::{BadInput, NumberOr, Positive};
use stickbreak_numerics::seeds::Rng;

use super::Atom;
use crate::priors::{InverseGamma, log_gamma_variate, unit_gamma};

/// G has about twenty atoms for each unit of precision.
const MOST_CONCENTRATION: f64 = 1000.0;

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct GammaPrior {
    pub shape: Positive,
    pub rate: Positive,
}

fn mean(prior: NumberOr<GammaPrior>) -> f64 {
    match prior {
        NumberOr::Number(fixed) => fixed.0,
        NumberOr::Prior(gamma) => gamma.shape.0 / gamma.rate.0,
    }
}

pub fn check_concentration(prior: NumberOr<GammaPrior>) -> Result<(), BadInput> {
    if mean(prior) <= MOST_CONCENTRATION {
        return Ok(());
    }
    Err(BadInput::new(format!("the precision's mean is over the limit of {MOST_CONCENTRATION}")))
}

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
            (1e-9 * mean(base_scale), stickbreak_numerics::special::ln_gamma(base_shape));
        Self { concentration, base_shape, base_scale, least_base_scale, rows: rows as f64, log_normaliser }
    }

    /// The prior means of the precision and the base scale.
    pub fn centre(&self) -> (f64, f64) {
        (mean(self.concentration), mean(self.base_scale))
    }

    /// By Escobar and West's (1995) auxiliary beta variable.
    pub(super) fn draw_concentration(&self, current: f64, clusters: usize, rows: u64, rng: &mut Rng) -> f64 {
        let NumberOr::Prior(GammaPrior { shape, rate }) = self.concentration else { return current };
        let (mut shape, mut rate) = (shape.0 + clusters as f64, rate.0);
        if rows > 0 {
            rate += (rng.sample(unit_gamma(rows as f64)) / rng.sample(unit_gamma(current + 1.0))).ln_1p();
            shape -= f64::from(rng.random::<f64>() * (shape - 1.0 + rows as f64 * rate) > shape - 1.0);
        }
        (log_gamma_variate(shape.max(1e-300), rng).exp() / rate).max(1e-300)
    }

    pub(super) fn draw_base_scale(&self, current: f64, occupied: &[Atom], rng: &mut Rng) -> f64 {
        let NumberOr::Prior(GammaPrior { shape, rate }) = self.base_scale else { return current };
        let rate = rate.0 + occupied.iter().map(|atom| 1.0 / atom.scale).sum::<f64>();
        let drawn = log_gamma_variate(shape.0 + self.base_shape * occupied.len() as f64, rng).exp() / rate;
        if drawn > self.least_base_scale { drawn } else { current }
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
