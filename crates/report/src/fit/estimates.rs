//! A fit's estimates in words, tables and a figure.

use std::io;

use stickbreak_runner::fit::StoredFit;
use stickbreak_samplers::{Covariates, Estimand};

use super::MOST_PANELS;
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
        for row in (0..summary.rows()).filter(|&row| by == "se" || kinds.get(row) != Some("monte carlo")) {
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

/// The summary's rows of coefficients, by quantile level.
fn coefficient_rows(fit: &StoredFit) -> io::Result<Vec<Vec<usize>>> {
    let variables = fit.summary.texts("variable")?;
    let rows: Vec<usize> = (0..fit.summary.rows())
        .filter(|&row| variables.get(row).is_some_and(|name| name.starts_with("beta[")))
        .collect();
    Ok(rows.chunks(fit.dataset.regression.width()).map(<[usize]>::to_vec).collect())
}

pub fn sentences(fit: &StoredFit) -> io::Result<Vec<String>> {
    const MOST_NAMED: usize = 4;
    let column = |name| fit.summary.numbers(name);
    let (estimates, errors, lowers, uppers) = (column("estimate")?, column("se")?, column("lower")?, column("upper")?);
    let (names, model, levels) = (&fit.dataset.regression.names, fit.config.method.model, column("quantile")?);
    let first = usize::from(names.len() > 1 && names[0] == "Intercept");
    let sentence = |rows: &Vec<usize>| {
        let describe = |place: usize| {
            let [estimate, lower, upper] =
                [estimates, lowers, uppers].map(|values| to_spread(values[rows[place]], errors[rows[place]]));
            format!(
                "{} has {} ({lower} to {upper})",
                names[place],
                if estimate.is_empty() { "no estimate" } else { &estimate }
            )
        };
        let parts: Vec<String> = (first..names.len()).take(MOST_NAMED).map(describe).collect();
        let rest = if names.len() - first > MOST_NAMED { "; the table has the others" } else { "" };
        let (target, note) = match model.estimand {
            Estimand::Mean => ("mean".to_owned(), ""),
            Estimand::Shift => (
                "location".to_owned(),
                " The slopes move every quantile alike; the intercept is neither a quantile nor a mean.",
            ),
            Estimand::Law => (
                "location".to_owned(),
                " The errors change with the covariates too, so these are no quantile's coefficients: use `predict`.",
            ),
            _ if model.covariates == Covariates::Smooth => (
                format!("{} quantile", levels[rows[0]]),
                " A smooth term's is only the slope of its straight-line part.",
            ),
            _ => (format!("{} quantile", levels[rows[0]]), ""),
        };
        format!(
            "Coefficients for the {target} of {}, with {} intervals: {}{rest}.{note}",
            fit.dataset.response.label,
            percent(fit),
            parts.join("; ")
        )
    };
    let groups = coefficient_rows(fit)?;
    Ok(super::spread_out(groups.len(), 3)
        .into_iter()
        .map(|place| sentence(&groups[place]))
        .chain(symmetry(fit)?)
        .collect())
}

fn symmetry(fit: &StoredFit) -> io::Result<Option<String>> {
    let (summary, variables) = (&fit.summary, fit.summary.texts("variable")?);
    let place = |name| variables.levels.iter().position(|own| own == name);
    let Some((factor, chance)) = place("bayes_factor").zip(place("symmetric_probability")) else { return Ok(None) };
    let (estimate, lower, upper) =
        (summary.numbers("estimate")?[factor], summary.numbers("lower")?[factor], summary.numbers("upper")?[factor]);
    let error = |value: f64, row: usize, name| {
        Ok::<_, io::Error>(format!(
            "{} (Monte Carlo error {})",
            significant(value, 2),
            significant(summary.numbers(name)?[row], 1)
        ))
    };
    Ok(Some(match (lower > 0.0, upper.is_finite()) {
        (true, true) => format!(
            "The errors are symmetric with probability {}. The Bayes factor for symmetry is {}.",
            error(summary.numbers("mean")?[chance], chance, "mcse_mean")?,
            error(estimate, factor, "se")?
        ),
        (false, true) => {
            format!("The draws only bound the Bayes factor for symmetry: it is below {}.", significant(upper, 2))
        }
        (true, false) => {
            format!("The draws only bound the Bayes factor for symmetry: it is above {}.", significant(lower, 2))
        }
        (false, false) => "There are too few draws to tell the Bayes factor for symmetry.".to_owned(),
    }))
}

pub fn figure(fit: &StoredFit) -> io::Result<Figure> {
    let (mut groups, levels, mut panels) = (coefficient_rows(fit)?, fit.summary.numbers("quantile")?, Vec::new());
    groups.sort_by(|a, b| levels[a[0]].total_cmp(&levels[b[0]]));
    for (place, name) in
        fit.dataset.regression.names.iter().enumerate().take(if groups.len() > 1 { MOST_PANELS } else { 0 })
    {
        let series = |column: &str| {
            let values = fit.summary.numbers(column)?;
            Ok::<Vec<_>, io::Error>(groups.iter().map(|rows| (levels[rows[place]], values[rows[place]])).collect())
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
