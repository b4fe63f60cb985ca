//! Everything that is reported of one variable, from one sort of its draws.

use stickbreak_numerics::statistics::{mean, sorted_quantile, variance};

use crate::mixing::CentredChains;
use crate::ranks;

/// One variable's draws, summarised. A diagnostic is nothing where it is undefined, as for a constant.
#[derive(Clone, Debug, PartialEq)]
pub struct Summary {
    /// Over all the chains.
    pub mean: f64,
    /// Over all the chains.
    pub median: f64,
    /// Over all the chains.
    pub sd: f64,
    /// The Monte Carlo standard error of `mean`.
    pub mcse_mean: Option<f64>,
    /// Split and rank-normalised.
    pub rhat: Option<f64>,
    /// The effective number of draws for the centre.
    pub ess_bulk: Option<f64>,
    /// The lesser effective number of draws for the 5% and 95% quantiles.
    pub ess_tail: Option<f64>,
    /// The shortest interval that holds the given share of the draws.
    pub hpd: (f64, f64),
    /// The interval that leaves equal shares of the draws on either side.
    pub central: (f64, f64),
}

impl Summary {
    /// A converged variable's R-hat is below this.
    pub const RHAT_LIMIT: f64 = 1.01;
    /// A converged variable has at least this bulk and tail ESS.
    pub const ESS_NEEDED: f64 = 400.0;

    /// A constant raises no alarm, and nor does a discrete variable that has no upper tail.
    pub fn converged(&self) -> bool {
        self.sd == 0.0
            || (self.rhat.is_some_and(|rhat| rhat < Self::RHAT_LIMIT)
                && self.ess_bulk.is_some_and(|ess| ess >= Self::ESS_NEEDED)
                && self.ess_tail.is_none_or(|ess| ess >= Self::ESS_NEEDED))
    }
}

/// Summarises `chains` chains of finite draws, laid one after another, with intervals of the given `mass`.
pub fn summarise(draws: &[f64], chains: usize, mass: f64) -> Summary {
    let length = draws.len() / chains;
    let half = length / 2;
    let mut split = Vec::with_capacity(draws.len());
    let mut middles = Vec::new();
    for chain in draws.chunks(length) {
        split.extend_from_slice(&chain[..half]);
        split.extend_from_slice(&chain[length - half..]);
        middles.extend_from_slice(&chain[half..length - half]);
    }
    let order = ranks::sort(&split);
    let mut sorted: Vec<f64> = order.iter().map(|&(value, _)| value).collect();
    if !middles.is_empty() {
        sorted.extend(middles);
        sorted.sort_by(f64::total_cmp);
    }
    let median = sorted_quantile(&sorted, 0.5);
    let sd = variance(draws).sqrt();

    let centred = |values| CentredChains::new(values, half);
    let bulk = centred(ranks::normal_scores(&order));
    let folded = centred(ranks::normal_scores(&ranks::fold(&order, median)));
    let tail_size = |p| {
        let cut = sorted_quantile(&sorted, p);
        centred(split.iter().map(|&value| f64::from(value <= cut)).collect())?.effective_size()
    };
    // A large common offset would round the chains' means.
    let raw = centred(split.iter().map(|value| value - median).collect());
    let outside = 0.5 * (1.0 - mass);
    Summary {
        mean: mean(draws),
        median,
        sd,
        rhat: bulk.as_ref().zip(folded).map(|(bulk, folded)| bulk.rhat().max(folded.rhat())),
        ess_bulk: bulk.and_then(|bulk| bulk.effective_size()),
        ess_tail: tail_size(0.05).zip(tail_size(0.95)).map(|(low, high)| low.min(high)),
        mcse_mean: raw.and_then(|raw| raw.effective_size()).map(|size| sd / size.sqrt()),
        hpd: shortest_interval(&sorted, mass),
        central: (sorted_quantile(&sorted, outside), sorted_quantile(&sorted, 1.0 - outside)),
    }
}

/// As coda's `HPDinterval`.
fn shortest_interval(sorted: &[f64], mass: f64) -> (f64, f64) {
    let gap = ((sorted.len() as f64 * mass).round_ties_even() as usize).max(1).min(sorted.len() - 1);
    let intervals = sorted.iter().zip(&sorted[gap..]).map(|(&lower, &upper)| (lower, upper));
    intervals.min_by(|a, b| (a.1 - a.0).total_cmp(&(b.1 - b.0))).expect("the gap leaves one interval")
}
