//! The keys of a study's `[data]`, checked and with their defaults.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use stickbreak_input::{BadInput, Finite, OneOrMany, Probability, parse};

use crate::covariates::Covariate;
use crate::curves::Curve;
use crate::error_law::ErrorLaw;

const MOST_VALUES: usize = 200_000_000;
const MOST_POINTS: usize = 1000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    n: usize,
    quantile: Option<Probability>,
    coefficients: Option<Vec<Finite>>,
    covariates: Option<Vec<Value>>,
    curves: Option<Vec<Curve>>,
    scale: Option<Vec<Finite>>,
    scale_curves: Option<Vec<Curve>>,
    errors: Option<Value>,
    errors_to: Option<Value>,
    points: Option<Vec<OneOrMany<Finite>>>,
    #[serde(default)]
    censoring: f64,
}

/// The settings with every default filled in. A cell's id and its data are keyed by their JSON.
#[derive(Clone, Debug, Serialize)]
pub struct Design {
    /// The number of rows.
    pub n: usize,
    /// The level at which `coefficients` are the true ones.
    pub quantile: f64,
    /// The error law's label.
    pub errors: String,
    /// The share of rows that is censored, on average.
    pub censoring: f64,
    /// The intercept, and then one slope for each covariate.
    pub coefficients: Vec<f64>,
    /// The errors' spread is linear in the covariates, with these coefficients.
    pub scale: Vec<f64>,
    pub(crate) covariates: Vec<Covariate>,
    pub(crate) error_law: ErrorLaw,
    /// The law at the top of x1's range, with its label. Its share of the rows rises from none at the bottom.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) errors_to: Option<(ErrorLaw, String)>,
    #[serde(skip_serializing_if = "is_straight")]
    pub(crate) curves: Vec<Curve>,
    #[serde(skip_serializing_if = "is_straight")]
    pub(crate) scale_curves: Vec<Curve>,
    /// The covariates at which methods are scored, in place of their coefficients.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub points: Vec<Vec<f64>>,
}

pub(crate) fn is_straight(curves: &[Curve]) -> bool {
    curves.iter().all(|&curve| curve == Curve::Linear)
}

fn of_length<T>(key: &str, list: Vec<T>, length: usize, help: &str) -> Result<Vec<T>, BadInput> {
    match list.len() {
        found if found == length => Ok(list),
        found => Err(BadInput::new(format!(
            "expected {length} {}, found {found}",
            if key.ends_with("curves") { "names" } else { "numbers" }
        ))
        .help(help)
        .under(key)),
    }
}

impl Design {
    pub(crate) fn read(value: &Value) -> Result<Self, BadInput> {
        let settings: Settings = parse(value)?;
        let quantile = settings.quantile.unwrap_or(Probability(0.5));
        let is_curved = settings.curves.is_some() || settings.scale_curves.is_some() || settings.errors_to.is_some();
        let covariates = settings.covariates.unwrap_or_else(|| {
            let count = settings.coefficients.as_ref().map_or(0, |list| list.len().saturating_sub(1));
            vec![if is_curved { "uniform" } else { "normal" }.into(); count]
        });
        let covariates: Vec<_> = (covariates.iter().enumerate())
            .map(|(index, value)| Covariate::read(value).map_err(|error| error.under(index).under("covariates")))
            .collect::<Result<_, _>>()?;
        let (count, plain) =
            (covariates.len(), |list: &[Finite]| list.iter().map(|number| number.0).collect::<Vec<_>>());
        let numbers = |key: &str, given: Option<Vec<Finite>>, intercept: f64| match given {
            None => Ok([vec![intercept], vec![0.0; count]].concat()),
            Some(list) => {
                of_length(key, plain(&list), count + 1, "give the intercept first, then one number for each covariate")
            }
        };
        let each = "give one for each covariate";
        let curves =
            |key, given: Option<Vec<Curve>>| of_length(key, given.unwrap_or(vec![Curve::Linear; count]), count, each);
        let law = |key, value: Value| ErrorLaw::read(&value, quantile).map_err(|error| error.under(key));
        let (error_law, errors) = law("errors", settings.errors.unwrap_or("normal".into()))?;
        let points =
            settings.points.iter().flatten().map(|point| of_length("points", plain(point.as_slice()), count, each));
        let mut design = Self {
            n: settings.n,
            quantile: quantile.0,
            errors,
            censoring: settings.censoring,
            coefficients: numbers("coefficients", settings.coefficients, 0.0)?,
            scale: numbers("scale", settings.scale, 1.0)?,
            errors_to: settings.errors_to.map(|value| law("errors_to", value)).transpose()?,
            curves: curves("curves", settings.curves)?,
            scale_curves: curves("scale_curves", settings.scale_curves)?,
            points: points.collect::<Result<_, _>>()?,
            covariates,
            error_law,
        };
        if design.points.is_empty() && !(is_straight(&design.curves) && is_straight(&design.scale_curves)) {
            let point = |share| design.covariates.iter().map(|law| law.quantile(share)).collect();
            design.points = [0.1, 0.3, 0.5, 0.7, 0.9].map(point).into();
            design.points.dedup();
        }
        design.check().map(|()| design)
    }

