//! The doses, and the Gaussian process of an atom's logarithm over them.

use stickbreak_input::BadInput;
use stickbreak_numerics::seeds::Rng;

use crate::Regression;
use crate::variates::normal;

const MOST_DOSES: usize = 5000;

pub struct Doses {
    /// The dose's place in a row of covariates.
    pub column: usize,
    /// Distinct, in increasing order.
    pub values: Vec<f64>,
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
        Ok(Self { column, values, sites })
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

/// The correlation across a gap, and one less its square.
pub fn link(decay: f64, gap: f64) -> (f64, f64) {
    let fall = if gap.is_finite() { -(-decay * gap).exp_m1() } else { 1.0 };
    (1.0 - fall, (fall * (2.0 - fall)).max(1e-12))
}

impl Process {
    pub fn values(self) -> [f64; 4] {
        [self.concentration, self.mean, self.variance, self.decay]
    }

    pub fn from_values(values: &[f64]) -> Self {
        Self { concentration: values[0], mean: values[1], variance: values[2], decay: values[3] }
    }

    pub fn steps(&self, doses: &[f64]) -> Steps {
        let gaps = [f64::INFINITY].into_iter().chain(doses.windows(2).map(|pair| pair[1] - pair[0]));
        Steps(
            gaps.map(|gap| link(self.decay, gap))
                .map(|(correlation, share)| (correlation, (self.variance * share).sqrt()))
                .collect(),
        )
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

    pub fn innovations(&self, steps: &Steps, path: &[f64]) -> impl Iterator<Item = f64> {
        let step = |last: &mut f64, ((correlation, sd), value): (&(f64, f64), &f64)| {
            Some((value - self.mean - correlation * std::mem::replace(last, value - self.mean)) / sd)
        };
        steps.0.iter().zip(path).scan(0.0, step)
    }

    /// The mean and variance at `dose`, given the nearest dose and value to either side.
    pub fn between(&self, dose: f64, neighbours: [Option<(f64, f64)>; 2]) -> (f64, f64) {
        let (mut precision, mut pull) = (1.0, 0.0);
        for (at, value) in neighbours.into_iter().flatten() {
            let (correlation, share) = link(self.decay, (at - dose).abs());
            precision += correlation * correlation / share;
            pull += correlation * (value - self.mean) / share;
        }
        (self.mean + pull / precision, self.variance / precision)
    }
}
