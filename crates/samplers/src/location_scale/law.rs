//! The law of y given x under each stored G.

use crate::clusters::{self, ScalarNormal};
use crate::normal_mixture::{Component, Components, Mixtures};
use crate::{Draws, Regression};

/// One draw in the user's units, with all of its G.
pub struct Stored {
    pub concentration: f64,
    pub base: ScalarNormal,
    pub line: Vec<f64>,
    pub spread: Vec<f64>,
    /// The law of u.
    pub errors: Vec<Component>,
}

impl Stored {
    /// G's base is the concentration and the base measure; after G come b and g.
    pub fn new(data: &Regression, latent: &[f64], spares: usize) -> Self {
        let measure = clusters::Stored::read(latent).with_spares(spares);
        let (concentration, base) = (measure.base[0], ScalarNormal::from_values(&measure.base[1..]));
        let atoms = measure.expand(concentration, data.rows(), |rng| base.draw(rng).into());
        let errors = atoms
            .chunks(3)
            .map(|own| Component { weight: own[0], mean: own[1], rate: own[2].sqrt().recip() })
            .collect();
        let (line, spread) = measure.after.split_at(data.width());
        Self { concentration, base, line: line.to_vec(), spread: spread.to_vec(), errors }
    }

    /// Beyond the data the spread may pass through zero. The law is then mirrored, so that its quantiles still do not cross.
    pub fn components(&self, x: &[f64], centres: &[f64]) -> impl Iterator<Item = Component> + Clone {
        let location: f64 = x.iter().zip(&self.line).map(|(x, slope)| x * slope).sum();
        let spread = 1.0
            + x[1..]
                .iter()
                .zip(centres)
                .zip(&self.spread)
                .map(|((x, centre), slope)| (x - centre) * slope)
                .sum::<f64>();
        let rate = 1.0 / spread.abs().max(1e-12);
        self.errors.iter().map(move |part| Component {
            weight: part.weight,
            mean: location + spread * part.mean,
            rate: rate * part.rate,
        })
    }
}

pub struct Law {
    centres: Vec<f64>,
    draws: Vec<Stored>,
}

impl Law {
    pub fn new(data: &Regression, draws: &Draws, spares: usize) -> Self {
        Self {
            centres: data.covariate_moments().0,
            draws: draws.iter().map(|draw| Stored::new(data, draw.latent, spares)).collect(),
        }
    }
}

impl Components for Law {
    fn measures(&self) -> Vec<(f64, Vec<f64>)> {
        self.draws
            .iter()
            .map(|draw| (draw.concentration, draw.errors.iter().map(|part| part.weight).collect()))
            .collect()
    }

    fn add(&self, x: &[f64], mixtures: &mut Mixtures) {
        self.draws.iter().for_each(|draw| mixtures.push(draw.components(x, &self.centres)));
    }
}
