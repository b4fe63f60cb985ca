//! Quantiles, densities and probabilities at new rows, with bands, from stored draws alone.

use nalgebra::{DMatrix, DVectorView};
use serde::Deserialize;
use stickbreak_input::BadInput;
use stickbreak_numerics::elementary::exp;
use stickbreak_numerics::seeds::Key;
use stickbreak_numerics::statistics::{mean, quantile_pair, variance};
use stickbreak_numerics::vector::dot;
use stickbreak_numerics::vectorised;
use stickbreak_samplers::{Bayesian, Draws, Estimand, PredictiveLaw};
use stickbreak_tables::data::Data;
use stickbreak_tables::{Column, Table};

use super::grid::{MOST_ROWS, evenly};
use super::{StoredFit, StoredLevel};
use crate::sampling::Context;
use crate::{Error, Watcher};

/// Enough for the ends of a band. It is the same for any number of rows, so a row's answer never depends on its company.
const MOST_DRAWS: usize = 4000;
const ROWS_PER_TASK: usize = 32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Target {
    #[default]
    Quantile,
    Density,
    Cdf,
    Survival,
}

/// What to predict.
#[derive(Clone, Default)]
pub struct Prediction {
    pub target: Target,
    /// Quantile levels, or values of the response on the formula's scale. By default the fitted level, or a grid.
    pub points: Vec<f64>,
    /// Draw from the prior instead.
    pub from_prior: bool,
    /// For a response log(column): take and give values in the column's own units.
    pub original_scale: bool,
    /// Use at most this many of the draws.
    pub draws: Option<usize>,
    /// Give a row for every draw instead of their summary.
    pub each_draw: bool,
}

/// A law, and the number of its draws.
type CountedLaw = (Box<dyn PredictiveLaw>, usize);

/// Mean, sd, lower, upper, raw lower, raw upper.
type Band = [f64; 6];

impl StoredFit {
    /// A row for each fitted level, new row and point, in that order.
    pub fn predict(&self, at: &Data, prediction: &Prediction, watcher: &dyn Watcher) -> Result<Table, Error> {
        let design = self.design(at)?;
        let mut table: Option<Table> = None;
        for level in &self.levels {
            let part = self.predict_level(level, at, &design, prediction, Context { parallel: true, watcher })?;
            match &mut table {
                Some(table) => table.append(&part)?,
                None => table = Some(part),
            }
        }
        Ok(table.unwrap_or_default())
    }

    /// A column for each new row. Without covariates there is one row to predict at.
    fn design(&self, at: &Data) -> Result<DMatrix<f64>, BadInput> {
        let rows = if at.table.columns.is_empty() { 1 } else { at.table.rows() };
        Ok(DMatrix::from_vec(rows, self.dataset.regression.width(), self.dataset.encoding.design(at, rows)?)
            .transpose())
    }

    /// The line to quote, at these rows.
    pub fn fitted_values(&self, level: &StoredLevel, at: &Data) -> Result<Vec<f64>, BadInput> {
        Ok(self.design(at)?.tr_mul(&DVectorView::from_slice(&level.coefficients, level.coefficients.len())).data.into())
    }

    /// The predictive density of the error alone: each draw's density, taken about that draw's own quantile.
    pub fn error_density(
        &self,
        level: &StoredLevel,
        from_prior: bool,
        errors: &[f64],
    ) -> Result<Option<Vec<(f64, f64)>>, BadInput> {
        let Some((bayesian, draws)) =
            self.draws(level, &Prediction { from_prior, draws: Some(400), ..Prediction::default() })?
        else {
            return Ok(None);
        };
        let (design, mut curve) =
            (&self.dataset.regression.design, errors.iter().map(|&error| (error, 0.0)).collect::<Vec<_>>());
        for index in 0..draws.count() {
            let (law, x) = (
                (bayesian.law)(level.quantile, &draws.only(index)),
                design.row(index * design.nrows() / draws.count()).transpose(),
            );
            let (mut centre, mut density) = ([0.0], [0.0]);
            law.quantile(x.as_slice(), level.quantile, &mut centre);
            for (error, mean) in &mut curve {
                law.log_density(x.as_slice(), centre[0] + *error, &mut density);
                *mean += density[0].exp() / draws.count() as f64;
            }
        }
        Ok(Some(curve))
    }

