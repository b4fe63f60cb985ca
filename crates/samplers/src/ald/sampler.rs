//! The sweep, in coordinates where the normal approximation is standard.
//!
//! Without censoring sigma is integrated out, which leaves beta's prior times
//! (scale + loss)^-shape, and is then drawn exactly. With censoring it moves along with beta.

use nalgebra::{DMatrix, DVector, DVectorView};
use rand::RngExt;
use rand_distr::Gamma;
use stickbreak_input::NumberOr;
use stickbreak_numerics::linear::{column, take_rows};
use stickbreak_numerics::row_blocks::RowBlocks;
use stickbreak_numerics::seeds::Rng;
use stickbreak_numerics::vector::{dot, sum, sum_ln};
use stickbreak_numerics::vectorised;

use super::approximation::Approximation;
use super::likelihood::{Problem, interval_parts};
use super::screened_loss::ScreenedLoss;
use crate::moves::{NearNormal, Scored};
use crate::priors::unit_gamma;
use crate::{Draw, Draws, Sampler};

enum Scale {
    Fixed,
    Integrated(Gamma<f64>),
    /// The point's last coordinate times this is the change in log sigma.
    Sampled(f64),
}

/// `offset + matrix * point`, with the matrix stored transposed so that each row is a slice.
struct Affine {
    offset: DVector<f64>,
    transposed: DMatrix<f64>,
}

impl Affine {
    #[inline]
    fn at(&self, point: &[f64]) -> impl Iterator<Item = f64> {
        self.offset.iter().enumerate().map(|(row, offset)| offset + dot(column(&self.transposed, row), point))
    }
}

pub struct Ald<'a> {
    pub problem: Problem<'a>,
    centre: Approximation,
    scale: Scale,
    sigma_given_exact: (f64, f64),
    loss: ScreenedLoss,
    prior_scores: Affine,
    coefficients: Affine,
    censored_residuals: RowBlocks,
    censored_reach: (Vec<f64>, Vec<f64>),
    only_right_censored: bool,
}

pub struct State {
    /// Carries the exact rows' loss.
    walker: NearNormal<f64>,
    sigma: f64,
    scratch: Scratch,
}

#[derive(Default)]
struct Scratch {
    losses: Vec<f64>,
    shares: Vec<f64>,
}

impl<'a> Ald<'a> {
    pub fn new(problem: Problem<'a>, mut centre: Approximation) -> Self {
        let (data, width) = (problem.data, problem.data.width());
        let sigma_given_exact = problem.sigma_given_exact();
        let scale = match problem.sigma {
            NumberOr::Number(_) => Scale::Fixed,
            NumberOr::Prior(_) if data.censored.is_empty() => {
                centre.factor.resize_mut(width, width, 0.0);
                Scale::Integrated(unit_gamma(sigma_given_exact.0))
            }
            NumberOr::Prior(_) => Scale::Sampled(centre.factor[(width, width)]),
        };
        let factor = centre.factor.rows(0, width).into_owned();
        let residuals = problem.residuals(&centre.beta);
        let rows: Vec<usize> = data.censored.iter().map(|censored| censored.row).collect();
        let mut censored_residuals = RowBlocks::new(factor.ncols());
        for (&row, slopes) in rows.iter().zip((take_rows(&data.standard.x, &rows) * &factor).row_iter()) {
            censored_residuals.push(residuals[row], slopes.iter().map(|slope| -slope));
        }
        let affine = |offset, matrix: &DMatrix<f64>| Affine { offset, transposed: (matrix * &factor).transpose() };
        Self {
            loss: ScreenedLoss::new(&problem, &residuals, &factor),
            prior_scores: affine(problem.beta.scores(&centre.beta), &problem.beta.root),
            coefficients: affine(data.standard.user_coefficients(&centre.beta), &data.standard.to_user),
            censored_reach: data.censored.iter().map(|censored| problem.reach(censored)).unzip(),
            only_right_censored: data.censored.iter().all(|censored| censored.upper.is_infinite()),
            censored_residuals,
            sigma_given_exact,
            scale,
            centre,
            problem,
        }
    }

