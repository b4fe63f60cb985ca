//! How one variable becomes columns: learnt from the fitted rows, and reused for new ones.

use serde::{Deserialize, Serialize};
use stickbreak_input::{BadInput, suggest};
use stickbreak_numerics::statistics::sorted_quantile;

use super::MOST_COEFFICIENTS;
use super::bases::{Polynomial, Spline};
use super::variable::{Expansion, Variable};
use crate::data::Data;
use crate::{Cell, Column, Texts};

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Coding {
    Numeric,
    /// The first is the reference.
    Levels(Vec<String>),
    Powers(usize),
    Polynomial(Polynomial),
    Spline(Spline),
}

impl Coding {
    pub fn learn(variable: &Variable, data: &Data, order: Option<&Vec<String>>) -> Result<Self, BadInput> {
        let label = &variable.label;
        let text_column = variable.bare_column().filter(|name| matches!(data.column(name), Ok(Column::Texts(_))));
        let with_distinct_values = |needed: usize| {
            let mut sorted = variable.numbers(data)?;
            sorted.retain(|value| !value.is_nan());
            sorted.sort_unstable_by(f64::total_cmp);
            match sorted.chunk_by(|a, b| a == b).count() {
                found if found >= needed => Ok(sorted),
                found => {
                    Err(BadInput::new(format!("`{label}` needs {needed} distinct values, and the data have {found}"))
                        .help("lower its degree or df"))
                }
            }
        };
        match (&variable.expansion, text_column) {
            (Expansion::Natural | Expansion::Factor, _) if order.is_some() => levels(variable, data, order),
            (Expansion::Natural, None) | (Expansion::Smooth, _) => Ok(Self::Numeric),
            (Expansion::Natural, Some(name)) => data.check_categories(name).and_then(|()| levels(variable, data, None)),
            (Expansion::Factor, _) => levels(variable, data, None),
            (&Expansion::Polynomial { degree, raw: true }, _) => Ok(Self::Powers(degree)),
            (&Expansion::Polynomial { degree, raw: false }, _) => {
                Ok(Self::Polynomial(Polynomial::fit(&with_distinct_values(degree + 1)?, degree)))
            }
            (Expansion::Spline { df, knots: given }, _) => {
                let sorted = with_distinct_values(df + 1)?;
                let mut knots: Vec<f64> =
                    (0..=*df).map(|knot| sorted_quantile(&sorted, knot as f64 / *df as f64)).collect();
                if let Some(given) = given {
                    knots[1..*df].copy_from_slice(given);
                    knots[1..*df].sort_by(f64::total_cmp);
                }
                if !knots.is_sorted_by(|a, b| a < b) {
                    return Err(BadInput::new(format!(
                        "the knots of `{label}` are tied, or outside the data: {knots:?}"
                    ))
                    .help("lower df, or give other knots"));
                }
                Ok(Self::Spline(Spline { knots }))
            }
        }
    }

    /// What each column adds to the variable's label. A factor drops its reference level unless `every_level`.
    pub fn suffixes(&self, every_level: bool) -> Vec<String> {
        let width = match self {
            Self::Levels(levels) => return levels[usize::from(!every_level)..].to_vec(),
            Self::Numeric => 1,
            Self::Powers(degree) => *degree,
            Self::Polynomial(polynomial) => polynomial.width(),
            Self::Spline(spline) => spline.width(),
        };
        if width == 1 { vec![String::new()] } else { (1..=width).map(|index| index.to_string()).collect() }
    }

    pub fn columns(&self, variable: &Variable, data: &Data, every_level: bool) -> Result<Vec<Vec<f64>>, BadInput> {
        Ok(match self {
            Self::Numeric => vec![variable.numbers(data)?],
            Self::Powers(degree) => {
                let x = variable.numbers(data)?;
                (1..=*degree as i32).map(|power| x.iter().map(|x| x.powi(power)).collect()).collect()
            }
            Self::Polynomial(polynomial) => polynomial.columns(&variable.numbers(data)?),
            Self::Spline(spline) => spline.columns(&variable.numbers(data)?),
            Self::Levels(levels) => {
                let texts = as_texts(variable, data)?;
                let places = places(levels, &texts, variable, data, "was not in the fitted data")?;
                let indicator = |level| {
                    texts
                        .codes
                        .iter()
                        .map(|code| code.map_or(f64::NAN, |code| f64::from(places[code as usize] == level)))
                        .collect()
                };
                (usize::from(!every_level)..levels.len()).map(indicator).collect()
            }
        })
    }
}

fn as_texts(variable: &Variable, data: &Data) -> Result<Texts, BadInput> {
    if let Some(Column::Texts(texts)) = variable.bare_column().map(|name| data.column(name)).transpose()? {
        return Ok(texts.clone());
    }
    let numbers = variable.numbers(data)?;
    Ok(numbers.into_iter().map(|number| (!number.is_nan()).then(|| Cell::Number(number + 0.0).to_string())).collect())
}

/// Without an order: numbers in numeric order and text in dictionary order, as R's `factor` gives in an English locale.
fn levels(variable: &Variable, data: &Data, order: Option<&Vec<String>>) -> Result<Coding, BadInput> {
    let (label, mut levels) = (&variable.label, as_texts(variable, data)?.levels);
    if levels.len() > MOST_COEFFICIENTS {
        return Err(BadInput::new(format!(
            "`{label}` has {} levels, over the limit of {MOST_COEFFICIENTS}",
            levels.len()
        ))
        .help("drop it from the formula, or merge levels"));
    }
    if levels.len() < 2 {
        return Err(BadInput::new(format!("`{label}` is constant in the rows used")).help("drop it from the formula"));
    }
    if let Some(order) = order {
        let places = places(order, &as_texts(variable, data)?, variable, data, "is not among its `levels`")?;
        return Ok(Coding::Levels(
            (0..order.len()).filter(|place| places.contains(place)).map(|place| order[place].clone()).collect(),
        ));
    }
    levels.sort_by_cached_key(|level| (level.to_lowercase(), std::cmp::Reverse(level.clone())));
    if let Ok(numbers) = levels.iter().map(|level| level.parse()).collect::<Result<Vec<f64>, _>>() {
        let mut paired: Vec<_> = numbers.into_iter().zip(levels).collect();
        paired.sort_by(|a, b| a.0.total_cmp(&b.0));
        levels = paired.into_iter().map(|(_, level)| level).collect();
    }
    Ok(Coding::Levels(levels))
}

/// For each level in the data, its place among the fitted levels.
fn places(
    levels: &[String],
    texts: &Texts,
    variable: &Variable,
    data: &Data,
    absence: &str,
) -> Result<Vec<usize>, BadInput> {
    let place = |(code, text): (usize, &String)| {
        levels.iter().position(|level| level == text).ok_or_else(|| {
            let row = texts.first_row(code);
            data.fault(row, variable.columns()[0], format_args!("the level {text:?} {absence}"))
                .help(suggest(text, levels))
        })
    };
    texts.levels.iter().enumerate().map(place).collect()
}
