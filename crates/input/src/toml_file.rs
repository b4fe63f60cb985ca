//! A config file, kept with its text so that an error can underline the key at fault.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};
use toml::de::{DeTable, DeValue};

use crate::{BadInput, Step};

/// A config, with the text that its errors point into.
pub struct TomlFile {
    path: PathBuf,
    text: String,
    /// Its keys, as JSON.
    pub value: Value,
}

impl TomlFile {
    /// Reads and parses it.
    pub fn read(path: &Path) -> Result<Self, BadInput> {
        let origin = path.display().to_string();
        let bytes = std::fs::read(path).map_err(|error| BadInput::new(format!("cannot read {origin}: {error}")))?;
        let text = crate::decode(&bytes).into_owned();
        let value = toml::from_str(&text).map_err(|error: toml::de::Error| {
            BadInput::new(format!("this is not valid TOML: {}", error.message())).pointing_at(
                &origin,
                &text,
                error.span().unwrap_or(0..0),
            )
        })?;
        Ok(Self { path: path.to_owned(), text, value })
    }

    /// The folder that the file's relative paths start from.
    pub fn folder(&self) -> &Path {
        self.path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }

    /// Underlines as much of the error's key as the file holds, unless one of the `flags` replaced it.
    pub fn locate(&self, error: BadInput, flags: &Map<String, Value>) -> BadInput {
        if error.path.iter().any(|step| matches!(step, Step::Key(key) if flags.contains_key(key))) {
            return error;
        }
        let Ok(root) = DeTable::parse(&self.text) else { return error };
        let root = DeValue::Table(root.into_inner());
        let (mut value, mut span) = (&root, None);
        for step in &error.path {
            let found = match (step, value) {
                (Step::Key(key), DeValue::Table(table)) => {
                    table.get_key_value(key.as_str()).map(|(key, inner)| (key.span().start, inner))
                }
                (Step::Index(index), DeValue::Array(list)) => list.get(*index).map(|item| (item.span().start, item)),
                _ => None,
            };
            let Some((start, inner)) = found else { break };
            (value, span) = (inner.get_ref(), Some(start..inner.span().end.max(start)));
        }
        match span {
            Some(span) => error.pointing_at(&self.path.display().to_string(), &self.text, span),
            None => error,
        }
    }
}
