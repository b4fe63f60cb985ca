//! Moves a study's rows between `estimates/` and `stale/`, so that no edit of its config loses any.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;
use std::time::Duration;

use stickbreak_tables::{Table, write_parquet};

use super::inventory::{ESTIMATES, STALE, Stored, TIMINGS, file_names, fits, fits_in, read};
use super::job::Status;
use super::{Inventory, Layout, RunOptions};
use crate::{Error, Watcher, folder};

/// Leaves only current rows in `estimates/`, each once. The others go to `stale/`, and come back when they are current again.
pub(super) fn tidy(
    out: &Path,
    layout: &Layout,
    options: RunOptions,
    watcher: &dyn Watcher,
) -> Result<Inventory, Error> {
    let (live, aside) = (out.join(ESTIMATES), out.join(STALE));
    let (mut inventory, mut moved) = (Inventory::empty(layout), 0);
    // Another shard of the same split holds none of this one's rows.
    let is_sibling = |name: &str| {
        options
            .shard
            .is_some_and(|own| name.contains(&format!("-of-{}-", own.count)) && !name.starts_with(&own.prefix()))
    };
    for name in file_names(&[&live, &aside])?.iter().filter(|name| !is_sibling(name)) {
        let (live, aside) = (live.join(name), aside.join(name));
        let (here, there) = (fits_in(&live, layout)?, fits_in(&aside, layout)?);
        let unwanted = |fit: &Stored, inventory: &Inventory| {
            fit.job.is_some_and(|job| {
                options.shard.is_none()
                    && (inventory.has(job) || (options.retry_failed && fit.status == Status::Failed))
            })
        };
        if here.iter().all(|fit| fit.job.is_some() && !unwanted(fit, &inventory))
            && there.iter().all(|fit| fit.job.is_none())
        {
            here.iter().for_each(|fit| _ = fit.job.map(|job| inventory.add(job, fit.status)));
            continue;
        }
        moved += here.iter().filter(|fit| fit.job.is_none()).count();
        let mut both = [read(&live, None)?, read(&aside, None)?].into_iter().flatten();
        let Some(mut all) = both.next() else { continue };
        both.try_for_each(|more| all.append(&more))?;
        let (mut current, mut stale, mut seen) = (Vec::new(), Vec::new(), BTreeSet::new());
        for fit in fits(&all, layout)? {
            let first = fit.rows.start;
            let is_new = seen.insert((
                all.texts("cell")?.codes[first],
                all.integers("replicate")?[first],
                all.integers("fingerprint")?[first],
            ));
            // A crash between the writes below leaves a fit in both files, where its copies may be neighbours.
            let variables = &all.texts("variable")?.codes;
            let rows = fit.rows.clone().take_while(|&row| row == first || variables[row] != variables[first]);
            match fit.job {
                _ if !is_new || unwanted(&fit, &inventory) => {}
                Some(job) => {
                    inventory.add(job, fit.status);
                    current.extend(rows);
                }
                None => stale.extend(rows),
            }
        }
        // In this order every row is in one file or the other at every moment.
        if !stale.is_empty() {
            replace(&aside, &all.take(&[&stale[..], &current].concat()))?;
        }
        replace(&live, &all.take(&current))?;
        replace(&aside, &all.take(&stale))?;
    }
    if moved > 0 {
        watcher.note(&format!("{moved} stored fits no longer match the study, and were moved to {}", aside.display()));
    }
    if options.shard.is_none() {
        [live, aside, out.join(TIMINGS)].iter().try_for_each(|folder| remove_abandoned(folder))?;
    }
    Ok(inventory)
}

fn replace(path: &Path, table: &Table) -> io::Result<()> {
    if table.rows() == 0 {
        return folder::remove_file(path);
    }
    path.parent().into_iter().try_for_each(folder::create)?;
    write_parquet(path, table)
}

/// The hidden files of writes that a kill cut short.
fn remove_abandoned(folder: &Path) -> io::Result<()> {
    let is_old = |path: &Path| {
        path.metadata()
            .and_then(|file| file.modified())
            .is_ok_and(|time| time.elapsed().is_ok_and(|age| age > Duration::from_secs(600)))
    };
    folder::list(folder)?
        .iter()
        .filter(|path| path.extension().is_some_and(|ending| ending == "tmp") && is_old(path))
        .try_for_each(|path| folder::remove_file(path))
}
