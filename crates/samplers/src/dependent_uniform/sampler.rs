//! The chain: moves with the labels summed out, and then updates given them.

use nalgebra::DVector;
use rand::RngExt;
use serde_json::Value;
use stickbreak_numerics::linear::residuals;
use stickbreak_numerics::seeds::Rng;

use super::moves::Walker;
use super::prior::Problem;
use super::process::Process;
use super::side::{Side, knots_of};
use crate::clusters::{Partition, Summed, Weights};
use crate::scale_mixture::{ABOVE, BELOW, Kernel, side_mass};
use crate::uniform_mixture::{Known, Uniform, misplaced_mode};
use crate::variates::{choose, normals};
use crate::{Draw, Draws, Posterior, Sampler, ties};

/// For each coefficient, in a sweep.
const BETA_MOVES: usize = 4;
const MOVES_WITH_EDGES: usize = 2;
const PROCESS_MOVES: usize = 3;
const ATOM_MOVES: usize = 5;
const BIRTHS_OR_DEATHS: usize = 10;

pub struct State {
    /// In standard coordinates.
    pub beta: DVector<f64>,
    /// With the responses that are known only within bounds imputed.
    pub y: Vec<f64>,
    /// Of both sides together.
    pub partition: Partition,
    pub processes: [Process; 2],
    weights: [Weights; 2],
}

impl Problem<'_> {
    fn move_with_labels_summed(&self, state: &mut State, rng: &mut Rng) {
        let processes = state.processes.map(|process| (process, process.steps(&self.doses)));
        let mut paths = Summed::new(1.0 / self.data.rows() as f64);
        for (side, (process, steps)) in processes.iter().enumerate() {
            let own = |atom: &[f64]| (atom[0] == side as f64).then(|| self.path(side, atom[1..].to_vec()));
            paths.include(
                &state.partition,
                process.concentration,
                own,
                |rng| self.path(side, process.draw_path(steps, rng)),
                rng,
            );
        }
        let mut walker = Walker::new(self, &state.y, state.beta.clone(), processes, paths);
        (0..BETA_MOVES * self.data.width()).for_each(|_| walker.move_beta(rng));
        (0..MOVES_WITH_EDGES * self.data.width()).for_each(|_| walker.move_beta_and_edges(rng));
        (0..ATOM_MOVES).for_each(|_| walker.move_atom(rng));
        (0..BIRTHS_OR_DEATHS).for_each(|_| walker.birth_or_death(rng));
        (0..PROCESS_MOVES).for_each(|_| walker.move_process(rng));
        state.partition = walker.paths.relabel(
            &walker.errors,
            self.data.rows(),
            |path| [&[path.side as f64], &path.logs[..]].concat(),
            rng,
        );
        (state.beta, state.processes) = (walker.beta, walker.processes.map(|(process, _)| process));
    }

    /// Each row's error goes to the first of a few flat atoms that holds it.
    fn dispersed(&self, rng: &mut Rng) -> State {
        let y = self.y.clone();
        let beta = &self.start + normals(self.start.len(), rng) * (4.0 * self.unit / (y.len() as f64).sqrt());
        let ratio: f64 = rng.random_range(1.5..4.0);
        let rung = |error: f64| ((error.abs() / self.unit).ln() / ratio.ln() + 1e-3).ceil().max(0.0) as u32;
        let labels: Vec<u32> = residuals(&y, &self.x, beta.as_slice())
            .into_iter()
            .map(|error| 2 * rung(error) + u32::from(error >= 0.0))
            .collect();
        let atom = |label: u32| {
            [
                vec![f64::from(label % 2)],
                vec![self.unit.ln() + f64::from(label / 2) * ratio.ln(); self.doses.values.len()],
            ]
            .concat()
        };
        let partition = Partition::new((0..=labels.iter().copied().max().unwrap_or(0)).map(atom).collect(), labels);
        State { beta, y, partition, processes: [0; 2].map(|_| self.draw_process(rng)), weights: Default::default() }
    }

    fn resumed(&self, draw: Draw, rng: &mut Rng) -> State {
        let (data, sides) = (self.data, Side::both(self.data, &self.doses, draw));
        let (beta, mut y) = (data.standard.standard_coefficients(&draw.scalars[..data.width()]), self.y.clone());
        let all = || {
            sides.iter().enumerate().flat_map(|(side, own)| own.atoms().map(move |(weight, log)| (side, weight, log)))
        };
        let mut labels = Vec::new();
        for (row, error) in residuals(&y, &self.x, beta.as_slice()).into_iter().enumerate() {
            let (own, site) = (self.order[row], self.sites[row]);
            let known = Known::of_row(data, own, data.response[own] - error);
            let parts = all().map(|(side, weight, log)| {
                weight * side_mass(self.quantile, side) * known[side].given((-log(site)).exp())
            });
            let label = choose(parts, rng);
            labels.push(label as u32);
            let (side, _, log) = all().nth(label).expect("it is one of them");
            if let Known::Between(near, far) = known[side] {
                let distance = near + rng.random::<f64>() * (far.min(log(site).exp()) - near);
                y[row] += if side == BELOW { -distance } else { distance } - error;
            }
        }
        let sites = 0..self.doses.values.len();
        let atoms = all().map(|(side, _, log)| [side as f64].into_iter().chain(sites.clone().map(log)).collect());
        let partition = Partition::new(atoms.collect(), labels);
        State { beta, y, partition, processes: sides.each_ref().map(|side| side.process), weights: Default::default() }
    }

    fn store(&self, state: &State, clusters: f64, draws: &mut Draws) {
        let (beta, mut latent) = (self.data.standard.user_coefficients(&state.beta), Vec::new());
        let (Partition { atoms, labels, .. }, doses) = (&state.partition, self.doses.values.len());
        let mut has_rows = vec![false; atoms.len() * doses];
        labels.iter().zip(&self.sites).for_each(|(&label, site)| has_rows[label as usize * doses + site] = true);
        for (side, weights) in state.weights.iter().enumerate() {
            let own = atoms.iter().zip(has_rows.chunks(doses)).filter(|(atom, _)| atom[0] == side as f64);
            weights.write(&[], own.map(|(atom, has_rows)| knots_of(&atom[1..], has_rows)), &mut latent);
        }
        draws.push_with(
            beta.iter().copied().chain(state.processes.into_iter().flat_map(Process::values)).chain([clusters]),
            latent,
        );
    }
}

