//! A draw of G in few numbers: its occupied atoms, and a seed from which the others are drawn when they are needed.

use rand::{RngExt, SeedableRng};
use stickbreak_numerics::seeds::Rng;

use super::{Atom, draw_weights};
use crate::dirichlet::{LEFT_OVER, break_stick};

/// What makes a partition into a draw of G.
#[derive(Clone, Default)]
pub struct Weights {
    pub occupied: Vec<f64>,
    rest: f64,
    seed: u64,
}

/// One G, read from a draw's latent values.
#[derive(Clone, Copy)]
pub struct Stored<'a> {
    seed: u64,
    rest: f64,
    /// The model's description of the base measure.
    pub base: &'a [f64],
    /// Each weight, followed by its atom.
    occupied: &'a [f64],
    /// The latent values that follow.
    pub after: &'a [f64],
    spares: usize,
}

impl Weights {
    /// With no counts, G is a draw from the prior.
    pub fn draw(counts: &[usize], concentration: f64, rng: &mut Rng) -> Self {
        let (occupied, rest) = draw_weights(counts.iter().copied(), concentration, rng);
        // The seed must fit a double.
        Self { occupied, rest, seed: rng.random::<u64>() >> 11 }
    }

    /// Appends what [`Stored::read`] reads.
    pub fn write(&self, base: &[f64], atoms: impl IntoIterator<Item = impl AsRef<[f64]>>, latent: &mut Vec<f64>) {
        let start = latent.len();
        latent.extend([self.seed as f64, self.rest, base.len() as f64, 0.0]);
        latent.extend(base);
        for (&weight, atom) in self.occupied.iter().zip(atoms) {
            latent.push(weight);
            latent.extend(atom.as_ref());
        }
        latent[start + 3] = (latent.len() - start - 4 - base.len()) as f64;
    }
}

impl<'a> Stored<'a> {
    pub fn read(latent: &'a [f64]) -> Self {
        let (base, others) = latent[4..].split_at(latent[2] as usize);
        let (occupied, after) = others.split_at(latent[3] as usize);
        Self { seed: latent[0] as u64, rest: latent[1], base, occupied, after, spares: 0 }
    }

    /// Makes `expand` add this many atoms from the base measure, of next to no weight.
    pub fn with_spares(self, spares: usize) -> Self {
        Self { spares, ..self }
    }

    /// The unoccupied atoms come from this generator's first stream.
    pub fn stream(&self) -> Rng {
        Rng::seed_from_u64(self.seed)
    }

    /// Every weight followed by its atom, until less than a millionth of one row's weight is left.
    pub fn expand(&self, concentration: f64, rows: usize, mut draw_base: impl FnMut(&mut Rng) -> Atom) -> Vec<f64> {
        let (mut values, mut rng, mut left) = (self.occupied.to_vec(), self.stream(), self.rest);
        while left > 0.0 {
            values.push(break_stick(&mut left, concentration, LEFT_OVER / rows as f64, &mut rng));
            values.extend(draw_base(&mut rng));
        }
        (0..self.spares).for_each(|_| values.extend([1e-40].into_iter().chain(draw_base(&mut rng))));
        values
    }
}
