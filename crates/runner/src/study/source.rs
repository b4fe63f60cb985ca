//! Where a cell's data sets come from: a generator, the user's files, or a model's own prior.

use std::path::Path;

use nalgebra::DMatrix;
use serde_json::{Value, json};
use stickbreak_generators::{Generator, Simulated, Simulator};
use stickbreak_input::{BadInput, Probability};
use stickbreak_numerics::seeds::{Key, Rng};
use stickbreak_samplers::{Censored, Covariates, Draws, Estimand, Regression};
use stickbreak_tables::Table;
use stickbreak_tables::data::Data;

use super::CellLayout;
use super::calibration::PriorSource;
use super::custom::NamedGenerator;
use super::files::Files;
use super::functions::true_value;
use super::plan::{Cell, OwnTerms};
use crate::fit::{DataSettings, Dataset, check_quantile};

pub(super) enum Source {
    /// With the quantile level.
    Generator(Box<dyn Simulator>, f64),
    Files(Box<Files>),
    Prior(Box<PriorSource>),
}

pub(super) struct Replicate {
    pub data: Regression,
    /// x1, x2, ... of generated data.
    pub covariates: Vec<Vec<f64>>,
    /// The cell's points, as rows of this design.
    pub points: Vec<Vec<f64>>,
    /// In a calibration, the draw from the prior that made the data.
    pub drawn: Option<Draws>,
}

pub(super) fn cell_layout(content: &Value, keys: Value, variables: Vec<String>) -> CellLayout {
    let Value::Object(keys) = keys else { unreachable!("a cell's keys are a table") };
    CellLayout {
        id: Key::new(0).with(content.to_string()).id(),
        keys,
        scored: variables.len(),
        variables,
        data: Vec::new(),
    }
}

fn coefficient_names(width: usize) -> Vec<String> {
    (0..width).map(|index| if index == 0 { "Intercept".to_owned() } else { format!("x{index}") }).collect()
}

impl Source {
    pub fn read(
        table: &Value,
        folder: &Path,
        replicates: Option<usize>,
        generators: &[NamedGenerator],
    ) -> Result<(Self, CellLayout), BadInput> {
        if table.get("file").is_some() {
            return Files::read(table, folder, replicates);
        }
        let (simulator, quantile, content, keys): (Box<dyn Simulator>, _, _, _) = match table.get("generator") {
            Some(_) => NamedGenerator::read(table, generators)?,
            None => {
                let generator = Generator::read(table)?;
                let (quantile, content, keys) =
                    (generator.design.quantile, json!(generator.design), generator.design.labels());
                (Box::new(generator), quantile, content, keys)
            }
        };
        check_quantile(Probability(quantile))?;
        let at =
            |point: &Vec<f64>| format!("curve[{}]", point.iter().map(f64::to_string).collect::<Vec<_>>().join(","));
        let variables = match simulator.points() {
            [] => coefficient_names(simulator.covariates() + 1).iter().map(|name| format!("beta[{name}]")).collect(),
            points => points.iter().map(at).collect(),
        };
        Ok((Self::Generator(simulator, quantile), cell_layout(&content, keys, variables)))
    }

    pub fn simulator(&self) -> Option<&dyn Simulator> {
        if let Self::Generator(simulator, _) = self { Some(&**simulator) } else { None }
    }

    pub fn points(&self) -> &[Vec<f64>] {
        self.simulator().map_or(&[], Simulator::points)
    }

    pub fn quantile(&self) -> f64 {
        match self {
            Self::Generator(_, quantile) => *quantile,
            Self::Files(files) => files.quantile,
            Self::Prior(prior) => prior.quantile,
        }
    }

    /// Empty where the truth is not known, or differs between replicates.
    pub fn truth(&self, estimand: Estimand, quantile: f64) -> Vec<f64> {
        match (self, estimand) {
            (Self::Generator(simulator, _), _) if !simulator.points().is_empty() => {
                simulator.points().iter().map(|x| true_value(&**simulator, estimand, x, quantile)).collect()
            }
            (Self::Generator(simulator, _), Estimand::Mean) => simulator.mean_coefficients().unwrap_or_default(),
            (Self::Generator(simulator, _), Estimand::Shift) => {
                let line = simulator.quantile_coefficients(quantile).filter(|_| simulator.is_shift());
                line.map_or_else(Vec::new, |line| [&[f64::NAN], &line[1..]].concat())
            }
            (_, Estimand::Law | Estimand::Shift) => Vec::new(),
            (Self::Generator(simulator, _), _) => simulator.quantile_coefficients(quantile).unwrap_or_default(),
            (Self::Files(files), _) if quantile == files.quantile => files.truth.clone(),
            _ => Vec::new(),
        }
    }
}

