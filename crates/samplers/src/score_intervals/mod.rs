//! Intervals for quantile coefficients that hold whatever the law of the errors.
//!
//! At the true coefficients, the sum of x over the rows below the plane has a known mean and
//! covariance (Parzen, Wei and Ying, 1994). An end of an interval is the coefficient of the plane
//! that one gets by moving that sum z standard deviations, in the direction that changes the
//! coefficient most. No density is estimated, and the interval is skewed where the data are.

mod equation;
mod with_prior;

use nalgebra::{DMatrix, DVector};
use stickbreak_numerics::linear::add_product;
use stickbreak_numerics::special::normal_quantile;
use stickbreak_numerics::vector::sum_by;

use crate::priors::BetaPrior;
use crate::quantile_fit::QuantileFit;
use crate::{Question, Quote, Quotes, Regression};
use equation::{Equation, Sides};

/// The direction comes from the same few rows as the ends, which costs coverage in small samples.
/// z is widened by this over the root of the effective number of rows, and more where censoring
/// leaves few of them at risk. Both constants were set by simulation.
const WIDENING: f64 = 0.2;
const CENSORING_POWER: f64 = 1.5;

const UNKNOWN: Quote = Quote { estimate: f64::NAN, se: f64::INFINITY, lower: f64::NEG_INFINITY, upper: f64::INFINITY };

const EXTRAPOLATED: &str = "few rows lie beyond this quantile, so some intervals are extrapolated: treat them as rough";
const UNBOUNDED: &str =
    "too few uncensored rows lie beyond this quantile to bound every coefficient: choose a less extreme level";
const TIED: &str = "many responses are tied on the fitted quantile, so the intervals are rough; if they are rounded, give their bounds with `upper`";

/// A normal law for the standard coefficients, with covariance `root root'`.
struct Normal {
    mean: DVector<f64>,
    root: DMatrix<f64>,
}

pub fn quotes(data: &Regression, question: Question, prior: Option<&BetaPrior>) -> Quotes {
    let (sides, width) = (Sides::new(data, question.quantile), data.width());
    let (x, y) = sides.events();
    let events = QuantileFit::new(&x, &y);
    let z = normal_quantile(0.5 + 0.5 * question.mass);
    let (mut coefficients, mut normal, mut warnings) = (vec![UNKNOWN; width], None, Vec::new());
    if let Some(equation) = sides.equation(&events) {
        warnings.extend(sides.unresolved(&equation.beta));
        let mut inversion = Inversion { data, sides: &sides, events: &events, equation, z, extrapolated: false };
        if let Some(found) = inversion.normal() {
            let estimates = data.standard.user_coefficients(&found.mean);
            coefficients = (0..width).map(|index| inversion.quote(index, estimates[index], &found.root)).collect();
            normal = Some(found);
        }
        warnings.extend(inversion.extrapolated.then(|| EXTRAPOLATED.to_owned()));
    }
    let lacks_bound = |quote: &Quote| quote.se.is_infinite();
    warnings.extend(coefficients.iter().any(lacks_bound).then(|| UNBOUNDED.to_owned()));
    warnings.extend(coefficients.iter().any(|quote| quote.se == 0.0).then(|| TIED.to_owned()));
    if let Some(prior) = prior.filter(|prior| !prior.is_vague(data)) {
        normal = Some(with_prior::combine(data, prior, normal, z, &mut coefficients));
    }
    let band = match normal {
        Some(normal) => &data.standard.to_user * normal.root * z,
        None => DMatrix::from_element(width, width, f64::NAN),
    };
    Quotes { interval: "adjusted", coefficients, band, warnings }
}

/// Each row's residual and whether it is an event, times the sign that is also given.
pub fn model_free_residuals(data: &Regression, quantile: f64) -> Option<(Vec<(f64, bool)>, f64)> {
    let sides = Sides::new(data, quantile);
    let (x, y) = sides.events();
    Some((sides.residuals(&sides.equation(&QuantileFit::new(&x, &y))?.beta), sides.sign))
}

struct Inversion<'a> {
    data: &'a Regression,
    sides: &'a Sides<'a>,
    events: &'a QuantileFit<'a>,
    equation: Equation,
    z: f64,
    extrapolated: bool,
}

