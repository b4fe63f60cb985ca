//! Tied responses, as the rounded values that they must be.
//!
//! A mixture can put a spike of any height on a plane through many tied responses, so that the
//! posterior does not exist. A probability, unlike a density, is bounded.

use crate::{Censored, Regression};

/// Fewer equal values than this can be chance.
const TIED: usize = 3;

/// The censored rows; and where ties are many, every other row with the interval that it was rounded from.
///
/// `on_plane` rows lie exactly on the regression quantile, which in a perfect fit is as bad as a tie.
pub fn bounds(data: &Regression, on_plane: usize) -> Vec<Censored> {
    let mut exact: Vec<usize> = (0..data.rows()).filter(|&row| data.censoring(row).is_none()).collect();
    exact.sort_unstable_by(|&a, &b| data.response[a].total_cmp(&data.response[b]));
    let groups: Vec<&[usize]> = exact.chunk_by(|&a, &b| data.response[a] == data.response[b]).collect();
    let tied: usize = groups.iter().map(|group| group.len()).filter(|&size| size >= TIED).sum();
    let mut bounds = data.censored.clone();
    let many = 2 * TIED + exact.len() / 200;
    let rounded = 10 * tied >= exact.len().max(1) || groups.iter().any(|group| group.len() >= many);
    if !rounded && on_plane < data.width() + many {
        return bounds;
    }
    let gaps: Vec<f64> = groups.windows(2).map(|pair| data.response[pair[1][0]] - data.response[pair[0][0]]).collect();
    // Narrower intervals would lose their probability to rounding errors.
    let least = 1e3 * data.standard.rounding();
    let finest = gaps.iter().copied().reduce(f64::min).filter(|_| rounded).unwrap_or(least);
    for (place, group) in groups.iter().enumerate() {
        let nearest = gaps[place.saturating_sub(1)..gaps.len().min(place + 1)].iter().copied().reduce(f64::min);
        let width = nearest.filter(|_| group.len() >= TIED).unwrap_or(finest).max(least);
        bounds.extend(group.iter().map(|&row| Censored {
            row,
            lower: data.response[row] - 0.5 * width,
            upper: data.response[row] + 0.5 * width,
        }));
    }
    bounds.sort_unstable_by_key(|bounds| bounds.row);
    bounds
}
