//! The priors, with their defaults.

use std::ops::Range;

use nalgebra::{DMatrix, DVector};
use rand::RngExt;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stickbreak_input::{BadInput, Finite, NumberOr, Positive, parse};
use stickbreak_numerics::linear::{column, take_rows};
use stickbreak_numerics::seeds::Rng;
use stickbreak_numerics::statistics::mean;

use super::process::{Doses, Process};
use crate::priors::{
    BetaPrior, BetaSettings, GammaPrior, InverseGamma, check_shared, draw_concentration, draw_variance, prior_mean,
};
use crate::scale_mixture::RoughQuantile;
use crate::variates::normal;
use crate::{Censored, Regression};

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
    /// The data's rows in the order of their doses, and then of their residuals. All else here follows that order.
    pub order: Vec<usize>,
    /// In standard coordinates.
    pub x: DMatrix<f64>,
    pub y: Vec<f64>,
    pub sites: Vec<usize>,
    /// The rows at each dose.
    pub runs: Vec<Range<usize>>,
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
        let RoughQuantile { start, residuals, unit, mut bounds } = RoughQuantile::new(data, quantile, f64::abs)?;
        let beta = BetaPrior::new(settings.beta.take(), data)?;
        settings.beta = Some(beta.settings.clone());
        let mut order: Vec<usize> = (0..data.rows()).collect();
        order.sort_by(|&a, &b| doses.sites[a].cmp(&doses.sites[b]).then(residuals[a].total_cmp(&residuals[b])));
        let mut places = vec![0; order.len()];
        order.iter().enumerate().for_each(|(place, &row)| places[row] = place);
        bounds.iter_mut().for_each(|bounds| bounds.row = places[bounds.row]);
        let (x, sites) =
            (take_rows(&standard.x, &order), order.iter().map(|&row| doses.sites[row]).collect::<Vec<_>>());
        let first = |site: usize| sites.partition_point(|&own| own < site);
        let runs: Vec<_> = (0..doses.values.len()).map(|site| first(site)..first(site + 1)).collect();
        let site_means =
            DMatrix::from_fn(runs.len(), data.width(), |site, index| mean(&column(&x, index)[runs[site].clone()]));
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
            y: order.iter().map(|&row| standard.y[row]).collect(),
            order,
            x,
            sites,
            runs,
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
