//! Updates given the labels. A path is integrated out wherever it has no row, and then filled in again.
//!
//! An atom is its side, and then its logarithm at each dose.

use rand::RngExt;
use stickbreak_input::NumberOr;
use stickbreak_numerics::linear::residuals;
use stickbreak_numerics::seeds::Rng;

use super::prior::Problem;
use super::process::{Process, link};
use super::sampler::State;
use crate::priors::{draw_concentration, draw_variance};
use crate::scale_mixture::{ABOVE, BELOW};
use crate::variates::{log_uniform, normal, size_between, truncated_normal};

/// An atom at a dose where it has rows.
#[derive(Clone, Copy)]
struct Knot {
    site: usize,
    dose: f64,
    log: f64,
    rows: f64,
    farthest: f64,
}

/// Sums over the steps between knots: of the weights 1, t and t^2 that the mean and variance need, and of log shares.
#[derive(Default)]
struct Sums {
    count: usize,
    ones: f64,
    values: f64,
    squares: f64,
    log_shares: f64,
}

impl Sums {
    fn about(process: &Process, paths: &[Vec<Knot>]) -> Self {
        let mut sums = Self::default();
        for knots in paths {
            let mut last = (f64::NEG_INFINITY, 0.0);
            for knot in knots {
                let ((correlation, share), value) = (link(process.decay, knot.dose - last.0), knot.log - process.mean);
                let innovation = value - correlation * last.1;
                sums.count += 1;
                sums.ones += (1.0 - correlation).powi(2) / share;
                sums.values += (1.0 - correlation) * innovation / share;
                sums.squares += innovation * innovation / share;
                sums.log_shares += share.ln();
                last = (knot.dose, value);
            }
        }
        sums
    }
}

impl Problem<'_> {
    pub fn update_given_labels(&self, state: &mut State, rng: &mut Rng) {
        let (State { beta, y, partition, processes, .. }, Problem { data, doses, .. }) = (state, self);
        let mut errors = residuals(y, &data.standard.x, beta.as_slice());
        for bounds in &self.bounds {
            let (row, atom) = (bounds.row, partition.atom_of(bounds.row));
            let (line, scale) = (y[row] - errors[row], atom[1 + doses.sites[row]].exp());
            let (low, high) = if atom[0] == BELOW as f64 { (-scale, 0.0) } else { (0.0, scale) };
            let (low, high) = (
                low.max(bounds.lower - data.standard.offset - line),
                high.min(bounds.upper - data.standard.offset - line),
            );
            if low < high {
                errors[row] = rng.random_range(low..high);
                y[row] = line + errors[row];
            }
        }
        let mut tallies = vec![(0.0, 0.0); partition.atoms.len() * doses.values.len()];
        for ((&label, site), error) in partition.labels.iter().zip(&doses.sites).zip(errors) {
            let (rows, farthest) = &mut tallies[label as usize * doses.values.len() + site];
            (*rows, *farthest) = (*rows + 1.0, error.abs().max(*farthest));
        }
        for side in [BELOW, ABOVE] {
            let own = partition
                .atoms
                .iter_mut()
                .zip(tallies.chunks(doses.values.len()))
                .filter(|(atom, _)| atom[0] == side as f64);
            let (atoms, tallies): (Vec<_>, Vec<_>) = own.unzip();
            let knots = |(atom, tallies): (&&mut Vec<f64>, &&[(f64, f64)])| {
                let knot = |(site, &(rows, farthest))| Knot {
                    site,
                    dose: doses.values[site],
                    log: atom[1 + site],
                    rows,
                    farthest,
                };
                tallies.iter().enumerate().filter(|(_, tally)| tally.0 > 0.0).map(knot).collect()
            };
            let (mut paths, process): (Vec<Vec<Knot>>, _) =
                (atoms.iter().zip(&tallies).map(knots).collect(), &mut processes[side]);
            paths.iter_mut().for_each(|knots| update_knots(knots, process, rng));
            self.update_process(process, &paths, rng);
            atoms
                .into_iter()
                .zip(&paths)
                .for_each(|(atom, knots)| fill(&mut atom[1..], knots, &doses.values, process, rng));
        }
    }

    fn update_process(&self, process: &mut Process, paths: &[Vec<Knot>], rng: &mut Rng) {
        // The decay and the variance lie along a ridge, so the variance is integrated out of the decay's move.
        let log_density = |sums: &Sums| match self.variance {
            NumberOr::Number(fixed) => -0.5 * (sums.log_shares + sums.squares / fixed.0),
            NumberOr::Prior(prior) => {
                -0.5 * sums.log_shares
                    - (prior.shape.0 + 0.5 * sums.count as f64) * (prior.scale.0 + 0.5 * sums.squares).ln()
            }
        };
        let mut sums = Sums::about(process, paths);
        for _ in 0..2 {
            let Some(decay) = self.propose_decay(process.decay, size_between(0.05, 0.5, rng), rng) else { continue };
            let moved = Sums::about(&Process { decay, ..*process }, paths);
            if log_density(&moved) - log_density(&sums) > log_uniform(rng) {
                (process.decay, sums) = (decay, moved);
            }
        }
        process.variance = draw_variance(self.variance, sums.count, sums.squares, rng);
        if let (mean, sd @ 1e-100..) = self.mean {
            let precision = sums.ones / process.variance + sd.powi(-2);
            process.mean += (sums.values / process.variance + (mean - process.mean) / (sd * sd)) / precision
                + normal(rng) / precision.sqrt();
        }
        let rows: f64 = paths.iter().flatten().map(|knot| knot.rows).sum();
        process.concentration = draw_concentration(self.alpha, process.concentration, paths.len(), rows as u64, rng);
    }
}

/// Each row gives a factor of one over the atom, and the farthest a lower bound on it.
fn update_knots(knots: &mut [Knot], process: &Process, rng: &mut Rng) {
    for place in 0..knots.len() {
        let neighbours =
            [place.wrapping_sub(1), place + 1].map(|other| knots.get(other).map(|knot| (knot.dose, knot.log)));
        let (knot, (mean, variance)) = (knots[place], process.between(knots[place].dose, neighbours));
        // The margin keeps the row inside in single precision too.
        knots[place].log = truncated_normal(
            mean - knot.rows * variance,
            variance.sqrt(),
            knot.farthest.ln() + 3e-7,
            f64::INFINITY,
            rng,
        );
    }
}

fn fill(logs: &mut [f64], mut knots: &[Knot], doses: &[f64], process: &Process, rng: &mut Rng) {
    let mut last = None;
    for (site, (log, &dose)) in logs.iter_mut().zip(doses).enumerate() {
        *log = match knots.first() {
            Some(knot) if knot.site == site => knots.split_off_first().expect("it has a first").log,
            next => {
                let (mean, variance) = process.between(dose, [last, next.map(|knot| (knot.dose, knot.log))]);
                mean + variance.sqrt() * normal(rng)
            }
        };
        last = Some((dose, *log));
    }
}
