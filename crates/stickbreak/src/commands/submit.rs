use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use stickbreak::Error;
use stickbreak::study::Resources;

use super::{Destination, Effort};
use crate::terminal::{print, say};

/// Submit what is missing of a study to Slurm, as a job array and a summarising job
#[derive(Args)]
#[command(after_help = "Example: stickbreak submit configs/coverage.toml --shards 50 --time 2:00:00 --print")]
pub struct Submit {
    /// A study's TOML file or folder; or a fit's TOML file, to calibrate it
    source: PathBuf,
    /// Parts to split the study into, up to 1000
    #[arg(long, default_value_t = 10)]
    shards: usize,
    /// Cores for each part
    #[arg(long, default_value_t = 1)]
    cpus: usize,
    #[arg(long)]
    partition: Option<String>,
    /// Slurm's time limit for each part, such as 2:00:00
    #[arg(long)]
    time: Option<String>,
    /// Memory for each part, such as 2G
    #[arg(long, visible_alias = "mem")]
    memory: Option<String>,
    #[arg(long)]
    account: Option<String>,
    /// Print the array's script, and submit nothing
    #[arg(long, visible_alias = "dry-run")]
    print: bool,
    /// Replicates of each cell [default: 1000]
    #[arg(long)]
    replicates: Option<usize>,
    #[command(flatten)]
    effort: Effort,
    #[command(flatten)]
    destination: Destination,
}

impl Submit {
    pub fn run(self) -> Result<(), Error> {
        let (plan, out) =
            self.destination.plan(&self.source, self.effort.flags(json!({ "replicates": self.replicates })))?;
        let Self { partition, time, memory, account, cpus, .. } = self;
        let resources = Resources { partition, time, memory, account, cpus };
        let submission =
            plan.submission(&out, self.shards, &resources, &std::env::current_exe()?, self.destination.overwrite)?;
        say(&format!("{} of {} shards have work to do.", submission.shards.len(), self.shards));
        if self.print {
            say(&format!("Once they have run, summarise with: stickbreak study {}", out.display()));
            return Ok(print(submission.array_script.as_ref().unwrap_or(&submission.summary_script))?);
        }
        let (array, summary) = submission.submit()?;
        Ok(print(&format!("{}summary job {summary}\n", array.map_or(String::new(), |id| format!("array job {id}\n"))))?)
    }
}
