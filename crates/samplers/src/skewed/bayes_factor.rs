//! The Bayes factor for symmetry.
//!
//! It comes from the mean of each draw's conditional probability that theta is one half. Where one
//! state is too rare for that, a further chain is run at prior odds that make the two about as
//! likely: the factor does not depend on those odds.

use stickbreak_input::NumberOr;
use stickbreak_numerics::seeds::Rng;
use stickbreak_numerics::statistics::{mean, variance};

use super::prior::Problem;
use super::symmetry::ThetaPrior;
use crate::{Averaged, Quote, Sampler};

/// Jeffreys's bound for substantial evidence.
const SUBSTANTIAL: f64 = 3.0;
/// With a greater relative error, an estimate rests on a few draws.
const RELIABLE: f64 = 0.25;
/// With fewer effective draws in a state, the chain has not seen where that state is likely, whatever the error says.
const VISITS: f64 = 5.0;
/// Prior odds beyond this would lose their digits as a probability.
const LONGEST_ODDS: f64 = 1e12;
const BATCHES: usize = 20;

fn odds(chance: f64) -> f64 {
    chance / (1.0 - chance)
}

/// The factor and its relative error, if that is small enough.
fn reliable(prior_odds: f64, mean: f64, mcse: f64) -> Option<(f64, f64)> {
    Some((odds(mean) / prior_odds, mcse / (mean * (1.0 - mean))))
        .filter(|(_, error)| *error > 0.0 && *error <= RELIABLE)
}

impl Problem<'_> {
    /// From the fit's mean conditional probability, and its effective number of draws.
    pub fn bayes_factor(
        &self,
        prior: ThetaPrior,
        probability: Averaged,
        draws: f64,
        rng: &mut Rng,
    ) -> Vec<(&'static str, Quote)> {
        let (Averaged { mean, mcse, .. }, prior_odds) = (probability, odds(prior.symmetric));
        let (rough, margin) = (odds(mean) / prior_odds, 2.0 * mcse + 3.0 / draws);
        let was_visited = mean.min(1.0 - mean) * draws >= VISITS;
        let found = reliable(prior_odds, mean, mcse)
            .filter(|_| was_visited)
            .or_else(|| self.at_even_odds(prior, rough, draws as usize, rng));
        let quote = match found {
            Some((estimate, error)) => Quote {
                estimate,
                se: estimate * error,
                lower: estimate / (2.0 * error).exp(),
                upper: estimate * (2.0 * error).exp(),
            },
            // All that is known is that the rarer state was hardly seen.
            None if mean < 0.5 => Quote {
                estimate: f64::NAN,
                se: f64::NAN,
                lower: 0.0,
                upper: odds((mean + margin).min(1.0)) / prior_odds,
            },
            None => Quote {
                estimate: f64::NAN,
                se: f64::NAN,
                lower: odds((mean - margin).max(0.0)) / prior_odds,
                upper: f64::INFINITY,
            },
        };
        let skewed = f64::from(found.map_or(rough, |(estimate, _)| estimate) < 1.0 / SUBSTANTIAL);
        vec![("bayes_factor", quote), ("evidence_of_skew", Quote::bare(skewed))]
    }

    /// Its length follows the fit's own effort.
    fn at_even_odds(&self, prior: ThetaPrior, rough: f64, effort: usize, rng: &mut Rng) -> Option<(f64, f64)> {
        let mut tilted = Self::new(self.data, self.kind, &serde_json::json!(self.settings)).ok()?;
        let (mut state, batch) = (self.start(None, rng), (effort / 4).clamp(5, 250));
        state.settling.sweeps = 0;
        // The mean probability over a batch, and how often theta went to or from one half.
        let mut run = |prior_odds: f64, adapting: bool| {
            tilted.theta = NumberOr::Prior(ThetaPrior { symmetric: prior_odds / (1.0 + prior_odds), ..prior });
            (0..batch).fold((0.0, 0), |(total, flips), _| {
                let was_half = state.parameters.theta == 0.5;
                tilted.sweep(&mut state, adapting, rng);
                (
                    total + state.symmetric_probability / batch as f64,
                    flips + usize::from(was_half != (state.parameters.theta == 0.5)),
                )
            })
        };
        let mut prior_odds = rough.recip().clamp(1.0 / LONGEST_ODDS, LONGEST_ODDS);
        for round in 0..BATCHES / 2 {
            let shortfall = odds(run(prior_odds, true).0.min(1.0)).clamp(1e-3, 1e3).powf(-3.0 / (3.0 + round as f64));
            prior_odds = (prior_odds * shortfall).clamp(1.0 / LONGEST_ODDS, LONGEST_ODDS);
        }
        let (means, flips): (Vec<f64>, Vec<usize>) = (0..BATCHES).map(|_| run(prior_odds, false)).unzip();
        let has_mixed = 2 * flips.iter().filter(|&&flips| flips > 0).count() >= BATCHES;
        reliable(prior_odds, mean(&means), (variance(&means) / BATCHES as f64).sqrt()).filter(|_| has_mixed)
    }
}
