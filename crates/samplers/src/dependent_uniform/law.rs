//! The law of y given x and the dose, under each stored pair of G.

use nalgebra::DVector;
use stickbreak_numerics::elementary::exp;

use super::process::Doses;
use super::side::Side;
use crate::locations::Locations;
use crate::scale_mixture;
use crate::uniform_mixture::{Base, Uniform, Urn, Urns};
use crate::{Batch, Draw, Draws, LeftOut, PredictiveLaw, Regression};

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

/// For each draw, every row's likelihood under the urn. With many doses this is far smaller than the draws' paths.
pub struct Likelihoods(Vec<Vec<f64>>);

impl Likelihoods {
    pub fn new(data: &Regression, quantile: f64, batch: &Batch) -> Self {
        let doses = Doses::new(data).expect("these data were fitted");
        let urn = |side: Side| {
            let (sites, process) = (0..doses.values.len(), side.process);
            let rates = sites.flat_map(|site| side.atoms().map(move |(_, log)| exp(-log(site))));
            let base = Base::LogNormal { mean: process.mean, sd: process.variance.sqrt() };
            Urn::new(side.atoms().map(|(weight, _)| weight).collect(), rates.collect(), process.concentration, base)
        };
        let of_draw = |(index, draw): (usize, Draw)| {
            let fitted = &data.design * DVector::from_column_slice(&draw.scalars[..data.width()]);
            let (fitted, urns) =
                (Box::new(move |row, out: &mut [f64]| out[0] = fitted[row]), Side::both(data, &doses, draw));
            let urns =
                Urns::new(data, quantile, fitted, doses.sites.clone(), vec![urns.map(urn)], batch.marks.after(index));
            let mut values = vec![0.0; data.rows()];
            values.chunks_mut(1).enumerate().for_each(|(row, value)| urns.log_likelihoods(row, value));
            values
        };
        Self(batch.draws.iter().enumerate().map(of_draw).collect())
    }
}

impl LeftOut for Likelihoods {
    fn log_likelihoods(&self, row: usize, out: &mut [f64]) {
        out.iter_mut().zip(&self.0).for_each(|(value, draw)| *value = draw[row]);
    }
}
