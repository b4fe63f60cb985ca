//! Where a chain starts: in one of the modes, or at a stored draw.

use super::CONDITIONAL;
use super::conditional::Clusters;
use super::law::{Stored, draw_label};
use super::likelihood::Parameters;
use super::prior::Problem;
use super::sampler::State;
use super::symmetry::Settling;
use crate::Draw;
use crate::clusters::{Partition, Weights};
use crate::priors::prior_mean;
use crate::variates::normal;
use rand::RngExt;
use stickbreak_input::NumberOr;
use stickbreak_numerics::linear::residuals;
use stickbreak_numerics::seeds::Rng;
use stickbreak_numerics::statistics::order_statistic;
use stickbreak_numerics::vector::dot;

/// Until its errors have a shape, a chain would leave its mode by chance, and all might then agree on the wrong one.
const SETTLING: usize = 80;
/// An error of this many units is wild, if it is among so many of the largest.
const WILD_START: f64 = 10.0;
const MOST_WILD: f64 = 20.0;

impl Problem<'_> {
    /// Chains take turns at the modes that these posteriors have: a skew to either side, and sizes near zero.
    pub fn dispersed(&self, rng: &mut Rng) -> State {
        let (theta, size) = [(0.85, 2.0), (0.15, 2.0), (0.5, 0.2), (0.65, 0.7)][rng.get_stream() as usize % 4];
        let fixed_or =
            |prior: NumberOr<_>, start: f64| if let NumberOr::Number(fixed) = prior { fixed.0 } else { start };
        let theta = if let NumberOr::Number(fixed) = self.theta { fixed.0 } else { theta + 0.01 * normal(rng) };
        let beta = &self.start - &self.constant * ((2.0 * theta - 1.0) * size * self.unit);
        let mut partition = match self.kind {
            CONDITIONAL => Partition::around_seeds(
                &self.data.design.columns_range(self.data.covariates()).into_owned(),
                rng.random_range(3..10),
                rng,
            ),
            _ => Partition::new(vec![Vec::new()], vec![0; self.data.rows()]),
        };
        // A wild row starts in a cluster of its own. Otherwise sigma2 would grow to hold it, and never shrink again.
        let (mut errors, mut sizes) = (
            residuals(&self.data.standard.y, &self.data.standard.x, beta.as_slice()),
            vec![size * self.unit; partition.atoms.len()],
        );
        let limit =
            order_statistic(errors.iter().map(|error| error.abs()).collect(), 1.0 - MOST_WILD / errors.len() as f64)
                .max(WILD_START * self.unit);
        for (error, label) in errors.iter_mut().zip(&mut partition.labels).filter(|(error, _)| error.abs() > limit) {
            *label = sizes.len() as u32;
            sizes.push(*error / if *error > 0.0 { theta } else { theta - 1.0 });
            *error = 0.0;
        }
        let atom =
            |&size: &f64| self.log_linear.as_ref().map_or_else(|| vec![size.ln()], |own| own.constant_size(size));
        let parameters = Parameters {
            beta,
            sigma2: fixed_or(self.sigma2, (dot(&errors, &errors) / errors.len() as f64).max(self.unit * self.unit)),
            theta,
            tau: fixed_or(self.tau, dot(&sizes, &sizes) / sizes.len() as f64),
            alpha: prior_mean(self.alpha),
        };
        let mut state = self.state(parameters, Partition::new(sizes.iter().map(atom).collect(), partition.labels));
        if self.kind == CONDITIONAL {
            let (leans, plain) = (vec![0.0; errors.len()], state.partition.atoms.clone());
            state.partition.fit_atoms(&Clusters::new(self, &state.parameters, &leans, &errors), rng);
            state.partition.atoms.iter_mut().zip(plain).for_each(|(own, plain)| own[0] = plain[0]);
        }
        state
    }

    fn state(&self, parameters: Parameters, partition: Partition) -> State {
        let (y, weights) = (self.data.standard.y.clone(), Weights::default());
        let settling = Settling { sweeps: SETTLING, start: parameters.theta };
        State {
            parameters,
            partition,
            y,
            weights,
            symmetric_probability: f64::NAN,
            low_sigma: 0.5 * self.unit,
            settling,
        }
    }

    pub fn resumed(&self, draw: Draw, rng: &mut Rng) -> State {
        let (stored, standard) = (Stored::new(self.data, self.kind, draw, 0), &self.data.standard);
        let beta = standard.standard_coefficients(&stored.beta);
        let parameters =
            Parameters { beta, sigma2: stored.sigma2, theta: stored.theta, tau: stored.tau, alpha: stored.alpha };
        let (labels, y): (_, Vec<f64>) =
            (0..self.data.rows()).map(|row| draw_label(&stored, self.data, row, rng)).unzip();
        let own = |atom: &[f64]| {
            self.log_linear.as_ref().map_or_else(|| atom.to_vec(), |log_linear| log_linear.parameters(atom))
        };
        let partition = Partition::new(stored.atoms().map(|(_, atom)| own(atom)).collect(), labels);
        State { y: y.iter().map(|y| y - standard.offset).collect(), ..self.state(parameters, partition) }
    }
}
