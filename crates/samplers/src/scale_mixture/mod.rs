//! What Kottas and Krnjajić's two error models share.
//!
//! In both, an error is negative with probability p, and its distance from zero is a Dirichlet
//! process mixture over the scale of a decreasing kernel. They differ in the kernel, and in whether
//! the two sides share one G.

mod errors;
mod labels;
mod law;
mod rough;
mod row_sums;

use std::marker::PhantomData;

use nalgebra::{DMatrix, DVector};
use rand::RngExt;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use stickbreak_input::{BadInput, NumberOr, Positive, parse};
use stickbreak_numerics::linear::{residuals, take_rows};
use stickbreak_numerics::seeds::Rng;

use crate::dirichlet::{Atom, Measure, ProcessPrior};
use crate::priors::{ALPHA_KEY, BETA_KEY, BetaPrior, BetaSettings, GammaPrior, check_shared};
use crate::variates::normal;
use crate::{Draw, Draws, Posterior, Question, Quotes, Regression, Sampler, ties};
pub use errors::Errors;
pub use law::{Law, sides_of};
pub use rough::RoughQuantile;
pub use row_sums::RowSums;

pub const BELOW: usize = 0;
pub const ABOVE: usize = 1;

pub const PRIOR_KEYS: &[(&str, &str)] = &[
    BETA_KEY,
    ALPHA_KEY,
    ("base_shape", "a number: the shape of the inverse gamma base measure"),
    ("base_scale", "{ shape, rate }: gamma, or a number; the scale of the base measure"),
];

/// A decreasing density of the distance from zero. A `rate` is one over a scale.
pub trait Kernel: Send + Sync + 'static {
    /// What each G adds to its variables' names: one for both sides, or one for each.
    const MEASURES: &[&str];
    /// The default prior's mean of the base scale, over the median distance.
    const TYPICAL_SCALE: f64;

    /// True where the density has no jump, so that a grid can stand in for the rows.
    const IS_SMOOTH: bool;

    /// The distance of an error of size one on this side.
    fn stretch(quantile: f64, side: usize) -> f64;

    fn density(distance: f64, rate: f64) -> f64;

    /// The density over the rate, in single precision: the sampler's inner loop.
    fn shape(scaled_distance: f32) -> f32;

    /// The chance of a greater distance.
    fn tail(distance: f64, rate: f64) -> f64;

    fn adjusted(_data: &Regression, _question: Question, _prior: &BetaPrior) -> Option<Quotes> {
        None
    }

    /// What the data say against the model.
    fn objection(_data: &Regression, _quantile: f64) -> Option<String> {
        None
    }
}

pub fn side_mass(quantile: f64, side: usize) -> f64 {
    if side == BELOW { quantile } else { 1.0 - quantile }
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    beta: Option<BetaSettings>,
    alpha: Option<NumberOr<GammaPrior>>,
    base_shape: Option<Positive>,
    base_scale: Option<NumberOr<GammaPrior>>,
}

impl Settings {
    pub fn read(prior: &Value, width: usize) -> Result<Self, BadInput> {
        let settings: Self = parse(prior)?;
        check_shared(&settings.beta, settings.alpha, width)?;
        Ok(settings)
    }
}

/// In standard coordinates.
pub struct Problem<'a, K> {
    pub data: &'a Regression,
    pub quantile: f64,
    pub beta: BetaPrior,
    pub process: ProcessPrior,
    /// The regression quantile.
    pub start: DVector<f64>,
    /// The median distance of its residuals.
    pub unit: f64,
    pub exact: (DMatrix<f64>, Vec<f64>),
    /// The rows that are known only within bounds: x, lower and upper.
    pub bounded: (DMatrix<f64>, Vec<f64>, Vec<f64>),
    /// The data's rows: the exact ones, and then the bounded.
    pub order: Vec<usize>,
    kernel: PhantomData<K>,
}

impl<'a, K: Kernel> Problem<'a, K> {
    pub fn new(data: &'a Regression, quantile: f64, prior: &Value) -> Result<Self, BadInput> {
        let (settings, standard) = (Settings::read(prior, data.width())?, &data.standard);
        let RoughQuantile { start, unit, bounds, .. } =
            RoughQuantile::new(data, quantile, |error| Self::distance(quantile, error))?;
        let gamma = |shape, rate| NumberOr::Prior(GammaPrior { shape: Positive(shape), rate: Positive(rate) });
        let base_scale = settings.base_scale.unwrap_or(gamma(2.0, 2.0 / (K::TYPICAL_SCALE * unit)));
        let mut process = ProcessPrior::new(
            settings.alpha.unwrap_or(GammaPrior::DEFAULT_CONCENTRATION),
            settings.base_shape.map_or(2.0, |shape| shape.0),
            base_scale,
            data.rows(),
        );
        process.least_base_scale = standard.rounding().min(1e-3 * process.centre().1);

        let rows: Vec<usize> = bounds.iter().map(|bounds| bounds.row).collect();
        let exact: Vec<usize> = (0..data.rows()).filter(|row| rows.binary_search(row).is_err()).collect();
        let (lowers, uppers) =
            bounds.iter().map(|bounds| (bounds.lower - standard.offset, bounds.upper - standard.offset)).unzip();
        Ok(Self {
            data,
            quantile,
            beta: BetaPrior::new(settings.beta, data)?,
            process,
            start,
            unit,
            exact: (take_rows(&standard.x, &exact), exact.iter().map(|&row| standard.y[row]).collect()),
            bounded: (take_rows(&standard.x, &rows), lowers, uppers),
            order: [exact, rows].concat(),
            kernel: PhantomData,
        })
    }

