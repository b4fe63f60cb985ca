//! A fit's folder: written once, and read by everything that comes later.

use std::path::Path;

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stickbreak_diagnostics::Summary;
use stickbreak_input::BadInput;
use stickbreak_samplers::{Draws, Estimand, Model};
use stickbreak_tables::data::Data;
use stickbreak_tables::formula::Encoding;
use stickbreak_tables::{Table, read_parquet, write_parquet};

use super::{Dataset, Fit, FitConfig};
use crate::estimation::posterior_levels;
use crate::{Error, Estimate, Kind, folder};

/// A fit's `run.json`.
#[derive(Deserialize, Serialize)]
pub struct FitRun {
    pub id: String,
    /// With several quantile levels, `prior` is keyed by level.
    pub config: Value,
    pub rows_used: usize,
    pub rows_dropped: usize,
    pub rows_censored: usize,
    pub converged: bool,
    pub warnings: Vec<String>,
    /// With several quantile levels, keyed by level.
    pub lpml: Value,
    pub sampling_cpu_seconds: f64,
    pub draws_per_chain: usize,
    /// Above 1 where slow chains were thinned.
    pub sweeps_per_draw: usize,
    pub cpo_draws: usize,
    has_states: bool,
    encoding: Encoding,
    /// For each level, the matrix of its adjusted band by columns, if it has one.
    bands: Vec<Option<Vec<Option<f64>>>>,
}

pub struct StoredLevel {
    /// The first of `quantiles`.
    pub quantile: f64,
    /// The levels that this posterior serves.
    pub quantiles: Vec<f64>,
    /// The stored names, in the order of the draws.
    pub variables: Vec<String>,
    /// The coefficients to quote, for a model that fits lines.
    pub coefficients: Vec<f64>,
    pub band: Option<DMatrix<f64>>,
    pub draws: Option<Draws>,
    pub prior: Value,
    pub log_cpo: Vec<f64>,
}

pub struct StoredFit {
    pub run: FitRun,
    pub config: FitConfig,
    pub dataset: Dataset,
    pub summary: Table,
    pub levels: Vec<StoredLevel>,
}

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
            sweeps_per_draw: levels[0].stride,
            cpo_draws: self.cpo.first().map_or(0, |cpo| cpo.draws_used),
            has_states: levels[0].draws.as_ref().is_some_and(|draws| !draws.get(0).latent.is_empty()),
            encoding: dataset.encoding.clone(),
            bands: levels.iter().map(|level| Some(level.band.as_ref()?.iter().copied().map(Some).collect())).collect(),
        }
    }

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

impl StoredFit {
    pub fn open(folder: &Path, models: &[Model]) -> Result<Self, Error> {
        let run: FitRun = folder::read_run_as(folder, &[Kind::Fit])?;
        let mut settings = run.config.clone();
        let priors = settings.as_object_mut().and_then(|table| table.shift_remove("prior")).unwrap_or_default();
        let config = FitConfig::read(&settings, models)?;
        let read = |name: &str| read_parquet(&folder.join(name), None);

        let mut table = read("data.parquet")?;
        let rows = table.integers(".row")?.iter().map(|&row| row as usize).collect();
        table.columns.pop();
        let dataset =
            Dataset::encoded(Data::from_table("the stored data", table), rows, &config.settings, run.encoding.clone())?;
        let summary = read("summary.parquet")?;
        let sampled = config
            .method
            .model
            .bayesian()
            .map(|_| Ok::<_, Error>((read("draws.parquet")?, read("cpo.parquet")?)))
            .transpose()?;

        let (model, all_levels, count) = (config.method.model, config.quantiles(), dataset.rows.len());
        let quantiles = posterior_levels(&model, &all_levels);
        let width = if model.fits_lines() { dataset.regression.width() } else { 0 };
        let per_level = summary.rows() / quantiles.len();
        if per_level < width
            || run.bands.len() != quantiles.len()
            || sampled.as_ref().is_some_and(|(_, cpo)| cpo.rows() != count * quantiles.len())
        {
            return Err(BadInput::new(format!("the files in {} are not from one fit", folder.display()))
                .help("fit again")
                .into());
        }
        let states = run
            .has_states
            .then(|| read_parquet(&folder.join("states.parquet"), Some(&["state", "value"])))
            .transpose()?;
        let (numbers, mut values) = states.as_ref().map_or(Ok((&[][..], &[][..])), |states| {
            Ok::<_, Error>((states.integers("state")?, states.numbers("value")?))
        })?;
        let mut lengths = numbers.chunk_by(|a, b| a == b).map(<[i64]>::len);
        let mut levels = Vec::new();
        for (index, served) in quantiles.iter().enumerate() {
            let quantile = served[0];
            let variables = summary.texts("variable")?.levels[index * per_level..][..per_level].to_vec();
            let band = |values: &Vec<Option<f64>>| {
                DMatrix::from_iterator(width, width, values.iter().map(|value| value.unwrap_or(f64::NAN)))
            };
            let mut level = StoredLevel {
                quantile,
                quantiles: served.to_vec(),
                coefficients: summary.numbers("estimate")?[index * per_level..][..width].to_vec(),
                band: run.bands[index].as_ref().map(band),
                draws: None,
                prior: if quantiles.len() == 1 { priors.clone() } else { priors[quantile.to_string()].clone() },
                log_cpo: Vec::new(),
                variables,
            };
            if let Some((table, cpo)) = &sampled {
                level.variables.retain(|name| table.column(name).is_ok());
                let columns = level.variables.iter().map(|name| table.numbers(name)).collect::<Result<Vec<_>, _>>()?;
                let mut draws = Draws::new(columns.len());
                for draw in 0..table.rows() {
                    let latent = values.split_off(..lengths.next().unwrap_or(0)).unwrap_or_default();
                    draws.push_with(columns.iter().map(|column| column[draw]), latent.iter().copied());
                }
                level.draws = Some(draws);
                level.log_cpo = cpo.numbers("log_cpo")?[index * count..][..count].to_vec();
            }
            levels.push(level);
        }
        Ok(Self { run, config, dataset, summary, levels })
    }
}
