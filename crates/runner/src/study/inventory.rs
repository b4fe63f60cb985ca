//! What a folder holds, measured against what a study should hold.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;
use std::time::Duration;

use fixedbitset::FixedBitSet;
use stickbreak_tables::{Table, read_parquet, write_parquet};

use super::job::{Job, Status};
use super::{Layout, RunOptions, Shard};
use crate::{Error, Watcher, folder};

pub(super) const ESTIMATES: &str = "estimates";
pub(super) const TIMINGS: &str = "timings";
const STALE: &str = "stale";
const IDENTITY: [&str; 6] = ["cell", "method", "replicate", "fingerprint", "variable", "status"];

/// Counts of fits.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    /// The failed and unconverged included.
    pub done: usize,
    /// Those that gave an error.
    pub failed: usize,
    /// Those whose chains fell short of the diagnostics.
    pub unconverged: usize,
}

/// Which of a study's fits a folder holds.
pub struct Inventory {
    methods: usize,
    replicates: usize,
    done: FixedBitSet,
    /// By cell, then method.
    pub tallies: Vec<Tally>,
    /// Fits made with other settings, or of cells and methods that the study no longer has.
    pub stale: usize,
}

/// A stored row that belongs to the study.
pub(super) struct Place {
    pub row: usize,
    pub cell: usize,
    pub method: usize,
    pub replicate: usize,
    pub variable: usize,
    pub status: Status,
}

/// The rows of one stored fit.
struct Stored {
    rows: std::ops::Range<usize>,
    /// Nothing if it is stale.
    job: Option<Job>,
    status: Status,
}

fn fits(table: &Table, layout: &Layout) -> io::Result<Vec<Stored>> {
    let (cells, methods) = (table.texts("cell")?, table.texts("method")?);
    let (replicates, fingerprints) = (table.integers("replicate")?, table.integers("fingerprint")?);
    let (statuses, places) = (table.texts("status").ok(), layout.cell_places());
    let cell_places: Vec<_> = cells.levels.iter().map(|id| places.get(id.as_str()).copied()).collect();
    let method_places: Vec<_> = methods.levels.iter().map(|name| layout.method_place(name)).collect();
    let identity = |row: usize| (cells.codes[row], methods.codes[row], replicates[row], fingerprints[row]);
    let job = |row: usize| {
        let (cell, method) = (cell_places[cells.codes[row]? as usize]?, method_places[methods.codes[row]? as usize]?);
        let replicate = usize::try_from(replicates[row]).ok().filter(|&replicate| replicate > 0)?;
        (fingerprints[row] == layout.fingerprint(cell, method, replicate)).then_some(Job { cell, replicate, method })
    };
    let mut fits: Vec<Stored> = Vec::new();
    for row in 0..table.rows() {
        match fits.last_mut() {
            Some(last) if identity(last.rows.start) == identity(row) => last.rows.end += 1,
            _ => fits.push(Stored {
                rows: row..row + 1,
                job: job(row),
                status: Status::from_name(statuses.and_then(|texts| texts.get(row))),
            }),
        }
    }
    Ok(fits)
}

fn file_names(folders: &[&Path]) -> io::Result<BTreeSet<String>> {
    let paths = folders.iter().map(|folder| folder::list(folder)).collect::<io::Result<Vec<_>>>()?;
    let names = paths.iter().flatten().filter_map(|path| path.file_name()?.to_str());
    Ok(names.filter(|name| name.starts_with("shard-") && name.ends_with(".parquet")).map(str::to_owned).collect())
}

fn read(path: &Path, only: Option<&[&str]>) -> io::Result<Option<Table>> {
    let hint = |error: io::Error| {
        io::Error::new(
            error.kind(),
            format!("{error}\nhelp: if the file is damaged, delete it; its rows will be computed again"),
        )
    };
    folder::if_present(read_parquet(path, only).map_err(hint))
}

impl Inventory {
    pub(super) fn empty(layout: &Layout) -> Self {
        let (methods, replicates) = (layout.methods.len(), layout.replicates);
        let pairs = layout.cells.len() * methods;
        Self {
            methods,
            replicates,
            done: FixedBitSet::with_capacity(pairs * replicates),
            tallies: vec![Tally::default(); pairs],
            stale: 0,
        }
    }

