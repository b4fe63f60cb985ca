//! A checked description of a data set, which draws data and knows the truth.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use stickbreak_input::{BadInput, Finite, Probability, parse};
use stickbreak_numerics::seeds::{Key, Rng};
use stickbreak_numerics::statistics::order_statistic;

use crate::covariates::Covariate;
use crate::error_law::ErrorLaw;

const MOST_VALUES: usize = 200_000_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    n: usize,
    quantile: Option<Probability>,
    coefficients: Option<Vec<Finite>>,
    covariates: Option<Vec<Value>>,
    scale: Option<Vec<Finite>>,
    errors: Option<Value>,
    #[serde(default)]
    censoring: f64,
}

/// The settings with every default filled in. A cell's id and its data are keyed by their JSON.
#[derive(Clone, Debug, Serialize)]
pub struct Design {
    pub n: usize,
    pub quantile: f64,
    /// The error law's label.
    pub errors: String,
    pub censoring: f64,
    pub coefficients: Vec<f64>,
    pub scale: Vec<f64>,
    covariates: Vec<Covariate>,
    error_law: ErrorLaw,
}

impl Design {
    /// The covariates' laws in a line.
    pub fn covariates_label(&self) -> String {
        let label = |covariate: &Covariate| {
            let table = serde_json::to_value(covariate).expect("a covariate is plain data");
            let mut values = table.as_object().into_iter().flat_map(|table| table.values());
            let family = values.next().and_then(Value::as_str).unwrap_or_default();
            let parameters: Vec<_> = values.map(Value::to_string).collect();
            format!("{family}({})", parameters.join(", "))
        };
        self.covariates.iter().map(label).collect::<Vec<_>>().join(", ")
    }
}

#[derive(Debug)]
pub struct Generator {
    pub design: Design,
    /// The unshifted error's quantile at the design's level.
    shift: f64,
    censoring_offset: OnceLock<f64>,
    percentiles: OnceLock<Vec<(f64, f64)>>,
}

/// One data set.
#[derive(Clone, Debug, PartialEq)]
pub struct Simulated {
    /// x1, x2, ...
    pub covariates: Vec<Vec<f64>>,
    pub response: Vec<f64>,
    /// False where the response is right-censored. Absent in a design without censoring.
    pub observed: Option<Vec<bool>>,
}

impl Generator {
    /// Reads the keys of a study's `[data]`.
    pub fn read(value: &Value) -> Result<Self, BadInput> {
        let settings: Settings = parse(value)?;
        let quantile = settings.quantile.unwrap_or(Probability(0.5));
        let covariates = settings.covariates.unwrap_or_else(|| {
            vec!["normal".into(); settings.coefficients.as_ref().map_or(0, |list| list.len().saturating_sub(1))]
        });
        let covariates: Vec<_> = (covariates.iter().enumerate())
            .map(|(index, value)| Covariate::read(value).map_err(|error| error.under(index).under("covariates")))
            .collect::<Result<_, _>>()?;
        let width = covariates.len() + 1;
        let numbers = |key: &str, given: Option<Vec<Finite>>, intercept: f64| match given {
            None => Ok((0..width).map(|index| if index == 0 { intercept } else { 0.0 }).collect()),
            Some(list) if list.len() == width => Ok(list.iter().map(|number| number.0).collect::<Vec<_>>()),
            Some(list) => Err(BadInput::new(format!("expected {width} numbers, found {}", list.len()))
                .help("give the intercept first, then one number for each covariate")
                .under(key)),
        };
        let (error_law, errors) = ErrorLaw::read(&settings.errors.unwrap_or("normal".into()), quantile)
            .map_err(|error| error.under("errors"))?;
        let design = Design {
            n: settings.n,
            quantile: quantile.0,
            errors,
            censoring: settings.censoring,
            coefficients: numbers("coefficients", settings.coefficients, 0.0)?,
            scale: numbers("scale", settings.scale, 1.0)?,
            covariates,
            error_law,
        };
        check(&design)?;
        Ok(Self {
            shift: design.error_law.quantile(design.quantile),
            design,
            censoring_offset: OnceLock::new(),
            percentiles: OnceLock::new(),
        })
    }

