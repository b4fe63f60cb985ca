//! Fitted quantiles over the data, and survival curves over Kaplan and Meier's.

use stickbreak_numerics::seeds::scatter;
use stickbreak_numerics::statistics::{evenly, kaplan_meier, range};
use stickbreak_runner::fit::{Axis, Prediction, StoredFit, Target, covariate_grid};
use stickbreak_runner::{Error, Unwatched};
use stickbreak_tables::Table;
use stickbreak_tables::data::Data;

use super::{MOST_DOTS, MOST_LEVELS, is_quantile, shown_curves, spread_out};
use crate::plot::{Colour, Figure, Mark, Panel, Point, Span, dodge};

const MOST_COVARIATES: usize = 6;
pub const DRAWS: usize = 400;

/// The rows of one curve in a table of predictions, at these x.
pub fn band(table: &Table, first_row: usize, xs: &[f64]) -> Result<(Vec<Point>, Vec<Span>), Error> {
    let [mean, lower, upper] =
        [table.numbers("mean")?, table.numbers("lower")?, table.numbers("upper")?].map(|column| &column[first_row..]);
    Ok(xs.iter().enumerate().map(|(row, &x)| ((x, mean[row]), (x, lower[row], upper[row]))).unzip())
}

pub fn over_the_data(fit: &StoredFit) -> Result<Figure, Error> {
    let (dataset, covariates) = (&fit.dataset, fit.dataset.encoding.columns());
    let (shown, rows) = (shown_curves(fit), spread_out(dataset.rows.len(), MOST_DOTS));
    let sample = dataset.data.take(&rows);
    let (middle, p) =
        fit.curves().into_iter().min_by(|a, b| (a.1 - 0.5).abs().total_cmp(&(b.1 - 0.5).abs())).unwrap_or(shown[0]);
    let moves_points = covariates.len() > 1 && !fit.is_joint();
    let fitted = |at: &Data| if moves_points { fit.fitted_values(middle, p, at) } else { Ok(vec![0.0; rows.len()]) };
    let as_observed = fitted(&sample)?;
    let mut panels = Vec::new();
    for &name in covariates.iter().take(MOST_COVARIATES) {
        let grid = covariate_grid(fit, &[name], 60, fit.is_joint())?;
        // A curve may be undefined between the data, as 1/x is at zero.
        let predict = |&(level, p): &(_, f64)| {
            fit.predict_level(
                level,
                &grid,
                &Prediction { points: vec![p], draws: Some(DRAWS), ..Prediction::default() },
                &Unwatched,
            )
        };
        let Ok(predicted) = shown.iter().map(predict).collect::<Result<Vec<_>, _>>() else { continue };
        let Ok(held) = fitted(&dataset.with_others_typical(&sample, name)?) else { continue };
        let mut panel = Panel::new("", name, &dataset.response.label);
        let (xs, places): (Vec<f64>, Vec<f64>) = match dataset.axis(name)? {
            Axis::Range(..) => (grid.numbers(name)?.into(), sample.numbers(name)?.into()),
            Axis::Levels(levels) => {
                let (own, column) = (grid.column(name)?, sample.column(name)?);
                panel.x.names = (0..levels.len()).map(|level| own.cell(level).to_string()).collect();
                let place = |row: usize| {
                    (0..levels.len())
                        .position(|level| own.cell(level) == column.cell(row))
                        .map_or(f64::NAN, |level| level as f64)
                };
                (
                    (0..levels.len()).map(|level| level as f64).collect(),
                    (0..rows.len()).map(|row| place(row) + 0.5 * (scatter(row) - 0.5)).collect(),
                )
            }
        };
        let point = |at: usize| {
            (
                places[at],
                dataset.regression.response[rows[at]]
                    + Some(held[at] - as_observed[at]).filter(|shift| shift.is_finite()).unwrap_or(0.0),
            )
        };
        let (censored, exact): (Vec<usize>, Vec<usize>) =
            (0..rows.len()).partition(|&at| dataset.regression.censoring(rows[at]).is_some());
        panel.add(Colour::Grey, Mark::Dots(exact.into_iter().map(point).collect()));
        panel.add(Colour::Grey, Mark::Rings(censored.into_iter().map(point).collect()));
        for (series, table) in predicted.iter().enumerate() {
            let (line, band) = band(table, 0, &xs)?;
            if panel.x.names.is_empty() {
                panel.add(Colour::Series(series), Mark::Band(band));
                panel.add(Colour::Series(series), Mark::Line(line));
                continue;
            }
            let whisker = |at: usize| [line[at].1, band[at].1, band[at].2].map(|y| (dodge(at, series, shown.len()), y));
            panel.add(Colour::Series(series), Mark::Whiskers((0..xs.len()).map(whisker).collect()));
        }
        panels.push(panel);
    }
    let mut caption = "The fit and its pointwise band.".to_owned();
    caption.extend((covariates.len() > 1 && fit.is_joint()).then_some(" The other covariates are integrated out."));
    caption.extend(moves_points.then_some(
        " The other covariates are held at their median or commonest level, and the points are moved to match.",
    ));
    caption.extend((fit.run.rows_censored > 0).then_some(" Rings are censored."));
    caption.extend((dataset.rows.len() > MOST_DOTS).then(|| format!(" {MOST_DOTS} of the rows are drawn.")));
    let name = |(_, p): &(_, f64)| {
        if is_quantile(fit) { format!("quantile {p}") } else { "mean".to_owned() }
    };
    Ok(Figure::new("curves", "The data and the fit", caption, panels).with_legend(shown.iter().map(name)))
}

