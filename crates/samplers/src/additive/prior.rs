//! The priors of the processes. The keys that remain belong to the linear model that lends its error law.

use std::sync::Arc;

use nalgebra::DVector;
use rand::RngExt;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use stickbreak_input::{BadInput, NumberOr, Positive, parse};
use stickbreak_numerics::seeds::Rng;
use stickbreak_numerics::special::{normal_density, normal_quantile};

use super::basis::{Basis, Rows, smooth_columns};
use super::errors::{ErrorLaw, Laplace};
use crate::ald_mixture::Exponential;
use crate::priors::BetaPrior;
use crate::regression::spread_of;
use crate::uniform_mixture::Uniform;
use crate::variates::normal;
use crate::{Bayesian, Model, Posterior, Regression, ald, ald_mixture, scale_mixture, uniform_mixture};

/// A draw names its error law by a place here.
pub const LINEAR: [Model; 3] = [ald::MODEL, ald_mixture::MODEL, uniform_mixture::MODEL];
/// The shortest needs about 500 sines.
const LENGTHS: std::ops::RangeInclusive<f64> = 0.01..=1.0;

#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct HalfNormal {
    sd: Positive,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct LogUniform {
    lower: Positive,
    upper: Positive,
}

#[derive(Deserialize, Serialize)]
pub struct Settings {
    amplitude: Option<NumberOr<HalfNormal>>,
    length_scale: Option<NumberOr<LogUniform>>,
    errors: Option<String>,
    #[serde(flatten)]
    linear: Map<String, Value>,
}

pub fn linear_model(kind: usize) -> Bayesian {
    LINEAR[kind].bayesian().expect("all three are Bayesian")
}

impl Settings {
    /// With the place of its error law.
    pub fn read(prior: &Value, width: usize) -> Result<(Self, usize), BadInput> {
        let mut settings: Self = parse(prior)?;
        let name = Model::find(&LINEAR, settings.errors.get_or_insert("ald".into()))
            .map_err(|error| error.under("errors"))?
            .name;
        let (kind, [lower, upper]) =
            (LINEAR.iter().position(|model| model.name == name).unwrap_or(0), settings.lengths());
        if lower > upper || !LENGTHS.contains(&lower) || !LENGTHS.contains(&upper) {
            return Err(BadInput::new(
                "length scales are shares of a covariate's range, from 0.01 to 1, the lower first",
            )
            .under("length_scale"));
        }
        (linear_model(kind).check_prior)(&json!(settings.linear), width)?;
        Ok((settings, kind))
    }

    fn lengths(&mut self) -> [f64; 2] {
        match *self
            .length_scale
            .get_or_insert(NumberOr::Prior(LogUniform { lower: Positive(0.05), upper: Positive(0.4) }))
        {
            NumberOr::Number(fixed) => [fixed.0; 2],
            NumberOr::Prior(LogUniform { lower, upper }) => [lower.0, upper.0],
        }
    }
}

pub struct Problem<'a> {
    pub data: &'a Regression,
    pub quantile: f64,
    pub settings: Settings,
    pub kind: usize,
    pub linear: Box<dyn Posterior + 'a>,
    pub errors: Box<dyn ErrorLaw<'a> + 'a>,
    /// Every chain finds its first fit under these errors, which no residual can rule out.
    pub laplace: Laplace<'a>,
    /// A rough line, and the spread of its residuals.
    pub start: DVector<f64>,
    pub unit: f64,
    pub beta: BetaPrior,
    pub amplitude: NumberOr<HalfNormal>,
    pub lengths: [f64; 2],
    pub smooths: Vec<(Basis, Rows)>,
}

