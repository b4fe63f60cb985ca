//! An automatic grid over one or two covariates, with the others at typical values.

use stickbreak_input::{BadInput, suggest};
use stickbreak_numerics::statistics::{evenly, order_statistic, range};
use stickbreak_tables::data::Data;
use stickbreak_tables::{Column, Table};

use super::{Dataset, StoredFit};

pub(super) const MOST_ROWS: usize = 20_000_000;

/// The values that one covariate takes on a grid.
pub enum Axis {
    /// The rows of the fitted data where each level first appears.
    Levels(Vec<usize>),
    /// Evenly spaced from the first to the second.
    Range(f64, f64),
}

impl Dataset {
    /// The values that a grid over this covariate spans.
    pub fn axis(&self, name: &str) -> Result<Axis, BadInput> {
        let covariates = self.encoding.columns();
        if !covariates.contains(&name) {
            return Err(BadInput::new(format!("the fit has no covariate `{name}`")).help(suggest(name, &covariates)));
        }
        if self.encoding.is_categorical(name) {
            return Ok(Axis::Levels(self.level_counts(name)?.into_iter().map(|(row, _)| row).collect()));
        }
        let (low, high) = range(self.known_values(name)?);
        Ok(Axis::Range(low, high))
    }

    /// A numeric column without its missing values.
    pub fn known_values(&self, name: &str) -> Result<Vec<f64>, BadInput> {
        Ok(self.data.numbers(name)?.iter().copied().filter(|value| !value.is_nan()).collect())
    }

    /// Each level's first row and its count.
    fn level_counts(&self, name: &str) -> Result<Vec<(usize, usize)>, BadInput> {
        let keys: Vec<u64> = match self.data.column(name)? {
            Column::Texts(texts) => texts.codes.iter().map(|code| code.map_or(u64::MAX, u64::from)).collect(),
            _ => self.data.numbers(name)?.iter().map(|number| number.to_bits()).collect(),
        };
        let mut counts = std::collections::BTreeMap::new();
        let is_missing = self.data.is_missing(name)?;
        keys.into_iter()
            .enumerate()
            .filter(|(row, _)| !is_missing(*row))
            .for_each(|(row, key)| counts.entry(key).or_insert((row, 0)).1 += 1);
        Ok(counts.into_values().collect())
    }

    /// These rows with every covariate but one at its typical value.
    pub fn with_others_typical(&self, rows: &Data, kept: &str) -> Result<Data, BadInput> {
        let mut table = Table::default();
        for name in self.encoding.columns() {
            table = table.with(
                name,
                if name == kept { rows.column(name)?.clone() } else { self.typical(name, rows.table.rows())? },
            );
        }
        Ok(Data::from_table("the grid", table))
    }

    /// The median, or the commonest level, `rows` times.
    fn typical(&self, name: &str, rows: usize) -> Result<Column, BadInput> {
        if self.encoding.is_categorical(name) {
            let commonest =
                self.level_counts(name)?.into_iter().rev().max_by_key(|&(_, count)| count).map_or(0, |(row, _)| row);
            return Ok(self.data.column(name)?.take(&vec![commonest; rows]));
        }
        Ok(Column::Numbers(vec![order_statistic(self.known_values(name)?, 0.5); rows]))
    }
}

/// The first of `over` changes fastest. The other covariates are typical, or else missing.
pub fn covariate_grid(fit: &StoredFit, over: &[&str], points: usize, others_missing: bool) -> Result<Data, BadInput> {
    let dataset = &fit.dataset;
    if over.len() > 2 || (over.len() == 2 && over[0] == over[1]) {
        return Err(BadInput::new("a grid is over one covariate, or two different ones")
            .help("for more, list the rows in a file and pass --at"));
    }
    if !(2..=2000).contains(&points) {
        return Err(BadInput::new(format!("{points} grid points are not from 2 to 2000")));
    }
    let mut axes = Vec::new();
    for name in over {
        axes.push(match dataset.axis(name)? {
            Axis::Levels(rows) => dataset.data.column(name)?.take(&rows),
            Axis::Range(low, high) => Column::Numbers(evenly((low, high), points)),
        });
    }
    let rows: usize = axes.iter().map(Column::rows).product();
    let mut table = Table::default();
    for name in dataset.encoding.columns() {
        let column = match over.iter().position(|own| *own == name) {
            None if others_missing => Column::Numbers(vec![f64::NAN; rows]),
            None => dataset.typical(name, rows)?,
            Some(place) => {
                let stride: usize = axes[..place].iter().map(Column::rows).product();
                axes[place].take(&(0..rows).map(|row| row / stride % axes[place].rows()).collect::<Vec<_>>())
            }
        };
        table = table.with(name, column);
    }
    Ok(Data::from_table("the grid", table))
}
