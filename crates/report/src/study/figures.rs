//! Dot plots of a study's measures, a line for each cell, in pages that stay legible.

use stickbreak_runner::study::{FUNCTIONS, Layout};

use super::Measured;
use crate::plot::{Colour, Figure, Mark, Panel, dodge};

const CELLS_PER_FIGURE: usize = 25;
/// Keeps the page to a few megabytes.
const MOST_POINTS: usize = 4000;

fn panel(rows: &[&Measured], layout: &Layout, cells: &[usize], measures: &[&str]) -> Panel {
    let mut panel = Panel::new("", measures[0], "").with_rows(cells.iter().map(|&cell| layout.label(cell)).collect());
    for method in 0..layout.methods.len() {
        let of = |measure: &str| -> Vec<(&Measured, f64)> {
            let own = rows.iter().filter(|row| row.method == method && row.measure == measure);
            own.filter_map(|row| {
                Some((*row, dodge(cells.binary_search(&row.cell).ok()?, method, layout.methods.len())))
            })
            .collect()
        };
        let whisker = |(row, place): (&Measured, f64)| {
            [0.0, -2.0, 2.0].map(|reach| (row.value + if reach == 0.0 { 0.0 } else { reach * row.mcse }, place))
        };
        panel.add(Colour::Series(method), Mark::Whiskers(of(measures[0]).into_iter().map(whisker).collect()));
        for raw in &measures[1..] {
            panel.add(
                Colour::Series(method),
                Mark::Rings(of(raw).into_iter().map(|(row, place)| (row.value, place)).collect()),
            );
        }
    }
    panel
}

pub(super) fn figures(rows: &[Measured], layout: &Layout) -> Vec<Figure> {
    let mut variables: Vec<&str> = Vec::new();
    for row in rows.iter().filter(|row| row.measure == "rmse") {
        variables.extend((!variables.contains(&row.variable)).then_some(row.variable));
    }
    // Slopes matter most, so they come first.
    variables.sort_by_key(|name| *name == "beta[Intercept]");
    let methods = || layout.methods.iter().map(|(name, _)| name);
    let pages = |rows: &[&Measured]| {
        let mut cells: Vec<usize> = rows.iter().map(|row| row.cell).collect();
        cells.dedup();
        cells.chunks(CELLS_PER_FIGURE).map(<[usize]>::to_vec).collect::<Vec<_>>()
    };
    let (mut figures, mut points) = (Vec::new(), 0);
    let trouble: Vec<&Measured> =
        rows.iter().filter(|row| ["failed", "unconverged"].contains(&row.measure) && row.value > 0.0).collect();
    for (page, cells) in pages(&trouble).iter().enumerate().take(8) {
        let first: Vec<&Measured> =
            rows.iter().filter(|row| row.variable == layout.cells[row.cell].variables[0]).collect();
        let panels = ["failed", "unconverged"].map(|measure| {
            panel(&first, layout, cells, &[measure])
                .with(Colour::Grey, Mark::Vertical(0.0))
                .with(Colour::Grey, Mark::Vertical(1.0))
        });
        let caption = "The share of fits, in the cells that have any.";
        figures.push(
            Figure::new(format!("failures-{}", page + 1), "Failed and unconverged fits", caption, panels.into())
                .with_legend(methods()),
        );
    }
    let functions: Vec<&Measured> =
        rows.iter().filter(|row| FUNCTIONS.contains(&row.variable) && row.measure == "mean").collect();
    for (page, cells) in pages(&functions).iter().enumerate().take(8) {
        let of = |name: &str| {
            let own: Vec<&Measured> = functions.iter().copied().filter(|row| row.variable == name).collect();
            Panel { title: name.to_owned(), ..panel(&own, layout, cells, &["mean"]) }
        };
        let caption = "The root mean square error of the fitted curve, and the integrated absolute error of the predictive density.";
        figures.push(
            Figure::new(
                format!("functions-{}", page + 1),
                "Whole functions",
                caption,
                FUNCTIONS[..2].iter().map(|name| of(name)).collect(),
            )
            .with_legend(methods()),
        );
    }
    for (index, variable) in variables.iter().enumerate() {
        let own: Vec<&Measured> = rows.iter().filter(|row| row.variable == *variable).collect();
        let pages = pages(&own);
        for (page, cells) in pages.iter().enumerate() {
            if points > MOST_POINTS {
                figures
                    .last_mut()
                    .into_iter()
                    .for_each(|last| last.caption += " Further cells and variables are left to the tables.");
                return figures;
            }
            points += 3 * cells.len() * layout.methods.len();
            let mut coverage = panel(&own, layout, cells, &["coverage", "raw_coverage"]);
            layout.levels.iter().for_each(|&level| coverage.add(Colour::Grey, Mark::Vertical(level)));
            let [bias, rmse] = ["bias", "rmse"]
                .map(|measure| panel(&own, layout, cells, &[measure]).with(Colour::Grey, Mark::Vertical(0.0)));
            let part = if pages.len() > 1 { format!(", part {} of {}", page + 1, pages.len()) } else { String::new() };
            let caption = "Bars reach two Monte Carlo standard errors. Rings are the coverage of a model's raw posterior interval.";
            let name = format!("performance-{}-{}", index + 1, page + 1);
            let mut panels = vec![bias, rmse, coverage];
            panels[1].title = (*variable).to_owned();
            figures.push(Figure::new(name, format!("{variable}{part}"), caption, panels).with_legend(methods()));
        }
    }
    figures
}
