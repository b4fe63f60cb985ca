//! Each row's density given the other rows' atoms: the Pólya urn's predictive.
//!
//! Under G itself a row can have next to no density, and its CPO would have infinite variance. The
//! urn's base-measure term keeps it away from zero. Labels are not stored, so they are drawn here
//! from G, each by a fixed number that the row and the draw determine.

use stickbreak_numerics::special::{gamma_cdf, normal_cdf};

use super::Uniform;
use crate::dirichlet::Atom;
use crate::locations::Locations;
use crate::scale_mixture::{ABOVE, BELOW, Kernel, side_mass, sides_of};
use crate::{Draws, LeftOut, Marks, Regression};

/// The base measure of the atoms.
#[derive(Clone, Copy)]
pub enum Base {
    InverseGamma { shape: f64, scale: f64 },
    LogNormal { mean: f64, sd: f64 },
}

/// One side of one draw.
pub struct Urn {
    weights: Vec<f64>,
    /// One over each atom, at each site in turn.
    rates: Vec<f64>,
    counts: Vec<f64>,
    concentration: f64,
    base: Base,
}

impl Urn {
    pub fn new(weights: Vec<f64>, rates: Vec<f64>, concentration: f64, base: Base) -> Self {
        Self { counts: vec![0.0; weights.len()], weights, rates, concentration, base }
    }

    fn rates_at(&self, site: usize) -> &[f64] {
        &self.rates[site * self.weights.len()..][..self.weights.len()]
    }
}

/// What is known of an error's distance from zero, on one side.
#[derive(Clone, Copy)]
pub enum Known {
    Elsewhere,
    At(f64),
    Between(f64, f64),
}

impl Known {
    pub fn of_row(data: &Regression, row: usize, location: f64) -> [Self; 2] {
        let between = |near: f64, far: f64| if far > 0.0 { Self::Between(near.max(0.0), far) } else { Self::Elsewhere };
        match (data.censoring(row), data.response[row] - location) {
            (Some(bounds), _) => [
                between(location - bounds.upper, location - bounds.lower),
                between(bounds.lower - location, bounds.upper - location),
            ],
            (None, error @ ..0.0) => [Self::At(-error), Self::Elsewhere],
            (None, error) => [Self::Elsewhere, Self::At(error)],
        }
    }

    /// Its likelihood, where `rate` is one over the atom.
    #[inline]
    pub fn given(self, rate: f64) -> f64 {
        match self {
            Self::Elsewhere => 0.0,
            Self::At(distance) => Uniform::density(distance, rate),
            Self::Between(near, far) => Uniform::tail(near, rate) - Uniform::tail(far, rate),
        }
    }

    /// The same, averaged over the base measure.
    fn under_base(self, base: Base) -> f64 {
        let density = |distance: f64| match base {
            Base::InverseGamma { shape, scale } => shape / scale * gamma_cdf(scale / distance, shape + 1.0),
            Base::LogNormal { mean, sd } => {
                (0.5 * sd * sd - mean + normal_cdf((mean - distance.ln()) / sd - sd).ln()).exp()
            }
        };
        let beyond = |distance: f64| match base {
            Base::InverseGamma { shape, scale } => gamma_cdf(scale / distance, shape),
            Base::LogNormal { mean, sd } => normal_cdf((mean - distance.ln()) / sd),
        };
        let tail =
            |distance: f64| if distance.is_finite() { beyond(distance) - distance * density(distance) } else { 0.0 };
        match self {
            Self::Elsewhere => 0.0,
            Self::At(distance) => density(distance),
            Self::Between(near, far) => tail(near) - tail(far),
        }
    }
}

/// Writes a row's fitted value at each draw.
type Fitted<'a> = Box<dyn Fn(usize, &mut [f64]) + Send + Sync + 'a>;

pub struct Urns<'a> {
    data: &'a Regression,
    quantile: f64,
    fitted: Fitted<'a>,
    /// Each row's site, where the atoms change with a dose.
    sites: Vec<usize>,
    urns: Vec<[Urn; 2]>,
    marks: Marks,
}

