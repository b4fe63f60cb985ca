//! The user's own method: long-lived worker processes that answer one line of JSON with another.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Map, Value, json};
use stickbreak_diagnostics::Summary;
use stickbreak_input::{BadInput, Positive, Probability, parse};
use stickbreak_numerics::seeds::Key;
use stickbreak_samplers::Quote;
use stickbreak_tables::Cell;
use stickbreak_tables::data::Data;

use super::job::{Outcome, Row, Status};
use super::worker::Worker;
use crate::fit::DataSettings;
use crate::method::DEFAULT_LEVEL;
use crate::sampling::Cost;
use crate::{Error, Watcher};

pub(super) const OUTSIDE_KEYS: [&str; 5] = ["time_limit", "depends", "options", "level", "estimand"];

#[derive(Deserialize)]
struct Settings {
    command: Vec<String>,
    time_limit: Option<Value>,
    #[serde(default)]
    depends: Vec<String>,
    #[serde(default)]
    options: Map<String, Value>,
    level: Option<Probability>,
}

pub(super) struct Outside {
    settings: Settings,
    time_limit: Duration,
    folder: PathBuf,
    /// Everything that can change its rows, the scripts' bytes included.
    pub content: Value,
    idle: Mutex<Vec<Worker>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Reply {
    id: String,
    error: Option<String>,
    estimate: Option<Value>,
    se: Option<Value>,
    lower: Option<Value>,
    upper: Option<Value>,
    rhat: Option<Value>,
    ess_bulk: Option<Value>,
    seconds: Option<f64>,
}

impl Outside {
    pub fn read(table: &Value, folder: &Path) -> Result<Self, BadInput> {
        let settings: Settings = parse(table)?;
        if settings.command.is_empty() {
            return Err(BadInput::new("the command is empty")
                .help("write it as [\"Rscript\", \"mine.R\"]")
                .under("command"));
        }
        let time_limit = match &settings.time_limit {
            None => Ok(Duration::from_secs(3600)),
            Some(Value::String(text)) => {
                humantime::parse_duration(text).map_err(|error| BadInput::new(error.to_string()))
            }
            Some(seconds) => parse::<Positive>(seconds).map(|seconds| Duration::from_secs_f64(seconds.0.min(1e9))),
        };
        let hash = |name: &String| std::fs::read(folder.join(name)).map(|bytes| Key::new(0).with(bytes).id());
        // An interpreter named by its whole path may differ between a cluster's nodes.
        let scripts = &settings.command
            [usize::from(settings.command.len() > 1 && Path::new(&settings.command[0]).is_absolute())..];
        let mut hashes: Vec<String> =
            scripts.iter().filter(|name| folder.join(name).is_file()).filter_map(|name| hash(name).ok()).collect();
        for (index, name) in settings.depends.iter().enumerate() {
            hashes.push(hash(name).map_err(|error| {
                BadInput::new(format!("cannot read {name}: {error}")).under(index).under("depends")
            })?);
        }
        let is_script = |name: &&String| [".R", ".r", ".py", ".jl", ".sh"].iter().any(|ending| name.ends_with(ending));
        if let Some(absent) = settings
            .command
            .iter()
            .skip(1)
            .filter(is_script)
            .find(|name| !name.contains([' ', '=']) && !folder.join(name).exists())
        {
            return Err(BadInput::new(format!("there is no file {absent}"))
                .help("paths start from the config's folder")
                .under("command"));
        }
        Ok(Self {
            content: json!([settings.command, hashes, settings.options, settings.level]),
            time_limit: time_limit
                .map_err(|error| error.help("write seconds, or a time such as \"10m\"").under("time_limit"))?,
            folder: folder.to_owned(),
            idle: Mutex::default(),
            settings,
        })
    }

    pub fn level(&self) -> f64 {
        self.settings.level.map_or(DEFAULT_LEVEL, |level| level.0)
    }

    pub fn check(&self) -> Result<(), BadInput> {
        let worker =
            self.take_worker().map_err(|error| BadInput::new(error).help("install it, or give its whole path"))?;
        self.idle.lock().expect("no holder panics").push(worker);
        Ok(())
    }

