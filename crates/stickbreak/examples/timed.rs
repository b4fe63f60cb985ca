//! Fits a config through the library, with no files written and no report. `just everywhere` times it.

use std::path::PathBuf;

use stickbreak::fit::{FitConfig, FitPlan};
use stickbreak::{Error, MODELS, Unwatched};
use stickbreak_input::TomlFile;

fn main() -> Result<(), Error> {
    let file = TomlFile::read(&std::env::args_os().nth(1).map(PathBuf::from).unwrap_or_default())?;
    let mut config = FitConfig::read(&file.value, MODELS)?;
    let dataset = config.load(file.folder())?;
    println!("{}", FitPlan::new(config, dataset)?.run(&Unwatched)?.converged());
    Ok(())
}
