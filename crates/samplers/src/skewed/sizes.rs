//! The size V of an atom at each row, and its base measure.
//!
//! A constant size's parameter is its logarithm. A log-linear size's are coordinates in which the
//! prior is standard normal and the data's information is diagonal.

use std::f64::consts::{FRAC_2_PI, TAU};
use std::sync::Arc;

use nalgebra::{DMatrix, DVector, DVectorView};
use rand::RngExt;
use serde::{Deserialize, Serialize};
use stickbreak_input::{BadInput, Finite, OneOrMany, Positive};
use stickbreak_numerics::elementary::exp;
use stickbreak_numerics::linear::{add_product, column, weighted_sum};
use stickbreak_numerics::seeds::Rng;
use stickbreak_numerics::vector::dot;
use stickbreak_numerics::vectorised;

use super::prior::Problem;
use crate::Regression;
use crate::clusters::{Atom, Partition, padded};
use crate::priors::Normals;
use crate::variates::{log_add, log_normal_density, normal, normals};

/// Where a newborn is not drawn from the base measure.
const NEWBORN: Near = Near { level: 1.8, spread: 0.5 };
/// A size is kept within e to this power of the unit. Beyond that it is as good as zero or infinite.
const LOG_RANGE: f64 = 40.0;

/// A proposal of a size that is about constant: its level in units, and the sd of its logarithm.
#[derive(Clone, Copy)]
pub struct Near {
    pub level: f64,
    pub spread: f64,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct LogLinearSettings {
    mean: OneOrMany<Finite>,
    sd: OneOrMany<Positive>,
    #[serde(default)]
    standardised: bool,
}

impl LogLinearSettings {
    pub fn around(unit: f64, covariates: usize) -> Self {
        let slope = Positive((1.0 / covariates as f64).sqrt().min(1.0));
        Self {
            mean: OneOrMany::Many(
                (0..=covariates).map(|index| Finite(if index == 0 { unit.ln() } else { 0.0 })).collect(),
            ),
            sd: OneOrMany::Many((0..=covariates).map(|index| if index == 0 { Positive(1.0) } else { slope }).collect()),
            standardised: true,
        }
    }
}

pub struct LogLinear {
    /// The prior means and sds of the constant and the slopes; then the covariates' centres and spreads.
    pub base: Vec<f64>,
    means: DVector<f64>,
    /// Takes parameters to the constant and slopes, less their means.
    axes: DMatrix<f64>,
    /// The log size over the unit is `offsets + design * parameters`.
    pub offsets: Vec<f64>,
    pub design: DMatrix<f64>,
    /// The mean square of each column of `design`.
    information: DVector<f64>,
    /// Adding these parameters multiplies the size by e.
    growth: DVector<f64>,
    /// The mean of the log size over the rows is the first plus the second times the parameters.
    level: (f64, DVector<f64>),
    /// The parameters of a constant size of one unit.
    flat: Atom,
}

impl LogLinear {
    pub fn new(settings: &LogLinearSettings, data: &Regression, unit: f64) -> Result<Self, BadInput> {
        let (first, width) = (data.covariates().start, data.covariates().len() + 1);
        let (means, sds) = Normals { mean: settings.mean.clone(), sd: settings.sd.clone() }.expand(width)?;
        let (centres, spreads) =
            if settings.standardised { data.covariate_moments() } else { (vec![0.0; width - 1], vec![1.0; width - 1]) };
        let covariates = DMatrix::from_fn(data.rows(), width, |row, index| match index {
            0 => 1.0,
            _ => (data.design[(row, first + index - 1)] - centres[index - 1]) / spreads[index - 1],
        });
        let (base, means) = ([&means[..], &sds, &centres, &spreads].concat(), DVector::from_vec(means));
        let scaling = DMatrix::from_diagonal(&DVector::from_column_slice(&sds));
        let scaled = &covariates * &scaling;
        let rotation = scaled.tr_mul(&scaled).symmetric_eigen().eigenvectors;
        let (design, offsets) = (scaled * &rotation, (covariates * &means).add_scalar(-unit.ln()));
        let information = design.map(|value| value * value).row_mean_tr();
        let mut built = Self {
            level: (offsets.mean(), design.row_mean_tr()),
            flat: Atom::new(),
            base,
            means,
            growth: rotation.row(0).transpose() / sds[0],
            axes: scaling * rotation,
            offsets: offsets.data.into(),
            design,
            information,
        };
        built.flat = built.constant_size(unit);
        Ok(built)
    }

