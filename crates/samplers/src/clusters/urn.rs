//! Gibbs updates of the labels with the weights integrated out.
//!
//! This is Neal's (2000) algorithm 8 with one spare atom that is reused (Favaro and Teh, 2013). A
//! row that is alone has its atom's mean integrated out, so that new clusters open as readily as
//! under a conjugate base measure.

use std::ops::Range;

use rand::RngExt;
use stickbreak_numerics::elementary::exp2_negative_single;
use stickbreak_numerics::seeds::Rng;
use stickbreak_numerics::vector::{sum, sum_ln};
use stickbreak_numerics::vectorised;

use super::{Atom, Partition};

/// The most rows that are evaluated at once.
pub const CHUNK: usize = 256;

pub trait Urn {
    fn draw_base(&self, rng: &mut Rng) -> Atom;

    /// Up to a constant that is the same for every atom.
    fn log_likelihoods(&self, atom: &[f64], rows: Range<usize>, out: &mut [f64]);

    /// The atom whose likelihood is this one's, averaged over the part that `settled` draws.
    fn widened(&self, atom: &[f64]) -> Atom;

    /// The atom with that part drawn given one row.
    fn settled(&self, atom: &[f64], row: usize, rng: &mut Rng) -> Atom;
}

/// The likelihoods of a chunk of rows, each over the greatest that an occupied atom gave it at first.
struct Table {
    rows: Range<usize>,
    logs: Vec<[f64; CHUNK]>,
    greatest: [f64; CHUNK],
    columns: Vec<[f32; CHUNK]>,
}

impl Table {
    fn new() -> Self {
        Self { rows: 0..0, logs: Vec::new(), greatest: [0.0; CHUNK], columns: Vec::new() }
    }

    fn fill(&mut self, urn: &impl Urn, atoms: &[Atom], rows: Range<usize>) {
        self.logs.resize(atoms.len().max(self.logs.len()), [0.0; CHUNK]);
        self.columns.resize(atoms.len(), [0.0; CHUNK]);
        self.greatest.fill(f64::MIN);
        for (atom, logs) in atoms.iter().zip(&mut self.logs) {
            urn.log_likelihoods(atom, rows.clone(), &mut logs[..rows.len()]);
            vectorised!(for (greatest, &log) in self.greatest.iter_mut().zip(&logs[..rows.len()]) {
                *greatest = if log > *greatest { log } else { *greatest };
            });
        }
        self.rows = rows;
        (0..atoms.len()).for_each(|index| self.columns[index] = self.relative(index, 0));
    }

    fn relative(&self, index: usize, first: usize) -> [f32; CHUNK] {
        let (mut column, places) = ([0.0; CHUNK], first / 8 * 8..self.rows.len().next_multiple_of(8));
        vectorised!({
            let logs = self.greatest[places.clone()].iter().zip(&self.logs[index][places.clone()]);
            column[places.clone()]
                .iter_mut()
                .zip(logs)
                .for_each(|(gap, (greatest, log))| *gap = (greatest - log) as f32);
            for value in &mut column[places] {
                *value = exp2_negative_single(value.clamp(-60.0, 62.0) * std::f32::consts::LOG2_E);
            }
        });
        column
    }

    /// Of another atom, from the place `first` on.
    fn column(&mut self, urn: &impl Urn, atom: &[f64], first: usize) -> [f32; CHUNK] {
        urn.log_likelihoods(atom, self.rows.start + first..self.rows.end, &mut self.logs[0][first..self.rows.len()]);
        self.relative(0, first)
    }
}

impl Partition {
    /// Of the rows under the occupied atoms with these weights, less the kernel's constant.
    pub fn log_likelihood(&self, urn: &impl Urn, weights: &[f64]) -> f64 {
        let (mut table, mut total) = (Table::new(), 0.0);
        for start in (0..self.labels.len()).step_by(CHUNK) {
            table.fill(urn, &self.atoms, start..self.labels.len().min(start + CHUNK));
            let (mut sums, count) = ([0.0; CHUNK], table.rows.len());
            vectorised!(for (column, weight) in table.columns.iter().zip(weights) {
                sums.iter_mut().zip(&column[..count]).for_each(|(sum, &value)| *sum += weight * f64::from(value));
            });
            total += sum_ln(&sums[..count]) + sum(&table.greatest[..count]);
        }
        total
    }

    pub fn relabel(&mut self, urn: &impl Urn, concentration: f64, rng: &mut Rng) {
        let mut table = Table::new();
        let (mut spare, mut marks) = (urn.draw_base(rng), [0u32; CHUNK]);
        let mut sizes: Vec<f32> = self.counts.iter().map(|&count| count as f32).collect();
        for start in (0..self.labels.len()).step_by(CHUNK) {
            table.fill(urn, &self.atoms, start..self.labels.len().min(start + CHUNK));
            let mut alone = table.column(urn, &urn.widened(&spare), 0);
            rng.fill(&mut marks[..table.rows.len()]);
            for (place, row) in table.rows.clone().enumerate() {
                let own = self.labels[row] as usize;
                self.counts[own] -= 1;
                sizes[own] = self.counts[own] as f32;
                if self.counts[own] == 0 {
                    spare.clone_from(&self.atoms[own]);
                    alone = table.column(urn, &urn.widened(&spare), place);
                }
                let mut parts = table.columns.iter().zip(&sizes).map(|(column, size)| column[place] * size);
                let total = parts.clone().map(f64::from).sum::<f64>() + concentration * f64::from(alone[place]);
                let mut left = total * f64::from(marks[place]) / 2f64.powi(32);
                let passed = |part: f32| {
                    left -= f64::from(part);
                    left < 0.0
                };
                let chosen = parts.position(passed).unwrap_or_else(|| {
                    let slot = self.counts.iter().position(|&count| count == 0).unwrap_or(self.atoms.len());
                    if slot == self.atoms.len() {
                        self.atoms.push(Atom::new());
                        self.counts.push(0);
                        sizes.push(0.0);
                        table.columns.push([0.0; CHUNK]);
                    }
                    self.atoms[slot] = urn.settled(&spare, row, rng);
                    table.columns[slot] = table.column(urn, &self.atoms[slot], place);
                    spare = urn.draw_base(rng);
                    alone = table.column(urn, &urn.widened(&spare), place);
                    slot
                });
                self.labels[row] = chosen as u32;
                self.counts[chosen] += 1;
                sizes[chosen] = self.counts[chosen] as f32;
            }
        }
        self.drop_empty();
    }
}
