//! A model with its prior and its sampling effort: the keys that fits and studies share.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use stickbreak_input::{BadInput, Probability, parse, suggest};
use stickbreak_samplers::Model;

pub(crate) const METHOD_KEYS: [&str; 8] =
    ["model", "prior", "chains", "warmup", "draws", "min_draws", "max_draws", "level"];
pub(crate) const DEFAULT_LEVEL: f64 = 0.95;
const MOST_STORED_VALUES: usize = 500_000_000;

#[derive(Deserialize)]
struct Settings {
    model: Option<String>,
    #[serde(default)]
    prior: Map<String, Value>,
    chains: Option<usize>,
    warmup: Option<usize>,
    draws: Option<usize>,
    min_draws: Option<usize>,
    max_draws: Option<usize>,
    level: Option<Probability>,
}

/// A model, with its prior and its sampling effort.
#[derive(Clone, Serialize)]
pub struct Method {
    /// Its entry in the registry.
    #[serde(serialize_with = "by_name")]
    pub model: Model,
    /// The keys of `[prior]` that were given.
    pub prior: Value,
    /// For each posterior.
    pub chains: usize,
    /// The model chooses, unless this is given.
    pub warmup: Option<usize>,
    /// Exactly this many draws a chain, or else from `min_draws` up to `max_draws` until converged.
    pub draws: Option<usize>,
    /// The length at which chains are first judged.
    pub min_draws: usize,
    /// The length at which they stop, converged or not.
    pub max_draws: usize,
    /// The probability of each interval.
    pub level: f64,
}

fn by_name<S: serde::Serializer>(model: &Model, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(model.name)
}

/// Sorts keys, and makes `10` the same as `10.0`.
fn normalise(value: &mut Value) {
    match value {
        Value::Number(number) => *value = number.as_f64().into(),
        Value::Array(items) => items.iter_mut().for_each(normalise),
        Value::Object(table) => {
            table.sort_keys();
            table.values_mut().for_each(normalise);
        }
        _ => {}
    }
}

/// Refuses a key that none of the lists has.
pub(crate) fn check_keys(table: &Value, known: &[&[&str]]) -> Result<(), BadInput> {
    let (known, table) = (known.concat(), parse::<Map<String, Value>>(table)?);
    match table.keys().find(|key| !known.contains(&key.as_str())) {
        Some(key) => Err(BadInput::new(format!("unknown key `{key}`")).help(suggest(key, &known)).under(key.as_str())),
        None => Ok(()),
    }
}

pub(crate) fn within(key: &str, value: usize, range: std::ops::RangeInclusive<usize>) -> Result<usize, BadInput> {
    if range.contains(&value) {
        return Ok(value);
    }
    Err(BadInput::new(format!("{value} is not from {} to {}", range.start(), range.end())).under(key))
}

impl Method {
    /// Reads its own keys of `table`, and ignores the others.
    pub fn read(table: &Value, models: &[Model], default_min_draws: usize) -> Result<Self, BadInput> {
        const MOST: usize = 100_000_000;
        let settings: Settings = parse(table)?;
        let model =
            Model::find(models, settings.model.as_deref().unwrap_or("ald")).map_err(|error| error.under("model"))?;
        let prior = Value::Object(settings.prior);
        let keys: Vec<&str> = model.prior_keys.iter().map(|(key, _)| *key).collect();
        check_keys(&prior, &[&keys]).map_err(|error| error.under("prior"))?;
        let max_draws = within("max_draws", settings.max_draws.unwrap_or(100_000), 1..=MOST)?;
        Ok(Self {
            model,
            prior,
            chains: within("chains", settings.chains.unwrap_or(4), 1..=1000)?,
            warmup: settings.warmup.map(|warmup| within("warmup", warmup, 0..=MOST)).transpose()?,
            draws: settings.draws.map(|draws| within("draws", draws, 1..=MOST)).transpose()?,
            min_draws: within(
                "min_draws",
                settings.min_draws.unwrap_or(default_min_draws.min(max_draws)),
                1..=max_draws,
            )?,
            max_draws,
            level: settings.level.map_or(DEFAULT_LEVEL, |level| level.0),
        })
    }

    /// Everything that can change the method's results, in a form that the order of keys does not.
    pub(crate) fn content(&self) -> Value {
        let mut content = match self.model.bayesian() {
            Some(_) => serde_json::json!([self, self.model.revision]),
            None => serde_json::json!([self.model.name, self.level, self.model.revision]),
        };
        normalise(&mut content);
        content
    }

    /// The checks that need the number of coefficients and of quantile levels.
    pub(crate) fn check(&self, width: usize, levels: usize) -> Result<(), BadInput> {
        let Some(bayesian) = self.model.bayesian() else { return Ok(()) };
        if self.draws.unwrap_or(self.min_draws) > self.most_draws(width, levels) {
            return Err(BadInput::new(format!("chains x draws x variables is over the limit of {MOST_STORED_VALUES}"))
                .under("draws"));
        }
        (bayesian.check_prior)(&self.prior, width).map_err(|error| error.under("prior"))
    }

    pub(crate) fn most_draws(&self, width: usize, levels: usize) -> usize {
        MOST_STORED_VALUES / (self.chains * (width + 1) * levels)
    }
}
