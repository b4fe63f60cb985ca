//! From a data file's columns to a regression: complete rows, and their design.

use std::collections::BTreeMap;
use std::path::Path;

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use stickbreak_input::{BadInput, Finite, parse, suggest};
use stickbreak_numerics::seeds::Key;
use stickbreak_samplers::{Covariates, Model, Regression};
use stickbreak_tables::data::{Data, Decimal};
use stickbreak_tables::formula::{Encoding, Formula, Variable};
use stickbreak_tables::{Column, Table};

use super::censoring::{Side, responses};

pub(crate) const DATA_KEYS: [&str; 10] =
    ["formula", "levels", "varying", "event", "censored", "upper", "left_limit", "right_limit", "decimal", "sheet"];

/// How to read a data file as a regression.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct DataSettings {
    /// In R's syntax.
    pub formula: String,
    /// For any column, its levels in order, the reference first.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub levels: BTreeMap<String, Vec<String>>,
    /// The column that the error law changes with.
    pub varying: Option<String>,
    /// A column of 1 for observed and 0 for censored.
    pub event: Option<String>,
    /// The side on which `event` censors.
    pub censored: Option<Side>,
    /// A column of upper bounds. The response's column then holds the lower ones.
    pub upper: Option<String>,
    /// A response at or below this is left-censored there.
    pub left_limit: Option<Finite>,
    /// A response at or above this is right-censored there.
    pub right_limit: Option<Finite>,
    /// Told from the file, unless it is given.
    pub decimal: Option<Decimal>,
    /// Of a workbook, by name.
    pub sheet: Option<String>,
}

/// The user's columns, and the regression that a formula makes of them.
pub struct Dataset {
    /// The columns and rows used.
    pub data: Data,
    /// Each row's number among the file's data rows, from 1.
    pub rows: Vec<usize>,
    /// The number of rows that were left out for missing values.
    pub dropped: usize,
    /// As the formula gives it.
    pub response: Variable,
    /// Makes the design again from new rows.
    pub encoding: Encoding,
    /// What the models see.
    pub regression: Regression,
    /// What the user should know of the data.
    pub warnings: Vec<String>,
}

impl DataSettings {
    pub(crate) fn read(table: &Value) -> Result<Self, BadInput> {
        let settings: Self = parse(table)?;
        Formula::parse(&settings.formula)?;
        let refuse = |key: &str, message: &str| Err(BadInput::new(message).under(key));
        match &settings {
            Self { event: Some(_), upper: Some(_), .. } => {
                refuse("upper", "state censoring by `event` or by `upper`, not both")
            }
            Self { event: None, censored: Some(_), .. } => refuse("censored", "this needs an `event` column"),
            Self { left_limit: Some(left), right_limit: Some(right), .. } if left >= right => {
                refuse("left_limit", "this must be below `right_limit`")
            }
            _ => Ok(settings),
        }
    }

    pub(crate) fn check_varying(&self, model: &Model) -> Result<(), BadInput> {
        if self.varying.is_none() || model.covariates == Covariates::Varying {
            return Ok(());
        }
        Err(BadInput::new(format!("`{}` has no use for `varying`", model.name))
            .help("remove it, or use the model `dependent-uniform-mixture`")
            .under("varying"))
    }

    pub(super) fn censoring_columns(&self) -> impl Iterator<Item = &str> {
        self.event.iter().chain(&self.upper).map(String::as_str)
    }

    /// Reads the columns that these settings need, and `more`.
    pub(crate) fn load(&self, path: &Path, more: &[&str]) -> Result<Data, BadInput> {
        let mut request = Formula::parse(&self.formula)?.request()?;
        request.columns.extend(
            self.censoring_columns().chain(self.varying.as_deref()).chain(more.iter().copied()).map(str::to_owned),
        );
        (request.decimal, request.sheet) = (self.decimal, self.sheet.clone());
        Data::read(path, &request)
    }
}

