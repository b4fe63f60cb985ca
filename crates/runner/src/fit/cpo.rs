//! Each row's density given the others, a row at a time so that a model need keep no draws x rows matrix.

use stickbreak_diagnostics::leave_one_out;
use stickbreak_samplers::{Batch, Bayesian, Draws, LeftOut, PredictiveLaw, Regression};

use crate::Error;
use crate::sampling::Context;

/// With many rows each one hardly moves the posterior, and fewer draws give the same accuracy.
const EVALUATIONS: usize = 1 << 23;
const LEAST_DRAWS: usize = 400;
const MOST_LATENT_DRAWS: usize = 30_000;
const ROWS_PER_TASK: usize = 64;

/// Each row's log density given the others.
pub struct Cpo {
    pub log_cpo: Vec<f64>,
    /// NaN where the weights have no tail to fit.
    pub pareto_k: Vec<f64>,
    pub draws_used: usize,
}

impl Cpo {
    /// The sum over the rows.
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

/// The law's own likelihood of each row.
pub(crate) struct RowLikelihood<'a>(pub &'a Regression, pub Box<dyn PredictiveLaw>);

impl LeftOut for RowLikelihood<'_> {
    fn log_likelihoods(&self, row: usize, out: &mut [f64]) {
        let (Self(data, law), x) = (self, self.0.row(row));
        match data.censoring(row) {
            Some(censored) => law.log_probability(&x, censored.lower, censored.upper, out),
            None => law.log_density(&x, data.response[row], out),
        }
    }
}

/// What the model made of each batch of draws.
struct Batches<'a>(Vec<Box<dyn LeftOut + Send + 'a>>);

impl LeftOut for Batches<'_> {
    fn log_likelihoods(&self, row: usize, out: &mut [f64]) {
        self.0.iter().zip(out.chunks_mut(Batch::LENGTH)).for_each(|(batch, out)| batch.log_likelihoods(row, out));
    }
}

pub(crate) fn cross_validate(
    data: &Regression,
    bayesian: Bayesian,
    quantile: f64,
    draws: &Draws,
    context: Context,
) -> Result<Cpo, Error> {
    // A draw with latent values costs many times as much to evaluate.
    let count = if draws.latent_count() == 0 {
        EVALUATIONS / data.rows()
    } else {
        (EVALUATIONS / 16 / data.rows()).min(MOST_LATENT_DRAWS)
    };
    let draws = draws.affordable(count.max(LEAST_DRAWS));
    context.watcher.begin("cross-validating", data.rows());
    let batches = context.map(Batch::split(&draws), |batch| {
        context.watcher.check()?;
        Ok((bayesian.left_out)(data, quantile, &batch))
    });
    let likelihood: Box<dyn LeftOut> = match batches.into_iter().collect::<Result<Option<_>, Error>>()? {
        Some(batches) => Box::new(Batches(batches)),
        None => Box::new(RowLikelihood(data, (bayesian.law)(data, quantile, &draws))),
    };
    let (likelihood, count) = (&*likelihood, draws.count());
    let parts = context.map((0..data.rows()).step_by(ROWS_PER_TASK).collect(), |start| {
        context.watcher.check()?;
        let (mut estimator, mut values) = (leave_one_out(count), vec![0.0; count]);
        let estimate = |row| {
            likelihood.log_likelihoods(row, &mut values);
            estimator.estimate(&mut values)
        };
        let found: Vec<_> = (start..data.rows().min(start + ROWS_PER_TASK)).map(estimate).collect();
        context.watcher.advance(found.len());
        Ok(found)
    });
    let parts = parts.into_iter().collect::<Result<Vec<_>, Error>>()?;
    let (log_cpo, pareto_k) = parts.into_iter().flatten().map(|(log_cpo, k)| (log_cpo, k.unwrap_or(f64::NAN))).unzip();
    Ok(Cpo { log_cpo, pareto_k, draws_used: count })
}
