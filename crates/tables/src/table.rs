//! A table in memory, by columns.

use std::collections::HashMap;
use std::fmt;
use std::io;

/// A column of text that stores each distinct value once.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Texts {
    /// In order of first appearance.
    pub levels: Vec<String>,
    /// Each row's place among the levels, unless it is missing.
    pub codes: Vec<Option<u32>>,
    lookup: HashMap<String, u32>,
}

impl Texts {
    /// Adds a row. `None` is missing.
    pub fn push(&mut self, text: Option<&str>) {
        let code = text.map(|text| {
            // Results hold long runs of a few values, which a search finds faster than a hash.
            let found = match self.levels.len() {
                ..=8 => self.levels.iter().position(|level| level == text).map(|code| code as u32),
                _ => self.lookup.get(text).copied(),
            };
            found.unwrap_or_else(|| {
                self.lookup.insert(text.to_owned(), self.levels.len() as u32);
                self.levels.push(text.to_owned());
                self.levels.len() as u32 - 1
            })
        });
        self.codes.push(code);
    }

    /// Keeps only the levels that these rows have.
    fn take(&self, rows: &[usize]) -> Self {
        let (mut taken, mut new_codes) = (Self::default(), vec![None; self.levels.len()]);
        for &row in rows {
            match self.codes[row].map(|code| &mut new_codes[code as usize]) {
                Some(new @ None) => {
                    taken.push(self.get(row));
                    *new = taken.codes[taken.codes.len() - 1];
                }
                known => taken.codes.push(known.and_then(|code| *code)),
            }
        }
        taken
    }

    /// The first row that has the level at this place.
    pub(crate) fn first_row(&self, level: usize) -> usize {
        self.codes.iter().position(|&code| code == Some(level as u32)).unwrap_or(0)
    }

    /// Nothing where it is missing.
    pub fn get(&self, row: usize) -> Option<&str> {
        self.codes[row].map(|code| self.levels[code as usize].as_str())
    }
}

impl<S: AsRef<str>> FromIterator<Option<S>> for Texts {
    fn from_iter<I: IntoIterator<Item = Option<S>>>(values: I) -> Self {
        let mut texts = Self::default();
        values.into_iter().for_each(|value| texts.push(value.as_ref().map(AsRef::as_ref)));
        texts
    }
}

/// The values of one column.
#[derive(Clone, Debug, PartialEq)]
pub enum Column {
    /// NaN stands for a missing value.
    Numbers(Vec<f64>),
    /// Whole numbers, none of which is missing.
    Integers(Vec<i64>),
    /// Text, or a factor.
    Texts(Texts),
}

/// One value of a column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    /// An empty cell.
    Missing,
    /// From a column of numbers.
    Number(f64),
    /// From a column of whole numbers.
    Integer(i64),
    /// From a column of text.
    Text(&'a str),
}

impl fmt::Display for Cell<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Missing => Ok(()),
            Self::Number(number) if number.is_infinite() => f.write_str(if number > 0.0 { "Inf" } else { "-Inf" }),
            Self::Number(number) if number != 0.0 && !(1e-5..1e16).contains(&number.abs()) => write!(f, "{number:e}"),
            Self::Number(number) => write!(f, "{number}"),
            Self::Integer(integer) => write!(f, "{integer}"),
            Self::Text(text) => f.write_str(text),
        }
    }
}

impl Column {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        match self {
            Self::Numbers(numbers) => numbers.len(),
            Self::Integers(integers) => integers.len(),
            Self::Texts(texts) => texts.codes.len(),
        }
    }

    /// The value in one row.
    pub fn cell(&self, row: usize) -> Cell<'_> {
        match self {
            Self::Numbers(numbers) if numbers[row].is_nan() => Cell::Missing,
            Self::Numbers(numbers) => Cell::Number(numbers[row]),
            Self::Integers(integers) => Cell::Integer(integers[row]),
            Self::Texts(texts) => texts.get(row).map_or(Cell::Missing, Cell::Text),
        }
    }

    /// These rows, in this order.
    pub fn take(&self, rows: &[usize]) -> Self {
        match self {
            Self::Numbers(numbers) => Self::Numbers(rows.iter().map(|&row| numbers[row]).collect()),
            Self::Integers(integers) => Self::Integers(rows.iter().map(|&row| integers[row]).collect()),
            Self::Texts(texts) => Self::Texts(texts.take(rows)),
        }
    }
}

/// Named columns of one length.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    /// In order, each with its name.
    pub columns: Vec<(String, Column)>,
}

impl Table {
    /// Adds a column. It panics if the length is not that of the others.
    pub fn with(mut self, name: impl Into<String>, column: Column) -> Self {
        assert!(self.columns.is_empty() || column.rows() == self.rows(), "columns differ in length");
        self.columns.push((name.into(), column));
        self
    }

    /// Adds a numeric column. `None` and NaN are missing.
    pub fn with_numbers<N: Into<Option<f64>>>(self, name: &str, values: impl IntoIterator<Item = N>) -> Self {
        self.with(name, Column::Numbers(values.into_iter().map(|value| value.into().unwrap_or(f64::NAN)).collect()))
    }

    /// Adds an integer column.
    pub fn with_counts(self, name: &str, values: impl IntoIterator<Item = usize>) -> Self {
        self.with(name, Column::Integers(values.into_iter().map(|value| value as i64).collect()))
    }

    /// Adds a text column.
    pub fn with_texts<S: AsRef<str>>(self, name: &str, values: impl IntoIterator<Item = S>) -> Self {
        self.with(name, Column::Texts(values.into_iter().map(Some).collect()))
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.columns.first().map_or(0, |(_, column)| column.rows())
    }

    /// By name.
    pub fn column(&self, name: &str) -> io::Result<&Column> {
        self.columns.iter().find(|(own, _)| own == name).map(|(_, column)| column).ok_or_else(|| absent("", name))
    }

    /// A column that must be numeric.
    pub fn numbers(&self, name: &str) -> io::Result<&[f64]> {
        if let Column::Numbers(numbers) = self.column(name)? { Ok(numbers) } else { Err(absent("numeric ", name)) }
    }

    /// A column that must be of integers.
    pub fn integers(&self, name: &str) -> io::Result<&[i64]> {
        if let Column::Integers(integers) = self.column(name)? { Ok(integers) } else { Err(absent("integer ", name)) }
    }

    /// A column that must be text.
    pub fn texts(&self, name: &str) -> io::Result<&Texts> {
        if let Column::Texts(texts) = self.column(name)? { Ok(texts) } else { Err(absent("text ", name)) }
    }

    /// These rows, in this order.
    pub fn take(&self, rows: &[usize]) -> Self {
        Self { columns: self.columns.iter().map(|(name, column)| (name.clone(), column.take(rows))).collect() }
    }

    /// Adds the rows of a table that has the same columns.
    pub fn append(&mut self, other: &Self) -> io::Result<()> {
        for (name, column) in &mut self.columns {
            match column {
                Column::Numbers(numbers) => numbers.extend(other.numbers(name)?),
                Column::Integers(integers) => integers.extend(other.integers(name)?),
                Column::Texts(texts) => {
                    let more = other.texts(name)?;
                    (0..other.rows()).for_each(|row| texts.push(more.get(row)));
                }
            }
        }
        Ok(())
    }
}

fn absent(kind: &str, name: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("a stored table has no {kind}column `{name}`"))
}
