//! From a study's config to a checked list of cells and methods.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use stickbreak_input::{BadInput, Probability, TomlFile, parse};
use stickbreak_numerics::seeds::Key;
use stickbreak_samplers::{Covariates, Estimand, Model};
use stickbreak_tables::formula::Formula;

use super::grid::Grid;
use super::outside::{OUTSIDE_KEYS, Outside};
use super::source::Source;
use super::{CellLayout, FUNCTIONS, Layout, NamedGenerator};
use crate::fit::{DataSettings, check_quantile};
use crate::method::{METHOD_KEYS, check_keys, within};
use crate::{DEFAULT_SEED, Error, Kind, Method};

pub(super) const MOST_FITS: usize = 2_000_000_000;
/// A study wants many replicates more than it wants long chains.
pub(super) const MIN_DRAWS: usize = 250;

/// Where a study came from.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Origin {
    /// The config, with the flags applied.
    pub config: Value,
    pub file: Option<PathBuf>,
    /// Relative paths start here.
    pub folder: PathBuf,
    pub flags: Map<String, Value>,
}

pub struct Plan {
    pub kind: Kind,
    pub origin: Origin,
    pub seed: u64,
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

#[derive(Deserialize)]
struct Entry {
    name: Option<String>,
    quantile: Option<Probability>,
    estimand: Option<Target>,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum Target {
    Quantile,
    Mean,
}

struct Named {
    name: String,
    engine: Engine,
    quantile: Option<f64>,
    estimand: Estimand,
    terms: OwnTerms,
    fingerprint: u64,
}

impl Named {
    /// `has_others` is true where the study records more than its scored variables.
    fn check(&self, source: &Source, scored: usize, has_others: bool) -> Result<(), BadInput> {
        let Engine::Builtin(method) = &self.engine else { return Ok(()) };
        DataSettings { varying: self.terms.varying.clone(), ..DataSettings::default() }.check_varying(&method.model)?;
        if method.model.covariates == Covariates::Joint && source.points().is_empty() && !has_others {
            return Err(BadInput::new(format!("`{}` has no coefficients to compare", method.model.name))
                .help("score the curves instead, with points = [...] under [data], or functions = true"));
        }
        // A formula's width is known only from its data.
        match self.terms.formula {
            Some(_) => Ok(()),
            None => method.check(source.simulator().map_or(scored, |simulator| simulator.covariates() + 1), 1),
        }
    }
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
    pub fn new(origin: Origin, models: &[Model]) -> Result<Self, BadInput> {
        Self::with_generators(origin, models, &[])
    }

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

/// `study` holds what the study itself adds to every fingerprint.
fn read_methods(tables: &[Value], study: Key, folder: &Path, models: &[Model]) -> Result<Vec<Named>, BadInput> {
    if tables.is_empty() {
        return Err(BadInput::new("the study has no method").help("add a [[method]] table with model = \"ald\""));
    }
    let mut methods: Vec<Named> = Vec::new();
    for (index, table) in tables.iter().enumerate() {
        let place = |error: BadInput| error.under(index).under("method");
        let method = read_method(table, study, folder, models).map_err(place)?;
        if methods.iter().any(|earlier| earlier.name == method.name) {
            return Err(place(
                BadInput::new(format!("two methods are named `{}`", method.name)).help("give each its own `name`"),
            ));
        }
        methods.push(method);
    }
    Ok(methods)
}

fn read_method(table: &Value, study: Key, folder: &Path, models: &[Model]) -> Result<Named, BadInput> {
    let is_outside = table.get("command").is_some();
    check_keys(
        table,
        &[
            &["name", "quantile", "command", "formula", "varying"],
            if is_outside { &OUTSIDE_KEYS } else { &METHOD_KEYS },
        ],
    )?;
    let entry: Entry = parse(table)?;
    entry.quantile.into_iter().try_for_each(check_quantile)?;
    let (name, engine, estimand, content) = if is_outside {
        let name = entry.name.ok_or_else(|| BadInput::new("a method with a `command` needs a `name`"))?;
        let outside = Outside::read(table, folder)?;
        let estimand = if let Some(Target::Mean) = entry.estimand { Estimand::Mean } else { Estimand::Quantile };
        let content = json!([outside.content, entry.estimand]);
        (name, Engine::Outside(outside.into()), estimand, content)
    } else {
        let mut table = table.clone();
        // `name = "rq"` alone must not run the default model under that name.
        if let (None, Some(name)) = (table.get("model"), &entry.name) {
            Model::find(models, name)
                .map_err(|_| BadInput::new(format!("the method `{name}` needs a `model` or a `command`")))?;
            table["model"] = name.as_str().into();
        }
        let method = Method::read(&table, models, MIN_DRAWS)?;
        let (model, content) = (method.model, method.content());
        (entry.name.unwrap_or(model.name.to_owned()), Engine::Builtin(method.into()), model.estimand, content)
    };
    let terms: OwnTerms = parse(table)?;
    terms
        .formula
        .iter()
        .try_for_each(|formula| Formula::parse(formula).map(drop))
        .map_err(|error| error.under("formula"))?;
    let fingerprint = study.with(json!([name, entry.quantile, content, terms]).to_string()).number();
    Ok(Named { name, engine, quantile: entry.quantile.map(|level| level.0), estimand, terms, fingerprint })
}
