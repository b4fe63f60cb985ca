//! Tied responses, as the rounded values that they must be.
//!
//! A mixture can put a spike of any height on a plane through many tied responses, so that the
//! posterior does not exist. A probability, unlike a density, is bounded.

use stickbreak_numerics::statistics::order_statistic;

use crate::{Censored, Regression};

/// Fewer equal values than this can be chance.
const TIED: usize = 3;

fn many(rows: usize) -> usize {
    2 * TIED + rows / 200
}

/// From the sizes of the groups of equal values.
fn looks_rounded(mut sizes: impl Iterator<Item = usize> + Clone, rows: usize) -> bool {
    10 * sizes.clone().filter(|&size| size >= TIED).sum::<usize>() >= rows.max(1)
        || sizes.any(|size| size >= many(rows))
}

/// Where ties are many, the median gap from a tied value to its nearest neighbour.
pub fn rounding_step(mut values: Vec<f64>) -> Option<f64> {
    values.sort_unstable_by(f64::total_cmp);
    let groups: Vec<&[f64]> = values.chunk_by(|a, b| a == b).collect();
    let gaps: Vec<f64> = groups.windows(2).map(|pair| pair[1][0] - pair[0][0]).collect();
    let tied = (0..groups.len()).filter(|&place| groups[place].len() >= TIED);
    let nearest: Vec<f64> = tied.filter_map(|place| nearest_gap(&gaps, place)).collect();
    let rounded = !nearest.is_empty() && looks_rounded(groups.iter().map(|group| group.len()), values.len());
    rounded.then(|| order_statistic(nearest, 0.5))
}

fn nearest_gap(gaps: &[f64], place: usize) -> Option<f64> {
    gaps[place.saturating_sub(1)..gaps.len().min(place + 1)].iter().copied().reduce(f64::min)
}

/// Nothing unless some of the `bounded` rows are so by their ties.
pub fn warning(data: &Regression, bounded: usize) -> Option<String> {
    const WARNING: &str = "many responses are tied, so each is taken as rounded: it is known only to within half the gap to the next value";
    (bounded > data.censored.len()).then(|| WARNING.to_owned())
}

/// The censored rows; and where ties are many, every other row with the interval that it was rounded from.
///
/// `on_plane` rows lie exactly on the regression quantile, which in a perfect fit is as bad as a tie.
pub fn bounds(data: &Regression, on_plane: usize) -> Vec<Censored> {
    let mut exact: Vec<usize> = (0..data.rows()).filter(|&row| data.censoring(row).is_none()).collect();
    exact.sort_unstable_by(|&a, &b| data.response[a].total_cmp(&data.response[b]));
    let groups: Vec<&[usize]> = exact.chunk_by(|&a, &b| data.response[a] == data.response[b]).collect();
    let (mut bounds, rounded) =
        (data.censored.clone(), looks_rounded(groups.iter().map(|group| group.len()), exact.len()));
    if !rounded && on_plane < data.width() + many(exact.len()) {
        return bounds;
    }
    let gaps: Vec<f64> = groups.windows(2).map(|pair| data.response[pair[1][0]] - data.response[pair[0][0]]).collect();
    // Narrower intervals would lose their probability to rounding errors.
    let least = 1e3 * data.standard.rounding();
    let finest = gaps.iter().copied().reduce(f64::min).filter(|_| rounded).unwrap_or(least);
    for (place, group) in groups.iter().enumerate() {
        let width = nearest_gap(&gaps, place).filter(|_| group.len() >= TIED).unwrap_or(finest).max(least);
        bounds.extend(group.iter().map(|&row| Censored {
            row,
            lower: data.response[row] - 0.5 * width,
            upper: data.response[row] + 0.5 * width,
        }));
    }
    bounds.sort_unstable_by_key(|bounds| bounds.row);
    bounds
}
