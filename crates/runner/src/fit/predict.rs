//! Quantiles, densities and probabilities at new rows, with bands, from stored draws alone.

use nalgebra::DVectorView;
use stickbreak_input::BadInput;
use stickbreak_numerics::seeds::Key;
use stickbreak_numerics::statistics::{evenly, range};
use stickbreak_samplers::{Bayesian, Covariates, Draws, PredictiveLaw};
use stickbreak_tables::Table;
use stickbreak_tables::data::Data;

use super::grid::MOST_ROWS;
use super::query::Query;
use super::target::Prediction;
use super::{StoredFit, StoredLevel};
use crate::sampling::Context;
use crate::{Error, Unwatched, Watcher};

/// Enough for the ends of a band. It is the same for any number of rows, so a row's answer never depends on its company.
const MOST_DRAWS: usize = 4000;
const ROWS_PER_TASK: usize = 8;

/// A law, and the number of its draws.
pub(super) type CountedLaw = (Box<dyn PredictiveLaw>, usize);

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
        let (low, high) = range(self.dataset.regression.response.iter().copied());
        evenly((low - 0.1 * (high - low), high + 0.1 * (high - low)), points)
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

    /// As [`Self::predict`], for one posterior.
    pub fn predict_level(
        &self,
        level: &StoredLevel,
        at: &Data,
        prediction: &Prediction,
        watcher: &dyn Watcher,
    ) -> Result<Table, Error> {
        let design = self.dataset.rows_at(at)?;
        let query = Query::new(self, level, prediction)?;
        if design.ncols().saturating_mul(query.per_row() * self.levels.len()) > MOST_ROWS {
            return Err(BadInput::new(format!("the result would be over the limit of {MOST_ROWS} rows"))
                .help("predict at fewer rows or points")
                .into());
        }
        watcher.begin("predicting", design.ncols());
        let tasks = design.as_slice().chunks(ROWS_PER_TASK * design.nrows()).collect();
        let parts = Context { parallel: true, watcher }.map(tasks, |rows: &[f64]| {
            watcher.check()?;
            let mut found = Vec::new();
            rows.chunks(design.nrows()).for_each(|x| query.answer(x, &mut found));
            watcher.advance(rows.len() / design.nrows());
            Ok(found)
        });
        Ok(query.table(at, design.ncols(), parts.into_iter().collect::<Result<Vec<_>, Error>>()?.concat())?)
    }
}
