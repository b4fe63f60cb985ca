//! The moves of [`NearNormal`], in coordinates that warm-up learns from the chain itself.

use nalgebra::{DMatrix, DVector, DVectorView};
use stickbreak_numerics::seeds::Rng;

use super::{NearNormal, Scored};

const FIRST_WINDOW: f64 = 16.0;
const WINDOW_GROWTH: f64 = 1.35;

pub struct Learned {
    centre: DVector<f64>,
    /// Lower triangular.
    factor: DMatrix<f64>,
    walker: NearNormal<f64>,
    value: DVector<f64>,
    /// The whitened points of this window, one after another.
    visited: Vec<f64>,
    window: f64,
}

impl Learned {
    /// Starts at `value`, with a guess at the target's centre and sds. It must be given its density by `rescore`.
    pub fn new(centre: DVector<f64>, spreads: &DVector<f64>, value: &DVector<f64>) -> Self {
        let point = (value - &centre).component_div(spreads);
        let walker = NearNormal::new(point.data.into(), f64::INFINITY, |_, _| Scored {
            log_density: f64::NEG_INFINITY,
            extra: f64::NEG_INFINITY,
        });
        Self {
            centre,
            factor: DMatrix::from_diagonal(spreads),
            walker,
            value: value.clone(),
            visited: Vec::new(),
            window: FIRST_WINDOW,
        }
    }

    pub fn value(&self) -> &DVector<f64> {
        &self.value
    }

    /// Takes the log density at the current value, after the target has changed.
    pub fn rescore(&mut self, log_density: f64) {
        self.walker.rescore(Scored { log_density, extra: log_density });
    }

    pub fn sweep(&mut self, adapting: bool, rng: &mut Rng, mut log_density: impl FnMut(&DVector<f64>) -> f64) {
        let Self { centre, factor, walker, value, .. } = self;
        let place = |point: &[f64], value: &mut DVector<f64>| {
            value.copy_from(centre);
            value.gemv(1.0, factor, &DVectorView::from_slice(point, point.len()), 1.0);
        };
        walker.sweep(adapting, rng, |point, _| {
            place(point, value);
            let log_density = log_density(value);
            Scored { log_density, extra: log_density }
        });
        place(&walker.point, value);
        if adapting {
            self.visited.extend(&self.walker.point);
            if (self.visited.len() / self.value.len()) as f64 >= self.window {
                self.refit();
            }
        }
    }

    fn refit(&mut self) {
        let dimension = self.value.len();
        let mut points =
            DMatrix::from_vec(dimension, self.visited.len() / dimension, std::mem::take(&mut self.visited));
        let (mean, count) = (points.column_mean(), points.ncols() as f64);
        points.column_iter_mut().for_each(|mut point| point -= &mean);
        let sample = &points * points.transpose() / count;
        // Few draws can tell the target's size but not its shape, so the old shape keeps a share.
        let size = (sample.trace() / dimension as f64).max(0.01);
        let kept = 4.0 * dimension as f64 / (4.0 * dimension as f64 + count);
        let covariance = sample * (1.0 - kept) + DMatrix::from_diagonal_element(dimension, dimension, kept * size);
        let Some(root) = covariance.cholesky().map(|root| root.unpack()) else { return };
        let point = root.solve_lower_triangular_unchecked(&(DVector::from_column_slice(&self.walker.point) - &mean));
        self.centre += &self.factor * mean;
        self.factor *= root;
        self.walker.point = point.data.into();
        self.rescore(self.walker.extra);
        self.window *= WINDOW_GROWTH;
    }
}
