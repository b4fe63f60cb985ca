//! A scratch folder to run the binary in, and fits in memory.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use stickbreak::fit::FitPlan;
use stickbreak::tables::{Table, read_parquet, write_csv};
use stickbreak::{Error, MODELS, Unwatched};

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

pub struct Scratch(tempfile::TempDir);

pub struct Output {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Scratch {
    /// Starts with a copy of the example data.
    pub fn new() -> Self {
        let scratch = Self(tempfile::tempdir().unwrap());
        for file in std::fs::read_dir(repository("configs/data")).unwrap().map(Result::unwrap) {
            std::fs::copy(file.path(), scratch.0.path().join(file.file_name())).unwrap();
        }
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), text).unwrap();
    }

    pub fn write_table(&self, name: &str, table: &Table) {
        write_csv(table, &mut std::fs::File::create(self.path(name)).unwrap()).unwrap();
    }

    pub fn text(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.text(name)).unwrap()
    }

    pub fn table(&self, name: &str) -> Table {
        read_parquet(&self.path(name), None).unwrap()
    }

    /// The arguments are split at spaces, so write a formula without any.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_stickbreak"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        command
    }

    pub fn attempt(&self, arguments: &str) -> Output {
        let output = self.command(arguments).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Output { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn run(&self, arguments: &str) -> Output {
        let output = self.attempt(arguments);
        assert_eq!(output.status, Some(0), "{arguments}: {}", output.stderr);
        output
    }

    #[track_caller]
    pub fn refuses(&self, arguments: &str, expected: &[&str]) {
        let output = self.attempt(arguments);
        assert_eq!(output.status, Some(2), "{arguments}: {}", output.stderr);
        expected.iter().for_each(|part| assert_has(&output.stderr, part));
    }

    pub fn files(&self, folder: &str) -> Vec<PathBuf> {
        let paths = std::fs::read_dir(self.path(folder)).into_iter().flatten().map(|file| file.unwrap().path());
        let mut paths: Vec<_> =
            paths.filter(|path| path.extension().is_some_and(|ending| ending == "parquet")).collect();
        paths.sort();
        paths
    }

    pub fn data_set(&self, folder: &str) -> Table {
        let mut tables = self.files(folder).into_iter().map(|path| read_parquet(&path, None).unwrap());
        let mut all = tables.next().unwrap_or_default();
        tables.for_each(|table| all.append(&table).unwrap());
        all
    }

    /// Every row of a study's estimates as exact text, sorted.
    pub fn rows(&self, out: &str) -> Vec<String> {
        let table = self.data_set(&format!("{out}/estimates"));
        let mut rows: Vec<String> = (0..table.rows())
            .map(|row| table.columns.iter().map(|(_, column)| format!("{}|", column.cell(row))).collect())
            .collect();
        rows.sort();
        rows
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

#[track_caller]
pub fn assert_near(value: f64, expected: f64, tolerance: f64) {
    assert!((value - expected).abs() <= tolerance, "{value} is not within {tolerance} of {expected}");
}

/// The numbers of `column` in the rows whose cells read as given.
pub fn select(table: &Table, conditions: &[(&str, &str)], column: &str) -> Vec<f64> {
    let holds =
        |row: &usize| conditions.iter().all(|(name, text)| table.column(name).unwrap().cell(*row).to_string() == *text);
    (0..table.rows())
        .filter(holds)
        .map(|row| table.column(column).unwrap().cell(row).to_string().parse().unwrap_or(f64::NAN))
        .collect()
}

pub fn plan_in_memory(config: Value, table: Table) -> Result<FitPlan, Error> {
    Ok(FitPlan::in_memory(config, table, MODELS)?)
}

/// The summary of a fit, which must have converged.
#[track_caller]
pub fn summary_of(config: Value, table: Table) -> Table {
    let plan = plan_in_memory(config.clone(), table).unwrap();
    let fit = plan.run(&Unwatched).unwrap();
    assert!(fit.converged(), "{config}: {:?}", fit.warnings);
    fit.summary()
}

/// y, x1, x2, ... from a study's `[data]`.
pub fn simulated(settings: Value) -> Table {
    let origin = stickbreak::study::Origin {
        config: json!({ "data": settings, "method": [{ "model": "rq" }] }),
        ..Default::default()
    };
    let choice = stickbreak::study::Choice { replicate: 1, ..Default::default() };
    stickbreak::study::Plan::new(origin, MODELS).unwrap().generate(&choice).unwrap().0
}

pub fn changed(mut table: Table, name: &str, change: impl Fn(usize, f64) -> f64) -> Table {
    let values: Vec<f64> =
        table.numbers(name).unwrap().iter().enumerate().map(|(row, &value)| change(row, value)).collect();
    table.columns.retain(|(own, _)| own != name);
    table.with_numbers(name, values)
}
