//! The law of y given x and the dose, under each stored pair of G.

use stickbreak_numerics::seeds::Rng;

use super::process::{Doses, Link, Process};
use crate::clusters::Stored;
use crate::dirichlet::Atom;
use crate::locations::Locations;
use crate::scale_mixture;
use crate::uniform_mixture::{Base, Uniform, Urn, Urns};
use crate::variates::normal;
use crate::{Draw, Draws, PredictiveLaw, Regression};

/// One side of one draw, with all of its G.
pub struct Side {
    pub process: Process,
    /// Each weight, followed by its path.
    values: Vec<f64>,
    doses: usize,
    /// For the paths at new doses, so that a question always has one answer.
    rng: Rng,
}

impl Side {
    pub fn both(data: &Regression, doses: &Doses, draw: Draw) -> [Self; 2] {
        let mut latent = draw.latent;
        [0, 4].map(|place| {
            let (stored, process) = (Stored::read(latent), Process::from_values(&draw.scalars[data.width() + place..]));
            let steps = process.steps(doses);
            latent = stored.after;
            let values = stored.expand(process.concentration, data.rows(), |rng| process.draw_path(&steps, rng));
            Self { process, values, doses: doses.values.len(), rng: stored.stream() }
        })
    }

    pub fn atoms(&self) -> impl Iterator<Item = (f64, &[f64])> + Clone {
        self.values.chunks(self.doses + 1).map(|values| (values[0], &values[1..]))
    }

    fn at(&self, doses: &[f64], dose: f64) -> Vec<Atom> {
        let (next, mut rng) = (doses.partition_point(|&own| own < dose), self.rng.clone());
        rng.set_stream(!dose.to_bits());
        let mut log_at = |logs: &[f64]| {
            if doses.get(next) == Some(&dose) {
                return logs[next];
            }
            let neighbours = [next.wrapping_sub(1), next]
                .map(|site| Some((Link::across(self.process.decay, (doses.get(site)? - dose).abs()), logs[site])));
            let (mean, variance) = self.process.between(neighbours);
            mean + variance.sqrt() * normal(&mut rng)
        };
        self.atoms().map(|(weight, logs)| Atom { weight, scale: log_at(logs).exp() }).collect()
    }
}

pub struct Law {
    quantile: f64,
    doses: Doses,
    locations: Locations,
    sides: Vec<[Side; 2]>,
}

impl Law {
    pub fn new(data: &Regression, quantile: f64, draws: &Draws) -> Self {
        let doses = Doses::new(data).expect("these data were fitted");
        let sides = draws.iter().map(|draw| Side::both(data, &doses, draw)).collect();
        Self { quantile, doses, locations: Locations::new(draws, data.width()), sides }
    }

    fn at(&self, x: &[f64]) -> scale_mixture::Law<Uniform> {
        let sides = self
            .sides
            .iter()
            .map(|sides| sides.each_ref().map(|side| side.at(&self.doses.values, x[self.doses.column])));
        scale_mixture::Law::of_atoms(self.quantile, self.locations.clone(), sides)
    }
}

impl PredictiveLaw for Law {
    fn log_density(&self, x: &[f64], y: f64, out: &mut [f64]) {
        self.at(x).log_density(x, y, out);
    }

    fn log_probability(&self, x: &[f64], lower: f64, upper: f64, out: &mut [f64]) {
        self.at(x).log_probability(x, lower, upper, out);
    }

    fn quantile(&self, x: &[f64], level: f64, out: &mut [f64]) {
        // The errors' quantile at the fitted level is zero at every dose.
        if level == self.quantile { self.locations.at(x, out) } else { self.at(x).quantile(x, level, out) }
    }

    fn given(&self, x: &[f64]) -> Option<Box<dyn PredictiveLaw>> {
        Some(Box::new(self.at(x)))
    }
}

pub fn urns<'a>(data: &'a Regression, quantile: f64, draws: &Draws) -> Urns<'a> {
    let doses = Doses::new(data).expect("these data were fitted");
    let urn = |side: Side| {
        let rates = (0..side.doses).flat_map(|site| side.atoms().map(move |(_, logs)| (-logs[site]).exp()));
        let base = Base::LogNormal { mean: side.process.mean, sd: side.process.variance.sqrt() };
        Urn::new(side.atoms().map(|(weight, _)| weight).collect(), rates.collect(), side.process.concentration, base)
    };
    let (urns, locations) = (
        draws.iter().map(|draw| Side::both(data, &doses, draw).map(urn)).collect(),
        Locations::new(draws, data.width()),
    );
    Urns::new(data, quantile, Box::new(move |row, out| locations.at(&data.row(row), out)), doses.sites, urns)
}
