//! One side's G in a stored draw. An atom is kept only at the doses where it has rows, so a draw grows with
//! the rows and not with atoms times doses. The rest of its path follows the prior, and comes from the draw's seed.

use stickbreak_numerics::seeds::Rng;

use super::process::{Doses, Link, Process, links};
use crate::clusters::Stored;
use crate::dirichlet::Atom;
use crate::variates::normal;
use crate::{Draw, Regression};

/// An atom as it is stored: the number of its knots, and then each one's site and logarithm.
pub fn knots_of(logs: &[f64], has_rows: &[bool]) -> Vec<f64> {
    let sites = (0..logs.len()).filter(|&site| has_rows[site]);
    [sites.clone().count() as f64].into_iter().chain(sites.flat_map(|site| [site as f64, logs[site]])).collect()
}

/// One side of one draw, with all of its G.
pub struct Side {
    pub process: Process,
    /// Each weight, with its path about the mean. Single precision halves a law's memory; it is rounded up, so no row falls out.
    atoms: Vec<(f64, Vec<f32>)>,
    /// For the paths at new doses, so that a question always has one answer.
    rng: Rng,
}

impl Side {
    pub fn both(data: &Regression, doses: &Doses, draw: Draw) -> [Self; 2] {
        let mut latent = draw.latent;
        [0, 4].map(|place| {
            let (stored, process) = (Stored::read(latent), Process::from_values(&draw.scalars[data.width() + place..]));
            latent = stored.after;
            let packed = stored.expand(process.concentration, data.rows(), |_| knots_of(&[], &[]));
            let (steps, mut rng) = (links(process.decay, &doses.gaps), stored.stream());
            rng.set_stream(1);
            let (mut atoms, mut left, mut logs) = (Vec::new(), &packed[..], vec![0.0; steps.len()]);
            while let [weight, count, rest @ ..] = left {
                let knots = &rest[..2 * *count as usize];
                process.bridge(knots.chunks(2).map(|knot| (knot[0] as usize, knot[1])), &steps, &mut logs, &mut rng);
                atoms.push((*weight, logs.iter().map(|log| ((log - process.mean) as f32).next_up()).collect()));
                left = &rest[knots.len()..];
            }
            Self { process, atoms, rng }
        })
    }

    /// Each weight, and the atom's logarithm at a site.
    pub fn atoms(&self) -> impl Iterator<Item = (f64, impl Fn(usize) -> f64)> + Clone {
        self.atoms.iter().map(|(weight, path)| (*weight, |site: usize| self.process.mean + f64::from(path[site])))
    }

    pub fn at(&self, doses: &[f64], dose: f64) -> Vec<Atom> {
        let (next, mut rng) = (doses.partition_point(|&own| own < dose), self.rng.clone());
        rng.set_stream(!dose.to_bits());
        let mut log_at = |log: &dyn Fn(usize) -> f64| {
            if doses.get(next) == Some(&dose) {
                return log(next);
            }
            let neighbours = [next.wrapping_sub(1), next]
                .map(|site| Some((Link::across(self.process.decay, (doses.get(site)? - dose).abs()), log(site))));
            let (mean, variance) = self.process.between(neighbours);
            mean + variance.sqrt() * normal(&mut rng)
        };
        self.atoms().map(|(weight, log)| Atom { weight, scale: log_at(&log).exp() }).collect()
    }
}
