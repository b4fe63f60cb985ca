use std::path::PathBuf;

use clap::Args;
use clap::builder::PossibleValuesParser;
use stickbreak::report::{benchmark_sheet, measure_sheet};
use stickbreak::study::{StoredStudy, measure_names, paired_differences};
use stickbreak::{BadInput, Error};

use super::OutputFile;
use crate::terminal::say;

const FORMATS: [&str; 4] = ["csv", "markdown", "latex", "text"];
const EXTENSIONS: [&str; 4] = ["csv", "md", "tex", "txt"];

/// Export a study's table for a paper, rounded to its standard errors
#[derive(Args)]
#[command(after_help = "Example: stickbreak table out/quickstart --versus rq --format latex")]
pub struct Table {
    /// A study's folder
    folder: PathBuf,
    /// The columns [default: bias, empirical_se, model_se, rmse, coverage, width]
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(measure_names()))]
    measures: Vec<String>,
    /// Show each other method's paired difference from this one
    #[arg(long, value_name = "METHOD")]
    versus: Option<String>,
    /// Show time and effective draws per second
    #[arg(long, conflicts_with_all = ["measures", "versus"])]
    benchmark: bool,
    /// [default: by the extension of --out, or else text]
    #[arg(long, value_parser = FORMATS)]
    format: Option<String>,
    #[command(flatten)]
    output: OutputFile,
}

impl Table {
    pub fn run(self) -> Result<(), Error> {
        let format = match &self.format {
            Some(format) => format,
            None => FORMATS[self.output.format(&EXTENSIONS)?.unwrap_or(3)],
        };
        let study = StoredStudy::open(&self.folder)?;
        let layout = &study.run.layout;
        let (table, usual): (_, &[&str]) = match &self.versus {
            Some(reference) => {
                (paired_differences(&self.folder, layout, reference)?, &["bias", "mse", "coverage", "width"])
            }
            None => (study.performance, &["bias", "empirical_se", "model_se", "rmse", "coverage", "width"]),
        };
        let asked: Vec<&str> = self.measures.iter().map(String::as_str).collect();
        let present = &table.texts("measure")?.levels;
        if let Some(absent) = asked.iter().find(|name| !present.iter().any(|own| own == *name)) {
            return Err(BadInput::new(format!("this table has no `{absent}`"))
                .help(format!("it has {}", present.join(", ")))
                .into());
        }
        let mut sheet = match self.benchmark {
            true => benchmark_sheet(&study.benchmark, layout)?,
            false => measure_sheet(&table, layout, if asked.is_empty() { usual } else { &asked }, format == "csv")?,
        };
        sheet.note.extend(
            self.versus.iter().map(|reference| {
                format!(" Each entry is the method's less that of {reference}, on the same data sets.")
            }),
        );
        study.run.warnings.iter().for_each(|warning| say(&format!("warning: {warning}")));
        let mut bytes = Vec::new();
        match format {
            "csv" => stickbreak::tables::write_csv(&sheet.to_table(), &mut bytes)?,
            "markdown" => bytes = sheet.markdown().into(),
            "latex" => bytes = sheet.latex().into(),
            _ => bytes = sheet.terminal().into(),
        }
        self.output.write(&bytes)
    }
}
