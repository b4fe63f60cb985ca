//! A prediction that one posterior can make: its values at a row, and their table.

use std::io;

use stickbreak_input::BadInput;
use stickbreak_samplers::Estimand;
use stickbreak_tables::data::Data;
use stickbreak_tables::{Column, Table};

use super::predict::CountedLaw;
use super::target::{Band, Prediction, Target, evaluate, line_and_reach, summarise_values};
use super::{StoredFit, StoredLevel};

pub(super) struct Query<'a> {
    fit: &'a StoredFit,
    level: &'a StoredLevel,
    prediction: &'a Prediction,
    points: Vec<f64>,
    mass: f64,
    law: Option<CountedLaw>,
}

impl<'a> Query<'a> {
    pub fn new(fit: &'a StoredFit, level: &'a StoredLevel, prediction: &'a Prediction) -> Result<Self, BadInput> {
        let points = match prediction.target {
            _ if !prediction.points.is_empty() => prediction.points.clone(),
            Target::Quantile => level.quantiles.clone(),
            target if !target.needs_response() => vec![f64::NAN],
            _ if prediction.original_scale => fit.response_grid(101).into_iter().map(f64::exp).collect(),
            _ => fit.response_grid(101),
        };
        let (mass, law) = (prediction.mass.unwrap_or(fit.config.method.level), fit.law(level, prediction)?);
        let query = Self { fit, level, prediction, points, mass, law };
        query.check().map(|()| query)
    }

    fn check(&self) -> Result<(), BadInput> {
        let Self { fit, prediction, points, law, .. } = self;
        let (target, model, response) = (prediction.target, fit.config.method.model.name, &fit.dataset.response);
        if prediction.original_scale && response.label.replace('`', "") != format!("log({})", response.columns()[0]) {
            let label = &response.label;
            return Err(BadInput::new(format!("the original scale is for a response such as log(days), not {label}")));
        }
        if prediction.original_scale && !target.needs_response() && target != Target::Quantile {
            return Err(BadInput::new("the original scale is for quantiles, densities and probabilities"));
        }
        if self.level.band.is_some() && target == Target::Quantile && self.mass != fit.config.method.level {
            return Err(BadInput::new(format!("`{model}` has its bands at the level that it was fitted with"))
                .help("fit again with --level"));
        }
        if law.is_none() && !points.iter().all(|&point| self.is_quoted(point)) {
            return Err(BadInput::new(format!(
                "`{model}` has no posterior, and predicts only the line that it fitted"
            ))
            .help("fit a Bayesian model, such as `ald`"));
        }
        let is_offered = |(law, count): &CountedLaw| {
            evaluate(&**law, prediction, &fit.dataset.regression.row(0), points[0], &mut vec![0.0; *count])
        };
        if !matches!(target, Target::Quantile | Target::Density | Target::Cdf | Target::Survival)
            && !law.as_ref().is_some_and(is_offered)
        {
            return Err(BadInput::new(format!("`{model}` cannot predict that")).help(
                "the normal mixtures give a mean, `joint-mixture` the covariates' density, and `additive-gp` components",
            ));
        }
        Ok(())
    }

    /// True for the fitted quantile itself, whose line and band are the ones to quote.
    fn is_quoted(&self, point: f64) -> bool {
        let Prediction { target, from_prior, each_draw, .. } = *self.prediction;
        target == Target::Quantile && point == self.level.quantile && !from_prior && !each_draw
    }

    fn draws(&self) -> usize {
        self.law.as_ref().map_or(0, |(_, count)| *count)
    }

    /// The rows of the result for each new row.
    pub fn per_row(&self) -> usize {
        self.points.len() * if self.prediction.each_draw { self.draws() } else { 1 }
    }

    /// Appends, for each point, every draw's value or else their [`Band`].
    pub fn answer(&self, x: &[f64], found: &mut Vec<f64>) {
        let (prediction, mut values) = (self.prediction, vec![0.0; self.draws()]);
        let takes_gaps = self.fit.is_joint() || prediction.target == Target::Component;
        let law = self.law.as_ref().map(|(law, _)| &**law).filter(|_| takes_gaps || x.iter().all(|x| x.is_finite()));
        let given = law.filter(|_| self.points.len() > 1).and_then(|law| law.given(x));
        for &point in &self.points {
            if !given.as_deref().or(law).is_some_and(|law| evaluate(law, prediction, x, point, &mut values)) {
                values.fill(f64::NAN);
            }
            if prediction.each_draw {
                found.extend_from_slice(&values);
            } else {
                found.extend(self.band(x, point, &mut values));
            }
        }
    }

    fn band(&self, x: &[f64], point: f64, values: &mut [f64]) -> Band {
        let raw = summarise_values(values, self.mass);
        let Some(matrix) = self.level.band.as_ref().filter(|_| self.is_quoted(point)) else { return raw };
        let (centre, reach) = line_and_reach(&self.level.coefficients, matrix, x);
        let undo = |value: f64| if self.prediction.original_scale { value.exp() } else { value };
        [undo(centre), raw[1], undo(centre - reach), undo(centre + reach), raw[4], raw[5]]
    }

    /// From the answers at all `rows` rows of `at`.
    pub fn table(&self, at: &Data, rows: usize, found: Vec<f64>) -> io::Result<Table> {
        let (Self { fit, level, prediction, points, .. }, per_row) = (self, self.per_row());
        let (target, every) = (prediction.target, 0..rows * per_row);
        let each_point = every.clone().map(|row| points[row % per_row / (per_row / points.len())]);
        let mut table = Table::default();
        if fit.levels.len() > 1 && (target != Target::Quantile || !prediction.points.is_empty()) {
            table = table.with_numbers("fitted_quantile", every.clone().map(|_| level.quantile));
        }
        let has_levels = fit.config.method.model.estimand != Estimand::Mean;
        table = match target {
            Target::Quantile => table.with_numbers("quantile", each_point.clone().map(|p| has_levels.then_some(p))),
            _ if target.needs_response() => table.with_numbers("y", each_point.clone()),
            _ => table,
        };
        if prediction.each_draw {
            let draws = every.clone().map(|row| row % self.draws() + 1);
            table = table.with_counts("draw", draws).with_numbers("value", found);
        } else {
            for (index, name) in ["mean", "sd", "lower", "upper", "raw_lower", "raw_upper"].into_iter().enumerate() {
                table = table.with_numbers(name, found.as_chunks::<6>().0.iter().map(|band| band[index]));
            }
            let own = fit.summary.texts("interval")?.get(0).unwrap_or_default();
            let raw = if prediction.from_prior { "prior" } else { "posterior" };
            table = table.with_texts("interval", each_point.map(|point| if self.is_quoted(point) { own } else { raw }));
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
