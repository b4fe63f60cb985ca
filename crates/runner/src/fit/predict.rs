//! Quantiles, densities and probabilities at new rows, with bands, from stored draws alone.

use nalgebra::{DMatrix, DVectorView};
use stickbreak_input::BadInput;
use stickbreak_numerics::seeds::Key;
use stickbreak_samplers::{Bayesian, Covariates, Draws, Estimand, PredictiveLaw};
use stickbreak_tables::data::Data;
use stickbreak_tables::{Column, Table};

use super::grid::{MOST_ROWS, evenly};
use super::target::{Band, Prediction, Target, evaluate, line_and_reach, summarise_values};
use super::{StoredFit, StoredLevel};
use crate::sampling::Context;
use crate::{Error, Unwatched, Watcher};

/// Enough for the ends of a band. It is the same for any number of rows, so a row's answer never depends on its company.
const MOST_DRAWS: usize = 4000;
const ROWS_PER_TASK: usize = 8;

/// A law, and the number of its draws.
type CountedLaw = (Box<dyn PredictiveLaw>, usize);

impl StoredFit {
    /// A row for each fitted level, new row and point, in that order.
    pub fn predict(&self, at: &Data, prediction: &Prediction, watcher: &dyn Watcher) -> Result<Table, Error> {
        let mut table: Option<Table> = None;
        for level in &self.levels {
            let part = self.predict_level(level, at, prediction, watcher)?;
            match &mut table {
                Some(table) => table.append(&part)?,
                None => table = Some(part),
            }
        }
        Ok(table.unwrap_or_default())
    }

    /// The fitted curve at these rows: the line to quote, or else the mean over a few draws.
    pub fn fitted_values(&self, level: &StoredLevel, quantile: f64, at: &Data) -> Result<Vec<f64>, Error> {
        if !self.config.method.model.fits_lines() {
            let prediction = Prediction { points: vec![quantile], draws: Some(50), ..Prediction::default() };
            return Ok(self.predict_level(level, at, &prediction, &Unwatched)?.numbers("mean")?.to_vec());
        }
        let coefficients = DVectorView::from_slice(&level.coefficients, level.coefficients.len());
        Ok(self.dataset.rows_at(at)?.rows(0, coefficients.len()).tr_mul(&coefficients).data.into())
    }

    /// Each fitted quantile level, with the posterior that serves it.
    pub fn curves(&self) -> Vec<(&StoredLevel, f64)> {
        self.levels.iter().flat_map(|level| level.quantiles.iter().map(move |&quantile| (level, quantile))).collect()
    }

    /// True where a missing covariate is integrated out.
    pub fn is_joint(&self) -> bool {
        self.config.method.model.covariates == Covariates::Joint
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
        let (data, mut curve) =
            (&self.dataset.regression, errors.iter().map(|&error| (error, 0.0)).collect::<Vec<_>>());
        for index in 0..draws.count() {
            let (law, x) = (
                (bayesian.law)(data, level.quantile, &draws.only(index)),
                data.row(index * data.rows() / draws.count()),
            );
            let law = law.given(&x).unwrap_or(law);
            let (mut centre, mut density) = ([0.0], [0.0]);
            law.quantile(&x, level.quantile, &mut centre);
            for (error, mean) in &mut curve {
                law.log_density(&x, centre[0] + *error, &mut density);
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
            .map(|(bayesian, draws)| ((bayesian.law)(&self.dataset.regression, level.quantile, &draws), draws.count())))
    }

    fn draws(&self, level: &StoredLevel, prediction: &Prediction) -> Result<Option<(Bayesian, Draws)>, BadInput> {
        let (Some(bayesian), Some(draws)) = (self.config.method.model.bayesian(), &level.draws) else {
            return Ok(None);
        };
        let mut draws = draws.affordable(prediction.draws.unwrap_or(MOST_DRAWS).max(1));
        if prediction.from_prior {
            let posterior = (bayesian.posterior)(&self.dataset.regression, &level.quantiles, &level.prior)?;
            let (count, mut rng) = (draws.count(), Key::new(self.config.seed).with("prior").stream(0));
            draws = Draws::new(draws.width());
            (0..count).for_each(|_| posterior.draw_prior(&mut rng, &mut draws));
        }
        Ok(Some((bayesian, draws)))
    }

    /// The same for one posterior.
    pub fn predict_level(
        &self,
        level: &StoredLevel,
        at: &Data,
        prediction: &Prediction,
        watcher: &dyn Watcher,
    ) -> Result<Table, Error> {
        let (target, model) = (prediction.target, self.config.method.model);
        let (design, context) = (self.dataset.rows_at(at)?, Context { parallel: true, watcher });
        let (mass, takes_gaps) =
            (prediction.mass.unwrap_or(self.config.method.level), self.is_joint() || target == Target::Component);
        let points = match target {
            _ if !prediction.points.is_empty() => prediction.points.clone(),
            Target::Quantile => level.quantiles.clone(),
            _ if !target.needs_response() => vec![f64::NAN],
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
        if prediction.original_scale && !target.needs_response() && target != Target::Quantile {
            return Err(BadInput::new("the original scale is for quantiles, densities and probabilities").into());
        }
        if level.band.is_some() && target == Target::Quantile && mass != self.config.method.level {
            return Err(BadInput::new(format!("`{}` has its bands at the level that it was fitted with", model.name))
                .help("fit again with --level")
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
        let is_offered = |(law, _): &CountedLaw| {
            evaluate(&**law, prediction, &self.dataset.regression.row(0), points[0], &mut vec![0.0; count])
        };
        if !matches!(target, Target::Quantile | Target::Density | Target::Cdf | Target::Survival)
            && !law.as_ref().is_some_and(is_offered)
        {
            return Err(BadInput::new(format!("`{}` cannot predict that", model.name))
                .help("the normal mixtures give a mean, `joint-mixture` the covariates' density, and `additive-gp` components")
                .into());
        }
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
            for x in rows.chunks(design.nrows()) {
                let law = law
                    .as_ref()
                    .map(|(law, _)| &**law)
                    .filter(|_| takes_gaps || x.iter().all(|value| value.is_finite()));
                let given = law.filter(|_| points.len() > 1).and_then(|law| law.given(x));
                for &point in &points {
                    if !given.as_deref().or(law).is_some_and(|law| evaluate(law, prediction, x, point, &mut values)) {
                        values.fill(f64::NAN);
                    }
                    if prediction.each_draw {
                        found.extend_from_slice(&values);
                    } else {
                        let band = summarise_values(&mut values, mass);
                        found.extend(
                            level
                                .band
                                .as_ref()
                                .filter(|_| is_quoted(point))
                                .map_or(band, |matrix| quoted(level, matrix, x, band, undo)),
                        );
                    }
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
                every.clone().map(|row| (model.estimand != Estimand::Mean).then(|| point_of(row))),
            ),
            _ if target.needs_response() => table.with_numbers("y", every.clone().map(point_of)),
            _ => table,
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

/// The line and band to quote, in place of the posterior's.
fn quoted(level: &StoredLevel, matrix: &DMatrix<f64>, x: &[f64], raw: Band, undo: impl Fn(f64) -> f64) -> Band {
    let (centre, reach) = line_and_reach(&level.coefficients, matrix, x);
    [undo(centre), raw[1], undo(centre - reach), undo(centre + reach), raw[4], raw[5]]
}
