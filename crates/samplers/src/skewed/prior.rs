//! The priors, with their defaults, and the data in the form that the sampler uses.

use nalgebra::{DVector, SymmetricEigen};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use stickbreak_input::{BadInput, Finite, NumberOr, OneOrMany, Positive, parse};
use stickbreak_numerics::linear::column;

use super::sizes::{LogLinear, LogLinearSettings};
use super::symmetry::ThetaPrior;
use super::{CONDITIONAL, DEPENDENT};
use crate::clusters::{ScalarNormal, padded};
use crate::priors::{BetaPrior, BetaSettings, GammaPrior, InverseGamma, Normals, check_shared, for_each_of};
use crate::{Censored, Regression, ties};

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Variances {
    shape: Positive,
    scale: OneOrMany<Positive>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    beta: Option<BetaSettings>,
    alpha: Option<NumberOr<GammaPrior>>,
    sigma2: Option<NumberOr<InverseGamma>>,
    theta: Option<NumberOr<ThetaPrior>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tau: Option<NumberOr<InverseGamma>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    covariate_mean: Option<Normals>,
    #[serde(skip_serializing_if = "Option::is_none")]
    covariate_variance: Option<Variances>,
    #[serde(skip_serializing_if = "Option::is_none")]
    atoms: Option<LogLinearSettings>,
}

impl Settings {
    pub fn read(prior: &Value, width: usize) -> Result<Self, BadInput> {
        let settings: Self = parse(prior)?;
        check_shared(&settings.beta, settings.alpha, width)?;
        settings.theta.into_iter().try_for_each(ThetaPrior::check).map_err(|error| error.under("theta"))?;
        Ok(settings)
    }
}

pub struct Problem<'a> {
    pub data: &'a Regression,
    pub kind: u8,
    pub settings: Settings,
    pub beta: BetaPrior,
    pub alpha: NumberOr<GammaPrior>,
    pub sigma2: NumberOr<InverseGamma>,
    pub theta: NumberOr<ThetaPrior>,
    /// Unused where the sizes are log-linear.
    pub tau: NumberOr<InverseGamma>,
    pub log_linear: Option<LogLinear>,
    /// The base measure of each covariate, in the conditional model.
    pub covariates: Vec<ScalarNormal>,
    /// The censored rows, and any that are taken as rounded.
    pub bounds: Vec<Censored>,
    pub start: DVector<f64>,
    /// The spread of the residuals from `start`. Single-precision values are in these units.
    pub unit: f64,
    /// The standard design's columns, padded.
    pub columns: Vec<Vec<f32>>,
    /// Of the prior precision of the standard coefficients.
    pub beta_axes: SymmetricEigen<f64, nalgebra::Dyn>,
    /// The least squares fit to a constant one.
    pub constant: DVector<f64>,
}

impl<'a> Problem<'a> {
    pub fn new(data: &'a Regression, kind: u8, prior: &Value) -> Result<Self, BadInput> {
        let (mut settings, (start, unit)) = (Settings::read(prior, data.width())?, data.rough_fit()?);
        let variance =
            |scale: f64| NumberOr::Prior(InverseGamma { shape: Positive(2.0), scale: Positive(scale * unit * unit) });
        let beta = BetaPrior::new(settings.beta.take(), data)?;
        settings.beta = Some(beta.settings.clone());
        let (mut tau, mut log_linear) = (NumberOr::Number(Positive(1.0)), None);
        if kind == DEPENDENT {
            let atoms = settings.atoms.get_or_insert_with(|| LogLinearSettings::around(unit, data.covariates().len()));
            log_linear = Some(LogLinear::new(atoms, data, unit).map_err(|error| error.under("atoms"))?);
        } else {
            tau = *settings.tau.get_or_insert(variance(4.0));
        }
        let single = |index| {
            let mut values: Vec<f32> = column(&data.standard.x, index).iter().map(|&value| value as f32).collect();
            values.resize(padded(data.rows()), 0.0);
            values
        };
        Ok(Self {
            data,
            kind,
            alpha: *settings.alpha.get_or_insert(GammaPrior::DEFAULT_CONCENTRATION),
            sigma2: *settings.sigma2.get_or_insert(variance(0.5)),
            theta: *settings.theta.get_or_insert(NumberOr::Prior(ThetaPrior::DEFAULT)),
            covariates: if kind == CONDITIONAL { covariate_bases(&mut settings, data)? } else { Vec::new() },
            columns: (0..data.width()).map(single).collect(),
            beta_axes: beta.root.tr_mul(&beta.root).symmetric_eigen(),
            constant: data.standard.x.row_mean_tr().map(|mean| if mean.abs() < 1e-6 { 0.0 } else { mean }),
            bounds: ties::bounds(data, 0),
            settings,
            beta,
            tau,
            log_linear,
            start,
            unit,
        })
    }
}

/// By default a cluster has about half of each covariate's variance, which also keeps a binary one's from collapsing.
fn covariate_bases(settings: &mut Settings, data: &Regression) -> Result<Vec<ScalarNormal>, BadInput> {
    let (centres, spreads) = data.covariate_moments();
    let positive = |of: fn(f64) -> f64| OneOrMany::Many(spreads.iter().map(|&spread| Positive(of(spread))).collect());
    let means = settings.covariate_mean.get_or_insert_with(|| Normals {
        mean: OneOrMany::Many(centres.iter().copied().map(Finite).collect()),
        sd: positive(|spread| spread),
    });
    let (means, sds) = means.expand(centres.len()).map_err(|error| error.under("covariate_mean"))?;
    let variances = settings
        .covariate_variance
        .get_or_insert_with(|| Variances { shape: Positive(5.0), scale: positive(|spread| 2.0 * spread * spread) });
    let scales = for_each_of(&variances.scale, centres.len())
        .map_err(|error| error.under("scale").under("covariate_variance"))?;
    let base = |index: usize| ScalarNormal {
        mean: means[index],
        sd: sds[index],
        shape: variances.shape.0,
        scale: scales[index].0,
    };
    Ok((0..centres.len()).map(base).collect())
}
