//! From a study's config to a checked list of cells and methods.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use stickbreak_input::{BadInput, TomlFile, parse};
use stickbreak_numerics::seeds::Key;
use stickbreak_samplers::Model;

use super::grid::Grid;
use super::methods::{Named, read_methods};
use super::outside::Outside;
use super::source::Source;
use super::{CellLayout, FUNCTIONS, Layout, NamedGenerator};
use crate::method::{METHOD_KEYS, within};
use crate::{DEFAULT_SEED, Error, Kind, Method};

pub(super) const MOST_FITS: usize = 2_000_000_000;
/// A study wants many replicates more than it wants long chains.
pub(super) const MIN_DRAWS: usize = 250;

/// Where a study came from.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Origin {
    /// The config, with the flags applied.
    pub config: Value,
    /// The config file, unless it was given in memory.
    pub file: Option<PathBuf>,
    /// Relative paths start here.
    pub folder: PathBuf,
    /// The keys that the command line set.
    pub flags: Map<String, Value>,
}

/// A checked study or calibration, ready to run.
pub struct Plan {
    /// A study or a calibration.
    pub kind: Kind,
    /// Its config.
    pub origin: Origin,
    /// Of all its data and chains.
    pub seed: u64,
    /// What it will compute.
    pub layout: Layout,
    pub(super) cells: Vec<Cell>,
}

pub(super) struct Cell {
    pub key: Key,
    pub source: Source,
    /// In the order of the layout's methods.
    pub contenders: Vec<Contender>,
}

/// A method, as it applies to one cell.
pub(super) struct Contender {
    pub engine: Engine,
    pub quantile: f64,
    pub truth: Vec<f64>,
    pub terms: OwnTerms,
}

/// What a method fits in place of the cell's own formula.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
pub(super) struct OwnTerms {
    pub formula: Option<String>,
    pub varying: Option<String>,
}

#[derive(Clone)]
pub(super) enum Engine {
    Builtin(Arc<Method>),
    Outside(Arc<Outside>),
}

