//! The estimating equation: what the x of the events below the true plane should add up to.
//!
//! Without censoring that is p times the sum of x. Under right censoring it is built up from level
//! zero, as by Peng and Huang (2008), which needs the lower quantiles to be linear too and the
//! censoring to be independent of y given x. Left censoring is the same problem upside down.

use std::borrow::Cow;

use nalgebra::{DMatrix, DVector};
use stickbreak_numerics::linear::{residuals, take_rows, weighted_gram, weighted_sum};
use stickbreak_numerics::seeds::scatter;

use crate::quantile_fit::QuantileFit;
use crate::{Censored, Regression};

pub struct Equation {
    pub beta: DVector<f64>,
    pub target: DVector<f64>,
    /// A lower triangular root of the sum's covariance.
    pub root: DMatrix<f64>,
    /// The sum of x x' over the rows above the plane.
    pub at_risk: DMatrix<f64>,
}

/// The data, turned so that most one-sided censoring is on the right.
pub struct Sides<'a> {
    data: &'a Regression,
    /// -1 if the response was turned upside down.
    pub sign: f64,
    pub quantile: f64,
    y: Cow<'a, [f64]>,
    /// The rows that are now right-censored. All others count as events.
    withdrawn: Vec<usize>,
}

impl<'a> Sides<'a> {
    pub fn new(data: &'a Regression, quantile: f64) -> Self {
        let rows_where = |open: fn(&Censored) -> bool| -> Vec<usize> {
            data.censored.iter().filter(|censored| open(censored)).map(|censored| censored.row).collect()
        };
        let (right, left) = (rows_where(|row| row.upper.is_infinite()), rows_where(|row| row.lower.is_infinite()));
        let mut y = Cow::from(&data.standard.y);
        // Only a row's side of the plane matters. Spreading intervals evenly shares out those that straddle it.
        for censored in data.censored.iter().filter(|censored| censored.is_interval()) {
            y.to_mut()[censored.row] += (scatter(censored.row) - 0.5) * (censored.upper - censored.lower);
        }
        if left.len() > right.len() {
            y.to_mut().iter_mut().for_each(|y| *y = -*y);
            return Self { data, sign: -1.0, quantile: 1.0 - quantile, y, withdrawn: left };
        }
        Self { data, sign: 1.0, quantile, y, withdrawn: right }
    }

    pub fn events(&self) -> (Cow<'_, DMatrix<f64>>, Cow<'_, [f64]>) {
        let x = &self.data.standard.x;
        if self.withdrawn.is_empty() {
            return (Cow::Borrowed(x), Cow::Borrowed(&self.y));
        }
        let rows: Vec<usize> = (0..x.nrows()).filter(|row| self.withdrawn.binary_search(row).is_err()).collect();
        (Cow::Owned(take_rows(x, &rows)), rows.iter().map(|&row| self.y[row]).collect())
    }

    /// Each row's residual, and whether it is an event.
    pub fn residuals(&self, beta: &DVector<f64>) -> Vec<(f64, bool)> {
        let is_event = (0..self.y.len()).map(|row| self.withdrawn.binary_search(&row).is_err());
        residuals(&self.y, &self.data.standard.x, beta.as_slice()).into_iter().zip(is_event).collect()
    }

    /// Nothing if the events run out before the level is reached.
    pub fn equation(&self, events: &QuantileFit) -> Option<Equation> {
        let (rows, width, p) = (self.data.rows() as f64, self.data.width(), self.quantile);
        if !self.withdrawn.is_empty() {
            return self.through_the_levels(events);
        }
        let diagonal = |value| DMatrix::from_diagonal_element(width, width, value);
        Some(Equation {
            beta: events.at_level(p).ok()?,
            target: &events.column_sums * p,
            root: diagonal((rows * p * (1.0 - p)).sqrt()),
            at_risk: diagonal(rows * (1.0 - p)),
        })
    }

    fn through_the_levels(&self, events: &QuantileFit) -> Option<Equation> {
        let (x, rows, width) = (&self.data.standard.x, self.data.rows() as f64, self.data.width());
        // The steps' error falls as their square, and must stay below the standard error.
        let steps = (2.0 * rows.powf(0.25)).max(20.0) as usize;
        let survival = (1.0 - self.quantile).powf(1.0 / steps as f64);
        let hazard = 1.0 - survival;
        let identity = DMatrix::<f64>::identity(width, width);
        let (total, withdrawn_x) = (weighted_sum(x, &vec![1.0; x.nrows()]), take_rows(x, &self.withdrawn));

        let zero = DVector::zeros(width);
        let (mut beta, mut target, mut gone, mut last_lost) = (zero.clone(), zero.clone(), zero.clone(), zero);
        let (mut covariance, mut gone_gram, mut at_risk) = (&identity * 0.0, &identity * 0.0, &identity * rows);
        for _ in 0..steps {
            // Rows withdrawn within a step are at risk for half of it: guess them from the last step, then correct.
            target += (&total - &target - &gone - &last_lost * 0.5) * hazard;
            beta = events.at_target(&target, &beta, hazard * rows).ok()?;
            let residuals = residuals(&self.y, x, beta.as_slice());
            let passed: Vec<f64> = self.withdrawn.iter().map(|&row| f64::from(residuals[row] < 0.0)).collect();
            let lost = weighted_sum(&withdrawn_x, &passed) - &gone;
            target -= (&lost - &last_lost) * (0.5 * hazard);
            gone += &lost;
            last_lost = lost;

            // Greenwood's formula, in matrices: earlier noise fades as rows leave, and each step adds its own.
            let lost_gram = weighted_gram(&withdrawn_x, &passed) - &gone_gram;
            let staying = &identity - &lost_gram * (&at_risk + &identity).try_inverse()?;
            gone_gram += lost_gram;
            let earlier = (covariance * survival + &at_risk * (0.5 * hazard)) * survival;
            let on_plane = 1e-11 * beta.norm();
            let above = |&residual: &f64| if residual.abs() <= on_plane { 0.5 } else { f64::from(residual > 0.0) };
            at_risk = weighted_gram(x, &residuals.iter().map(above).collect::<Vec<_>>());
            covariance = &staying * earlier * staying.transpose() + &at_risk * (0.5 * hazard);
        }
        let beta = events.at_target(&target, &beta, 0.0).ok()?;
        Some(Equation { beta, target, root: covariance.cholesky()?.unpack(), at_risk })
    }

    /// A warning if the side of the plane had to be guessed for enough rows to matter.
    pub fn unresolved(&self, beta: &DVector<f64>) -> Option<String> {
        let Regression { design, censored, standard, .. } = self.data;
        let coefficients = standard.user_coefficients(&(beta * self.sign));
        let straddles = |censored: &&Censored| {
            let fitted = design.row(censored.row).tr_dot(&coefficients);
            self.withdrawn.binary_search(&censored.row).is_err() && censored.lower < fitted && fitted < censored.upper
        };
        let count = censored.iter().filter(straddles).count();
        (count * count > design.nrows()).then(|| {
            format!("{count} censored rows could lie on either side of this quantile, so the adjusted intervals are approximate")
        })
    }
}
