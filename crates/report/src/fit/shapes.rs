//! Figures for models whose fit is more than a line: components, surfaces, and densities that change with x.

use stickbreak_numerics::statistics::{order_statistic, range};
use stickbreak_runner::fit::{Axis, Prediction, StoredFit, Target, covariate_grid};
use stickbreak_runner::{Error, Unwatched};
use stickbreak_samplers::Covariates;

use super::curves::{DRAWS, band};
use super::{MOST_PANELS, spread_out};
use crate::digits::significant;
use crate::plot::{Colour, Figure, Mark, Panel};

const TILES: usize = 24;

fn numeric_covariates(fit: &StoredFit) -> Vec<&str> {
    let is_numeric = |name: &&str| matches!(fit.dataset.axis(name), Ok(Axis::Range(..)));
    fit.dataset.encoding.columns().into_iter().filter(is_numeric).collect()
}

pub fn components(fit: &StoredFit) -> Result<Figure, Error> {
    let (mut panels, shown) = (Vec::new(), super::shown_curves(fit));
    let count = if fit.config.method.model.covariates == Covariates::Smooth { MOST_PANELS } else { 0 };
    for name in numeric_covariates(fit).into_iter().take(count) {
        let grid = covariate_grid(fit, &[name], 60, true)?;
        let mut panel = Panel::new("", name, "component").with(Colour::Grey, Mark::Horizontal(0.0));
        for (series, (level, _)) in shown.iter().enumerate() {
            let prediction = Prediction { target: Target::Component, draws: Some(DRAWS), ..Prediction::default() };
            let Ok(table) = fit.predict_level(level, &grid, &prediction, &Unwatched) else { continue };
            let (line, band) = band(&table, 0, &grid.numbers(name)?)?;
            panel = panel.with(Colour::Series(series), Mark::Band(band)).with(Colour::Series(series), Mark::Line(line));
        }
        panels.push(panel);
    }
    let caption = "Each covariate's part of the fit, less its mean over the data, with a pointwise band.";
    Ok(Figure::new("components", "Components", caption, panels)
        .with_legend(shown.iter().map(|(_, p)| format!("quantile {p}"))))
}

pub fn surfaces(fit: &StoredFit) -> Result<Figure, Error> {
    let ([across, up, ..], true) = (&numeric_covariates(fit)[..], fit.is_joint()) else { return Ok(Figure::default()) };
    let (grid, curves, mut panels) = (covariate_grid(fit, &[across, up], TILES, true)?, fit.curves(), Vec::new());
    let (xs, ys, sample) =
        (grid.numbers(across)?, grid.numbers(up)?, fit.dataset.data.take(&spread_out(fit.dataset.rows.len(), 300)));
    let dots: Vec<_> = sample.numbers(across)?.iter().copied().zip(sample.numbers(up)?.iter().copied()).collect();
    for (level, p) in spread_out(curves.len(), 3).into_iter().map(|place| curves[place]) {
        let prediction =
            Prediction { points: vec![p], mass: Some(0.5), draws: Some(DRAWS / 2), ..Prediction::default() };
        let table = fit.predict_level(level, &grid, &prediction, &Unwatched)?;
        let ranges = table.numbers("upper")?.iter().zip(table.numbers("lower")?).map(|(upper, lower)| upper - lower);
        for (title, values) in [
            (format!("quantile {p}"), table.numbers("mean")?.to_vec()),
            ("its interquartile range".to_owned(), ranges.collect()),
        ] {
            let (low, high) = range(values.iter().copied());
            let half = (0.5 * (xs[1] - xs[0]), 0.5 * (ys[TILES] - ys[0]));
            let tile = |at: usize| {
                (
                    [(xs[at] - half.0, ys[at] - half.1), (xs[at] + half.0, ys[at] + half.1)],
                    (values[at] - low) / (high - low),
                )
            };
            let title = format!("{title}: {} (pale) to {} (dark)", significant(low, 3), significant(high, 3));
            let tiles = Mark::Tiles((0..values.len()).map(tile).collect());
            panels.push(
                Panel::new(title, across, up)
                    .with(Colour::Series(panels.len() % 2), tiles)
                    .with(Colour::Black, Mark::Dots(dots.clone())),
            );
        }
    }
    let caption = "The posterior mean of the quantile over two covariates, with any others integrated out, and the interquartile range of its posterior. Dots are the data.";
    Ok(Figure { columns: 2, ..Figure::new("surfaces", "Surfaces", caption, panels) })
}

/// Along the dose, or else the first numeric covariate.
pub fn densities(fit: &StoredFit) -> Result<Figure, Error> {
    let (model, dataset) = (fit.config.method.model, &fit.dataset);
    if !model.shares_posterior() && model.covariates != Covariates::Varying {
        return Ok(Figure::default());
    }
    let along = dataset.encoding.varying.as_deref().or(numeric_covariates(fit).first().copied()).or(dataset
        .encoding
        .columns()
        .first()
        .copied());
    let (mut grid, mut titles) = (covariate_grid(fit, along.as_slice(), 2, fit.is_joint())?, vec![String::new()]);
    if let Some(name) = along {
        if let Axis::Range(..) = dataset.axis(name)? {
            let known = dataset.known_values(name)?;
            let mut values = [0.1, 0.37, 0.63, 0.9].map(|share| order_statistic(known.clone(), share)).to_vec();
            values.dedup();
            grid = grid.take(&vec![0; values.len()]);
            grid.table.columns.retain(|(own, _)| own != name);
            grid.table = grid.table.with_numbers(name, values);
        }
        let column = grid.column(name)?;
        let label = |row| {
            column.cell(row).to_string().parse().map_or(column.cell(row).to_string(), |value| significant(value, 3))
        };
        titles = (0..column.rows().min(MOST_PANELS)).map(|row| format!("{name} = {}", label(row))).collect();
    }
    let ys = fit.response_grid(150);
    let prediction =
        Prediction { target: Target::Density, points: ys.clone(), draws: Some(DRAWS), ..Prediction::default() };
    let (table, mut panels) = (fit.predict_level(&fit.levels[0], &grid, &prediction, &Unwatched)?, Vec::new());
    for (row, title) in titles.into_iter().enumerate() {
        let (line, band) = band(&table, row * ys.len(), &ys)?;
        panels.push(
            Panel::new(title, &dataset.response.label, "density")
                .with(Colour::Series(0), Mark::Band(band))
                .with(Colour::Series(0), Mark::Line(line)),
        );
    }
    let others = if fit.is_joint() { "integrated out" } else { "at their median or commonest level" };
    let caption = format!("The posterior mean and its pointwise band, with any other covariates {others}.");
    Ok(Figure::new("densities", "Densities of the response", caption, panels))
}
