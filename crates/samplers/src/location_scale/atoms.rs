//! Moves of the large atoms with the labels summed out. Given their labels, many rows would hold G almost still.
//!
//! Two atoms split, merge and shift with their weight, mean and variance kept (Richardson and Green, 1997).

use rand::RngExt;
use stickbreak_numerics::seeds::Rng;

use super::kernel::Errors;
use crate::clusters::{ScalarNormal, Summed};
use crate::variates::{choose, log_normal_density, log_uniform, normal, size_between};

/// A weight, with a mean and a variance.
type Weighted = (f64, [f64; 2]);
type Atoms = Summed<[f64; 2]>;

/// The sds of a split's division.
const SPREADS: [f64; 3] = [3.0, 0.4, 0.8];
/// Of the grid, in units, at a thousand rows.
const SPACING: f64 = 0.22;

#[derive(Clone, Copy, PartialEq)]
enum Move {
    Birth,
    Death,
    One,
    Split,
    Merge,
    Pair,
}

/// Each is as likely as any other.
const MOVES: [Move; 7] = [Move::Birth, Move::Death, Move::One, Move::Split, Move::Merge, Move::Pair, Move::Pair];

/// Two atoms as one, and how they divide it.
#[derive(Clone, Copy)]
struct Pair {
    whole: Weighted,
    /// The log ratio of the weights, the inverse tanh of the correlation with the label, and the log ratio of the variances.
    division: [f64; 3],
}

impl Pair {
    fn of((one, [first, own]): Weighted, (two, [second, other]): Weighted) -> Self {
        let share = one / (one + two);
        let (within, gap) = (other + share * (own - other), (second - first) * (share * (1.0 - share)).sqrt());
        Self {
            whole: (one + two, [second + share * (first - second), within + gap * gap]),
            division: [(one / two).ln(), (gap / within.sqrt()).asinh(), (own / other).ln()],
        }
    }

    fn parts(self) -> [Weighted; 2] {
        let ((weight, [mean, variance]), [odds, stretch, ratio]) = (self.whole, self.division.map(f64::exp));
        let (share, rest) = (odds / (1.0 + odds), 1.0 / (1.0 + odds));
        let within = variance / (0.5 * (stretch + 1.0 / stretch)).powi(2);
        let gap = 0.5 * (stretch - 1.0 / stretch) * (within / (share * rest)).sqrt();
        let other = within / (share * ratio + rest);
        [(weight * share, [mean - rest * gap, other * ratio]), (weight * rest, [mean + share * gap, other])]
    }
}

pub struct AtomWalk<'a> {
    pub base: &'a ScalarNormal,
    pub concentration: f64,
    pub rows: usize,
}

