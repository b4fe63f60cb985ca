//! One replicate taken out of a study: its data, or its whole fit checked against the stored row.

use std::path::Path;

use stickbreak_input::{BadInput, OneOrMany, Probability, suggest};
use stickbreak_tables::Table;

use super::inventory::{Place, for_each_current};
use super::job::{Job, Outcome, SharedData};
use super::plan::Engine;
use super::{Plan, rows};
use crate::fit::{Dataset, Fit, FitConfig, FitPlan};
use crate::sampling::Context;
use crate::{Error, Watcher};

/// Names one fit. The cell and the method may be left out where there is only one.
#[derive(Clone, Default)]
pub struct Choice {
    /// A cell's id, or the start of it, or values of its keys such as `n=100,errors=normal`.
    pub cell: Option<String>,
    /// By name.
    pub method: Option<String>,
    /// From 1.
    pub replicate: usize,
}

/// One fit of a study, to be run again.
pub struct Replay<'a> {
    plan: &'a Plan,
    job: Job,
    /// Nothing for an outside method.
    pub fit: Option<FitPlan>,
}

impl Plan {
    fn choose_cell(&self, choice: &Choice) -> Result<usize, BadInput> {
        let (layout, wanted) = (&self.layout, choice.cell.as_deref().unwrap_or_default());
        let has = |cell: usize, pair: &str| {
            let Some((key, value)) = pair.split_once('=') else { return layout.cells[cell].id.starts_with(pair) };
            layout.cells[cell].keys.get(key.trim()).is_some_and(|own| {
                own == value.trim() || own.as_f64().is_some_and(|own| Ok(own) == value.trim().parse())
            })
        };
        let found: Vec<usize> =
            (0..layout.cells.len()).filter(|&cell| wanted.split(',').all(|pair| has(cell, pair))).collect();
        if let [cell] = found[..] {
            return Ok(cell);
        }
        let shown = if found.is_empty() { (0..layout.cells.len()).collect() } else { found.clone() };
        let listed: Vec<String> = shown
            .iter()
            .take(30)
            .map(|&cell| format!("\n  {}  {}", layout.cells[cell].id, layout.label(cell)))
            .collect();
        Err(BadInput::new(format!("{} cells match, not one", found.len()))
            .help(format!("give --cell an id, or keys such as n=100:{}", listed.concat())))
    }

    fn check_replicate(&self, replicate: usize) -> Result<(), BadInput> {
        crate::method::within("replicate", replicate, 1..=self.layout.replicates).map(drop)
    }

    /// The data that every method sees in one replicate, and the first method's true values.
    pub fn generate(&self, choice: &Choice) -> Result<(Table, Vec<(String, f64)>), BadInput> {
        self.check_replicate(choice.replicate)?;
        let cell = self.choose_cell(choice)?;
        let truth = self.layout.cells[cell].variables.iter().cloned().zip(self.cells[cell].contenders[0].truth.clone());
        Ok((self.cells[cell].table(choice.replicate)?.0.table, truth.collect()))
    }

    /// Finds the fit, and makes its data.
    pub fn replay(&self, choice: &Choice) -> Result<Replay<'_>, BadInput> {
        self.check_replicate(choice.replicate)?;
        let names: Vec<&str> = self.layout.methods.iter().map(|(name, _)| name.as_str()).collect();
        let name = choice.method.as_deref().or((names.len() == 1).then_some(names[0])).unwrap_or_default();
        let method = self.layout.method_place(name).ok_or_else(|| {
            BadInput::new("name one of the study's methods with --method").help(suggest(name, &names))
        })?;
        let job = Job { cell: self.choose_cell(choice)?, replicate: choice.replicate, method };
        let (cell, contender) = (&self.cells[job.cell], &self.cells[job.cell].contenders[method]);
        let (data, settings) = cell.table_for(job.replicate, &contender.terms)?;
        let fit = match &contender.engine {
            Engine::Outside(_) => None,
            Engine::Builtin(builtin) => Some(FitPlan {
                dataset: Dataset::new(data, &settings, builtin.model.covariates)?,
                key: cell.method_key(job.replicate, name),
                config: FitConfig {
                    data: "data.parquet".into(),
                    settings,
                    quantile: OneOrMany::One(Probability(contender.quantile)),
                    seed: self.seed,
                    method: (**builtin).clone(),
                },
            }),
        };
        Ok(Replay { plan: self, job, fit })
    }
}

impl Replay<'_> {
    /// The rows of `fit`, or else of calling the method again, and whether they are the stored ones, if `out` has them.
    pub fn check(&self, fit: Option<&Fit>, out: &Path, watcher: &dyn Watcher) -> Result<(Table, Option<bool>), Error> {
        const COMPARED: [&str; 6] = ["estimate", "se", "lower", "upper", "rhat", "ess_bulk"];
        let (layout, job) = (&self.plan.layout, self.job);
        let outcome = match fit {
            // A curve's points are no variables of the fit.
            Some(fit) if self.plan.cells[job.cell].source.points().is_empty() => self.plan.with_truth(
                job,
                Outcome::of(&fit.fitted.levels[0], &layout.cells[job.cell].variables, fit.fitted.cost),
            ),
            _ => self
                .plan
                .perform(job, &SharedData::new(), Context { parallel: true, watcher })
                .ok_or(Error::Interrupted)?,
        };
        let (fresh, mut matches) = (rows::estimates(layout, &[&(job, outcome)]), None);
        for_each_current(out, layout, &COMPARED, |stored, places| {
            let is_own =
                |place: &&Place| Job { cell: place.cell, method: place.method, replicate: place.replicate } == job;
            for place in places.iter().filter(is_own).filter(|place| place.variable < layout.cells[job.cell].scored) {
                for name in COMPARED {
                    *matches.get_or_insert(true) &=
                        stored.column(name)?.cell(place.row) == fresh.column(name)?.cell(place.variable);
                }
            }
            Ok(())
        })?;
        Ok((fresh, matches))
    }
}
