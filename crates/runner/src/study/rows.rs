//! Outcomes as the tables of `estimates/` and `timings/`.

use stickbreak_tables::{Column, Table};

use super::Layout;
use super::job::{Job, Outcome, Row, Status};

fn identify<'a>(layout: &Layout, table: Table, jobs: impl Iterator<Item = &'a Job> + Clone) -> Table {
    let methods = Column::Texts(layout.methods.iter().map(|(name, _)| Some(name)).collect());
    table
        .with_counts("replicate", jobs.clone().map(|job| job.replicate))
        .with("method", methods.take(&jobs.map(|job| job.method).collect::<Vec<_>>()))
}

fn fingerprints<'a>(layout: &Layout, jobs: impl Iterator<Item = &'a Job>) -> Column {
    Column::Integers(jobs.map(|job| layout.fingerprint(job.cell, job.method, job.replicate)).collect())
}

pub(super) fn estimates(layout: &Layout, finished: &[&(Job, Outcome)]) -> Table {
    let rows: Vec<(&Job, &Outcome, usize)> = finished
        .iter()
        .flat_map(|(job, outcome)| (0..outcome.rows.len()).map(move |index| (job, outcome, index)))
        .collect();
    let jobs = rows.iter().map(|(job, ..)| *job);
    let numbers = |value: fn(&Row) -> f64| rows.iter().map(move |(_, outcome, index)| value(&outcome.rows[*index]));
    let messages = rows.iter().map(|(_, outcome, _)| Some(&outcome.message).filter(|message| !message.is_empty()));
    identify(layout, layout.key_columns(jobs.clone().map(|job| job.cell)), jobs.clone())
        .with_texts("variable", rows.iter().map(|(job, _, index)| &layout.cells[job.cell].variables[*index]))
        .with_numbers("truth", numbers(|row| row.truth))
        .with_numbers("estimate", numbers(|row| row.quote.estimate))
        .with_numbers("se", numbers(|row| row.quote.se))
        .with_numbers("lower", numbers(|row| row.quote.lower))
        .with_numbers("upper", numbers(|row| row.quote.upper))
        .with_numbers("raw_mean", numbers(|row| row.raw[0]))
        .with_numbers("raw_lower", numbers(|row| row.raw[1]))
        .with_numbers("raw_upper", numbers(|row| row.raw[2]))
        .with_numbers("rhat", numbers(|row| row.rhat))
        .with_numbers("ess_bulk", numbers(|row| row.ess_bulk))
        .with_numbers("rank", numbers(|row| row.rank))
        .with_texts("status", rows.iter().map(|(_, outcome, _)| Status::NAMES[outcome.status as usize]))
        .with("message", Column::Texts(messages.collect()))
        .with("fingerprint", fingerprints(layout, jobs))
}

pub(super) fn timings(layout: &Layout, finished: &[&(Job, Outcome)]) -> Table {
    let jobs = finished.iter().map(|(job, _)| job);
    let cells = Table::default().with_texts("cell", jobs.clone().map(|job| &layout.cells[job.cell].id));
    // Effective draws count only where the chains agree.
    let effective = |outcome: &Outcome| {
        let least = outcome.rows.iter().map(|row| row.ess_bulk).fold(f64::NAN, f64::min);
        if outcome.status == Status::Ok { least } else { 0.0 * least }
    };
    identify(layout, cells, jobs.clone())
        .with_numbers("seconds", finished.iter().map(|(_, outcome)| outcome.cost.sampling + outcome.cost.other))
        .with_numbers("sampling_seconds", finished.iter().map(|(_, outcome)| outcome.cost.sampling))
        .with_numbers("effective_draws", finished.iter().map(|(_, outcome)| effective(outcome)))
        .with("fingerprint", fingerprints(layout, jobs))
}
