//! Priors that several models share, with their conjugate updates.

mod beta;

use rand::RngExt;
use rand_distr::Gamma;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use stickbreak_input::{BadInput, Finite, NumberOr, OneOrMany, Positive, parse};
use stickbreak_numerics::seeds::Rng;

use crate::variates::log_uniform;
use crate::{Draws, Regression};
pub use beta::{BetaPrior, BetaSettings};

pub const BETA_KEY: (&str, &str) =
    ("beta", "{ mean, sd }: independent normals, a number for all or a list in the order of the coefficients");

pub const ALPHA_KEY: (&str, &str) =
    ("alpha", "{ shape, rate }: gamma, or a number; the precision of the Dirichlet process");

pub const SIGMA_KEY: (&str, &str) = ("sigma", "{ shape, scale }: inverse gamma, or a number to fix it");

/// The `[prior]` of a model with coefficients and one scale.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct LocationScale {
    pub beta: Option<BetaSettings>,
    pub sigma: Option<NumberOr<InverseGamma>>,
}

impl LocationScale {
    pub fn read(prior: &Value, width: usize) -> Result<Self, BadInput> {
        let settings: Self = parse(prior)?;
        check_shared(&settings.beta, None, width)?;
        Ok(settings)
    }

    pub fn variables(data: &Regression) -> Vec<String> {
        data.coefficient_variables().into_iter().chain(["sigma".to_owned()]).collect()
    }

    pub fn resolved(beta: &BetaPrior, sigma: NumberOr<InverseGamma>) -> Value {
        serde_json::json!(Self { beta: Some(beta.settings.clone()), sigma: Some(sigma) })
    }

    pub fn draw(data: &Regression, beta: &BetaPrior, sigma: NumberOr<InverseGamma>, rng: &mut Rng, draws: &mut Draws) {
        let beta = data.standard.user_coefficients(&beta.draw(rng));
        let sigma = match sigma {
            NumberOr::Number(fixed) => fixed.0,
            NumberOr::Prior(prior) => prior.draw(rng),
        };
        draws.push(beta.iter().copied().chain([sigma]));
    }
}

/// The law of `scale / Gamma(shape, 1)`.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct InverseGamma {
    pub shape: Positive,
    pub scale: Positive,
}

impl InverseGamma {
    /// Up to a constant.
    pub fn log_density_of_logarithm(self, value: f64) -> f64 {
        -self.shape.0 * value.ln() - self.scale.0 / value
    }

    pub fn draw(self, rng: &mut Rng) -> f64 {
        if self.shape.0 >= 1.0 {
            return self.scale.0 / rng.sample(unit_gamma(self.shape.0));
        }
        self.scale.0 * (-log_gamma_variate(self.shape.0, rng)).min(200.0).exp()
    }
}

/// The logarithm of a Gamma(shape, 1) variate, which at a small shape would itself round to zero.
pub fn log_gamma_variate(shape: f64, rng: &mut Rng) -> f64 {
    rng.sample(unit_gamma(shape + 1.0)).ln() + log_uniform(rng) / shape
}

pub fn unit_gamma(shape: f64) -> Gamma<f64> {
    Gamma::new(shape, 1.0).expect("a shape is positive")
}

/// G has about twenty atoms for each unit of precision.
const MOST_CONCENTRATION: f64 = 1000.0;

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct GammaPrior {
    pub shape: Positive,
    pub rate: Positive,
}

pub fn prior_mean(prior: NumberOr<GammaPrior>) -> f64 {
    match prior {
        NumberOr::Number(fixed) => fixed.0,
        NumberOr::Prior(gamma) => gamma.shape.0 / gamma.rate.0,
    }
}

fn check_concentration(prior: NumberOr<GammaPrior>) -> Result<(), BadInput> {
    if prior_mean(prior) <= MOST_CONCENTRATION {
        return Ok(());
    }
    Err(BadInput::new(format!("the precision's mean is over the limit of {MOST_CONCENTRATION}")))
}

/// By Escobar and West's (1995) auxiliary beta variable.
pub fn draw_concentration(prior: NumberOr<GammaPrior>, current: f64, clusters: usize, rows: u64, rng: &mut Rng) -> f64 {
    let NumberOr::Prior(GammaPrior { shape, rate }) = prior else { return current };
    let (mut shape, mut rate) = (shape.0 + clusters as f64, rate.0);
    if rows > 0 {
        rate += (rng.sample(unit_gamma(rows as f64)) / rng.sample(unit_gamma(current + 1.0))).ln_1p();
        shape -= f64::from(rng.random::<f64>() * (shape - 1.0 + rows as f64 * rate) > shape - 1.0);
    }
    (log_gamma_variate(shape.max(1e-300), rng).exp() / rate).max(1e-300)
}

/// The scale of an inverse gamma of this shape, given these draws from it. Nothing if it is fixed.
pub fn draw_base_scale(
    prior: NumberOr<GammaPrior>,
    base_shape: f64,
    draws: impl ExactSizeIterator<Item = f64>,
    rng: &mut Rng,
) -> Option<f64> {
    let NumberOr::Prior(GammaPrior { shape, rate }) = prior else { return None };
    let shape = shape.0 + base_shape * draws.len() as f64;
    Some(log_gamma_variate(shape, rng).exp() / (rate.0 + draws.map(f64::recip).sum::<f64>()))
}

impl GammaPrior {
    pub const DEFAULT_CONCENTRATION: NumberOr<Self> =
        NumberOr::Prior(Self { shape: Positive(2.0), rate: Positive(2.0) });
}

/// Checks the keys `beta` and `alpha`.
pub fn check_shared(
    beta: &Option<BetaSettings>,
    alpha: Option<NumberOr<GammaPrior>>,
    width: usize,
) -> Result<(), BadInput> {
    beta.iter().try_for_each(|beta| beta.check(width)).map_err(|error| error.under("beta"))?;
    alpha.into_iter().try_for_each(check_concentration).map_err(|error| error.under("alpha"))
}

/// Independent normals: a number for all, or a list with one for each.
#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Normals {
    pub mean: OneOrMany<Finite>,
    pub sd: OneOrMany<Positive>,
}

impl Normals {
    /// The means and the sds.
    pub fn expand(&self, count: usize) -> Result<(Vec<f64>, Vec<f64>), BadInput> {
        let means = for_each_of(&self.mean, count).map_err(|error| error.under("mean"))?;
        let sds = for_each_of(&self.sd, count).map_err(|error| error.under("sd"))?;
        Ok((means.iter().map(|mean| mean.0).collect(), sds.iter().map(|sd| sd.0).collect()))
    }
}

pub fn for_each_of<T: Clone>(given: &OneOrMany<T>, count: usize) -> Result<Vec<T>, BadInput> {
    match given {
        OneOrMany::One(one) => Ok(vec![one.clone(); count]),
        OneOrMany::Many(list) if list.len() == count => Ok(list.clone()),
        OneOrMany::Many(list) => Err(BadInput::new(format!("expected {count} numbers, found {}", list.len()))
            .help("give one number for all, or one for each, in the order of the design's columns")),
    }
}

/// Given `count` normals about zero with this sum of squares.
pub fn draw_variance(prior: NumberOr<InverseGamma>, count: usize, squares: f64, rng: &mut Rng) -> f64 {
    match prior {
        NumberOr::Number(fixed) => fixed.0,
        NumberOr::Prior(mut prior) => {
            prior.shape.0 += 0.5 * count as f64;
            prior.scale.0 += 0.5 * squares;
            prior.draw(rng)
        }
    }
}
