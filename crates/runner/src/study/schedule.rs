//! Fans the missing jobs out on rayon, and streams their rows to files.
//!
//! The jobs are cut, in a fixed order, into batches of one file each. A file is named by a hash of
//! its jobs and replaced whole as it fills. So threads never change its bytes, and two runs that
//! write one name write the same rows.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, TryRecvError, sync_channel};
use std::time::{Duration, Instant};

use rayon::prelude::*;
use stickbreak_numerics::seeds::Key;
use stickbreak_tables::write_parquet;

use super::inventory::{ESTIMATES, TIMINGS};
use super::job::{Job, Outcome, SharedData};
use super::{Inventory, Layout, Plan, Shard, rows};
use crate::sampling::Context;
use crate::{Error, Watcher, folder};

const ROWS_PER_FILE: usize = 32_768;
const SAVE_EVERY: Duration = Duration::from_secs(1);
/// Bounds the memory of rows that wait for the writer.
const QUEUE: usize = 16_384;

struct Batch {
    file: String,
    jobs: Vec<Job>,
}

/// Replicate by replicate, so that a stopped study has about as many of every cell.
pub(super) fn missing_jobs<'a>(
    layout: &'a Layout,
    inventory: &'a Inventory,
    shard: Shard,
) -> impl Iterator<Item = Job> + Send + 'a {
    let firsts: Vec<usize> =
        layout.cells.iter().map(|cell| shard.replicates(cell, usize::MAX).next().unwrap_or(1)).collect();
    let turns = (0..layout.replicates.div_ceil(shard.count))
        .flat_map(|turn| (0..layout.cells.len()).map(move |cell| (turn, cell)));
    let pairs = turns
        .map(move |(turn, cell)| (cell, firsts[cell] + turn * shard.count))
        .filter(|&(_, replicate)| replicate <= layout.replicates);
    let jobs = pairs
        .flat_map(|(cell, replicate)| (0..layout.methods.len()).map(move |method| Job { cell, replicate, method }));
    jobs.filter(|&job| !inventory.has(job))
}

fn batches(
    layout: &Layout,
    shard: Shard,
    mut jobs: impl Iterator<Item = Job> + Send,
) -> impl Iterator<Item = Arc<Batch>> + Send {
    std::iter::from_fn(move || {
        let (mut taken, mut rows, mut identity) = (Vec::new(), 0, Vec::new());
        while let Some(job) = (rows < ROWS_PER_FILE).then(|| jobs.next()).flatten() {
            rows += layout.cells[job.cell].variables.len();
            identity.extend(layout.cells[job.cell].id.bytes());
            identity.extend(
                [job.replicate as i64, layout.fingerprint(job.cell, job.method, job.replicate)]
                    .map(i64::to_le_bytes)
                    .as_flattened(),
            );
            taken.push(job);
        }
        let file =
            format!("{}{:010}-{}.parquet", shard.prefix(), taken.first()?.replicate, Key::new(0).with(identity).id());
        Some(Arc::new(Batch { file, jobs: taken }))
    })
}

/// Keeps a study's own stages off the progress bar, and adds a second reason to stop.
pub(super) struct Quiet<'a, F>(pub &'a dyn Watcher, pub F);

impl<F: Fn() -> bool + Sync> Watcher for Quiet<'_, F> {
    fn should_stop(&self) -> bool {
        self.0.should_stop() || self.1()
    }
}

