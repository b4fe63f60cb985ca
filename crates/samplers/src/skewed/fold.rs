//! A jump between the two ways in which these models hold a skew.
//!
//! Folded, one atom holds the bulk of the errors in its likelier lobe and the tail in the other.
//! Unfolded, theta is on the other side of one half: an atom near zero holds the bulk, and the
//! likelier lobe of a large one holds the tail. The jump keeps the tail's weight and its gap from the bulk.

use rand::RngExt;
use stickbreak_input::NumberOr;
use stickbreak_numerics::seeds::Rng;

use super::likelihood::Point;
use super::sizes::Near;
use super::walker::Walker;
use crate::variates::normal;

/// Unfolded, the probability of the tail's sign is uniform from this to one.
const LEAST_MAJORITY: f64 = 0.6;
/// The sd of the log of the tail's weight.
const NOISE: f64 = 0.15;

fn bulk_near(gap: f64) -> Near {
    Near { level: 0.2 * gap, spread: 1.0 }
}

/// The probability of the tail's sign in each state, and the tail's distance from the bulk in units.
struct Jump {
    unfolded: f64,
    folded: f64,
    gap: f64,
}

impl Walker<'_> {
    pub fn fold_or_unfold(&self, to: &mut Point, rng: &mut Rng) -> Option<f64> {
        let (NumberOr::Prior(prior), from) = (self.problem.theta, to.parameters.theta) else { return None };
        let (tail_is_upper, noise) = (rng.random(), (NOISE * normal(rng)).exp());
        let of_tail = |theta: f64| if tail_is_upper { theta } else { 1.0 - theta };
        let (reached, log_ratio) = match rng.random() {
            _ if from == 0.5 => None,
            true => self.unfold(to, of_tail(from), noise, rng),
            false => self.fold(to, of_tail(from), noise, rng),
        }?;
        to.parameters.theta = of_tail(reached);
        Some(log_ratio + prior.log_slab(of_tail(reached)) - prior.log_slab(from))
    }

    fn unfold(&self, to: &mut Point, folded: f64, noise: f64, rng: &mut Rng) -> Option<(f64, f64)> {
        let (problem, tail) = (self.problem, to.sizes.by_weight(None, rng));
        let ((whole, size), unfolded) = (to.sizes.large[tail].clone(), rng.random_range(LEAST_MAJORITY..1.0));
        let (kept, gap) = (whole * folded / (noise * unfolded), problem.level(&size));
        (kept.min(whole - kept) > to.sizes.threshold).then_some(())?;
        let bulk = problem.draw_near(bulk_near(gap), rng);
        let level = (gap + (2.0 * unfolded - 1.0) * problem.level(&bulk)) / unfolded;
        to.sizes.large[tail] = (kept, problem.grown(&size, (level / gap).ln()));
        to.sizes.large.push((whole - kept, bulk));
        Some((unfolded, self.log_unfold_ratio(to, [tail, to.sizes.large.len() - 1], Jump { unfolded, folded, gap })))
    }

    fn fold(&self, to: &mut Point, unfolded: f64, noise: f64, rng: &mut Rng) -> Option<(f64, f64)> {
        (to.sizes.large.len() > 1 && unfolded > LEAST_MAJORITY).then_some(())?;
        let (problem, bulk) = (self.problem, to.sizes.by_weight(None, rng));
        let tail = to.sizes.by_weight(Some(bulk), rng);
        let ((kept, size), (given, small)) = (&to.sizes.large[tail], &to.sizes.large[bulk]);
        let (whole, level) = (kept + given, problem.level(size));
        let folded = kept / whole * unfolded * noise;
        let gap = unfolded * level - (2.0 * unfolded - 1.0) * problem.level(small);
        (folded < 1.0 && gap > 0.0).then_some(())?;
        let log_ratio = -self.log_unfold_ratio(to, [tail, bulk], Jump { unfolded, folded, gap });
        to.sizes.large[tail] = (whole, problem.grown(size, (gap / level).ln()));
        to.sizes.large.swap_remove(bulk);
        Some((folded, log_ratio))
    }

    /// Of the jump that leads to this point.
    fn log_unfold_ratio(&self, point: &Point, [tail, bulk]: [usize; 2], Jump { unfolded, folded, gap }: Jump) -> f64 {
        let large = &point.sizes.large;
        let (total, (kept, size), (given, small)) =
            (large.iter().map(|(weight, _)| weight).sum::<f64>(), &large[tail], &large[bulk]);
        let forward = (kept + given) / total / (1.0 - LEAST_MAJORITY);
        let backward = given / total * kept / (total - given);
        let of_weights = point.parameters.alpha * (kept + given) / (given * folded);
        let of_level = gap / (unfolded * self.problem.level(size));
        (of_weights * of_level * backward / forward).ln() - self.problem.log_near(bulk_near(gap), small)
    }
}
