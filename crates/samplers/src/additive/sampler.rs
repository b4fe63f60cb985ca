//! The chain: the error law, then the linear coefficients, then each smooth term in turn.

use nalgebra::{DMatrix, DVector};
use rand::RngExt;
use serde_json::Value;
use stickbreak_input::{NumberOr, Positive};
use stickbreak_numerics::linear::{add_product, residuals, weighted_sum};
use stickbreak_numerics::seeds::{Key, Rng};
use stickbreak_numerics::statistics::mean;

use super::blocks::{Normal, Reach, StandIn};
use super::errors::{ErrorLaw, Errors, Laplace};
use super::law::Parts;
use super::prior::Problem;
use crate::variates::{log_uniform, normals, size_between};
use crate::{Draw, Draws, Posterior, Sampler};

/// Sweeps that trust the stand-in alone, and so are Newton's steps with noise.
const ROUGH_SWEEPS: usize = 25;

/// Moves of a term's coefficients, and of its hyperparameters, at each visit.
const WALKS: usize = 4;
const HYPERPARAMETER_MOVES: usize = 3;

#[derive(Clone)]
pub struct Curve {
    /// The amplitude, and the length scale in ranges.
    pub hyperparameters: [f64; 2],
    /// The coefficients over their prior sds.
    pub scaled: DVector<f64>,
}

pub struct State<'a> {
    beta: DVector<f64>,
    curves: Vec<Curve>,
    /// The linear block's comes last.
    reaches: Vec<Reach>,
    fitted: Vec<f64>,
    errors: Box<dyn Errors + 'a>,
    /// Nothing in the rough sweeps.
    log_likelihood: Option<f64>,
    stand_in: StandIn,
    adapted: f64,
}

/// One update of one block.
#[derive(Clone, Copy)]
struct Visit {
    block: usize,
    /// Of the stand-in. Below one its tails are wider, as the likelihood's own may be.
    power: f64,
    adapting: bool,
}

impl State<'_> {
    /// Takes the change that `add` makes to the fitted values, if it raises the log likelihood by more than `needed`.
    fn attempt(&mut self, needed: f64, add: impl Fn(&mut [f64])) -> bool {
        let mut fitted = self.fitted.clone();
        add(&mut fitted);
        let found = self.log_likelihood.map(|_| self.errors.log_likelihood(&fitted));
        let accepted = found.zip(self.log_likelihood).is_none_or(|(found, current)| found - current > needed);
        if accepted {
            (self.fitted, self.log_likelihood) = (fitted, found);
        }
        accepted
    }

    /// Preconditioned Crank-Nicolson steps. `log_prior` is of the value, and `add` adds a change of it to the fitted values.
    fn walk(
        &mut self,
        visit: Visit,
        law: &Normal,
        value: &mut DVector<f64>,
        rng: &mut Rng,
        log_prior: impl Fn(&DVector<f64>) -> f64,
        add: impl Fn(&DVector<f64>, &mut [f64]),
    ) {
        let Visit { block, power, adapting } = visit;
        let mut scores = law.scores(value);
        for _ in 0..if self.log_likelihood.is_some() { WALKS } else { 1 } {
            let reach = self.reaches[block].0 * power.sqrt();
            let moved_scores = &scores * (1.0 - reach * reach).sqrt() + normals(scores.len(), rng) * reach;
            let moved = law.value(&moved_scores);
            let log_ratio =
                log_prior(&moved) - log_prior(value) + 0.5 * (moved_scores.norm_squared() - scores.norm_squared());
            let accepted = self.attempt(log_uniform(rng) - log_ratio, |fitted| add(&(&moved - &*value), fitted));
            if accepted {
                (*value, scores) = (moved, moved_scores);
            }
            if adapting && power == 1.0 {
                self.reaches[block].adapt(accepted);
            }
        }
    }
}

