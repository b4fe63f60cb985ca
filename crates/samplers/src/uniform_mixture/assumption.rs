//! Tests what the model assumes of the errors, without fitting it.

use stickbreak_numerics::linear::weighted_sum;
use stickbreak_numerics::special::gamma_cdf;
use stickbreak_numerics::statistics::kaplan_meier;
use stickbreak_numerics::vector::dot;

use crate::{ALARM, Regression, score_intervals};

/// Allows for the scan over many pairs of distances.
const CRITICAL_Z: f64 = 2.9;
const CUTS: usize = 10;

/// Strict, because the test ignores the error in the fitted median.
const SPREAD_SIGNIFICANCE: f64 = 0.001;

fn alarm(finding: String) -> String {
    format!("{ALARM}: {finding}. Its estimates may be biased and its intervals too narrow; use `ald`")
}

/// A rank test of the distance from the median against the covariates.
pub fn unequal_spread(data: &Regression) -> Option<String> {
    let slopes = data.width().checked_sub(1).filter(|&slopes| slopes > 0 && data.standard.has_intercept)?;
    let (residuals, _) = score_intervals::model_free_residuals(data, 0.5)?;
    let steps = kaplan_meier(residuals.clone());
    let score = |&(residual, event): &(f64, bool)| {
        let rank = 1.0 - steps[..steps.partition_point(|step| step.0 <= residual)].last().map_or(1.0, |step| step.1);
        let from_middle = (rank - 0.5).abs();
        // A censored row gets the mean score of the ranks above its own.
        match event {
            true => 2.0 * from_middle - 0.5,
            false => (rank - 0.5) * (0.5 - from_middle) / (1.0 - rank).max(1e-12),
        }
    };
    let scores: Vec<f64> = residuals.iter().map(score).collect();
    let statistic = weighted_sum(&data.standard.x, &scores).rows(1, slopes).norm_squared() / dot(&scores, &scores);
    (1.0 - gamma_cdf(0.5 * statistic, 0.5 * slopes as f64) < SPREAD_SIGNIFICANCE).then(|| {
        alarm(format!("this model needs the same errors at every x, but their spread changes (chi-squared = {statistic:.0} on {slopes} df)"))
    })
}

/// The density must fall away from the quantile on both sides.
pub fn misplaced_mode(data: &Regression, quantile: f64) -> Option<String> {
    let (mut residuals, sign) = score_intervals::model_free_residuals(data, quantile)?;
    // The rows that the plane passes through are there by construction.
    let rounding = data.standard.rounding();
    residuals.retain(|(residual, _)| residual.abs() > rounding);
    let events = residuals.iter().filter(|(_, event)| *event).count() as f64;
    let mut before = 1.0;
    let masses: Vec<(f64, f64)> = kaplan_meier(residuals)
        .into_iter()
        .map(|(at, after)| (sign * at, std::mem::replace(&mut before, after) - after))
        .collect();
    let worst = |direction: f64| {
        let mut outward: Vec<(f64, f64)> = masses
            .iter()
            .map(|&(at, mass)| (direction * at, mass * events))
            .filter(|(distance, _)| *distance > 0.0)
            .collect();
        outward.sort_by(|a, b| a.0.total_cmp(&b.0));
        let within = |cut: usize| {
            let inner = &outward[..outward.len() * cut / CUTS];
            inner.last().map(|&(distance, _)| (distance, inner.iter().map(|(_, count)| count).sum::<f64>()))
        };
        let cuts: Vec<(f64, f64)> = (1..CUTS).filter_map(within).collect();
        // Of the rows within one distance, a falling density has at least its share within any shorter one.
        let shortfall = |(inner, outer): (&(f64, f64), &(f64, f64))| {
            let share = inner.0 / outer.0;
            (outer.1 * share - inner.1 - 0.5) / (outer.1 * share * (1.0 - share)).sqrt()
        };
        cuts.iter()
            .enumerate()
            .flat_map(|(place, inner)| cuts[place + 1..].iter().map(move |outer| (inner, outer)))
            .map(shortfall)
            .fold(0.0, f64::max)
    };
    let (z, side) = [(worst(-1.0), "below"), (worst(1.0), "above")].into_iter().max_by(|a, b| a.0.total_cmp(&b.0))?;
    (z > CRITICAL_Z).then(|| {
        alarm(format!(
            "this model needs the errors' mode at the quantile, but the residuals grow denser {side} it (z = {z:.1})"
        ))
    })
}