    /// The range of the response, with a margin.
    pub fn response_grid(&self, points: usize) -> Vec<f64> {
        let response = &self.dataset.regression.response;
        let (low, high) = response.iter().fold((f64::MAX, f64::MIN), |(low, high), &y| (low.min(y), high.max(y)));
        evenly(low - 0.1 * (high - low), high + 0.1 * (high - low), points).collect()
    }

    /// The law at the draws that `prediction` asks for, and their number. Nothing for a model without draws.
    pub fn law(&self, level: &StoredLevel, prediction: &Prediction) -> Result<Option<CountedLaw>, BadInput> {
        Ok(self
            .draws(level, prediction)?
            .map(|(bayesian, draws)| ((bayesian.law)(level.quantile, &draws), draws.count())))
    }

    fn draws(&self, level: &StoredLevel, prediction: &Prediction) -> Result<Option<(Bayesian, Draws)>, BadInput> {
        let (Some(bayesian), Some(draws)) = (self.config.method.model.bayesian(), &level.draws) else {
            return Ok(None);
        };
        let mut draws = draws.thinned(prediction.draws.unwrap_or(MOST_DRAWS).max(1));
        if prediction.from_prior {
            let posterior = (bayesian.posterior)(&self.dataset.regression, level.quantile, &level.prior)?;
            let (count, mut rng) = (draws.count(), Key::new(self.config.seed).with("prior").stream(0));
            draws = Draws::new(draws.width());
            (0..count).for_each(|_| posterior.draw_prior(&mut rng, &mut draws));
        }
        Ok(Some((bayesian, draws)))
    }

    /// `design` has a column for each new row.
    fn predict_level(
        &self,
        level: &StoredLevel,
        at: &Data,
        design: &DMatrix<f64>,
        prediction: &Prediction,
        context: Context,
    ) -> Result<Table, Error> {
        let (target, model) = (prediction.target, self.config.method.model);
        let points = match target {
            _ if !prediction.points.is_empty() => prediction.points.clone(),
            Target::Quantile => vec![level.quantile],
            _ if prediction.original_scale => self.response_grid(101).into_iter().map(f64::exp).collect(),
            _ => self.response_grid(101),
        };
        let response = &self.dataset.response;
        if prediction.original_scale && response.label.replace('`', "") != format!("log({})", response.columns()[0]) {
            return Err(BadInput::new(format!(
                "the original scale is for a response such as log(days), not {}",
                response.label
            ))
            .into());
        }
        let undo = |value: f64| if prediction.original_scale { value.exp() } else { value };
        let is_quoted = |point: f64| {
            target == Target::Quantile && point == level.quantile && !prediction.from_prior && !prediction.each_draw
        };
        let law = self.law(level, prediction)?;
        if law.is_none() && !points.iter().all(|&point| is_quoted(point)) {
            return Err(BadInput::new(format!(
                "`{}` has no posterior, and predicts only the line that it fitted",
                model.name
            ))
            .help("fit a Bayesian model, such as `ald`")
            .into());
        }
        let count = law.as_ref().map_or(0, |(_, count)| *count);
        let per_row = points.len() * if prediction.each_draw { count } else { 1 };
        if design.ncols().saturating_mul(per_row * self.levels.len()) > MOST_ROWS {
            return Err(BadInput::new(format!("the result would be over the limit of {MOST_ROWS} rows"))
                .help("predict at fewer rows or points")
                .into());
        }

        context.watcher.begin("predicting", design.ncols());
        let tasks = design.as_slice().chunks(ROWS_PER_TASK * design.nrows()).collect();
        let parts = context.map(tasks, |rows: &[f64]| {
            context.watcher.check()?;
            let (mut values, mut found) = (vec![0.0; count], Vec::new());
            for (x, &point) in rows.chunks(design.nrows()).flat_map(|x| points.iter().map(move |point| (x, point))) {
                match &law {
                    Some((law, _)) if x.iter().all(|value| value.is_finite()) => {
                        evaluate(&**law, prediction, x, point, &mut values)
                    }
                    _ => values.fill(f64::NAN),
                }
                if prediction.each_draw {
                    found.extend_from_slice(&values);
                } else {
                    let band = summarise(&mut values, self.config.method.level);
                    found.extend(
                        level
                            .band
                            .as_ref()
                            .filter(|_| is_quoted(point))
                            .map_or(band, |matrix| quoted(level, matrix, x, band, undo)),
                    );
                }
            }
            context.watcher.advance(rows.len() / design.nrows());
            Ok(found)
        });
        let found = parts.into_iter().collect::<Result<Vec<_>, Error>>()?.concat();

        let every = 0..design.ncols() * per_row;
        let point_of = |row: usize| points[row % per_row / (per_row / points.len())];
        let mut table = Table::default();
        if self.levels.len() > 1 && (target != Target::Quantile || !prediction.points.is_empty()) {
            table = table.with_numbers("fitted_quantile", every.clone().map(|_| level.quantile));
        }
        table = match target {
            Target::Quantile => table.with_numbers(
                "quantile",
                every.clone().map(|row| (model.estimand == Estimand::Quantile).then(|| point_of(row))),
            ),
            _ => table.with_numbers("y", every.clone().map(point_of)),
        };
        if prediction.each_draw {
            table = table.with_counts("draw", every.clone().map(|row| row % count + 1)).with_numbers("value", found);
        } else {
            for (index, name) in ["mean", "sd", "lower", "upper", "raw_lower", "raw_upper"].into_iter().enumerate() {
                table = table.with_numbers(name, found.as_chunks::<6>().0.iter().map(|band| band[index]));
            }
            let own = self.summary.texts("interval")?.get(0).unwrap_or_default();
            let raw = if prediction.from_prior { "prior" } else { "posterior" };
            table =
                table.with_texts("interval", every.clone().map(|row| if is_quoted(point_of(row)) { own } else { raw }));
        }
        Ok(with_covariates(at, &every.map(|row| row / per_row).collect::<Vec<_>>(), table))
    }
}

