//! Runs chains, and extends them until they have converged.

use std::time::{Duration, Instant};

use cpu_time::ThreadTime;
use rayon::prelude::*;
use stickbreak_diagnostics::{Summary, summarise};
use stickbreak_numerics::seeds::Key;
use stickbreak_samplers::{Chain, Draws, Posterior};

use crate::{Error, Method, Watcher};

/// A chain drops the latent values of every second whole draw when it passes both: a number of those draws, and of values.
const THINNED_BEYOND: (usize, usize) = (200, 1_000_000);

/// From this many draws on, chains that would need four times the cap give up. They are stuck, as in separate modes.
const JUDGED_AFTER: usize = 10_000;

/// Where work runs, and who hears of it.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    /// False where replicates already keep every thread busy.
    pub parallel: bool,
    pub watcher: &'a dyn Watcher,
}

impl Context<'_> {
    pub fn map<T: Send, R: Send>(self, items: Vec<T>, work: impl Fn(T) -> R + Sync + Send) -> Vec<R> {
        match self.parallel {
            true => items.into_par_iter().with_max_len(1).map(work).collect(),
            false => items.into_iter().map(work).collect(),
        }
    }
}

/// The result, and the CPU seconds that it took. `work` must stay on this thread.
pub(crate) fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let start = ThreadTime::now();
    (work(), start.elapsed().as_secs_f64())
}

pub(crate) struct Sampled {
    /// The chains, one after another.
    pub draws: Draws,
    pub summaries: Vec<Summary>,
    pub warmup: usize,
}

/// CPU seconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    /// Set-up, warm-up and sampling.
    pub sampling: f64,
    /// Diagnostics and intervals.
    pub other: f64,
}

/// Aligned so that two threads never write to one cache line.
#[repr(align(128))]
struct Running<'a> {
    posterior: &'a dyn Posterior,
    key: Key,
    stream: u64,
    chain: Option<Box<dyn Chain + 'a>>,
    draws: Draws,
    /// Between the draws that keep their latent values.
    spacing: usize,
}

impl Running<'_> {
    fn extend_to(&mut self, length: usize, warmup: usize, watcher: &dyn Watcher) -> Result<(), Error> {
        let owed_warmup = if self.chain.is_none() { warmup } else { 0 };
        let chain = self.chain.get_or_insert_with(|| self.posterior.chain(None, self.key.stream(self.stream)));
        in_slices(owed_warmup, watcher, |sweeps| chain.warm_up(sweeps))?;
        in_slices(length - self.draws.count(), watcher, |count| {
            chain.extend(&mut self.draws, count);
            self.draws.keep_latent_every(self.spacing);
            // Both numbers only grow with the draws, so the spacing does not depend on where the slices end.
            while self.draws.count() > THINNED_BEYOND.0 * self.spacing && self.draws.latent_count() > THINNED_BEYOND.1 {
                self.spacing *= 2;
                self.draws.keep_latent_every(self.spacing);
            }
        })
    }
}

/// One after another, with the same share of whole draws from each.
fn joined(chains: &mut [Running]) -> Draws {
    let (spacing, mut draws) =
        (chains.iter().map(|chain| chain.spacing).max().unwrap_or(1), Draws::new(chains[0].draws.width()));
    for chain in chains {
        chain.draws.keep_latent_every(spacing);
        draws.append(&chain.draws);
    }
    draws
}

/// Splits work into slices of a few milliseconds, between which the watcher is heard.
fn in_slices(mut left: usize, watcher: &dyn Watcher, mut work: impl FnMut(usize)) -> Result<(), Error> {
    let mut slice = 4;
    while left > 0 {
        watcher.check()?;
        let (start, count) = (Instant::now(), slice.min(left));
        work(count);
        watcher.advance(count);
        left -= count;
        if start.elapsed() < Duration::from_millis(10) {
            slice *= 4;
        }
    }
    Ok(())
}

/// All posteriors get chains of one length, so that their draws fit one table.
pub(crate) fn sample(
    posteriors: &[(&dyn Posterior, Key)],
    method: &Method,
    context: Context,
) -> Result<(Vec<Sampled>, Cost), Error> {
    let width = posteriors[0].0.variables().len();
    let warmup = method.warmup.unwrap_or_else(|| posteriors[0].0.default_warmup());
    let mut chains = Vec::new();
    for &(posterior, key) in posteriors {
        let start = |stream| Running { posterior, key, stream, chain: None, draws: Draws::new(width), spacing: 1 };
        chains.extend((0..method.chains as u64).map(start));
    }
    let longest = method.draws.unwrap_or(method.max_draws.min(method.most_draws(width, posteriors.len())));
    let (mut length, mut cost) = (method.draws.unwrap_or(method.min_draws), Cost::default());
    context.watcher.begin("sampling", chains.len() * (warmup + length));
    loop {
        let extend = |chain: &mut Running| timed(|| chain.extend_to(length, warmup, context.watcher));
        for (result, seconds) in context.map(chains.iter_mut().collect(), extend) {
            result?;
            cost.sampling += seconds;
        }
        let variables = chains.chunks(method.chains).flat_map(|group| (0..width).map(move |index| (group, index)));
        let variables: Vec<_> =
            variables.map(|(group, index)| (group.iter().map(|chain| &chain.draws).collect(), index)).collect();
        let mut summaries = Vec::new();
        for (summary, seconds) in
            context.map(variables, |(draws, index)| timed(|| describe(draws, index, method.level)))
        {
            summaries.push(summary?);
            cost.other += seconds;
        }
        let least = summaries
            .iter()
            .flat_map(|summary| [summary.ess_bulk, summary.ess_tail])
            .flatten()
            .fold(f64::MAX, f64::min);
        let needed = length as f64 * Summary::ESS_NEEDED / least;
        let is_hopeless = length >= JUDGED_AFTER && needed > 4.0 * longest as f64;
        if length >= longest || is_hopeless || summaries.iter().all(Summary::converged) {
            let join = |(group, summaries): (&mut [Running], &[Summary])| Sampled {
                draws: joined(group),
                summaries: summaries.to_vec(),
                warmup,
            };
            return Ok((chains.chunks_mut(method.chains).zip(summaries.chunks(width)).map(join).collect(), cost));
        }
        let longer = ((length as f64 * (1.25 * Summary::ESS_NEEDED / least).clamp(1.5, 4.0)) as usize)
            .next_multiple_of(50)
            .min(longest);
        context.watcher.begin("extending", chains.len() * (longer - length));
        length = longer;
    }
}

fn describe(chains: Vec<&Draws>, index: usize, level: f64) -> Result<Summary, Error> {
    let mut values = Vec::with_capacity(chains.len() * chains[0].count());
    chains.iter().for_each(|draws| values.extend(draws.variable(index)));
    if !values.iter().all(|value| value.is_finite()) {
        return Err(Error::Failed(
            "the sampler gave a draw that is not finite; check the prior's scale against the data's".into(),
        ));
    }
    Ok(summarise(&values, chains.len(), level))
}