impl Problem<'_> {
    fn move_line(&self, state: &mut State, visit: Visit, rng: &mut Rng) {
        let (x, prior, mut beta) = (&self.data.standard.x, &self.beta, state.beta.clone());
        let (curvature, slopes) = state.stand_in.at(&state.fitted, visit.power);
        let information = curvature * x.nrows() as f64;
        let pull = weighted_sum(x, &slopes) + &beta * information + prior.root.tr_mul(&prior.offset);
        let Some(law) = Normal::new(
            prior.root.tr_mul(&prior.root) + DMatrix::identity(beta.len(), beta.len()) * information,
            &pull,
        ) else {
            return;
        };
        let add = |change: &DVector<f64>, fitted: &mut [f64]| add_product(fitted, 1.0, x, change.as_slice());
        state.walk(visit, &law, &mut beta, rng, |beta| prior.log_density(beta), add);
        state.beta = beta;
    }

    fn move_curve(&self, state: &mut State, visit: Visit, rng: &mut Rng) {
        let block = visit.block;
        let ((basis, rows), mut curve, (curvature, slopes)) =
            (&self.smooths[block], state.curves[block].clone(), state.stand_in.at(&state.fitted, visit.power));
        let mut sds = basis.sds(curve.hyperparameters[0], curve.hyperparameters[1]);
        let pull = rows.weighted_sum(&slopes) + &rows.gram * curve.scaled.component_mul(&sds) * curvature;
        let law_for = |sds: &DVector<f64>| {
            let precision = DMatrix::from_fn(sds.len(), sds.len(), |a, b| {
                f64::from(a == b) + curvature * sds[a] * rows.gram[(a, b)] * sds[b]
            });
            Normal::new(precision, &pull.component_mul(sds))
        };
        let Some(mut law) = law_for(&sds) else { return };
        for _ in 0..HYPERPARAMETER_MOVES {
            let Some((hyperparameters, log_ratio)) =
                self.propose_hyperparameters(curve.hyperparameters, size_between(0.4, 1.5, rng), rng)
            else {
                continue;
            };
            let moved_sds = basis.sds(hyperparameters[0], hyperparameters[1]);
            let Some(moved_law) = law_for(&moved_sds) else { continue };
            // Delayed acceptance: the stand-in screens the move, and the second test corrects its error.
            let evidence = moved_law.log_evidence() - law.log_evidence();
            if log_ratio + evidence < log_uniform(rng) {
                continue;
            }
            let scaled = moved_law.value(&law.scores(&curve.scaled));
            let exact =
                moved_law.log_volume() - law.log_volume() - 0.5 * (scaled.norm_squared() - curve.scaled.norm_squared());
            let change = scaled.component_mul(&moved_sds) - curve.scaled.component_mul(&sds);
            if state.attempt(log_uniform(rng) + evidence - exact, |fitted| rows.add(&change, fitted)) {
                (curve, sds, law) = (Curve { hyperparameters, scaled }, moved_sds, moved_law);
            }
        }
        let add = |change: &DVector<f64>, fitted: &mut [f64]| rows.add(&change.component_mul(&sds), fitted);
        state.walk(visit, &law, &mut curve.scaled, rng, |scaled| -0.5 * scaled.norm_squared(), add);
        state.curves[block] = curve;
    }

    fn move_terms(&self, state: &mut State, adapting: bool, rng: &mut Rng) {
        for block in 0..=self.smooths.len() {
            let power =
                if state.log_likelihood.is_some() && rng.random_bool(0.3) { size_between(0.05, 1.0, rng) } else { 1.0 };
            let visit = Visit { block, power, adapting };
            if block < self.smooths.len() {
                self.move_curve(state, visit, rng)
            } else {
                self.move_line(state, visit, rng)
            }
        }
    }

    fn learn(&self, state: &mut State, share: f64) {
        let standard = &self.data.standard;
        state.stand_in.learn(&mut *state.errors, &standard.y, &state.fitted, 1e-4 * self.unit, share);
    }

    /// The sigma at which the likelihood's curvature equals the variance of its slope (as in Fasiolo et al., 2021).
    pub fn calibrated_sigma(&self) -> f64 {
        let mut rng = Key::new(0).with("pilot").stream(0);
        let mut state = self.start(None, &mut rng);
        let (standard, mut sigma) =
            (&self.data.standard, state.errors.store(&state.beta).get(0).scalars[state.beta.len()]);
        // The slope's variance and the curvature as they would be at a sigma of one, averaged over recent sweeps.
        let (mut variance, mut curvature) = (0.0, 0.0);
        for sweep in 0..2 * ROUGH_SWEEPS {
            state.errors = Laplace::new(self.data, self.quantile, NumberOr::Number(Positive(sigma))).start(
                &state.fitted,
                None,
                &mut rng,
            );
            self.learn(&mut state, 0.3);
            self.sweep(&mut state, false, &mut rng);
            let nudged: Vec<f64> = state.fitted.iter().map(|fitted| fitted + 1e-3 * sigma).collect();
            let rises = state.errors.by_row(&nudged).into_iter().zip(state.errors.by_row(&state.fitted));
            let squares: Vec<f64> = rises.map(|(up, here)| (1e3 * (up - here)).powi(2).min(1.0)).collect();
            let (mut now, kept) = (state.stand_in.clone(), if sweep < ROUGH_SWEEPS { 0.5 } else { 0.95 });
            now.learn(&mut *state.errors, &standard.y, &state.fitted, 1e-4 * self.unit, 1.0);
            (variance, curvature) = (kept * variance + mean(&squares), kept * curvature + sigma * now.curvature);
            sigma = (variance / curvature).clamp(standard.rounding().min(self.unit), 10.0 * self.unit);
        }
        sigma
    }

    fn store(&self, linear: Draw, curves: &[Curve], draws: &mut Draws) {
        let own = curves
            .iter()
            .zip(&self.smooths)
            .flat_map(|(curve, (basis, _))| [curve.hyperparameters[0], curve.hyperparameters[1] * basis.range]);
        let latent = [self.kind as f64]
            .into_iter()
            .chain(self.lengths)
            .chain(curves.iter().flat_map(|curve| curve.scaled.iter().copied()));
        draws.push_with(linear.scalars.iter().copied().chain(own), latent.chain(linear.latent.iter().copied()));
    }
}

