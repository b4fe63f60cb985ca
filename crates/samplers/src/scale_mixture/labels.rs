//! Draws every row's label. Only each atom's number of rows is kept.

use rand::RngExt;
use stickbreak_numerics::seeds::Rng;
use stickbreak_numerics::vector::sum_pairs;

use super::{Kernel, RowSums};
use crate::dirichlet::{Atom, Measure};
use crate::variates::choose;

/// Rows whose running sums over the atoms fit the cache.
const CHUNK: usize = 256;

/// Its measure, and its place in [`Measure::atoms`].
type Placed = (usize, usize, Atom);

impl<K: Kernel> RowSums<K> {
    /// Adds to `counts`: by measure, then in the order of [`Measure::atoms`].
    pub fn count_labels(&self, measures: &[Measure], counts: &mut [Vec<u64>], rng: &mut Rng) {
        if self.rows() == 0 {
            return;
        }
        let all = measures
            .iter()
            .enumerate()
            .flat_map(|(index, measure)| measure.atoms().enumerate().map(move |(place, &atom)| (index, place, atom)));
        let (large, small): (Vec<Placed>, _) = all.partition(|&(index, place, _)| place < measures[index].large.len());
        // No row has more than this from the small atoms, so nearly all can pass them by.
        let bound: f64 = small.iter().map(|(.., atom)| atom.weight * (1.0 + self.unit / atom.scale)).sum();
        let mut running = Vec::with_capacity((large.len() + 1) * CHUNK);
        for first in (0..self.rows()).step_by(CHUNK) {
            let length = CHUNK.min(self.rows() - first);
            running.clear();
            running.resize(length, 0.0);
            for (before, &(index, _, atom)) in large.iter().enumerate() {
                running.extend_from_within(before * length..);
                self.add(index, &[atom], first, &mut running[(before + 1) * length..]);
            }
            let totals = &running[large.len() * length..];
            let mut marks: Vec<f64> = totals.iter().map(|total| rng.random::<f64>() * (total + bound)).collect();
            for (row, (mark, &total)) in
                (first..).zip(marks.iter_mut().zip(totals)).filter(|(_, (mark, total))| **mark >= **total)
            {
                let parts = self.parts(&small, row);
                let actual: f64 = parts.iter().sum();
                // The mark is uniform on the bound's part of its range, and the small atoms are owed a share of that.
                if *mark - total < actual * (total + bound) / (total + actual) {
                    let (index, place, _) = small[choose(parts.into_iter(), rng)];
                    counts[index][place] += 1;
                    *mark = f64::INFINITY;
                } else {
                    *mark = rng.random::<f64>() * total;
                }
            }
            let mut labelled = 0;
            for (&(index, place, _), so_far) in large.iter().zip(running.chunks(length).skip(1)) {
                let passed = sum_pairs(so_far, &marks, |so_far, mark| f64::from(so_far > mark)) as u64;
                counts[index][place] += passed.saturating_sub(labelled);
                labelled = labelled.max(passed);
            }
        }
    }

    fn parts(&self, atoms: &[Placed], row: usize) -> Vec<f64> {
        let mut parts = vec![0.0; atoms.len()];
        parts.chunks_mut(1).zip(atoms).for_each(|(part, &(index, _, atom))| self.add(index, &[atom], row, part));
        parts
    }
}