    /// The size of each row's own atom, in units.
    pub fn by_row(&self, partition: &Partition) -> Vec<f64> {
        let mut sizes = self.offsets.clone();
        for index in 0..self.design.ncols() {
            let own: Vec<f64> = partition.atoms.iter().map(|atom| atom[index]).collect();
            for ((size, x), &label) in sizes.iter_mut().zip(column(&self.design, index)).zip(&partition.labels) {
                *size += x * own[label as usize];
            }
        }
        exponentiate(&mut sizes);
        sizes
    }

    /// The constant and slopes that are stored.
    pub fn coefficients(&self, parameters: &[f64]) -> Atom {
        (&self.axes * DVectorView::from_slice(parameters, parameters.len()) + &self.means).data.into()
    }

    pub fn constant_size(&self, size: f64) -> Atom {
        self.parameters(
            &(0..self.means.len()).map(|index| if index == 0 { size.ln() } else { 0.0 }).collect::<Vec<_>>(),
        )
    }

    pub fn parameters(&self, coefficients: &[f64]) -> Atom {
        let gaps = DVector::from_column_slice(coefficients) - &self.means;
        self.axes.clone().lu().solve(&gaps).expect("the sds are positive").data.into()
    }
}

pub struct Size {
    pub parameters: Atom,
    /// In units. Empty for a constant size.
    pub column: Vec<f32>,
    /// The root mean square over the rows, in units.
    pub typical: f64,
    /// The least squares fit to `column`.
    pub fit: DVector<f64>,
}

impl Size {
    /// In units.
    pub fn at(&self, row: usize) -> f64 {
        self.column.get(row).map_or(self.typical, |&size| size.into())
    }
}

impl Problem<'_> {
    pub fn size(&self, parameters: Atom) -> Arc<Size> {
        let Some(log_linear) = &self.log_linear else {
            return Arc::new(Size {
                typical: parameters[0].exp() / self.unit,
                parameters,
                column: Vec::new(),
                fit: DVector::zeros(0),
            });
        };
        let (mut sizes, rows) = (log_linear.offsets.clone(), self.data.rows() as f64);
        add_product(&mut sizes, 1.0, &log_linear.design, &parameters);
        exponentiate(&mut sizes);
        let mut column = vec![0.0; padded(sizes.len())];
        vectorised!(column.iter_mut().zip(&sizes).for_each(|(single, &size)| *single = size as f32));
        let (typical, fit) = ((dot(&sizes, &sizes) / rows).sqrt(), weighted_sum(&self.data.standard.x, &sizes) / rows);
        Arc::new(Size { parameters, column, typical, fit })
    }

    pub fn draw_size(&self, tau: f64, rng: &mut Rng) -> Atom {
        match &self.log_linear {
            Some(log_linear) => normals(log_linear.growth.len(), rng).data.into(),
            None => vec![draw_log_half_normal(tau, rng)],
        }
    }

    /// The base measure's log density of the parameters.
    pub fn log_base(&self, tau: f64, size: &Size) -> f64 {
        if self.log_linear.is_some() {
            return size.parameters.iter().map(|value| -0.5 * (value * value + TAU.ln())).sum();
        }
        size.parameters[0] + 0.5 * ((FRAC_2_PI / tau).ln() - (size.typical * self.unit).powi(2) / tau)
    }

    /// The change in that density if the size grew by e to the power `step`.
    pub fn log_base_grown(&self, tau: f64, atom: &[f64], step: f64) -> f64 {
        match &self.log_linear {
            Some(own) => {
                -step * own.growth.iter().zip(atom).map(|(rise, value)| rise * (value + 0.5 * step * rise)).sum::<f64>()
            }
            None => step - 0.5 * (2.0 * atom[0]).exp() * (2.0 * step).exp_m1() / tau,
        }
    }

