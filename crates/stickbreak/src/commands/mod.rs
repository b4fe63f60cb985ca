//! A file for each command, and the flags and steps that several share.

pub mod compare;
pub mod completions;
pub mod fit;
pub mod generate;
pub mod init;
pub mod models;
pub mod predict;
pub mod replay;
pub mod report;
pub mod status;
pub mod study;
pub mod submit;
pub mod table;

use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::{Map, Value, json};
use stickbreak::report::Page;
use stickbreak::study::{Origin, Plan, StudyRun};
use stickbreak::tables::{Table, encode_parquet, write_atomically, write_csv};
use stickbreak::{BadInput, Error, MODELS};

use crate::terminal::{print, print_with, say};

#[derive(Args)]
pub struct Effort {
    /// The seed [default: 1]
    #[arg(long)]
    seed: Option<u64>,
    /// Chains [default: 4]
    #[arg(long)]
    chains: Option<usize>,
    /// Warm-up sweeps per chain [default: the model's choice]
    #[arg(long)]
    warmup: Option<usize>,
    /// Keep exactly this many draws per chain [default: extend until converged, up to 100000]
    #[arg(long)]
    draws: Option<usize>,
}

impl Effort {
    /// The flags that were given, these and `more`, as the config keys that they override.
    fn flags(&self, more: Value) -> Map<String, Value> {
        let mut flags =
            given(json!({ "seed": self.seed, "chains": self.chains, "warmup": self.warmup, "draws": self.draws }));
        flags.extend(given(more));
        flags
    }
}

fn given(flags: Value) -> Map<String, Value> {
    flags
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, value)| !value.is_null())
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}

/// Clap would take `nan`, which a config cannot hold.
fn finite(text: &str) -> Result<f64, String> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite()).ok_or_else(|| "expected a number".to_owned())
}

#[derive(Args)]
pub struct Destination {
    /// The folder for the results [default: one under out/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace other results that the folder holds
    #[arg(long)]
    overwrite: bool,
}

impl Destination {
    fn or_named(&self, name: &str) -> PathBuf {
        self.out.clone().unwrap_or_else(|| Path::new("out").join(name))
    }

    /// A study from its config, or from the folder of an earlier run, and where its results go.
    fn plan(&self, source: &Path, flags: Map<String, Value>) -> Result<(Plan, PathBuf), Error> {
        let plan = open_plan(source, flags)?;
        let out =
            if source.is_dir() { self.out.clone().unwrap_or(source.to_owned()) } else { self.or_named(&stem(source)) };
        Ok((plan, out))
    }
}

fn open_plan(source: &Path, flags: Map<String, Value>) -> Result<Plan, Error> {
    if source.is_dir() {
        Ok(Plan::new(StudyRun::read(source)?.origin.with_flags(flags), MODELS)?)
    } else {
        Origin::plan(source, flags, MODELS)
    }
}

fn stem(path: &Path) -> String {
    path.file_stem().filter(|stem| *stem != "-").map_or("stdin".into(), |stem| stem.display().to_string())
}

fn show(page: &Page) -> Result<(), Error> {
    print(&page.terminal())?;
    page.warnings.iter().for_each(|warning| say(&format!("warning: {warning}")));
    Ok(())
}

/// Prints the results in `folder`, and writes their page.
fn publish(folder: &Path) -> Result<(), Error> {
    let page = stickbreak::report::page(folder, MODELS)?;
    show(&page)?;
    page.write(folder)?;
    say(&format!("The results are in {}; open report.html there.", folder.display()));
    Ok(())
}

/// A single file of output.
#[derive(Args)]
pub struct OutputFile {
    /// The file to write, in the format of its extension [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Replace the file if it exists
    #[arg(long)]
    overwrite: bool,
}

impl OutputFile {
    /// The place of the file's extension among `known`, if a file was named.
    fn format(&self, known: &[&str]) -> Result<Option<usize>, BadInput> {
        let Some(path) = &self.out else { return Ok(None) };
        let found =
            known.iter().position(|own| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(own)));
        found.map(Some).ok_or_else(|| BadInput::new(format!("{} must end in .{}", path.display(), known.join(" or ."))))
    }

    /// Running a command again is harmless, but the name may be that of the user's own data.
    fn check_free(&self, bytes: &[u8]) -> Result<(), Error> {
        match &self.out {
            Some(path) if !self.overwrite && path.exists() && std::fs::read(path)? != bytes => {
                Err(BadInput::new(format!("{} exists, and holds something else", path.display()))
                    .help("choose another name, or pass --overwrite")
                    .into())
            }
            _ => Ok(()),
        }
    }

    fn write(&self, bytes: &[u8]) -> Result<(), Error> {
        let Some(path) = &self.out else { return Ok(print_with(|out| out.write_all(bytes))?) };
        self.check_free(bytes)?;
        path.parent().into_iter().try_for_each(std::fs::create_dir_all)?;
        Ok(write_atomically(path, |file| file.write_all(bytes))?)
    }

    fn check_table_format(&self) -> Result<bool, BadInput> {
        Ok(self.format(&["csv", "parquet"])? == Some(1))
    }

    fn write_table(&self, table: &Table) -> Result<(), Error> {
        let mut bytes = Vec::new();
        if self.check_table_format()? { encode_parquet(table, &mut bytes) } else { write_csv(table, &mut bytes) }?;
        self.write(&bytes)
    }
}

/// What a data file cannot always say for itself.
#[derive(Args)]
pub struct Reading {
    /// The decimal mark, where the file leaves it in doubt
    #[arg(long, value_parser = [".", ","])]
    decimal: Option<String>,
    /// The worksheet, where several have the columns
    #[arg(long)]
    sheet: Option<String>,
}
