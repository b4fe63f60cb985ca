//! What a model gives for cross-validation, where its predictive law is not enough.

use stickbreak_numerics::seeds::scatter;

use crate::Draws;

/// A row's likelihood given whatever makes the harmonic mean of it stable.
pub trait LeftOut: Sync {
    /// One value for each draw.
    fn log_likelihoods(&self, row: usize, out: &mut [f64]);
}

/// Some consecutive draws of a fit. Batches are prepared in parallel, and each is small enough to work on in the cache.
pub struct Batch {
    /// Each has its latent values.
    pub draws: Draws,
    /// For the labels, which are not stored.
    pub marks: Marks,
}

impl Batch {
    /// The number of draws in every batch but the last.
    pub const LENGTH: usize = 32;

    /// All the draws, in order.
    pub fn split(draws: &Draws) -> Vec<Self> {
        let total = draws.count();
        let batch =
            |first| Self { draws: draws.select(first..total.min(first + Self::LENGTH)), marks: Marks { first, total } };
        (0..total).step_by(Self::LENGTH).map(batch).collect()
    }
}

/// A fixed number in [0, 1) for each row and draw, whatever the batches.
#[derive(Clone, Copy)]
pub struct Marks {
    first: usize,
    total: usize,
}

impl Marks {
    /// `draw` counts from the start of the batch.
    pub fn at(self, row: usize, draw: usize) -> f64 {
        scatter(row * self.total + self.first + draw)
    }

    /// Those of a batch that starts this many draws later.
    pub fn after(self, draws: usize) -> Self {
        Self { first: self.first + draws, ..self }
    }
}
