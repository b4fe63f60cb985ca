use std::path::PathBuf;

use clap::Args;
use stickbreak::Error;

use super::OutputFile;
use crate::terminal::say;

const STARTERS: [(&str, &str); 3] = [
    ("study.toml", include_str!("../../starters/study.toml")),
    ("fit.toml", include_str!("../../starters/fit.toml")),
    ("example.csv", include_str!("../../starters/example.csv")),
];

/// Write commented configs for a study and a fit, with example data, that run as they stand
#[derive(Args)]
#[command(after_help = "Example: stickbreak init paper")]
pub struct Init {
    /// The folder to write them in
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// Replace files of the same names
    #[arg(long)]
    overwrite: bool,
}

impl Init {
    pub fn run(self) -> Result<(), Error> {
        let files = STARTERS.map(|(name, text)| {
            (OutputFile { out: Some(self.folder.join(name)), overwrite: self.overwrite }, text.as_bytes())
        });
        files.iter().try_for_each(|(file, bytes)| file.check_free(bytes))?;
        files.iter().try_for_each(|(file, bytes)| file.write(bytes))?;
        let [study, fit] = ["study.toml", "fit.toml"].map(|name| self.folder.join(name));
        say(&format!(
            "Edit these, or run them as they stand:\n  stickbreak study {}\n  stickbreak fit {}",
            study.display(),
            fit.display()
        ));
        Ok(())
    }
}
