//! A fit's estimates in words, tables and a figure.

use std::io;

use stickbreak_runner::fit::StoredFit;

use super::{MOST_PANELS, is_quantile};
use crate::Sheet;
use crate::digits::{significant, to_spread};
use crate::plot::{Colour, Figure, Mark, Panel};

fn percent(fit: &StoredFit) -> String {
    format!("{}%", (1e8 * fit.config.method.level).round() / 1e6)
}

pub fn sheets(fit: &StoredFit) -> io::Result<Vec<Sheet>> {
    let summary = &fit.summary;
    let (variables, kinds) = (summary.texts("variable")?, summary.texts("interval")?);
    let fill = |mut sheet: Sheet, by: &str| {
        for row in 0..summary.rows() {
            let spread = summary.numbers(by)?[row];
            let cell = |name: &String| {
                let value = summary.numbers(name).map(|column| column[row]);
                Ok(match name.as_str() {
                    "variable" => variables.get(row).unwrap_or_default().to_owned(),
                    "interval" => kinds.get(row).unwrap_or_default().to_owned(),
                    "rhat" | "ess_bulk" | "ess_tail" if summary.numbers(name)?[row].is_nan() => {
                        if spread == 0.0 { "constant" } else { "-" }.to_owned()
                    }
                    "rhat" => format!("{:.3}", value?),
                    "ess_bulk" | "ess_tail" => format!("{:.0}", value?),
                    "mcse_mean" => significant(value?, 1),
                    _ => to_spread(value?, spread),
                })
            };
            let cells = sheet.headings.iter().map(cell).collect::<io::Result<_>>()?;
            sheet.rows.push(cells);
        }
        Ok::<_, io::Error>(sheet)
    };
    let title = format!("Estimates to quote, with {} intervals", percent(fit));
    let mut sheets =
        vec![fill(Sheet::new(&title, 1, ["variable", "estimate", "se", "lower", "upper", "interval"]), "se")?];
    if kinds.levels.iter().any(|kind| kind == "adjusted") {
        sheets[0].note = "An adjusted interval does not assume that the model's error law is right.".into();
    }
    if fit.run.draws_per_chain > 0 {
        let headings = [
            "variable",
            "mean",
            "sd",
            "raw_lower",
            "raw_upper",
            "hpd_lower",
            "hpd_upper",
            "mcse_mean",
            "rhat",
            "ess_bulk",
            "ess_tail",
        ];
        sheets.push(fill(Sheet::new("The model's own posterior, not adjusted", 1, headings), "sd")?);
    }
    Ok(sheets)
}

pub fn sentences(fit: &StoredFit) -> io::Result<Vec<String>> {
    const MOST_NAMED: usize = 4;
    let column = |name| fit.summary.numbers(name);
    let (estimates, errors, lowers, uppers) = (column("estimate")?, column("se")?, column("lower")?, column("upper")?);
    let names = &fit.dataset.regression.names;
    let first = usize::from(names.len() > 1 && names[0] == "Intercept");
    let sentence = |index: usize| {
        let level = &fit.levels[index];
        let describe = |place: usize| {
            let row = index * level.variables.len() + place;
            let [estimate, lower, upper] =
                [estimates, lowers, uppers].map(|values| to_spread(values[row], errors[row]));
            format!(
                "{} has {} ({lower} to {upper})",
                names[place],
                if estimate.is_empty() { "no estimate" } else { &estimate }
            )
        };
        let parts: Vec<String> = (first..names.len()).take(MOST_NAMED).map(describe).collect();
        let rest = if names.len() - first > MOST_NAMED { "; the table has the others" } else { "" };
        let target = if is_quantile(fit) { format!("{} quantile", level.quantile) } else { "mean".to_owned() };
        format!(
            "Coefficients for the {target} of {}, with {} intervals: {}{rest}.",
            fit.dataset.response.label,
            percent(fit),
            parts.join("; ")
        )
    };
    Ok(super::spread_out(fit.levels.len(), 3).into_iter().map(sentence).collect())
}

pub fn figure(fit: &StoredFit) -> io::Result<Figure> {
    let mut order: Vec<usize> = (0..fit.levels.len()).collect();
    order.sort_by(|&a, &b| fit.levels[a].quantile.total_cmp(&fit.levels[b].quantile));
    let mut panels = Vec::new();
    for (place, name) in
        fit.dataset.regression.names.iter().enumerate().take(if order.len() > 1 { MOST_PANELS } else { 0 })
    {
        let series = |column: &str| {
            let values = fit.summary.numbers(column)?;
            let point = |&index: &usize| {
                (fit.levels[index].quantile, values[index * fit.levels[index].variables.len() + place])
            };
            Ok::<Vec<_>, io::Error>(order.iter().map(point).collect())
        };
        let band = series("lower")?
            .into_iter()
            .zip(series("upper")?)
            .map(|((level, lower), (_, upper))| (level, lower, upper));
        panels.push(
            Panel::new(name, "quantile level", "coefficient")
                .with(Colour::Series(0), Mark::Band(band.collect()))
                .with(Colour::Series(0), Mark::Line(series("estimate")?))
                .with(Colour::Series(0), Mark::Rings(series("estimate")?)),
        );
    }
    let caption = format!("Each coefficient's estimate, with its {} interval at each fitted level.", percent(fit));
    Ok(Figure::new("coefficients", "Coefficients against the quantile level", caption, panels))
}
