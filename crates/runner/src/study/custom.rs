//! Generators that another crate registers.

use serde_json::{Value, json};
use stickbreak_generators::Simulator;
use stickbreak_input::{BadInput, Probability, parse, suggest};

/// A generator that `generator = "name"` chooses under `[data]`.
#[derive(Clone, Copy)]
pub struct NamedGenerator {
    /// As a config gives it.
    pub name: &'static str,
    /// Raise it whenever the same seed would give other data: the cells then get new ids.
    pub revision: u32,
    /// From all of one cell's keys.
    pub make: fn(&Value) -> Result<Box<dyn Simulator>, BadInput>,
}

impl NamedGenerator {
    /// With the cell's quantile level, its content, and its keys as they are shown.
    pub(super) fn read(table: &Value, known: &[Self]) -> Result<(Box<dyn Simulator>, f64, Value, Value), BadInput> {
        let name: String = parse(&table["generator"]).map_err(|error| error.under("generator"))?;
        let found = known.iter().find(|own| own.name == name).ok_or_else(|| {
            let names: Vec<_> = known.iter().map(|own| own.name).collect();
            BadInput::new(format!("unknown generator `{name}`")).help(suggest(&name, &names)).under("generator")
        })?;
        let quantile: Option<Probability> = parse(&table["quantile"]).map_err(|error| error.under("quantile"))?;
        let mut keys = table.clone();
        keys.sort_all_objects();
        let content = json!([keys, found.revision]);
        // A column has one type, whatever its cells were given.
        for value in
            keys.as_object_mut().into_iter().flat_map(|keys| keys.values_mut()).filter(|value| !value.is_string())
        {
            *value = value.as_f64().map_or_else(|| value.to_string().into(), Value::from);
        }
        Ok(((found.make)(table)?, quantile.map_or(0.5, |level| level.0), content, keys))
    }
}