    #[inline(always)]
    pub fn distance(quantile: f64, error: f64) -> f64 {
        let (below, above) = (-error * K::stretch(quantile, BELOW), error * K::stretch(quantile, ABOVE));
        if above > below { above } else { below }
    }

    /// Roughly a standard coefficient's posterior sd.
    pub fn beta_spread(&self) -> f64 {
        let stretches = K::stretch(self.quantile, BELOW) * K::stretch(self.quantile, ABOVE);
        self.unit / (self.process.rows * stretches).sqrt()
    }

    /// The state of a draw, or else a dispersed one in which every row has some probability.
    pub fn starting_state(&self, from: Option<Draw>, rng: &mut Rng) -> (DVector<f64>, Vec<Measure>) {
        let (standard, width) = (&self.data.standard, self.data.width());
        let beta = match from {
            Some(draw) => standard.standard_coefficients(&draw.scalars[..width]),
            None => self.start.map(|centre| centre + 3.0 * self.beta_spread() * normal(rng)),
        };
        let measures =
            self.starting_measures(from, residuals(&standard.y, &standard.x, beta.as_slice()).into_iter(), rng);
        (beta, measures)
    }

    pub fn starting_measures(
        &self,
        from: Option<Draw>,
        errors: impl Iterator<Item = f64>,
        rng: &mut Rng,
    ) -> Vec<Measure> {
        if let Some(draw) = from {
            let own = draw.scalars[self.data.width()..].chunks(2).zip(sides_of::<K>(draw)).take(K::MEASURES.len());
            return own.map(|(own, atoms)| Measure::from_atoms(atoms, own[0], own[1])).collect();
        }
        let farthest = errors.map(|error| Self::distance(self.quantile, error)).fold(self.unit, f64::max);
        let (concentration, base_scale) = self.process.centre();
        let mut measure = |_| {
            let ratio = rng.random_range(1.5..5.0);
            let scales = std::iter::successors(Some(1.1 * farthest), |scale| {
                Some(scale / ratio).filter(|&scale| scale > 0.5 * self.unit)
            });
            Measure::from_atoms(
                scales.map(|scale| Atom { weight: (self.unit / scale).clamp(1e-6, 1.0), scale }).collect(),
                concentration,
                base_scale,
            )
        };
        K::MEASURES.iter().map(&mut measure).collect()
    }

    /// The latent values are the base shape, then each atom's weight and scale. The first of two measures has its scales negated.
    pub fn store(&self, beta: &DVector<f64>, measures: &[Measure], clusters: f64, draws: &mut Draws) {
        let hyperparameters = measures.iter().flat_map(|measure| [measure.concentration, measure.base_scale]);
        let signed = measures.iter().rev().zip([1.0, -1.0]);
        let atoms =
            signed.flat_map(|(measure, sign)| measure.atoms().flat_map(move |atom| [atom.weight, sign * atom.scale]));
        let coefficients = self.data.standard.user_coefficients(beta);
        draws.push_with(
            coefficients.iter().copied().chain(hyperparameters).chain([clusters]),
            [self.process.base_shape].into_iter().chain(atoms),
        );
    }
}

impl<K: Kernel> Posterior for Problem<'_, K>
where
    Self: Sampler,
{
    fn variables(&self) -> Vec<String> {
        let hyperparameters =
            K::MEASURES.iter().flat_map(|suffix| [format!("alpha{suffix}"), format!("base_scale{suffix}")]);
        self.data.coefficient_variables().into_iter().chain(hyperparameters).chain(["clusters".to_owned()]).collect()
    }

    fn prior(&self) -> Value {
        let ProcessPrior { concentration, base_shape, base_scale, .. } = self.process;
        let beta = Some(self.beta.settings.clone());
        serde_json::json!(Settings {
            beta,
            alpha: Some(concentration),
            base_shape: Some(Positive(base_shape)),
            base_scale: Some(base_scale)
        })
    }

    fn draw_prior(&self, rng: &mut Rng, draws: &mut Draws) {
        let measures: Vec<Measure> = K::MEASURES.iter().map(|_| Measure::from_prior(&self.process, rng)).collect();
        self.store(&self.beta.draw(rng), &measures, f64::NAN, draws);
    }

    fn adjusted(&self, mass: f64) -> Option<Quotes> {
        K::adjusted(self.data, Question { quantile: self.quantile, mass }, &self.beta)
    }

    fn warnings(&self) -> Vec<String> {
        let ties = ties::warning(self.data, self.bounded.1.len());
        K::objection(self.data, self.quantile).into_iter().chain(ties).collect()
    }
}
