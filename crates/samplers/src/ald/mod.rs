//! Quantile regression with asymmetric Laplace errors: M0 of Kottas and Krnjajić (2009).
//!
//! y = x'beta + e, where e has density p (1 - p) / sigma * exp(-rho_p(e) / sigma), beta is normal
//! and sigma is inverse gamma.

mod approximation;
mod law;
mod likelihood;
mod sampler;
mod screened_loss;

use serde_json::Value;
use stickbreak_input::{BadInput, NumberOr, Positive};
use stickbreak_numerics::linear::residuals;
use stickbreak_numerics::seeds::Rng;

use crate::priors::{BETA_KEY, BetaPrior, InverseGamma, LocationScale, SIGMA_KEY};
use crate::quantile_fit::{QuantileFit, mean_check_loss};
use crate::{
    Bayesian, Covariates, Draws, Estimand, Fitting, Model, Posterior, Question, Quotes, Regression, score_intervals,
};
use likelihood::Problem;
pub use likelihood::log_probability;
use sampler::Ald;

pub const MODEL: Model = Model {
    name: "ald",
    summary: "Bayesian linear quantile regression with asymmetric Laplace errors, and adjusted intervals",
    assumes: "a linear quantile. Its densities and raw intervals also need its error law",
    prior_keys: &[BETA_KEY, SIGMA_KEY],
    estimand: Estimand::Quantile,
    covariates: Covariates::Linear,
    of_logarithm: false,
    revision: 1,
    fitting: Fitting::Bayesian(Bayesian {
        check_prior: |prior, width| LocationScale::read(prior, width).map(drop),
        posterior: |data, levels, prior| posterior(data, levels[0], prior),
        law: |_, quantile, draws| Box::new(law::Law::new(quantile, draws)),
        left_out: |_, _, _| None,
    }),
};

fn posterior<'a>(data: &'a Regression, quantile: f64, prior: &Value) -> Result<Box<dyn Posterior + 'a>, BadInput> {
    let settings = LocationScale::read(prior, data.width())?;
    let (x, y) = (&data.standard.x, &data.standard.y);
    let start = QuantileFit::new(x, y).at_level(quantile)?;
    let loss = mean_check_loss(&residuals(y, x, start.as_slice()), quantile).max(data.standard.rounding());
    let sigma = NumberOr::Prior(InverseGamma { shape: Positive(2.0), scale: Positive(2.0 * loss) });
    let problem = Problem::new(data, quantile, BetaPrior::new(settings.beta, data)?, settings.sigma.unwrap_or(sigma));
    let approximation = approximation::fit(&problem, start, loss);
    Ok(Box::new(Ald::new(problem, approximation)))
}

impl Posterior for Ald<'_> {
    fn variables(&self) -> Vec<String> {
        LocationScale::variables(self.problem.data)
    }

    fn prior(&self) -> Value {
        LocationScale::resolved(&self.problem.beta, self.problem.sigma)
    }

    fn draw_prior(&self, rng: &mut Rng, draws: &mut Draws) {
        LocationScale::draw(self.problem.data, &self.problem.beta, self.problem.sigma, rng, draws);
    }

    fn adjusted(&self, mass: f64) -> Option<Quotes> {
        let Problem { data, quantile, beta, .. } = &self.problem;
        Some(score_intervals::quotes(data, Question { quantile: *quantile, mass }, Some(beta)))
    }
}
