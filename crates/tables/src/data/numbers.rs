//! Turns columns of text into numbers, in either convention for the decimal mark, without guessing.

use rayon::prelude::*;
use stickbreak_input::BadInput;

use super::Decimal;
use crate::{Column, Table};

pub(super) struct RawColumn {
    name: String,
    text: String,
    ends: Vec<usize>,
}

impl RawColumn {
    pub fn new(name: String) -> Self {
        Self { name, text: String::new(), ends: Vec::new() }
    }

    pub fn push(&mut self, cell: &str) {
        self.text.push_str(cell.trim());
        self.ends.push(self.text.len());
    }

    fn cell(&self, row: usize) -> &str {
        &self.text[row.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[row]]
    }

    fn cells(&self) -> impl Iterator<Item = &str> {
        (0..self.ends.len()).map(|row| self.cell(row))
    }
}

/// How R, pandas, Stata, SAS and Excel write a missing number.
pub(super) fn is_missing(text: &str) -> bool {
    ["", "na", "n/a", "#n/a", "<na>", "nan", "null", "."].iter().any(|mark| text.eq_ignore_ascii_case(mark))
}

pub(super) fn is_number(text: &str) -> bool {
    !is_missing(text) && (parse(text, Decimal::Point).is_some() || parse(text, Decimal::Comma).is_some())
}

pub(super) fn could_be_number(text: &str) -> bool {
    is_missing(text) || is_number(text)
}

fn parse(text: &str, decimal: Decimal) -> Option<f64> {
    let (mark, other) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    if let (Ok(number), false) = (text.parse(), text.contains(other)) {
        return Some(number);
    }
    let (sign, digits) = text.strip_prefix(['-', '\u{2212}']).map_or(("", text), |digits| ("-", digits));
    let (whole, fraction) = digits.split_once(mark).unwrap_or((digits, ""));
    let groups: Vec<&str> = whole.split([other, ' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}']).collect();
    let grouped = (1..=3).contains(&groups[0].len())
        && !groups[0].starts_with('0')
        && groups[1..].iter().all(|group| group.len() == 3);
    let point = if digits.contains(mark) { "." } else { "" };
    (groups.len() == 1 || grouped).then(|| format!("{sign}{}{point}{fraction}", groups.concat()).parse().ok())?
}

/// The first row of each kind that a numeric column has.
#[derive(Default)]
struct Evidence {
    point_only: Option<usize>,
    comma_only: Option<usize>,
    /// Such as 1,234 or 1.234.
    either: Option<usize>,
    /// The cells as read with a decimal point.
    values: Vec<f64>,
}

/// Nothing for a column that is not numeric.
fn examine(column: &RawColumn) -> Option<Evidence> {
    let mut evidence = Evidence::default();
    for (row, cell) in column.cells().enumerate() {
        let with_point = if is_missing(cell) { Some(f64::NAN) } else { parse(cell, Decimal::Point) };
        evidence.values.push(with_point.unwrap_or(f64::NAN));
        if with_point
            .is_some_and(|number| number.is_nan() || evidence.point_only.is_some() || !cell.contains(['.', ',']))
        {
            continue;
        }
        match (with_point, parse(cell, Decimal::Comma)) {
            (None, None) => return None,
            (Some(_), None) => &mut evidence.point_only,
            (None, Some(_)) => &mut evidence.comma_only,
            (Some(_), Some(_)) => &mut evidence.either,
        }
        .get_or_insert(row);
    }
    Some(evidence)
}

pub(super) fn convert(
    columns: &[RawColumn],
    stated: Option<Decimal>,
    semicolons: bool,
    unit: &str,
    places: &[usize],
) -> Result<Table, BadInput> {
    let evidence: Vec<Option<Evidence>> = columns.par_iter().map(examine).collect();
    let any_point = evidence.iter().flatten().any(|found| found.point_only.is_some());
    let any_comma = evidence.iter().flatten().any(|found| found.comma_only.is_some());
    let convert_one = |(column, evidence): (&RawColumn, Option<Evidence>)| {
        let Some(found) = evidence else { return Ok((column.name.clone(), categories(column))) };
        let fault = |row: usize, problem: &str| {
            BadInput::new(format!("{unit} {}, column `{}`: {:?} {problem}", places[row], column.name, column.cell(row)))
        };
        let decimal = match (stated, found.point_only, found.comma_only, found.either) {
            (None, Some(point), Some(comma), _) => {
                let problem = format!("and {:?} use different decimal marks", column.cell(point.min(comma)));
                return Err(fault(point.max(comma), &problem).help("use one decimal mark throughout"));
            }
            (Some(Decimal::Point), _, Some(row), _) | (Some(Decimal::Comma), Some(row), ..) => {
                return Err(fault(row, "does not use the decimal mark that was stated"));
            }
            (Some(stated), ..) => stated,
            (None, None, Some(_), _) => Decimal::Comma,
            (None, Some(_), ..) | (None, None, None, None) => Decimal::Point,
            (None, None, None, Some(row)) => match (column.text.contains(','), semicolons) {
                (false, _) if !any_comma && (any_point || !semicolons) => Decimal::Point,
                (true, false) if any_point && !any_comma => Decimal::Point,
                (true, _) if !any_point && (any_comma || semicolons) => Decimal::Comma,
                _ => {
                    return Err(fault(row, "could hold a decimal mark or a thousands separator")
                        .help("state the decimal mark: --decimal . or --decimal , (`decimal` in a config)"));
                }
            },
        };
        let numbers = match decimal {
            Decimal::Point => found.values,
            Decimal::Comma => column.cells().map(|cell| parse(cell, decimal).unwrap_or(f64::NAN)).collect(),
        };
        Ok((column.name.clone(), Column::Numbers(numbers)))
    };
    let converted: Vec<Result<_, BadInput>> = columns.par_iter().zip(evidence).map(convert_one).collect();
    Ok(Table { columns: converted.into_iter().collect::<Result<_, _>>()? })
}

fn categories(column: &RawColumn) -> Column {
    let is = |cell: &str, word: &str| cell.eq_ignore_ascii_case(word);
    let logical = column.cells().all(|cell| is(cell, "true") || is(cell, "false") || is_missing(cell));
    let level = |cell| match cell {
        "" | "NA" | "#N/A" | "<NA>" | "NaN" | "." => None,
        _ if logical => (!is_missing(cell)).then_some(if is(cell, "true") { "TRUE" } else { "FALSE" }),
        _ => Some(cell),
    };
    Column::Texts(column.cells().map(level).collect())
}
