//! A fit of the user's own data, and what is later asked of it.

mod censoring;
mod compare;
mod config;
mod cpo;
mod dataset;
mod grid;
mod predict;
mod query;
mod store;
mod stored;
mod target;

use std::path::Path;

use serde_json::Value;
use stickbreak_input::BadInput;
use stickbreak_numerics::seeds::Key;
use stickbreak_samplers::{ALARM, Model};
use stickbreak_tables::Table;
use stickbreak_tables::data::Data;

pub use compare::{Comparison, compare};
pub use config::FitConfig;
pub use dataset::{DataSettings, Dataset};
pub use grid::{Axis, covariate_grid};
pub use stored::{FitRun, StoredFit, StoredLevel};
pub use target::{Prediction, Target};

pub(crate) use config::check_quantile;
pub(crate) use cpo::{RowLikelihood, cross_validate};
pub(crate) use dataset::{DATA_KEYS, fingerprint};
pub(crate) use target::{line_and_reach, summarise_values};

use crate::estimation::estimate;
use crate::sampling::Context;
use crate::{Error, Estimate, Fitted, Kind, Watcher, folder};

/// An R-hat above this, where so many draws were allowed, is no matter of their number.
const APART: f64 = 1.5;
const MANY_DRAWS: usize = 10_000;

/// A checked config with its data, ready to run.
pub struct FitPlan {
    /// What to fit.
    pub config: FitConfig,
    /// What to fit it to.
    pub dataset: Dataset,
    pub(crate) key: Key,
}

/// A finished fit, in memory.
pub struct Fit<'a> {
    /// What was fitted.
    pub plan: &'a FitPlan,
    /// The estimates and the draws.
    pub fitted: Fitted,
    /// For each level of a Bayesian model.
    pub cpo: Vec<cpo::Cpo>,
    /// Of the data and of every level, the gravest first.
    pub warnings: Vec<String>,
}

impl FitPlan {
    /// Checks the model and its prior against the data.
    pub fn new(config: FitConfig, dataset: Dataset) -> Result<Self, BadInput> {
        config.method.model.check(&dataset.regression)?;
        config.method.check(dataset.regression.width(), config.quantiles().len())?;
        Ok(Self { key: Key::new(config.seed).with("fit"), config, dataset })
    }

    /// From the keys of a fit, but for `data`, and a table of columns.
    pub fn in_memory(mut config: Value, table: Table, models: &[Model]) -> Result<Self, BadInput> {
        const NAME: &str = "the table";
        config.as_object_mut().into_iter().for_each(|keys| _ = keys.insert("data".into(), NAME.into()));
        let mut config = FitConfig::read(&config, models)?;
        let dataset = config.dataset(Data::from_table(NAME, table))?;
        Self::new(config, dataset)
    }

    /// The same for the same settings and data, wherever the file lies.
    pub fn id(&self) -> String {
        let FitConfig { method, quantile, settings, .. } = &self.config;
        self.key
            .with(serde_json::json!([method, quantile, settings]).to_string())
            .with_number(self.dataset.fingerprint())
            .id()
    }

    /// Refuses a folder that holds other results, unless told to overwrite them.
    pub fn check_folder(&self, folder: &Path, overwrite: bool) -> Result<(), Error> {
        folder::holds_others(folder, overwrite, |kind, run| kind == Kind::Fit && run["id"] == self.id())?;
        Ok(())
    }

    /// Samples on rayon's threads. The result does not depend on their number.
    pub fn run(&self, watcher: &dyn Watcher) -> Result<Fit<'_>, Error> {
        let (method, data) = (&self.config.method, &self.dataset.regression);
        let context = Context { parallel: true, watcher };
        let fitted = estimate(data, method, &self.config.quantiles(), self.key, context)?;
        let mut warnings = self.dataset.warnings.clone();
        let mut cpo = Vec::new();
        for level in &fitted.levels {
            let mut own = level.warnings.clone();
            if let Some(first) = level.unconverged().next() {
                let others = level.unconverged().count() - 1;
                let is_apart = |estimate: &Estimate| estimate.posterior.as_ref().and_then(|own| own.rhat) > Some(APART);
                let advice = match method.draws {
                    Some(_) => "leave out `draws`, or raise it",
                    None if method.max_draws >= MANY_DRAWS && level.unconverged().any(is_apart) => {
                        "its chains stay in different modes, which more draws may not cure. Compare them in report.html, and try a simpler model"
                    }
                    None => "raise `max_draws`",
                };
                own.insert(0, format!(
                    "NOT CONVERGED: {} and {others} more lack R-hat < 1.01 with bulk and tail ESS >= 400. Do not quote this fit; {advice}",
                    first.variable
                ));
            }
            if let (Some(bayesian), Some(draws)) = (method.model.bayesian(), &level.draws) {
                let found = cross_validate(data, bayesian, level.quantile, draws, context)?;
                own.extend(found.warning());
                cpo.push(found);
            }
            let named = fitted.levels.len() > 1;
            warnings.extend(
                own.into_iter()
                    .map(|text| if named { format!("at quantile {}: {text}", level.quantile) } else { text }),
            );
        }
        warnings.sort_by_key(|warning| !warning.contains(ALARM));
        Ok(Fit { plan: self, fitted, cpo, warnings })
    }
}

impl Fit<'_> {
    /// True if every variable at every level has.
    pub fn converged(&self) -> bool {
        self.fitted.levels.iter().all(|level| level.unconverged().next().is_none())
    }
}