/// Puts the covariates first. One that has a result's name gets a suffix.
fn with_covariates(at: &Data, rows: &[usize], results: Table) -> Table {
    let name = |name: &String| if results.column(name).is_ok() { format!("{name}_covariate") } else { name.clone() };
    let covariates: Vec<(String, Column)> =
        at.table.columns.iter().map(|(own, column)| (name(own), column.take(rows))).collect();
    Table { columns: covariates.into_iter().chain(results.columns).collect() }
}

fn evaluate(law: &dyn PredictiveLaw, prediction: &Prediction, x: &[f64], point: f64, out: &mut [f64]) {
    let y = if prediction.original_scale { point.max(f64::MIN_POSITIVE).ln() } else { point };
    match prediction.target {
        Target::Quantile if !prediction.original_scale => return law.quantile(x, point, out),
        Target::Quantile => law.quantile(x, point, out),
        Target::Density => law.log_density(x, y, out),
        Target::Cdf => law.log_probability(x, f64::NEG_INFINITY, y, out),
        Target::Survival => law.log_probability(x, y, f64::INFINITY, out),
    }
    let log_slope = match prediction.target {
        Target::Density if prediction.original_scale => {
            if point > 0.0 {
                -y
            } else {
                f64::NEG_INFINITY
            }
        }
        _ => 0.0,
    };
    vectorised!(for value in out.iter_mut() {
        *value = if *value + log_slope < -700.0 { 0.0 } else { exp(*value + log_slope) };
    });
}

fn summarise(values: &mut [f64], mass: f64) -> Band {
    if values.first().is_none_or(|value| value.is_nan()) {
        return [f64::NAN; 6];
    }
    let (mean, sd) = (mean(values), variance(values).sqrt());
    let (lower, upper) = quantile_pair(values, 0.5 - 0.5 * mass, mean, sd);
    [mean, sd, lower, upper, lower, upper]
}

/// The line and band to quote, in place of the posterior's.
fn quoted(level: &StoredLevel, matrix: &DMatrix<f64>, x: &[f64], raw: Band, undo: impl Fn(f64) -> f64) -> Band {
    let (centre, reach) = (dot(x, &level.coefficients), matrix.tr_mul(&DVectorView::from_slice(x, x.len())).norm());
    let reach = if reach.is_nan() { f64::INFINITY } else { reach };
    [undo(centre), raw[1], undo(centre - reach), undo(centre + reach), raw[4], raw[5]]
}
