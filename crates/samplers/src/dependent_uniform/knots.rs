//! One side's atoms at the doses where they have rows. Elsewhere their paths are integrated out.

use rand::RngExt;
use stickbreak_numerics::seeds::Rng;
use stickbreak_numerics::vector::sum_ln;

use super::process::{Link, Process, links};
use crate::variates::truncated_normal;

/// An atom's rows at one dose.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub rows: f64,
    pub farthest: f64,
}

struct Knot {
    site: usize,
    dose: f64,
    log: f64,
    rows: f64,
    least_log: f64,
}

/// Every atom's knots, one atom after another.
#[derive(Default)]
pub struct Knots {
    knots: Vec<Knot>,
    /// From each knot's dose to that of the one before. Infinite for an atom's first.
    gaps: Vec<f64>,
    /// How many each atom has.
    pub counts: Vec<usize>,
}

/// Sums over the links: of the weights 1, t and t^2 that the mean and variance need, and of log shares.
#[derive(Default)]
pub struct Sums {
    pub count: usize,
    pub ones: f64,
    pub values: f64,
    pub squares: f64,
    pub log_shares: f64,
}

impl Knots {
    pub fn add_atom(&mut self, logs: &[f64], tallies: &[Tally], doses: &[f64]) {
        let (before, mut last) = (self.knots.len(), f64::NEG_INFINITY);
        for (site, tally) in tallies.iter().enumerate().filter(|(_, tally)| tally.rows > 0.0) {
            // The margin keeps the row inside in single precision too.
            self.knots.push(Knot {
                site,
                dose: doses[site],
                log: logs[site],
                rows: tally.rows,
                least_log: tally.farthest.ln() + 3e-7,
            });
            self.gaps.push(doses[site] - std::mem::replace(&mut last, doses[site]));
        }
        self.counts.push(self.knots.len() - before);
    }

    pub fn count(&self) -> usize {
        self.knots.len()
    }

    pub fn rows(&self) -> f64 {
        self.knots.iter().map(|knot| knot.rows).sum()
    }

    pub fn sums(&self, process: &Process) -> Sums {
        let links = links(process.decay, &self.gaps);
        let log_shares = sum_ln(&links.iter().map(|link| link.share).collect::<Vec<_>>());
        let (mut sums, mut last) = (Sums { count: links.len(), log_shares, ..Sums::default() }, 0.0);
        for (knot, Link { correlation, share }) in self.knots.iter().zip(links) {
            let (value, precision) = (knot.log - process.mean, share.recip());
            let innovation = value - correlation * std::mem::replace(&mut last, value);
            sums.ones += (1.0 - correlation).powi(2) * precision;
            sums.values += (1.0 - correlation) * innovation * precision;
            sums.squares += innovation * innovation * precision;
        }
        sums
    }

    /// Raises or lowers tents of every width, since single knots would take very long to change a path's shape.
    pub fn update(&mut self, process: &Process, rng: &mut Rng) {
        let links = links(process.decay, &self.gaps);
        let ties: Vec<_> = links.iter().map(|link| (link.correlation, 1.0 / (process.variance * link.share))).collect();
        let (mut knots, mut ties, mut heights) = (&mut self.knots[..], &ties[..], Vec::new());
        for &count in &self.counts {
            let (own, ties) = knots.split_off_mut(..count).zip(ties.split_off(..count)).expect("they were counted");
            for reach in (0..=count.next_power_of_two().ilog2()).map(|level| 1 << level) {
                for peak in (rng.random_range(0..reach.min(count))..count).step_by(reach) {
                    let first = tent(own, peak, reach, &mut heights);
                    raise(own, ties, first, &heights, process.mean, rng);
                }
            }
        }
    }

    /// Writes each atom's knots to its path, and draws the rest of it. `steps` links each dose to the one before.
    pub fn fill<'a>(
        &self,
        paths: impl Iterator<Item = &'a mut [f64]>,
        process: &Process,
        steps: &[Link],
        rng: &mut Rng,
    ) {
        let mut left = &self.knots[..];
        for (logs, &count) in paths.zip(&self.counts) {
            let knots = left.split_off(..count).expect("they were counted");
            process.bridge(knots.iter().map(|knot| (knot.site, knot.log)), steps, logs, rng);
        }
    }
}

/// Heights that fall from one to zero at `reach` knots from the peak, or stay level past the path's end. Gives the first one's place.
fn tent(knots: &[Knot], peak: usize, reach: usize, heights: &mut Vec<f64>) -> usize {
    let slope = |foot: usize| knots.get(foot).map_or(0.0, |foot| (knots[peak].dose - foot.dose).recip());
    let (up, down, first) = (slope(peak.wrapping_sub(reach)), slope(peak + reach), (peak + 1).saturating_sub(reach));
    let height = |knot: &Knot, slope: f64| 1.0 + slope * (knot.dose - knots[peak].dose);
    heights.clear();
    heights.extend(knots[first..peak].iter().map(|knot| height(knot, up)));
    heights.extend(knots[peak..knots.len().min(peak + reach)].iter().map(|knot| height(knot, down)));
    first
}

/// A Gibbs draw of the multiple of `heights` to add. Each row gives a factor of one over the atom, and the farthest a lower bound on it.
///
/// A tie is a knot's correlation with the one before, and its precision given that one.
fn raise(knots: &mut [Knot], ties: &[(f64, f64)], first: usize, heights: &[f64], mean: f64, rng: &mut Rng) {
    let mut last = (0.0, knots.get(first.wrapping_sub(1)).map_or(0.0, |knot| knot.log - mean));
    let (mut precision, mut pull, mut least) = (0.0, 0.0, f64::NEG_INFINITY);
    for ((knot, (correlation, tie)), &height) in
        knots[first..].iter().zip(&ties[first..]).zip(heights.iter().chain([&0.0]))
    {
        let (change, innovation) = (height - correlation * last.0, knot.log - mean - correlation * last.1);
        precision += tie * change * change;
        pull -= tie * change * innovation + knot.rows * height;
        if height > 0.0 && knot.least_log - knot.log > least * height {
            least = (knot.least_log - knot.log) / height;
        }
        last = (height, knot.log - mean);
    }
    let rise = truncated_normal(pull / precision, precision.sqrt().recip(), least, f64::INFINITY, rng);
    knots[first..].iter_mut().zip(heights).for_each(|(knot, height)| knot.log += rise * height);
}
