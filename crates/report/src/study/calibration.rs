//! The report of a calibration.

use std::io;

use stickbreak_runner::study::{RANKS, SIGNIFICANCE, StoredStudy};
use stickbreak_tables::Table;

use super::cell_places;
use crate::digits::significant;
use crate::plot::{Colour, Figure, Mark, Panel};
use crate::{Page, Sheet};

pub(super) fn page(study: &StoredStudy, ranks: &Table) -> io::Result<Page> {
    let layout = &study.run.layout;
    let (cells, column) = (cell_places(ranks, layout)?, |name| ranks.numbers(name));
    let (shares, differences, lowers, uppers) =
        (column("share")?, column("difference")?, column("lower")?, column("upper")?);
    let mut sheet = Sheet::new(
        "Ranks of the true values among the draws",
        3,
        ["quantile", "variable", "ranks", "replicates", "p_value"],
    );
    let (mut panels, mut flagged) = (Vec::new(), Vec::new());
    for first in (0..ranks.rows()).step_by(RANKS - 1) {
        let text = |name| Ok::<_, io::Error>(ranks.column(name)?.cell(first).to_string());
        let (variable, passes, rows) = (text("variable")?, text("verdict")? == "uniform", first..first + RANKS - 1);
        let name = if layout.cells.len() > 1 {
            format!("{variable}, {}", layout.label(cells[first]))
        } else {
            variable.clone()
        };
        sheet.rows.push(vec![
            text("quantile")?,
            variable,
            text("verdict")?,
            text("replicates")?,
            significant(column("p_value")?[first], 2),
        ]);
        panels.push(
            Panel::new(&name, "rank, as a share", "ECDF less uniform")
                .with(
                    Colour::Grey,
                    Mark::Band(rows.clone().map(|row| (shares[row], lowers[row], uppers[row])).collect()),
                )
                .with(
                    Colour::Series(usize::from(!passes)),
                    Mark::Line(rows.map(|row| (shares[row], differences[row])).collect()),
                ),
        );
        flagged.extend((!passes).then_some(name));
    }
    let mut warnings = study.run.warnings.clone();
    let verdict = match (&flagged[..], panels.len()) {
        (_, 0) => "No replicate has been fitted, so there is no verdict.".to_owned(),
        ([], _) => "CALIBRATED: every variable's ranks are consistent with uniform.".to_owned(),
        _ => format!(
            "NOT CALIBRATED: the ranks of {} are not uniform. A sound sampler is flagged {}% of the time; more replicates tell chance from a fault.",
            flagged.join(", "),
            100.0 * SIGNIFICANCE
        ),
    };
    warnings.extend((!flagged.is_empty()).then(|| verdict.clone()));
    panels.truncate(60);
    let caption =
        format!("A sound sampler keeps every curve inside its band {}% of the time.", 100.0 * (1.0 - SIGNIFICANCE));
    Ok(Page {
        title: format!(
            "Calibration of {}, {} replicates, seed {}",
            layout.methods[0].0, layout.replicates, study.run.seed
        ),
        warnings,
        verdict: vec![verdict],
        sheets: vec![sheet],
        figures: (!panels.is_empty())
            .then(|| Figure::new("calibration", "ECDF of the ranks", caption, panels))
            .into_iter()
            .collect(),
        tables_first: true,
    })
}
