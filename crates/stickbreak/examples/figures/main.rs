//! Draws the experiments' own figures into results/. The justfile runs it from the repository's root.

mod quantiles;
mod skewed;

use std::error::Error;
use std::path::Path;

use stickbreak::Unwatched;
use stickbreak::fit::{Prediction, StoredFit, Target};
use stickbreak::report::plot::{Figure, Point, Span};
use stickbreak::tables::Table;
use stickbreak::tables::data::Data;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

fn save(path: &str, figure: Figure) -> Outcome {
    Ok(std::fs::write(Path::new("results").join(path), figure.svg()?)?)
}

fn evenly(low: f64, high: f64) -> Vec<f64> {
    (0..=200).map(|step| low + (high - low) * f64::from(step) / 200.0).collect()
}

/// The predictive density and its band, at each of these rows.
fn densities(fit: &StoredFit, rows: Table, ys: &[f64]) -> Outcome<Vec<(Vec<Point>, Vec<Span>)>> {
    let prediction = Prediction { target: Target::Density, points: ys.to_vec(), ..Prediction::default() };
    let table = fit.predict(&Data::from_table("the rows", rows), &prediction, &Unwatched)?;
    let [mean, lower, upper] = [table.numbers("mean")?, table.numbers("lower")?, table.numbers("upper")?];
    let curve =
        |start: usize| ys.iter().zip(start..).map(|(&y, at)| ((y, mean[at]), (y, lower[at], upper[at]))).unzip();
    Ok((0..table.rows()).step_by(ys.len()).map(curve).collect())
}

fn main() -> Outcome {
    match std::env::args().nth(1).as_deref() {
        Some("prior") => quantiles::prior(),
        Some("error-density") => quantiles::error_density(),
        Some("small-cell") => quantiles::small_cell(),
        Some("doses") => quantiles::doses(),
        Some("athletes") => skewed::athletes(),
        Some("stock") => skewed::stock(),
        _ => Err("name an experiment: prior, error-density, small-cell, doses, athletes or stock".into()),
    }
}
