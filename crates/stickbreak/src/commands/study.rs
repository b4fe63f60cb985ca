use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use clap::Args;
use serde_json::json;
use stickbreak::report::{duration, plan_sheet};
use stickbreak::study::{Plan, RunOptions, Shard};
use stickbreak::{BadInput, Error};
use stickbreak_runner::Kind;

use super::{Destination, Effort, publish};
use crate::terminal::{Terminal, print, say, stop_gently, was_signalled};

const UNFINISHED: u8 = 3;
const TRIAL: Duration = Duration::from_secs(5);

#[derive(Args)]
pub struct Study {
    /// A TOML file, or the folder of an earlier run
    source: PathBuf,
    /// Replicates of each cell [default: 1000]
    #[arg(long)]
    replicates: Option<usize>,
    /// Compute only part I of N. Running without it afterwards merges the parts
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Save and stop after this long, such as 90s or 2h
    #[arg(long, value_name = "TIME", value_parser = time_limit)]
    time_limit: Option<Duration>,
    /// Show the plan with an estimate of time and disk, and store nothing
    #[arg(long)]
    dry_run: bool,
    /// Summarise the rows that are there, and compute none
    #[arg(long, conflicts_with_all = ["shard", "retry_failed"])]
    summarise_only: bool,
    /// Run the failed fits again, on the same data and seeds
    #[arg(long, conflicts_with = "shard")]
    retry_failed: bool,
    #[command(flatten)]
    effort: Effort,
    #[command(flatten)]
    destination: Destination,
}

fn time_limit(text: &str) -> Result<Duration, String> {
    humantime::parse_duration(text).map_err(|error| format!("{error}; write a time such as 90s, 45m or 2h"))
}

impl Study {
    pub fn run(self, kind: Kind) -> Result<ExitCode, Error> {
        let terminal = Terminal::new(self.time_limit);
        let (plan, out) =
            self.destination.plan(&self.source, self.effort.flags(json!({ "replicates": self.replicates })))?;
        if plan.kind != kind && !self.source.is_dir() {
            let (is, help) =
                if kind == Kind::Study { ("fit", "use `fit` or `calibrate`") } else { ("study", "use `study`") };
            return Err(BadInput::new(format!("{} is the config of a {is}", self.source.display())).help(help).into());
        }
        stop_gently()?;
        if self.dry_run {
            return self.forecast(&plan, &out, &terminal).map(|()| ExitCode::SUCCESS);
        }
        let Self { shard, retry_failed, summarise_only, .. } = self;
        let progress = plan.run(
            &out,
            RunOptions { shard, overwrite: self.destination.overwrite, retry_failed, summarise_only },
            &terminal,
        )?;
        drop(terminal);
        say(&format!("Computed {} fits; {} are missing.", progress.computed, progress.missing));
        match shard {
            None => publish(&out)?,
            Some(shard) => say(&format!(
                "This was shard {shard}. Once all have run, run the same command without --shard to summarise."
            )),
        }
        match progress.missing {
            0 => Ok(ExitCode::SUCCESS),
            _ if was_signalled() => Err(Error::Interrupted),
            _ => Ok(ExitCode::from(UNFINISHED)),
        }
    }

    fn forecast(&self, plan: &Plan, out: &Path, terminal: &Terminal) -> Result<(), Error> {
        let inventory = plan.inventory(out, self.destination.overwrite)?;
        let forecast = plan.forecast(&inventory, self.shard.unwrap_or(Shard::WHOLE), TRIAL, terminal)?;
        let (threads, guess) =
            (rayon::current_num_threads(), if forecast.complete { "about" } else { "perhaps much more than" });
        Ok(print(&format!(
            "{}\n{} fits to compute, and {} stale ones to set aside.\nTime: {guess} {} of CPU, or {} on {threads} threads.\nDisk: about {:.1} MB.\n",
            plan_sheet(&plan.layout, &inventory).terminal(),
            forecast.fits,
            inventory.stale,
            duration(forecast.cpu_seconds),
            duration(forecast.cpu_seconds / threads as f64),
            forecast.bytes as f64 / 1e6,
        ))?)
    }
}
