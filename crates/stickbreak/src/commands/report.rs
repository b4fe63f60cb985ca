use std::path::PathBuf;

use clap::Args;
use stickbreak::Error;

/// Print stored results, and rebuild their page and figures
#[derive(Args)]
#[command(after_help = "Example: stickbreak report out/quickstart")]
pub struct Report {
    /// A folder of results
    folder: PathBuf,
}

impl Report {
    pub fn run(self) -> Result<(), Error> {
        super::publish(&self.folder)
    }
}
