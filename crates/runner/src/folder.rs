//! An output folder, and the `run.json` that says whose it is.

use std::io;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stickbreak_input::BadInput;
use stickbreak_tables::{FORMAT_VERSION, write_atomically};

use crate::Error;

const RUN: &str = "run.json";
/// What is made from a study's rows, and goes out of date with them.
pub(crate) const SUMMARIES: [&str; 5] =
    ["performance.parquet", "benchmark.parquet", "calibration.parquet", "report.html", "figures"];
const RESULTS: [&str; 9] = [
    "draws.parquet",
    "states.parquet",
    "summary.parquet",
    "cpo.parquet",
    "data.parquet",
    "comparison.parquet",
    "estimates",
    "timings",
    "stale",
];

/// What a folder of results holds.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Made by `fit`.
    Fit,
    /// Made by `study`.
    Study,
    /// Made by `calibrate`.
    Calibration,
    /// Made by `compare`.
    Comparison,
}

pub(crate) fn write_run(folder: &Path, kind: Kind, body: &impl Serialize) -> io::Result<()> {
    let mut run = json!({ "format_version": FORMAT_VERSION, "version": env!("CARGO_PKG_VERSION"), "kind": kind });
    if let (Some(run), Value::Object(body)) = (run.as_object_mut(), json!(body)) {
        run.extend(body);
    }
    write_atomically(&folder.join(RUN), |out| writeln!(out, "{run:#}"))
}

/// The folder's kind, and its whole `run.json`.
pub fn read_run(folder: &Path) -> Result<(Kind, Value), BadInput> {
    let path = folder.join(RUN);
    let not_results = |reason: String| {
        BadInput::new(format!("{} holds no results of stickbreak: {RUN}: {reason}", folder.display()))
            .help("give the folder that was passed to --out")
    };
    let bytes = std::fs::read(&path).map_err(|error| not_results(error.to_string()))?;
    let run: Value = serde_json::from_slice(&bytes).map_err(|error| not_results(error.to_string()))?;
    if let Some(version) = run["format_version"].as_u64().filter(|&version| version > FORMAT_VERSION.into()) {
        return Err(BadInput::new(format!("{} has format version {version}", path.display()))
            .help("upgrade stickbreak to read it"));
    }
    Ok((Kind::deserialize(&run["kind"]).map_err(|error| not_results(error.to_string()))?, run))
}

pub(crate) fn read_run_as<T: DeserializeOwned>(folder: &Path, kinds: &[Kind]) -> Result<T, BadInput> {
    let (kind, run) = read_run(folder)?;
    if !kinds.contains(&kind) {
        return Err(BadInput::new(
            format!("{} holds a {}, not a {}", folder.display(), json!(kind), json!(kinds[0])).replace('"', ""),
        ));
    }
    T::deserialize(run).map_err(|error| {
        BadInput::new(format!("the results in {} are not whole: {error}", folder.display()))
            .help("run the command that made them again")
    })
}

/// Whether the folder holds other results than those that `is_ours` knows by their `run.json`. They need `overwrite`.
pub(crate) fn holds_others(
    folder: &Path,
    overwrite: bool,
    is_ours: impl Fn(Kind, &Value) -> bool,
) -> Result<bool, BadInput> {
    if folder.exists() && !folder.is_dir() {
        return Err(BadInput::new(format!("{} is a file, not a folder", folder.display())).help("choose another --out"));
    }
    // run.json is written before anything else, so it is looked for last: another job may be starting.
    let taken =
        SUMMARIES.iter().chain(&RESULTS).chain(&[RUN]).find(|name| name.contains('.') && folder.join(name).exists());
    let others = match (taken, read_run(folder)) {
        (_, Ok((kind, run))) => !is_ours(kind, &run),
        (None, Err(_)) => !list(&folder.join("estimates")).unwrap_or_default().is_empty(),
        // It may be the user's own data, so not even --overwrite replaces it.
        (Some(name), Err(_)) => {
            return Err(BadInput::new(format!(
                "{} holds a {name} that this version of stickbreak did not write",
                folder.display()
            ))
            .help("choose another folder with --out"));
        }
    };
    if others && !overwrite {
        return Err(BadInput::new(format!("{} holds other results", folder.display()))
            .help("choose another folder with --out, or pass --overwrite to replace them"));
    }
    Ok(others)
}

/// Removes every file that a run writes, and nothing else.
pub(crate) fn clear(folder: &Path) -> Result<(), Error> {
    remove(folder, &SUMMARIES)?;
    remove(folder, &RESULTS)
}

pub(crate) fn remove(folder: &Path, names: &[&str]) -> Result<(), Error> {
    for path in names.iter().map(|name| folder.join(name)) {
        if !path.is_dir() {
            remove_file(&path)?;
            continue;
        }
        // Users keep their own files beside ours.
        for file in list(&path)? {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            if (name.starts_with("shard-") && name.ends_with(".parquet"))
                || (name.starts_with("figure-") && name.ends_with(".svg"))
            {
                remove_file(&file)?;
            }
        }
    }
    Ok(())
}

pub(crate) fn create(folder: &Path) -> io::Result<()> {
    std::fs::create_dir_all(folder)
        .map_err(|error| io::Error::new(error.kind(), format!("cannot create {}: {error}", folder.display())))
}

/// Treats a file that is not there, or was just removed by another job, as nothing.
pub(crate) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

pub(crate) fn remove_file(path: &Path) -> io::Result<()> {
    if_present(std::fs::remove_file(path)).map(drop)
}

pub(crate) fn list(folder: &Path) -> io::Result<Vec<std::path::PathBuf>> {
    if_present(std::fs::read_dir(folder))?.into_iter().flatten().map(|entry| Ok(entry?.path())).collect()
}
