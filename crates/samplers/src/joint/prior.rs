//! The hyperpriors, scaled to the data by default, and their full conditionals.

use nalgebra::{DMatrix, DVector, DVectorView};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stickbreak_input::{BadInput, Finite, NumberOr, Positive, parse};
use stickbreak_numerics::seeds::Rng;

use super::layout::Layout;
use crate::clusters::Atom;
use crate::matrices::{cholesky, draw_normal, draw_wishart, gram, inverse, log_determinant, pack, whitener};
use crate::priors::{GammaPrior, check_shared};

/// The default prior's cluster has this share of each variable's variance.
const CLUSTER_SHARE: f64 = 0.25;

type Rows = Vec<Vec<Finite>>;

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    alpha: Option<NumberOr<GammaPrior>>,
    mean: Option<Value>,
    mean_covariance: Option<Value>,
    wishart_df: Option<Positive>,
    wishart_scale: Option<Value>,
    dirichlet: Option<Positive>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NormalSettings {
    mean: Vec<Finite>,
    covariance: Rows,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WishartSettings {
    df: Positive,
    scale: Rows,
}

impl Settings {
    pub fn read(prior: &Value) -> Result<Self, BadInput> {
        let settings: Self = parse(prior)?;
        check_shared(&None, settings.alpha, 0).map(|()| settings)
    }
}

/// A matrix that is fixed, or else the scale of a prior with these degrees of freedom.
struct MatrixPrior(DMatrix<f64>, Option<f64>);

pub struct Prior {
    pub settings: Settings,
    pub alpha: NumberOr<GammaPrior>,
    pub df: f64,
    pub dirichlet: f64,
    /// With its precision, unless it is fixed.
    mean: (DVector<f64>, Option<DMatrix<f64>>),
    mean_covariance: MatrixPrior,
    scale: MatrixPrior,
}

/// The base measure, with what is derived from it.
#[derive(Clone)]
pub struct Base {
    pub mean: DVector<f64>,
    pub mean_covariance: DMatrix<f64>,
    pub mean_precision: DMatrix<f64>,
    pub scale: DMatrix<f64>,
    /// Half the log determinant of the scale.
    pub log_root: f64,
    /// As [`Layout::draw_atom`] takes it.
    pub values: Vec<f64>,
}

/// The user's order has the response first.
fn vector(given: &[Finite], dimension: usize) -> Result<DVector<f64>, BadInput> {
    if given.len() == dimension {
        return Ok(DVector::from_fn(dimension, |index, _| given[(index + 1) % dimension].0));
    }
    Err(BadInput::new(format!("expected {dimension} numbers, found {}", given.len()))
        .help("give one for the response, then one for each numeric covariate"))
}

fn matrix(given: &Rows, dimension: usize) -> Result<DMatrix<f64>, BadInput> {
    if given.len() != dimension || given.iter().any(|row| row.len() != dimension) {
        return Err(BadInput::new(format!("expected {dimension} rows of {dimension} numbers"))
            .help("the order is the response, then the numeric covariates"));
    }
    let matrix =
        DMatrix::from_fn(dimension, dimension, |row, column| given[(row + 1) % dimension][(column + 1) % dimension].0);
    match matrix == matrix.transpose() && matrix.clone().cholesky().is_some() {
        true => Ok(matrix),
        false => Err(BadInput::new("the matrix is not symmetric and positive definite")),
    }
}

fn check_df(df: f64, dimension: usize) -> Result<f64, BadInput> {
    let refusal = || BadInput::new(format!("{df} degrees of freedom are too few: give at least {dimension}"));
    (df >= dimension as f64).then_some(df).ok_or_else(refusal)
}

/// A list fixes a hyperparameter, and a table is its prior.
fn fixed_or<F: DeserializeOwned, P: DeserializeOwned>(value: &Value) -> Result<Result<F, P>, BadInput> {
    if value.is_object() { parse(value).map(Err) } else { parse(value).map(Ok) }
}

fn matrix_prior(value: &Value, dimension: usize) -> Result<MatrixPrior, BadInput> {
    Ok(match fixed_or::<Rows, WishartSettings>(value)? {
        Ok(fixed) => MatrixPrior(matrix(&fixed, dimension)?, None),
        Err(prior) => MatrixPrior(matrix(&prior.scale, dimension)?, Some(check_df(prior.df.0, dimension)?)),
    })
}

impl Prior {
    /// The centres and spreads have the response first.
    pub fn new(prior: &Value, centres: &[f64], spreads: &[f64]) -> Result<Self, BadInput> {
        let (mut settings, dimension) = (Settings::read(prior)?, centres.len());
        let loose = dimension as f64 + 2.0;
        let diagonal = |factor: f64| -> Vec<Vec<f64>> {
            let row = |row: usize| {
                (0..dimension).map(|column| f64::from(row == column) * factor * spreads[row].powi(2)).collect()
            };
            (0..dimension).map(row).collect()
        };
        let df = check_df(settings.wishart_df.get_or_insert(Positive(loose)).0, dimension)
            .map_err(|error| error.under("wishart_df"))?;
        let mean = settings.mean.get_or_insert_with(|| json!({ "mean": centres, "covariance": diagonal(1.0) }));
        let mean = fixed_or::<Vec<Finite>, NormalSettings>(mean).and_then(|mean| match mean {
            Ok(fixed) => Ok((vector(&fixed, dimension)?, None)),
            Err(prior) => Ok((vector(&prior.mean, dimension)?, Some(inverse(&matrix(&prior.covariance, dimension)?)))),
        });
        let spread = settings.mean_covariance.get_or_insert_with(|| json!({ "df": loose, "scale": diagonal(1.0) }));
        let share = CLUSTER_SHARE * (df - dimension as f64 - 1.0).max(1.0) / loose;
        let scale = settings.wishart_scale.get_or_insert_with(|| json!({ "df": loose, "scale": diagonal(share) }));
        Ok(Self {
            mean: mean.map_err(|error| error.under("mean"))?,
            mean_covariance: matrix_prior(spread, dimension).map_err(|error| error.under("mean_covariance"))?,
            scale: matrix_prior(scale, dimension).map_err(|error| error.under("wishart_scale"))?,
            alpha: *settings.alpha.get_or_insert(GammaPrior::DEFAULT_CONCENTRATION),
            dirichlet: settings.dirichlet.get_or_insert(Positive(1.0)).0,
            df,
            settings,
        })
    }

    pub fn learns_scale(&self) -> bool {
        self.scale.1.is_some()
    }

    pub fn base(&self, mean: DVector<f64>, mean_covariance: DMatrix<f64>, scale: DMatrix<f64>) -> Base {
        let (spread, root) = (cholesky(&mean_covariance), pack(&whitener(&scale)).collect::<Vec<_>>());
        let values = [self.df, self.dirichlet]
            .into_iter()
            .chain(mean.iter().copied())
            .chain(pack(&spread))
            .chain(root.iter().copied());
        Base {
            values: values.collect(),
            log_root: -log_determinant(&root, mean.len()),
            mean_precision: inverse(&mean_covariance),
            mean,
            mean_covariance,
            scale,
        }
    }

    /// About the prior's centre.
    pub fn typical_base(&self) -> Base {
        self.base(self.mean.0.clone(), self.mean_covariance.0.clone(), &self.scale.0 * self.scale.1.unwrap_or(1.0))
    }

    /// Given the occupied atoms. With none, it is a draw from the prior.
    pub fn draw_base(&self, current: &Base, layout: &Layout, atoms: &[Atom], rng: &mut Rng) -> Base {
        let (dimension, count) = (layout.dimension(), atoms.len() as f64);
        let means = || atoms.iter().map(|atom| DVectorView::from_slice(&atom[..dimension], dimension));
        let (mut mean, mut spread, mut scale) =
            (self.mean.0.clone(), self.mean_covariance.0.clone(), self.scale.0.clone());
        if let Some(precision) = &self.mean.1 {
            let total = means().fold(DVector::zeros(dimension), |total, own| total + (own - &mean));
            mean += draw_normal(&(precision + &current.mean_precision * count), &current.mean_precision * total, rng);
        }
        if let Some(df) = self.mean_covariance.1 {
            means().map(|own| own - &mean).for_each(|gap| spread.ger(1.0, &gap, &gap, 1.0));
            spread = inverse(&draw_wishart(df + count, &spread, rng));
        }
        if let Some(df) = self.scale.1 {
            let precisions =
                atoms.iter().fold(inverse(&scale), |total, atom| total + gram(layout.parts(atom).1, dimension));
            scale = draw_wishart(df + count * self.df, &precisions, rng);
        }
        self.base(mean, spread, scale)
    }
}
