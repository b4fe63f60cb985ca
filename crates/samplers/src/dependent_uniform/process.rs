//! The doses, and the Gaussian process of an atom's logarithm over them.

use stickbreak_input::BadInput;
use stickbreak_numerics::elementary::exp;
use stickbreak_numerics::seeds::Rng;
use stickbreak_numerics::vectorised;

use crate::Regression;
use crate::variates::normal;

const MOST_DOSES: usize = 5000;

pub struct Doses {
    /// The dose's place in a row of covariates.
    pub column: usize,
    /// Distinct, in increasing order.
    pub values: Vec<f64>,
    /// From each to the one before. The first is infinite.
    pub gaps: Vec<f64>,
    /// Each row's place among them.
    pub sites: Vec<usize>,
}

impl Doses {
    pub fn new(data: &Regression) -> Result<Self, BadInput> {
        let (column, of_rows) = match (&data.varying, data.covariates()) {
            (Some(values), _) => (data.width(), values.clone()),
            (None, only) if only.len() == 1 => (only.start, data.design.column(only.start).iter().copied().collect()),
            _ => {
                return Err(BadInput::new("`dependent-uniform-mixture` needs to know which column is the dose")
                    .help("name it with --varying, or with varying = \"dose\" in the config"));
            }
        };
        let mut values: Vec<f64> = of_rows.clone();
        values.sort_unstable_by(f64::total_cmp);
        values.dedup();
        if !(2..=MOST_DOSES).contains(&values.len()) {
            return Err(BadInput::new(format!(
                "the dose has {} distinct values, and the model takes from 2 to {MOST_DOSES}",
                values.len()
            ))
            .help("round a dose that has too many"));
        }
        let sites = of_rows.iter().map(|own| values.partition_point(|value| value < own)).collect();
        let gaps = [f64::INFINITY].into_iter().chain(values.windows(2).map(|pair| pair[1] - pair[0])).collect();
        Ok(Self { column, values, gaps, sites })
    }
}

/// Some of the doses, evenly by rank, with the first and the last.
pub struct Pivots<'a> {
    doses: &'a [f64],
    pub sites: Vec<usize>,
}

impl<'a> Pivots<'a> {
    pub fn new(doses: &'a [f64], most: usize) -> Self {
        let count = most.min(doses.len());
        Self { doses, sites: (0..count).map(|pivot| pivot * (doses.len() - 1) / (count - 1)).collect() }
    }

    /// A path plus the broken line that has these values at the pivots.
    pub fn raise(&self, path: &[f64], rises: &[f64]) -> Vec<f64> {
        let mut raised = path.to_vec();
        for (ends, rises) in self.sites.windows(2).zip(rises.windows(2)) {
            let (first, sites) = (self.doses[ends[0]], ends[0]..ends[1]);
            let slope = (rises[1] - rises[0]) / (self.doses[ends[1]] - first);
            let pairs = raised[sites.clone()].iter_mut().zip(&self.doses[sites]);
            pairs.for_each(|(value, dose)| *value += rises[0] + slope * (dose - first));
        }
        raised[path.len() - 1] += rises[rises.len() - 1];
        raised
    }
}

/// One side's precision and base measure.
#[derive(Clone, Copy)]
pub struct Process {
    pub concentration: f64,
    pub mean: f64,
    pub variance: f64,
    pub decay: f64,
}

/// For each dose, the correlation with the one before and the sd given it.
#[derive(Clone)]
pub struct Steps(Vec<(f64, f64)>);

/// How a path's values at two doses are tied.
#[derive(Clone, Copy)]
pub struct Link {
    pub correlation: f64,
    /// Of the variance, what is left given the other value.
    pub share: f64,
}

impl Link {
    #[inline(always)]
    pub fn of(correlation: f64) -> Self {
        Self { correlation, share: (1.0 - correlation * correlation).max(1e-12) }
    }

    #[inline(always)]
    pub fn across(decay: f64, gap: f64) -> Self {
        Self::of(if gap < f64::INFINITY { exp(-decay * gap) } else { 0.0 })
    }
}

pub fn links(decay: f64, gaps: &[f64]) -> Vec<Link> {
    let mut links = vec![Link::of(0.0); gaps.len()];
    vectorised!(links.iter_mut().zip(gaps).for_each(|(link, &gap)| *link = Link::across(decay, gap)));
    links
}

impl Process {
    pub fn values(self) -> [f64; 4] {
        [self.concentration, self.mean, self.variance, self.decay]
    }

    pub fn from_values(values: &[f64]) -> Self {
        Self { concentration: values[0], mean: values[1], variance: values[2], decay: values[3] }
    }

    pub fn steps(&self, doses: &Doses) -> Steps {
        let links = links(self.decay, &doses.gaps).into_iter();
        Steps(links.map(|link| (link.correlation, (self.variance * link.share).sqrt())).collect())
    }

    /// The path that has these standard normal innovations.
    pub fn path(&self, steps: &Steps, innovations: impl IntoIterator<Item = f64>) -> Vec<f64> {
        let step = |last: &mut f64, ((correlation, sd), innovation): (&(f64, f64), f64)| {
            *last = correlation * *last + sd * innovation;
            Some(self.mean + *last)
        };
        steps.0.iter().zip(innovations).scan(0.0, step).collect()
    }

    pub fn draw_path(&self, steps: &Steps, rng: &mut Rng) -> Vec<f64> {
        self.path(steps, std::iter::repeat_with(|| normal(rng)))
    }

    /// Draws a path through these sites and values. `steps` links each dose to the one before.
    pub fn bridge(&self, knots: impl Iterator<Item = (usize, f64)>, steps: &[Link], logs: &mut [f64], rng: &mut Rng) {
        // At each dose, the correlation with the next knot and its value.
        let (mut ahead, mut next) = (vec![(0.0, 0.0); steps.len()], (0.0, 0.0));
        knots.for_each(|(site, log)| ahead[site] = (1.0, log));
        for (ahead, step) in ahead.iter_mut().zip(steps).rev() {
            if ahead.0 == 0.0 {
                *ahead = next;
            }
            next = (ahead.0 * step.correlation, ahead.1);
        }
        let mut last = self.mean;
        for ((log, &step), (correlation, next)) in logs.iter_mut().zip(steps).zip(ahead) {
            let (mean, variance) = self.between([Some((step, last)), Some((Link::of(correlation), next))]);
            *log = if correlation == 1.0 { next } else { mean + variance.sqrt() * normal(rng) };
            last = *log;
        }
    }

    pub fn innovations(&self, steps: &Steps, path: &[f64]) -> impl Iterator<Item = f64> {
        let step = |last: &mut f64, ((correlation, sd), value): (&(f64, f64), &f64)| {
            Some((value - self.mean - correlation * std::mem::replace(last, value - self.mean)) / sd)
        };
        steps.0.iter().zip(path).scan(0.0, step)
    }

    /// The mean and variance at a dose, given the nearest value to either side.
    #[inline]
    pub fn between(&self, neighbours: [Option<(Link, f64)>; 2]) -> (f64, f64) {
        let [(one, first), (two, second)] = neighbours.map(|own| own.unwrap_or((Link::of(0.0), self.mean)));
        let per_share = 1.0 / (one.share + two.share - one.share * two.share);
        let [before, after] = [one.correlation * two.share * per_share, two.correlation * one.share * per_share];
        (
            self.mean + after * (second - self.mean) + before * (first - self.mean),
            self.variance * one.share * two.share * per_share,
        )
    }
}
