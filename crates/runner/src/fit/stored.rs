//! A fit read back from its folder, for everything that comes later.

use std::path::Path;

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use stickbreak_input::BadInput;
use stickbreak_samplers::{Draws, Model};
use stickbreak_tables::data::Data;
use stickbreak_tables::formula::Encoding;
use stickbreak_tables::{Table, read_parquet};

use super::{Dataset, FitConfig};
use crate::estimation::posterior_levels;
use crate::{Error, Kind, folder};

/// A fit's `run.json`.
#[derive(Deserialize, Serialize)]
pub struct FitRun {
    /// The same for the same settings and data.
    pub id: String,
    /// With several quantile levels, `prior` is keyed by level.
    pub config: Value,
    /// The rows that were fitted.
    pub rows_used: usize,
    /// The rows that were left out for missing values.
    pub rows_dropped: usize,
    /// Of the rows used.
    pub rows_censored: usize,
    /// True if every variable has.
    pub converged: bool,
    /// The gravest first.
    pub warnings: Vec<String>,
    /// With several quantile levels, keyed by level.
    pub lpml: Value,
    /// Set-up, warm-up and sampling, over all threads.
    pub sampling_cpu_seconds: f64,
    /// Zero for a model without draws.
    pub draws_per_chain: usize,
    /// The draws that the CPO rests on.
    pub cpo_draws: usize,
    pub(super) has_states: bool,
    pub(super) encoding: Encoding,
    /// For each level, the matrix of its adjusted band by columns, if it has one.
    pub(super) bands: Vec<Option<Vec<Option<f64>>>>,
}

/// One posterior of a stored fit, or one level's line for a model without draws.
pub struct StoredLevel {
    /// The first of `quantiles`.
    pub quantile: f64,
    /// The levels that this posterior serves.
    pub quantiles: Vec<f64>,
    /// The stored names, in the order of the draws.
    pub variables: Vec<String>,
    /// The coefficients to quote, for a model that fits lines.
    pub coefficients: Vec<f64>,
    /// See [`stickbreak_samplers::Quotes::band`].
    pub band: Option<DMatrix<f64>>,
    /// The chains, one after another.
    pub draws: Option<Draws>,
    /// With its defaults filled in.
    pub prior: Value,
    /// For each row used. Empty for a model without draws.
    pub log_cpo: Vec<f64>,
}

/// A fit read back from its folder, with all that prediction needs.
pub struct StoredFit {
    /// Its `run.json`.
    pub run: FitRun,
    /// The keys that it was fitted with.
    pub config: FitConfig,
    /// The rows that it used.
    pub dataset: Dataset,
    /// Its `summary.parquet`.
    pub summary: Table,
    /// In the order of the config's quantile levels.
    pub levels: Vec<StoredLevel>,
}

impl StoredFit {
    /// `models` must hold the one that was fitted.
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
        let mut runs = numbers.chunk_by(|a, b| a == b).peekable();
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
                    let run = runs.next_if(|run| run[0] as usize == index * table.rows() + draw + 1);
                    let latent = values.split_off(..run.map_or(0, <[i64]>::len)).unwrap_or_default();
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
