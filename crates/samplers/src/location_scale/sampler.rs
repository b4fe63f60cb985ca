//! The chain: the lines or the atoms with the labels summed out, and then updates given the labels.

use nalgebra::DVector;
use rand::RngExt;
use serde_json::Value;
use stickbreak_numerics::linear::residuals;
use stickbreak_numerics::seeds::Rng;

use super::atoms::AtomWalk;
use super::kernel::{Clusters, Errors};
use super::law::Stored;
use super::lines::Lines;
use super::prior::Problem;
use crate::clusters::{Partition, ScalarNormal, Summed, Weights};
use crate::normal_mixture::{Component, Mixtures, draw_component};
use crate::priors::{draw_concentration, prior_mean};
use crate::variates::{normal, normals, truncated_normal};
use crate::{Draw, Draws, Posterior, PredictiveLaw, Sampler, ties};

/// What moves with the labels summed out.
#[derive(Clone, Copy, PartialEq)]
enum Moves {
    Lines,
    Atoms,
}

struct Process {
    partition: Partition,
    base: ScalarNormal,
    concentration: f64,
    weights: Weights,
}

pub struct State {
    lines: Lines,
    process: Process,
    /// With the censored responses imputed.
    y: Vec<f64>,
}

impl Problem<'_> {
    /// Moves the lines or the atoms, and draws the labels. Gives each row's u and spread afterwards.
    fn relabel(&self, state: &mut State, moves: Moves, rng: &mut Rng) -> (Vec<f64>, Vec<f64>) {
        let State { lines, process: Process { partition, base, concentration, .. }, y } = state;
        let mut atoms = Summed::new(0.3 / y.len() as f64);
        atoms.include(partition, *concentration, |atom| Some([atom[0], atom[1]]), |rng| base.draw(rng), rng);
        if moves == Moves::Lines {
            self.newton_moves(y, lines, &mut atoms, base, rng);
        }
        let (errors, spreads) =
            self.errors(y, lines.location.as_slice(), lines.spread.clone().insert_row(0, 1.0).as_slice());
        let kernel = Errors::new(&errors, self.unit);
        if moves == Moves::Atoms {
            AtomWalk { base, concentration: *concentration, rows: y.len() }.run(&mut atoms, &kernel, rng);
        }
        *partition = atoms.relabel(&kernel, y.len(), |atom| atom.to_vec(), rng);
        (errors, spreads)
    }

    /// Adding a number to every atom and taking it from the line leaves the likelihood as it is.
    fn recentre(&self, state: &mut State, rng: &mut Rng) {
        let (Process { partition, base, .. }, lines) = (&mut state.process, &mut state.lines);
        let direction = lines.spread.clone().insert_row(0, 1.0);
        let (scores, slope) = (self.beta.scores(&lines.location), &self.beta.root * &direction);
        let precision = partition.atoms.len() as f64 / base.sd.powi(2) + slope.norm_squared();
        let pull = slope.dot(&scores) - partition.atoms.iter().map(|atom| atom[0]).sum::<f64>() / base.sd.powi(2);
        let shift = pull / precision + normal(rng) / precision.sqrt();
        partition.atoms.iter_mut().for_each(|atom| atom[0] += shift);
        lines.location.axpy(-shift, &direction, 1.0);
    }

    fn resume(&self, draw: Draw, state: &mut State, rng: &mut Rng) {
        let (stored, standard) = (Stored::new(self.data, draw.latent, 0), &self.data.standard);
        let spread = self.to_user.solve_upper_triangular_unchecked(&DVector::from_column_slice(&stored.spread));
        state.lines = Lines { location: standard.standard_coefficients(&stored.line), spread };
        let mut label = |row: usize| {
            let x = self.data.row(row);
            let components =
                stored.components(&x, &self.centres).map(|part| Component { weight: part.weight.ln(), ..part });
            let (label, y) = draw_component(&components.collect::<Vec<_>>(), self.data, row, rng);
            state.y[row] = y - standard.offset;
            label as u32
        };
        let atoms = stored.errors.iter().map(|part| vec![part.mean, part.rate.powi(-2)]).collect();
        state.process.partition = Partition::new(atoms, (0..self.data.rows()).map(&mut label).collect());
        (state.process.base, state.process.concentration) = (stored.base, stored.concentration);
    }

    fn store(&self, lines: &Lines, process: &Process, clusters: f64, draws: &mut Draws) {
        let (Process { partition, base, concentration, weights }, mut latent) = (process, Vec::new());
        let (line, spread) = (self.data.standard.user_coefficients(&lines.location), &self.to_user * &lines.spread);
        weights.write(&[&[*concentration][..], &base.values()].concat(), &partition.atoms, &mut latent);
        latent.extend(line.iter().chain(&spread));
        let (mut errors, mut scalars, mut quantile) = (Mixtures::default(), Vec::new(), [0.0]);
        errors.push(Stored::new(self.data, &latent, 0).errors);
        for &level in &self.levels {
            errors.quantile(&[], level, &mut quantile);
            let standard = &lines.location + lines.spread.clone().insert_row(0, 1.0) * quantile[0];
            scalars.extend(&self.data.standard.user_coefficients(&standard));
        }
        draws.push_with(
            scalars.into_iter().chain(spread.iter().copied()).chain([*concentration, base.scale, clusters]),
            latent,
        );
    }
}