impl AtomWalk<'_> {
    pub fn run(&self, atoms: &mut Atoms, errors: &Errors, rng: &mut Rng) {
        let (grid, counts) = errors.binned(atoms, (SPACING * (1000.0 / self.rows as f64).powf(0.2)) as f32);
        let rough = |atoms: &Atoms| atoms.log_likelihood(&grid, counts.len(), Some(&counts), f64::NEG_INFINITY);
        let exact = |atoms: &Atoms| atoms.log_likelihood(errors, self.rows, None, f64::NEG_INFINITY);
        let mut current = atoms.on_grid();
        let start = rough(&current);
        let mut reached = start;
        for _ in 0..(self.rows / 15).clamp(40, 400) {
            let mut moved = current.clone();
            let Some(log_ratio) = self.propose(&mut moved, rng) else { continue };
            let found = rough(&moved);
            if found - reached + log_ratio > log_uniform(rng) {
                (current, reached) = (moved, found);
            }
        }
        current.pinned.clone_from(&atoms.pinned);
        if (exact(&current) - exact(atoms)) - (reached - start) > log_uniform(rng) {
            *atoms = current;
        }
    }

    /// Gives the log acceptance ratio less the likelihood.
    fn propose(&self, atoms: &mut Atoms, rng: &mut Rng) -> Option<f64> {
        let (count, step) = (atoms.large.len(), size_between(3.0 / (self.rows as f64).sqrt(), 1.0, rng));
        let first = (count > 0).then(|| rng.random_range(0..count))?;
        let log_ratio = match MOVES[rng.random_range(0..MOVES.len())] {
            Move::Birth => atoms.birth(&self.concentration, |_, rng| self.base.draw(rng), rng)?,
            Move::Death => atoms.death(&self.concentration, rng)?.0,
            Move::One => {
                let (weight, [mean, variance]) = atoms.large[first];
                let (reach, growth) = ((step / weight.sqrt()).min(1.5), normal(rng));
                let stretch = (0.25 * reach * growth).exp();
                let moved = [mean + 0.5 * reach * variance.sqrt() * stretch * normal(rng), variance * stretch.powi(4)];
                atoms.large[first].1 = moved;
                self.base.log_density(moved) - self.base.log_density([mean, variance])
            }
            Move::Split => {
                let pair = Pair { whole: atoms.large[first], division: SPREADS.map(|spread| spread * normal(rng)) };
                let [one, two] = pair.parts();
                atoms.large[first] = one;
                atoms.large.push(two);
                self.log_split_ratio(atoms, [first, count], pair)
            }
            kind @ (Move::Merge | Move::Pair) => {
                let second = (count > 1).then(|| choose(closeness(atoms, first), rng))?;
                let mut pair = Pair::of(atoms.large[first], atoms.large[second]);
                if kind == Move::Merge {
                    let log_ratio = -self.log_split_ratio(atoms, [first, second], pair);
                    atoms.large[first] = pair.whole;
                    atoms.large.swap_remove(second);
                    return Some(log_ratio);
                }
                let before = self.log_pair(atoms, [first, second]);
                pair.division.iter_mut().zip(SPREADS).for_each(|(value, spread)| *value += step * spread * normal(rng));
                [atoms.large[first], atoms.large[second]] = pair.parts();
                self.log_pair(atoms, [first, second]) - before
            }
        };
        atoms.large.iter().all(|(weight, _)| *weight > atoms.threshold).then_some(log_ratio)
    }

    /// The chance of choosing two atoms, times their prior density in the terms of a [`Pair`], less what its whole fixes.
    fn log_pair(&self, atoms: &Atoms, [first, second]: [usize; 2]) -> f64 {
        let chance = |from: usize, to: usize| {
            closeness(atoms, from).nth(to).unwrap_or(0.0) / closeness(atoms, from).sum::<f64>()
        };
        let ((one, own), (two, other)) = (atoms.large[first], atoms.large[second]);
        let chosen = (chance(first, second) + chance(second, first)) / atoms.large.len() as f64;
        (chosen * (one + two) / (one * two).sqrt()).ln() + self.base.log_density(own) + self.base.log_density(other)
    }

    /// Of the split that leads to these atoms. Either of them could have come first.
    fn log_split_ratio(&self, atoms: &Atoms, places: [usize; 2], pair: Pair) -> f64 {
        let (whole, others) = (pair.whole.1, (atoms.large.len() - 1) as f64);
        let proposal = pair.division.iter().zip(SPREADS).map(|(&value, sd)| log_normal_density(value, 0.0, sd * sd));
        self.log_pair(atoms, places) + (0.5 * self.concentration * others * whole[1].sqrt()).ln()
            - self.base.log_density(whole)
            - proposal.sum::<f64>()
    }
}

/// How readily each other atom is paired with this one.
fn closeness(atoms: &Atoms, own: usize) -> impl Iterator<Item = f64> + Clone {
    let [mean, variance] = atoms.large[own].1;
    atoms.large.iter().enumerate().map(move |(place, (_, [centre, spread]))| {
        let distance =
            (0.5 * (mean - centre).powi(2) * (variance + spread) + (variance - spread).powi(2)) / (variance * spread);
        if place == own { 0.0 } else { (0.5 + distance).powi(-2) }
    })
}
