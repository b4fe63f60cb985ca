//! Which rows a study should have. It is stored with them, so they can be checked without the config.

use std::collections::HashMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use stickbreak_tables::{Column, Table};

/// A study's cells, methods and replicates.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Layout {
    /// In each cell.
    pub replicates: usize,
    /// The keys that tell cells apart.
    pub grid_keys: Vec<String>,
    /// In the grid's order.
    pub cells: Vec<CellLayout>,
    /// Each method's name, and a hash of everything about it that can change its rows.
    pub methods: Vec<(String, u64)>,
    /// The nominal probabilities of the methods' intervals, each once.
    pub levels: Vec<f64>,
}

/// What identifies one cell, and the variables that it records.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct CellLayout {
    /// A hash of the cell's content.
    pub id: String,
    /// Every key of the cell, whether or not it is in the grid, so that all files have the same columns.
    pub keys: Map<String, Value>,
    /// Names such as `beta[x1]`.
    pub variables: Vec<String>,
    /// How many of the first variables are scored against a truth. The others are only averaged.
    pub scored: usize,
    /// A hash of each replicate's data, where the user supplies them.
    pub data: Vec<u64>,
}

impl CellLayout {
    /// One of its keys, as text.
    pub fn value(&self, key: &str) -> String {
        self.keys
            .get(key)
            .map_or(String::new(), |value| value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    }
}

impl Layout {
    /// A stored row is current only if it has this. It fits a double, for R's sake.
    pub(super) fn fingerprint(&self, cell: usize, method: usize, replicate: usize) -> i64 {
        ((self.methods[method].1 ^ self.cells[cell].data.get(replicate - 1).unwrap_or(&0)) >> 12) as i64
    }

    /// Each cell's place, by its id.
    pub fn cell_places(&self) -> HashMap<&str, usize> {
        self.cells.iter().enumerate().map(|(place, cell)| (cell.id.as_str(), place)).collect()
    }

    /// A method's place, by its name.
    pub fn method_place(&self, name: &str) -> Option<usize> {
        self.methods.iter().position(|(own, _)| own == name)
    }

    /// Such as `n = 100, errors = normal`.
    pub fn label(&self, cell: usize) -> String {
        let values = self.grid_keys.iter().map(|key| (key, self.cells[cell].value(key)));
        let parts: Vec<String> =
            values.filter(|(_, value)| !value.is_empty()).map(|(key, value)| format!("{key} = {value}")).collect();
        if parts.is_empty() { "the only cell".to_owned() } else { parts.join(", ") }
    }

    /// The columns `cell` and its keys, for rows of these cells.
    pub(super) fn key_columns(&self, cells: impl Iterator<Item = usize>) -> Table {
        let mut distinct = Vec::new();
        let mut places = HashMap::new();
        let place = |cell| {
            *places.entry(cell).or_insert_with(|| {
                distinct.push(&self.cells[cell]);
                distinct.len() - 1
            })
        };
        let rows: Vec<usize> = cells.map(place).collect();
        let mut table = Table::default().with_texts("cell", distinct.iter().map(|cell| &cell.id));
        for (key, example) in &self.cells[0].keys {
            let values = distinct.iter().map(|cell| &cell.keys[key]);
            let column = match example {
                Value::String(_) => Column::Texts(values.map(Value::as_str).collect()),
                number if number.is_f64() => Column::Numbers(values.filter_map(Value::as_f64).collect()),
                _ => Column::Integers(values.filter_map(Value::as_i64).collect()),
            };
            table = table.with(key, column);
        }
        table.take(&rows)
    }
}

/// Part `index` of `count`, from 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shard {
    /// From 1 to `count`.
    pub index: usize,
    /// The number of parts.
    pub count: usize,
}

impl Shard {
    /// The only shard of one.
    pub const WHOLE: Self = Self { index: 1, count: 1 };

    /// Every cell's replicates are dealt out in turn, so the shards get equal work whatever the cells cost.
    pub(super) fn owning(cell: &CellLayout, replicate: usize, count: usize) -> Self {
        let first = u64::from_str_radix(&cell.id, 16).unwrap_or(0) % count as u64;
        Self { index: (first as usize + replicate) % count + 1, count }
    }

    /// This shard's replicates of a cell.
    pub(super) fn replicates(self, cell: &CellLayout, replicates: usize) -> impl Iterator<Item = usize> + use<> {
        let first = 1 + (self.index + self.count - Self::owning(cell, 1, self.count).index) % self.count;
        (first..=replicates).step_by(self.count)
    }

    /// The start of its files' names.
    pub(super) fn prefix(self) -> String {
        format!("shard-{}-of-{}-", self.index, self.count)
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.split_once('/').and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
        match parts {
            Some((index, count @ ..=1_000_000)) if (1..=count).contains(&index) => Ok(Self { index, count }),
            _ => Err("write I/N with I from 1 to N, such as 3/10".into()),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}