impl Cell {
    /// The method is left out of this key, so that every method sees the same data.
    fn data_stream(&self, replicate: usize) -> Rng {
        self.key.with_number(replicate as u64).stream(0)
    }

    pub fn method_key(&self, replicate: usize, method: &str) -> Key {
        self.key.with_number(replicate as u64).with(method)
    }

    /// For a method that fits the cell's own formula.
    pub fn replicate(&self, replicate: usize) -> Result<Replicate, BadInput> {
        let (data, covariates) = match &self.source {
            Source::Prior(prior) => return prior.simulate(&mut self.data_stream(replicate)),
            Source::Files(files) => (files.regression(replicate)?, Vec::new()),
            Source::Generator(simulator, _) => {
                let Simulated { covariates, response, observed } = self.simulate(&**simulator, replicate)?;
                let (rows, width) = (response.len(), covariates.len() + 1);
                let design = DMatrix::from_vec(rows, width, [vec![1.0; rows], covariates.concat()].concat());
                let unobserved = observed.iter().flatten().enumerate().filter(|(_, observed)| !**observed);
                let censored = unobserved.map(|(row, _)| Censored::right(row, response[row])).collect();
                (Regression::new(coefficient_names(width), design, response, censored)?, covariates)
            }
        };
        let points = self.source.points().iter().map(|x| [&[1.0], &x[..]].concat()).collect();
        Ok(Replicate { data, covariates, points, drawn: None })
    }

    /// Another crate's generator may be at fault, so its data are checked.
    fn simulate(&self, simulator: &dyn Simulator, replicate: usize) -> Result<Simulated, BadInput> {
        let data = simulator.generate(&mut self.data_stream(replicate));
        let mut lengths = data.covariates.iter().map(Vec::len).chain(data.observed.as_ref().map(Vec::len));
        let is_whole =
            data.covariates.len() == simulator.covariates() && lengths.all(|rows| rows == data.response.len());
        is_whole
            .then_some(data)
            .ok_or_else(|| BadInput::new("the generator's columns differ in length, or are not as many as it says"))
    }

    /// The table and settings that a method is given.
    pub fn table_for(&self, replicate: usize, own: &OwnTerms) -> Result<(Data, DataSettings), BadInput> {
        let (data, settings) = self.table(replicate)?;
        let (formula, varying) =
            (own.formula.clone().unwrap_or(settings.formula), own.varying.clone().or(settings.varying));
        Ok((data, DataSettings { formula, varying, ..settings }))
    }

    /// For a method that takes the columns in a way of its own.
    pub fn replicate_for(&self, replicate: usize, own: &OwnTerms, kind: Covariates) -> Result<Replicate, BadInput> {
        let ((data, settings), points) = (self.table_for(replicate, own)?, self.source.points());
        let names = &coefficient_names(self.source.simulator().map_or(0, Simulator::covariates) + 1)[1..];
        let covariates =
            names.iter().map(|name| Ok(data.numbers(name)?.into_owned())).collect::<Result<_, BadInput>>()?;
        let dataset = Dataset::new(data, &settings, kind)?;
        let add =
            |table: Table, (index, name): (usize, &String)| table.with_numbers(name, points.iter().map(|x| x[index]));
        let at = Data::from_table("the points", names.iter().enumerate().fold(Table::default(), add));
        let design = if points.is_empty() { DMatrix::zeros(0, 0) } else { dataset.rows_at(&at)? };
        let points = design.column_iter().map(|x| x.iter().copied().collect()).collect();
        Ok(Replicate { data: dataset.regression, covariates, points, drawn: None })
    }

    /// The same data set as a table, with the settings that make it the same regression.
    pub fn table(&self, replicate: usize) -> Result<(Data, DataSettings), BadInput> {
        match &self.source {
            Source::Prior(_) => {
                Err(BadInput::new("this is a calibration, and only a study's data sets can be taken out"))
            }
            Source::Files(files) => Ok((files.sets[replicate - 1].clone(), files.settings.clone())),
            Source::Generator(simulator, _) => {
                let Simulated { covariates, response, observed } = self.simulate(&**simulator, replicate)?;
                let names = &coefficient_names(covariates.len() + 1)[1..];
                let mut table = Table::default().with_numbers("y", response);
                for (name, values) in names.iter().zip(covariates) {
                    table = table.with_numbers(name, values);
                }
                let settings = DataSettings {
                    formula: format!("y ~ {}", if names.is_empty() { "1".to_owned() } else { names.join(" + ") }),
                    event: observed.as_ref().map(|_| "event".to_owned()),
                    ..DataSettings::default()
                };
                if let Some(observed) = observed {
                    table = table.with_counts("event", observed.into_iter().map(usize::from));
                }
                Ok((Data::from_table("the simulated data", table), settings))
            }
        }
    }
}
