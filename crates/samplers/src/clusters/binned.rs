//! A grid that stands in for many rows of one number each.
//!
//! A run of reversible moves on the grid is one proposal for the exact posterior (Liu, 2001, section 9.4).

use super::{Summed, padded};

/// To either side of zero. A row beyond them stays as it is.
const BINS: usize = 160;

impl<A: Clone> Summed<A> {
    /// The same atoms for the grid, whose first entries are the pinned rows.
    pub fn on_grid(&self) -> Self {
        let pinned = self.pinned.iter().enumerate().map(|(place, &(_, atom))| (place, atom)).collect();
        Self { pinned, ..self.clone() }
    }

    /// The grid's values, padded, and how many rows each stands for.
    pub fn grid(&self, values: &[f32], spacing: f32) -> (Vec<f32>, Vec<f64>) {
        let mut free = values.to_vec();
        let mut entries: Vec<(f32, f64)> =
            self.pinned.iter().map(|&(row, _)| (std::mem::replace(&mut free[row], f32::NAN), 1.0)).collect();
        let mut bins = [0.0; 2 * BINS + 1];
        for value in free.into_iter().filter(|value| !value.is_nan()) {
            let place = f64::from(value / spacing) + BINS as f64;
            if !(1.0..(2 * BINS - 1) as f64).contains(&place) {
                entries.push((value, 1.0));
                continue;
            }
            // Quadratic interpolation keeps the values' mean and variance.
            let nearest = (place + 0.5) as usize;
            let gap = place - nearest as f64;
            bins[nearest - 1] += 0.5 * gap * (gap - 1.0);
            bins[nearest] += 1.0 - gap * gap;
            bins[nearest + 1] += 0.5 * gap * (gap + 1.0);
        }
        let used = bins.into_iter().enumerate().filter(|(_, count)| *count != 0.0);
        entries.extend(used.map(|(place, count)| ((place as f32 - BINS as f32) * spacing, count)));
        entries.resize(padded(entries.len()), (0.0, 0.0));
        entries.into_iter().unzip()
    }
}
