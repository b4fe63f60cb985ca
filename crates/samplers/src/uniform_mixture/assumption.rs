//! Tests that the error density falls away from the quantile on both sides, without fitting the model.

use stickbreak_numerics::statistics::kaplan_meier;

use crate::{ALARM, Regression, score_intervals};

/// A flat density, the hardest that the model allows, passes this about 19 times in 20.
const CRITICAL_Z: f64 = 2.9;
const CUTS: usize = 10;

pub fn check(data: &Regression, quantile: f64) -> Option<String> {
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
        format!(
            "{ALARM}: this model needs the errors' mode at the quantile, but the residuals grow denser {side} it (z = {z:.1}). \
             Its estimates are biased and its intervals too narrow; use `ald` or `ald-mixture`"
        )
    })
}