impl Inversion<'_> {
    /// The estimate's law, from how the plane responds along each of the sum's independent directions.
    fn normal(&self) -> Option<Normal> {
        let Equation { beta, root, .. } = &self.equation;
        let mut secants = root.clone();
        for mut secant in secants.column_iter_mut() {
            let probe = &secant * self.z;
            let (z, _) = self.critical_value(&probe.normalize());
            let across = self.response(&probe, 0.01)?.0 - self.response(&-probe, 0.01)?.0;
            secant.copy_from(&(across * (z / (2.0 * self.z * self.z))));
        }
        // The plane's Jacobian in the sum is symmetric, so averaging it with its transpose removes noise.
        let mirrored = root.tr_solve_lower_triangular(&secants.tr_mul(root))?;
        Some(Normal { mean: beta * self.sides.sign, root: (secants + mirrored) * 0.5 })
    }

    fn quote(&mut self, index: usize, estimate: f64, estimate_root: &DMatrix<f64>) -> Quote {
        let coefficient = self.data.standard.to_user.row(index).transpose();
        let root = &self.equation.root;
        let steepest = estimate_root.tr_mul(&coefficient).try_normalize(self.rounding() * coefficient.norm());
        let steepest = steepest.unwrap_or_else(|| coefficient.normalize());
        let one_sd = root * &steepest;
        let (z, skew) = self.critical_value(&root.tr_solve_lower_triangular_unchecked(&steepest).normalize());

        // Under censoring the end of follow-up can hide the answer, and only a short reach is safe.
        let least_reach = if self.data.censored.is_empty() { 0.0 } else { 0.5 };
        let [below, above] = [-1.0, 1.0].map(|side: f64| {
            let Some((change, cut_short)) = self.response(&(&one_sd * (side * z + skew)), least_reach) else {
                return f64::INFINITY;
            };
            self.extrapolated |= cut_short;
            let distance = side * coefficient.dot(&change);
            if distance > self.rounding() * coefficient.norm() { distance } else { 0.0 }
        });
        let (below, above) = if self.sides.sign < 0.0 { (above, below) } else { (below, above) };
        Quote { estimate, se: (below + above) / (2.0 * z), lower: estimate - below, upper: estimate + above }
    }

    /// Changes in the plane below this are rounding errors.
    fn rounding(&self) -> f64 {
        1e-13 * self.equation.beta.norm()
    }

    /// How the plane changes when the sum does. Past the last row, it extrapolates from a shorter reach and says so.
    fn response(&self, shift: &DVector<f64>, least_reach: f64) -> Option<(DVector<f64>, bool)> {
        let Equation { beta, target, .. } = &self.equation;
        let reaches = (0..100).map(|tries| 0.8f64.powi(tries)).take_while(|&reach| reach >= least_reach);
        reaches.into_iter().find_map(|reach| {
            let moved = self.events.at_target(&(target + shift * reach), beta, shift.norm()).ok()?;
            Some(((moved - beta) / reach, reach < 1.0))
        })
    }

    /// The widened z, and Cornish and Fisher's shift for the sum's skewness.
    fn critical_value(&self, direction: &DVector<f64>) -> (f64, f64) {
        let (rows, p) = (self.data.rows() as f64, self.sides.quantile);
        let mut leverages = vec![0.0; self.data.rows()];
        add_product(&mut leverages, 1.0, &self.data.standard.x, direction.as_slice());
        let effective_rows = rows * rows / sum_by(&leverages, |leverage| leverage.powi(4));
        let share_at_risk = (direction.dot(&(&self.equation.at_risk * direction)) + 0.5) / (rows * (1.0 - p) + 0.5);
        let z = self.z * (1.0 + WIDENING / effective_rows.sqrt() / share_at_risk.min(1.0).powf(CENSORING_POWER));
        let skewness =
            sum_by(&leverages, |leverage| leverage.powi(3)) / rows * (1.0 - 2.0 * p) / (rows * p * (1.0 - p)).sqrt();
        (z, (skewness * (self.z * self.z - 1.0) / 6.0).clamp(-0.5 * z, 0.5 * z))
    }
}
