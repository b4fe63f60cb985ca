//! Weibull accelerated failure time regression, as a model of log time.
//!
//! y = x'beta + sigma (W - w_p), where exp(W) is standard exponential and w_p is W's p-th quantile.
//! So x'beta is the p-th quantile of log time, and the Weibull's shape is 1 / sigma.

use nalgebra::DVector;
use serde_json::Value;
use stickbreak_input::{BadInput, NumberOr, Positive};
use stickbreak_numerics::elementary::exp;
use stickbreak_numerics::linear::{residuals, weighted_sum};
use stickbreak_numerics::seeds::Rng;
use stickbreak_numerics::vector::{add_scaled, sum_pairs};

use crate::locations::Locations;
use crate::moves::Learned;
use crate::priors::{BETA_KEY, BetaPrior, InverseGamma, LocationScale, SIGMA_KEY};
use crate::variates::normal;
use crate::{
    Bayesian, Covariates, Draw, Draws, Estimand, Fitting, Model, Posterior, PredictiveLaw, Regression, Sampler,
};

pub const MODEL: Model = Model {
    name: "weibull",
    summary: "Bayesian Weibull regression of log time; the coefficients are those of the chosen quantile",
    assumes: "Weibull times, with one shape at every x",
    prior_keys: &[BETA_KEY, SIGMA_KEY],
    estimand: Estimand::Quantile,
    covariates: Covariates::Linear,
    of_logarithm: true,
    revision: 1,
    fitting: Fitting::Bayesian(Bayesian {
        check_prior: |prior, width| LocationScale::read(prior, width).map(drop),
        posterior: |data, levels, prior| Ok(Box::new(Weibull::new(data, levels[0], prior)?)),
        law: |_, quantile, draws| {
            let width = draws.width() - 1;
            Box::new(Law {
                offset: standard_quantile(quantile),
                locations: Locations::new(draws, width),
                sigmas: draws.variable(width).collect(),
            })
        },
        left_out: |_, _, _| None,
    }),
};

fn standard_quantile(level: f64) -> f64 {
    (-(-level).ln_1p()).ln()
}

#[inline(always)]
fn log_density(w: f64) -> f64 {
    w - exp(w)
}

fn log_probability(lower: f64, upper: f64) -> f64 {
    let hazard = exp(lower);
    if upper == f64::INFINITY {
        -hazard
    } else {
        (-(hazard - exp(upper)).exp_m1()).max(f64::MIN_POSITIVE).ln() - hazard
    }
}

struct Weibull<'a> {
    data: &'a Regression,
    offset: f64,
    beta: BetaPrior,
    sigma: NumberOr<InverseGamma>,
    /// One for a row whose response is known exactly, else zero.
    exact: Vec<f64>,
    /// A rough fit of the coefficients and, last, of log sigma.
    centre: DVector<f64>,
}

impl<'a> Weibull<'a> {
    fn new(data: &'a Regression, quantile: f64, prior: &Value) -> Result<Self, BadInput> {
        let (settings, standard, rows) =
            (LocationScale::read(prior, data.width())?, &data.standard, data.rows() as f64);
        // W has sd pi / sqrt(6), and mean minus Euler's constant.
        let rough = 0.78 * data.least_squares().1;
        let sigma = settings
            .sigma
            .unwrap_or(NumberOr::Prior(InverseGamma { shape: Positive(2.0), scale: Positive(2.0 * rough) }));
        let (offset, start) =
            (standard_quantile(quantile), if let NumberOr::Number(fixed) = sigma { fixed.0 } else { rough });
        let shifted: Vec<f64> = standard.y.iter().map(|y| y + start * (offset + 0.5772)).collect();
        let centre = (weighted_sum(&standard.x, &shifted) / rows).push(start.ln());
        Ok(Self {
            data,
            offset,
            beta: BetaPrior::new(settings.beta, data)?,
            sigma,
            exact: data.exact_indicators(),
            centre,
        })
    }

