//! The report of a fit.

mod adequacy;
mod chains;
mod curves;
mod estimates;
mod shapes;

use stickbreak_runner::Error;
use stickbreak_runner::fit::{StoredFit, StoredLevel};
use stickbreak_samplers::Estimand;

use crate::Page;

/// Figures show at most this many variables, and this many quantile levels.
const MOST_PANELS: usize = 12;
const MOST_LEVELS: usize = 5;
const MOST_DOTS: usize = 1200;

/// At most `most` of the places up to `count`, evenly spaced, with both ends.
fn spread_out(count: usize, most: usize) -> Vec<usize> {
    let kept = count.min(most);
    (0..kept).map(|index| index * (count - 1) / (kept - 1).max(1)).collect()
}

fn is_quantile(fit: &StoredFit) -> bool {
    fit.config.method.model.estimand != Estimand::Mean
}

/// Some of the fitted quantile levels, with the posterior that serves each.
fn shown_curves(fit: &StoredFit) -> Vec<(&StoredLevel, f64)> {
    let curves = fit.curves();
    spread_out(curves.len(), MOST_LEVELS).into_iter().map(|place| curves[place]).collect()
}

pub fn page(fit: &StoredFit) -> Result<Page, Error> {
    let (config, run) = (&fit.config, &fit.run);
    let levels: Vec<String> = config.quantiles().iter().map(f64::to_string).collect();
    let target = if matches!(config.method.model.estimand, Estimand::Quantile | Estimand::EveryQuantile) {
        format!(" at quantile {}", levels.join(", "))
    } else {
        String::new()
    };
    let mut counts = format!("{} rows", run.rows_used);
    counts.extend((run.rows_censored > 0).then(|| format!(", {} censored", run.rows_censored)));
    counts.extend((run.rows_dropped > 0).then(|| format!(", {} more dropped for missing values", run.rows_dropped)));

    let checks = adequacy::Checks::new(fit)?;
    let mut verdict = estimates::sentences(fit)?;
    verdict.extend(convergence(fit)?);
    verdict.extend(checks.sentences());
    let lpml: Vec<String> = fit
        .levels
        .iter()
        .filter(|level| level.draws.is_some())
        .map(|level| format!("{:.1}", level.log_cpo.iter().sum::<f64>()))
        .collect();
    verdict.extend((!lpml.is_empty()).then(|| format!("LPML: {}.", lpml.join(", "))));

    let mut figures = vec![curves::over_the_data(fit)?, estimates::figure(fit)?, curves::survival(fit)?];
    figures.extend([shapes::components(fit)?, shapes::surfaces(fit)?, shapes::densities(fit)?]);
    figures.extend(checks.figures()?);
    figures.extend(chains::figures(fit));
    figures.retain(|figure| !figure.panels.is_empty());
    Ok(Page {
        title: format!("{}{target}: {} ({counts})", config.method.model.name, config.settings.formula),
        warnings: run.warnings.clone(),
        verdict,
        sheets: estimates::sheets(fit)?,
        figures,
        tables_first: true,
    })
}

fn convergence(fit: &StoredFit) -> Result<Option<String>, Error> {
    let extreme = |name, pick: fn(f64, f64) -> f64| {
        Ok::<_, Error>(fit.summary.numbers(name)?.iter().copied().fold(f64::NAN, pick))
    };
    let (rhat, ess) = (extreme("rhat", f64::max)?, extreme("ess_bulk", f64::min)?.min(extreme("ess_tail", f64::min)?));
    let effort = format!("{} chains of {} draws", fit.config.method.chains, fit.run.draws_per_chain);
    let figures = match rhat.is_nan() || ess.is_nan() {
        true => "too few draws for R-hat and ESS".to_owned(),
        false => format!("R-hat at most {rhat:.3}, ESS at least {}", ess.floor()),
    };
    Ok((fit.run.draws_per_chain > 0).then(|| match fit.run.converged {
        true => format!("The chains converged: {effort}, {figures}."),
        false => format!("The chains have NOT CONVERGED: {effort}, {figures}. Do not quote these numbers."),
    }))
}
