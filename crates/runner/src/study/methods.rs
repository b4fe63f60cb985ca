//! A study's `[[method]]` tables.

use super::outside::{OUTSIDE_KEYS, Outside};
use super::plan::{Engine, MIN_DRAWS, OwnTerms};
use super::source::Source;
use crate::Method;
use crate::fit::{DataSettings, check_quantile};
use crate::method::{METHOD_KEYS, check_keys};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::path::Path;
use stickbreak_input::{BadInput, Probability, parse};
use stickbreak_numerics::seeds::Key;
use stickbreak_samplers::{Covariates, Estimand, Model};
use stickbreak_tables::formula::Formula;

#[derive(Deserialize)]
struct Entry {
    name: Option<String>,
    quantile: Option<Probability>,
    estimand: Option<Target>,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum Target {
    Quantile,
    Mean,
}

pub(super) struct Named {
    pub name: String,
    pub engine: Engine,
    pub quantile: Option<f64>,
    pub estimand: Estimand,
    pub terms: OwnTerms,
    pub fingerprint: u64,
}

impl Named {
    /// `has_others` is true where the study records more than its scored variables.
    pub fn check(&self, source: &Source, scored: usize, has_others: bool) -> Result<(), BadInput> {
        let Engine::Builtin(method) = &self.engine else { return Ok(()) };
        DataSettings { varying: self.terms.varying.clone(), ..DataSettings::default() }.check_varying(&method.model)?;
        if method.model.covariates == Covariates::Joint && source.points().is_empty() && !has_others {
            return Err(BadInput::new(format!("`{}` has no coefficients to compare", method.model.name))
                .help("score the curves instead, with points = [...] under [data], or functions = true"));
        }
        // A formula's width is known only from its data.
        match self.terms.formula {
            Some(_) => Ok(()),
            None => method.check(source.simulator().map_or(scored, |simulator| simulator.covariates() + 1), 1),
        }
    }
}

/// `study` holds what the study itself adds to every fingerprint.
pub(super) fn read_methods(
    tables: &[Value],
    study: Key,
    folder: &Path,
    models: &[Model],
) -> Result<Vec<Named>, BadInput> {
    if tables.is_empty() {
        return Err(BadInput::new("the study has no method").help("add a [[method]] table with model = \"ald\""));
    }
    let mut methods: Vec<Named> = Vec::new();
    for (index, table) in tables.iter().enumerate() {
        let place = |error: BadInput| error.under(index).under("method");
        let method = read_method(table, study, folder, models).map_err(place)?;
        if methods.iter().any(|earlier| earlier.name == method.name) {
            return Err(place(
                BadInput::new(format!("two methods are named `{}`", method.name)).help("give each its own `name`"),
            ));
        }
        methods.push(method);
    }
    Ok(methods)
}

fn read_method(table: &Value, study: Key, folder: &Path, models: &[Model]) -> Result<Named, BadInput> {
    let is_outside = table.get("command").is_some();
    check_keys(
        table,
        &[
            &["name", "quantile", "command", "formula", "varying"],
            if is_outside { &OUTSIDE_KEYS } else { &METHOD_KEYS },
        ],
    )?;
    let entry: Entry = parse(table)?;
    entry.quantile.into_iter().try_for_each(check_quantile)?;
    let (name, engine, estimand, content) = if is_outside {
        let name = entry.name.ok_or_else(|| BadInput::new("a method with a `command` needs a `name`"))?;
        let outside = Outside::read(table, folder)?;
        let estimand = if let Some(Target::Mean) = entry.estimand { Estimand::Mean } else { Estimand::Quantile };
        let content = json!([outside.content, entry.estimand]);
        (name, Engine::Outside(outside.into()), estimand, content)
    } else {
        let mut table = table.clone();
        // `name = "rq"` alone must not run the default model under that name.
        if let (None, Some(name)) = (table.get("model"), &entry.name) {
            Model::find(models, name)
                .map_err(|_| BadInput::new(format!("the method `{name}` needs a `model` or a `command`")))?;
            table["model"] = name.as_str().into();
        }
        let method = Method::read(&table, models, MIN_DRAWS)?;
        let (model, content) = (method.model, method.content());
        (entry.name.unwrap_or(model.name.to_owned()), Engine::Builtin(method.into()), model.estimand, content)
    };
    let terms: OwnTerms = parse(table)?;
    terms
        .formula
        .iter()
        .try_for_each(|formula| Formula::parse(formula).map(drop))
        .map_err(|error| error.under("formula"))?;
    let fingerprint = study.with(json!([name, entry.quantile, content, terms]).to_string()).number();
    Ok(Named { name, engine, quantile: entry.quantile.map(|level| level.0), estimand, terms, fingerprint })
}
