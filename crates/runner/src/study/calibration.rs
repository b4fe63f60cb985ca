//! Simulation-based calibration (Talts et al., 2018): data from the prior, and the truth's rank among the draws.

use std::sync::Arc;

use rand::RngExt;
use serde_json::json;
use stickbreak_input::{BadInput, parse};
use stickbreak_numerics::seeds::{Key, Rng};
use stickbreak_numerics::vector::add_scaled;
use stickbreak_samplers::{Bayesian, Draws, LeftOut, Model};

use super::plan::{Cell, Contender, Engine, MIN_DRAWS, MOST_FITS, OwnTerms};
use super::source::{Replicate, Source, cell_layout};
use super::{Layout, Origin, Plan, RANKS};
use crate::estimation::posterior_levels;
use crate::fit::{Dataset, FitConfig, RowLikelihood};
use crate::method::within;
use crate::{Kind, Method};

const LOG_LIKELIHOOD: &str = "log_likelihood";

pub(super) struct PriorSource {
    /// Lends its covariates, its censoring bounds, and its scale for the default prior.
    dataset: Arc<Dataset>,
    method: Arc<Method>,
    bayesian: Bayesian,
    pub quantile: f64,
}

impl Plan {
    pub(super) fn calibration(origin: Origin, models: &[Model]) -> Result<Self, BadInput> {
        let mut table = origin.config.clone();
        let replicates =
            table.as_object_mut().and_then(|table| table.shift_remove("replicates")).unwrap_or(json!(1000));
        let replicates = parse(&replicates).map_err(|error| error.under("replicates"))?;
        let mut config = FitConfig::read(&table, models)?;
        let method = Method::read(&table, models, MIN_DRAWS)?;
        let bayesian = method.model.bayesian().ok_or_else(|| {
            BadInput::new(format!("`{}` has no posterior to calibrate", method.model.name)).under("model")
        })?;
        if method.chains * method.draws.unwrap_or(method.min_draws) < RANKS {
            return Err(BadInput::new(format!("ranks need at least {RANKS} draws over all chains")).under("draws"));
        }
        let dataset = Arc::new(config.load(&origin.folder)?);
        method.check(dataset.regression.width(), 1)?;
        let (mut cells, mut layouts) = (Vec::new(), Vec::new());
        method.model.check(&dataset.regression)?;
        for quantile in posterior_levels(&method.model, &config.quantiles()).into_iter().map(|levels| levels[0]) {
            // The default prior is fixed from the real data once: it must not follow the simulated ones.
            let posterior = (bayesian.posterior)(&dataset.regression, &[quantile], &method.prior)?;
            let method = Arc::new(Method { prior: posterior.prior(), ..method.clone() });
            let variables = posterior.variables().into_iter().chain([LOG_LIKELIHOOD.to_owned()]).collect();
            let keys = json!({ "n": dataset.rows.len(), "quantile": quantile });
            let layout = cell_layout(&json!([keys, config.settings, dataset.fingerprint()]), keys.clone(), variables);
            cells.push(Cell {
                key: Key::new(config.seed).with(&layout.id),
                contenders: vec![Contender {
                    engine: Engine::Builtin(method.clone()),
                    quantile,
                    truth: Vec::new(),
                    terms: OwnTerms::default(),
                }],
                source: Source::Prior(PriorSource { dataset: dataset.clone(), method, bayesian, quantile }.into()),
            });
            layouts.push(layout);
        }
        let layout = Layout {
            replicates: within("replicates", replicates, 1..=MOST_FITS / cells.len())?,
            grid_keys: vec!["quantile".to_owned()],
            cells: layouts,
            levels: vec![method.level],
            methods: vec![(
                method.model.name.to_owned(),
                Key::new(config.seed).with(method.content().to_string()).number(),
            )],
        };
        Ok(Self { kind: Kind::Calibration, origin, seed: config.seed, layout, cells })
    }
}

impl PriorSource {
    pub fn simulate(&self, rng: &mut Rng) -> Result<Replicate, BadInput> {
        let real = &self.dataset.regression;
        let posterior = (self.bayesian.posterior)(real, &[self.quantile], &self.method.prior)?;
        let mut drawn = Draws::new(posterior.variables().len());
        posterior.draw_prior(rng, &mut drawn);
        Ok(Replicate {
            data: real.simulate(&*(self.bayesian.law)(real, self.quantile, &drawn), rng)?,
            covariates: Vec::new(),
            points: Vec::new(),
            drawn: Some(drawn),
        })
    }
}

/// The true value and its rank, for each variable and then the log likelihood.
pub(super) fn ranks(
    replicate: &Replicate,
    truth: &Draws,
    draws: &Draws,
    bayesian: Bayesian,
    quantile: f64,
    key: Key,
) -> Vec<(f64, usize)> {
    let mut all = truth.clone();
    all.append(&draws.thinned(RANKS - 1));
    let (mut log_likelihoods, mut of_row) = (vec![0.0; all.count()], vec![0.0; all.count()]);
    let likelihood = RowLikelihood(&replicate.data, (bayesian.law)(&replicate.data, quantile, &all));
    for row in 0..replicate.data.rows() {
        likelihood.log_likelihoods(row, &mut of_row);
        add_scaled(&mut log_likelihoods, 1.0, &of_row);
    }
    let mut rng = key.with("ties").stream(0);
    let rank = |values: Vec<f64>| {
        let count = |holds: fn(&f64, &f64) -> bool| values[1..].iter().filter(|value| holds(value, &values[0])).count();
        (values[0], count(f64::lt) + rng.random_range(0..=count(f64::eq)))
    };
    (0..all.width()).map(|index| all.variable(index).collect()).chain([log_likelihoods]).map(rank).collect()
}
