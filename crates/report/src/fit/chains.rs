//! Posterior densities, traces and ranks.

use stickbreak_numerics::seeds::scatter;
use stickbreak_numerics::special::normal_density;
use stickbreak_numerics::statistics::{sorted_quantile, variance};
use stickbreak_runner::fit::StoredFit;

use super::{MOST_PANELS, spread_out};
use crate::plot::{Colour, Figure, Mark, Panel, histogram};

const MOST_CHAINS: usize = 7;
/// A long chain is thinned to this for the figures.
const MOST_DRAWS: usize = 5000;

pub fn figures(fit: &StoredFit) -> Vec<Figure> {
    let (length, chains) = (fit.run.draws_per_chain, fit.config.method.chains.min(MOST_CHAINS));
    let all = fit.levels.iter().flat_map(|level| {
        level
            .draws
            .iter()
            .flat_map(|draws| level.variables.iter().enumerate().map(move |(index, name)| (name, draws, index)))
    });
    let mut all: Vec<_> = all.enumerate().collect();
    // Where there is no room for all, those that mixed worst are shown.
    let (ess, total) = (fit.summary.numbers("ess_bulk").unwrap_or_default(), all.len());
    all.sort_by(|a, b| ess[a.0].total_cmp(&ess[b.0]));
    all.truncate(MOST_PANELS);
    all.sort_by_key(|(row, _)| *row);
    let (mut densities, mut traces, mut ranks) = (Vec::new(), Vec::new(), Vec::new());
    let kept = spread_out(length, MOST_DRAWS);
    for (_, (name, draws, index)) in all {
        let by_chain: Vec<Vec<f64>> = (0..chains)
            .map(|chain| kept.iter().map(|at| draws.get(chain * length + at).scalars[index]).collect())
            .collect();
        let mut sorted = by_chain.concat();
        sorted.sort_unstable_by(f64::total_cmp);
        if sorted[0] == sorted[sorted.len() - 1] {
            continue;
        }
        densities.push(density(name, &sorted));
        let (mut trace, mut rank) =
            (Panel::new(name, "iteration", "value"), Panel::new(name, "rank among all chains", "density"));
        for (chain, values) in by_chain.iter().enumerate() {
            let points = spread_out(values.len(), 250).into_iter().map(|at| (kept[at] as f64 + 1.0, values[at]));
            trace.add(Colour::Series(chain), Mark::Thin(points.collect()));
            // Tied draws share their ranks evenly.
            let share = |(at, value): (usize, &f64)| {
                let (below, through) =
                    (sorted.partition_point(|other| other < value), sorted.partition_point(|other| other <= value));
                (below as f64 + (through - below) as f64 * scatter(at)) / sorted.len() as f64
            };
            let bars = histogram(&values.iter().enumerate().map(share).collect::<Vec<_>>(), (0.0, 1.0), 15);
            rank.add(
                Colour::Series(chain),
                Mark::Thin(bars.iter().flat_map(|&(left, right, height)| [(left, height), (right, height)]).collect()),
            );
        }
        traces.push(trace);
        ranks.push(rank.with(Colour::Grey, Mark::Horizontal(1.0)).with(Colour::Grey, Mark::Horizontal(0.0)));
    }
    let which = if total > MOST_PANELS {
        format!(" These are the {MOST_PANELS} variables of {total} with the least ESS.")
    } else {
        String::new()
    };
    let names = || (1..=chains).map(|chain| format!("chain {chain}"));
    vec![
        Figure::new(
            "posterior",
            "Posterior densities",
            format!("The model's own posterior, not adjusted.{which}"),
            densities,
        ),
        Figure::new("trace", "Traces", format!("Chains that have converged overlap and show no trend.{which}"), traces)
            .with_legend(names()),
        Figure::new(
            "ranks",
            "Ranks",
            format!("Where the chains agree, each one's ranks are level at 1.{which}"),
            ranks,
        )
        .with_legend(names()),
    ]
}

fn density(name: &str, sorted: &[f64]) -> Panel {
    let (first, last) = (sorted[0], sorted[sorted.len() - 1]);
    if last - first < 200.0 && sorted.iter().all(|value| value.fract() == 0.0) {
        let bars = histogram(sorted, (first - 0.5, last + 0.5), (last - first) as usize + 1);
        let bars = bars.into_iter().map(|(left, right, height)| (left + 0.1, right - 0.1, height)).collect();
        return Panel::new(name, "value", "probability").with(Colour::Series(0), Mark::Bars(bars));
    }
    let at = |p| sorted_quantile(sorted, p);
    let quartiles = Some((at(0.75) - at(0.25)) / 1.34).filter(|&spread| spread > 0.0).unwrap_or(f64::MAX);
    let bandwidth = variance(sorted).sqrt().min(quartiles) * (sorted.len() as f64).powf(-0.2);
    let (low, high) = ((at(0.002) - 2.0 * bandwidth).max(first), (at(0.998) + 2.0 * bandwidth).min(last));
    let bins = histogram(sorted, (low, high), 150);
    let bandwidth = bandwidth.max((high - low) / 150.0);
    let smooth = |x: f64| {
        let weighted =
            bins.iter().map(|&(left, right, height)| (normal_density((left.midpoint(right) - x) / bandwidth), height));
        let (total, weights) =
            weighted.fold((0.0, 0.0), |sums, (weight, height)| (sums.0 + weight * height, sums.1 + weight));
        total / weights
    };
    let curve: Vec<_> = bins.iter().map(|&(left, right, _)| left.midpoint(right)).map(|x| (x, smooth(x))).collect();
    Panel::new(name, "value", "density")
        .with(Colour::Series(0), Mark::Band(curve.iter().map(|&(x, height)| (x, 0.0, height)).collect()))
        .with(Colour::Series(0), Mark::Line(curve))
}
