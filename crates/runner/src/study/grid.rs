//! `[data]` and `[grid]` as a list of cells.

use serde_json::{Map, Value};
use stickbreak_input::{BadInput, Step, parse};

const MOST_CELLS: usize = 100_000;
/// The grid's key for settings that change together: each of its values is a table of them.
const CASE: &str = "case";

/// For each key of the grid, the place of a cell's value in its list.
type Choices<'a> = Vec<(&'a str, usize)>;

pub(super) struct Grid<'a> {
    pub data: &'a Map<String, Value>,
    pub lists: &'a Map<String, Value>,
}

impl<'a> Grid<'a> {
    /// The last key changes fastest.
    pub fn combinations(&self) -> Result<Vec<Choices<'a>>, BadInput> {
        let mut cells = vec![Vec::new()];
        for (key, values) in self.lists {
            let refuse = |message: String| BadInput::new(message).under(key.as_str()).under("grid");
            let count = values.as_array().map_or(0, Vec::len);
            if count == 0 {
                return Err(
                    refuse("a key of [grid] needs a list of values".into()).help("put a single value under [data]")
                );
            }
            if count * cells.len() > MOST_CELLS {
                return Err(refuse(format!("the grid has more cells than the limit of {MOST_CELLS}")));
            }
            cells = cells
                .iter()
                .flat_map(|cell| (0..count).map(move |index| [&cell[..], &[(key.as_str(), index)]].concat()))
                .collect();
        }
        Ok(cells)
    }

    /// All of one cell's settings.
    pub fn cell(&self, choices: &Choices) -> Result<Value, BadInput> {
        let mut table = self.data.clone();
        for &(key, index) in choices {
            let (value, place) = (&self.lists[key][index], |error: BadInput| error.under(key).under("grid"));
            let settings: Map<String, Value> = if key == CASE {
                parse(value).map_err(place)?
            } else {
                Map::from_iter([(key.to_owned(), value.clone())])
            };
            for (key, value) in settings {
                if table.insert(key.clone(), value).is_some() {
                    return Err(place(
                        BadInput::new(format!("`{key}` is set twice, as in both [data] and [grid]"))
                            .help("keep one of them"),
                    ));
                }
            }
        }
        Ok(Value::Object(table))
    }

    /// The settings that differ between cells.
    pub fn keys(&self) -> Vec<String> {
        let cases = self.lists.get(CASE).and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_object);
        let all = cases.flat_map(Map::keys).chain(self.lists.keys());
        all.map(|key| (key.clone(), Value::Null)).collect::<Map<_, _>>().into_iter().map(|(key, _)| key).collect()
    }

    /// Turns a place in a cell into its place in the config.
    pub fn locate(&self, mut error: BadInput, choices: &Choices) -> BadInput {
        let Some(Step::Key(at_fault)) = error.path.first().cloned() else { return error.under("data") };
        match choices
            .iter()
            .find(|&&(key, index)| key == at_fault || (key == CASE && self.lists[key][index].get(&at_fault).is_some()))
        {
            Some(&(CASE, index)) => error.under(index).under(CASE).under("grid"),
            Some(&(_, index)) => {
                error.path.insert(1, index.into());
                error.under("grid")
            }
            None => error.under("data"),
        }
    }
}
