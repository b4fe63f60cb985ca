//! Koenker and Bassett's regression quantiles, with Hendricks and Koenker's (1992) sandwich.

use nalgebra::{DMatrix, DVector};
use stickbreak_input::BadInput;
use stickbreak_numerics::linear::{add_product, weighted_gram};
use stickbreak_numerics::special::{normal_density, normal_quantile};

use crate::quantile_fit::QuantileFit;
use crate::{Covariates, Estimand, Fitting, Model, Question, Quotes, Regression, score_intervals};

pub const MODEL: Model = Model {
    name: "rq",
    summary: "The minimiser of the check loss, with sandwich intervals; Peng and Huang's estimator under censoring",
    assumes: "a linear quantile",
    prior_keys: &[],
    estimand: Estimand::Quantile,
    covariates: Covariates::Linear,
    of_logarithm: false,
    revision: 1,
    fitting: Fitting::Direct(fit),
};

fn fit(data: &Regression, question: Question) -> Result<Quotes, BadInput> {
    if data.censored.is_empty() {
        let problem = QuantileFit::new(&data.standard.x, &data.standard.y);
        let beta = problem.at_level(question.quantile)?;
        if let Some(root) = sandwich(data, &problem, &beta, question.quantile) {
            return Ok(Quotes::student("sandwich", data, &beta, &root, question.mass));
        }
    }
    data.check_events()?;
    Ok(score_intervals::quotes(data, question, None))
}

/// A root of the covariance. Nothing where ties leave too few rows with a finite density.
fn sandwich(data: &Regression, problem: &QuantileFit, beta: &DVector<f64>, quantile: f64) -> Option<DMatrix<f64>> {
    let (x, rows) = (&data.standard.x, data.rows() as f64);
    let bandwidth = hall_sheather(quantile, rows);
    let at = |level: f64| problem.at_target(&(&problem.column_sums * level), beta, 0.6 * bandwidth * rows).ok();
    let gap = at(quantile + bandwidth)? - at(quantile - bandwidth)?;
    let mut densities = vec![0.0; data.rows()];
    add_product(&mut densities, 1.0, x, gap.as_slice());
    // Where the two planes meet or cross, the row is left out, as quantreg does.
    let least = 1e-8 * gap.norm() + 1e-11 * beta.norm();
    densities.iter_mut().for_each(|rise| *rise = if *rise > least { 2.0 * bandwidth / *rise } else { 0.0 });
    let curvature = weighted_gram(x, &densities);
    let (trace, inverse) = (curvature.trace(), curvature.cholesky()?.inverse());
    (trace * inverse.trace() < 1e12).then(|| inverse * (rows * quantile * (1.0 - quantile)).sqrt())
}

fn hall_sheather(quantile: f64, rows: f64) -> f64 {
    let z = normal_quantile(quantile);
    let shape = 1.5 * normal_density(z).powi(2) / (2.0 * z * z + 1.0);
    let mut bandwidth = (normal_quantile(0.975).powi(2) * shape / rows).cbrt();
    while bandwidth > quantile.min(1.0 - quantile) {
        bandwidth /= 2.0;
    }
    bandwidth
}
