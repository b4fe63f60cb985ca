//! The priors, with their defaults.

use nalgebra::{DMatrix, DVector};
use rand::RngExt;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stickbreak_input::{BadInput, Finite, NumberOr, Positive, parse};
use stickbreak_numerics::linear::residuals;
use stickbreak_numerics::seeds::Rng;
use stickbreak_numerics::statistics::order_statistic;

use super::process::{Doses, Process};
use crate::priors::{
    BetaPrior, BetaSettings, GammaPrior, InverseGamma, check_shared, draw_concentration, draw_variance, prior_mean,
};
use crate::quantile_fit::QuantileFit;
use crate::variates::normal;
use crate::{Censored, Regression, ties};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Normal {
    mean: Finite,
    sd: Positive,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Uniform {
    pub lower: Finite,
    pub upper: Positive,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    beta: Option<BetaSettings>,
    alpha: Option<NumberOr<GammaPrior>>,
    /// Unlike the others, a fixed one may be negative.
    gp_mean: Option<Value>,
    gp_variance: Option<NumberOr<InverseGamma>>,
    gp_decay: Option<NumberOr<Uniform>>,
}

/// The mean and sd, which is zero if it is fixed.
fn read_mean(value: &Value) -> Result<(f64, f64), BadInput> {
    let found = if value.is_object() {
        parse(value).map(|Normal { mean, sd }| (mean.0, sd.0))
    } else {
        parse(value).map(|Finite(fixed)| (fixed, 0.0))
    };
    found.map_err(|error| error.under("gp_mean"))
}

impl Settings {
    pub fn read(prior: &Value, width: usize) -> Result<Self, BadInput> {
        let settings: Self = parse(prior)?;
        settings.gp_mean.as_ref().map(read_mean).transpose()?;
        if matches!(settings.gp_decay, Some(NumberOr::Prior(Uniform { lower, upper })) if !(0.0..upper.0).contains(&lower.0))
        {
            return Err(BadInput::new("`lower` must be at least 0 and below `upper`").under("gp_decay"));
        }
        check_shared(&settings.beta, settings.alpha, width).map(|()| settings)
    }
}

pub struct Problem<'a> {
    pub data: &'a Regression,
    pub quantile: f64,
    pub doses: Doses,
    pub settings: Settings,
    pub beta: BetaPrior,
    pub alpha: NumberOr<GammaPrior>,
    pub mean: (f64, f64),
    pub variance: NumberOr<InverseGamma>,
    pub decay: NumberOr<Uniform>,
    /// The censored rows, and any that are taken as rounded.
    pub bounds: Vec<Censored>,
    /// The regression quantile, and the median size of its residuals.
    pub start: DVector<f64>,
    pub unit: f64,
    /// The mean row of the standard design at each dose.
    pub site_means: DMatrix<f64>,
}

impl<'a> Problem<'a> {
    pub fn new(data: &'a Regression, quantile: f64, prior: &Value) -> Result<Self, BadInput> {
        let (mut settings, doses, standard) = (Settings::read(prior, data.width())?, Doses::new(data)?, &data.standard);
        let (start, floor) = (QuantileFit::new(&standard.x, &standard.y).at_level(quantile)?, standard.rounding());
        let sizes: Vec<f64> = residuals(&standard.y, &standard.x, start.as_slice())
            .into_iter()
            .map(f64::abs)
            .filter(|&size| size > floor)
            .collect();
        let bounds = ties::bounds(data, data.rows() - sizes.len());
        let unit = if sizes.is_empty() { 1e3 * floor } else { order_statistic(sizes, 0.5) };
        let beta = BetaPrior::new(settings.beta.take(), data)?;
        settings.beta = Some(beta.settings.clone());
        let (mut site_means, mut counts) =
            (DMatrix::zeros(doses.values.len(), data.width()), vec![0.0; doses.values.len()]);
        doses.sites.iter().for_each(|&site| counts[site] += 1.0);
        for (mut means, values) in site_means.column_iter_mut().zip(standard.x.column_iter()) {
            doses.sites.iter().zip(&values).for_each(|(&site, value)| means[site] += value / counts[site]);
        }
        // At the upper bound, the correlation across the whole range is 0.05.
        let decay = Uniform {
            lower: Finite(0.0),
            upper: Positive(3.0 / (doses.values[doses.values.len() - 1] - doses.values[0])),
        };
        Ok(Self {
            data,
            quantile,
            alpha: *settings.alpha.get_or_insert(GammaPrior::DEFAULT_CONCENTRATION),
            mean: read_mean(settings.gp_mean.get_or_insert(json!({ "mean": (2.5 * unit).ln(), "sd": 1.0 })))?,
            variance: *settings
                .gp_variance
                .get_or_insert(NumberOr::Prior(InverseGamma { shape: Positive(3.0), scale: Positive(1.5) })),
            decay: *settings.gp_decay.get_or_insert(NumberOr::Prior(decay)),
            doses,
            settings,
            beta,
            bounds,
            start,
            unit,
            site_means,
        })
    }

    fn draw_decay(&self, rng: &mut Rng) -> f64 {
        match self.decay {
            NumberOr::Number(fixed) => fixed.0,
            NumberOr::Prior(Uniform { lower, upper }) => rng.random_range(lower.0..upper.0),
        }
    }

    pub fn draw_process(&self, rng: &mut Rng) -> Process {
        Process {
            concentration: draw_concentration(self.alpha, prior_mean(self.alpha), 0, 0, rng),
            mean: self.mean.0 + self.mean.1 * normal(rng),
            variance: draw_variance(self.variance, 0, 0.0, rng),
            decay: self.draw_decay(rng),
        }
    }

    /// A step in the decay's logarithm, with its part of the log acceptance ratio.
    pub fn propose_decay(&self, decay: f64, step: f64, rng: &mut Rng) -> Option<(f64, f64)> {
        let NumberOr::Prior(Uniform { lower, upper }) = self.decay else { return None };
        let change = step * normal(rng);
        Some((decay * change.exp(), change)).filter(|(moved, _)| (lower.0..upper.0).contains(moved))
    }
}
