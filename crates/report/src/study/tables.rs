//! A study's measures and timings as tables.

use std::io;

use stickbreak_runner::study::Layout;
use stickbreak_tables::Table;

use super::{Measured, cell_places, measured};
use crate::Sheet;
use crate::digits::{significant, with_error};

fn keyed(title: &str, layout: &Layout, labels: &[&str], numbers: Vec<String>) -> Sheet {
    let headings =
        layout.grid_keys.iter().cloned().chain(labels.iter().map(|label| (*label).to_owned())).chain(numbers);
    Sheet::new(title, layout.grid_keys.len() + labels.len(), headings)
}

fn labels(layout: &Layout, cell: usize, method: &str) -> Vec<String> {
    layout.grid_keys.iter().map(|key| layout.cells[cell].value(key)).chain([method.to_owned()]).collect()
}

/// A row for each cell, method and variable. With `apart`, standard errors and counts get columns of their own.
pub fn measure_sheet(performance: &Table, layout: &Layout, measures: &[&str], apart: bool) -> io::Result<Sheet> {
    let suffixes: &[&str] = if apart { &["", "_mcse", "_replicates"] } else { &[""] };
    let headings = measures.iter().flat_map(|name| suffixes.iter().map(move |suffix| format!("{name}{suffix}")));
    let mut sheet =
        keyed("", layout, &["method", "variable"], ["fits".to_owned()].into_iter().chain(headings).collect());
    let (rows, mut done, mut short) = (measured(performance, layout)?, 0, false);
    let is_count = |name: &str| ["failed", "unconverged", "unbounded"].contains(&name);
    let always_zero: Vec<bool> =
        measures.iter().map(|name| rows.iter().all(|row| row.measure != *name || row.value == 0.0)).collect();
    let any_failed = rows.iter().any(|row| row.measure == "failed" && row.value != 0.0);
    for group in rows.chunk_by(|a, b| (a.cell, a.method, a.variable) == (b.cell, b.method, b.variable)) {
        let fits = group.iter().map(|row| row.replicates).max().unwrap_or(0);
        let mut cells = labels(layout, group[0].cell, &layout.methods[group[0].method].0);
        cells.extend([group[0].variable.to_owned(), fits.to_string()]);
        for (name, &always_zero) in measures.iter().zip(&always_zero) {
            let found = group.iter().find(|row| row.measure == *name && !(always_zero && *name == "unbounded"));
            let (value, error) = found.map_or_else(Default::default, |row| with_error(row.value, row.mcse));
            let count = found.map_or(String::new(), |row| row.replicates.to_string());
            if apart {
                cells.extend([value, error, count]);
                continue;
            }
            let fewer = found.is_some_and(|row: &Measured| row.replicates < fits);
            short |= fewer;
            let error = if error.is_empty() || (is_count(name) && value == "0") {
                String::new()
            } else {
                format!(" ({error})")
            };
            cells.push(value + &error + &if fewer { format!(" [{count}]") } else { String::new() });
        }
        done += usize::from(fits < layout.replicates as i64);
        // A measure of a whole function has a mean and little else, and not every method has one.
        if group[0].is_scored || (measures.contains(&"mean") && group[0].measure == "mean") {
            sheet.rows.push(cells);
        }
    }
    if any_failed && !measures.contains(&"failed") {
        return measure_sheet(performance, layout, &[measures, &["failed"]].concat(), apart);
    }
    sheet.note = "Monte Carlo standard errors are in parentheses.".into();
    sheet.note.extend(short.then_some(" A number in brackets is the count of fits behind a measure that lacks some."));
    sheet.note.extend((done > 0).then(|| format!(" PARTIAL: {} replicates were planned.", layout.replicates)));
    Ok(sheet.without_empty_columns())
}

/// Each method's time and effective draws, by cell.
pub fn benchmark_sheet(benchmark: &Table, layout: &Layout) -> io::Result<Sheet> {
    let mut sheet =
        keyed("Time", layout, &["method"], ["fits", "ms_per_fit", "ess_per_second"].map(String::from).into());
    let (methods, counts) = (benchmark.texts("method")?, benchmark.integers("replicates")?);
    let (seconds, rates) = (benchmark.numbers("seconds")?, benchmark.numbers("ess_per_second")?);
    for (row, cell) in cell_places(benchmark, layout)?.into_iter().enumerate() {
        let numbers = vec![counts[row].to_string(), significant(1e3 * seconds[row], 3), significant(rates[row], 3)];
        sheet.rows.push([labels(layout, cell, methods.get(row).unwrap_or_default()), numbers].concat());
    }
    sheet.note = "CPU time of the fits that did not fail. The rate is the least bulk ESS over the time of set-up, warm-up and sampling.".into();
    Ok(sheet.without_empty_columns())
}