impl<'a> Problem<'a> {
    /// Under `ald` errors, sigma is by default fixed where a pilot fit finds that the posterior has the estimate's own spread.
    pub fn new(data: &'a Regression, quantile: f64, prior: &Value) -> Result<Self, BadInput> {
        let mut prior = prior.clone();
        if Settings::read(&prior, data.width())?.1 == 0 && prior.get("sigma").is_none() {
            // The pilot starts from the sigma that would suit normal errors about a line.
            prior["sigma"] =
                (quantile * (1.0 - quantile) * data.rough_fit()?.1 / normal_density(normal_quantile(quantile))).into();
            prior["sigma"] = Self::with_prior(data, quantile, &prior)?.calibrated_sigma().into();
        }
        Self::with_prior(data, quantile, &prior)
    }

    fn with_prior(data: &'a Regression, quantile: f64, prior: &Value) -> Result<Self, BadInput> {
        let ((mut settings, kind), (start, unit)) = (Settings::read(prior, data.width())?, data.rough_fit()?);
        // The residuals from a line may be far larger than those from a curve.
        let sigma = settings
            .linear
            .get("sigma")
            .cloned()
            .unwrap_or(json!({ "shape": 1, "scale": 0.05 * quantile.min(1.0 - quantile) * unit }));
        let laplace = Laplace::new(data, quantile, parse(&sigma)?);
        let linear = (linear_model(kind).posterior)(data, &[quantile], &json!(settings.linear))?;
        let (resolved, lengths) = (linear.prior(), settings.lengths());
        let errors: Box<dyn ErrorLaw> = match kind {
            0 => Box::new(laplace.clone()),
            1 => Box::new(Arc::new(scale_mixture::Problem::<Exponential>::new(data, quantile, &resolved)?)),
            _ => Box::new(Arc::new(scale_mixture::Problem::<Uniform>::new(data, quantile, &resolved)?)),
        };
        settings.linear = parse(&resolved)?;
        let amplitude = *settings.amplitude.get_or_insert(NumberOr::Prior(HalfNormal {
            sd: Positive(2.0 * spread_of(data.response.clone(), data.standard.rounding()).max(unit)),
        }));
        let bases = smooth_columns(data).into_iter().map(|index| Basis::new(data, index, lengths));
        let smooths: Vec<_> = bases.map(|basis| (basis.rows(data), basis)).map(|(rows, basis)| (basis, rows)).collect();
        if let Some((flat, _)) = smooths.iter().find(|(basis, _)| basis.range == 0.0) {
            return Err(BadInput::new(format!("`{}` is constant in the rows used", data.names[flat.column])));
        }
        let beta = BetaPrior::new(parse(&resolved["beta"])?, data)?;
        Ok(Self {
            data,
            quantile,
            settings,
            kind,
            linear,
            errors,
            laplace,
            start,
            unit,
            beta,
            amplitude,
            lengths,
            smooths,
        })
    }

    /// An amplitude, and a length scale in ranges.
    pub fn draw_hyperparameters(&self, rng: &mut Rng) -> [f64; 2] {
        let amplitude = match self.amplitude {
            NumberOr::Number(fixed) => fixed.0,
            NumberOr::Prior(prior) => prior.sd.0 * normal(rng).abs(),
        };
        [amplitude, self.lengths[0] * (self.lengths[1] / self.lengths[0]).powf(rng.random())]
    }

    /// A random walk on their logarithms, with the log ratio of their prior densities.
    pub fn propose_hyperparameters(
        &self,
        [amplitude, length]: [f64; 2],
        step: f64,
        rng: &mut Rng,
    ) -> Option<([f64; 2], f64)> {
        let stretch = if self.lengths[0] < self.lengths[1] { 0.4 * step * normal(rng) } else { 0.0 };
        // A longer process needs a greater amplitude to make the same curve.
        let (growth, log_ratio) = match self.amplitude {
            NumberOr::Number(_) => (0.0, 0.0),
            NumberOr::Prior(prior) => {
                let growth = step * normal(rng) + stretch;
                (growth, growth - 0.5 * (amplitude / prior.sd.0).powi(2) * (2.0 * growth).exp_m1())
            }
        };
        let moved = [amplitude * growth.exp(), length * stretch.exp()];
        (stretch == 0.0 || (self.lengths[0]..=self.lengths[1]).contains(&moved[1])).then_some((moved, log_ratio))
    }
}