impl<'a> Sampler for Problem<'a> {
    type State = State<'a>;

    fn warmup(&self) -> usize {
        200
    }

    fn start(&self, from: Option<Draw>, rng: &mut Rng) -> State<'a> {
        let (standard, mut beta) = (&self.data.standard, self.start.clone());
        let parts = from.map(|draw| Parts::new(draw, self.smooths.iter().map(|(basis, _)| basis)));
        let flat = |count| Curve { hyperparameters: self.draw_hyperparameters(rng), scaled: DVector::zeros(count) };
        let curves = match &parts {
            Some(parts) => parts.curves.clone(),
            None => self.smooths.iter().map(|(basis, _)| basis.count()).map(flat).collect(),
        };
        parts.iter().for_each(|parts| beta = standard.standard_coefficients(&parts.linear.scalars[..beta.len()]));
        let mut fitted = vec![0.0; standard.y.len()];
        add_product(&mut fitted, 1.0, &standard.x, beta.as_slice());
        for (Curve { hyperparameters: [amplitude, length], scaled }, (basis, rows)) in curves.iter().zip(&self.smooths)
        {
            rows.add(&scaled.component_mul(&basis.sds(*amplitude, *length)), &mut fitted);
        }
        let (errors, stand_in) = (
            self.laplace.start(&fitted, None, rng),
            StandIn::least_squares(&standard.y, &residuals(&standard.y, &standard.x, self.start.as_slice()), self.unit),
        );
        let reaches = (0..=curves.len()).map(|_| Reach(0.8)).collect();
        let mut state = State { beta, curves, reaches, fitted, errors, log_likelihood: None, stand_in, adapted: 0.0 };
        for sweep in 0..if from.is_none() { ROUGH_SWEEPS } else { 0 } {
            self.move_terms(&mut state, false, rng);
            state.errors = self.laplace.start(&state.fitted, None, rng);
            self.learn(&mut state, if sweep < 3 { 0.0 } else { 0.3 });
        }
        state.errors = self.errors.start(&state.fitted, parts.map(|parts| parts.linear), rng);
        state
    }

    fn sweep(&self, state: &mut State, adapting: bool, rng: &mut Rng) {
        state.log_likelihood = state.errors.update(&state.fitted, rng);
        if state.log_likelihood.is_some() {
            (0..if self.kind == 0 { 1 } else { 2 }).for_each(|_| self.move_terms(state, adapting, rng));
        }
        if adapting {
            state.adapted += 1.0;
            self.learn(state, 2.0 / (6.0 + state.adapted));
        }
    }

    fn record(&self, state: &State, draws: &mut Draws) {
        self.store(state.errors.store(&state.beta).get(0), &state.curves, draws);
    }
}

impl Posterior for Problem<'_> {
    fn variables(&self) -> Vec<String> {
        let own = self.smooths.iter().flat_map(|(basis, _)| {
            ["amplitude", "length_scale"].map(|name| format!("{name}[{}]", self.data.names[basis.column]))
        });
        self.linear.variables().into_iter().chain(own).collect()
    }

    fn prior(&self) -> Value {
        serde_json::json!(self.settings)
    }

    fn draw_prior(&self, rng: &mut Rng, draws: &mut Draws) {
        let mut linear = Draws::new(draws.width() - 2 * self.smooths.len());
        self.linear.draw_prior(rng, &mut linear);
        let curve = |count| Curve { hyperparameters: self.draw_hyperparameters(rng), scaled: normals(count, rng) };
        self.store(
            linear.get(0),
            &self.smooths.iter().map(|(basis, _)| basis.count()).map(curve).collect::<Vec<_>>(),
            draws,
        );
    }
}
