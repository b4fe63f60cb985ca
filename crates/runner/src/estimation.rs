//! Applies a method to a data set. Fits, studies and replays all come through here.

use nalgebra::DMatrix;
use serde_json::Value;
use stickbreak_diagnostics::Summary;
use stickbreak_numerics::seeds::Key;
use stickbreak_samplers::{Bayesian, Draws, Fitting, Question, Quote, Quotes, Regression};

use crate::sampling::{Context, Cost, Sampled, sample, timed};
use crate::{Error, Method};

#[derive(Clone, Debug)]
pub struct Estimate {
    pub variable: String,
    pub quote: Quote,
    /// How the quoted interval was made.
    pub interval: &'static str,
    /// Of the model's own draws, if it has any.
    pub posterior: Option<Summary>,
}

/// The results at one quantile level.
pub struct LevelFit {
    pub quantile: f64,
    /// The coefficients come first.
    pub estimates: Vec<Estimate>,
    /// The chains, one after another.
    pub draws: Option<Draws>,
    /// See [`Quotes::band`].
    pub band: Option<DMatrix<f64>>,
    pub prior: Value,
    pub warmup: usize,
    pub warnings: Vec<String>,
}

pub struct Fitted {
    pub levels: Vec<LevelFit>,
    pub cost: Cost,
}

impl LevelFit {
    pub fn unconverged(&self) -> impl Iterator<Item = &Estimate> {
        self.estimates.iter().filter(|estimate| estimate.posterior.as_ref().is_some_and(|summary| !summary.converged()))
    }
}

pub(crate) fn estimate(
    data: &Regression,
    method: &Method,
    quantiles: &[f64],
    key: Key,
    context: Context,
) -> Result<Fitted, Error> {
    let fit = match method.model.fitting {
        Fitting::Bayesian(bayesian) => return estimate_by_sampling(data, method, bayesian, quantiles, key, context),
        Fitting::Direct(fit) => fit,
    };
    let mut fitted = Fitted { levels: Vec::new(), cost: Cost::default() };
    let at_level = |quantile| (quantile, timed(|| fit(data, Question { quantile, mass: method.level })));
    for (quantile, (quotes, seconds)) in context.map(quantiles.to_vec(), at_level) {
        let Quotes { interval, coefficients, band, warnings } = quotes?;
        let named = data.coefficient_variables().into_iter().zip(coefficients);
        let estimates =
            named.map(|(variable, quote)| Estimate { variable, quote, interval, posterior: None }).collect();
        fitted.levels.push(LevelFit {
            quantile,
            estimates,
            draws: None,
            band: Some(band),
            prior: Value::Null,
            warmup: 0,
            warnings,
        });
        fitted.cost.sampling += seconds;
    }
    Ok(fitted)
}

fn estimate_by_sampling(
    data: &Regression,
    method: &Method,
    bayesian: Bayesian,
    quantiles: &[f64],
    key: Key,
    context: Context,
) -> Result<Fitted, Error> {
    let prepared =
        context.map(quantiles.to_vec(), |quantile| timed(|| (bayesian.posterior)(data, quantile, &method.prior)));
    let set_up: f64 = prepared.iter().map(|(_, seconds)| seconds).sum();
    let posteriors = prepared.into_iter().map(|(posterior, _)| posterior).collect::<Result<Vec<_>, _>>()?;
    let keyed: Vec<_> =
        posteriors.iter().zip(quantiles).map(|(posterior, p)| (&**posterior, key.with_number(p.to_bits()))).collect();

    let run_chains = || sample(&keyed, method, context);
    let adjust = || context.map(keyed.clone(), |(posterior, _)| timed(|| posterior.adjusted(method.level)));
    let (sampled, adjusted) = if context.parallel { rayon::join(run_chains, adjust) } else { (run_chains(), adjust()) };
    let (sampled, mut cost) = sampled?;
    cost.sampling += set_up;
    let mut levels = Vec::new();
    for (index, (sampled, (quotes, seconds))) in sampled.into_iter().zip(adjusted).enumerate() {
        cost.other += seconds;
        let Sampled { draws, summaries, warmup } = sampled;
        let mut level = LevelFit {
            quantile: quantiles[index],
            estimates: posteriors[index].variables().into_iter().zip(summaries).map(from_posterior).collect(),
            draws: Some(draws),
            band: None,
            prior: posteriors[index].prior(),
            warmup,
            warnings: posteriors[index].warnings(),
        };
        if let Some(quotes) = quotes {
            adopt(&mut level, quotes, !data.censored.is_empty());
        }
        levels.push(level);
    }
    Ok(Fitted { levels, cost })
}

fn from_posterior((variable, summary): (String, Summary)) -> Estimate {
    let quote = Quote { estimate: summary.mean, se: summary.sd, lower: summary.central.0, upper: summary.central.1 };
    Estimate { variable, quote, interval: "posterior", posterior: Some(summary) }
}

/// Quotes the adjusted intervals. Their own estimate replaces the posterior mean where a wrong error
/// law can bias that: under censoring, and where the interval excludes it.
fn adopt(level: &mut LevelFit, quotes: Quotes, censored: bool) {
    let rough = !quotes.warnings.is_empty();
    level.warnings.extend(quotes.warnings);
    level.band = Some(quotes.band);
    for (estimate, mut quote) in level.estimates.iter_mut().zip(quotes.coefficients) {
        let (own, mean) = (estimate.quote, estimate.quote.estimate);
        // What rests on a handful of rows must not claim more than the model does.
        if rough {
            (quote.se, quote.lower, quote.upper) =
                (quote.se.max(own.se), quote.lower.min(own.lower), quote.upper.max(own.upper));
        }
        if !(quote.lower..=quote.upper).contains(&mean) {
            level.warnings.push(format!(
                "the posterior mean of {} lies outside its adjusted interval: the error law does not fit, so quote `estimate`",
                estimate.variable
            ));
        } else if !censored || quote.estimate.is_nan() {
            quote.estimate = mean;
        }
        (estimate.quote, estimate.interval) = (quote, quotes.interval);
    }
}
