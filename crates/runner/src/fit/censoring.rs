//! The responses and their bounds, from the columns and limits that state the censoring.

use serde::{Deserialize, Serialize};
use stickbreak_input::BadInput;
use stickbreak_samplers::Censored;
use stickbreak_tables::data::Data;
use stickbreak_tables::formula::Variable;

use super::DataSettings;

/// Where a censored response lies, from its recorded value.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    Right,
    Left,
}

/// The response on the formula's scale, with the bounds of the censored rows.
pub fn responses(
    data: &Data,
    response: &Variable,
    settings: &DataSettings,
) -> Result<(Vec<f64>, Vec<Censored>), BadInput> {
    if settings.censoring_columns().next().is_none() && settings.left_limit.is_none() && settings.right_limit.is_none()
    {
        return Ok((response.numbers(data)?, Vec::new()));
    }
    let [column] = response.columns()[..] else {
        return Err(BadInput::new("a censored response must be made from one column").under("formula"));
    };
    let (lowers, uppers) = bounds(data, column, settings)?;
    let mut known: Vec<f64> = lowers.iter().chain(&uppers).copied().filter(|bound| bound.is_finite()).collect();
    known.sort_unstable_by(f64::total_cmp);
    if response.at(&known).windows(2).any(|pair| pair[0] > pair[1]) {
        return Err(BadInput::new(format!(
            "a censored response must rise with its column, and {} does not",
            response.label
        ))
        .under("formula"));
    }
    let transformed = |bounds: &[f64]| -> Vec<f64> {
        bounds
            .iter()
            .zip(response.at(bounds))
            .map(|(&bound, value)| if bound.is_finite() { value } else { bound })
            .collect()
    };
    let (mut values, mut censored) = (Vec::new(), Vec::new());
    for (row, (lower, upper)) in transformed(&lowers).into_iter().zip(transformed(&uppers)).enumerate() {
        values.push(match (lower.is_finite(), upper.is_finite()) {
            (true, true) => lower.midpoint(upper),
            (true, false) if lower < upper => lower,
            (false, true) if lower < upper => upper,
            _ => {
                return Err(data
                    .fault(row, column, format_args!("{} is not a finite number", response.label))
                    .help("correct or empty the cell"));
            }
        });
        censored.extend((lower < upper).then_some(Censored { row, lower, upper }));
    }
    Ok((values, censored))
}

/// Each row's bounds, in the units of the response's column.
fn bounds(data: &Data, column: &str, settings: &DataSettings) -> Result<(Vec<f64>, Vec<f64>), BadInput> {
    let open = |name: &str, end: f64| -> Result<Vec<f64>, BadInput> {
        Ok(data.numbers(name)?.iter().map(|&bound| if bound.is_nan() { end } else { bound }).collect())
    };
    let mut lowers = open(column, f64::NEG_INFINITY)?;
    let mut uppers = open(settings.upper.as_deref().unwrap_or(column), f64::INFINITY)?;
    if let Some(row) = (0..lowers.len()).find(|&row| lowers[row] > uppers[row]) {
        return Err(data.fault(
            row,
            column,
            format_args!("the lower bound {} is above the upper bound {}", lowers[row], uppers[row]),
        ));
    }
    if let Some(name) = &settings.event {
        let coding = "code it as 1 or true where the response was observed, and 0 or false where it is censored";
        for (row, &event) in data.numbers(name).map_err(|error| error.help(coding))?.iter().enumerate() {
            match (event, settings.censored) {
                (1.0, _) => {}
                (0.0, Some(Side::Left)) => lowers[row] = f64::NEG_INFINITY,
                (0.0, _) => uppers[row] = f64::INFINITY,
                _ => return Err(data.fault(row, name, format_args!("{event} is neither 0 nor 1")).help(coding)),
            }
        }
    }
    for (lower, upper) in lowers.iter_mut().zip(&mut uppers) {
        match (settings.left_limit, settings.right_limit) {
            (Some(limit), _) if *upper <= limit.0 => (*lower, *upper) = (f64::NEG_INFINITY, limit.0),
            (_, Some(limit)) if *lower >= limit.0 => (*lower, *upper) = (limit.0, f64::INFINITY),
            _ => {}
        }
    }
    Ok((lowers, uppers))
}
