use std::path::PathBuf;

use clap::Args;
use stickbreak::{Error, MODELS};

use super::{Destination, publish};

/// Put fits of the same rows side by side
#[derive(Args)]
#[command(after_help = "Example: stickbreak compare out/linear out/logarithmic")]
pub struct Compare {
    /// The fits' folders
    #[arg(num_args = 2.., required = true)]
    folders: Vec<PathBuf>,
    #[command(flatten)]
    destination: Destination,
}

impl Compare {
    pub fn run(self) -> Result<(), Error> {
        let comparison = stickbreak::fit::compare(&self.folders, MODELS)?;
        let out = self.destination.or_named(&format!("comparison-{}", &comparison.id[..6]));
        comparison.store(&out, self.destination.overwrite)?;
        publish(&out)
    }
}
