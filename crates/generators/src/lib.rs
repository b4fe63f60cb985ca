//! Simulated regression data with known true values.
//!
//! y = x'coefficients + (x'scale) e, where the chosen quantile of e is exactly zero.

mod covariates;
mod error_law;
mod generator;

pub use generator::{Design, Generator, Simulated};

use serde_json::{Value, json};

/// Lets `"normal"` stand for `{ family = "normal" }`.
fn as_table(value: &Value) -> Value {
    if value.is_string() { json!({ "family": value }) } else { value.clone() }
}

fn one() -> stickbreak_input::Positive {
    stickbreak_input::Positive(1.0)
}

fn zero() -> stickbreak_input::Finite {
    stickbreak_input::Finite(0.0)
}
