//! A simultaneous test that ranks are uniform, from their ECDF (Säilynoja, Bürkner and Vehtari, 2022).

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use rand::RngExt;
use rand_distr::Binomial;
use stickbreak_numerics::seeds::Key;
use stickbreak_numerics::special::binomial_cdf;
use stickbreak_tables::Table;

use super::Layout;
use super::inventory::for_each_current;

/// Ranks run from 0 to one less than this.
pub const RANKS: usize = 100;
/// The chance that a sound sampler is flagged, over all of a calibration's variables together.
pub const SIGNIFICANCE: f64 = 0.01;
const SIMULATIONS: usize = 20_000;

type Histogram = [u64; RANKS];

/// The law, under uniform ranks, of the smallest tail probability along the ECDF.
struct NullLaw {
    total: u64,
    tails: BTreeMap<(usize, u64), f64>,
    /// In increasing order.
    simulated: Vec<f64>,
}

impl NullLaw {
    fn new(total: u64) -> Self {
        let mut law = Self { total, tails: BTreeMap::new(), simulated: Vec::new() };
        let mut rng = Key::new(0).with("uniform ranks").stream(0);
        for _ in 0..SIMULATIONS {
            let mut left = total;
            let histogram = std::array::from_fn(|rank| {
                let count =
                    rng.sample(Binomial::new(left, 1.0 / (RANKS - rank) as f64).expect("a share is a probability"));
                left -= count;
                count
            });
            let statistic = law.statistic(&histogram);
            law.simulated.push(statistic);
        }
        law.simulated.sort_by(f64::total_cmp);
        law
    }

    /// Of having `count` ranks, or a more extreme number, among the lowest `ranks`.
    fn tail(&mut self, ranks: usize, count: u64) -> f64 {
        let (total, share) = (self.total, ranks as f64 / RANKS as f64);
        let compute = || binomial_cdf(count, total, share).min(binomial_cdf(total - count, total, 1.0 - share));
        *self.tails.entry((ranks, count)).or_insert_with(compute)
    }

    fn statistic(&mut self, histogram: &Histogram) -> f64 {
        cumulative(histogram).map(|(ranks, count)| self.tail(ranks, count)).fold(1.0, f64::min)
    }

    /// The counts among the lowest `ranks` that pass at this significance.
    fn band(&mut self, ranks: usize, significance: f64) -> [u64; 2] {
        let least = self.simulated[(significance * SIMULATIONS as f64) as usize];
        let centre = (self.total * ranks as u64 + RANKS as u64 / 2) / RANKS as u64;
        let lower = (0..centre).rev().take_while(|&count| self.tail(ranks, count) >= least).last();
        let upper = (centre + 1..=self.total).take_while(|&count| self.tail(ranks, count) >= least).last();
        [lower.unwrap_or(centre), upper.unwrap_or(centre)]
    }
}

fn cumulative(histogram: &Histogram) -> impl Iterator<Item = (usize, u64)> {
    (1..RANKS).scan(0, |count, ranks| {
        *count += histogram[ranks - 1];
        Some((ranks, *count))
    })
}

struct Point {
    cell: usize,
    variable: usize,
    total: u64,
    p_value: f64,
    passes: bool,
    share: f64,
    /// The ECDF and its band, each less `share`.
    differences: [f64; 3],
}

pub(super) fn test_ranks(folder: &Path, layout: &Layout) -> io::Result<Table> {
    let mut histograms: BTreeMap<(usize, usize), Histogram> = BTreeMap::new();
    for_each_current(folder, layout, &["rank"], |table, rows| {
        let ranks = table.numbers("rank")?;
        for place in rows.iter().filter(|place| !ranks[place.row].is_nan()) {
            histograms.entry((place.cell, place.variable)).or_insert([0; RANKS])
                [(ranks[place.row] as usize).min(RANKS - 1)] += 1;
        }
        Ok(())
    })?;
    let significance = SIGNIFICANCE / histograms.len() as f64;
    let (mut laws, mut points) = (BTreeMap::new(), Vec::new());
    for (&(cell, variable), histogram) in &histograms {
        let total = histogram.iter().sum();
        let law = laws.entry(total).or_insert_with(|| NullLaw::new(total));
        let statistic = law.statistic(histogram);
        let p_value =
            (1 + law.simulated.partition_point(|&other| other <= statistic)) as f64 / (1 + SIMULATIONS) as f64;
        let passes = statistic >= law.simulated[(significance * SIMULATIONS as f64) as usize];
        for (ranks, count) in cumulative(histogram) {
            let ([lower, upper], share) = (law.band(ranks, significance), ranks as f64 / RANKS as f64);
            let differences = [count, lower, upper].map(|count| count as f64 / total as f64 - share);
            points.push(Point { cell, variable, total, p_value, passes, share, differences });
        }
    }
    Ok(layout
        .key_columns(points.iter().map(|point| point.cell))
        .with_texts("variable", points.iter().map(|point| &layout.cells[point.cell].variables[point.variable]))
        .with_counts("replicates", points.iter().map(|point| point.total as usize))
        .with_numbers("p_value", points.iter().map(|point| point.p_value))
        .with_texts("verdict", points.iter().map(|point| if point.passes { "uniform" } else { "not uniform" }))
        .with_numbers("share", points.iter().map(|point| point.share))
        .with_numbers("difference", points.iter().map(|point| point.differences[0]))
        .with_numbers("lower", points.iter().map(|point| point.differences[1]))
        .with_numbers("upper", points.iter().map(|point| point.differences[2])))
}
