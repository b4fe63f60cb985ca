//! Fits of the same rows, side by side.

use std::path::{Path, PathBuf};

use serde_json::json;
use stickbreak_input::BadInput;
use stickbreak_numerics::seeds::Key;
use stickbreak_numerics::statistics::variance;
use stickbreak_samplers::Model;
use stickbreak_tables::{Table, read_parquet, write_parquet};

use super::{Dataset, StoredFit};
use crate::{Error, Kind, folder};

/// Fits of the same rows, ranked by LPML.
pub struct Comparison {
    /// Every fit's summary, with a column `fit`.
    pub summary: Table,
    /// A row for each Bayesian fit and level, the best first.
    pub lpml: Table,
    /// Reasons to doubt the ranking.
    pub warnings: Vec<String>,
    /// Tells this comparison's folder from another's.
    pub id: String,
}

struct Entry<'a> {
    name: &'a str,
    fit: &'a StoredFit,
    quantile: f64,
    log_cpo: Vec<f64>,
}

/// Refuses fits of different rows or censoring.
pub fn compare(folders: &[PathBuf], models: &[Model]) -> Result<Comparison, Error> {
    let fits = folders.iter().map(|folder| StoredFit::open(folder, models)).collect::<Result<Vec<_>, _>>()?;
    let names = short_names(folders);
    let rescale = fits.iter().any(|fit| fit.dataset.regression.response != fits[0].dataset.regression.response);
    let (mut entries, mut warnings, mut summary) = (Vec::new(), Vec::new(), None::<Table>);
    for (fit, name) in fits.iter().zip(&names) {
        if let Some(difference) = difference(&fits[0].dataset, &fit.dataset, rescale)? {
            return Err(BadInput::new(format!("{} and {name} are not fits of the same rows: {difference}", names[0]))
                .help("fit both to the same responses; rows dropped for missing values must be dropped from both")
                .into());
        }
        let jacobians = if rescale { log_jacobians(&fit.dataset)? } else { vec![0.0; fit.dataset.rows.len()] };
        for level in fit.levels.iter().filter(|level| !level.log_cpo.is_empty()) {
            let log_cpo = level.log_cpo.iter().zip(&jacobians).map(|(log_cpo, jacobian)| log_cpo + jacobian).collect();
            entries.push(Entry { name, fit, quantile: level.quantile, log_cpo });
        }
        warnings.extend(fit.run.warnings.iter().map(|warning| format!("{name}: {warning}")));
        let mut own = Table::default().with_texts("fit", std::iter::repeat_n(name, fit.summary.rows()));
        own.columns.extend(fit.summary.columns.iter().cloned());
        match &mut summary {
            Some(summary) => summary.append(&own)?,
            None => summary = Some(own),
        }
    }
    if rescale {
        let column = fits[0].dataset.response.columns()[0];
        warnings.push(format!("the responses are on different scales: every LPML is put on the scale of `{column}`, and the coefficients are not"));
    }
    let id = fits.iter().zip(&names).fold(Key::new(0), |key, (fit, name)| key.with(&fit.run.id).with(name)).id();
    Ok(Comparison { summary: summary.unwrap_or_default(), lpml: ranked(entries), warnings, id })
}

/// The folders' own names, or their whole paths where those are not distinct.
fn short_names(folders: &[PathBuf]) -> Vec<String> {
    let short: Vec<String> =
        folders.iter().map(|folder| folder.file_name().unwrap_or(folder.as_os_str()).display().to_string()).collect();
    let distinct = short.iter().enumerate().all(|(place, name)| !short[..place].contains(name));
    if distinct { short } else { folders.iter().map(|folder| folder.display().to_string()).collect() }
}

fn difference(first: &Dataset, other: &Dataset, rescale: bool) -> Result<Option<String>, BadInput> {
    if first.rows.len() != other.rows.len() {
        return Ok(Some(format!("they use {} and {} rows", first.rows.len(), other.rows.len())));
    }
    let shape = |dataset: &Dataset| -> Vec<_> {
        dataset.regression.censored.iter().map(|row| (row.row, row.upper.is_finite())).collect()
    };
    if shape(first) != shape(other) || (!rescale && first.regression.censored != other.regression.censored) {
        return Ok(Some("their censoring differs".into()));
    }
    let same_values = match (&first.response.columns()[..], &other.response.columns()[..]) {
        _ if !rescale => true,
        ([one], [two]) => {
            first.data.numbers(one)?.iter().zip(&*other.data.numbers(two)?).all(|(a, b)| a.to_bits() == b.to_bits())
        }
        _ => false,
    };
    Ok((!same_values).then(|| "their responses differ".into()))
}

