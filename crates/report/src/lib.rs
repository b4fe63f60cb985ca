//! Stored results as tables, figures and pages. Nothing here samples.

mod comparison;
mod digits;
mod fit;
mod page;
pub mod plot;
mod sheet;
mod status;
mod study;

use std::path::Path;

use stickbreak_runner::fit::{Comparison, StoredFit};
use stickbreak_runner::study::StoredStudy;
use stickbreak_runner::{Error, Kind, read_run};
use stickbreak_samplers::Model;

pub use comparison::comparison_page;
pub use digits::duration;
pub use page::Page;
pub use sheet::{Sheet, printable};
pub use status::{plan_sheet, status_text};
pub use study::{benchmark_sheet, measure_sheet};

/// The page of whatever results `folder` holds.
pub fn page(folder: &Path, models: &[Model]) -> Result<Page, Error> {
    match read_run(folder)?.0 {
        Kind::Fit => fit::page(&StoredFit::open(folder, models)?),
        Kind::Study | Kind::Calibration => Ok(study::page(&StoredStudy::open(folder)?)?),
        Kind::Comparison => Ok(comparison_page(&Comparison::open(folder)?)?),
    }
}
