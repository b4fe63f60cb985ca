//! Time and effective draws per second, by cell and method.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use stickbreak_numerics::running::Mean;
use stickbreak_tables::Table;

use super::Layout;
use super::inventory::{TIMINGS, for_each_file};

const COLUMNS: [&str; 3] = ["seconds", "sampling_seconds", "effective_draws"];

/// Also gives the study's sampling time.
pub(super) fn measure(out: &Path, layout: &Layout) -> io::Result<(Table, f64)> {
    let mut groups: BTreeMap<(usize, usize), [Mean; 3]> = BTreeMap::new();
    for_each_file(&out.join(TIMINGS), layout, &COLUMNS, |table, places| {
        let columns = COLUMNS.iter().map(|name| table.numbers(name)).collect::<io::Result<Vec<_>>>()?;
        for place in places {
            let means = groups.entry((place.cell, place.method)).or_default();
            means.iter_mut().zip(&columns).for_each(|(mean, column)| mean.add(column[place.row]));
        }
        Ok(())
    })?;
    let table = layout
        .key_columns(groups.keys().map(|(cell, _)| *cell))
        .with_texts("method", groups.keys().map(|(_, method)| &layout.methods[*method].0))
        .with_counts("replicates", groups.values().map(|[seconds, ..]| seconds.count))
        .with_numbers("seconds", groups.values().map(|[seconds, ..]| seconds.value()))
        .with_numbers("seconds_mcse", groups.values().map(|[seconds, ..]| seconds.error()))
        .with_numbers("sampling_seconds", groups.values().map(|[_, sampling, _]| sampling.value()))
        .with_numbers("ess_per_second", groups.values().map(|[_, sampling, draws]| draws.value() / sampling.value()));
    Ok((table, groups.values().map(|[_, sampling, _]| sampling.total()).sum()))
}
