//! A study's `run.json` and summaries.

use std::path::Path;

use serde::{Deserialize, Serialize};
use stickbreak_input::BadInput;
use stickbreak_samplers::Model;
use stickbreak_tables::{Table, read_parquet, write_parquet};

use super::{Inventory, Layout, Origin, Plan, Shard, Tally, benchmark, performance, uniformity};
use crate::{Error, Kind, folder};

const KINDS: [Kind; 2] = [Kind::Study, Kind::Calibration];

/// A study's `run.json`.
#[derive(Deserialize, Serialize)]
pub struct StudyRun {
    /// Its config.
    #[serde(flatten)]
    pub origin: Origin,
    /// Of all its data and chains.
    pub seed: u64,
    /// True once every row is there and summarised.
    pub complete: bool,
    /// Nothing until the rows are summarised.
    pub fits_done: Option<usize>,
    /// Cells times methods times replicates.
    pub fits_planned: usize,
    /// Nothing until it has been summarised.
    pub converged: Option<bool>,
    /// What the user should know before quoting it.
    pub warnings: Vec<String>,
    /// Over all fits. Nothing until it has been summarised.
    pub sampling_cpu_seconds: Option<f64>,
    /// What it computes.
    pub layout: Layout,
}

/// A study's summaries, read back from its folder.
pub struct StoredStudy {
    /// Its `run.json`.
    pub run: StudyRun,
    /// Bias, coverage and the other measures.
    pub performance: Table,
    /// Times and effective draws.
    pub benchmark: Table,
    /// The test of a calibration's ranks.
    pub calibration: Option<Table>,
}

impl StudyRun {
    /// From a study's folder.
    pub fn read(out: &Path) -> Result<Self, BadInput> {
        folder::read_run_as(out, &KINDS)
    }

    /// The layout that running the study again would have: its config may have been edited since.
    pub fn present_layout(&self, models: &[Model]) -> Layout {
        let plan =
            self.origin.file.as_ref().and_then(|file| Origin::plan(file, self.origin.flags.clone(), models).ok());
        plan.map_or_else(|| self.layout.clone(), |plan| plan.layout)
    }
}

impl StoredStudy {
    /// From a study's folder, once it has been summarised.
    pub fn open(out: &Path) -> Result<Self, Error> {
        let run = StudyRun::read(out)?;
        if run.fits_done.is_none() {
            let help = format!("run: stickbreak study {} --summarise-only", out.display());
            return Err(BadInput::new(format!("the rows in {} are not summarised yet", out.display()))
                .help(help)
                .into());
        }
        let read = |name: &str| read_parquet(&out.join(name), None);
        let calibration = folder::if_present(read("calibration.parquet"))?;
        Ok(Self { run, performance: read("performance.parquet")?, benchmark: read("benchmark.parquet")?, calibration })
    }
}

impl Plan {
    fn unsummarised(&self) -> StudyRun {
        let Layout { replicates, cells, methods, .. } = &self.layout;
        StudyRun {
            origin: self.origin.clone(),
            seed: self.seed,
            complete: false,
            fits_done: None,
            fits_planned: replicates * cells.len() * methods.len(),
            converged: None,
            warnings: Vec::new(),
            sampling_cpu_seconds: None,
            layout: self.layout.clone(),
        }
    }

    /// A folder is this study's if it has the same seed, and a cell in common or the same config file.
    pub(super) fn holds_others(&self, out: &Path, overwrite: bool) -> Result<bool, BadInput> {
        folder::holds_others(out, overwrite, |kind, run| {
            let Ok(StudyRun { seed, layout, origin, .. }) = StudyRun::deserialize(run) else { return false };
            let (ours, same_columns) =
                (self.layout.cell_places(), layout.cells[0].keys.keys().eq(self.layout.cells[0].keys.keys()));
            let related = layout.cells.iter().any(|cell| ours.contains_key(cell.id.as_str()))
                || (origin.file.is_some() && origin.file == self.origin.file);
            kind == self.kind && seed == self.seed && same_columns && related
        })
    }

    /// What `out` already holds of this study.
    pub fn inventory(&self, out: &Path, overwrite: bool) -> Result<Inventory, Error> {
        Ok(if self.holds_others(out, overwrite)? {
            Inventory::empty(&self.layout)
        } else {
            Inventory::of(out, &self.layout)?
        })
    }

    pub(super) fn claim(&self, out: &Path, overwrite: bool) -> Result<(), Error> {
        folder::create(out)?;
        if self.holds_others(out, overwrite)? {
            folder::clear(out)?;
        }
        match StudyRun::read(out) {
            Ok(run)
                if run.layout == self.layout
                    && run.origin.config == self.origin.config
                    && run.origin.folder == self.origin.folder =>
            {
                Ok(())
            }
            _ => self.write_unsummarised(out),
        }
    }

    /// A summary must not outlive the rows that it describes.
    pub(super) fn withdraw_summary(&self, out: &Path) -> Result<(), Error> {
        if StudyRun::read(out)?.fits_done.is_some() { self.write_unsummarised(out) } else { Ok(()) }
    }

    fn write_unsummarised(&self, out: &Path) -> Result<(), Error> {
        folder::write_run(out, self.kind, &self.unsummarised())?;
        folder::remove(out, &folder::SUMMARIES)
    }

    pub(super) fn summarise(&self, out: &Path) -> Result<(), Error> {
        let layout = &self.layout;
        let (measured, timed) = rayon::join(|| performance::measure(out, layout), || benchmark::measure(out, layout));
        let ((performance, inventory), (benchmark, seconds)) = (measured?, timed?);
        write_parquet(&out.join("performance.parquet"), &performance)?;
        write_parquet(&out.join("benchmark.parquet"), &benchmark)?;
        if self.kind == Kind::Calibration {
            write_parquet(&out.join("calibration.parquet"), &uniformity::test_ranks(out, layout)?)?;
        }
        let mut run = self.unsummarised();
        let Tally { done, failed, unconverged } = inventory.total();
        if done < run.fits_planned {
            let shards: Vec<String> =
                inventory.missing_shards(out, layout)?.iter().take(50).map(Shard::to_string).collect();
            let gap =
                if shards.is_empty() { String::new() } else { format!("; incomplete shards: {}", shards.join(", ")) };
            run.warnings.push(format!(
                "PARTIAL: {done} of {} fits are done{gap}. Run the study again to finish it",
                run.fits_planned
            ));
        }
        run.warnings.extend(
            (failed > 0).then(|| format!("{failed} of {done} fits failed; their rows give the reason in `message`")),
        );
        run.warnings.extend(
            (unconverged > 0)
                .then(|| format!("{unconverged} of {done} fits did not converge; they are kept in every measure")),
        );
        (run.complete, run.fits_done) = (done == run.fits_planned, Some(done));
        (run.converged, run.sampling_cpu_seconds) = (Some(unconverged == 0), Some(seconds));
        Ok(folder::write_run(out, self.kind, &run)?)
    }
}
