//! Differences between methods on the same data sets, whose errors are far below those of two separate measures.

use std::collections::HashMap;
use std::path::Path;

use stickbreak_input::{BadInput, suggest};
use stickbreak_numerics::running::Mean;
use stickbreak_tables::Table;

use super::Layout;
use super::inventory::for_each_current;
use super::performance::{COLUMNS, Groups, Measure, Parts, tabulate, values_at};
use crate::Error;

const NAMES: [&str; 7] = ["mean", "bias", "mse", "coverage", "width", "power", "failed"];

fn terms(parts: Parts<f64>) -> [f64; 7] {
    [parts.estimate, parts.error, parts.squared_error, parts.covers, parts.width, parts.rejects, parts.failed]
}

/// Each other method's measures less those of `reference`, over the replicates where both have a value.
pub fn paired_differences(out: &Path, layout: &Layout, reference: &str) -> Result<Table, Error> {
    let names: Vec<&str> = layout.methods.iter().map(|(name, _)| name.as_str()).collect();
    let reference = layout.method_place(reference).ok_or_else(|| {
        BadInput::new(format!("the study has no method `{reference}`")).help(suggest(reference, &names))
    })?;
    let mut baseline: HashMap<(usize, usize), Vec<[f64; 7]>> = HashMap::new();
    for_each_current(out, layout, &COLUMNS, |table, places| {
        let values = values_at(table)?;
        for place in places.iter().filter(|place| place.method == reference) {
            let replicates =
                baseline.entry((place.cell, place.variable)).or_insert_with(|| vec![[f64::NAN; 7]; layout.replicates]);
            replicates[place.replicate - 1] = terms(Parts::of(values(place.row), place.status));
        }
        Ok(())
    })?;
    let mut groups: Groups<[Mean; 7]> = Groups::new();
    for_each_current(out, layout, &COLUMNS, |table, places| {
        let values = values_at(table)?;
        for place in places.iter().filter(|place| place.method != reference) {
            let Some(theirs) = baseline.get(&(place.cell, place.variable)) else { continue };
            let pairs = terms(Parts::of(values(place.row), place.status)).into_iter().zip(theirs[place.replicate - 1]);
            let means = groups.entry((place.cell, place.method, place.variable)).or_default();
            means.iter_mut().zip(pairs).for_each(|(mean, (own, theirs))| mean.add(own - theirs));
        }
        Ok(())
    })?;
    let rows = groups.iter().flat_map(|(&group, means)| {
        NAMES.iter().zip(means).map(move |(name, mean)| (group, Measure::mean(name, mean)))
    });
    Ok(tabulate(layout, rows))
}
