//! A user's data file, read as the clean table that they meant, or refused with the reason.

mod delimited;
mod numbers;
mod spreadsheet;

use std::borrow::Cow;
use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Serialize};
use stickbreak_input::{BadInput, decode, suggest};

use crate::parquet_io::ParquetFile;
use crate::{Cell, Column, Table};
use numbers::RawColumn;

/// In one file.
pub const MOST_ROWS: usize = 20_000_000;
/// In one file.
pub const MOST_COLUMNS: usize = 20_000;
/// In one file.
pub const MOST_BYTES: u64 = 4 << 30;

/// The decimal mark.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub enum Decimal {
    /// As in 1.5.
    #[serde(rename = ".")]
    Point,
    /// As in 1,5.
    #[serde(rename = ",")]
    Comma,
}

/// What to take from a file.
#[derive(Default)]
pub struct Request {
    /// The names of the columns that are wanted.
    pub columns: Vec<String>,
    /// Also every other named column, for a formula with a dot.
    pub rest: bool,
    /// Told from the file, unless it is given.
    pub decimal: Option<Decimal>,
    /// Of a workbook, by name.
    pub sheet: Option<String>,
}

/// Columns of a data file, under the names that they were asked for by.
#[derive(Clone, Debug)]
pub struct Data {
    /// The values.
    pub table: Table,
    origin: String,
    /// "line" or "row".
    unit: &'static str,
    /// Each row's place in the file.
    places: Vec<usize>,
}

impl Data {
    /// Reads CSV or TSV, xlsx or Parquet, known by their first bytes. `-` is standard input.
    pub fn read(path: &Path, request: &Request) -> Result<Self, BadInput> {
        let from_stdin = path == Path::new("-");
        let origin = if from_stdin { "standard input".to_owned() } else { path.display().to_string() };
        let mut bytes = Vec::new();
        let read = match std::fs::metadata(path) {
            _ if from_stdin => std::io::stdin().take(MOST_BYTES + 1).read_to_end(&mut bytes).map(|size| size as u64),
            Ok(file) if file.len() > MOST_BYTES => Ok(file.len()),
            _ => std::fs::File::open(path)
                .and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes))
                .map(|size| size as u64),
        };
        if read.map_err(|error| BadInput::new(format!("cannot read {origin}: {error}")))? > MOST_BYTES {
            return Err(BadInput::new(format!("{origin} is over the limit of 4 GiB"))
                .help("keep only the columns that you need"));
        }
        Self::from_bytes(origin, bytes, request)
    }

    /// From a file's contents. `origin` names it in errors.
    pub fn from_bytes(origin: String, bytes: Vec<u8>, request: &Request) -> Result<Self, BadInput> {
        let in_file = |mut error: BadInput| {
            let joint = if error.message.starts_with("line ") || error.message.starts_with("row ") { "," } else { ":" };
            error.message = format!("{origin}{joint} {}", error.message);
            error
        };
        let (unit, (table, places)) = match &bytes[..] {
            [b'P', b'A', b'R', b'1', ..] => ("row", read_parquet(bytes, request).map_err(in_file)?),
            [b'P', b'K', 3, 4, ..] | [0xD0, 0xCF, 0x11, 0xE0, ..] => {
                let text = spreadsheet::to_text(&bytes, request).map_err(in_file)?;
                ("row", delimited::read(&text, request, "row").map_err(in_file)?)
            }
            _ => ("line", delimited::read(&decode(&bytes), request, "line").map_err(in_file)?),
        };
        Ok(Self { table, origin, unit, places })
    }

    /// From columns in memory. `origin` names them in errors.
    pub fn from_table(origin: impl Into<String>, table: Table) -> Self {
        Self { places: (1..=table.rows()).collect(), table, origin: origin.into(), unit: "row" }
    }

    /// These rows, which keep their places in the file for errors.
    pub fn take(&self, rows: &[usize]) -> Self {
        let places = rows.iter().map(|&row| self.places[row]).collect();
        Self { table: self.table.take(rows), origin: self.origin.clone(), unit: self.unit, places }
    }

    /// An error that names the file, the line and the column.
    pub fn fault(&self, row: usize, column: &str, problem: impl std::fmt::Display) -> BadInput {
        BadInput::new(format!("{}, {} {}, column `{column}`: {problem}", self.origin, self.unit, self.places[row]))
    }

    /// By name, with a suggestion if there is none.
    pub fn column(&self, name: &str) -> Result<&Column, BadInput> {
        self.table.column(name).map_err(|_| BadInput::new(format!("{} has no column `{name}`", self.origin)))
    }

    /// A column that must be numeric. True and false count as one and zero.
    pub fn numbers(&self, name: &str) -> Result<Cow<'_, [f64]>, BadInput> {
        match self.column(name)? {
            Column::Numbers(numbers) => Ok(numbers.into()),
            Column::Integers(integers) => Ok(integers.iter().map(|&integer| integer as f64).collect()),
            Column::Texts(texts) if texts.levels.iter().all(|level| level == "TRUE" || level == "FALSE") => Ok((0
                ..texts.codes.len())
                .map(|row| texts.get(row).map_or(f64::NAN, |text| f64::from(text == "TRUE")))
                .collect()),
            Column::Texts(texts) => {
                let is_dirty = |row: &usize| texts.get(*row).is_some_and(|text| !numbers::could_be_number(text));
                let row = (0..texts.codes.len()).find(is_dirty).unwrap_or(0);
                Err(self
                    .fault(row, name, format_args!("{:?} is not a number", shorten(texts.get(row).unwrap_or_default())))
                    .help("correct the cell, or leave it empty if the value is missing"))
            }
        }
    }

    /// Refuses a text column that is more likely a spoilt numeric one, or has one level spelt two ways.
    pub(crate) fn check_categories(&self, name: &str) -> Result<(), BadInput> {
        let Column::Texts(texts) = self.column(name)? else { return Ok(()) };
        let levels = &texts.levels;
        let numeric = levels.iter().filter(|level| numbers::is_number(level)).count();
        let with_digits = levels.iter().filter(|level| level.contains(|c: char| c.is_ascii_digit())).count();
        let or_factor = format!("or write factor({name}) if these are categories");
        if 4 * numeric >= levels.len() || (with_digits > 12 && 3 * with_digits > texts.codes.len()) {
            return self.numbers(name).map(drop).map_err(|error| error.help(format!("correct the cell, {or_factor}")));
        }
        let mut spellings = std::collections::HashMap::new();
        for (code, level) in levels.iter().enumerate() {
            let problem = match spellings.insert(level.to_lowercase(), level) {
                Some(other) => format!("{level:?} and {other:?} differ only in letter case"),
                None if level != "-" && numbers::is_missing(level) => {
                    format!("{level:?} may stand for a missing value")
                }
                None => continue,
            };
            let row = texts.first_row(code);
            return Err(self.fault(row, name, problem).help(format!("correct or empty the cell, {or_factor}")));
        }
        Ok(())
    }

    /// A test of each row of one column.
    pub fn is_missing(&self, name: &str) -> Result<impl Fn(usize) -> bool, BadInput> {
        let column = self.column(name)?;
        Ok(|row| column.cell(row) == Cell::Missing)
    }
}

