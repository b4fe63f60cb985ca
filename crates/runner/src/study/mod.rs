//! Simulation studies: cells x replicates x methods, stored as they finish and resumed where they stopped.

mod benchmark;
mod calibration;
mod custom;
mod files;
mod forecast;
mod functions;
mod grid;
mod inventory;
mod job;
mod layout;
mod lock;
mod memory;
mod methods;
mod outside;
mod paired;
mod performance;
mod plan;
mod replay;
mod rows;
mod schedule;
mod slurm;
mod source;
mod stored;
mod tidy;
mod uniformity;
mod worker;

use std::path::Path;

pub use custom::NamedGenerator;
pub use forecast::Forecast;
pub use functions::FUNCTIONS;
pub use inventory::{Inventory, Tally};
pub use layout::{CellLayout, Layout, Shard};
pub use memory::Results;
pub use paired::paired_differences;
pub use performance::measure_names;
pub use plan::{Origin, Plan};
pub use replay::{Choice, Replay};
pub use slurm::{Resources, Submission};
pub use stored::{StoredStudy, StudyRun};
pub use uniformity::{RANKS, SIGNIFICANCE};

use crate::{Error, Watcher};

/// How [`Plan::run`] treats its folder.
#[derive(Clone, Copy, Default)]
pub struct RunOptions {
    /// Without one, the run computes everything and then summarises.
    pub shard: Option<Shard>,
    /// Replace a folder's other results.
    pub overwrite: bool,
    /// Run the failed rows again, on the same data and seeds.
    pub retry_failed: bool,
    /// Compute nothing.
    pub summarise_only: bool,
}

/// How many fits a run made, and how many of its share are still missing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Progress {
    /// By this run.
    pub computed: usize,
    /// For a later run.
    pub missing: usize,
}

impl Plan {
    /// Computes what `folder` lacks. Stopping early is no error: what has finished is stored.
    pub fn run(&self, folder: &Path, options: RunOptions, watcher: &dyn Watcher) -> Result<Progress, Error> {
        self.holds_others(folder, options.overwrite)?;
        if !options.summarise_only {
            self.check_commands()?;
        }
        let _lock = lock::acquire(folder, options.shard, watcher)?;
        self.claim(folder, options.overwrite)?;
        let inventory = tidy::tidy(folder, &self.layout, options, watcher)?;
        let shard = options.shard.unwrap_or(Shard::WHOLE);
        let missing = inventory.missing(&self.layout, shard);
        let mut computed = 0;
        if missing > 0 && !options.summarise_only {
            self.withdraw_summary(folder)?;
            computed = schedule::compute(self, &inventory, folder, shard, watcher)?;
        }
        if options.shard.is_none() {
            self.summarise(folder)?;
        }
        Ok(Progress { computed, missing: missing - computed })
    }
}