    #[inline]
    fn log_sigma_change(&self, point: &[f64]) -> f64 {
        if let Scale::Sampled(spread) = self.scale { spread * point[point.len() - 1] } else { 0.0 }
    }

    #[inline]
    fn score(&self, point: &[f64], squared_norm: f64, scratch: &mut Scratch) -> Scored<f64> {
        let loss = self.loss.at(point, squared_norm).unwrap_or_else(|| self.distant_loss(point));
        let (shape, scale) = self.sigma_given_exact;
        let log_likelihood = if let Scale::Integrated(_) = self.scale {
            -shape * (scale + loss).ln()
        } else {
            let change = self.log_sigma_change(point);
            let precision = (-change).exp() / self.centre.sigma;
            self.censored_log_likelihood(point, precision, scratch) - shape * change - (scale + loss) * precision
        };
        let log_prior = -0.5 * self.prior_scores.at(point).map(|score| score * score).sum::<f64>();
        Scored { log_density: log_likelihood + log_prior, extra: loss }
    }

    #[cold]
    fn distant_loss(&self, point: &[f64]) -> f64 {
        let Approximation { beta, factor, .. } = &self.centre;
        let beta = beta + factor.rows(0, beta.len()) * DVectorView::from_slice(point, point.len());
        self.problem.exact_loss(&self.problem.residuals(&beta))
    }

    fn censored_log_likelihood(&self, point: &[f64], precision: f64, scratch: &mut Scratch) -> f64 {
        let Scratch { losses, shares } = scratch;
        let ((downs, ups), quantile) = (&self.censored_reach, self.problem.quantile);
        self.censored_residuals.evaluate(point, losses);
        shares.resize(losses.len(), 0.0);
        let rows = losses.iter_mut().zip(&mut *shares).zip(downs);
        if self.only_right_censored {
            vectorised!(for ((value, share), _) in rows {
                (*value, *share) = interval_parts::<false>(*value * precision, f64::INFINITY, quantile);
            });
        } else {
            vectorised!(for (((value, share), down), up) in rows.zip(ups) {
                (*value, *share) =
                    interval_parts::<true>((*value + down) * precision, (*value + up) * precision, quantile);
            });
        }
        sum_ln(shares) - sum(losses)
    }

    fn whiten(&self, draw: Draw) -> Vec<f64> {
        let Approximation { beta, sigma, factor } = &self.centre;
        let (coefficients, drawn_sigma) = (&draw.scalars[..beta.len()], draw.scalars[beta.len()]);
        let change = self.problem.data.standard.standard_coefficients(coefficients) - beta;
        let mut point = change.resize_vertically(factor.nrows(), (drawn_sigma / sigma).ln());
        factor.solve_upper_triangular_mut(&mut point);
        point.data.into()
    }
}

impl Sampler for Ald<'_> {
    type State = State;

    fn warmup(&self) -> usize {
        80 + 10 * self.problem.data.width()
    }

    fn start(&self, from: Option<Draw>, rng: &mut Rng) -> State {
        let dispersed = || NearNormal::<f64>::dispersed_point(self.centre.factor.ncols(), rng);
        let point = from.map_or_else(dispersed, |draw| self.whiten(draw));
        let mut scratch = Scratch::default();
        // With few rows beyond the quantile, the posterior is a wedge that runs far past its approximation.
        let rows_beyond = self.problem.data.rows() as f64 * self.problem.quantile.min(1.0 - self.problem.quantile);
        let walker = NearNormal::new(point, 1.0 + rows_beyond, |point, norm| self.score(point, norm, &mut scratch));
        State { walker, sigma: self.centre.sigma, scratch }
    }

    fn sweep(&self, state: &mut State, adapting: bool, rng: &mut Rng) {
        let State { walker, sigma, scratch } = state;
        walker.sweep(adapting, rng, |point, norm| self.score(point, norm, scratch));
        *sigma = match self.scale {
            Scale::Integrated(gamma) => (self.sigma_given_exact.1 + walker.extra) / rng.sample(gamma),
            _ => self.centre.sigma * self.log_sigma_change(&walker.point).exp(),
        };
    }

    fn record(&self, state: &State, draws: &mut Draws) {
        draws.push(self.coefficients.at(&state.walker.point).chain([state.sigma]));
    }
}