impl<'a> Urns<'a> {
    /// From draws of `uniform-mixture`, whose coefficients are for the covariates that `x` gives a row.
    pub fn of_draws(
        data: &'a Regression,
        quantile: f64,
        draws: &Draws,
        marks: Marks,
        x: impl Fn(usize) -> Vec<f64> + Send + Sync + 'a,
    ) -> Self {
        let (width, urn) = (x(0).len(), |atoms: Vec<Atom>, own: &[f64], shape| {
            let (weights, rates) = atoms.iter().map(|atom| (atom.weight, 1.0 / atom.scale)).unzip();
            Urn::new(weights, rates, own[0], Base::InverseGamma { shape, scale: own[1] })
        });
        let urns = draws.iter().map(|draw| {
            let [below, above] = sides_of::<Uniform>(draw);
            [urn(below, &draw.scalars[width..], draw.latent[0]), urn(above, &draw.scalars[width + 2..], draw.latent[0])]
        });
        let locations = Locations::new(draws, width);
        Self::new(
            data,
            quantile,
            Box::new(move |row, out| locations.at(&x(row), out)),
            vec![0; data.rows()],
            urns.collect(),
            marks,
        )
    }

    pub fn new(
        data: &'a Regression,
        quantile: f64,
        fitted: Fitted<'a>,
        sites: Vec<usize>,
        urns: Vec<[Urn; 2]>,
        marks: Marks,
    ) -> Self {
        let (mut locations, mut running) = (vec![0.0; urns.len()], Vec::new());
        let mut urns = Self { data, quantile, fitted, sites, urns, marks };
        for row in 0..data.rows() {
            (urns.fitted)(row, &mut locations);
            for (draw, &location) in locations.iter().enumerate() {
                if let Some((side, atom)) = urns.label(row, draw, Known::of_row(data, row, location), &mut running) {
                    urns.urns[draw][side].counts[atom] += 1.0;
                }
            }
        }
        urns
    }

    /// The side and the atom. Nothing for a rounded response that lies just beyond every atom.
    fn label(&self, row: usize, draw: usize, known: [Known; 2], running: &mut Vec<f64>) -> Option<(usize, usize)> {
        running.clear();
        let (mut total, mut below) = (0.0, 0);
        for side in [BELOW, ABOVE].into_iter().filter(|&side| !matches!(known[side], Known::Elsewhere)) {
            let urn = &self.urns[draw][side];
            below = if side == BELOW { urn.weights.len() } else { below };
            running.extend(urn.weights.iter().zip(urn.rates_at(self.sites[row])).map(|(weight, &rate)| {
                total += side_mass(self.quantile, side) * weight * known[side].given(rate);
                total
            }));
        }
        let mark = total * self.marks.at(row, draw);
        let chosen = running.iter().position(|&so_far| so_far > mark)?;
        Some(if chosen < below { (BELOW, chosen) } else { (ABOVE, chosen - below) })
    }
}

impl LeftOut for Urns<'_> {
    fn log_likelihoods(&self, row: usize, out: &mut [f64]) {
        (self.fitted)(row, out);
        let mut running = Vec::new();
        for (draw, value) in out.iter_mut().enumerate() {
            let known = Known::of_row(self.data, row, *value);
            let label = self.label(row, draw, known, &mut running);
            let part = |side: usize| {
                let urn = &self.urns[draw][side];
                let (mut rows, mut total) = (urn.concentration, urn.concentration * known[side].under_base(urn.base));
                for (index, (&rate, count)) in urn
                    .rates_at(self.sites[row])
                    .iter()
                    .zip(&urn.counts)
                    .enumerate()
                    .filter(|(_, (_, count))| **count > 0.0)
                {
                    let others = count - f64::from(label == Some((side, index)));
                    rows += others;
                    total += others * known[side].given(rate);
                }
                side_mass(self.quantile, side) * total / rows
            };
            let sides = [BELOW, ABOVE].into_iter().filter(|&side| !matches!(known[side], Known::Elsewhere));
            *value = sides.map(part).sum::<f64>().max(f64::MIN_POSITIVE).ln();
        }
    }
}
