//! The report of a study or a calibration.

mod calibration;
mod figures;
mod tables;

use std::io;

use stickbreak_runner::study::{Layout, StoredStudy};
use stickbreak_tables::Table;

use crate::Page;
pub use tables::{benchmark_sheet, measure_sheet};

/// One row of `performance.parquet`.
struct Measured<'a> {
    cell: usize,
    method: usize,
    variable: &'a str,
    /// False for a variable that has no truth, and is only averaged.
    is_scored: bool,
    measure: &'a str,
    value: f64,
    mcse: f64,
    replicates: i64,
}

/// Each row's cell, as a place in the layout.
fn cell_places(table: &Table, layout: &Layout) -> io::Result<Vec<usize>> {
    let (cells, places) = (table.texts("cell")?, layout.cell_places());
    let place = |row| {
        cells
            .get(row)
            .and_then(|id| places.get(id).copied())
            .ok_or_else(|| io::Error::other("the summary has a cell that the study lacks"))
    };
    (0..table.rows()).map(place).collect()
}

fn measured<'a>(table: &'a Table, layout: &Layout) -> io::Result<Vec<Measured<'a>>> {
    let (methods, variables, measures) = (table.texts("method")?, table.texts("variable")?, table.texts("measure")?);
    let (values, errors, counts) = (table.numbers("value")?, table.numbers("mcse")?, table.integers("replicates")?);
    let row = |(row, cell): (usize, usize)| Measured {
        is_scored: layout.cells[cell].variables[..layout.cells[cell].scored]
            .iter()
            .any(|name| Some(name.as_str()) == variables.get(row)),
        cell,
        method: methods.get(row).and_then(|name| layout.method_place(name)).unwrap_or(0),
        variable: variables.get(row).unwrap_or_default(),
        measure: measures.get(row).unwrap_or_default(),
        value: values[row],
        mcse: errors[row],
        replicates: counts[row],
    };
    Ok(cell_places(table, layout)?.into_iter().enumerate().map(row).collect())
}

pub fn page(study: &StoredStudy) -> io::Result<Page> {
    let (run, layout) = (&study.run, &study.run.layout);
    if let Some(ranks) = &study.calibration {
        return calibration::page(study, ranks);
    }
    let rows = measured(&study.performance, layout)?;
    let sheet = |title: &str, measures: &[&str]| {
        let own = (0..rows.len()).filter(|&row| rows[row].is_scored != (measures == ["mean"]));
        let mut sheet = measure_sheet(&study.performance.take(&own.collect::<Vec<_>>()), layout, measures, false)?;
        sheet.title = title.to_owned();
        Ok::<_, io::Error>(sheet)
    };
    let mut sheets = vec![
        sheet("Estimates", &["bias", "empirical_se", "model_se", "rmse", "unconverged", "failed"])?,
        sheet("Intervals", &["coverage", "raw_coverage", "width", "power", "unbounded"])?,
        sheet("Whole functions and other variables", &["mean"])?,
        benchmark_sheet(&study.benchmark, layout)?,
    ];
    sheets.retain(|sheet| !sheet.rows.is_empty());
    let plural = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let size = [
        plural(layout.cells.len(), "cell"),
        plural(layout.replicates, "replicate"),
        plural(layout.methods.len(), "method"),
    ];
    let partial = if run.complete {
        String::new()
    } else {
        format!(" (PARTIAL: {} of {} fits)", run.fits_done.unwrap_or(0), run.fits_planned)
    };
    Ok(Page {
        title: format!("Study of {}, seed {}{partial}", size.join(" x "), run.seed),
        warnings: run.warnings.clone(),
        verdict: (0..layout.methods.len()).filter_map(|method| finding(&rows, layout, method)).collect(),
        sheets,
        figures: figures::figures(&rows, layout),
        tables_first: false,
    })
}

fn finding(rows: &[Measured], layout: &Layout, method: usize) -> Option<String> {
    let of = |measure: &'static str| rows.iter().filter(move |row| row.method == method && row.measure == measure);
    let range = |measure| {
        let (least, most) = (
            of(measure).min_by(|a, b| a.value.total_cmp(&b.value))?,
            of(measure).map(|row| row.value).reduce(f64::max)?,
        );
        Some((least, format!("{:.3} to {most:.3}", least.value)))
    };
    let mut parts = Vec::new();
    if let Some((least, range)) = range("coverage") {
        parts.push(format!(
            "its intervals cover {range}, least for {} at {}",
            least.variable,
            layout.label(least.cell)
        ));
    }
    let differs = of("coverage").zip(of("raw_coverage")).any(|(quoted, raw)| quoted.value != raw.value);
    parts.extend(
        range("raw_coverage")
            .filter(|_| differs)
            .map(|(_, range)| format!("its raw posterior intervals cover {range}")),
    );
    let worst = of("failed").map(|row| row.value).reduce(f64::max)?;
    parts.push(if worst > 0.0 {
        format!("up to {:.1}% of a cell's fits failed", 100.0 * worst)
    } else {
        "no fit failed".to_owned()
    });
    Some(format!("{}: {}.", layout.methods[method].0, parts.join("; ")))
}