    fn sigma_at(&self, point: &DVector<f64>) -> f64 {
        if let NumberOr::Number(fixed) = self.sigma { fixed.0 } else { point[self.data.width()].exp() }
    }

    fn log_posterior(&self, point: &DVector<f64>) -> f64 {
        let (data, sigma, beta) = (self.data, self.sigma_at(point), point.rows(0, self.data.width()).into_owned());
        let (errors, precision) = (residuals(&data.standard.y, &data.standard.x, beta.as_slice()), 1.0 / sigma);
        let mut total =
            sum_pairs(&errors, &self.exact, |error, exact| exact * log_density(error * precision + self.offset));
        for censored in &data.censored {
            let at =
                |bound: f64| (bound - data.response[censored.row] + errors[censored.row]) * precision + self.offset;
            total += log_probability(at(censored.lower), at(censored.upper));
        }
        if let NumberOr::Prior(prior) = self.sigma {
            total -=
                (prior.shape.0 + (data.rows() - data.censored.len()) as f64) * sigma.ln() + prior.scale.0 * precision;
        }
        total + self.beta.log_density(&beta)
    }
}

impl Sampler for Weibull<'_> {
    type State = Learned;

    fn warmup(&self) -> usize {
        600 + 60 * self.data.width()
    }

    fn start(&self, from: Option<Draw>, rng: &mut Rng) -> Learned {
        let width = self.data.width();
        let dimension = width + usize::from(matches!(self.sigma, NumberOr::Prior(_)));
        let spreads =
            DVector::from_element(width, self.centre[width].exp()).push(0.8) * (1.2 / (self.data.rows() as f64).sqrt());
        let value = match from {
            Some(draw) => {
                self.data.standard.standard_coefficients(&draw.scalars[..width]).push(draw.scalars[width].ln())
            }
            None => &self.centre + spreads.map(|spread| 2.5 * spread * normal(rng)),
        };
        let [centre, spreads, value] =
            [&self.centre, &spreads, &value].map(|vector| vector.rows(0, dimension).into_owned());
        let mut walker = Learned::new(centre, &spreads, &value);
        walker.rescore(self.log_posterior(&value));
        walker
    }

    fn sweep(&self, state: &mut Learned, adapting: bool, rng: &mut Rng) {
        state.sweep(adapting, rng, |point| self.log_posterior(point));
    }

    fn record(&self, state: &Learned, draws: &mut Draws) {
        let beta = self.data.standard.user_coefficients(&state.value().rows(0, self.data.width()).into_owned());
        draws.push(beta.iter().copied().chain([self.sigma_at(state.value())]));
    }
}

impl Posterior for Weibull<'_> {
    fn variables(&self) -> Vec<String> {
        LocationScale::variables(self.data)
    }

    fn prior(&self) -> Value {
        LocationScale::resolved(&self.beta, self.sigma)
    }

    fn draw_prior(&self, rng: &mut Rng, draws: &mut Draws) {
        LocationScale::draw(self.data, &self.beta, self.sigma, rng, draws);
    }
}

struct Law {
    offset: f64,
    locations: Locations,
    sigmas: Vec<f64>,
}

impl PredictiveLaw for Law {
    fn log_density(&self, x: &[f64], y: f64, out: &mut [f64]) {
        self.locations.at(x, out);
        out.iter_mut()
            .zip(&self.sigmas)
            .for_each(|(value, sigma)| *value = log_density((y - *value) / sigma + self.offset) - sigma.ln());
    }

    fn log_probability(&self, x: &[f64], lower: f64, upper: f64, out: &mut [f64]) {
        self.locations.at(x, out);
        for (value, sigma) in out.iter_mut().zip(&self.sigmas) {
            *value = log_probability((lower - *value) / sigma + self.offset, (upper - *value) / sigma + self.offset);
        }
    }

    fn quantile(&self, x: &[f64], level: f64, out: &mut [f64]) {
        self.locations.at(x, out);
        add_scaled(out, standard_quantile(level) - self.offset, &self.sigmas);
    }
}
