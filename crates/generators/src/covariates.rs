//! The law of one covariate.

use rand::RngExt;
use rand_distr::{Exp1, StandardNormal};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use stickbreak_input::{BadInput, Finite, Positive, Probability, parse};
use stickbreak_numerics::seeds::Rng;
use stickbreak_numerics::special::normal_quantile;
use stickbreak_numerics::statistics::{order_statistic, range};

use crate::{as_table, one, zero};

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(tag = "family", rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) enum Covariate {
    Normal {
        #[serde(default = "zero")]
        mean: Finite,
        #[serde(default = "one")]
        sd: Positive,
    },
    Uniform {
        #[serde(default = "zero")]
        lower: Finite,
        #[serde(default = "unit")]
        upper: Finite,
    },
    Exponential {
        #[serde(default = "one")]
        rate: Positive,
    },
    Binary {
        #[serde(default = "half")]
        probability: Probability,
    },
    /// The same in every replicate: these values, repeated until there are enough.
    Fixed { values: Vec<Finite> },
}

fn half() -> Probability {
    Probability(0.5)
}

fn unit() -> Finite {
    Finite(1.0)
}

impl Covariate {
    pub fn read(value: &Value) -> Result<Self, BadInput> {
        match parse(&as_table(value))? {
            Self::Uniform { lower, upper } if lower >= upper => Err(BadInput::new("`lower` must be below `upper`")),
            Self::Fixed { values } if values.iter().all(|value| *value == values[0]) => {
                Err(BadInput::new("a fixed covariate needs at least two different `values`"))
            }
            covariate => Ok(covariate),
        }
    }

    pub fn draw(&self, row: usize, rng: &mut Rng) -> f64 {
        match self {
            Self::Normal { mean, sd } => mean.0 + sd.0 * rng.sample::<f64, _>(StandardNormal),
            Self::Uniform { lower, upper } => rng.random_range(lower.0..upper.0),
            Self::Exponential { rate } => rng.sample::<f64, _>(Exp1) / rate.0,
            Self::Binary { probability } => f64::from(rng.random_bool(probability.0)),
            Self::Fixed { values } => values[row % values.len()].0,
        }
    }

    pub fn is_bounded(&self) -> bool {
        !matches!(self, Self::Normal { .. } | Self::Exponential { .. })
    }

    pub fn quantile(&self, share: f64) -> f64 {
        match self {
            Self::Normal { mean, sd } => mean.0 + sd.0 * normal_quantile(share),
            Self::Uniform { lower, upper } => lower.0 + share * (upper.0 - lower.0),
            Self::Exponential { rate } => -(-share).ln_1p() / rate.0,
            Self::Binary { probability } => f64::from(share > 1.0 - probability.0),
            Self::Fixed { values } => order_statistic(values.iter().map(|value| value.0).collect(), share),
        }
    }

    /// The least and greatest values, but for a chance of one in a billion.
    pub fn range(&self) -> (f64, f64) {
        match self {
            Self::Normal { mean, sd } => (mean.0 - 6.0 * sd.0, mean.0 + 6.0 * sd.0),
            Self::Uniform { lower, upper } => (lower.0, upper.0),
            Self::Exponential { rate } => (0.0, 21.0 / rate.0),
            Self::Binary { .. } => (0.0, 1.0),
            Self::Fixed { values } => range(values.iter().map(|value| value.0)),
        }
    }
}