    /// The mean and variance of each parameter.
    fn laws_near(&self, Near { level, spread }: Near) -> Vec<(f64, f64)> {
        let Some(own) = &self.log_linear else { return vec![((level * self.unit).ln(), spread * spread)] };
        let (strength, log_level) = (own.flat.len() as f64 / (spread * spread), level.ln());
        let law = |((flat, rise), information): ((&f64, &f64), &f64)| {
            let variance = 1.0 / (1.0 + strength * information);
            ((flat + log_level * rise) * (1.0 - variance), variance)
        };
        own.flat.iter().zip(&own.growth).zip(&own.information).map(law).collect()
    }

    pub fn draw_near(&self, near: Near, rng: &mut Rng) -> Arc<Size> {
        self.size(self.laws_near(near).iter().map(|(mean, variance)| mean + variance.sqrt() * normal(rng)).collect())
    }

    pub fn log_near(&self, near: Near, size: &Size) -> f64 {
        let laws = self.laws_near(near).into_iter().zip(&size.parameters);
        laws.map(|((mean, variance), &value)| log_normal_density(value, mean, variance)).sum()
    }

    /// Half the time from the base measure, and else of a size that the data could use.
    pub fn newborn(&self, tau: f64, rng: &mut Rng) -> Arc<Size> {
        if rng.random() { self.size(self.draw_size(tau, rng)) } else { self.draw_near(NEWBORN, rng) }
    }

    pub fn log_newborn(&self, tau: f64, size: &Size) -> f64 {
        log_add(self.log_near(NEWBORN, size), self.log_base(tau, size)) - 2f64.ln()
    }

    /// A symmetric move that changes the log size by about `step` along each axis.
    pub fn nudged(&self, size: &Size, step: f64, rng: &mut Rng) -> Arc<Size> {
        let Some(log_linear) = &self.log_linear else {
            return self.size(vec![size.parameters[0] + step * normal(rng)]);
        };
        let strength = size.parameters.len() as f64 / (step * step);
        let moved = size.parameters.iter().zip(&log_linear.information);
        self.size(
            moved.map(|(value, information)| value + normal(rng) / (1.0 + strength * information).sqrt()).collect(),
        )
    }

    /// The geometric mean of a size over the rows, in units.
    pub fn level(&self, size: &Size) -> f64 {
        self.log_linear
            .as_ref()
            .map_or(size.typical, |own| (own.level.0 + dot(own.level.1.as_slice(), &size.parameters)).exp())
    }

    /// `lift + sign * size`, to first order in the covariates, with the log Jacobian. Nothing if it would not be positive.
    pub fn lifted(&self, size: &Size, sign: f64, lift: f64) -> Option<(Arc<Size>, f64)> {
        let (mut parameters, level) = (size.parameters.clone(), self.level(size));
        let growth = Some((sign + lift / level).ln()).filter(|growth| growth.is_finite())?;
        match &self.log_linear {
            None => parameters[0] += growth,
            Some(own) => {
                let (log_level, shrink) = (level.ln(), sign / growth.exp());
                for ((value, flat), rise) in parameters.iter_mut().zip(&own.flat).zip(&own.growth) {
                    *value = flat + (log_level + growth) * rise + (*value - flat - log_level * rise) * shrink;
                }
            }
        }
        Some((self.size(parameters), -growth * size.parameters.len() as f64))
    }

    /// Multiplies an atom's size by e to the power `step`.
    pub fn grow(&self, atom: &mut [f64], step: f64) {
        let growth = self.log_linear.as_ref().map_or(&[1.0][..], |log_linear| log_linear.growth.as_slice());
        atom.iter_mut().zip(growth).for_each(|(value, growth)| *value += step * growth);
    }

    pub fn grown(&self, size: &Size, step: f64) -> Arc<Size> {
        let (mut parameters, factor) = (size.parameters.clone(), step.exp());
        self.grow(&mut parameters, step);
        let column = size.column.iter().map(|own| own * factor as f32).collect();
        Arc::new(Size { parameters, column, typical: size.typical * factor, fit: &size.fit * factor })
    }
}

/// Takes log sizes to sizes.
pub fn exponentiate(sizes: &mut [f64]) {
    vectorised!(sizes.iter_mut().for_each(|size| *size = exp(size.clamp(-LOG_RANGE, LOG_RANGE))));
}

pub fn draw_log_half_normal(variance: f64, rng: &mut Rng) -> f64 {
    (variance.sqrt() * normal(rng).abs()).max(1e-300).ln()
}
