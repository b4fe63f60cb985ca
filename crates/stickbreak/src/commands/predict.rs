use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use stickbreak::fit::{Prediction, StoredFit, Target, covariate_grid};
use stickbreak::tables::data::{Data, Request};
use stickbreak::{BadInput, Error, MODELS};
use stickbreak_input::{Probability, parse};

use super::{OutputFile, Reading, finite};
use crate::terminal::{Terminal, say};

/// Predict quantiles, densities or probabilities from a stored fit
#[derive(Args)]
#[command(after_help = "Example: stickbreak predict out/engel --grid income --out curve.csv")]
pub struct Predict {
    /// A fit's folder
    folder: PathBuf,
    /// A file of new rows
    #[arg(long, value_name = "FILE", conflicts_with = "grid")]
    at: Option<PathBuf>,
    /// One or two covariates to vary, with the others at typical values; joint-mixture integrates them out [default: the first]
    #[arg(long, value_delimiter = ',', value_name = "COLUMNS")]
    grid: Option<Vec<String>>,
    /// Grid points for each numeric covariate
    #[arg(long, default_value_t = 50)]
    points: usize,
    #[arg(long, default_value = "quantile", value_parser = ["quantile", "density", "cdf", "survival", "mean", "joint-density", "covariate-density", "component"])]
    what: String,
    /// Levels to predict [default: the fitted ones]. Others rest on the model's error law
    #[arg(long, value_delimiter = ',', value_parser = finite, conflicts_with = "y")]
    quantile: Vec<f64>,
    /// Values of the response, on the formula's scale [default: 101 over its range]
    #[arg(long, value_delimiter = ',', value_parser = finite, allow_hyphen_values = true)]
    y: Vec<f64>,
    /// For a response log(column): take and give values in the column's own units
    #[arg(long)]
    original_scale: bool,
    /// The probability of each band [default: the fit's]
    #[arg(long, value_parser = finite)]
    level: Option<f64>,
    /// Predict from the prior, not the posterior
    #[arg(long)]
    prior: bool,
    /// Use at most this many of the stored draws [default: 4000]
    #[arg(long)]
    draws: Option<usize>,
    /// Write every draw, not their summary
    #[arg(long)]
    each_draw: bool,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    output: OutputFile,
}

impl Predict {
    pub fn run(self) -> Result<(), Error> {
        self.output.check_table_format()?;
        let target: Target = parse(&json!(self.what))?;
        parse::<Vec<Probability>>(&json!(self.quantile)).map_err(|error| error.under("quantile"))?;
        let (points, unused) =
            if target == Target::Quantile { (self.quantile, self.y) } else { (self.y, self.quantile) };
        if !unused.is_empty() || (target != Target::Quantile && !target.needs_response() && !points.is_empty()) {
            return Err(BadInput::new(
                "--quantile goes with --what quantile, and --y with a density or probability of the response",
            )
            .into());
        }
        let fit = StoredFit::open(&self.folder, MODELS)?;
        let covariates = fit.dataset.encoding.columns();
        let others_missing = fit.is_joint() || target == Target::Component;
        let at = match (&self.at, &self.grid) {
            (Some(path), _) if !covariates.is_empty() => {
                let columns = covariates.iter().map(|name| (*name).to_owned()).collect();
                let (decimal, sheet) = (parse(&json!(self.reading.decimal))?, self.reading.sheet);
                Data::read(path, &Request { columns, rest: false, decimal, sheet })?
            }
            (_, Some(names)) => covariate_grid(
                &fit,
                &names.iter().map(String::as_str).collect::<Vec<_>>(),
                self.points,
                others_missing,
            )?,
            _ => covariate_grid(&fit, &covariates[..covariates.len().min(1)], self.points, others_missing)?,
        };
        let prediction = Prediction {
            target,
            points,
            from_prior: self.prior,
            original_scale: self.original_scale,
            mass: parse::<Option<Probability>>(&json!(self.level))
                .map_err(|error| error.under("level"))?
                .map(|level| level.0),
            draws: self.draws,
            each_draw: self.each_draw,
        };
        let table = fit.predict(&at, &prediction, &Terminal::new(None))?;
        if !fit.run.converged {
            say("warning: NOT CONVERGED: these predictions come from chains that did not converge");
        }
        let tests = covariates.iter().map(|name| at.is_missing(name)).collect::<Result<Vec<_>, _>>()?;
        match (0..at.table.rows()).filter(|&row| tests.iter().any(|is_missing| is_missing(row))).count() {
            _ if others_missing => {}
            0 => {}
            count => say(&format!("warning: {count} rows have a missing covariate, and their predictions are empty")),
        }
        self.output.write_table(&table)
    }
}
