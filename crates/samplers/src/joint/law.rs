//! The law of y given any of the covariates, under each stored G.

use std::f64::consts::TAU;
use std::sync::{Arc, Mutex};

use nalgebra::{DMatrix, DVector};
use stickbreak_numerics::seeds::Rng;

use super::layout::Layout;
use crate::clusters::Stored;
use crate::matrices::{inverse_lower, log_determinant, pack, packed_row, unpack};
use crate::normal_mixture::{Component, Components, Mixtures, NEGLIGIBLE};
use crate::variates::{choose, normals};
use crate::{Draw, Draws, Regression};

const PATTERNS_KEPT: usize = 16;

/// One G: each atom after the log of its weight times its covariates' greatest density.
pub struct Measure(Vec<f64>);

impl Measure {
    pub fn new(layout: &Layout, rows: usize, concentration: f64, stored: Stored) -> Self {
        let mut values = stored.expand(concentration, rows, |rng| layout.draw_atom(stored.base, rng));
        values
            .chunks_mut(layout.atom_length() + 1)
            .for_each(|own| own[0] = own[0].ln() + log_height(layout, &own[1..]));
        Self(values)
    }

    /// Its first variable is the concentration.
    pub fn of_draw(layout: &Layout, rows: usize, draw: Draw, spares: usize) -> Self {
        Self::new(layout, rows, draw.scalars[0], Stored::read(draw.latent).with_spares(spares))
    }

    /// With the logarithms of their weights.
    pub fn atoms(&self, layout: &Layout) -> impl Iterator<Item = (f64, &[f64])> + Clone {
        self.0.chunks(layout.atom_length() + 1).map(|own| (own[0] - log_height(layout, &own[1..]), &own[1..]))
    }

    /// Over these numeric variables alone, which `narrow` describes.
    fn marginal(&self, layout: &Layout, kept: &[usize], narrow: &Layout) -> Self {
        let mut values = Vec::new();
        for (log_weight, atom) in self.atoms(layout) {
            let (mean, root, _, log_levels) = layout.parts(atom);
            // QR keeps the digits that forming the covariance would lose.
            let upper = inverse_lower(&unpack(root, mean.len())).select_rows(kept).transpose().qr().unpack_r();
            let lower = DMatrix::from_fn(kept.len(), kept.len(), |row, column| {
                upper[(column, row)] * upper[(column, column)].signum()
            });
            let (start, root) = (values.len(), pack(&inverse_lower(&lower)).collect::<Vec<_>>());
            values.extend([log_weight].into_iter().chain(kept.iter().map(|&index| mean[index])));
            values.extend(root.iter().chain([&log_determinant(&root, kept.len())]).chain(log_levels));
            values[start] += log_height(narrow, &values[start + 1..]);
        }
        Self(values)
    }

    /// The components' weights are logarithms. One that would be negligible is left out if `prune` is set.
    pub fn condition(&self, layout: &Layout, x: &Given, prune: bool, out: &mut Vec<Component>) {
        let (count, mut least) = (x.numbers.len(), f64::NEG_INFINITY);
        out.clear();
        for own in self.0.chunks(layout.atom_length() + 1) {
            let (mean, root, _, log_levels) = layout.parts(&own[1..]);
            let score = |row| {
                packed_row(root, row)
                    .iter()
                    .zip(&x.numbers)
                    .zip(mean)
                    .map(|((factor, x), mean)| factor * (x - mean))
                    .sum::<f64>()
            };
            let start = own[0] + x.levels.iter().map(|&level| log_levels[level]).sum::<f64>();
            let Some(weight) = (0..count).try_fold(start, |weight, row| {
                Some(weight - 0.5 * score(row).powi(2)).filter(|weight| *weight >= least)
            }) else {
                continue;
            };
            if prune {
                least = least.max(weight + NEGLIGIBLE.ln());
            }
            let rate = packed_row(root, count)[count];
            out.push(Component { weight, mean: mean[count] - score(count) / rate, rate });
        }
    }
}

