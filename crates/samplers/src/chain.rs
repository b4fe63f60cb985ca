//! Turns any sampler into a chain, with no dynamic call inside the loop.

use stickbreak_numerics::seeds::Rng;

use crate::{Draw, Draws};

/// A Markov kernel for one posterior. All chains share it, and each has its own state.
pub trait Sampler: Sync {
    type State: Send;

    /// The sweeps of warm-up that it needs.
    fn warmup(&self) -> usize;

    /// At the given draw, or else somewhere more dispersed than the posterior.
    fn start(&self, from: Option<Draw>, rng: &mut Rng) -> Self::State;

    /// Must leave the posterior invariant whenever `adapting` is false.
    fn sweep(&self, state: &mut Self::State, adapting: bool, rng: &mut Rng);

    fn record(&self, state: &Self::State, draws: &mut Draws);
}

/// One running chain.
pub trait Chain: Send {
    fn warm_up(&mut self, sweeps: usize);

    /// Keeps the last of every `stride` sweeps.
    fn extend(&mut self, draws: &mut Draws, count: usize, stride: usize);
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

    fn extend(&mut self, draws: &mut Draws, count: usize, stride: usize) {
        for _ in 0..count {
            (0..stride).for_each(|_| self.sampler.sweep(&mut self.state, false, &mut self.rng));
            self.sampler.record(&self.state, draws);
        }
    }
}
