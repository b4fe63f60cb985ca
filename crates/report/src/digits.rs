//! Numbers with as many digits as their uncertainty supports.

/// The place of the last digit to show, as a power of ten, for an error shown to `digits` digits.
fn last_place(error: f64, digits: i32) -> Option<i32> {
    (error.is_finite() && error > 0.0).then(|| error.log10().floor() as i32 + 1 - digits)
}

fn at_place(value: f64, place: Option<i32>) -> String {
    if !value.is_finite() {
        return if value.is_nan() {
            ""
        } else if value > 0.0 {
            "Inf"
        } else {
            "-Inf"
        }
        .to_owned();
    }
    let Some(place) =
        place.or(last_place(value.abs(), if value.fract() == 0.0 { 1 } else { 4 }).map(|place| place.min(0)))
    else {
        return "0".to_owned();
    };
    let rounded = (value / 10f64.powi(place)).round() * 10f64.powi(place) + 0.0;
    match last_place(rounded.abs(), 1) {
        _ if (-7..=5).contains(&place) => format!("{rounded:.*}", (-place).max(0) as usize),
        Some(first) => format!("{rounded:.*e}", (first - place).clamp(0, 15) as usize),
        None => "0".to_owned(),
    }
}

/// `value`, down to the second digit of `spread`.
pub fn to_spread(value: f64, spread: f64) -> String {
    at_place(value, last_place(spread, 2))
}

/// A value and its standard error. The error keeps a second digit only when its first is 1 or 2.
pub fn with_error(value: f64, error: f64) -> (String, String) {
    let place = last_place(error, 1).map(|place| place - i32::from(error < 2.95 * 10f64.powi(place)));
    (at_place(value, place), at_place(error, place))
}

pub fn significant(value: f64, digits: i32) -> String {
    at_place(value, last_place(value.abs(), digits))
}

/// A time in the unit that suits it.
pub fn duration(seconds: f64) -> String {
    let units = [(86_400.0, "days"), (3600.0, "hours"), (60.0, "minutes"), (0.5, "s"), (0.5e-3, "ms")];
    let (size, unit) = units.into_iter().find(|(size, _)| seconds >= 2.0 * size).unwrap_or((0.5e-6, "µs"));
    format!("{} {unit}", significant(seconds / if size < 1.0 { 2.0 * size } else { size }, 2))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_rounded_to_its_error() {
        for (value, error, expected) in [
            (0.94812, 0.00702, ("0.948", "0.007")),
            (0.012345, 0.00142, ("0.0123", "0.0014")),
            (-0.0004, 0.004, ("0.000", "0.004")),
            (12345.6, 420.0, ("12300", "400")),
            (3.21e-9, 4e-11, ("3.21e-9", "4e-11")),
            (1.0, 0.0, ("1", "0")),
            (0.123456, f64::NAN, ("0.1235", "")),
        ] {
            let (value, error) = with_error(value, error);
            assert_eq!((value.as_str(), error.as_str()), expected);
        }
    }
}
