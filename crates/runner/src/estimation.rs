//! Applies a method to a data set. Fits, studies and replays all come through here.

use nalgebra::DMatrix;
use serde_json::Value;
use stickbreak_diagnostics::Summary;
use stickbreak_numerics::seeds::Key;
use stickbreak_samplers::{Averaged, Bayesian, Draws, Fitting, Model, Question, Quote, Quotes, Regression};

use crate::sampling::{Context, Cost, Sampled, sample, timed};
use crate::{Error, Method};

/// What a fit says of one variable.
#[derive(Clone, Debug)]
pub struct Estimate {
    /// A name such as `beta[x]`.
    pub variable: String,
    /// The numbers to report.
    pub quote: Quote,
    /// How the quoted interval was made.
    pub interval: &'static str,
    /// Of the model's own draws, if it has any.
    pub posterior: Option<Summary>,
}

/// The results at one quantile level, or at all of them if they share a posterior.
pub struct LevelFit {
    /// The first level that it serves.
    pub quantile: f64,
    /// Any coefficients come first, and findings without draws last.
    pub estimates: Vec<Estimate>,
    /// The chains, one after another.
    pub draws: Option<Draws>,
    /// See [`Quotes::band`].
    pub band: Option<DMatrix<f64>>,
    /// With its defaults filled in.
    pub prior: Value,
    /// The sweeps that each chain made before its first draw.
    pub warmup: usize,
    /// What the user should know before quoting it.
    pub warnings: Vec<String>,
}

/// Every posterior's results, and their cost.
pub struct Fitted {
    /// In the order of the config's quantile levels.
    pub levels: Vec<LevelFit>,
    /// Over all threads.
    pub cost: Cost,
}

/// The levels that each of a model's posteriors serves.
pub(crate) fn posterior_levels<'a>(model: &Model, quantiles: &'a [f64]) -> Vec<&'a [f64]> {
    quantiles.chunks(if model.shares_posterior() { quantiles.len() } else { 1 }).collect()
}

impl LevelFit {
    /// By a name such as `beta[x]`.
    pub fn estimate(&self, variable: &str) -> Option<&Estimate> {
        self.estimates.iter().find(|estimate| estimate.variable == variable)
    }

    fn averaged(&self, variable: &str) -> Averaged {
        let summary = self.estimate(variable).and_then(|found| found.posterior.as_ref()).expect("the model has it");
        Averaged { mean: summary.mean, mcse: summary.mcse_mean.unwrap_or(0.0), ess: summary.ess_bulk.unwrap_or(0.0) }
    }

    /// The variables whose R-hat or ESS falls short.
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
    method.model.check(data)?;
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
    let groups = posterior_levels(&method.model, quantiles);
    let prepared = context.map(groups, |levels| timed(|| (bayesian.posterior)(data, levels, &method.prior)));
    let set_up: f64 = prepared.iter().map(|(_, seconds)| seconds).sum();
    let posteriors = prepared.into_iter().map(|(posterior, _)| posterior).collect::<Result<Vec<_>, _>>()?;
    // Asking a shared posterior for other levels must not change its draws.
    let key_at = |p: &f64| if method.model.shares_posterior() { key } else { key.with_number(p.to_bits()) };
    let keyed: Vec<_> = posteriors.iter().zip(quantiles).map(|(posterior, p)| (&**posterior, key_at(p))).collect();

    let run_chains = || sample(&keyed, method, context);
    let adjust = || {
        context.map(keyed.clone(), |(posterior, _)| timed(|| (posterior.adjusted(method.level), posterior.warnings())))
    };
    let (sampled, adjusted) = if context.parallel { rayon::join(run_chains, adjust) } else { (run_chains(), adjust()) };
    let (sampled, mut cost) = sampled?;
    cost.sampling += set_up;
    let mut levels = Vec::new();
    for (index, (sampled, ((quotes, warnings), seconds))) in sampled.into_iter().zip(adjusted).enumerate() {
        cost.other += seconds;
        let Sampled { draws, summaries, warmup } = sampled;
        let mut level = LevelFit {
            quantile: quantiles[index],
            estimates: posteriors[index].variables().into_iter().zip(summaries).map(from_posterior).collect(),
            draws: Some(draws),
            band: None,
            prior: posteriors[index].prior(),
            warmup,
            warnings,
        };
        let mut rng = keyed[index].1.with("findings").stream(0);
        let (findings, seconds) = timed(|| posteriors[index].findings(&|name| level.averaged(name), &mut rng));
        cost.other += seconds;
        level.estimates.extend(findings.into_iter().map(|(name, quote)| Estimate {
            variable: name.to_owned(),
            quote,
            interval: "monte carlo",
            posterior: None,
        }));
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
