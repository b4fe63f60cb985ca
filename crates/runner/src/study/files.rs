//! A cell whose data sets are the user's own files.

use super::CellLayout;
use super::source::{Source, cell_layout};
use crate::fit::{DATA_KEYS, DataSettings, Dataset, check_quantile, fingerprint};
use crate::method::check_keys;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;
use std::path::Path;
use stickbreak_input::{BadInput, Finite, Probability, parse, suggest};
use stickbreak_samplers::{Covariates, Regression};
use stickbreak_tables::data::Data;

const PLACEHOLDER: &str = "{replicate}";

pub(super) struct Files {
    pub settings: DataSettings,
    pub quantile: f64,
    names: Vec<String>,
    pub truth: Vec<f64>,
    pub sets: Vec<Data>,
}

#[derive(Deserialize)]
struct FileSettings {
    file: String,
    truth: Map<String, Value>,
    quantile: Option<Probability>,
}

impl Files {
    pub fn regression(&self, replicate: usize) -> Result<Regression, BadInput> {
        let data = Dataset::new(self.sets[replicate - 1].clone(), &self.settings, Covariates::Linear)?.regression;
        // With another reference level, the same name would have another true value.
        if data.names == self.names {
            Ok(data)
        } else {
            Err(BadInput::new("this data set has other levels than the first"))
        }
    }

    pub fn read(table: &Value, folder: &Path, replicates: Option<usize>) -> Result<(Source, CellLayout), BadInput> {
        check_keys(table, &[&["file", "truth", "quantile"], &DATA_KEYS])?;
        let (own, settings) = (parse::<FileSettings>(table)?, DataSettings::read(table)?);
        own.quantile.into_iter().try_for_each(check_quantile)?;
        let sets = load_sets(&own.file, &settings, folder, replicates).map_err(|error| error.under("file"))?;
        let names = Dataset::new(sets[0].clone(), &settings, Covariates::Linear)?.regression.names;
        let (mut variables, mut truth) = (Vec::new(), Vec::new());
        for (name, value) in &own.truth {
            let place = |error: BadInput| error.under(name.as_str()).under("truth");
            if !names.contains(name) {
                let help = suggest(name, &names);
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
