//! Least squares, with the usual t intervals.

use nalgebra::DMatrix;
use stickbreak_input::BadInput;
use stickbreak_numerics::linear::{residuals, weighted_sum};
use stickbreak_numerics::vector::dot;

use crate::{Covariates, Estimand, Fitting, Model, Question, Quotes, Regression};

pub const MODEL: Model = Model {
    name: "ols",
    summary: "Least squares for the conditional mean, with t intervals",
    assumes: "a linear mean, and an equal spread",
    prior_keys: &[],
    estimand: Estimand::Mean,
    covariates: Covariates::Linear,
    of_logarithm: false,
    revision: 1,
    fitting: Fitting::Direct(fit),
};

fn fit(data: &Regression, question: Question) -> Result<Quotes, BadInput> {
    if !data.censored.is_empty() {
        return Err(BadInput::new("`ols` cannot use censored responses").help("use `ald` or `rq`"));
    }
    let (x, y, rows, width) = (&data.standard.x, &data.standard.y, data.rows() as f64, data.width());
    let beta = weighted_sum(x, y) / rows;
    let residuals = residuals(y, x, beta.as_slice());
    let se = (dot(&residuals, &residuals) / (rows - width as f64) / rows).sqrt();
    Ok(Quotes::student("t", data, &beta, &DMatrix::from_diagonal_element(width, width, se), question.mass))
}