/// The number of jobs that were computed and stored.
pub(super) fn compute(
    plan: &Plan,
    inventory: &Inventory,
    out: &Path,
    shard: Shard,
    watcher: &dyn Watcher,
) -> Result<usize, Error> {
    let (layout, total) = (&plan.layout, inventory.missing(&plan.layout, shard));
    [ESTIMATES, TIMINGS].iter().try_for_each(|name| folder::create(&out.join(name)))?;
    watcher.begin("fitting", total);
    let cannot_write = AtomicBool::new(false);
    let quiet = Quiet(watcher, || cannot_write.load(Ordering::Relaxed));
    // With few replicates, methods and chains take the spare threads.
    let parallel = total < 8 * rayon::current_num_threads() * layout.methods.len();
    let tasks = batches(layout, shard, missing_jobs(layout, inventory, shard)).flat_map(|batch| {
        let together = |a: &Job, b: &Job| !parallel && (a.cell, a.replicate) == (b.cell, b.replicate);
        let lengths: Vec<usize> = batch.jobs.chunk_by(together).map(<[Job]>::len).collect();
        lengths.into_iter().scan(0, move |end, length| {
            *end += length;
            Some((batch.clone(), *end - length..*end))
        })
    });
    let (sender, receiver) = sync_channel(QUEUE);
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            write(layout, out, receiver, watcher).inspect_err(|_| cannot_write.store(true, Ordering::Relaxed))
        });
        tasks.take_while(|_| !quiet.should_stop()).par_bridge().for_each(|(batch, places)| {
            let data = SharedData::new();
            for place in places {
                if let Some(outcome) = plan.perform(batch.jobs[place], &data, Context { parallel, watcher: &quiet }) {
                    sender.send((batch.clone(), place, outcome)).ok();
                }
            }
        });
        drop(sender);
        writer.thread().unpark();
        Ok(writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?)
    })
}

struct OpenFile {
    batch: Arc<Batch>,
    outcomes: Vec<Option<(Job, Outcome)>>,
    finished: usize,
    saved: usize,
}

impl OpenFile {
    fn save(&mut self, layout: &Layout, out: &Path) -> io::Result<()> {
        if self.saved < self.finished {
            let finished: Vec<_> = self.outcomes.iter().flatten().collect();
            // Timings go first: a row that counts as done then always has one.
            write_parquet(&out.join(TIMINGS).join(&self.batch.file), &rows::timings(layout, &finished))?;
            write_parquet(&out.join(ESTIMATES).join(&self.batch.file), &rows::estimates(layout, &finished))?;
            self.saved = self.finished;
        }
        Ok(())
    }
}

fn write(
    layout: &Layout,
    out: &Path,
    receiver: Receiver<(Arc<Batch>, usize, Outcome)>,
    watcher: &dyn Watcher,
) -> io::Result<usize> {
    let mut open: Vec<OpenFile> = Vec::new();
    let (mut count, mut next_save) = (0, Instant::now() + SAVE_EVERY);
    loop {
        let before = count;
        let state = loop {
            let (batch, place, outcome) = match receiver.try_recv() {
                Ok(message) => message,
                Err(state) => break Some(state),
            };
            let index = open.iter().position(|file| Arc::ptr_eq(&file.batch, &batch)).unwrap_or_else(|| {
                open.push(OpenFile {
                    outcomes: vec![None; batch.jobs.len()],
                    batch: batch.clone(),
                    finished: 0,
                    saved: 0,
                });
                open.len() - 1
            });
            open[index].outcomes[place] = Some((batch.jobs[place], outcome));
            open[index].finished += 1;
            count += 1;
            if open[index].finished == batch.jobs.len() {
                open.swap_remove(index).save(layout, out)?;
            }
            if count - before == QUEUE {
                break None;
            }
        };
        watcher.advance(count - before);
        let (ended, start) = (state == Some(TryRecvError::Disconnected), Instant::now());
        if ended || start >= next_save {
            open.iter_mut().try_for_each(|file| file.save(layout, out))?;
            // A slow shared disk is written less often.
            next_save = Instant::now() + (40 * start.elapsed()).clamp(SAVE_EVERY, 4 * SAVE_EVERY);
        }
        if ended {
            return Ok(count);
        }
        // Sleeping, not waiting on the channel, spares the workers a wake-up for every row.
        if state.is_some() {
            std::thread::park_timeout(Duration::from_millis(10));
        }
    }
}
