use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use stickbreak::Error;
use stickbreak::study::Choice;

use super::{OutputFile, given, open_plan};
use crate::terminal::say;

/// Write one of a study's data sets
#[derive(Args)]
#[command(
    after_help = "Example: stickbreak generate configs/quickstart.toml --cell n=100,quantile=0.9,errors=normal --replicate 7"
)]
pub struct Generate {
    /// A study's TOML file or folder
    source: PathBuf,
    /// The cell's id, or its keys such as n=100,errors=normal [default: the only cell]
    #[arg(long)]
    cell: Option<String>,
    #[arg(long, default_value_t = 1)]
    replicate: usize,
    /// The seed [default: the study's]
    #[arg(long)]
    seed: Option<u64>,
    #[command(flatten)]
    output: OutputFile,
}

impl Generate {
    pub fn run(self) -> Result<(), Error> {
        // The data do not depend on the methods, so a config need not have any.
        let plan = open_plan(&self.source, given(json!({ "seed": self.seed, "method": [{ "model": "rq" }] })))?;
        let (data, truth) = plan.generate(&Choice { cell: self.cell, method: None, replicate: self.replicate })?;
        say(&format!(
            "The true values: {}",
            truth.iter().map(|(name, value)| format!("{name} = {value}")).collect::<Vec<_>>().join(", ")
        ));
        self.output.write_table(&data)
    }
}
