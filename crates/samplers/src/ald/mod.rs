//! Quantile regression with asymmetric Laplace errors: M0 of Kottas and Krnjajić (2009).
//!
//! y = x'beta + e, where e has density p (1 - p) / sigma * exp(-rho_p(e) / sigma), beta is normal
//! and sigma is inverse gamma.

mod approximation;
mod law;
mod likelihood;
mod sampler;
mod screened_loss;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use stickbreak_input::{BadInput, NumberOr, Positive, parse};
use stickbreak_numerics::linear::residuals;
use stickbreak_numerics::seeds::Rng;
use stickbreak_numerics::vector::sum_by;

use crate::priors::{BETA_KEY, BetaPrior, BetaSettings, InverseGamma};
use crate::quantile_fit::{QuantileFit, mean_check_loss};
use crate::{
    Bayesian, Chain, Draw, Draws, Estimand, Fitting, Model, Posterior, Question, Quotes, Regression, boxed_chain,
    score_intervals,
};
use likelihood::Problem;
use sampler::Ald;

pub const MODEL: Model = Model {
    name: "ald",
    summary: "Bayesian linear quantile regression with asymmetric Laplace errors, and adjusted intervals",
    prior_keys: &[BETA_KEY, ("sigma", "{ shape, scale }: inverse gamma, or a number to fix it")],
    estimand: Estimand::Quantile,
    revision: 1,
    fitting: Fitting::Bayesian(Bayesian {
        check_prior: |prior, width| Settings::read(prior, width).map(drop),
        posterior,
        law: |quantile, draws| Box::new(law::Law::new(quantile, draws)),
    }),
};

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    beta: Option<BetaSettings>,
    sigma: Option<NumberOr<InverseGamma>>,
}

impl Settings {
    fn read(prior: &Value, width: usize) -> Result<Self, BadInput> {
        let settings: Self = parse(prior)?;
        settings.beta.iter().try_for_each(|beta| beta.check(width)).map_err(|error| error.under("beta"))?;
        Ok(settings)
    }
}

fn posterior<'a>(data: &'a Regression, quantile: f64, prior: &Value) -> Result<Box<dyn Posterior + 'a>, BadInput> {
    let settings = Settings::read(prior, data.width())?;
    let (x, y) = (&data.standard.x, &data.standard.y);
    let start = QuantileFit::new(x, y).at_level(quantile)?;
    // The floor keeps a perfect fit's scale above the rounding errors.
    let floor = 1e-9 * sum_by(y, f64::abs) / y.len() as f64;
    let loss = mean_check_loss(&residuals(y, x, start.as_slice()), quantile).max(floor);
    let sigma = NumberOr::Prior(InverseGamma { shape: Positive(2.0), scale: Positive(2.0 * loss) });
    let problem = Problem::new(data, quantile, BetaPrior::new(settings.beta, data)?, settings.sigma.unwrap_or(sigma));
    let approximation = approximation::fit(&problem, start, loss);
    Ok(Box::new(Ald::new(problem, approximation)))
}

impl Posterior for Ald<'_> {
    fn variables(&self) -> Vec<String> {
        let mut variables = self.problem.data.coefficient_variables();
        variables.push("sigma".to_owned());
        variables
    }

    fn prior(&self) -> Value {
        let Problem { beta, sigma, .. } = &self.problem;
        serde_json::json!(Settings { beta: Some(beta.settings.clone()), sigma: Some(*sigma) })
    }

    fn draw_prior(&self, rng: &mut Rng, draws: &mut Draws) {
        let beta = self.problem.data.standard.user_coefficients(&self.problem.beta.draw(rng));
        let sigma = match self.problem.sigma {
            NumberOr::Number(fixed) => fixed.0,
            NumberOr::Prior(prior) => prior.draw(rng),
        };
        draws.push(beta.iter().copied().chain([sigma]));
    }

    fn default_warmup(&self) -> usize {
        80 + 10 * self.problem.data.width()
    }

    fn chain(&self, start: Option<Draw>, rng: Rng) -> Box<dyn Chain + '_> {
        boxed_chain(self, start, rng)
    }

    fn adjusted(&self, mass: f64) -> Option<Quotes> {
        let Problem { data, quantile, beta, .. } = &self.problem;
        Some(score_intervals::quotes(data, Question { quantile: *quantile, mass }, Some(beta)))
    }
}
