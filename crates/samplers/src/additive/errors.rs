//! The three error laws, as functions of the fitted values. Those are in standard coordinates.

use std::sync::Arc;

use nalgebra::DVector;
use stickbreak_input::NumberOr;
use stickbreak_numerics::seeds::Rng;
use stickbreak_numerics::vector::sum_pairs;

use crate::ald::log_probability;
use crate::priors::InverseGamma;
use crate::quantile_fit::check_loss;
use crate::scale_mixture::{self, Kernel, Problem};
use crate::variates::{log_uniform, normal};
use crate::{Draw, Draws, Regression};

pub trait ErrorLaw<'a>: Send + Sync {
    /// From a draw of the linear model, or else from a law that suits these fitted values.
    fn start(&self, fitted: &[f64], from: Option<Draw>, rng: &mut Rng) -> Box<dyn Errors + 'a>;
}

/// One chain's error law.
pub trait Errors: Send {
    fn log_likelihood(&mut self, fitted: &[f64]) -> f64;

    /// Each row's part of it.
    fn by_row(&mut self, fitted: &[f64]) -> Vec<f64>;

    /// Gives the log likelihood, unless the fitted values must stay as they are until the next update.
    fn update(&mut self, fitted: &[f64], rng: &mut Rng) -> Option<f64>;

    /// As a draw of the linear model.
    fn store(&self, beta: &DVector<f64>) -> Draws;
}

#[derive(Clone)]
pub struct Laplace<'a> {
    data: &'a Regression,
    quantile: f64,
    prior: NumberOr<InverseGamma>,
    sigma: f64,
}

impl<'a> Laplace<'a> {
    pub fn new(data: &'a Regression, quantile: f64, prior: NumberOr<InverseGamma>) -> Self {
        Self { data, quantile, prior, sigma: f64::NAN }
    }

    /// Of the rows whose response is known exactly.
    fn loss(&self, fitted: &[f64]) -> f64 {
        let (y, quantile) = (&self.data.standard.y, self.quantile);
        let censored = self.data.censored.iter().map(|bounds| check_loss(y[bounds.row] - fitted[bounds.row], quantile));
        sum_pairs(y, fitted, |y, fitted| check_loss(y - fitted, quantile)) - censored.sum::<f64>()
    }

    fn censored(&self, fitted: &[f64], sigma: f64) -> impl Iterator<Item = f64> {
        self.data.censored.iter().map(move |bounds| {
            let line = fitted[bounds.row] + self.data.standard.offset;
            log_probability((bounds.lower - line) / sigma, (bounds.upper - line) / sigma, self.quantile)
        })
    }
}

impl<'a> ErrorLaw<'a> for Laplace<'a> {
    fn start(&self, fitted: &[f64], from: Option<Draw>, _: &mut Rng) -> Box<dyn Errors + 'a> {
        let sigma = match (self.prior, from) {
            (NumberOr::Number(fixed), _) => fixed.0,
            (_, Some(draw)) => draw.scalars[self.data.width()],
            (NumberOr::Prior(prior), None) => {
                (prior.scale.0 + self.loss(fitted)) / (prior.shape.0 + (fitted.len() - self.data.censored.len()) as f64)
            }
        };
        Box::new(Self { sigma, ..*self })
    }
}

impl Errors for Laplace<'_> {
    fn log_likelihood(&mut self, fitted: &[f64]) -> f64 {
        self.censored(fitted, self.sigma).sum::<f64>() - self.loss(fitted) / self.sigma
    }

    fn by_row(&mut self, fitted: &[f64]) -> Vec<f64> {
        let of_row = |(y, fitted): (&f64, &f64)| -check_loss(y - fitted, self.quantile) / self.sigma;
        let mut rows: Vec<f64> = self.data.standard.y.iter().zip(fitted).map(of_row).collect();
        self.data
            .censored
            .iter()
            .zip(self.censored(fitted, self.sigma))
            .for_each(|(bounds, own)| rows[bounds.row] = own);
        rows
    }

    fn update(&mut self, fitted: &[f64], rng: &mut Rng) -> Option<f64> {
        if let NumberOr::Prior(prior) = self.prior {
            let (exact, loss) = ((fitted.len() - self.data.censored.len()) as f64, self.loss(fitted));
            let log_density = |sigma: f64| {
                prior.log_density_of_logarithm(sigma) - exact * sigma.ln() - loss / sigma
                    + self.censored(fitted, sigma).sum::<f64>()
            };
            let mut current = (self.sigma, log_density(self.sigma));
            for _ in 0..5 {
                let sigma = current.0 * (2.4 * normal(rng) / (prior.shape.0 + exact).sqrt()).exp();
                current = Some((sigma, log_density(sigma)))
                    .filter(|moved| moved.1 - current.1 > log_uniform(rng))
                    .unwrap_or(current);
            }
            self.sigma = current.0;
        }
        Some(self.log_likelihood(fitted))
    }

    fn store(&self, beta: &DVector<f64>) -> Draws {
        let mut draws = Draws::new(beta.len() + 1);
        draws.push(self.data.standard.user_coefficients(beta).iter().copied().chain([self.sigma]));
        draws
    }
}

struct Mixture<'a, K>(Arc<Problem<'a, K>>, scale_mixture::Errors<K>);

impl<'a, K: Kernel> ErrorLaw<'a> for Arc<Problem<'a, K>> {
    fn start(&self, fitted: &[f64], from: Option<Draw>, rng: &mut Rng) -> Box<dyn Errors + 'a> {
        let measures =
            self.starting_measures(from, self.data.standard.y.iter().zip(fitted).map(|(y, fitted)| y - fitted), rng);
        Box::new(Mixture(self.clone(), scale_mixture::Errors::new(self, measures)))
    }
}

impl<K: Kernel> Mixture<'_, K> {
    fn place(&mut self, fitted: &[f64]) {
        let (exact, bounded) = self.0.order.split_at(self.0.exact.1.len());
        let errors: Vec<f64> = exact.iter().zip(&self.0.exact.1).map(|(&row, y)| y - fitted[row]).collect();
        self.1.place(&self.0, &errors, &bounded.iter().map(|&row| fitted[row]).collect::<Vec<_>>());
    }
}

impl<K: Kernel> Errors for Mixture<'_, K> {
    fn log_likelihood(&mut self, fitted: &[f64]) -> f64 {
        self.place(fitted);
        self.1.log_likelihood()
    }

    fn by_row(&mut self, fitted: &[f64]) -> Vec<f64> {
        self.log_likelihood(fitted);
        let mut rows = vec![0.0; fitted.len()];
        self.0.order.iter().zip(&self.1.rows.totals).for_each(|(&row, total)| rows[row] = total.max(1e-300).ln());
        rows
    }

    fn update(&mut self, fitted: &[f64], rng: &mut Rng) -> Option<f64> {
        self.place(fitted);
        self.1.update(&self.0, rng)
    }

    fn store(&self, beta: &DVector<f64>) -> Draws {
        let (measures, mut draws) = (&self.1.measures, Draws::new(beta.len() + 2 * K::MEASURES.len() + 1));
        self.0.store(beta, measures, measures.iter().map(|measure| measure.clusters as f64).sum(), &mut draws);
        draws
    }
}
