//! One method on one replicate. Whatever goes wrong, the result is rows.

use std::cell::OnceCell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use stickbreak_input::BadInput;
use stickbreak_samplers::{Covariates, Quote};

use super::calibration::ranks;
use super::functions::Functions;
use super::plan::{Contender, Engine, OwnTerms};
use super::source::{Replicate, Source};
use super::{CellLayout, FUNCTIONS, Plan};
use crate::estimation::estimate;
use crate::sampling::{Context, Cost};
use crate::{Error, LevelFit, Method};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Job {
    pub cell: usize,
    /// From 1.
    pub replicate: usize,
    pub method: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Status {
    Ok,
    Unconverged,
    Failed,
}

impl Status {
    pub const NAMES: [&str; 3] = ["ok", "unconverged", "failed"];

    pub fn from_name(name: Option<&str>) -> Self {
        match name {
            Some("ok") => Self::Ok,
            Some("unconverged") => Self::Unconverged,
            _ => Self::Failed,
        }
    }
}

/// One variable's results. NaN stands for a missing value.
#[derive(Clone, Copy, Debug)]
pub(super) struct Row {
    pub truth: f64,
    pub quote: Quote,
    /// The posterior's own mean and central interval.
    pub raw: [f64; 3],
    pub rhat: f64,
    pub ess_bulk: f64,
    pub rank: f64,
}

impl Row {
    pub const EMPTY: Self = {
        let none = f64::NAN;
        let quote = Quote { estimate: none, se: none, lower: none, upper: none };
        Self { truth: none, quote, raw: [none; 3], rhat: none, ess_bulk: none, rank: none }
    };
}

#[derive(Clone, Debug)]
pub(super) struct Outcome {
    /// One for each of the cell's variables.
    pub rows: Vec<Row>,
    pub status: Status,
    pub message: String,
    pub cost: Cost,
}

/// A replicate's data, made once for all the methods that need them.
pub(super) type SharedData = OnceCell<Result<Replicate, BadInput>>;

impl Plan {
    /// Nothing, if the run was stopped first.
    pub(super) fn perform(&self, job: Job, data: &SharedData, context: Context) -> Option<Outcome> {
        let message = match catch_unwind(AssertUnwindSafe(|| self.attempt(job, data, context))) {
            Ok(Ok(outcome)) => return Some(self.with_truth(job, outcome)),
            Ok(Err(Error::Interrupted)) => return None,
            Ok(Err(Error::Input(refusal))) => refusal.message,
            Ok(Err(error)) => error.to_string(),
            Err(panic) => {
                let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
                format!("panicked: {}", text.unwrap_or("no message"))
            }
        };
        let rows = vec![Row::EMPTY; self.layout.cells[job.cell].variables.len()];
        Some(self.with_truth(
            job,
            Outcome { rows, status: Status::Failed, message, cost: Cost { sampling: f64::NAN, other: f64::NAN } },
        ))
    }

    pub(super) fn with_truth(&self, job: Job, mut outcome: Outcome) -> Outcome {
        let truth = &self.cells[job.cell].contenders[job.method].truth;
        outcome.rows.iter_mut().zip(truth).for_each(|(row, truth)| row.truth = *truth);
        outcome
    }

    fn attempt(&self, job: Job, shared: &SharedData, context: Context) -> Result<Outcome, Error> {
        let (cell, CellLayout { variables, scored, .. }) = (&self.cells[job.cell], &self.layout.cells[job.cell]);
        let Contender { engine, quantile, truth, terms } = &cell.contenders[job.method];
        let key = cell.method_key(job.replicate, &self.layout.methods[job.method].0);
        let method: &Method = match engine {
            Engine::Builtin(method) => method,
            Engine::Outside(outside) => {
                let table = cell.table_for(job.replicate, terms)?;
                let mut outcome =
                    outside.call(&table, &variables[..*scored], *quantile, job.replicate, key, context.watcher)?;
                outcome.rows.resize(variables.len(), Row::EMPTY);
                return Ok(outcome);
            }
        };
        let imputes = method.model.covariates == Covariates::Joint && matches!(cell.source, Source::Files(_));
        let own = (imputes || *terms != OwnTerms::default())
            .then(|| cell.replicate_for(job.replicate, terms, method.model.covariates));
        let replicate = own
            .as_ref()
            .unwrap_or_else(|| shared.get_or_init(|| cell.replicate(job.replicate)))
            .as_ref()
            .map_err(BadInput::clone)?;
        let fitted = estimate(&replicate.data, method, &[*quantile], key, context)?;
        let level = &fitted.levels[0];
        let mut outcome = Outcome::of(level, variables, fitted.cost);
        if let (Some(truth), Some(draws), Some(bayesian)) = (&replicate.drawn, &level.draws, method.model.bayesian()) {
            for (row, (truth, rank)) in
                outcome.rows.iter_mut().zip(ranks(replicate, truth, draws, bayesian, *quantile, key))
            {
                (row.truth, row.rank) = (truth, if truth.is_nan() { truth } else { rank as f64 });
            }
            return Ok(outcome);
        }
        if method.model.fits_lines()
            && level.estimates[..replicate.data.width()].iter().any(|own| !own.quote.estimate.is_finite())
        {
            return Err(Error::Failed(format!("no estimate: {}", outcome.message)));
        }
        let functions = Functions { replicate, method, level };
        if !replicate.points.is_empty() {
            outcome
                .rows
                .iter_mut()
                .zip(functions.curve(&replicate.points, true))
                .for_each(|(row, quote)| row.quote = quote);
        }
        if variables.last().is_some_and(|last| last == FUNCTIONS[2]) {
            let values = functions.measure(truth, cell.source.simulator(), context)?;
            outcome.rows[variables.len() - values.len()..]
                .iter_mut()
                .zip(values)
                .for_each(|(row, value)| row.quote.estimate = value);
        }
        Ok(outcome)
    }
}

impl Outcome {
    pub fn of(level: &LevelFit, variables: &[String], cost: Cost) -> Self {
        let row = |variable: &String| {
            let Some(estimate) = level.estimate(variable) else {
                return Row::EMPTY;
            };
            let mut row = Row { quote: estimate.quote, ..Row::EMPTY };
            if let Some(summary) = &estimate.posterior {
                row.raw = [summary.mean, summary.central.0, summary.central.1];
                (row.rhat, row.ess_bulk) = (summary.rhat.unwrap_or(f64::NAN), summary.ess_bulk.unwrap_or(f64::NAN));
            }
            row
        };
        let status = if level.unconverged().next().is_some() { Status::Unconverged } else { Status::Ok };
        Self { rows: variables.iter().map(row).collect(), status, message: level.warnings.join("; "), cost }
    }
}
