//! Where a cell's data sets come from: a generator, the user's files, or a model's own prior.

use std::collections::BTreeMap;
use std::path::Path;

use nalgebra::DMatrix;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use stickbreak_generators::{Generator, Simulated};
use stickbreak_input::{BadInput, Finite, Probability, parse, suggest};
use stickbreak_numerics::seeds::{Key, Rng};
use stickbreak_samplers::{Censored, Draws, Estimand, Regression};
use stickbreak_tables::Table;
use stickbreak_tables::data::Data;

use super::CellLayout;
use super::calibration::PriorSource;
use super::plan::Cell;
use crate::fit::{DATA_KEYS, DataSettings, Dataset, check_quantile, fingerprint};
use crate::method::check_keys;

const PLACEHOLDER: &str = "{replicate}";

pub(super) enum Source {
    Generator(Box<Generator>),
    Files(Box<Files>),
    Prior(Box<PriorSource>),
}

pub(super) struct Files {
    settings: DataSettings,
    quantile: f64,
    names: Vec<String>,
    truth: Vec<f64>,
    sets: Vec<Data>,
}

#[derive(Deserialize)]
struct FileSettings {
    file: String,
    truth: Map<String, Value>,
    quantile: Option<Probability>,
}

pub(super) struct Replicate {
    pub data: Regression,
    /// In a calibration, the draw from the prior that made the data.
    pub drawn: Option<Draws>,
}

pub(super) fn cell_layout(content: &Value, keys: Value, variables: Vec<String>) -> CellLayout {
    let Value::Object(keys) = keys else { unreachable!("a cell's keys are a table") };
    CellLayout { id: Key::new(0).with(content.to_string()).id(), keys, variables, data: Vec::new() }
}

fn coefficient_names(width: usize) -> Vec<String> {
    (0..width).map(|index| if index == 0 { "Intercept".to_owned() } else { format!("x{index}") }).collect()
}

impl Source {
    pub fn read(table: &Value, folder: &Path, replicates: Option<usize>) -> Result<(Self, CellLayout), BadInput> {
        if table.get("file").is_some() {
            return Files::read(table, folder, replicates);
        }
        let generator = Generator::read(table)?;
        let design = &generator.design;
        check_quantile(Probability(design.quantile))?;
        let keys = json!({
            "n": design.n, "quantile": design.quantile, "errors": design.errors, "censoring": design.censoring,
            "coefficients": format!("{:?}", design.coefficients), "covariates": design.covariates_label(),
            "scale": format!("{:?}", design.scale),
        });
        let variables =
            coefficient_names(design.coefficients.len()).iter().map(|name| format!("beta[{name}]")).collect();
        let layout = cell_layout(&json!(design), keys, variables);
        Ok((Self::Generator(generator.into()), layout))
    }

    pub fn quantile(&self) -> f64 {
        match self {
            Self::Generator(generator) => generator.design.quantile,
            Self::Files(files) => files.quantile,
            Self::Prior(prior) => prior.quantile,
        }
    }

    /// Empty where the truth is not known, or differs between replicates.
    pub fn truth(&self, estimand: Estimand, quantile: f64) -> Vec<f64> {
        match (self, estimand) {
            (Self::Generator(generator), Estimand::Quantile) => generator.quantile_coefficients(quantile),
            (Self::Generator(generator), Estimand::Mean) => generator.mean_coefficients().unwrap_or_default(),
            (Self::Files(files), _) if quantile == files.quantile => files.truth.clone(),
            _ => Vec::new(),
        }
    }
}

impl Cell {
    /// The method is left out of this key, so that every method sees the same data.
    fn data_stream(&self, replicate: usize) -> Rng {
        self.key.with_number(replicate as u64).stream(0)
    }

    pub fn method_key(&self, replicate: usize, method: &str) -> Key {
        self.key.with_number(replicate as u64).with(method)
    }

    pub fn replicate(&self, replicate: usize) -> Result<Replicate, BadInput> {
        let data = match &self.source {
            Source::Prior(prior) => return prior.simulate(&mut self.data_stream(replicate)),
            Source::Files(files) => files.regression(replicate)?,
            Source::Generator(generator) => {
                let Simulated { covariates, response, observed } = generator.generate(&mut self.data_stream(replicate));
                let (rows, width) = (response.len(), covariates.len() + 1);
                let design = DMatrix::from_vec(rows, width, [vec![1.0; rows], covariates.concat()].concat());
                let unobserved = observed.iter().flatten().enumerate().filter(|(_, observed)| !**observed);
                let censored = unobserved.map(|(row, _)| Censored::right(row, response[row])).collect();
                Regression::new(coefficient_names(width), design, response, censored)?
            }
        };
        Ok(Replicate { data, drawn: None })
    }