impl Sampler for Problem<'_> {
    type State = State;

    fn warmup(&self) -> usize {
        100 + 10 * self.data.width()
    }

    fn start(&self, from: Option<Draw>, rng: &mut Rng) -> State {
        let (count, fineness) = (self.data.width() - 1, (self.data.rows() as f64).sqrt().recip());
        let centre = Lines { location: self.start.clone(), spread: DVector::zeros(count) };
        let process = Process {
            partition: Partition::default(),
            base: self.base,
            concentration: prior_mean(self.alpha),
            weights: Weights::default(),
        };
        let mut state = State { lines: centre, process, y: self.data.standard.y.clone() };
        if let Some(draw) = from {
            self.resume(draw, &mut state, rng);
            return state;
        }
        state.lines.location += normals(count + 1, rng) * (2.5 * fineness * self.unit);
        let errors = residuals(&state.y, &self.data.standard.x, state.lines.location.as_slice());
        state.process.partition = Partition::around_seeds(
            &nalgebra::DMatrix::from_column_slice(errors.len(), 1, &errors),
            rng.random_range(1..7),
            rng,
        );
        state.process.partition.fit_atoms(&Clusters(self.base, &errors), rng);
        state
    }

    fn sweep(&self, state: &mut State, _: bool, rng: &mut Rng) {
        // With few rows, the labels open and close clusters well enough alone.
        let moves_atoms = rng.random_bool((state.y.len() as f64 / 600.0).powi(2).clamp(0.15, 1.0));
        for moves in [Moves::Lines].into_iter().chain(moves_atoms.then_some(Moves::Atoms)) {
            let (mut errors, spreads) = self.relabel(state, moves, rng);
            let (Process { partition, base, concentration, .. }, offset) =
                (&mut state.process, self.data.standard.offset);
            for bounds in &self.bounds {
                let (row, atom) = (bounds.row, partition.atom_of(bounds.row));
                let location = state.y[row] - spreads[row] * errors[row];
                let (mean, sd) = (location + spreads[row] * atom[0], spreads[row] * atom[1].sqrt());
                state.y[row] = truncated_normal(mean, sd, bounds.lower - offset, bounds.upper - offset, rng);
                errors[row] = (state.y[row] - location) / spreads[row];
            }
            partition.update_atoms(&Clusters(*base, &errors), rng);
            base.scale = self.draw_base_scale(base.scale, partition.atoms.iter().map(|atom| atom[1]), rng);
            *concentration = partition.draw_concentration(self.alpha, *concentration, rng);
            self.recentre(state, rng);
        }
        state.process.weights = Weights::draw(&state.process.partition.counts, state.process.concentration, rng);
    }

    fn record(&self, state: &State, draws: &mut Draws) {
        self.store(&state.lines, &state.process, state.process.partition.atoms.len() as f64, draws);
    }
}

impl Posterior for Problem<'_> {
    fn variables(&self) -> Vec<String> {
        let names = &self.data.names;
        let at = |level: &f64| {
            let suffix = if self.levels.len() > 1 { format!(",{level}") } else { String::new() };
            names.iter().map(move |name| format!("beta[{name}{suffix}]"))
        };
        let spreads = names[1..].iter().map(|name| format!("spread[{name}]"));
        self.levels
            .iter()
            .flat_map(at)
            .chain(spreads)
            .chain(["alpha", "base_scale", "clusters"].map(String::from))
            .collect()
    }

    fn prior(&self) -> Value {
        serde_json::json!(self.settings)
    }

    fn draw_prior(&self, rng: &mut Rng, draws: &mut Draws) {
        let lines = Lines { location: self.beta.draw(rng), spread: self.draw_spread(rng) };
        let base = ScalarNormal { scale: self.draw_base_scale(self.base.scale, [].into_iter(), rng), ..self.base };
        let concentration = draw_concentration(self.alpha, prior_mean(self.alpha), 0, 0, rng);
        let process = Process {
            partition: Partition::default(),
            base,
            concentration,
            weights: Weights::draw(&[], concentration, rng),
        };
        self.store(&lines, &process, f64::NAN, draws);
    }

    fn warnings(&self) -> Vec<String> {
        ties::warning(self.data, self.bounds.len()).into_iter().collect()
    }
}
