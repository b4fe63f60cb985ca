//! An estimate of what the missing part of a study will cost, from a short trial.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rayon::prelude::*;

use super::job::{Job, SharedData};
use super::schedule::{Quiet, missing_jobs};
use super::{Inventory, Plan, Shard};
use crate::sampling::Context;
use crate::{Error, Watcher};

/// Measured on studies of `ald`, timings included.
const BYTES_PER_ROW: usize = 85;

/// What the missing part of a study should take.
pub struct Forecast {
    /// How many are missing.
    pub fits: usize,
    /// Over all threads.
    pub cpu_seconds: f64,
    /// False if the trial ran out of time before it had tried every cell and method.
    pub complete: bool,
    /// On disk.
    pub bytes: usize,
}

impl Plan {
    /// Tries a few replicates of each cell and method for at most `budget`, and stores nothing.
    pub fn forecast(
        &self,
        inventory: &Inventory,
        shard: Shard,
        budget: Duration,
        watcher: &dyn Watcher,
    ) -> Result<Forecast, Error> {
        self.check_commands()?;
        let layout = &self.layout;
        let mut missing: HashMap<(usize, usize), usize> = HashMap::new();
        missing_jobs(layout, inventory, shard).for_each(|job| *missing.entry((job.cell, job.method)).or_default() += 1);
        let (start, fastest) = (Instant::now(), Mutex::new(HashMap::new()));
        let quiet = Quiet(watcher, || start.elapsed() > budget);
        let trials = (1..=layout.replicates.min(3))
            .flat_map(|replicate| missing.keys().map(move |&(cell, method)| Job { cell, replicate, method }));
        trials.take_while(|_| !quiet.should_stop()).par_bridge().for_each(|job| {
            let start = Instant::now();
            if self.perform(job, &SharedData::new(), Context { parallel: false, watcher: &quiet }).is_some() {
                // The first call also pays for starting up.
                let mut fastest = fastest.lock().expect("no holder panics");
                let seconds = fastest.entry((job.cell, job.method)).or_insert(f64::MAX);
                *seconds = start.elapsed().as_secs_f64().min(*seconds);
            }
        });
        watcher.check()?;
        let fastest = fastest.into_inner().expect("no holder panics");
        let typical = if fastest.is_empty() {
            budget.as_secs_f64()
        } else {
            fastest.values().sum::<f64>() / fastest.len() as f64
        };
        Ok(Forecast {
            fits: missing.values().sum(),
            cpu_seconds: missing
                .iter()
                .map(|(pair, &count)| count as f64 * fastest.get(pair).unwrap_or(&typical))
                .sum(),
            complete: fastest.len() == missing.len(),
            bytes: missing
                .iter()
                .map(|(&(cell, _), count)| count * layout.cells[cell].variables.len() * BYTES_PER_ROW)
                .sum(),
        })
    }
}
