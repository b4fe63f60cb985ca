//! Moves of beta that take the staircase's edges along.
//!
//! Each edge sits where the residuals happen to thin out, so with the edges held still beta can
//! hardly move. An edge that moves keeps its step's rise, which makes its weight proportional to
//! its scale. That is a translation of the log weights, under which their prior is invariant.

use rand::RngExt;
use stickbreak_numerics::elementary::{exp, exp_negative_single};
use stickbreak_numerics::seeds::Rng;
use stickbreak_numerics::vectorised;

use super::Uniform;
use super::sampler::State;
use super::steps::Place;
use crate::dirichlet::{Atom, sort_by_scale};
use crate::scale_mixture::{ABOVE, BELOW, Problem};
use crate::variates::{choose, log_uniform};

/// The places that each edge chooses among.
const CANDIDATES: usize = 8;
/// Between those places, as a share of the step in beta.
const SPACING: f64 = 0.8;
/// An edge with less weight than this many rows stays where it is.
const ROWS_THAT_MATTER: f64 = 8.0;

#[derive(Clone, Copy)]
pub struct StepSize {
    size: f64,
    acceptance: f64,
    tries: f64,
}

impl StepSize {
    /// Warm-up tunes it until this share of moves is accepted.
    pub fn new(size: f64, acceptance: f64) -> Self {
        Self { size, acceptance, tries: 0.0 }
    }

    fn draw(self, rng: &mut Rng) -> f64 {
        // Tiny steps are wasted, so the size stays away from zero.
        self.size * rng.random_range(0.5..1.5) * if rng.random() { 1.0 } else { -1.0 }
    }

    fn adapt(&mut self, accepted: bool) {
        self.tries += 1.0;
        self.size *= exp((f64::from(accepted) - self.acceptance) / (3.0 + 0.5 * self.tries.powf(0.75)));
    }
}

/// The same rises at new scales, with the total weight kept.
fn stretched(atoms: &[Atom], scales: impl Iterator<Item = f64>) -> Vec<Atom> {
    let mut moved: Vec<Atom> = atoms
        .iter()
        .zip(scales)
        .map(|(atom, scale)| Atom { weight: atom.weight * scale / atom.scale, scale })
        .collect();
    let factor = atoms.iter().map(|atom| atom.weight).sum::<f64>() / moved.iter().map(|atom| atom.weight).sum::<f64>();
    moved.iter_mut().for_each(|atom| atom.weight *= factor);
    moved
}

/// Evenly spaced places for one edge, among which it now stands at random.
struct Lattice {
    atom: usize,
    now: usize,
    scales: [f64; CANDIDATES],
}

impl Lattice {
    /// The chance of each place: its likelihood, with the other edges held still.
    fn chances(&self, state: &State, place: Place, side: usize, atoms: &[Atom]) -> [f64; CANDIDATES] {
        let own = atoms[self.atom];
        let outside: f64 =
            atoms.iter().filter(|atom| atom.scale > own.scale).map(|atom| atom.weight / atom.scale).sum();
        let rise = own.weight / own.scale;
        // The outermost edge drops to nothing, so a row beyond it all but rules a place out.
        let (gain, cost) = ((1.0 + rise / outside.max(1e-4 * rise)).ln(), rise * state.side_rows[side]);
        vectorised!({
            let mut chances = self.scales;
            if side == BELOW {
                chances.reverse();
                chances.iter_mut().for_each(|cut| *cut = -*cut);
            }
            chances = state.line.below(place, chances);
            if side == BELOW {
                chances.reverse();
            }
            let (gain, mut best) = (if side == BELOW { -gain } else { gain }, f64::MIN);
            for (chance, scale) in chances.iter_mut().zip(self.scales) {
                *chance = gain * *chance - cost * scale;
                best = if *chance > best { *chance } else { best };
            }
            for chance in &mut chances {
                *chance = f64::from(exp_negative_single((best - *chance) as f32));
            }
            let share = 1.0 / chances.iter().sum::<f64>();
            chances.iter_mut().for_each(|chance| *chance *= share);
            chances
        })
    }
}

