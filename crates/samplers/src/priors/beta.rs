//! The normal prior of the coefficients.

use crate::Regression;
use crate::variates::normal;
use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};
use stickbreak_input::{BadInput, Finite, OneOrMany, Positive};
use stickbreak_numerics::seeds::Rng;
use stickbreak_numerics::vector::dot;

/// The default prior's fitted values spread this many times as widely as the response.
const DEFAULT_WIDTH: f64 = 100.0;

/// The key `beta`.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct BetaSettings {
    mean: Option<OneOrMany<Finite>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sd: Option<OneOrMany<Positive>>,
    /// Zellner's prior: the covariance is this squared times (X'X / n)^-1.
    #[serde(skip_serializing_if = "Option::is_none")]
    fitted_sd: Option<Positive>,
}

impl BetaSettings {
    pub fn check(&self, width: usize) -> Result<(), BadInput> {
        fn check_length<T>(key: &str, numbers: &Option<OneOrMany<T>>, width: usize) -> Result<(), BadInput> {
            match numbers {
                Some(OneOrMany::Many(list)) if list.len() != width => {
                    Err(BadInput::new(format!("{} numbers for {width} coefficients", list.len()))
                        .help("give one number for all, or one for each coefficient, the intercept first")
                        .under(key))
                }
                _ => Ok(()),
            }
        }
        if self.sd.is_some() == self.fitted_sd.is_some() {
            return Err(BadInput::new("give either `sd` or `fitted_sd`").help("such as { mean = 0, sd = 10 }"));
        }
        check_length("mean", &self.mean, width).and(check_length("sd", &self.sd, width))
    }
}

/// A normal prior on the standard coefficients g: `root g - offset` is standard normal.
pub struct BetaPrior {
    pub settings: BetaSettings,
    /// Upper triangular.
    pub root: DMatrix<f64>,
    pub offset: DVector<f64>,
}

impl BetaPrior {
    pub fn new(given: Option<BetaSettings>, data: &Regression) -> Result<Self, BadInput> {
        let (standard, width) = (&data.standard, data.width());
        let settings = match given {
            Some(settings) => settings,
            None => {
                data.check_events()?;
                let mean = standard.user_coefficients(&DVector::zeros(width)).iter().copied().map(Finite).collect();
                let spread = (dot(&standard.y, &standard.y) / data.rows() as f64).sqrt();
                let fitted_sd = Some(Positive(DEFAULT_WIDTH * spread));
                BetaSettings { mean: Some(OneOrMany::Many(mean)), sd: None, fitted_sd }
            }
        };
        let means = settings.mean.as_ref().map_or(&[Finite(0.0)][..], OneOrMany::as_slice);
        let mut mean = DVector::from_fn(width, |index, _| means[index % means.len()].0);
        let (root, offset) = match (&settings.sd, settings.fitted_sd) {
            (Some(sds), _) => {
                let precision =
                    DVector::from_fn(width, |index, _| 1.0 / sds.as_slice()[index % sds.as_slice().len()].0);
                mean[0] -= standard.offset;
                (DMatrix::from_diagonal(&precision) * &standard.to_user, mean.component_mul(&precision))
            }
            (None, sd) => {
                let sd = sd.expect("the settings were checked").0;
                (DMatrix::identity(width, width) / sd, standard.standard_coefficients(mean.as_slice()) / sd)
            }
        };
        Ok(Self { settings, root, offset })
    }

    /// True for a prior too wide to change an interval: its fitted values spread as the default's do, or more.
    pub fn is_vague(&self, data: &Regression) -> bool {
        let spread = (dot(&data.standard.y, &data.standard.y) / data.rows() as f64).sqrt();
        self.settings.fitted_sd.is_some_and(|sd| sd.0 >= DEFAULT_WIDTH * spread)
    }

    pub fn scores(&self, standard: &DVector<f64>) -> DVector<f64> {
        &self.root * standard - &self.offset
    }

    /// Up to a constant.
    pub fn log_density(&self, standard: &DVector<f64>) -> f64 {
        let score = |row: usize| self.root.row(row).tr_dot(standard) - self.offset[row];
        -0.5 * (0..standard.len()).map(|row| score(row).powi(2)).sum::<f64>()
    }

    pub fn draw(&self, rng: &mut Rng) -> DVector<f64> {
        let mut standard = self.offset.map(|offset| offset + normal(rng));
        self.root.solve_upper_triangular_mut(&mut standard);
        standard
    }
}
