//! Measures of whole functions: how far the fitted quantile line and predictive density are from the truth, and LPML.

use stickbreak_generators::Generator;
use stickbreak_numerics::linear::residuals;
use stickbreak_numerics::statistics::mean;
use stickbreak_samplers::{Model, Regression};

use crate::fit::cross_validate;
use crate::sampling::Context;
use crate::{Error, LevelFit};

/// They follow the coefficients among a cell's variables.
pub const FUNCTIONS: [&str; 3] = ["quantile_error", "density_error", "lpml"];
const DRAWS: usize = 200;
const ROWS: usize = 5;

/// NaN for those that the model or the source of the data cannot give.
pub(super) fn measure(
    data: &Regression,
    model: Model,
    level: &LevelFit,
    truth: &[f64],
    generator: Option<&Generator>,
    context: Context,
) -> Result<[f64; 3], Error> {
    let errors: Vec<f64> = (0..data.width())
        .map(|index| level.estimates[index].quote.estimate - truth.get(index).unwrap_or(&f64::NAN))
        .collect();
    let squares: Vec<f64> =
        residuals(&vec![0.0; data.rows()], &data.design, &errors).iter().map(|error| error * error).collect();
    let mut found = [mean(&squares).sqrt(), f64::NAN, f64::NAN];
    let (Some(bayesian), Some(draws)) = (model.bayesian(), &level.draws) else { return Ok(found) };
    found[2] = cross_validate(data, bayesian, level.quantile, draws, context)?.lpml();
    let Some(generator) = generator else { return Ok(found) };

    // The integral of |fitted - true| is twice that of the shortfall, which is a mean under the true law.
    let draws = draws.thinned(DRAWS);
    let (law, mut values, mut shortfalls) =
        ((bayesian.law)(level.quantile, &draws), vec![0.0; draws.count()], Vec::new());
    for x in data.design.row_iter().take(if data.width() == 1 { 1 } else { ROWS }).map(|x| x.transpose()) {
        for (y, density) in generator.percentiles(&x.as_slice()[1..]) {
            law.log_density(x.as_slice(), y, &mut values);
            let fitted = values.iter().map(|value| value.exp()).sum::<f64>() / values.len() as f64;
            shortfalls.push((1.0 - fitted / density).max(0.0));
        }
    }
    found[1] = 2.0 * mean(&shortfalls);
    Ok(found)
}
