//! A whole study in memory, with no files and so no resuming.

use rayon::prelude::*;
use stickbreak_tables::Table;

use super::job::{Job, SharedData};
use super::performance::{Groups, Parts, of_groups, values_at};
use super::{Plan, rows};
use crate::sampling::Context;
use crate::{Error, Watcher};

/// The tables that a study's folder would hold.
pub struct Results {
    /// A row for each cell, replicate, method and variable.
    pub estimates: Table,
    /// A row for each cell, method, variable and measure.
    pub performance: Table,
}

impl Plan {
    /// Its rows are those that [`Plan::run`] stores, bit for bit.
    pub fn run_in_memory(&self, watcher: &dyn Watcher) -> Result<Results, Error> {
        self.check_commands()?;
        let (layout, context) = (&self.layout, Context { parallel: false, watcher });
        let of_replicate = |index: usize| {
            let (cell, replicate, data) = (index / layout.replicates, index % layout.replicates + 1, SharedData::new());
            let jobs = (0..layout.methods.len()).map(move |method| Job { cell, replicate, method });
            jobs.map(move |job| {
                watcher.check().and_then(|()| Ok((job, self.perform(job, &data, context).ok_or(Error::Interrupted)?)))
            })
        };
        let finished = (0..layout.cells.len() * layout.replicates).into_par_iter().flat_map_iter(of_replicate);
        let finished: Vec<_> = finished.collect::<Result<_, _>>()?;
        let (estimates, mut groups) =
            (rows::estimates(layout, &finished.iter().collect::<Vec<_>>()), Groups::<Parts<_>>::new());
        let places = finished.iter().flat_map(|(job, outcome)| {
            (0..outcome.rows.len()).map(move |variable| ((job.cell, job.method, variable), outcome.status))
        });
        for ((group, status), values) in places.zip((0..).map(values_at(&estimates)?)) {
            groups.entry(group).or_default().add(Parts::of(values, status));
        }
        Ok(Results { performance: of_groups(layout, &groups), estimates })
    }
}
