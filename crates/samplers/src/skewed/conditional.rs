//! Clusters of a constant size, given the signs. In the conditional model they hold the covariates too.
//!
//! An atom is the log size, then each covariate's mean and variance. A summary is the count, the
//! sums of lean squared and of lean times error, then each covariate's summary.

use std::ops::Range;

use stickbreak_numerics::linear::column;
use stickbreak_numerics::seeds::Rng;
use stickbreak_numerics::special::normal_cdf;
use stickbreak_numerics::vectorised;

use super::likelihood::Parameters;
use super::prior::Problem;
use super::sizes::draw_log_half_normal;
use crate::clusters::{Atom, Divisible, ScalarNormal, Summarised, Urn};
use crate::variates::truncated_normal;

pub struct Clusters<'a> {
    bases: &'a [ScalarNormal],
    covariates: Vec<&'a [f64]>,
    leans: &'a [f64],
    errors: &'a [f64],
    sigma2: f64,
    tau: f64,
}

pub fn draw_atom(tau: f64, bases: &[ScalarNormal], rng: &mut Rng) -> Atom {
    [draw_log_half_normal(tau, rng)].into_iter().chain(bases.iter().flat_map(|base| base.draw(rng))).collect()
}

impl<'a> Clusters<'a> {
    pub fn new(problem: &'a Problem, parameters: &Parameters, leans: &'a [f64], errors: &'a [f64]) -> Self {
        let columns = problem.data.covariates().take(problem.covariates.len());
        Self {
            bases: &problem.covariates,
            covariates: columns.map(|index| column(&problem.data.design, index)).collect(),
            leans,
            errors,
            sigma2: parameters.sigma2,
            tau: parameters.tau,
        }
    }

    /// The mean and sd of the normal that, cut at zero, is the size's posterior.
    fn size_given(&self, summary: &[f64]) -> (f64, f64) {
        let precision = summary[1] / self.sigma2 + 1.0 / self.tau;
        (summary[2] / self.sigma2 / precision, precision.sqrt().recip())
    }

    fn draw_size(&self, summary: &[f64], rng: &mut Rng) -> f64 {
        let (mean, sd) = self.size_given(summary);
        truncated_normal(mean, sd, 1e-300, f64::INFINITY, rng).ln()
    }

    fn each<'s>(&self, summary: &'s [f64]) -> impl Iterator<Item = (&'a ScalarNormal, &'s [f64])> + use<'a, 's> {
        self.bases.iter().zip(summary[3..].chunks(3))
    }
}

impl Urn for Clusters<'_> {
    fn draw_base(&self, rng: &mut Rng) -> Atom {
        draw_atom(self.tau, self.bases, rng)
    }

    fn log_likelihoods(&self, atom: &[f64], rows: Range<usize>, out: &mut [f64]) {
        let (size, rate) = (atom[0].exp(), -0.5 / self.sigma2);
        let height = -0.5 * atom[1..].chunks(2).map(|normal| normal[1].ln()).sum::<f64>();
        vectorised!({
            for ((out, error), lean) in out.iter_mut().zip(&self.errors[rows.clone()]).zip(&self.leans[rows.clone()]) {
                *out = height + rate * (error - lean * size).powi(2);
            }
            for (values, normal) in self.covariates.iter().zip(atom[1..].chunks(2)) {
                let (mean, rate) = (normal[0], -0.5 / normal[1]);
                out.iter_mut()
                    .zip(&values[rows.clone()])
                    .for_each(|(out, value)| *out += rate * (value - mean).powi(2));
            }
        });
    }

    fn widened(&self, atom: &[f64]) -> Atom {
        let wide = self
            .bases
            .iter()
            .zip(atom[1..].chunks(2))
            .flat_map(|(base, normal)| [base.mean, normal[1] + base.sd * base.sd]);
        [atom[0]].into_iter().chain(wide).collect()
    }

    fn settled(&self, atom: &[f64], row: usize, rng: &mut Rng) -> Atom {
        let mut summary = vec![0.0; self.summary_length()];
        self.add(&mut summary, row);
        let normals = self.each(&summary).zip(atom[1..].chunks(2));
        [atom[0]]
            .into_iter()
            .chain(normals.flat_map(|((base, own), normal)| base.given_variance(own, normal[1], rng)))
            .collect()
    }
}

impl Summarised for Clusters<'_> {
    fn summary_length(&self) -> usize {
        3 + 3 * self.bases.len()
    }

    fn add(&self, summary: &mut [f64], row: usize) {
        summary[0] += 1.0;
        summary[1] += self.leans[row] * self.leans[row];
        summary[2] += self.leans[row] * self.errors[row];
        for ((base, values), own) in self.bases.iter().zip(&self.covariates).zip(summary[3..].as_chunks_mut::<3>().0) {
            base.add(own, values[row]);
        }
    }

    fn propose(&self, summary: &[f64], rng: &mut Rng) -> Atom {
        [self.draw_size(summary, rng)]
            .into_iter()
            .chain(self.each(summary).flat_map(|(base, own)| base.propose(own, rng)))
            .collect()
    }

    fn update(&self, summary: &[f64], atom: &mut Atom, rng: &mut Rng) {
        atom[0] = self.draw_size(summary, rng);
        for ((base, own), normal) in self.each(summary).zip(atom[1..].as_chunks_mut::<2>().0) {
            *normal = base.updated(own, normal[0], rng);
        }
    }
}

impl Divisible for Clusters<'_> {
    /// The size itself, each covariate's mean and precision, and last the log of their joint height.
    fn guess(&self, summary: &[f64]) -> Vec<f64> {
        let ((mean, sd), mut height) = (self.size_given(summary), 0.0);
        let mut guess = vec![mean.max(0.5 * sd)];
        for [mean, variance] in self.each(summary).map(|(base, own)| base.guess(own)) {
            guess.extend([mean, 1.0 / variance]);
            height -= 0.5 * variance.ln();
        }
        guess.push(height);
        guess
    }

    fn log_likelihood(&self, guess: &[f64], row: usize) -> f64 {
        let squares = self
            .covariates
            .iter()
            .zip(guess[1..].as_chunks::<2>().0)
            .map(|(values, [mean, precision])| (values[row] - mean).powi(2) * precision);
        guess[guess.len() - 1]
            - 0.5 * (squares.sum::<f64>() + (self.errors[row] - self.leans[row] * guess[0]).powi(2) / self.sigma2)
    }

    /// The errors' own squares are left out: they are the same in every partition.
    fn log_evidence(&self, summary: &[f64], atom: &[f64]) -> f64 {
        let (mean, sd) = self.size_given(summary);
        let score = mean / sd;
        let log_scaled_cdf = if score > -30.0 {
            0.5 * score * score + normal_cdf(score).ln()
        } else {
            -(-score * std::f64::consts::TAU.sqrt()).ln() - score.powi(-2)
        };
        let covariates =
            self.each(summary).zip(atom[1..].chunks(2)).map(|((base, own), normal)| base.log_evidence(own, normal[1]));
        (2.0 * sd / self.tau.sqrt()).ln() + log_scaled_cdf + covariates.sum::<f64>()
    }
}
