use std::path::PathBuf;

use clap::Args;
use stickbreak::study::Choice;
use stickbreak::tables::write_csv;
use stickbreak::{BadInput, Error};

use super::{Destination, open_plan, publish};
use crate::terminal::{Terminal, print, print_with};

/// Run one replicate of a study again as a whole fit, and check it against the stored row
#[derive(Args)]
#[command(
    after_help = "Example: stickbreak replay out/quickstart --cell n=100,quantile=0.9,errors=normal --method ald --replicate 7"
)]
pub struct Replay {
    /// A study's folder
    folder: PathBuf,
    /// The cell's id, or its keys such as n=100,errors=normal [default: the only cell]
    #[arg(long)]
    cell: Option<String>,
    /// [default: the only method]
    #[arg(long)]
    method: Option<String>,
    #[arg(long)]
    replicate: usize,
    #[command(flatten)]
    destination: Destination,
}

impl Replay {
    pub fn run(self) -> Result<(), Error> {
        if !self.folder.is_dir() {
            return Err(BadInput::new(format!("{} is not a folder", self.folder.display()))
                .help("give the folder of the study's results")
                .into());
        }
        let plan = open_plan(&self.folder, Default::default())?;
        let replay = plan.replay(&Choice { cell: self.cell, method: self.method, replicate: self.replicate })?;
        let fit = replay.fit.as_ref().map(|fit| fit.run(&Terminal::new(None))).transpose()?;
        let (rows, matches) = replay.check(fit.as_ref(), &self.folder, &Terminal::new(None))?;
        match &fit {
            Some(fit) => {
                let out = self.destination.out.unwrap_or_else(|| self.folder.join("replays").join(&fit.plan.id()[..8]));
                fit.store(&out, self.destination.overwrite)?;
                publish(&out)?;
            }
            None => print_with(|out| write_csv(&rows, out))?,
        }
        match matches {
            Some(true) => Ok(print("The replay matches the stored row, bit for bit.\n")?),
            Some(false) => Err(Error::Failed("the replay differs from the stored row".into())),
            None => Ok(print("The study has no current row for this fit to compare with.\n")?),
        }
    }
}
