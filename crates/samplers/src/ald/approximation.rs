//! A normal approximation of the posterior of beta and log sigma, found without sampling.
//!
//! The check loss has no curvature, so Newton's method runs on the loss averaged over the current
//! approximation. Its fixed point is the variational one (Opper and Archambeau, 2009). Only the
//! sampler's speed depends on it.

use nalgebra::{DMatrix, DVector};
use stickbreak_input::NumberOr;
use stickbreak_numerics::linear::{row_norms, weighted_gram, weighted_sum};
use stickbreak_numerics::vector::{dot, sum};
use stickbreak_numerics::vectorised;

use super::likelihood::Problem;
use crate::quantile_fit::check_loss;

/// The share of the last curvature that is kept, so that a sparse patch of rows cannot make it singular.
const MEMORY: f64 = 0.2;

pub struct Approximation {
    pub beta: DVector<f64>,
    pub sigma: f64,
    /// Upper triangular. Times a standard normal it gives the change in beta and, last, in log sigma.
    pub factor: DMatrix<f64>,
}

pub fn fit(problem: &Problem, mut beta: DVector<f64>, mean_loss: f64) -> Approximation {
    let (rows, width) = (problem.data.rows() as f64, beta.len());
    let (mut sigma, dimension) = match problem.sigma {
        NumberOr::Number(fixed) => (fixed.0, width),
        NumberOr::Prior(prior) => ((prior.scale.0 + rows * mean_loss) / (prior.shape.0 + rows), width + 1),
    };
    let information = rows * problem.quantile * (1.0 - problem.quantile) / (sigma * sigma);
    let mut curvature = DMatrix::from_diagonal_element(width + 1, width + 1, information);
    curvature[(width, width)] = rows;
    let mut factor = factorise(problem, &curvature, dimension);
    let mut residuals = problem.residuals(&beta);
    let mut height = problem.log_density(&beta, &residuals, sigma);
    for _ in 0..100 {
        let (mut gradient, fresh) = smoothed_derivatives(problem, &residuals, sigma, &factor);
        gradient.rows_mut(0, width).gemv_tr(-1.0, &problem.beta.root, &problem.beta.scores(&beta), 1.0);
        curvature = curvature * MEMORY + fresh * (1.0 - MEMORY);
        let last = std::mem::replace(&mut factor, factorise(problem, &curvature, dimension));
        let whitened = factor.tr_mul(&gradient.rows(0, dimension));
        let mut step = &factor * &whitened;
        for _ in 0..30 {
            let moved = &beta + step.rows(0, width);
            let rescaled = sigma * step.get(width).map_or(1.0, |change| change.clamp(-1.0, 1.0).exp());
            let moved_residuals = problem.residuals(&moved);
            let reached = problem.log_density(&moved, &moved_residuals, rescaled);
            // The centre lies below the mode, so a step may lose a little height.
            if reached > height - dimension as f64 {
                (beta, sigma, residuals, height) = (moved, rescaled, moved_residuals, reached);
                break;
            }
            step *= 0.5;
        }
        let change = factor.diagonal().component_div(&last.diagonal()).map(|ratio| ratio.abs() - 1.0);
        if whitened.norm_squared() < 0.05 && change.norm_squared() < 0.004 {
            break;
        }
    }
    Approximation { beta, sigma, factor }
}

/// The inverse root of the curvature plus the prior's. Stacking the roots survives a prior on badly scaled covariates.
fn factorise(problem: &Problem, curvature: &DMatrix<f64>, dimension: usize) -> DMatrix<f64> {
    let width = problem.data.width();
    let mut used = curvature.view((0, 0), (dimension, dimension)).into_owned();
    used.set_diagonal(&(used.diagonal() * (1.0 + 1e-10)));
    let mut stacked = DMatrix::zeros(dimension + width, dimension);
    stacked.rows_mut(0, dimension).tr_copy_from(&nalgebra::Cholesky::new_unchecked(used).l());
    stacked.view_mut((dimension, 0), (width, width)).copy_from(&problem.beta.root);
    let mut factor = DMatrix::identity(dimension, dimension);
    stacked.qr().r().solve_upper_triangular_mut(&mut factor);
    factor
}

/// The gradient and the Gauss-Newton curvature in beta and log sigma, without beta's prior.
fn smoothed_derivatives(
    problem: &Problem,
    residuals: &[f64],
    sigma: f64,
    factor: &DMatrix<f64>,
) -> (DVector<f64>, DMatrix<f64>) {
    let (x, quantile, width) = (&problem.data.standard.x, problem.quantile, problem.data.width());
    // Each fitted value is spread over a triangle with the approximation's variance.
    let mut half_widths = row_norms(x, &(factor.rows(0, width) * 6f64.sqrt()));
    let rows = residuals.len();
    let (mut slopes, mut weights, mut losses) = (vec![0.0; rows], vec![0.0; rows], vec![0.0; rows]);
    vectorised!({
        let (half_widths, slopes) = (&mut half_widths[..rows], &mut slopes[..rows]);
        let (weights, losses, precision) = (&mut weights[..rows], &mut losses[..rows], 1.0 / sigma);
        for row in 0..rows {
            let half_width = half_widths[row].max(1e-12 * sigma);
            let inverse = 1.0 / half_width;
            let place = (residuals[row] * inverse).clamp(-1.0, 1.0);
            let inside = 1.0 - place.abs();
            half_widths[row] = half_width;
            slopes[row] = (quantile - 0.5 + 0.5 * place * (1.0 + inside)) * precision;
            weights[row] = inside * inverse * precision;
            losses[row] = (check_loss(residuals[row], quantile) + half_width * inside.powi(3) / 6.0) * precision;
        }
    });
    let (shape, scale) = problem.sigma_given_exact();
    let mut scale_curvature = shape;
    for censored in &problem.data.censored {
        let (row, step) = (censored.row, half_widths[censored.row]);
        let at = |shift, stretch| problem.censored_log_likelihood(censored, residuals[row] - shift, sigma * stretch);
        let (down, here, up) = (at(-step, 1.0), at(0.0, 1.0), at(step, 1.0));
        slopes[row] = (up - down) / (2.0 * step);
        weights[row] = ((2.0 * here - up - down) / (step * step)).max(0.0);
        losses[row] = (at(0.0, 1.0 + 1e-6) - here) * 1e6;
        scale_curvature += f64::from(censored.is_interval());
    }
    let pulls: Vec<f64> = weights.iter().zip(residuals).map(|(weight, residual)| weight * residual).collect();
    let cross = weighted_sum(x, &pulls).push(scale_curvature + dot(&pulls, residuals));
    let mut curvature = weighted_gram(x, &weights).resize(width + 1, width + 1, 0.0);
    curvature.set_column(width, &cross);
    curvature.fill_lower_triangle_with_upper_triangle();
    (weighted_sum(x, &slopes).push(sum(&losses) + scale / sigma - shape), curvature)
}
