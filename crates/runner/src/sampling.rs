//! Runs chains, and extends them until they have converged.

use std::time::{Duration, Instant};

use cpu_time::ThreadTime;
use rayon::prelude::*;
use stickbreak_diagnostics::{Summary, summarise};
use stickbreak_numerics::seeds::Key;
use stickbreak_samplers::{Chain, Draws, Posterior};

use crate::{Error, Method, Watcher};

/// A chain that mixes slowly drops every second draw when it passes both: a number of draws, and of latent values.
const THINNED_BEYOND: (usize, usize) = (2000, 400_000);

/// From this many sweeps on, chains that would need four times the cap give up. They are stuck, as in separate modes.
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
    /// The sweeps for each kept draw.
    pub stride: usize,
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
}

impl Running<'_> {
    fn extend_to(&mut self, length: usize, warmup: usize, stride: usize, watcher: &dyn Watcher) -> Result<(), Error> {
        let owed_warmup = if self.chain.is_none() { warmup } else { 0 };
        let chain = self.chain.get_or_insert_with(|| self.posterior.chain(None, self.key.stream(self.stream)));
        in_slices(owed_warmup, watcher, |sweeps| chain.warm_up(sweeps))?;
        in_slices(length - self.draws.count(), watcher, |count| chain.extend(&mut self.draws, count, stride))
    }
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
        let start = |stream| Running { posterior, key, stream, chain: None, draws: Draws::new(width) };
        chains.extend((0..method.chains as u64).map(start));
    }
    let longest = method.draws.unwrap_or(method.max_draws.min(method.most_draws(width, posteriors.len())));
    let (mut length, mut cost) = (method.draws.unwrap_or(method.min_draws), Cost::default());
    let mut stride = 1;
    context.watcher.begin("sampling", chains.len() * (warmup + length));
    loop {
        let extend = |chain: &mut Running| timed(|| chain.extend_to(length, warmup, stride, context.watcher));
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
        let needed = (length * stride) as f64 * Summary::ESS_NEEDED / least;
        let is_hopeless = length * stride >= JUDGED_AFTER && needed > 4.0 * longest as f64;
        if (length + 1) * stride > longest || is_hopeless || summaries.iter().all(Summary::converged) {
            let join = |(group, summaries): (&[Running], &[Summary])| {
                let mut draws = Draws::new(width);
                group.iter().for_each(|chain| draws.append(&chain.draws));
                Sampled { draws, summaries: summaries.to_vec(), warmup, stride }
            };
            return Ok((chains.chunks(method.chains).zip(summaries.chunks(width)).map(join).collect(), cost));
        }
        let mut longer = ((length as f64 * (1.25 * Summary::ESS_NEEDED / least).clamp(1.5, 4.0)) as usize)
            .next_multiple_of(50)
            .min(longest / stride);
        let latent = chains[0].draws.latent_size();
        while longer > THINNED_BEYOND.0 && longer * latent > THINNED_BEYOND.1 {
            (longer, length, stride) = (longer / 2, length / 2, 2 * stride);
            chains.iter_mut().for_each(|chain| chain.draws = chain.draws.strided(2));
        }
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
