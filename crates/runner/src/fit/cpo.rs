//! Each row's density given the others, a row at a time so that no draws x rows matrix exists.

use std::ops::Range;

use stickbreak_diagnostics::leave_one_out;
use stickbreak_samplers::{Bayesian, Draws, PredictiveLaw, Regression};

use crate::Error;
use crate::sampling::Context;

/// With many rows each one hardly moves the posterior, and fewer draws give the same accuracy.
const EVALUATIONS: usize = 1 << 23;
const LEAST_DRAWS: usize = 400;
const ROWS_PER_TASK: usize = 64;

pub struct Cpo {
    pub log_cpo: Vec<f64>,
    /// NaN where the weights have no tail to fit.
    pub pareto_k: Vec<f64>,
    pub draws_used: usize,
}

impl Cpo {
    pub fn lpml(&self) -> f64 {
        self.log_cpo.iter().sum()
    }

    pub(crate) fn warning(&self) -> Option<String> {
        let count = self.pareto_k.iter().filter(|&&k| k > 0.7).count();
        (count > 0).then(|| {
            format!(
                "{count} of {} rows have a Pareto k above 0.7, so their CPO and the LPML are uncertain",
                self.log_cpo.len()
            )
        })
    }
}

/// Hands `visit` each row's log likelihood at each of the law's `count` draws.
pub(crate) fn for_each_row(
    data: &Regression,
    law: &dyn PredictiveLaw,
    count: usize,
    rows: Range<usize>,
    mut visit: impl FnMut(&mut [f64]),
) {
    let (mut x, mut values) = (Vec::new(), vec![0.0; count]);
    for row in rows {
        x.clear();
        x.extend(data.design.row(row).iter());
        match data.censoring(row) {
            Some(censored) => law.log_probability(&x, censored.lower, censored.upper, &mut values),
            None => law.log_density(&x, data.response[row], &mut values),
        }
        visit(&mut values);
    }
}

pub(crate) fn cross_validate(
    data: &Regression,
    bayesian: Bayesian,
    quantile: f64,
    draws: &Draws,
    context: Context,
) -> Result<Cpo, Error> {
    let draws = draws.thinned((EVALUATIONS / data.rows()).max(LEAST_DRAWS));
    let (law, count) = ((bayesian.law)(quantile, &draws), draws.count());
    context.watcher.begin("cross-validating", data.rows());
    let parts = context.map((0..data.rows()).step_by(ROWS_PER_TASK).collect(), |start| {
        context.watcher.check()?;
        let (mut estimator, mut found) = (leave_one_out(count), Vec::new());
        let rows = start..data.rows().min(start + ROWS_PER_TASK);
        for_each_row(data, &*law, count, rows, |values| found.push(estimator.estimate(values)));
        context.watcher.advance(found.len());
        Ok(found)
    });
    let parts = parts.into_iter().collect::<Result<Vec<_>, Error>>()?;
    let (log_cpo, pareto_k) = parts.into_iter().flatten().map(|(log_cpo, k)| (log_cpo, k.unwrap_or(f64::NAN))).unzip();
    Ok(Cpo { log_cpo, pareto_k, draws_used: count })
}