impl Problem<'_, Uniform> {
    pub(super) fn move_intercept(&self, state: &mut State, adapting: bool, rng: &mut Rng) {
        let accepted = self.shift(state, state.shift_step.draw(rng), rng);
        if adapting {
            state.shift_step.adapt(accepted);
        }
    }

    /// With many rows the intercept can have modes that are many usual steps apart.
    pub(super) fn jump_intercept(&self, state: &mut State, rng: &mut Rng) {
        self.shift(state, state.shift_step.draw(rng) * rng.random_range(1.5..8.0), rng);
    }

    /// Shifts the intercept, and keeps every edge where it is among the responses.
    fn shift(&self, state: &mut State, step: f64, rng: &mut Rng) -> bool {
        let atoms = [(BELOW, step), (ABOVE, -step)].map(|(side, change)| {
            let atoms = &state.measures[side].large;
            stretched(atoms, atoms.iter().map(|atom| atom.scale + change))
        });
        self.try_move(state, Place { shift: state.place.shift + step, ..state.place }, atoms, 0.0, rng)
    }

    /// Moves along the line, and lets each edge that matters find a new place among the moved residuals.
    pub(super) fn move_slope(&self, state: &mut State, adapting: bool, rng: &mut Rng) {
        let step = state.slope_steps[state.coordinate].draw(rng);
        let (from, to) = (state.place, Place { along: state.place.along + step, ..state.place });
        let matters = |side: usize, atom: &Atom| atom.weight * state.side_rows[side] > ROWS_THAT_MATTER;
        let mut ratio = 1.0;
        let atoms = [BELOW, ABOVE].map(|side| {
            let atoms = &state.measures[side].large;
            let (mut scales, mut lattices): (Vec<f64>, Vec<Lattice>) =
                (atoms.iter().map(|atom| atom.scale).collect(), Vec::new());
            for (index, atom) in atoms.iter().enumerate().filter(|(_, atom)| matters(side, atom)) {
                let now = rng.random_range(0..CANDIDATES);
                let lattice = Lattice {
                    atom: index,
                    now,
                    scales: std::array::from_fn(|at| atom.scale + (at as f64 - now as f64) * SPACING * step.abs()),
                };
                let chances = lattice.chances(state, to, side, atoms);
                let chosen = choose(chances.into_iter(), rng);
                scales[index] = lattice.scales[chosen];
                ratio /= chances[chosen];
                lattices.push(lattice);
            }
            let moved = stretched(atoms, scales.into_iter());
            if atoms.iter().zip(&moved).any(|(old, new)| matters(side, old) != matters(side, new) || new.scale <= 0.0) {
                ratio = 0.0;
            } else {
                ratio *= lattices
                    .iter()
                    .map(|lattice| lattice.chances(state, from, side, &moved)[lattice.now])
                    .product::<f64>();
            }
            moved
        });
        let accepted = ratio > 0.0 && self.try_move(state, to, atoms, ratio.ln(), rng);
        if adapting {
            state.slope_steps[state.coordinate].adapt(accepted);
        }
    }

    /// `atoms` are in the order of the current ones.
    fn try_move(
        &self,
        state: &mut State,
        to: Place,
        mut atoms: [Vec<Atom>; 2],
        mut log_ratio: f64,
        rng: &mut Rng,
    ) -> bool {
        for (measure, moved) in state.measures.iter().zip(&mut atoms) {
            if !moved.iter().all(|atom| atom.scale > 0.0 && atom.weight > measure.threshold) {
                return false;
            }
            // The base measure's density is proportional to s^-(shape + 1) exp(-base_scale / s).
            let pairs = || measure.large.iter().zip(&*moved);
            log_ratio +=
                (self.process.base_shape + 1.0) * pairs().map(|(old, new)| old.scale / new.scale).product::<f64>().ln();
            log_ratio += measure.base_scale * pairs().map(|(old, new)| 1.0 / old.scale - 1.0 / new.scale).sum::<f64>();
            sort_by_scale(moved);
        }
        self.evaluate(state, to, [&atoms[BELOW], &atoms[ABOVE]]);
        log_ratio +=
            self.beta.log_density(&self.beta_at(state, to)) - self.beta.log_density(&self.beta_at(state, state.place));
        let accepted = log_ratio + state.spare.log() - state.current.log() > log_uniform(rng);
        if accepted {
            std::mem::swap(&mut state.current, &mut state.spare);
            state.measures.iter_mut().zip(atoms).for_each(|(measure, atoms)| measure.large = atoms);
            state.place = to;
        }
        accepted
    }
}
