//! Moves of theta given the labels and the signs.
//!
//! A row far out fixes theta V or (1 - theta) V. So as theta moves, each atom grows or shrinks to
//! keep the lobe that holds its farthest rows in place.

use rand::RngExt;
use stickbreak_numerics::seeds::Rng;

use super::prior::Problem;
use super::sampler::State;
use crate::variates::{log_uniform, size_between};

const STEPS: usize = 8;

/// Sums over the rows of one atom and one sign, in sigmas. A shift is a lean times a size.
#[derive(Clone, Copy, Default)]
struct Lobe {
    squared_shifts: f64,
    products: f64,
    squared_errors: f64,
}

impl Problem<'_> {
    pub fn slide_theta(&self, state: &mut State, leans: &mut [f64], errors: &[f64], rng: &mut Rng) {
        let (first, precision) = (state.parameters.theta, state.parameters.sigma2.recip());
        let (mut lobes, mut counts) = (vec![[Lobe::default(); 2]; state.partition.atoms.len()], [0.0; 2]);
        let rows = state.partition.labels.iter().zip(&*leans).zip(self.sizes_by_row(state)).zip(errors);
        for (((&label, lean), size), error) in rows {
            let (sign, shift) = (usize::from(*lean < 0.0), lean * size);
            let lobe = &mut lobes[label as usize][sign];
            lobe.squared_shifts += precision * shift * shift;
            lobe.products += precision * shift * error;
            lobe.squared_errors += precision * error * error;
            counts[sign] += 1.0;
        }
        // Each atom's shares of the two lobes' changes. They rest on the errors alone, which do not move.
        let grips = lobes.iter().map(|own| {
            let [up, down] = own.map(|lobe| lobe.squared_errors.powi(2));
            [up, down].map(|grip| grip / (up + down + 1.0))
        });
        let grips: Vec<_> = grips.collect();
        let stretches = |theta: f64| [theta / first, (1.0 - theta) / (1.0 - first)];
        let growth = |[up, down]: [f64; 2], logs: [f64; 2]| -(up * logs[0] + down * logs[1]);
        let log_density = |theta: f64| {
            let logs = stretches(theta).map(f64::ln);
            let of_atom = |((lobes, grips), atom): ((&[Lobe; 2], &[f64; 2]), &Vec<f64>)| {
                let step = growth(*grips, logs);
                let factor = step.exp();
                let of_lobe = |(lobe, stretch): (&Lobe, f64)| {
                    stretch * factor * (lobe.products - 0.5 * stretch * factor * lobe.squared_shifts)
                };
                lobes.iter().zip(stretches(theta)).map(of_lobe).sum::<f64>()
                    + self.log_base_grown(state.parameters.tau, atom, step)
            };
            let atoms = lobes.iter().zip(&grips).zip(&state.partition.atoms);
            counts[0] * logs[0] + counts[1] * logs[1] + atoms.map(of_atom).sum::<f64>()
        };
        let (mut theta, mut current) = (first, log_density(first));
        for _ in 0..STEPS {
            let proposal = match rng.random_bool(0.7) {
                true => self.walk_theta(theta, size_between(2.0, 10.0, rng) / (leans.len() as f64).sqrt(), rng),
                false => Some(self.propose_theta(theta, rng)),
            };
            let Some((moved, log_ratio)) = proposal.filter(|(moved, _)| state.settling.allows(*moved)) else {
                continue;
            };
            let found = log_density(moved);
            if found - current + log_ratio > log_uniform(rng) {
                (theta, current) = (moved, found);
            }
        }
        let logs = stretches(theta).map(f64::ln);
        state.partition.atoms.iter_mut().zip(grips).for_each(|(atom, grips)| self.grow(atom, growth(grips, logs)));
        leans.iter_mut().for_each(|lean| *lean = if *lean > 0.0 { theta } else { theta - 1.0 });
        state.parameters.theta = theta;
    }
}