    /// Changes nothing. Rows that were set aside and are current again count as done.
    pub fn of(out: &Path, layout: &Layout) -> io::Result<Self> {
        let mut inventory = Self::empty(layout);
        for folder in [out.join(ESTIMATES), out.join(STALE)] {
            for name in file_names(&[&folder])? {
                for fit in
                    read(&folder.join(name), Some(&IDENTITY))?.map_or(Ok(Vec::new()), |table| fits(&table, layout))?
                {
                    match fit.job {
                        Some(job) => _ = inventory.add(job, fit.status),
                        None => inventory.stale += 1,
                    }
                }
            }
        }
        Ok(inventory)
    }

    fn bit(&self, job: Job) -> usize {
        (job.cell * self.methods + job.method) * self.replicates + job.replicate - 1
    }

    pub(super) fn has(&self, job: Job) -> bool {
        job.replicate <= self.replicates && self.done[self.bit(job)]
    }

    /// False for a fit that is counted already, or lies beyond the number of replicates.
    fn add(&mut self, job: Job, status: Status) -> bool {
        if job.replicate > self.replicates || self.done.put(self.bit(job)) {
            return false;
        }
        let tally = &mut self.tallies[job.cell * self.methods + job.method];
        tally.done += 1;
        tally.failed += usize::from(status == Status::Failed);
        tally.unconverged += usize::from(status == Status::Unconverged);
        true
    }

    /// The number of this shard's fits that are still to do.
    pub fn missing(&self, layout: &Layout, shard: Shard) -> usize {
        let of_cell = |cell: usize| {
            let lacking =
                move |replicate| (0..self.methods).filter(|&method| !self.has(Job { cell, replicate, method })).count();
            shard.replicates(&layout.cells[cell], self.replicates).map(lacking).sum::<usize>()
        };
        (0..layout.cells.len()).map(of_cell).sum()
    }

    /// The missing replicates of one cell and method.
    pub fn gaps(&self, cell: usize, method: usize) -> impl Iterator<Item = usize> {
        (1..=self.replicates).filter(move |&replicate| !self.has(Job { cell, replicate, method }))
    }

    /// The incomplete shards, if the folder's rows all came from one split into shards.
    pub fn missing_shards(&self, out: &Path, layout: &Layout) -> io::Result<Vec<Shard>> {
        let count = |name: &String| name.split('-').nth(3)?.parse().ok();
        let counts: BTreeSet<usize> =
            file_names(&[&out.join(ESTIMATES)])?.iter().filter_map(count).filter(|&count| count > 1).collect();
        Ok(counts.first().filter(|_| counts.len() == 1).map_or(Vec::new(), |&count| self.incomplete(layout, count)))
    }

    pub(super) fn incomplete(&self, layout: &Layout, count: usize) -> Vec<Shard> {
        (1..=count).map(|index| Shard { index, count }).filter(|&shard| self.missing(layout, shard) > 0).collect()
    }
}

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
        let fits_in = |path| read(path, Some(&IDENTITY))?.map_or(Ok(Vec::new()), |table| fits(&table, layout));
        let (here, there) = (fits_in(&live)?, fits_in(&aside)?);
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

/// Shows `visit` each file of `estimates/` with `columns`, and the rows in it that count.
pub(super) fn for_each_current(
    out: &Path,
    layout: &Layout,
    columns: &[&str],
    visit: impl FnMut(&Table, &[Place]) -> io::Result<()>,
) -> io::Result<Inventory> {
    for_each_file(&out.join(ESTIMATES), layout, columns, visit)
}

pub(super) fn for_each_file(
    folder: &Path,
    layout: &Layout,
    columns: &[&str],
    mut visit: impl FnMut(&Table, &[Place]) -> io::Result<()>,
) -> io::Result<Inventory> {
    let (mut inventory, columns) = (Inventory::empty(layout), [&IDENTITY, columns].concat());
    for name in file_names(&[folder])? {
        let Some(table) = read(&folder.join(name), Some(&columns))? else { continue };
        let mut places = Vec::new();
        for Stored { rows, job, status } in fits(&table, layout)? {
            let Some(Job { cell, replicate, method }) = job.filter(|&job| inventory.add(job, status)) else { continue };
            let rows = rows.take(layout.cells[cell].variables.len()).enumerate();
            places.extend(rows.map(|(variable, row)| Place { row, cell, method, replicate, variable, status }));
        }
        visit(&table, &places)?;
    }
    Ok(inventory)
}
