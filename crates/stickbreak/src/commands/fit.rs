use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::{Value, json};
use stickbreak::fit::{FitConfig, FitPlan};
use stickbreak::{BadInput, Error, MODELS};
use stickbreak_input::TomlFile;

use super::{Destination, Effort, finite, publish, stem};
use crate::terminal::Terminal;

/// Fit a model to your data
#[derive(Args)]
#[command(after_help = "Example: stickbreak fit configs/data/engel.csv \"foodexp ~ income\" --quantile 0.5,0.9")]
pub struct Fit {
    /// A CSV, TSV, xlsx or Parquet file, or - for standard input; or a fit's TOML file
    source: PathBuf,
    /// Such as "y ~ x + group"
    formula: Option<String>,
    /// One of `stickbreak models` [default: ald]
    #[arg(long)]
    model: Option<String>,
    /// Quantile levels, with commas between them [default: 0.5]
    #[arg(long, value_delimiter = ',', value_parser = finite, allow_negative_numbers = true)]
    quantile: Option<Vec<f64>>,
    /// The probability of each interval [default: 0.95]
    #[arg(long, value_parser = finite)]
    level: Option<f64>,
    /// The column that the error law changes with, in dependent-uniform-mixture
    #[arg(long, value_name = "COLUMN")]
    varying: Option<String>,
    /// A column of 1 or true for observed, and 0 or false for censored
    #[arg(long, value_name = "COLUMN")]
    event: Option<String>,
    /// The side on which --event censors [default: right]
    #[arg(long, value_parser = ["right", "left"])]
    censored: Option<String>,
    /// A column of upper bounds; the response's column then holds the lower ones
    #[arg(long, value_name = "COLUMN")]
    upper: Option<String>,
    /// Responses at or below this are left-censored at it
    #[arg(long, value_parser = finite, allow_negative_numbers = true)]
    left_limit: Option<f64>,
    /// Responses at or above this are right-censored at it
    #[arg(long, value_parser = finite, allow_negative_numbers = true)]
    right_limit: Option<f64>,
    #[command(flatten)]
    reading: super::Reading,
    #[command(flatten)]
    effort: Effort,
    #[command(flatten)]
    destination: Destination,
}

impl Fit {
    fn plan(&self) -> Result<FitPlan, BadInput> {
        let flags = self.effort.flags(json!({
            "formula": self.formula, "model": self.model, "quantile": self.quantile, "level": self.level,
            "varying": self.varying, "event": self.event, "censored": self.censored, "upper": self.upper,
            "left_limit": self.left_limit, "right_limit": self.right_limit,
            "decimal": self.reading.decimal, "sheet": self.reading.sheet,
        }));
        let from = |mut table: Value, folder: &Path| {
            flags.iter().for_each(|(key, value)| table[key] = value.clone());
            let mut config = FitConfig::read(&table, MODELS)?;
            let dataset = config.load(folder)?;
            FitPlan::new(config, dataset)
        };
        if self.source.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
            let file = TomlFile::read(&self.source)?;
            return from(file.value.clone(), file.folder()).map_err(|error| file.locate(error, &flags));
        }
        if self.formula.is_none() {
            return Err(BadInput::new("a data file needs a formula after it")
                .help("such as: stickbreak fit data.csv \"y ~ x\""));
        }
        let path = self
            .source
            .to_str()
            .ok_or_else(|| BadInput::new("the data's path is not valid Unicode").help("rename the file"))?;
        from(json!({ "data": path }), Path::new("."))
    }

    pub fn run(self) -> Result<(), Error> {
        let plan = self.plan()?;
        let out = self.destination.or_named(&format!(
            "{}-{}-{}",
            stem(&self.source),
            plan.config.method.model.name,
            &plan.id()[..6]
        ));
        plan.check_folder(&out, self.destination.overwrite)?;
        let fit = plan.run(&Terminal::new(None))?;
        fit.store(&out, self.destination.overwrite)?;
        // The report reads the stored fit, and should not share memory with this one.
        drop(fit);
        drop(plan);
        publish(&out)
    }
}
