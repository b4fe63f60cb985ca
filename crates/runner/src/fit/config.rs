//! The keys of a fit.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use stickbreak_input::{BadInput, OneOrMany, Probability, parse};
use stickbreak_samplers::{Estimand, Model};
use stickbreak_tables::data::Data;
use stickbreak_tables::formula::Formula;

use super::{DATA_KEYS, DataSettings, Dataset};
use crate::method::{METHOD_KEYS, check_keys};
use crate::{DEFAULT_SEED, Method};

const MOST_LEVELS: usize = 199;

#[derive(Deserialize)]
struct Own {
    data: PathBuf,
    quantile: Option<OneOrMany<Probability>>,
    seed: Option<u64>,
}

/// A fit's keys, checked and with their defaults.
#[derive(Clone, Serialize)]
pub struct FitConfig {
    /// The data file.
    pub data: PathBuf,
    /// How to read it.
    #[serde(flatten)]
    pub settings: DataSettings,
    /// The level or levels to fit.
    pub quantile: OneOrMany<Probability>,
    /// Of all the fit's random numbers.
    pub seed: u64,
    /// The model, its prior and its effort.
    #[serde(flatten)]
    pub method: Method,
}

impl FitConfig {
    /// From the JSON form of a fit's TOML file.
    pub fn read(table: &Value, models: &[Model]) -> Result<Self, BadInput> {
        check_keys(table, &[&["data", "quantile", "seed"], &DATA_KEYS, &METHOD_KEYS])?;
        let own: Own = parse(table)?;
        let method = Method::read(table, models, 1000)?;
        let levels = own.quantile.unwrap_or(OneOrMany::One(Probability(0.5))).as_slice().to_vec();
        levels.iter().try_for_each(|&level| check_quantile(level))?;
        let refuse = |message: String| Err(BadInput::new(message).under("quantile"));
        if let Some((_, twice)) = levels.iter().enumerate().find(|(place, level)| levels[..*place].contains(level)) {
            return refuse(format!("{} is listed twice", twice.0));
        }
        let quantile = match levels[..] {
            [one] => OneOrMany::One(one),
            _ if !(1..=MOST_LEVELS).contains(&levels.len()) => {
                return refuse(format!("give from 1 to {MOST_LEVELS} levels"));
            }
            _ if method.model.estimand == Estimand::Mean => {
                return refuse(format!("`{}` estimates the mean, not quantiles", method.model.name));
            }
            _ => OneOrMany::Many(levels),
        };
        let settings = DataSettings::read(table)?;
        settings.check_varying(&method.model)?;
        Ok(Self { data: own.data, settings, quantile, seed: own.seed.unwrap_or(DEFAULT_SEED), method })
    }

    /// The levels, in the order given.
    pub fn quantiles(&self) -> Vec<f64> {
        self.quantile.as_slice().iter().map(|level| level.0).collect()
    }

    /// Reads the data, whose path starts from `folder`.
    pub fn load(&mut self, folder: &Path) -> Result<Dataset, BadInput> {
        let is_plain = self.data == Path::new("-") || folder == Path::new(".");
        let path = if is_plain { self.data.clone() } else { folder.join(&self.data) };
        self.dataset(self.settings.load(&path, &[])?)
    }

    /// For a model of log time, the formula's response becomes a logarithm.
    pub(super) fn dataset(&mut self, data: Data) -> Result<Dataset, BadInput> {
        if self.method.model.of_logarithm {
            self.settings.formula = Formula::parse(&self.settings.formula)?.of_logarithm();
        }
        Dataset::new(data, &self.settings, self.method.model.covariates)
    }
}

/// No data set within the limits has a row beyond a more extreme level.
pub(crate) fn check_quantile(level: Probability) -> Result<(), BadInput> {
    if (1e-6..=1.0 - 1e-6).contains(&level.0) {
        return Ok(());
    }
    Err(BadInput::new(format!("{} is outside the limits of 0.000001 and 0.999999", level.0)).under("quantile"))
}