/// For right-censored data, by the levels of the first categorical covariate.
pub fn survival(fit: &StoredFit) -> Result<Figure, Error> {
    let (dataset, data) = (&fit.dataset, &fit.dataset.regression);
    if data.censored.is_empty()
        || data.censored.iter().any(|row| row.upper.is_finite())
        || fit.levels[0].draws.is_none()
    {
        return Ok(Figure::default());
    }
    let group = dataset.encoding.columns().into_iter().find(|name| dataset.encoding.is_categorical(name));
    let grid = covariate_grid(fit, group.as_slice(), 2, fit.is_joint())?;
    // The curves are drawn in the column's own units, such as days for log(days).
    let column = dataset.response.columns()[0];
    let times = dataset.data.numbers(column)?;
    let xs = evenly(range(times.iter().copied()), 101);
    let prediction = Prediction {
        target: Target::Survival,
        points: dataset.response.at(&xs),
        draws: Some(DRAWS),
        ..Prediction::default()
    };
    let predicted = fit.predict(&grid, &prediction, &Unwatched)?;
    let (mut panel, mut legend) = (Panel::new("", column, "survival"), Vec::new());
    for level in 0..grid.table.rows().clamp(1, MOST_LEVELS) {
        let cells = group
            .map(|name| Ok::<_, Error>((name, grid.column(name)?.cell(level), dataset.data.column(name)?)))
            .transpose()?;
        let members = (0..data.rows()).filter(|&row| cells.is_none_or(|(_, value, column)| column.cell(row) == value));
        let steps = kaplan_meier(members.map(|row| (times[row], data.censoring(row).is_none())).collect());
        let mut before = 1.0;
        let corners = spread_out(steps.len(), 400)
            .into_iter()
            .flat_map(|at| [(steps[at].0, std::mem::replace(&mut before, steps[at].1)), steps[at]]);
        let (line, band) = band(&predicted, level * xs.len(), &xs)?;
        panel.add(Colour::Series(level), Mark::Band(band));
        panel.add(Colour::Series(level), Mark::Line(line));
        panel.add(Colour::Series(level), Mark::Thin(corners.collect()));
        legend.extend(cells.map(|(name, value, _)| format!("{name} = {value}")));
    }
    let caption = "The model's survival function with its posterior band, with any other covariates typical or, in a joint model, integrated out. The steps are Kaplan-Meier's estimate, which ignores those covariates.";
    Ok(Figure::new("survival", "Survival", caption, vec![panel]).with_legend(legend))
}
