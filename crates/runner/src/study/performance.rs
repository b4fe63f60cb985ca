//! Performance measures with Monte Carlo standard errors (Morris, White and Crowther, 2019), in one pass.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use stickbreak_numerics::running::Mean;
use stickbreak_tables::Table;

use super::inventory::for_each_current;
use super::job::Status;
use super::{Inventory, Layout};

pub(super) const COLUMNS: [&str; 8] =
    ["truth", "estimate", "se", "lower", "upper", "raw_mean", "raw_lower", "raw_upper"];

/// What one row adds to each average. NaN adds nothing.
#[derive(Clone, Copy, Default)]
pub(super) struct Parts<T> {
    pub estimate: T,
    pub error: T,
    pub squared_error: T,
    pub variance: T,
    pub covers: T,
    pub width: T,
    pub rejects: T,
    unbounded: T,
    raw_error: T,
    raw_covers: T,
    raw_width: T,
    unconverged: T,
    pub failed: T,
}

macro_rules! each_part {
    ($sums:expr, $parts:expr, $($field:ident),*) => { $($sums.$field.add($parts.$field);)* };
}

impl Parts<f64> {
    pub fn of([truth, estimate, se, lower, upper, raw_mean, raw_lower, raw_upper]: [f64; 8], status: Status) -> Self {
        let holds = |lower: f64, value: f64, upper: f64| match lower.is_nan() || value.is_nan() || upper.is_nan() {
            true => f64::NAN,
            false => f64::from(lower <= value && value <= upper),
        };
        Self {
            estimate,
            error: estimate - truth,
            squared_error: (estimate - truth).powi(2),
            variance: se * se,
            covers: holds(lower, truth, upper),
            width: upper - lower,
            rejects: 1.0 - holds(lower, 0.0, upper),
            unbounded: 1.0 - holds(0.0, upper - lower, f64::MAX),
            raw_error: raw_mean - truth,
            raw_covers: holds(raw_lower, truth, raw_upper),
            raw_width: raw_upper - raw_lower,
            unconverged: f64::from(status == Status::Unconverged),
            failed: f64::from(status == Status::Failed),
        }
    }
}

pub(super) struct Measure {
    pub name: &'static str,
    pub value: f64,
    pub mcse: f64,
    pub count: usize,
}

impl Measure {
    pub fn mean(name: &'static str, mean: &Mean) -> Self {
        Self { name, value: mean.value(), mcse: mean.error(), count: mean.count }
    }

    fn root(name: &'static str, mean: &Mean) -> Self {
        let value = mean.value().sqrt();
        Self { name, value, mcse: mean.error() / (2.0 * value), count: mean.count }
    }

    fn share(name: &'static str, mean: &Mean) -> Self {
        let value = mean.value();
        Self { name, value, mcse: (value * (1.0 - value) / mean.count as f64).sqrt(), count: mean.count }
    }
}

impl Parts<Mean> {
    pub fn add(&mut self, parts: Parts<f64>) {
        each_part!(self, parts, estimate, error, squared_error, variance, covers, width, rejects, unbounded);
        each_part!(self, parts, raw_error, raw_covers, raw_width, unconverged, failed);
    }

    fn measures(&self) -> [Measure; 15] {
        // The truth is the same in every replicate, except in a calibration.
        let spread = if self.error.count > 0 { &self.error } else { &self.estimate };
        let (sd, count) = (spread.sd(), spread.count);
        [
            Measure::mean("mean", &self.estimate),
            Measure::mean("bias", &self.error),
            Measure { name: "empirical_se", value: sd, mcse: sd / (2.0 * (count as f64 - 1.0)).sqrt(), count },
            Measure::root("model_se", &self.variance),
            Measure::mean("mse", &self.squared_error),
            Measure::root("rmse", &self.squared_error),
            Measure::share("coverage", &self.covers),
            Measure::mean("width", &self.width),
            Measure::share("power", &self.rejects),
            Measure::share("unbounded", &self.unbounded),
            Measure::mean("raw_bias", &self.raw_error),
            Measure::share("raw_coverage", &self.raw_covers),
            Measure::mean("raw_width", &self.raw_width),
            Measure::share("unconverged", &self.unconverged),
            Measure::share("failed", &self.failed),
        ]
    }
}

/// The name of every performance measure.
pub fn measure_names() -> [&'static str; 15] {
    Parts::<Mean>::default().measures().map(|measure| measure.name)
}

/// Keyed by cell, method and variable.
pub(super) type Groups<T> = BTreeMap<(usize, usize, usize), T>;

pub(super) fn values_at(table: &Table) -> io::Result<impl Fn(usize) -> [f64; 8]> {
    let columns = COLUMNS.iter().map(|name| table.numbers(name)).collect::<io::Result<Vec<_>>>()?;
    Ok(move |row: usize| std::array::from_fn(|index| columns[index][row]))
}

pub(super) fn measure(out: &Path, layout: &Layout) -> io::Result<(Table, Inventory)> {
    let mut groups: Groups<Parts<Mean>> = Groups::new();
    let inventory = for_each_current(out, layout, &COLUMNS, |table, places| {
        let values = values_at(table)?;
        for place in places {
            groups
                .entry((place.cell, place.method, place.variable))
                .or_default()
                .add(Parts::of(values(place.row), place.status));
        }
        Ok(())
    })?;
    Ok((of_groups(layout, &groups), inventory))
}

pub(super) fn of_groups(layout: &Layout, groups: &Groups<Parts<Mean>>) -> Table {
    let rows = groups.iter().flat_map(|(&group, sums)| sums.measures().map(|measure| (group, measure)));
    tabulate(layout, rows)
}

/// Leaves out the measures that no row gave.
pub(super) fn tabulate(layout: &Layout, rows: impl Iterator<Item = ((usize, usize, usize), Measure)>) -> Table {
    let rows: Vec<_> = rows.filter(|(_, measure)| measure.count > 0).collect();
    layout
        .key_columns(rows.iter().map(|((cell, ..), _)| *cell))
        .with_texts("method", rows.iter().map(|((_, method, _), _)| &layout.methods[*method].0))
        .with_texts("variable", rows.iter().map(|((cell, _, variable), _)| &layout.cells[*cell].variables[*variable]))
        .with_texts("measure", rows.iter().map(|(_, measure)| measure.name))
        .with_numbers("value", rows.iter().map(|(_, measure)| measure.value))
        .with_numbers("mcse", rows.iter().map(|(_, measure)| measure.mcse))
        .with_counts("replicates", rows.iter().map(|(_, measure)| measure.count))
        .with_counts("replicates_planned", rows.iter().map(|_| layout.replicates))
}
