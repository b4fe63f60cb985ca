//! Rank normalisation: each draw becomes the normal score of its rank, with ties averaged.

use std::cell::RefCell;

use stickbreak_numerics::special::normal_quantile;

/// A draw and its place in the chains.
pub(crate) type Placed = (f64, usize);

pub(crate) fn sort(values: &[f64]) -> Vec<Placed> {
    // Integers sort much faster than pairs, so the place rides in the low bits of an
    // order-preserving key. The few draws that differ only in those bits are put right after.
    let mask = values.len().next_power_of_two() as u64 - 1;
    let ordered = |value: f64| value.to_bits() ^ ((value.to_bits() as i64 >> 63) as u64 | 1 << 63);
    let mut keys: Vec<u64> = values.iter().zip(0..).map(|(&value, place)| ordered(value) & !mask | place).collect();
    keys.sort_unstable();
    let mut sorted: Vec<Placed> = keys.iter().map(|key| (key & mask) as usize).map(|at| (values[at], at)).collect();
    if !sorted.is_sorted_by(|a, b| a.0 <= b.0) {
        sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
    }
    sorted
}

/// The distances from `centre`, in order, by merging the two sides.
pub(crate) fn fold(sorted: &[Placed], centre: f64) -> Vec<Placed> {
    let (mut low, mut high) = (0, sorted.len());
    let mut folded = sorted.to_vec();
    for slot in folded.iter_mut().rev() {
        let (below, above) = (centre - sorted[low].0, sorted[high - 1].0 - centre);
        let from_below = below > above;
        let (value, place) = sorted[std::hint::select_unpredictable(from_below, low, high - 1)];
        *slot = ((value - centre).abs(), place);
        low += usize::from(from_below);
        high -= usize::from(!from_below);
    }
    folded
}

/// The normal scores, back in the chains' order.
pub(crate) fn normal_scores(sorted: &[Placed]) -> Vec<f64> {
    thread_local! {
        /// Scores by twice the rank. A study asks for the same few lengths again and again.
        static TABLES: RefCell<Vec<Vec<f64>>> = const { RefCell::new(Vec::new()) };
    }
    const TABLES_KEPT: usize = 4;
    let count = sorted.len();
    TABLES.with_borrow_mut(|tables| {
        let index = tables.iter().position(|table| table.len() == 2 * count).unwrap_or_else(|| {
            tables.truncate(TABLES_KEPT - 1);
            tables.insert(0, score_table(count));
            0
        });
        let mut scores = vec![0.0; count];
        let mut before = 0;
        for tied in sorted.chunk_by(|a, b| a.0 == b.0) {
            let score = tables[index][2 * before + tied.len() - 1];
            tied.iter().for_each(|&(_, place)| scores[place] = score);
            before += tied.len();
        }
        scores
    })
}

fn score_table(count: usize) -> Vec<f64> {
    let mut table = vec![0.0; 2 * count];
    for index in 0..count {
        let rank = 1.0 + 0.5 * index as f64;
        table[index] = normal_quantile((rank - 0.375) / (count as f64 + 0.25));
        table[2 * count - 2 - index] = -table[index];
    }
    table
}