impl Dataset {
    /// Drops the incomplete rows, but for those that a joint model can impute.
    pub fn new(mut data: Data, settings: &DataSettings, covariates: Covariates) -> Result<Self, BadInput> {
        let formula = Formula::parse(&settings.formula)?;
        let reserved: Vec<&str> = settings.censoring_columns().collect();
        let predictors = formula.predictors(&data, &reserved)?;
        if let Some(name) = settings.levels.keys().find(|name| !predictors.columns().contains(&name.as_str())) {
            let error = BadInput::new(format!("the formula has no covariate `{name}`"))
                .help(suggest(name, &predictors.columns()));
            return Err(error.under(name.as_str()).under("levels"));
        }
        let mut required = if covariates == Covariates::Joint { Vec::new() } else { predictors.columns() };
        required.extend(settings.event.iter().chain(&settings.varying).map(String::as_str));
        let mut used = [predictors.columns(), required.clone()].concat();
        used.extend(formula.response.columns().into_iter().chain(settings.upper.as_deref()));
        data.table.columns.retain(|(name, _)| used.contains(&name.as_str()));

        // An interval needs only one of its bounds.
        let mut needs: Vec<Vec<&str>> = required.into_iter().map(|name| vec![name]).collect();
        needs.extend(
            formula
                .response
                .columns()
                .into_iter()
                .map(|name| [name].into_iter().chain(settings.upper.as_deref()).collect()),
        );
        let (kept, gaps) = complete_rows(&data, &needs)?;
        let dropped = data.table.rows() - kept.len();
        let warning = format!("{dropped} of {} rows were dropped for missing values ({gaps})", data.table.rows());
        if kept.is_empty() {
            return Err(BadInput::new(if dropped == 0 {
                "too few rows: the data have a header and no rows".into()
            } else {
                warning
            }));
        }
        let data = if dropped > 0 { data.take(&kept) } else { data };
        let mut encoding = predictors.encode(&data, &settings.levels)?;
        encoding.varying = settings.varying.clone();
        let rows = kept.iter().map(|row| row + 1).collect();
        let dataset = Self::encoded(data, rows, settings, encoding)?;
        Ok(Self { dropped, warnings: (dropped > 0).then_some(warning).into_iter().collect(), ..dataset })
    }

    /// From complete rows and a known encoding.
    pub(crate) fn encoded(
        data: Data,
        rows: Vec<usize>,
        settings: &DataSettings,
        encoding: Encoding,
    ) -> Result<Self, BadInput> {
        let (names, response) = (encoding.names(), Formula::parse(&settings.formula)?.response);
        let design = DMatrix::from_vec(rows.len(), names.len(), encoding.design(&data, rows.len())?);
        let (values, censored) = responses(&data, &response, settings)?;
        let mut regression = Regression::new(names, design, values, censored)?;
        regression.terms = encoding.terms();
        regression.varying = encoding.varying_values(&data)?;
        Ok(Self { data, rows, dropped: 0, response, encoding, regression, warnings: Vec::new() })
    }

    /// A column for each new row. Without covariates there is one row to predict at.
    pub(crate) fn rows_at(&self, at: &Data) -> Result<DMatrix<f64>, BadInput> {
        let rows = if at.table.columns.is_empty() { 1 } else { at.table.rows() };
        let (encoding, mut values) = (&self.encoding, self.encoding.design(at, rows)?);
        values.extend(encoding.varying_values(at)?.into_iter().flatten());
        let width = self.regression.width() + usize::from(encoding.varying.is_some());
        Ok(DMatrix::from_vec(rows, width, values).transpose())
    }

    pub(crate) fn fingerprint(&self) -> u64 {
        fingerprint(&self.data.table)
    }
}

pub(crate) fn fingerprint(table: &Table) -> u64 {
    let add = |key: Key, (name, column): &(String, Column)| {
        let words: Vec<[u8; 8]> = match column {
            Column::Numbers(numbers) => numbers.iter().map(|number| number.to_le_bytes()).collect(),
            Column::Integers(integers) => integers.iter().map(|&integer| (integer as f64).to_le_bytes()).collect(),
            Column::Texts(texts) => {
                texts.codes.iter().map(|code| code.map_or(u64::MAX, u64::from).to_le_bytes()).collect()
            }
        };
        let key = key.with(name).with(words.as_flattened());
        if let Column::Texts(texts) = column { texts.levels.iter().fold(key, Key::with) } else { key }
    };
    table.columns.iter().fold(Key::new(0), add).number()
}

/// The rows that have at least one column of each group, and how many each group lacks.
fn complete_rows(data: &Data, needs: &[Vec<&str>]) -> Result<(Vec<usize>, String), BadInput> {
    let mut complete = vec![true; data.table.rows()];
    let mut gaps = Vec::new();
    for group in needs {
        let tests = group.iter().map(|name| data.is_missing(name)).collect::<Result<Vec<_>, _>>()?;
        let lacking: Vec<usize> =
            (0..complete.len()).filter(|&row| tests.iter().all(|is_missing| is_missing(row))).collect();
        lacking.iter().for_each(|&row| complete[row] = false);
        gaps.extend((!lacking.is_empty()).then(|| format!("{}: {}", group[0], lacking.len())));
    }
    Ok(((0..complete.len()).filter(|&row| complete[row]).collect(), gaps.join(", ")))
}
