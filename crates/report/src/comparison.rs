//! The report of a comparison of fits.

use std::io;

use stickbreak_runner::fit::Comparison;

use crate::digits::to_spread;
use crate::plot::{Colour, Figure, Mark, Panel};
use crate::{Page, Sheet};

/// The report of a comparison of fits.
pub fn comparison_page(comparison: &Comparison) -> io::Result<Page> {
    let Comparison { summary, lpml, .. } = comparison;
    let mut ranking = Sheet::new(
        "LPML, the best first",
        4,
        ["fit", "model", "formula", "quantile", "lpml", "lpml_se", "difference", "difference_se"],
    );
    for row in 0..lpml.rows() {
        let cell = |(index, name): (usize, &String)| {
            Ok(if index < 4 {
                lpml.column(name)?.cell(row).to_string()
            } else {
                format!("{:.1}", lpml.numbers(name)?[row])
            })
        };
        let cells = ranking.headings.iter().enumerate().map(cell).collect::<io::Result<_>>()?;
        ranking.rows.push(cells);
    }
    ranking.note = "Differences are from the best fit, and their standard errors are paired by row.".into();
    let several = |row: &Vec<String>| ranking.rows.iter().filter(|other| other[0] == row[0]).count() > 1;
    let names: Vec<String> = ranking
        .rows
        .iter()
        .map(|row| if several(row) { format!("{} at {}", row[0], row[3]) } else { row[0].clone() })
        .collect();
    let (gaps, errors) = (lpml.numbers("difference")?, lpml.numbers("difference_se")?);
    let verdict = match &names[..] {
        [best, next, ..] => {
            let reading = if -gaps[1] > (2.0 * errors[1]).max(4.0) {
                "a clear difference"
            } else {
                "too small a difference to choose by"
            };
            format!(
                "{best} predicts best. It leads {next} by {:.1} in LPML, with a standard error of {:.1}: {reading}.",
                -gaps[1] + 0.0,
                errors[1]
            )
        }
        _ => "Fewer than two of the fits are Bayesian, so there is no LPML to compare.".to_owned(),
    };
    let mut panel = Panel::new("", "LPML less the best", "").with(Colour::Grey, Mark::Vertical(0.0));
    let whisker = |row: usize| [0.0, -2.0, 2.0].map(|reach| (gaps[row] + reach * errors[row], row as f64));
    panel.add(Colour::Series(0), Mark::Whiskers((0..names.len()).map(whisker).collect()));
    let panels = if names.len() > 1 { vec![panel.with_rows(names)] } else { Vec::new() };
    let mut figures = vec![Figure::new("lpml", "Differences in LPML", "Bars reach two standard errors.", panels)];

    let (fits, variables) = (summary.texts("fit")?, summary.texts("variable")?);
    let mut estimates = Sheet::new(
        "Estimates, with the intervals to quote",
        1,
        ["variable"].into_iter().chain(fits.levels.iter().map(String::as_str)),
    );
    estimates.rows = variables
        .levels
        .iter()
        .map(|name| [vec![name.clone()], vec![String::new(); fits.levels.len()]].concat())
        .collect();
    let mut panels: Vec<Panel> =
        variables.levels.iter().map(|name| Panel::new(name, "estimate", "").with_rows(fits.levels.clone())).collect();
    let (values, spreads) =
        ([summary.numbers("estimate")?, summary.numbers("lower")?, summary.numbers("upper")?], summary.numbers("se")?);
    for (row, (fit, variable)) in fits.codes.iter().flatten().zip(variables.codes.iter().flatten()).enumerate() {
        let [estimate, lower, upper] = values.map(|column| to_spread(column[row], spreads[row]));
        estimates.rows[*variable as usize][*fit as usize + 1] = format!("{estimate} ({lower}, {upper})");
        panels[*variable as usize].add(
            Colour::Series(*fit as usize),
            Mark::Whiskers(vec![values.map(|column| (column[row], f64::from(*fit)))]),
        );
    }
    panels.retain(|panel| panel.title.starts_with("beta["));
    panels.truncate(24);
    figures.push(Figure::new("estimates", "Coefficients", "Each fit's estimate and interval.", panels));
    figures.retain(|figure| !figure.panels.is_empty());
    let sheets = [ranking, estimates].into_iter().filter(|sheet| !sheet.rows.is_empty()).collect();
    Ok(Page {
        title: format!("Comparison of {}", fits.levels.join(", ")),
        warnings: comparison.warnings.clone(),
        verdict: vec![verdict],
        sheets,
        figures,
        tables_first: true,
    })
}
