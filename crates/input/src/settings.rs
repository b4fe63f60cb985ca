//! Typed settings from a tree of values, and the kinds of number that they are made of.

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_path_to_error::Segment;

use crate::{BadInput, Step, suggest};

/// Reads `value` as a `T`. The error knows the key at fault, and suggests a spelling.
pub fn parse<T: DeserializeOwned>(value: &Value) -> Result<T, BadInput> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let mut bad = reword(&error.inner().to_string());
        bad.path = (error.path().iter())
            .filter_map(|segment| match segment {
                Segment::Seq { index } => Some(Step::Index(*index)),
                Segment::Map { key } => Some(Step::Key(key.clone())),
                Segment::Enum { .. } | Segment::Unknown => None,
            })
            .collect();
        bad
    })
}

/// Serde speaks of fields, variants and Rust's types; users know keys, names and numbers.
fn reword(message: &str) -> BadInput {
    let quoted: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
    for (start, noun) in [("unknown field", "key"), ("unknown variant", "name")] {
        if let (true, [typed, choices @ ..]) = (message.starts_with(start), quoted.as_slice()) {
            return BadInput::new(format!("unknown {noun} `{typed}`")).help(suggest(typed, choices));
        }
    }
    let plain = [
        ("missing field", "missing key"),
        ("expected usize", "expected a whole number that is not negative"),
        ("expected u64", "expected a whole number that is not negative"),
        ("expected f64", "expected a number"),
        ("invalid type: null", "invalid value: not finite"),
        ("a sequence", "a list"),
        ("sequence", "list"),
        ("expected a map", "expected a table"),
        ("expected struct", "expected a table:"),
    ];
    BadInput::new(plain.iter().fold(message.to_owned(), |text, (from, to)| text.replace(from, to)))
}

macro_rules! checked_number {
    ($(#[$doc:meta])* $name:ident, $holds:expr, $needs:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
        #[serde(try_from = "f64")]
        pub struct $name(pub f64);

        impl TryFrom<f64> for $name {
            type Error = String;

            fn try_from(value: f64) -> Result<Self, String> {
                let holds: fn(f64) -> bool = $holds;
                if holds(value) { Ok(Self(value)) } else { Err(format!("{value} is not {}", $needs)) }
            }
        }
    };
}

checked_number!(
    /// A number whose square does not overflow.
    Finite,
    |value| value.abs() <= 1e100,
    "between -1e100 and 1e100"
);
checked_number!(
    /// A number above zero whose square neither overflows nor vanishes.
    Positive,
    |value| (1e-100..=1e100).contains(&value),
    "a positive number (from 1e-100 to 1e100)"
);
checked_number!(
    /// A number strictly between zero and one.
    Probability,
    |value| value > 0.0 && value < 1.0,
    "strictly between 0 and 1; write 0.9 for 90%"
);

/// One value, or a list of them.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum OneOrMany<T> {
    /// Written bare.
    One(T),
    /// Written as a list.
    Many(Vec<T>),
}

impl<T> OneOrMany<T> {
    /// The values, however they were written.
    pub fn as_slice(&self) -> &[T] {
        match self {
            Self::One(one) => std::slice::from_ref(one),
            Self::Many(many) => many,
        }
    }
}

/// A hyperparameter: fixed at a number, or given a prior.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum NumberOr<T> {
    /// Held at this value.
    Number(Positive),
    /// Learnt, under this prior.
    Prior(T),
}

// Serde's own untagged enums would lose the reason why a value was refused.
impl<'de, T: DeserializeOwned> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            list @ Value::Array(_) => Vec::deserialize(list).map(Self::Many),
            one => T::deserialize(one).map(Self::One),
        }
        .map_err(D::Error::custom)
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for NumberOr<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            table @ Value::Object(_) => T::deserialize(table).map(Self::Prior),
            number => Positive::deserialize(number).map(Self::Number),
        }
        .map_err(D::Error::custom)
    }
}