/// The log slope of the response in its column, for each row that has a density. A probability needs none.
fn log_jacobians(dataset: &Dataset) -> Result<Vec<f64>, BadInput> {
    let (response, values) = (&dataset.response, dataset.data.numbers(dataset.response.columns()[0])?);
    let typical = values.iter().map(|value| value.abs()).filter(|size| size.is_finite()).fold(0.0, f64::max);
    let stepped = |step: f64| -> Vec<f64> {
        values.iter().map(|&value| value + step * if value == 0.0 { 1e-3 * typical } else { value.abs() }).collect()
    };
    let (below, above) = (stepped(-1e-6), stepped(1e-6));
    let (low, high) = (response.at(&below), response.at(&above));
    let mut slopes: Vec<f64> =
        (0..values.len()).map(|row| (high[row] - low[row]) / (above[row] - below[row])).collect();
    dataset.regression.censored.iter().for_each(|censored| slopes[censored.row] = f64::NAN);
    let exact = |row: &usize| dataset.regression.censoring(*row).is_none();
    let one_way = |sign: f64| {
        (0..slopes.len()).filter(exact).all(|row| (sign * slopes[row]).is_normal() && sign * slopes[row] > 0.0)
    };
    if !one_way(1.0) && !one_way(-1.0) {
        return Err(BadInput::new(format!(
            "{} is not smooth and one-to-one over the data, so its LPML cannot be put on another scale",
            response.label
        )));
    }
    Ok(slopes.iter().map(|slope| if slope.is_nan() { 0.0 } else { slope.abs().ln() }).collect())
}

fn ranked(mut entries: Vec<Entry>) -> Table {
    let total = |values: &[f64]| values.iter().sum::<f64>();
    let error = |values: &[f64]| (values.len() as f64 * variance(values)).sqrt();
    entries.sort_by(|a, b| total(&b.log_cpo).total_cmp(&total(&a.log_cpo)));
    let gaps: Vec<Vec<f64>> = entries
        .iter()
        .map(|entry| entry.log_cpo.iter().zip(&entries[0].log_cpo).map(|(own, best)| own - best).collect())
        .collect();
    Table::default()
        .with_texts("fit", entries.iter().map(|entry| entry.name))
        .with_texts("model", entries.iter().map(|entry| entry.fit.config.method.model.name))
        .with_texts("formula", entries.iter().map(|entry| &entry.fit.config.settings.formula))
        .with_numbers(
            "quantile",
            entries.iter().map(|entry| (!entry.fit.config.method.model.shares_posterior()).then_some(entry.quantile)),
        )
        .with_numbers("lpml", entries.iter().map(|entry| total(&entry.log_cpo)))
        .with_numbers("lpml_se", entries.iter().map(|entry| error(&entry.log_cpo)))
        .with_numbers("difference", gaps.iter().map(|gaps| total(gaps)))
        .with_numbers("difference_se", gaps.iter().map(|gaps| error(gaps)))
}

impl Comparison {
    /// Refuses a folder that holds other results, unless told to overwrite them.
    pub fn store(&self, folder: &Path, overwrite: bool) -> Result<(), Error> {
        folder::holds_others(folder, overwrite, |kind, run| kind == Kind::Comparison && run["id"] == self.id)?;
        folder::create(folder)?;
        folder::clear(folder)?;
        folder::write_run(folder, Kind::Comparison, &json!({ "id": self.id, "warnings": self.warnings }))?;
        write_parquet(&folder.join("summary.parquet"), &self.summary)?;
        Ok(write_parquet(&folder.join("comparison.parquet"), &self.lpml)?)
    }

    /// Reads what `store` wrote.
    pub fn open(folder: &Path) -> Result<Self, Error> {
        #[derive(serde::Deserialize)]
        struct Run {
            id: String,
            warnings: Vec<String>,
        }
        let Run { id, warnings } = folder::read_run_as(folder, &[Kind::Comparison])?;
        let read = |name: &str| read_parquet(&folder.join(name), None);
        Ok(Self { summary: read("summary.parquet")?, lpml: read("comparison.parquet")?, warnings, id })
    }
}