impl State {
    fn draw_weights(&mut self, rng: &mut Rng) {
        for side in [BELOW, ABOVE] {
            let own =
                self.partition.atoms.iter().zip(&self.partition.counts).filter(|(atom, _)| atom[0] == side as f64);
            self.weights[side] = Weights::draw(
                &own.map(|(_, &count)| count).collect::<Vec<_>>(),
                self.processes[side].concentration,
                rng,
            );
        }
    }
}

impl Sampler for Problem<'_> {
    type State = State;

    fn warmup(&self) -> usize {
        300 + self.data.rows().min(2000) / 4
    }

    fn start(&self, from: Option<Draw>, rng: &mut Rng) -> State {
        match from {
            Some(draw) => self.resumed(draw, rng),
            None => self.dispersed(rng),
        }
    }

    fn sweep(&self, state: &mut State, _: bool, rng: &mut Rng) {
        self.move_with_labels_summed(state, rng);
        self.update_given_labels(state, rng);
        state.draw_weights(rng);
    }

    fn record(&self, state: &State, draws: &mut Draws) {
        self.store(state, state.partition.atoms.len() as f64, draws);
    }
}

impl Posterior for Problem<'_> {
    fn variables(&self) -> Vec<String> {
        let own = Uniform::MEASURES
            .iter()
            .flat_map(|side| ["alpha", "gp_mean", "gp_variance", "gp_decay"].map(|name| format!("{name}{side}")));
        self.data.coefficient_variables().into_iter().chain(own).chain(["clusters".to_owned()]).collect()
    }

    fn prior(&self) -> Value {
        serde_json::json!(self.settings)
    }

    fn draw_prior(&self, rng: &mut Rng, draws: &mut Draws) {
        let (beta, processes) = (self.beta.draw(rng), [0; 2].map(|_| self.draw_process(rng)));
        let mut state =
            State { beta, y: Vec::new(), partition: Partition::default(), processes, weights: Default::default() };
        state.draw_weights(rng);
        self.store(&state, f64::NAN, draws);
    }

    fn warnings(&self) -> Vec<String> {
        let ties = ties::warning(self.data, self.bounds.len());
        // Densities that all fall away from zero do so when they are pooled, too.
        misplaced_mode(self.data, self.quantile).into_iter().chain(ties).collect()
    }
}
