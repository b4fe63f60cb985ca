//! What a folder holds, measured against what a study should hold.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use fixedbitset::FixedBitSet;
use stickbreak_tables::{Table, read_parquet};

use super::job::{Job, Status};
use super::{Layout, Shard};
use crate::folder;

pub(super) const ESTIMATES: &str = "estimates";
pub(super) const TIMINGS: &str = "timings";
pub(super) const STALE: &str = "stale";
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
pub(super) struct Stored {
    pub rows: std::ops::Range<usize>,
    /// Nothing if it is stale.
    pub job: Option<Job>,
    pub status: Status,
}

pub(super) fn fits(table: &Table, layout: &Layout) -> io::Result<Vec<Stored>> {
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

pub(super) fn fits_in(path: &Path, layout: &Layout) -> io::Result<Vec<Stored>> {
    read(path, Some(&IDENTITY))?.map_or(Ok(Vec::new()), |table| fits(&table, layout))
}

pub(super) fn file_names(folders: &[&Path]) -> io::Result<BTreeSet<String>> {
    let paths = folders.iter().map(|folder| folder::list(folder)).collect::<io::Result<Vec<_>>>()?;
    let names = paths.iter().flatten().filter_map(|path| path.file_name()?.to_str());
    Ok(names.filter(|name| name.starts_with("shard-") && name.ends_with(".parquet")).map(str::to_owned).collect())
}

pub(super) fn read(path: &Path, only: Option<&[&str]>) -> io::Result<Option<Table>> {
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
                for fit in fits_in(&folder.join(name), layout)? {
                    match fit.job {
                        Some(job) => _ = inventory.add(job, fit.status),
                        None => inventory.stale += 1,
                    }
                }
            }
        }
        Ok(inventory)
    }

    /// Over all cells and methods.
    pub fn total(&self) -> Tally {
        let sum = |count: fn(&Tally) -> usize| self.tallies.iter().map(count).sum();
        Tally { done: sum(|own| own.done), failed: sum(|own| own.failed), unconverged: sum(|own| own.unconverged) }
    }

    fn bit(&self, job: Job) -> usize {
        (job.cell * self.methods + job.method) * self.replicates + job.replicate - 1
    }

    pub(super) fn has(&self, job: Job) -> bool {
        job.replicate <= self.replicates && self.done[self.bit(job)]
    }

    /// False for a fit that is counted already, or lies beyond the number of replicates.
    pub(super) fn add(&mut self, job: Job, status: Status) -> bool {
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
