//! The data as the chain needs them: which values are unknown, which are rounded, and where convergence is judged.

use nalgebra::DMatrix;
use serde_json::Value;
use stickbreak_input::BadInput;
use stickbreak_numerics::linear::column;
use stickbreak_numerics::statistics::{mean, variance};

use super::law::Given;
use super::layout::Layout;
use super::prior::Prior;
use crate::Regression;
use crate::ties::rounding_step;

/// Numeric covariates. An atom grows as their square.
const MOST_COVARIATES: usize = 40;
/// No cluster is narrower than this share of a variable's sd, even where the data lie exactly on a line.
const NARROWEST: f64 = 1e-5;
const MOST_WATCHED_LEVELS: usize = 3;

/// A value that the chain imputes.
pub struct Unknown {
    pub row: usize,
    pub variable: usize,
    pub lower: f64,
    pub upper: f64,
}

pub struct Problem<'a> {
    pub data: &'a Regression,
    pub layout: Layout,
    pub prior: Prior,
    /// The numeric variables, with a first guess at the unknown ones.
    pub values: DMatrix<f64>,
    pub levels: Vec<Vec<Option<usize>>>,
    pub unknown: Vec<Unknown>,
    pub rounding: Vec<f64>,
    /// The names of the variables that are taken as rounded.
    pub rounded: Vec<String>,
    /// The rows at the first covariate's quartiles, and the quantile levels, at which convergence is judged.
    pub watched: (Vec<(Given, f64)>, Vec<f64>),
}

impl<'a> Problem<'a> {
    pub fn new(data: &'a Regression, quantiles: &[f64], prior: &Value) -> Result<Self, BadInput> {
        let (layout, rows) = (Layout::new(data), data.rows());
        if layout.numeric.len() > MOST_COVARIATES {
            return Err(BadInput::new(format!(
                "{} numeric covariates are over the limit of {MOST_COVARIATES}",
                layout.numeric.len()
            ))
            .help("drop some, or use `additive-gp`"));
        }
        let named = layout.numeric.iter().map(|&index| (data.names[index].as_str(), column(&data.design, index)));
        let (mut values, mut unknown, mut moments, mut steps) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (variable, (name, own)) in named.chain([("the response", &data.response[..])]).enumerate() {
            let known: Vec<f64> = own.iter().copied().filter(|value| !value.is_nan()).collect();
            let (centre, spread) = (mean(&known), variance(&known).sqrt());
            if spread == 0.0 {
                return Err(
                    BadInput::new(format!("`{name}` is constant in the rows used")).help("drop it from the formula")
                );
            }
            values.extend(own.iter().map(|&value| if value.is_nan() { centre } else { value }));
            let missing = (0..rows).filter(|&row| own[row].is_nan());
            unknown.extend(missing.map(|row| Unknown {
                row,
                variable,
                lower: f64::NEG_INFINITY,
                upper: f64::INFINITY,
            }));
            let is_exact = |row: &usize| {
                !own[*row].is_nan() && (variable < layout.numeric.len() || data.censoring(*row).is_none())
            };
            steps.push((name, rounding_step((0..rows).filter(is_exact).map(|row| own[row]).collect()), spread));
            moments.push((centre, spread));
        }
        let variable = layout.numeric.len();
        unknown.extend(data.censored.iter().map(|own| Unknown {
            row: own.row,
            variable,
            lower: own.lower,
            upper: own.upper,
        }));
        moments.rotate_right(1);
        let (centres, spreads): (Vec<f64>, Vec<f64>) = moments.into_iter().unzip();
        let (prior, values) =
            (Prior::new(prior, &centres, &spreads)?, DMatrix::from_vec(rows, layout.dimension(), values));

        // With a fixed scale no covariance can collapse, and the posterior is left as it is.
        let blur = |(_, step, spread): &(&str, Option<f64>, f64)| {
            (step.unwrap_or(0.0).powi(2) / 12.0).max((NARROWEST * spread).powi(2))
        };
        let rounding = steps.iter().map(|step| f64::from(prior.learns_scale()) * blur(step)).collect();
        let coarse = steps
            .iter()
            .filter(|(_, step, spread)| prior.learns_scale() && step.is_some_and(|step| step > 0.5 * spread));
        let levels: Vec<Vec<_>> =
            layout.factors.iter().map(|factor| (0..rows).map(|row| factor.level(&data.row(row))).collect()).collect();
        let mut order: Vec<usize> = (0..rows).collect();
        order.sort_by(|&a, &b| values[(a, 0)].total_cmp(&values[(b, 0)]));
        let at = |quartile: usize| {
            let row = order[(rows * quartile).div_ceil(4) - 1];
            let numbers = values.row(row).iter().take(variable).copied().collect();
            (Given { numbers, levels: levels.iter().filter_map(|own| own[row]).collect() }, values[(row, variable)])
        };
        let count = quantiles.len().min(MOST_WATCHED_LEVELS);
        let spaced = (0..count).map(|index| quantiles[index * (quantiles.len() - 1) / (count - 1).max(1)]);
        let (watched, rounded) =
            (((1..=3).map(at).collect(), spaced.collect()), coarse.map(|(name, ..)| (*name).to_owned()).collect());
        Ok(Self { data, layout, prior, values, levels, unknown, rounding, rounded, watched })
    }
}