impl Engine {
    fn level(&self) -> f64 {
        match self {
            Self::Builtin(method) => method.level,
            Self::Outside(outside) => outside.level(),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    seed: Option<u64>,
    replicates: Option<usize>,
    #[serde(default)]
    functions: bool,
    #[serde(default)]
    variables: Vec<String>,
    #[serde(default)]
    data: Map<String, Value>,
    #[serde(default)]
    grid: Map<String, Value>,
    #[serde(default)]
    method: Vec<Value>,
}

impl From<Value> for Origin {
    /// A config that has no file. Relative paths start from the current folder.
    fn from(config: Value) -> Self {
        Self { config, folder: ".".into(), ..Self::default() }
    }
}

impl Origin {
    /// A config file with the command line's flags. A fit's config stands for its calibration.
    pub fn plan(path: &Path, flags: Map<String, Value>, models: &[Model]) -> Result<Plan, Error> {
        let file = TomlFile::read(path)?;
        let origin = Self {
            config: file.value.clone(),
            file: Some(path.canonicalize()?),
            folder: file.folder().canonicalize()?,
            flags: Map::new(),
        };
        Plan::new(origin.with_flags(flags.clone()), models).map_err(|error| file.locate(error, &flags).into())
    }

    /// Overrides keys. A method's key goes to every built-in method.
    pub fn with_flags(mut self, flags: Map<String, Value>) -> Self {
        let is_fit = self.is_fit();
        for (key, value) in &flags {
            if is_fit || !METHOD_KEYS.contains(&key.as_str()) {
                self.config[key] = value.clone();
                continue;
            }
            let methods = self.config.get_mut("method").and_then(Value::as_array_mut).into_iter().flatten();
            for method in methods.filter_map(Value::as_object_mut).filter(|method| !method.contains_key("command")) {
                method.insert(key.clone(), value.clone());
            }
        }
        self.flags.extend(flags);
        self
    }

    fn is_fit(&self) -> bool {
        self.config.get("formula").is_some()
    }
}

impl Plan {
    /// A study, or the calibration of a fit's config, whose methods come from `models`.
    pub fn new(origin: Origin, models: &[Model]) -> Result<Self, BadInput> {
        Self::with_generators(origin, models, &[])
    }

    /// The same, with generators of another crate's.
    pub fn with_generators(origin: Origin, models: &[Model], generators: &[NamedGenerator]) -> Result<Self, BadInput> {
        if origin.is_fit() {
            return Self::calibration(origin, models);
        }
        let settings: Settings = parse(&origin.config)?;
        let seed = settings.seed.unwrap_or(DEFAULT_SEED);
        let methods = read_methods(
            &settings.method,
            settings.variables.iter().fold(Key::new(seed).with_number(settings.functions.into()), Key::with),
            &origin.folder,
            models,
        )?;
        let (mut cells, mut layouts) = (Vec::new(), Vec::new());
        let mut seen = std::collections::HashSet::new();
        let grid = Grid { data: &settings.data, lists: &settings.grid };
        for choices in grid.combinations()? {
            let (source, mut layout) =
                Source::read(&grid.cell(&choices)?, &origin.folder, settings.replicates, generators)
                    .map_err(|error| grid.locate(error, &choices))?;
            if layouts.first().is_some_and(|first: &CellLayout| !first.keys.keys().eq(layout.keys.keys())) {
                return Err(BadInput::new("a study's cells must all have the same kind of data, and the same keys")
                    .under("grid"));
            }
            if !seen.insert(layout.id.clone()) {
                return Err(BadInput::new("two cells are the same")
                    .help("remove the value that is listed twice")
                    .under("grid"));
            }
            let contender = |(index, method): (usize, &Named)| {
                method
                    .check(&source, layout.scored, settings.functions || !settings.variables.is_empty())
                    .map_err(|error| error.under(index).under("method"))?;
                let quantile = method.quantile.unwrap_or(source.quantile());
                Ok(Contender {
                    engine: method.engine.clone(),
                    quantile,
                    terms: method.terms.clone(),
                    truth: source.truth(method.estimand, quantile),
                })
            };
            let contenders = methods.iter().enumerate().map(contender).collect::<Result<_, BadInput>>()?;
            cells.push(Cell { key: Key::new(seed).with(&layout.id), source, contenders });
            for name in settings
                .variables
                .iter()
                .map(String::as_str)
                .chain(FUNCTIONS.into_iter().filter(|_| settings.functions))
            {
                if layout.variables.iter().any(|own| own == name) {
                    return Err(BadInput::new(format!("`{name}` is recorded already")).under("variables"));
                }
                layout.variables.push(name.to_owned());
            }
            layouts.push(layout);
        }
        let supplied = layouts.iter().map(|cell| cell.data.len()).filter(|&count| count > 0).min();
        let replicates = settings.replicates.or(supplied).unwrap_or(1000);
        let mut levels: Vec<f64> = methods.iter().map(|method| method.engine.level()).collect();
        levels.sort_by(f64::total_cmp);
        levels.dedup();
        let layout = Layout {
            levels,
            replicates: within("replicates", replicates, 1..=MOST_FITS / (cells.len() * methods.len()))?,
            grid_keys: grid.keys().into_iter().filter(|key| layouts[0].keys.contains_key(key)).collect(),
            cells: layouts,
            methods: methods.into_iter().map(|method| (method.name, method.fingerprint)).collect(),
        };
        Ok(Self { kind: Kind::Study, origin, seed, layout, cells })
    }

    /// Fails at once if an outside method's program cannot be started.
    pub(super) fn check_commands(&self) -> Result<(), BadInput> {
        self.cells[0].contenders.iter().try_for_each(|contender| match &contender.engine {
            Engine::Outside(outside) => outside.check(),
            Engine::Builtin(_) => Ok(()),
        })
    }
}
