//! Writes a fit's folder.

use super::Fit;
use super::FitRun;
use crate::{Error, Estimate, Kind, folder};
use serde_json::{Value, json};
use std::path::Path;
use stickbreak_diagnostics::Summary;
use stickbreak_samplers::Estimand;
use stickbreak_tables::{Table, write_parquet};

impl Fit<'_> {
    /// `beta[x]` becomes `beta[x,0.9]` and `sigma` becomes `sigma[0.9]`, where there are several levels.
    fn stored_name(&self, variable: &str, quantile: f64) -> String {
        match variable.strip_suffix(']') {
            _ if self.fitted.levels.len() == 1 => variable.to_owned(),
            Some(open) => format!("{open},{quantile}]"),
            None => format!("{variable}[{quantile}]"),
        }
    }

    /// The level that a variable belongs to. A shared posterior's variables name theirs, if they have one.
    fn level_of(&self, variable: &str, fitted: f64) -> Option<f64> {
        let (model, levels) = (self.plan.config.method.model, self.plan.config.quantiles());
        match levels[..] {
            _ if !model.shares_posterior() => Some(fitted),
            [only] if model.estimand == Estimand::EveryQuantile && variable.starts_with("beta[") => Some(only),
            _ => levels.into_iter().find(|level| variable.ends_with(&format!(",{level}]"))),
        }
    }

    fn by_level(&self, mut values: Vec<Value>) -> Value {
        if values.len() <= 1 {
            return values.pop().unwrap_or_default();
        }
        Value::Object(self.fitted.levels.iter().map(|level| level.quantile.to_string()).zip(values).collect())
    }

    /// The table of `summary.parquet`.
    pub fn summary(&self) -> Table {
        let rows: Vec<(f64, &Estimate)> = self
            .fitted
            .levels
            .iter()
            .flat_map(|level| level.estimates.iter().map(|estimate| (level.quantile, estimate)))
            .collect();
        let own = |value: fn(&Estimate) -> f64| rows.iter().map(move |(_, estimate)| value(estimate));
        let of_draws = |value: fn(&Summary) -> Option<f64>| {
            rows.iter().map(move |(_, estimate)| estimate.posterior.as_ref().and_then(value))
        };
        Table::default()
            .with_texts(
                "variable",
                rows.iter().map(|(quantile, estimate)| self.stored_name(&estimate.variable, *quantile)),
            )
            .with_numbers(
                "quantile",
                rows.iter().map(|(quantile, estimate)| self.level_of(&estimate.variable, *quantile)),
            )
            .with_numbers("estimate", own(|estimate| estimate.quote.estimate))
            .with_numbers("se", own(|estimate| estimate.quote.se))
            .with_numbers("lower", own(|estimate| estimate.quote.lower))
            .with_numbers("upper", own(|estimate| estimate.quote.upper))
            .with_texts("interval", rows.iter().map(|(_, estimate)| estimate.interval))
            .with_numbers(
                "mean",
                own(|estimate| estimate.posterior.as_ref().map_or(estimate.quote.estimate, |summary| summary.mean)),
            )
            .with_numbers("median", of_draws(|summary| Some(summary.median)))
            .with_numbers(
                "sd",
                own(|estimate| estimate.posterior.as_ref().map_or(estimate.quote.se, |summary| summary.sd)),
            )
            .with_numbers("mcse_mean", of_draws(|summary| summary.mcse_mean))
            .with_numbers("rhat", of_draws(|summary| summary.rhat))
            .with_numbers("ess_bulk", of_draws(|summary| summary.ess_bulk))
            .with_numbers("ess_tail", of_draws(|summary| summary.ess_tail))
            .with_numbers("hpd_lower", of_draws(|summary| Some(summary.hpd.0)))
            .with_numbers("hpd_upper", of_draws(|summary| Some(summary.hpd.1)))
            .with_numbers("raw_lower", of_draws(|summary| Some(summary.central.0)))
            .with_numbers("raw_upper", of_draws(|summary| Some(summary.central.1)))
    }

    fn draws_per_chain(&self) -> usize {
        self.fitted.levels[0].draws.as_ref().map_or(0, |draws| draws.count() / self.plan.config.method.chains)
    }

    fn draws(&self) -> Table {
        let length = self.draws_per_chain();
        let every = 0..length * self.plan.config.method.chains;
        let mut table = Table::default()
            .with_counts(".chain", every.clone().map(|draw| draw / length + 1))
            .with_counts(".iteration", every.clone().map(|draw| draw % length + 1))
            .with_counts(".draw", every.map(|draw| draw + 1));
        for level in &self.fitted.levels {
            for (index, estimate) in level.estimates.iter().filter(|estimate| estimate.posterior.is_some()).enumerate()
            {
                let values = level.draws.iter().flat_map(|draws| draws.variable(index));
                table = table.with_numbers(&self.stored_name(&estimate.variable, level.quantile), values);
            }
        }
        table
    }

    /// The latent values of every level and draw, one after another. `state` counts the draws through all the levels.
    fn states(&self) -> Table {
        let levels = self.fitted.levels.iter().filter_map(|level| Some((level.quantile, level.draws.as_ref()?)));
        let draws = levels
            .flat_map(|(quantile, draws)| (0..draws.count()).map(move |index| (quantile, draws.get(index).latent)));
        let values = draws
            .zip(1..)
            .flat_map(|((quantile, latent), state)| latent.iter().map(move |&value| (quantile, state, value)));
        Table::default()
            .with_numbers("quantile", values.clone().map(|(quantile, ..)| quantile))
            .with_counts("state", values.clone().map(|(_, state, _)| state))
            .with_numbers("value", values.map(|(.., value)| value))
    }

    fn cpo_table(&self) -> Table {
        let rows = &self.plan.dataset.rows;
        Table::default()
            .with_counts("row", self.cpo.iter().flat_map(|_| rows.iter().copied()))
            .with_numbers("quantile", self.fitted.levels.iter().flat_map(|level| rows.iter().map(|_| level.quantile)))
            .with_numbers("log_cpo", self.cpo.iter().flat_map(|cpo| cpo.log_cpo.iter().copied()))
            .with_numbers("pareto_k", self.cpo.iter().flat_map(|cpo| cpo.pareto_k.iter().copied()))
    }

    fn run(&self, id: String) -> FitRun {
        let (dataset, levels) = (&self.plan.dataset, &self.fitted.levels);
        let mut config = json!(self.plan.config);
        if !self.cpo.is_empty() {
            config["prior"] = self.by_level(levels.iter().map(|level| level.prior.clone()).collect());
            config["warmup"] = levels[0].warmup.into();
        }
        config.as_object_mut().into_iter().for_each(|table| table.retain(|_, value| !value.is_null()));
        FitRun {
            id,
            config,
            rows_used: dataset.rows.len(),
            rows_dropped: dataset.dropped,
            rows_censored: dataset.regression.censored.len(),
            converged: self.converged(),
            warnings: self.warnings.clone(),
            lpml: self.by_level(self.cpo.iter().map(|cpo| cpo.lpml().into()).collect()),
            sampling_cpu_seconds: self.fitted.cost.sampling,
            draws_per_chain: self.draws_per_chain(),
            cpo_draws: self.cpo.first().map_or(0, |cpo| cpo.draws_used),
            has_states: levels[0].draws.as_ref().is_some_and(|draws| !draws.get(0).latent.is_empty()),
            encoding: dataset.encoding.clone(),
            bands: levels.iter().map(|level| Some(level.band.as_ref()?.iter().copied().map(Some).collect())).collect(),
        }
    }

    /// Refuses a folder that holds other results, unless told to overwrite them.
    pub fn store(&self, folder: &Path, overwrite: bool) -> Result<(), Error> {
        let (dataset, id) = (&self.plan.dataset, self.plan.id());
        self.plan.check_folder(folder, overwrite)?;
        folder::create(folder)?;
        // The claim comes first, so that a crash leaves a folder that the same fit may write again.
        folder::clear(folder)?;
        folder::write_run(folder, Kind::Fit, &json!({ "id": id }))?;
        let write_data = || {
            write_parquet(
                &folder.join("data.parquet"),
                &dataset.data.table.clone().with_counts(".row", dataset.rows.iter().copied()),
            )
        };
        let write_results = || {
            if !self.cpo.is_empty() {
                write_parquet(&folder.join("draws.parquet"), &self.draws())?;
                write_parquet(&folder.join("cpo.parquet"), &self.cpo_table())?;
            }
            if let Some(states) = Some(self.states()).filter(|states| states.rows() > 0) {
                write_parquet(&folder.join("states.parquet"), &states)?;
            }
            write_parquet(&folder.join("summary.parquet"), &self.summary())
        };
        let (data, results) = rayon::join(write_data, write_results);
        data.and(results)?;
        Ok(folder::write_run(folder, Kind::Fit, &self.run(id))?)
    }
}