    fn take_worker(&self) -> Result<Worker, String> {
        let (idle, program) = (self.idle.lock().expect("no holder panics").pop(), &self.settings.command[0]);
        idle.map_or_else(|| Worker::start(&self.settings.command, &self.folder), Ok)
            .map_err(|error| format!("cannot start `{program}`: {error}"))
    }

    pub fn call(
        &self,
        (data, settings): &(Data, DataSettings),
        variables: &[String],
        quantile: f64,
        replicate: usize,
        key: Key,
        watcher: &dyn Watcher,
    ) -> Result<Outcome, Error> {
        let value = |cell: Cell| match cell {
            Cell::Missing => Value::Null,
            Cell::Number(number) => number.into(),
            Cell::Integer(integer) => integer.into(),
            Cell::Text(text) => text.into(),
        };
        let columns = data
            .table
            .columns
            .iter()
            .map(|(name, column)| (name.clone(), (0..column.rows()).map(|row| value(column.cell(row))).collect()));
        let request = json!({
            "id": key.id(), "replicate": replicate, "seed": key.with("seed").number() >> 33,
            "quantile": quantile, "level": self.level(),
            "formula": settings.formula, "event": settings.event, "variables": variables,
            "options": self.settings.options, "data": columns.collect::<Map<_, _>>(),
        });
        let mut worker = self.take_worker().map_err(Error::Failed)?;
        let start = Instant::now();
        let line = worker.ask(format!("{request}\n"), self.time_limit, watcher)?;
        let garbage = |reason: String| {
            let shown: String = line.trim().chars().take(200).collect();
            Error::Failed(format!("the reply is not understood ({reason}): {shown}"))
        };
        let reply: Reply = serde_json::from_str(&line).map_err(|error| garbage(error.to_string()))?;
        if reply.id != key.id() {
            return Err(garbage("it answers another request".into()));
        }
        // Only a worker that is known to be in step is used again.
        self.idle.lock().expect("no holder panics").push(worker);
        match reply.error {
            Some(message) => Err(Error::Failed(message)),
            None => reply.outcome(variables.len(), start.elapsed()).map_err(garbage),
        }
    }
}

impl Reply {
    fn outcome(&self, count: usize, elapsed: Duration) -> Result<Outcome, String> {
        let number = |value: &Value| match value.as_str() {
            Some("Inf") => Some(f64::INFINITY),
            Some("-Inf") => Some(f64::NEG_INFINITY),
            Some("NA" | "NaN") => Some(f64::NAN),
            _ => value.as_f64().or(value.is_null().then_some(f64::NAN)),
        };
        let numbers = |key: &str, given: &Option<Value>| {
            let found: Option<Vec<f64>> = match given {
                None => Some(vec![f64::NAN; count]),
                Some(Value::Array(values)) => values.iter().map(number).collect(),
                Some(one) => number(one).map(|one| vec![one]),
            };
            found
                .filter(|found| found.len() == count)
                .ok_or_else(|| format!("`{key}` must be a list of {count} numbers"))
        };
        let (estimate, se) = (numbers("estimate", &self.estimate)?, numbers("se", &self.se)?);
        let (lower, upper) = (numbers("lower", &self.lower)?, numbers("upper", &self.upper)?);
        let (rhat, ess_bulk) = (numbers("rhat", &self.rhat)?, numbers("ess_bulk", &self.ess_bulk)?);
        if (0..count).any(|index| !estimate[index].is_finite() || se[index] < 0.0 || lower[index] > upper[index]) {
            return Err("it needs finite estimates, no negative se, and lower <= upper".into());
        }
        let row = |index: usize| {
            let quote = Quote { estimate: estimate[index], se: se[index], lower: lower[index], upper: upper[index] };
            Row { quote, rhat: rhat[index], ess_bulk: ess_bulk[index], ..Row::EMPTY }
        };
        Ok(Outcome {
            rows: (0..count).map(row).collect(),
            status: if rhat.iter().any(|&rhat| rhat >= Summary::RHAT_LIMIT) { Status::Unconverged } else { Status::Ok },
            message: String::new(),
            cost: Cost { sampling: self.seconds.unwrap_or(elapsed.as_secs_f64()), other: 0.0 },
        })
    }
}