fn shorten(text: &str) -> String {
    text.chars().take(60).collect()
}

/// A name without its letter case and its stray spaces.
fn plain_name(name: &str) -> String {
    name.trim_start_matches('\u{feff}').split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
}

/// For each column to read, its name in the result and its place in the header.
fn choose_columns(header: &[String], request: &Request) -> Result<Vec<(String, usize)>, BadInput> {
    if header.len() > MOST_COLUMNS {
        return Err(BadInput::new(format!("{} columns are over the limit of {MOST_COLUMNS}", header.len())));
    }
    let plain: Vec<String> = header.iter().map(|name| plain_name(name)).collect();
    let find = |wanted: &str| {
        let mut found: Vec<usize> = (0..header.len()).filter(|&index| header[index].trim() == wanted).collect();
        if found.is_empty() {
            let wanted = plain_name(wanted);
            found = (0..header.len()).filter(|&index| plain[index] == wanted).collect();
        }
        match found[..] {
            [index] => Ok((wanted.to_owned(), index)),
            [] => {
                let names: Vec<String> =
                    header.iter().map(|name| shorten(name.trim())).filter(|name| !name.is_empty()).collect();
                let help = match names.iter().all(|name| numbers::is_number(name)) {
                    true => "the first row must name the columns".to_owned(),
                    false => suggest(wanted, &names),
                };
                Err(BadInput::new(format!("there is no column `{wanted}`")).help(help))
            }
            [first, second, ..] => {
                Err(BadInput::new(format!("columns {} and {} are both named `{wanted}`", first + 1, second + 1))
                    .help("rename one of them"))
            }
        }
    };
    let mut chosen: Vec<(String, usize)> = Vec::new();
    for wanted in &request.columns {
        if chosen.iter().all(|(name, _)| name != wanted) {
            chosen.push(find(wanted)?);
        }
    }
    if request.rest {
        // R leaves its row names without a heading, and pandas has these headings for its index.
        let is_index =
            |name: &str| name.is_empty() || name.starts_with("unnamed: ") || name.starts_with("__index_level_");
        for index in (0..header.len()).filter(|&index| !is_index(&plain[index])) {
            if chosen.iter().all(|(_, taken)| *taken != index) {
                chosen.push(find(header[index].trim())?);
            }
        }
    }
    chosen.sort_by_key(|(_, index)| *index);
    Ok(chosen)
}

fn too_many_rows() -> BadInput {
    BadInput::new(format!("there are more rows than the limit of {MOST_ROWS}"))
}

fn read_parquet(bytes: Vec<u8>, request: &Request) -> Result<(Table, Vec<usize>), BadInput> {
    let unreadable = |error: parquet::errors::ParquetError| BadInput::new(error.to_string());
    let file = ParquetFile::open(bytes::Bytes::from(bytes)).map_err(unreadable)?;
    if file.rows() > MOST_ROWS {
        return Err(too_many_rows());
    }
    let places: Vec<usize> = (1..=file.rows()).collect();
    let mut table = Table::default();
    for (name, index) in choose_columns(&file.names(), request)? {
        let column = match file.column(index).map_err(unreadable)? {
            Column::Texts(texts) => {
                let mut raw = RawColumn::new(name.clone());
                (0..file.rows()).for_each(|row| raw.push(texts.get(row).unwrap_or_default()));
                numbers::convert(&[raw], request.decimal, false, "row", &places)?.columns.remove(0).1
            }
            numeric => numeric,
        };
        table = table.with(name, column);
    }
    Ok((table, places))
}
