//! Each row's likelihood given the other rows' atoms, whose harmonic mean is far more stable than that under G.
//!
//! Labels are not stored, so they are drawn from G, each by a fixed number that the row and the draw
//! determine. The atoms that then have no row are draws from the base measure, and share its weight
//! in the urn. A row that is alone has its own atom in place of one of them, as in Neal's algorithm 8.

use stickbreak_numerics::elementary::bell;
use stickbreak_numerics::special::normal_cdf;
use stickbreak_numerics::vectorised;

use super::{Components, LANES, Mixtures};
use crate::{LeftOut, Marks, Regression};

/// Beyond this, few rows are alone, and the pass for the labels would double a long computation.
const MOST_ROWS: usize = 5000;

struct Urn {
    /// One over each atom's weight in G.
    inverses: Vec<f64>,
    counts: Vec<f64>,
    concentration: f64,
    /// The number of atoms with no row, and the last of them.
    spares: (usize, usize),
}

pub struct Urns<'a, C> {
    data: &'a Regression,
    model: C,
    urns: Vec<Urn>,
    marks: Marks,
}

/// `model` is given a number of spare atoms to add to each G. Few rows lean on the base measure more, and can afford more.
pub fn urns<'a, C: Components + Send + 'a>(
    data: &'a Regression,
    marks: Marks,
    model: impl FnOnce(usize) -> C,
) -> Option<Box<dyn LeftOut + Send + 'a>> {
    let model = (data.rows() <= MOST_ROWS).then(|| model((2000 / data.rows()).min(100)))?;
    let urn = |(concentration, weights): (f64, Vec<f64>)| Urn {
        counts: vec![0.0; weights.len()],
        inverses: weights.iter().map(|weight| 1.0 / weight.max(1e-200)).collect(),
        concentration,
        spares: (0, 0),
    };
    let mut found = Urns { data, urns: model.measures().into_iter().map(urn).collect(), model, marks };
    let mut labels = Vec::new();
    for row in 0..data.rows() {
        found.for_each_draw(row, |_, label, _, _| labels.push(label));
        found.urns.iter_mut().zip(labels.drain(..)).for_each(|(urn, label)| urn.counts[label] += 1.0);
    }
    for Urn { counts, spares, .. } in &mut found.urns {
        *spares = (
            counts.iter().filter(|&&count| count == 0.0).count(),
            counts.iter().rposition(|&count| count == 0.0).unwrap_or(usize::MAX),
        );
    }
    Some(Box::new(found))
}

impl<C: Components> Urns<'_, C> {
    /// Gives the draw, the row's label, and each component's weight at x alone and times the row's likelihood.
    fn for_each_draw(&self, row: usize, mut visit: impl FnMut(usize, usize, &[f64], &[f64])) {
        let room = self.urns.iter().map(|urn| C::PER_ATOM * urn.counts.len() + LANES).sum();
        let (mut mixtures, y) = (Mixtures::keeping_all(room), self.data.response[row]);
        self.model.add(&self.data.row(row), &mut mixtures);
        let mut parts = mixtures.weights.clone();
        let components = parts.iter_mut().zip(&mixtures.means).zip(&mixtures.rates);
        match self.data.censoring(row) {
            None => vectorised!(for ((part, mean), rate) in components {
                *part *= rate * bell((y - mean) * rate) / std::f64::consts::TAU.sqrt();
            }),
            Some(bounds) => components.for_each(|((part, mean), rate)| {
                let [low, high] = [bounds.lower, bounds.upper].map(|bound| (bound - mean) * rate);
                *part *=
                    if low > -high { normal_cdf(-low) - normal_cdf(-high) } else { normal_cdf(high) - normal_cdf(low) };
            }),
        }
        for (draw, urn) in self.urns.iter().enumerate() {
            let start = mixtures.places(draw).start;
            let [weights, parts] =
                [&mixtures.weights, &parts].map(|all| &all[start..][..C::PER_ATOM * urn.counts.len()]);
            let mut left = parts.iter().sum::<f64>() * self.marks.at(row, draw);
            let passed = |part: &f64| {
                left -= part;
                left < 0.0
            };
            visit(draw, parts.iter().position(passed).unwrap_or(0) / C::PER_ATOM, weights, parts);
        }
    }
}

impl<C: Components> LeftOut for Urns<'_, C> {
    fn log_likelihoods(&self, row: usize, out: &mut [f64]) {
        self.for_each_draw(row, |draw, label, weights, parts| {
            let Urn { inverses, counts, concentration, spares } = &self.urns[draw];
            let (mut likelihood, mut total) = (0.0, 0.0);
            for (atom, (weights, parts)) in weights.chunks(C::PER_ATOM).zip(parts.chunks(C::PER_ATOM)).enumerate() {
                let share = match counts[atom] - f64::from(atom == label) {
                    0.0 if atom == spares.1 && counts[label] == 1.0 => 0.0,
                    0.0 => concentration / spares.0.max(1) as f64,
                    others => others,
                };
                likelihood += share * inverses[atom] * parts.iter().sum::<f64>();
                total += share * inverses[atom] * weights.iter().sum::<f64>();
            }
            out[draw] = (likelihood / total).max(f64::MIN_POSITIVE).ln();
        });
    }
}
