//! The law of y given x: that of the linear model, with the sines as further covariates.

use nalgebra::DVector;

use super::basis::{Basis, smooth_columns};
use super::prior::{LINEAR, linear_model};
use super::sampler::Curve;
use crate::locations::Locations;
use crate::uniform_mixture::{self, Urns};
use crate::{Batch, Draw, Draws, LeftOut, PredictiveLaw, Regression};

/// A stored draw. Its latent values are the error law's place, the bounds of the length scales, the curves, and the linear model's.
pub struct Parts<'a> {
    pub linear: Draw<'a>,
    pub curves: Vec<Curve>,
}

impl<'a> Parts<'a> {
    pub fn new<'b>(draw: Draw<'a>, bases: impl ExactSizeIterator<Item = &'b Basis>) -> Self {
        let ((scalars, own), mut latent) =
            (draw.scalars.split_at(draw.scalars.len() - 2 * bases.len()), &draw.latent[3..]);
        let curve = |(basis, own): (&Basis, &[f64])| Curve {
            hyperparameters: [own[0], own[1] / basis.range],
            scaled: DVector::from_column_slice(latent.split_off(..basis.count()).expect("it was stored")),
        };
        let curves = bases.zip(own.chunks(2)).map(curve).collect();
        Self { linear: Draw { scalars, latent }, curves }
    }
}

struct Expansion {
    bases: Vec<Basis>,
    /// The design's column means, with NaN for the intercept.
    means: Vec<f64>,
}

impl Expansion {
    /// With the error law's place, and the draws of the expanded linear model.
    fn new(data: &Regression, draws: &Draws) -> (Self, usize, Draws) {
        let header = draws.get(0).latent;
        let bases: Vec<Basis> =
            smooth_columns(data).into_iter().map(|index| Basis::new(data, index, [header[1], header[2]])).collect();
        let mut expanded = Draws::new(draws.width() + bases.iter().map(|basis| basis.count() - 2).sum::<usize>());
        for Parts { linear, curves } in draws.iter().map(|draw| Parts::new(draw, bases.iter())) {
            let (beta, others) = linear.scalars.split_at(data.width());
            let coefficients = curves.iter().zip(&bases).flat_map(
                |(Curve { hyperparameters: [amplitude, length], scaled }, basis)| {
                    Vec::from(scaled.component_mul(&basis.sds(*amplitude, *length)).data)
                },
            );
            expanded.push_with(
                beta.iter().copied().chain(coefficients).chain(others.iter().copied()),
                linear.latent.iter().copied(),
            );
        }
        let means = [vec![f64::NAN; data.covariates().start], data.covariate_moments().0].concat();
        (Self { bases, means }, header[0] as usize, expanded)
    }

    fn width(&self) -> usize {
        self.means.len() + self.bases.iter().map(Basis::count).sum::<usize>()
    }

    fn of(&self, x: &[f64]) -> Vec<f64> {
        x.iter().copied().chain(self.bases.iter().flat_map(|basis| basis.at(x[basis.column]))).collect()
    }
}

pub struct Law {
    expansion: Expansion,
    linear: Box<dyn PredictiveLaw>,
    locations: Locations,
}

impl Law {
    pub fn new(data: &Regression, quantile: f64, draws: &Draws) -> Self {
        let (expansion, kind, expanded) = Expansion::new(data, draws);
        Self {
            linear: (linear_model(kind).law)(data, quantile, &expanded),
            locations: Locations::new(&expanded, expansion.width()),
            expansion,
        }
    }
}

impl PredictiveLaw for Law {
    fn log_density(&self, x: &[f64], y: f64, out: &mut [f64]) {
        self.linear.log_density(&self.expansion.of(x), y, out);
    }

    fn log_probability(&self, x: &[f64], lower: f64, upper: f64, out: &mut [f64]) {
        self.linear.log_probability(&self.expansion.of(x), lower, upper, out);
    }

    fn quantile(&self, x: &[f64], level: f64, out: &mut [f64]) {
        self.linear.quantile(&self.expansion.of(x), level, out);
    }

    fn component(&self, x: &[f64], out: &mut [f64]) -> bool {
        let mut centred = self.expansion.of(x);
        centred.iter_mut().zip(&self.expansion.means).for_each(|(x, mean)| *x -= mean);
        centred.iter_mut().filter(|x| x.is_nan()).for_each(|x| *x = 0.0);
        self.locations.at(&centred, out);
        true
    }
}

pub fn left_out<'a>(data: &'a Regression, quantile: f64, batch: &Batch) -> Option<Box<dyn LeftOut + Send + 'a>> {
    (LINEAR[batch.draws.get(0).latent[0] as usize].name == uniform_mixture::MODEL.name).then(|| {
        let (expansion, _, expanded) = Expansion::new(data, &batch.draws);
        Box::new(Urns::of_draws(data, quantile, &expanded, batch.marks, move |row| expansion.of(&data.row(row)))) as _
    })
}
