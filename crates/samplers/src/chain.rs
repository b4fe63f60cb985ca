//! Turns any sampler into a chain, with no dynamic call inside the loop.

use stickbreak_numerics::seeds::Rng;

use crate::{Draw, Draws};

/// A Markov kernel for one posterior. All chains share it, and each has its own state.
pub trait Sampler: Sync {
    /// All that one chain carries from sweep to sweep.
    type State: Send;

    /// The sweeps of warm-up that it needs.
    fn warmup(&self) -> usize;

    /// At the given draw, or else somewhere more dispersed than the posterior.
    fn start(&self, from: Option<Draw>, rng: &mut Rng) -> Self::State;

    /// Must leave the posterior invariant whenever `adapting` is false.
    fn sweep(&self, state: &mut Self::State, adapting: bool, rng: &mut Rng);

    /// Adds the state as one draw.
    fn record(&self, state: &Self::State, draws: &mut Draws);
}

/// One running chain.
pub trait Chain: Send {
    /// Sweeps that may tune the moves, and give no draws.
    fn warm_up(&mut self, sweeps: usize);

    /// Adds a draw after each of `count` sweeps.
    fn extend(&mut self, draws: &mut Draws, count: usize);
}

/// Aligned so that two threads never write to one cache line.
#[repr(align(128))]
struct Running<'a, S: Sampler> {
    sampler: &'a S,
    state: S::State,
    rng: Rng,
}

/// A [`Sampler`] behind a dynamic call. Every sampler is one.
pub trait Chains: Sync {
    /// In sweeps.
    fn default_warmup(&self) -> usize;

    /// A chain from the given draw, or else from a dispersed start.
    fn chain(&self, from: Option<Draw>, rng: Rng) -> Box<dyn Chain + '_>;
}

impl<S: Sampler> Chains for S {
    fn default_warmup(&self) -> usize {
        self.warmup()
    }

    fn chain(&self, from: Option<Draw>, mut rng: Rng) -> Box<dyn Chain + '_> {
        Box::new(Running { sampler: self, state: self.start(from, &mut rng), rng })
    }
}

impl<S: Sampler> Chain for Running<'_, S> {
    fn warm_up(&mut self, sweeps: usize) {
        for _ in 0..sweeps {
            self.sampler.sweep(&mut self.state, true, &mut self.rng);
        }
    }

    fn extend(&mut self, draws: &mut Draws, count: usize) {
        for _ in 0..count {
            self.sampler.sweep(&mut self.state, false, &mut self.rng);
            self.sampler.record(&self.state, draws);
        }
    }
}
