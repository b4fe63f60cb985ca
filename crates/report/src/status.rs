//! What a study's folder holds, and what it lacks.

use stickbreak_runner::study::{Inventory, Layout, Shard, Tally};

use crate::Sheet;

/// Such as `3-5, 9, ...`.
fn runs(numbers: impl Iterator<Item = usize>) -> String {
    const MOST: usize = 4;
    let mut runs: Vec<(usize, usize)> = Vec::new();
    for number in numbers {
        match runs.last_mut() {
            Some((_, last)) if *last + 1 == number => *last = number,
            _ => runs.push((number, number)),
        }
        if runs.len() > MOST {
            break;
        }
    }
    let show = |(place, &(first, last)): (usize, &(usize, usize))| match place {
        MOST => "...".to_owned(),
        _ if first == last => first.to_string(),
        _ => format!("{first}-{last}"),
    };
    runs.iter().enumerate().map(show).collect::<Vec<_>>().join(", ")
}

/// How much of each cell is done.
pub fn plan_sheet(layout: &Layout, inventory: &Inventory) -> Sheet {
    let mut sheet = Sheet::new(
        "",
        3,
        ["cell", "settings", "method", "done", "failed", "unconverged", "missing", "missing replicates"],
    );
    for (index, tally) in inventory.tallies.iter().enumerate() {
        let (cell, method) = (index / layout.methods.len(), index % layout.methods.len());
        let labels = [layout.cells[cell].id.clone(), layout.label(cell), layout.methods[method].0.clone()];
        let counts = [tally.done, tally.failed, tally.unconverged, layout.replicates - tally.done]
            .map(|count| count.to_string());
        sheet.rows.push(labels.into_iter().chain(counts).chain([runs(inventory.gaps(cell, method))]).collect());
    }
    sheet.without_empty_columns()
}

/// What `stickbreak status` prints.
pub fn status_text(layout: &Layout, inventory: &Inventory, incomplete: &[Shard]) -> String {
    let (planned, Tally { done, failed, unconverged }) =
        (inventory.tallies.len() * layout.replicates, inventory.total());
    let mut text = format!(
        "{}\n{}: {done} of {planned} fits done, {} missing, {failed} failed, {unconverged} unconverged, {} stale\n",
        plan_sheet(layout, inventory).terminal(),
        if done == planned { "complete" } else { "partial" },
        planned - done,
        inventory.stale,
    );
    if !incomplete.is_empty() {
        text +=
            &format!("incomplete shards: {}\n", incomplete.iter().map(Shard::to_string).collect::<Vec<_>>().join(" "));
    }
    text
}
