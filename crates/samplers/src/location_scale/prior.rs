//! The priors, with their defaults.

use nalgebra::{DMatrix, DVector};
use rand::RngExt;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use stickbreak_input::{BadInput, Finite, NumberOr, OneOrMany, Positive, parse};
use stickbreak_numerics::seeds::Rng;

use crate::clusters::ScalarNormal;
use crate::priors::{BetaPrior, BetaSettings, GammaPrior, Normals, check_shared, draw_base_scale, prior_mean};
use crate::variates::normals;
use crate::{Censored, Regression, ties};

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    beta: Option<BetaSettings>,
    spread: Option<Normals>,
    alpha: Option<NumberOr<GammaPrior>>,
    base_sd: Option<Positive>,
    base_shape: Option<Positive>,
    base_scale: Option<NumberOr<GammaPrior>>,
}

impl Settings {
    pub fn read(prior: &Value, width: usize) -> Result<Self, BadInput> {
        let settings: Self = parse(prior)?;
        settings
            .spread
            .iter()
            .try_for_each(|spread| spread.expand(width - 1).map(drop))
            .map_err(|error| error.under("spread"))?;
        check_shared(&settings.beta, settings.alpha, width).map(|()| settings)
    }
}

pub struct Problem<'a> {
    pub data: &'a Regression,
    pub levels: Vec<f64>,
    pub settings: Settings,
    pub beta: BetaPrior,
    pub alpha: NumberOr<GammaPrior>,
    pub base_scale: NumberOr<GammaPrior>,
    /// At the prior mean of its scale.
    pub base: ScalarNormal,
    /// Keeps a perfect fit from collapsing a cluster.
    least_base_scale: f64,
    /// The prior's means and sds of g, in the user's units.
    spread: (DVector<f64>, DVector<f64>),
    /// Takes standard slopes to the user's.
    pub to_user: DMatrix<f64>,
    pub centres: Vec<f64>,
    /// The censored rows, and any that are taken as rounded.
    pub bounds: Vec<Censored>,
    /// A rough line, and the spread of its residuals.
    pub start: DVector<f64>,
    pub unit: f64,
}

impl<'a> Problem<'a> {
    pub fn new(data: &'a Regression, levels: &[f64], prior: &Value) -> Result<Self, BadInput> {
        if !data.standard.has_intercept {
            return Err(BadInput::new("`location-scale-mixture` needs an intercept")
                .help("remove the 0 or -1 from the formula"));
        }
        let (mut settings, (start, unit), count) =
            (Settings::read(prior, data.width())?, data.rough_fit()?, data.width() - 1);
        let (beta, (centres, spreads)) = (BetaPrior::new(settings.beta.take(), data)?, data.covariate_moments());
        settings.beta = Some(beta.settings.clone());
        let sd =
            OneOrMany::Many(spreads.iter().map(|spread| Positive(1.0 / (spread * (count as f64).sqrt()))).collect());
        let (means, sds) =
            settings.spread.get_or_insert(Normals { mean: OneOrMany::One(Finite(0.0)), sd }).expand(count)?;
        let gamma = GammaPrior { shape: Positive(1.0), rate: Positive(1.0 / (unit * unit)) };
        let base_scale = *settings.base_scale.get_or_insert(NumberOr::Prior(gamma));
        let base = ScalarNormal {
            mean: 0.0,
            sd: settings.base_sd.get_or_insert(Positive(1.5 * unit)).0,
            shape: settings.base_shape.get_or_insert(Positive(1.5)).0,
            scale: prior_mean(base_scale),
        };
        Ok(Self {
            data,
            levels: levels.to_vec(),
            alpha: *settings.alpha.get_or_insert(GammaPrior::DEFAULT_CONCENTRATION),
            least_base_scale: 1e-8 * base.scale,
            bounds: ties::bounds(data, 0),
            spread: (means.into(), sds.into()),
            to_user: data.standard.to_user.view((1, 1), (count, count)).into_owned(),
            settings,
            beta,
            base_scale,
            base,
            centres,
            start,
            unit,
        })
    }

    /// Given the occupied atoms' variances.
    pub fn draw_base_scale(&self, current: f64, variances: impl ExactSizeIterator<Item = f64>, rng: &mut Rng) -> f64 {
        draw_base_scale(self.base_scale, self.base.shape, variances, rng)
            .filter(|&drawn| drawn > self.least_base_scale)
            .unwrap_or(current)
    }

    /// Of g in standard coordinates, where the spread is positive.
    pub fn log_spread_prior(&self, spread: &DVector<f64>) -> f64 {
        -0.5 * (&self.to_user * spread - &self.spread.0).component_div(&self.spread.1).norm_squared()
    }

    /// By rejection; or by elliptical slice steps, where many covariates leave too little of the prior positive.
    pub fn draw_spread(&self, rng: &mut Rng) -> DVector<f64> {
        let standard = |user: DVector<f64>| self.to_user.solve_upper_triangular_unchecked(&user);
        let deviation = |rng: &mut Rng| standard(normals(self.spread.1.len(), rng).component_mul(&self.spread.1));
        let is_positive =
            |spread: &DVector<f64>| self.data.standard.x.columns_range(1..).row_iter().all(|x| x.tr_dot(spread) > -1.0);
        let (mean, mut spread) = (standard(self.spread.0.clone()), DVector::zeros(self.spread.0.len()));
        if let Some(found) = (0..300).map(|_| &mean + deviation(rng)).find(is_positive) {
            return found;
        }
        for _ in 0..20 {
            let (axis, mut angle) = (deviation(rng), std::f64::consts::TAU * rng.random::<f64>());
            let (mut low, mut high) = (angle - std::f64::consts::TAU, angle);
            while high - low > 1e-9 {
                let moved = &mean + (&spread - &mean) * angle.cos() + &axis * angle.sin();
                if is_positive(&moved) {
                    spread = moved;
                    break;
                }
                *(if angle < 0.0 { &mut low } else { &mut high }) = angle;
                angle = rng.random_range(low..high);
            }
        }
        spread
    }
}
