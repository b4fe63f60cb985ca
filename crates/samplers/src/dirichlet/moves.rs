//! Proposals for the large atoms, with the labels summed out.
//!
//! Taken as a set, a Dirichlet process's weights have density proportional to the product of
//! alpha / w. So a move that is symmetric in log weights needs no prior term for them.

use rand::RngExt;
use rand_distr::Open01;
use stickbreak_numerics::seeds::Rng;

use super::{Atom, Measure, ProcessPrior, sort_by_scale};
use crate::variates::{normal, size_between};

const NONE: Atom = Atom { weight: 0.0, scale: 1.0 };
/// A split's log odds are logistic with this scale.
const ODDS_SPREAD: f64 = 1.5;
/// A split's log ratio of scales is exponential with this mean.
const GAP_MEAN: f64 = 0.5;

#[derive(Clone, Default)]
pub struct Proposal {
    /// The large atoms, if it is accepted.
    pub atoms: Vec<Atom>,
    /// What it adds to G. An atom that it removes has a negative weight.
    pub changes: Vec<Atom>,
    /// Everything in the acceptance ratio but the likelihood.
    pub log_ratio: f64,
}

/// Two neighbours, as the one atom that has their weight and their mean of 1 / scale, and how they divide it.
struct Pair {
    whole: Atom,
    log_odds: f64,
    gap: f64,
}

impl Pair {
    fn of(low: Atom, high: Atom) -> Self {
        let weight = low.weight + high.weight;
        let whole = Atom { weight, scale: weight / (low.weight / low.scale + high.weight / high.scale) };
        Self { whole, log_odds: (low.weight / high.weight).ln(), gap: (high.scale / low.scale).ln() }
    }

    fn parts(&self) -> [Atom; 2] {
        let (odds, ratio) = (self.log_odds.exp(), self.gap.exp());
        let (low, high) = (odds / (1.0 + odds), 1.0 / (1.0 + odds));
        let scale = self.whole.scale * (low + high / ratio);
        [
            Atom { weight: self.whole.weight * low, scale },
            Atom { weight: self.whole.weight * high, scale: scale * ratio },
        ]
    }

    /// Of proposing this division in a split.
    fn log_density(&self) -> f64 {
        let tail = (-self.log_odds.abs() / ODDS_SPREAD).exp();
        (tail / ((1.0 + tail).powi(2) * ODDS_SPREAD * GAP_MEAN)).ln() - self.gap / GAP_MEAN
    }
}

impl Measure {
    /// Fills `proposal` with a random move, or gives false for one that must be rejected.
    ///
    /// Step sizes are log-uniform from `finest` up to 3.
    pub fn propose(&self, prior: &ProcessPrior, finest: f64, rng: &mut Rng, proposal: &mut Proposal) -> bool {
        let (kind, count) = (rng.random_range(0..8), self.large.len());
        let paired = kind >= 4;
        if paired && count < 2 {
            return false;
        }
        let place = rng.random_range(0..count - usize::from(paired));
        let (first, second) = (self.large[place], if paired { self.large[place + 1] } else { NONE });
        let mut step = || size_between(finest, 3.0, rng) * normal(rng);
        let (added, log_ratio) = match kind {
            0..=2 => ([Atom { scale: first.scale * step().exp(), ..first }, NONE], 0.0),
            3 => {
                let (odds, gap): (f64, f64) = (rng.sample(Open01), rng.sample(Open01));
                let pair = Pair {
                    whole: first,
                    log_odds: ODDS_SPREAD * (odds / (1.0 - odds)).ln(),
                    gap: -GAP_MEAN * gap.ln(),
                };
                (pair.parts(), self.concentration.ln() - pair.log_density())
            }
            4 => {
                let pair = Pair::of(first, second);
                ([pair.whole, NONE], pair.log_density() - self.concentration.ln())
            }
            5 => {
                let pair = Pair::of(first, second);
                let [low, high] = Pair { log_odds: pair.log_odds + 3.0 * step(), ..pair }.parts();
                ([Atom { scale: first.scale, ..low }, Atom { scale: second.scale, ..high }], 0.0)
            }
            _ => {
                let (pair, widening) = (Pair::of(first, second), step());
                (
                    Pair { log_odds: pair.log_odds + 3.0 * step(), gap: pair.gap * widening.exp(), ..pair }.parts(),
                    widening,
                )
            }
        };
        let (before, after) = (&self.large[..place], &self.large[place + 1 + usize::from(paired)..]);
        let added = &added[..if matches!(kind, 0..=2 | 4) { 1 } else { 2 }];
        // The reverse of a move of two atoms finds them only as neighbours.
        let stays_between = before.last().is_none_or(|atom| atom.scale < added[0].scale)
            && after.first().is_none_or(|atom| added[added.len() - 1].scale < atom.scale);
        if !added.iter().all(|atom| atom.weight > self.threshold && atom.scale.is_normal())
            || (kind >= 3 && !stays_between)
        {
            return false;
        }
        proposal.changes.clear();
        proposal.changes.extend(added);
        proposal.changes.extend(
            [first, second].iter().take(1 + usize::from(paired)).map(|atom| Atom { weight: -atom.weight, ..*atom }),
        );
        let log_base = |atom: &Atom| atom.weight.signum() * prior.log_base(self.base_scale, atom.scale);
        proposal.log_ratio = log_ratio + proposal.changes.iter().map(log_base).sum::<f64>();
        proposal.atoms.clear();
        proposal.atoms.extend(before.iter().chain(added).chain(after));
        if !stays_between {
            sort_by_scale(&mut proposal.atoms);
        }
        true
    }

    pub fn accept(&mut self, proposal: &mut Proposal) {
        std::mem::swap(&mut self.large, &mut proposal.atoms);
    }
}