fn log_height(layout: &Layout, atom: &[f64]) -> f64 {
    let ((_, root, log_root, _), count) = (layout.parts(atom), layout.numeric.len());
    log_root - packed_row(root, count)[count].ln() - 0.5 * count as f64 * TAU.ln()
}

/// The known covariates of a row.
pub struct Given {
    pub numbers: Vec<f64>,
    pub levels: Vec<usize>,
}

impl Given {
    pub fn new(layout: &Layout, x: &[f64]) -> Self {
        let numbers = layout.numeric.iter().map(|&column| x[column]).collect();
        Self { numbers, levels: layout.factors.iter().filter_map(|factor| factor.level(x)).collect() }
    }
}

/// The design's numeric columns that are known, and each draw's G over them.
type Marginal = (Vec<usize>, Arc<[Measure]>);

pub struct Law {
    layout: Layout,
    measures: Arc<[Measure]>,
    concentrations: Vec<f64>,
    /// The marginals over recent sets of known variables.
    marginals: Mutex<Vec<Marginal>>,
}

impl Law {
    pub fn new(data: &Regression, draws: &Draws, spares: usize) -> Self {
        let layout = Layout::new(data);
        let measures = draws.iter().map(|draw| Measure::of_draw(&layout, data.rows(), draw, spares)).collect();
        Self { layout, measures, concentrations: draws.variable(0).collect(), marginals: Mutex::default() }
    }

    fn over(&self, narrow: &Layout) -> Arc<[Measure]> {
        let Self { layout, measures, marginals, .. } = self;
        if narrow.numeric == layout.numeric {
            return measures.clone();
        }
        let mut marginals = marginals.lock().expect("no holder panics");
        if let Some((_, found)) = marginals.iter().find(|(columns, _)| *columns == narrow.numeric) {
            return found.clone();
        }
        let is_kept = |index: &usize| layout.numeric.get(*index).is_none_or(|column| narrow.numeric.contains(column));
        let kept: Vec<usize> = (0..layout.dimension()).filter(is_kept).collect();
        let found: Arc<[Measure]> = measures.iter().map(|measure| measure.marginal(layout, &kept, narrow)).collect();
        marginals.truncate(PATTERNS_KEPT - 1);
        marginals.push((narrow.numeric.clone(), found.clone()));
        found
    }
}

impl Components for Law {
    fn measures(&self) -> Vec<(f64, Vec<f64>)> {
        let weights = |measure: &Measure| measure.atoms(&self.layout).map(|(log_weight, _)| log_weight.exp()).collect();
        self.concentrations.iter().copied().zip(self.measures.iter().map(weights)).collect()
    }

    fn add(&self, x: &[f64], mixtures: &mut Mixtures) {
        let mut narrow = self.layout.clone();
        narrow.numeric.retain(|&column| !x[column].is_nan());
        let (given, mut components) = (Given::new(&narrow, x), Vec::new());
        for measure in self.over(&narrow).iter() {
            measure.condition(&narrow, &given, !mixtures.keeps_all, &mut components);
            mixtures.push_conditioned(&components);
        }
    }

    fn draw_covariates(&self, x: &mut [f64], rng: &mut Rng) {
        let (layout, atoms) = (&self.layout, self.measures[0].atoms(&self.layout));
        let (_, atom) =
            atoms.clone().nth(choose(atoms.map(|(log_weight, _)| log_weight.exp()), rng)).expect("it is one of them");
        let (mean, root, _, log_levels) = layout.parts(atom);
        let values =
            inverse_lower(&unpack(root, mean.len())) * normals(mean.len(), rng) + DVector::from_column_slice(mean);
        layout.numeric.iter().zip(&values).for_each(|(&column, &value)| x[column] = value);
        for factor in &layout.factors {
            let level = choose(log_levels[factor.levels.clone()].iter().map(|log| log.exp()), rng);
            x[factor.columns.clone()].iter_mut().enumerate().for_each(|(place, x)| *x = f64::from(place == level));
        }
    }
}
