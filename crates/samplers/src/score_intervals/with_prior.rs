//! Brings the user's prior into the intervals, as Bayes's rule would for a normal estimate.

use nalgebra::DMatrix;

use super::Normal;
use crate::priors::BetaPrior;
use crate::{Quote, Regression};

/// Moves and shrinks `quotes`, and gives the combined law. Without an estimate, that is the prior.
pub(super) fn combine(
    data: &Regression,
    prior: &BetaPrior,
    estimate: Option<Normal>,
    z: f64,
    quotes: &mut [Quote],
) -> Normal {
    let (width, standard) = (data.width(), &data.standard);
    let identity = DMatrix::<f64>::identity(width, width);
    let combined = match &estimate {
        None => {
            let root = prior.root.solve_upper_triangular_unchecked(&identity);
            Normal { mean: &root * &prior.offset, root }
        }
        // Least squares for the u in mean + root u, from its own law and the prior's scores.
        Some(Normal { mean, root }) => {
            let mut stacked = identity.clone().resize_vertically(2 * width, 0.0);
            stacked.rows_mut(width, width).copy_from(&(&prior.root * root));
            let (q, r) = stacked.qr().unpack();
            let root = root * r.solve_upper_triangular_unchecked(&identity);
            Normal { mean: mean - &root * q.rows(width, width).tr_mul(&prior.scores(mean)), root }
        }
    };
    let (means, after) = (standard.user_coefficients(&combined.mean), &standard.to_user * &combined.root);
    let before = estimate.map(|estimate| &standard.to_user * estimate.root);
    for (index, quote) in quotes.iter_mut().enumerate() {
        let sd = after.row(index).norm();
        // Each side of the interval gains the precision that the prior adds.
        let gained = (sd.powi(-2) - before.as_ref().map_or(0.0, |before| before.row(index).norm().powi(-2))).max(0.0);
        let shrunk = |length: f64, z: f64| match (length.powi(-2) + gained / (z * z)).powf(-0.5) {
            length if length.is_finite() => length,
            _ => z * sd,
        };
        *quote = Quote {
            estimate: means[index],
            se: shrunk(quote.se, 1.0),
            lower: means[index] - shrunk(quote.estimate - quote.lower, z),
            upper: means[index] + shrunk(quote.upper - quote.estimate, z),
        };
    }
    combined
}
