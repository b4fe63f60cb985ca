//! Each row's density given the other rows' atoms: the Pólya urn's predictive.
//!
//! Under G itself a row can have next to no density, and its CPO would have infinite variance. The
//! urn's base-measure term keeps it away from zero. Labels are not stored, so they are drawn here
//! from G, each by a fixed number that the row and the draw determine.

use stickbreak_numerics::special::gamma_cdf;

use super::Uniform;
use crate::dirichlet::Atom;
use crate::locations::Locations;
use crate::quantile_fit::scatter;
use crate::scale_mixture::{ABOVE, BELOW, Kernel, side_mass, sides_of};
use crate::{Draws, LeftOut, Regression};

struct Urn {
    atoms: Vec<Atom>,
    counts: Vec<f64>,
    concentration: f64,
    base_shape: f64,
    base_scale: f64,
}

/// What is known of an error's distance from zero, on one side.
#[derive(Clone, Copy)]
enum Known {
    Elsewhere,
    At(f64),
    Between(f64, f64),
}

impl Known {
    #[inline]
    fn given(self, atom: &Atom) -> f64 {
        let rate = 1.0 / atom.scale;
        match self {
            Self::Elsewhere => 0.0,
            Self::At(distance) => Uniform::density(distance, rate),
            Self::Between(near, far) => Uniform::tail(near, rate) - Uniform::tail(far, rate),
        }
    }

    /// The same, averaged over the base measure.
    fn under_base(self, shape: f64, scale: f64) -> f64 {
        let density = |distance: f64| shape / scale * gamma_cdf(scale / distance, shape + 1.0);
        let tail = |distance: f64| {
            if distance.is_finite() { gamma_cdf(scale / distance, shape) - distance * density(distance) } else { 0.0 }
        };
        match self {
            Self::Elsewhere => 0.0,
            Self::At(distance) => density(distance),
            Self::Between(near, far) => tail(near) - tail(far),
        }
    }
}

pub struct Urns<'a> {
    data: &'a Regression,
    quantile: f64,
    locations: Locations,
    urns: Vec<[Urn; 2]>,
}

impl<'a> Urns<'a> {
    pub fn new(data: &'a Regression, quantile: f64, draws: &Draws) -> Self {
        let urns = (0..draws.count()).map(|index| {
            let (draw, mut hyperparameters) =
                (draws.get(index), draws.get(index).scalars[data.width()..].iter().copied());
            sides_of::<Uniform>(draw).map(|atoms| {
                let mut next = || hyperparameters.next().unwrap_or(f64::NAN);
                Urn {
                    counts: vec![0.0; atoms.len()],
                    atoms,
                    concentration: next(),
                    base_scale: next(),
                    base_shape: draw.latent[0],
                }
            })
        });
        let mut urns = Self { data, quantile, locations: Locations::new(draws, data.width()), urns: urns.collect() };
        let (mut locations, mut running) = (vec![0.0; draws.count()], Vec::new());
        for row in 0..data.rows() {
            urns.locations.at(data.design.row(row).transpose().as_slice(), &mut locations);
            for (draw, &location) in locations.iter().enumerate() {
                if let Some((side, atom)) = urns.label(row, draw, urns.known(row, location), &mut running) {
                    urns.urns[draw][side].counts[atom] += 1.0;
                }
            }
        }
        urns
    }

    fn known(&self, row: usize, location: f64) -> [Known; 2] {
        let between =
            |near: f64, far: f64| if far > 0.0 { Known::Between(near.max(0.0), far) } else { Known::Elsewhere };
        match (self.data.censoring(row), self.data.response[row] - location) {
            (Some(bounds), _) => [
                between(location - bounds.upper, location - bounds.lower),
                between(bounds.lower - location, bounds.upper - location),
            ],
            (None, error @ ..0.0) => [Known::At(-error), Known::Elsewhere],
            (None, error) => [Known::Elsewhere, Known::At(error)],
        }
    }

    /// The side and the atom. Nothing for a rounded response that lies just beyond every atom.
    fn label(&self, row: usize, draw: usize, known: [Known; 2], running: &mut Vec<f64>) -> Option<(usize, usize)> {
        running.clear();
        let (mut total, mut below) = (0.0, 0);
        for side in [BELOW, ABOVE].into_iter().filter(|&side| !matches!(known[side], Known::Elsewhere)) {
            below = if side == BELOW { self.urns[draw][BELOW].atoms.len() } else { below };
            running.extend(self.urns[draw][side].atoms.iter().map(|atom| {
                total += side_mass(self.quantile, side) * atom.weight * known[side].given(atom);
                total
            }));
        }
        let mark = total * scatter(row * self.urns.len() + draw);
        let chosen = running.iter().position(|&so_far| so_far > mark)?;
        Some(if chosen < below { (BELOW, chosen) } else { (ABOVE, chosen - below) })
    }
}

impl LeftOut for Urns<'_> {
    fn log_likelihoods(&self, row: usize, out: &mut [f64]) {
        self.locations.at(self.data.design.row(row).transpose().as_slice(), out);
        let mut running = Vec::new();
        for (draw, value) in out.iter_mut().enumerate() {
            let known = self.known(row, *value);
            let label = self.label(row, draw, known, &mut running);
            let part = |side: usize| {
                let urn = &self.urns[draw][side];
                let (mut rows, mut total) =
                    (urn.concentration, urn.concentration * known[side].under_base(urn.base_shape, urn.base_scale));
                for (index, (atom, count)) in
                    urn.atoms.iter().zip(&urn.counts).enumerate().filter(|(_, (_, count))| **count > 0.0)
                {
                    let others = count - f64::from(label == Some((side, index)));
                    rows += others;
                    total += others * known[side].given(atom);
                }
                side_mass(self.quantile, side) * total / rows
            };
            let sides = [BELOW, ABOVE].into_iter().filter(|&side| !matches!(known[side], Known::Elsewhere));
            *value = sides.map(part).sum::<f64>().max(f64::MIN_POSITIVE).ln();
        }
    }
}