    /// The same data set as a table, with the settings that make it the same regression.
    pub fn table(&self, replicate: usize) -> Result<(Data, DataSettings), BadInput> {
        match &self.source {
            Source::Prior(_) => {
                Err(BadInput::new("this is a calibration, and only a study's data sets can be taken out"))
            }
            Source::Files(files) => Ok((files.sets[replicate - 1].clone(), files.settings.clone())),
            Source::Generator(generator) => {
                let Simulated { covariates, response, observed } = generator.generate(&mut self.data_stream(replicate));
                let names = &coefficient_names(covariates.len() + 1)[1..];
                let mut table = Table::default().with_numbers("y", response);
                for (name, values) in names.iter().zip(covariates) {
                    table = table.with_numbers(name, values);
                }
                let settings = DataSettings {
                    formula: format!("y ~ {}", if names.is_empty() { "1".to_owned() } else { names.join(" + ") }),
                    event: observed.as_ref().map(|_| "event".to_owned()),
                    ..DataSettings::default()
                };
                if let Some(observed) = observed {
                    table = table.with_counts("event", observed.into_iter().map(usize::from));
                }
                Ok((Data::from_table("the simulated data", table), settings))
            }
        }
    }
}

impl Files {
    fn regression(&self, replicate: usize) -> Result<Regression, BadInput> {
        let data = Dataset::new(self.sets[replicate - 1].clone(), &self.settings, &[])?.regression;
        // With another reference level, the same name would have another true value.
        if data.names == self.names {
            Ok(data)
        } else {
            Err(BadInput::new("this data set has other levels than the first"))
        }
    }

    fn read(table: &Value, folder: &Path, replicates: Option<usize>) -> Result<(Source, CellLayout), BadInput> {
        check_keys(table, &[&["file", "truth", "quantile"], &DATA_KEYS])?;
        let (own, settings) = (parse::<FileSettings>(table)?, DataSettings::read(table)?);
        own.quantile.into_iter().try_for_each(check_quantile)?;
        let sets = load_sets(&own.file, &settings, folder, replicates).map_err(|error| error.under("file"))?;
        let names = Dataset::new(sets[0].clone(), &settings, &[])?.regression.names;
        let (mut variables, mut truth) = (Vec::new(), Vec::new());
        for (name, value) in &own.truth {
            let place = |error: BadInput| error.under(name.as_str()).under("truth");
            if !names.contains(name) {
                let help = suggest(name, &names.iter().map(String::as_str).collect::<Vec<_>>());
                return Err(place(BadInput::new(format!("the formula has no coefficient `{name}`")).help(help)));
            }
            parse::<Finite>(value).map_err(place)?;
        }
        for name in &names {
            truth.push(own.truth.get(name).and_then(Value::as_f64).unwrap_or(f64::NAN));
            variables.push(format!("beta[{name}]"));
        }
        let quantile = own.quantile.map_or(0.5, |level| level.0);
        let keys = json!({ "file": own.file, "formula": settings.formula, "quantile": quantile, "truths": format!("{truth:?}") });
        let mut layout = cell_layout(&json!([keys, settings]), keys.clone(), variables);
        layout.data = sets.iter().map(|set| fingerprint(&set.table)).collect();
        Ok((Source::Files(Self { settings, quantile, names, truth, sets }.into()), layout))
    }
}

/// One file for each replicate, or one file with a column `replicate`.
fn load_sets(file: &str, settings: &DataSettings, folder: &Path, wanted: Option<usize>) -> Result<Vec<Data>, BadInput> {
    if file.contains(PLACEHOLDER) {
        let path = |replicate: usize| folder.join(file.replace(PLACEHOLDER, &replicate.to_string()));
        let replicates = (1..).take_while(|&replicate| path(replicate).exists() || replicate <= wanted.unwrap_or(1));
        return replicates.map(|replicate| settings.load(&path(replicate), &[])).collect();
    }
    let mut data = settings.load(&folder.join(file), &["replicate"])?;
    let mut groups: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for (row, &number) in data.numbers("replicate")?.iter().enumerate() {
        if number.fract() != 0.0 || number < 1.0 {
            return Err(data.fault(row, "replicate", "replicates are numbered 1, 2, 3 and so on"));
        }
        groups.entry(number as usize).or_default().push(row);
    }
    if let Some(absent) = (1..=groups.len().max(wanted.unwrap_or(1))).find(|replicate| !groups.contains_key(replicate))
    {
        return Err(BadInput::new(format!("{file} has no rows of replicate {absent}"))
            .help("number the data sets from 1, with no gaps"));
    }
    data.table.columns.retain(|(name, _)| name != "replicate");
    Ok(groups.values().map(|rows| data.take(rows)).collect())
}
