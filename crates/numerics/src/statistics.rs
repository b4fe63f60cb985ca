//! Means, variances and order statistics of a slice.

use crate::vector::{sum, sum_by};

/// NaN for no values.
pub fn mean(values: &[f64]) -> f64 {
    // The second pass recovers the digits that a large common offset takes from the first.
    let rough = sum(values) / values.len() as f64;
    rough + sum_by(values, |value| value - rough) / values.len() as f64
}

/// The variance with divisor n - 1.
pub fn variance(values: &[f64]) -> f64 {
    let mean = mean(values);
    sum_by(values, |value| (value - mean) * (value - mean)) / (values.len() as f64 - 1.0)
}

/// The least and the greatest, of those that are not NaN.
pub fn range(values: impl IntoIterator<Item = f64>) -> (f64, f64) {
    values.into_iter().fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)))
}

/// Evenly spaced points, with both ends.
pub fn evenly((low, high): (f64, f64), points: usize) -> Vec<f64> {
    (0..points).map(|point| low + (high - low) * point as f64 / (points - 1).max(1) as f64).collect()
}

/// R's default quantile (type 7) of values in increasing order.
pub fn sorted_quantile(sorted: &[f64], p: f64) -> f64 {
    let index = 1.0 + (sorted.len() - 1) as f64 * p;
    let (low, high) = (sorted[index.floor() as usize - 1], sorted[index.ceil() as usize - 1]);
    if low == high { low } else { (1.0 - index.fract()) * low + index.fract() * high }
}

/// The type 7 quantiles at `tail` and `1 - tail`. The mean and sd only make it faster; `values` is reordered.
pub fn quantile_pair(values: &mut [f64], tail: f64, mean: f64, sd: f64) -> (f64, f64) {
    let place = (values.len() - 1) as f64 * tail;
    let rank = place as usize;
    let [lower, upper] = [1.0, -1.0].map(|sign| {
        // Nearly always the answer lies beyond 1.5 sd, where there are few values to order.
        let mut beyond = 0;
        for index in 0..values.len() {
            if sign * (values[index] - mean) < -1.5 * sd {
                values.swap(beyond, index);
                beyond += 1;
            }
        }
        let candidates = if beyond > rank + 1 { &mut values[..beyond] } else { &mut *values };
        let order = |a: &f64, b: &f64| (sign * a).total_cmp(&(sign * b));
        let (_, &mut value, inner) = candidates.select_nth_unstable_by(rank, order);
        let next = inner.iter().copied().min_by(order).unwrap_or(value);
        if next == value { value } else { value + place.fract() * (next - value) }
    });
    (lower, upper)
}

/// The value that has a share `p` of the others below it.
pub fn order_statistic(mut values: Vec<f64>, p: f64) -> f64 {
    let index = ((values.len() as f64 * p) as usize).min(values.len() - 1);
    *values.select_nth_unstable_by(index, f64::total_cmp).1
}

/// The survival function after each event time, from times and whether each is an event.
pub fn kaplan_meier(mut times: Vec<(f64, bool)>) -> Vec<(f64, f64)> {
    times.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut at_risk, mut survival, mut steps) = (times.len(), 1.0, Vec::new());
    for tied in times.chunk_by(|a, b| a.0 == b.0) {
        let events = tied.iter().filter(|(_, event)| *event).count();
        survival *= 1.0 - events as f64 / at_risk as f64;
        steps.extend((events > 0).then_some((tied[0].0, survival)));
        at_risk -= tied.len();
    }
    steps
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::seeds::Key;
    use rand::RngExt;

    #[test]
    fn kaplan_meier_equals_a_case_worked_by_hand() {
        let times = vec![(3.0, true), (1.0, true), (2.0, false), (3.0, false)];
        assert_eq!(kaplan_meier(times), [(1.0, 0.75), (3.0, 0.375)]);
    }

    #[test]
    fn a_pair_of_quantiles_equals_those_of_the_sorted_values() {
        let mut rng = Key::new(5).stream(0);
        for (length, power) in (1..300).zip([1, 5, -1].into_iter().cycle()) {
            let mut values: Vec<f64> = (0..length).map(|_| rng.random_range(-1.0..2.0f64).powi(power)).collect();
            let (mean, sd) = (mean(&values), variance(&values).sqrt());
            let (lower, upper) = quantile_pair(&mut values, 0.025, mean, sd);
            values.sort_by(f64::total_cmp);
            assert!((lower - sorted_quantile(&values, 0.025)).abs() < 1e-9);
            assert!((upper - sorted_quantile(&values, 0.975)).abs() < 1e-9);
        }
    }
}
