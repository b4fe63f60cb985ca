//! Affine functions of a short vector, packed eight to a block for one vector pass.

use fearless_simd::{Level, dispatch, f64x8, prelude::*};

use crate::vector::{LANES, add_lanes};

/// Rows `offset + slopes · point`.
pub struct RowBlocks {
    /// For each block, the offsets and then the slopes of each coordinate. Spare lanes are zero.
    values: Vec<[f64; LANES]>,
    dimension: usize,
    rows: usize,
}

impl RowBlocks {
    /// No rows yet, each of which will have `dimension` slopes.
    pub fn new(dimension: usize) -> Self {
        Self { values: Vec::new(), dimension, rows: 0 }
    }

    /// Adds a row.
    pub fn push(&mut self, offset: f64, slopes: impl IntoIterator<Item = f64>) {
        let (start, lane) = (self.rows / LANES * (self.dimension + 1), self.rows % LANES);
        self.values.resize(start + self.dimension + 1, [0.0; LANES]);
        for (block, value) in self.values[start..].iter_mut().zip(std::iter::once(offset).chain(slopes)) {
            block[lane] = value;
        }
        self.rows += 1;
    }

    /// How many were added.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The sum of the positive values among the first `rows` rows and the rest of their last block.
    pub fn sum_positive(&self, rows: usize, point: &[f64]) -> f64 {
        dispatch!(Level::new(), simd => {
            let zero = f64x8::splat(simd, 0.0);
            let mut total = zero;
            self.for_each_block(simd, rows, point, #[inline(always)] |_, values| total += values.max(zero));
            add_lanes(total.to_array())
        })
    }

    /// Every row's value.
    pub fn evaluate(&self, point: &[f64], out: &mut Vec<f64>) {
        out.resize(self.rows.next_multiple_of(LANES), 0.0);
        let blocks = out.as_chunks_mut::<LANES>().0;
        dispatch!(Level::new(), simd => {
            self.for_each_block(simd, self.rows, point, #[inline(always)] |index, values| blocks[index] = values.to_array());
        });
        out.truncate(self.rows);
    }

    #[inline(always)]
    fn for_each_block<S: Simd>(&self, simd: S, rows: usize, point: &[f64], mut visit: impl FnMut(usize, f64x8<S>)) {
        assert_eq!(point.len(), self.dimension);
        let width = point.len() + 1;
        let mut rest = &self.values[..];
        for index in 0..rows.div_ceil(LANES) {
            let block;
            (block, rest) = rest.split_at(width);
            let mut values = f64x8::load_array_ref(simd, &block[0]);
            for (slopes, &coordinate) in block[1..].iter().zip(point) {
                values = f64x8::load_array_ref(simd, slopes).mul_add(coordinate, values);
            }
            visit(index, values);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::seeds::Key;
    use rand::RngExt;

    #[test]
    fn blocks_agree_with_plain_loops() {
        let mut rng = Key::new(3).stream(0);
        for (rows, dimension) in (0..40).flat_map(|rows| (1..8).map(move |dimension| (rows, dimension))) {
            let mut draw = |count| (0..count).map(|_| rng.random_range(-1.0..1.0)).collect::<Vec<f64>>();
            let point = draw(dimension);
            let mut blocks = RowBlocks::new(dimension);
            let mut expected = Vec::new();
            for offset in draw(rows) {
                let slopes = draw(dimension);
                expected.push(offset + slopes.iter().zip(&point).map(|(a, b)| a * b).sum::<f64>());
                blocks.push(offset, slopes);
            }
            let mut values = Vec::new();
            blocks.evaluate(&point, &mut values);
            assert_eq!(values.len(), rows);
            assert!(values.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-13));
            let positive: f64 = expected.iter().map(|value| value.max(0.0)).sum();
            assert!((blocks.sum_positive(rows, &point) - positive).abs() < 1e-12);
        }
    }
}