    fn check(&self) -> Result<(), BadInput> {
        let width = self.coefficients.len();
        if self.n <= width {
            let message = format!("{} rows are too few for {width} coefficients", self.n);
            return Err(BadInput::new(message).help(format!("make `n` at least {}", width + 1)).under("n"));
        }
        if self.n.saturating_mul(width) > MOST_VALUES {
            return Err(BadInput::new(format!("rows times coefficients is limited to {MOST_VALUES}")).under("n"));
        }
        if !(0.0..=0.95).contains(&self.censoring) {
            let message = format!("{} is not a share from 0 to 0.95", self.censoring);
            return Err(BadInput::new(message).help("write 0.3 to censor 30% of the rows").under("censoring"));
        }
        if self.points.len() > MOST_POINTS
            || (1..self.points.len()).any(|place| self.points[..place].contains(&self.points[place]))
        {
            return Err(BadInput::new(format!("list each point once, and at most {MOST_POINTS}")).under("points"));
        }
        if self.errors_to.is_some() && !self.covariates.first().is_some_and(Covariate::is_bounded) {
            return Err(
                BadInput::new("the errors change along x1, which must be uniform, binary or fixed").under("errors_to")
            );
        }
        let lowest = |((law, curve), slope): ((&Covariate, &Curve), &f64)| {
            f64::min(slope * curve.range(law.range()).0, slope * curve.range(law.range()).1)
        };
        let least = self.scale[0]
            + self.covariates.iter().zip(&self.scale_curves).zip(&self.scale[1..]).map(lowest).sum::<f64>();
        if least < 0.0 || self.scale.iter().all(|&scale| scale == 0.0) {
            return Err(BadInput::new(
                "scale'x is not always positive, so the true quantiles would not be linear in x",
            )
            .help("raise the first number, or use covariates that stay positive, such as \"uniform\"")
            .under("scale"));
        }
        Ok(())
    }

    /// The keys that tell one cell from another, each as one value.
    pub fn labels(&self) -> Value {
        let label = |covariate: &Covariate| {
            let table = serde_json::to_value(covariate).expect("a covariate is plain data");
            let mut values = table.as_object().into_iter().flat_map(|table| table.values());
            let family = values.next().and_then(Value::as_str).unwrap_or_default();
            let parameters: Vec<_> = values.map(Value::to_string).collect();
            format!("{family}({})", parameters.join(", "))
        };
        let names = |curves: &[Curve]| {
            curves.iter().map(|curve| format!("{curve:?}").to_lowercase()).collect::<Vec<_>>().join(", ")
        };
        serde_json::json!({
            "n": self.n, "quantile": self.quantile, "errors": self.errors, "censoring": self.censoring,
            "coefficients": format!("{:?}", self.coefficients), "scale": format!("{:?}", self.scale),
            "covariates": self.covariates.iter().map(label).collect::<Vec<_>>().join(", "),
            "curves": names(&self.curves), "scale_curves": names(&self.scale_curves),
            "errors_to": self.errors_to.as_ref().map_or("", |(_, label)| label),
        })
    }
}
