use std::path::PathBuf;

use clap::Args;
use stickbreak::report::status_text;
use stickbreak::study::{Inventory, StudyRun};
use stickbreak::{Error, MODELS};
use stickbreak_runner::{Kind, read_run};

use crate::terminal::print;

/// Show what a study has done, and what is missing, failed or stale
#[derive(Args)]
#[command(after_help = "Example: stickbreak status out/quickstart")]
pub struct Status {
    /// A folder of results
    folder: PathBuf,
}

impl Status {
    pub fn run(self) -> Result<(), Error> {
        if let (Kind::Fit | Kind::Comparison, _) = read_run(&self.folder)? {
            return super::show(&stickbreak::report::page(&self.folder, MODELS)?);
        }
        let layout = StudyRun::read(&self.folder)?.present_layout(MODELS);
        let inventory = Inventory::of(&self.folder, &layout)?;
        Ok(print(&status_text(&layout, &inventory, &inventory.missing_shards(&self.folder, &layout)?))?)
    }
}
