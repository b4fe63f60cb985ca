//! Updates given the labels. An atom is its side, and then its logarithm at each dose.

use rand::RngExt;
use stickbreak_input::NumberOr;
use stickbreak_numerics::linear::residuals;
use stickbreak_numerics::seeds::Rng;

use super::knots::{Knots, Sums, Tally};
use super::prior::Problem;
use super::process::{Process, links};
use super::sampler::State;
use crate::priors::{draw_concentration, draw_variance};
use crate::scale_mixture::{ABOVE, BELOW};
use crate::variates::{log_uniform, normal, size_between};

/// Many knots hold the paths' roughness almost still, so there is one round of updates for each so many.
const KNOTS_PER_ROUND: usize = 40;
const MOST_ROUNDS: usize = 20;

impl Problem<'_> {
    /// Gives the errors.
    fn impute(&self, State { beta, y, partition, .. }: &mut State, rng: &mut Rng) -> Vec<f64> {
        let standard = &self.data.standard;
        let mut errors = residuals(y, &self.x, beta.as_slice());
        for bounds in &self.bounds {
            let (row, atom) = (bounds.row, partition.atom_of(bounds.row));
            let (line, scale) = (y[row] - errors[row], atom[1 + self.sites[row]].exp());
            let (low, high) = if atom[0] == BELOW as f64 { (-scale, 0.0) } else { (0.0, scale) };
            let (low, high) =
                (low.max(bounds.lower - standard.offset - line), high.min(bounds.upper - standard.offset - line));
            if low < high {
                errors[row] = rng.random_range(low..high);
                y[row] = line + errors[row];
            }
        }
        errors
    }

    pub fn update_given_labels(&self, state: &mut State, rng: &mut Rng) {
        let (errors, doses) = (self.impute(state, rng), &self.doses);
        let (State { partition, processes, .. }, count) = (state, doses.values.len());
        let mut tallies = vec![Tally::default(); partition.atoms.len() * count];
        for ((&label, site), error) in partition.labels.iter().zip(&self.sites).zip(errors) {
            let tally = &mut tallies[label as usize * count + site];
            *tally = Tally { rows: tally.rows + 1.0, farthest: error.abs().max(tally.farthest) };
        }
        for side in [BELOW, ABOVE] {
            let (mut knots, process) = (Knots::default(), &mut processes[side]);
            let atoms = partition.atoms.iter().zip(tallies.chunks(count));
            for (atom, tallies) in atoms.filter(|(atom, _)| atom[0] == side as f64) {
                knots.add_atom(&atom[1..], tallies, &doses.values);
            }
            for _ in 0..(knots.count() / KNOTS_PER_ROUND).clamp(1, MOST_ROUNDS) {
                knots.update(process, rng);
                self.update_process(process, &knots, rng);
            }
            process.concentration =
                draw_concentration(self.alpha, process.concentration, knots.counts.len(), knots.rows() as u64, rng);
            let paths = partition.atoms.iter_mut().filter(|atom| atom[0] == side as f64).map(|atom| &mut atom[1..]);
            knots.fill(paths, process, &links(process.decay, &doses.gaps), rng);
        }
    }

    fn update_process(&self, process: &mut Process, knots: &Knots, rng: &mut Rng) {
        // The decay and the variance lie along a ridge, so the variance is integrated out of the decay's move.
        let log_density = |sums: &Sums| match self.variance {
            NumberOr::Number(fixed) => -0.5 * (sums.log_shares + sums.squares / fixed.0),
            NumberOr::Prior(prior) => {
                -0.5 * sums.log_shares
                    - (prior.shape.0 + 0.5 * sums.count as f64) * (prior.scale.0 + 0.5 * sums.squares).ln()
            }
        };
        let mut sums = knots.sums(process);
        for _ in 0..2 {
            let Some((decay, log_ratio)) = self.propose_decay(process.decay, size_between(0.2, 1.5, rng), rng) else {
                continue;
            };
            let moved = knots.sums(&Process { decay, ..*process });
            if log_density(&moved) - log_density(&sums) + log_ratio > log_uniform(rng) {
                (process.decay, sums) = (decay, moved);
            }
        }
        process.variance = draw_variance(self.variance, sums.count, sums.squares, rng);
        if let (mean, sd @ 1e-100..) = self.mean {
            let precision = sums.ones / process.variance + sd.powi(-2);
            process.mean += (sums.values / process.variance + (mean - process.mean) / (sd * sd)) / precision
                + normal(rng) / precision.sqrt();
        }
    }
}