    pub fn generate(&self, rng: &mut Rng) -> Simulated {
        let Design { n, error_law, .. } = &self.design;
        let covariates: Vec<Vec<f64>> =
            self.design.covariates.iter().map(|law| (0..*n).map(|row| law.draw(row, rng)).collect()).collect();
        let mut errors: Vec<f64> = (0..*n).map(|_| error_law.draw(rng)).collect();
        let observed = (self.design.censoring > 0.0).then(|| {
            let offset = self.censoring_offset();
            let censor = |error: &mut f64| {
                let limit = error_law.draw(rng) + offset;
                let observed = *error <= limit;
                *error = error.min(limit);
                observed
            };
            errors.iter_mut().map(censor).collect()
        });
        let response = (errors.iter().enumerate())
            .map(|(row, error)| {
                let (location, spread) = self.location_and_spread(covariates.iter().map(|column| column[row]));
                location + spread * (error - self.shift)
            })
            .collect();
        Simulated { covariates, response, observed }
    }

    /// A row is censored when its error exceeds an independent copy plus this, so the rate is the same at every x.
    fn censoring_offset(&self) -> f64 {
        *self.censoring_offset.get_or_init(|| {
            let (law, mut rng) = (&self.design.error_law, Key::new(0).with("censoring offset").stream(0));
            let gaps = (0..400_000).map(|_| law.draw(&mut rng) - law.draw(&mut rng)).collect();
            order_statistic(gaps, 1.0 - self.design.censoring)
        })
    }

    fn location_and_spread(&self, x: impl Iterator<Item = f64>) -> (f64, f64) {
        let Design { coefficients, scale, .. } = &self.design;
        let terms = x.zip(&coefficients[1..]).zip(&scale[1..]);
        terms.fold((coefficients[0], scale[0]), |sums, ((x, slope), scale)| (sums.0 + slope * x, sums.1 + scale * x))
    }

    fn coefficients_at(&self, error: f64) -> Vec<f64> {
        let Design { coefficients, scale, .. } = &self.design;
        coefficients.iter().zip(scale).map(|(coefficient, scale)| coefficient + scale * (error - self.shift)).collect()
    }

    /// The true coefficients of the conditional quantile at any level.
    pub fn quantile_coefficients(&self, level: f64) -> Vec<f64> {
        self.coefficients_at(self.design.error_law.quantile(level))
    }

    /// The true coefficients of the conditional mean, where there is one.
    pub fn mean_coefficients(&self) -> Option<Vec<f64>> {
        Some(self.coefficients_at(self.design.error_law.mean()?))
    }

    /// The true density of an uncensored y, given the covariates without the intercept.
    pub fn density(&self, x: &[f64], y: f64) -> f64 {
        let (location, spread) = self.location_and_spread(x.iter().copied());
        self.design.error_law.at((y - location) / spread + self.shift).0 / spread
    }

    /// A hundred values of y that each stand for 1% of its law at x, with the true density at each.
    pub fn percentiles(&self, x: &[f64]) -> impl Iterator<Item = (f64, f64)> {
        let law = &self.design.error_law;
        let errors = || {
            (0..100)
                .map(|percent| law.quantile((f64::from(percent) + 0.5) / 100.0))
                .map(|error| (error - self.shift, law.at(error).0))
                .collect()
        };
        let (location, spread) = self.location_and_spread(x.iter().copied());
        self.percentiles
            .get_or_init(errors)
            .iter()
            .map(move |(error, density)| (location + spread * error, density / spread))
    }

    /// The true quantile of y, given the covariates without the intercept.
    pub fn quantile(&self, x: &[f64], level: f64) -> f64 {
        let (location, spread) = self.location_and_spread(x.iter().copied());
        location + spread * (self.design.error_law.quantile(level) - self.shift)
    }
}

fn check(design: &Design) -> Result<(), BadInput> {
    let width = design.coefficients.len();
    if design.n <= width {
        let message = format!("{} rows are too few for {width} coefficients", design.n);
        return Err(BadInput::new(message).help(format!("make `n` at least {}", width + 1)).under("n"));
    }
    if design.n.saturating_mul(width) > MOST_VALUES {
        return Err(BadInput::new(format!("rows times coefficients is limited to {MOST_VALUES}")).under("n"));
    }
    if !(0.0..=0.95).contains(&design.censoring) {
        let message = format!("{} is not a share from 0 to 0.95", design.censoring);
        return Err(BadInput::new(message).help("write 0.3 to censor 30% of the rows").under("censoring"));
    }
    let lowest = |(law, slope): (&Covariate, &f64)| f64::min(slope * law.range().0, slope * law.range().1);
    let least = design.scale[0] + design.covariates.iter().zip(&design.scale[1..]).map(lowest).sum::<f64>();
    if least < 0.0 || design.scale.iter().all(|&scale| scale == 0.0) {
        return Err(BadInput::new("scale'x is not always positive, so the true quantiles would not be linear in x")
            .help("raise the first number, or use covariates that stay positive, such as \"uniform\"")
            .under("scale"));
    }
    Ok(())
}
