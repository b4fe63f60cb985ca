//! Criterion benches of every model in the registry, and of the diagnostics that follow each fit.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use nalgebra::DMatrix;
use serde_json::json;
use stickbreak_diagnostics::{leave_one_out, summarise};
use stickbreak_generators::{Generator, Simulator};
use stickbreak_numerics::seeds::Key;
use stickbreak_samplers::{Draws, Fitting, MODELS, Question, Regression};

const SWEEPS: usize = 100;

fn regression(rows: usize, width: usize) -> Regression {
    let generator = Generator::read(&json!({ "n": rows, "coefficients": vec![1; width] })).unwrap();
    let data = generator.generate(&mut Key::new(1).stream(0));
    let design = DMatrix::from_vec(rows, width, [vec![1.0; rows], data.covariates.concat()].concat());
    Regression::new((0..width).map(|index| format!("x{index}")).collect(), design, data.response, Vec::new()).unwrap()
}

fn models(criterion: &mut Criterion) {
    for (model, (rows, width)) in MODELS.iter().flat_map(|model| [(model, (250, 2)), (model, (10_000, 6))]) {
        let data = regression(rows, width);
        let mut group = criterion.benchmark_group(format!("{}/{rows}x{width}", model.name));
        match model.fitting {
            Fitting::Direct(fit) => {
                group.bench_function("fit", |bencher| {
                    bencher.iter(|| fit(&data, Question { quantile: 0.9, mass: 0.95 }))
                });
            }
            Fitting::Bayesian(bayesian) => {
                let prepare = || (bayesian.posterior)(&data, &[0.9], &json!({})).unwrap();
                let posterior = prepare();
                let (mut chain, variables) =
                    (posterior.chain(None, Key::new(1).stream(0)), posterior.variables().len());
                chain.warm_up(posterior.default_warmup());
                group.bench_function("set-up", |bencher| bencher.iter(prepare));
                group.bench_function("intervals", |bencher| bencher.iter(|| posterior.adjusted(0.95)));
                group.throughput(Throughput::Elements(SWEEPS as u64));
                group.bench_function("sweeps", |bencher| {
                    bencher.iter(|| chain.extend(&mut Draws::new(variables), SWEEPS))
                });
            }
        }
    }
}

fn diagnostics(criterion: &mut Criterion) {
    let draws = regression(4000, 1).response;
    criterion.bench_function("summarise/4x1000", |bencher| bencher.iter(|| summarise(&draws, 4, 0.95)));
    let mut estimator = leave_one_out(draws.len());
    criterion.bench_function("psis/4000", |bencher| bencher.iter(|| estimator.estimate(&mut draws.clone())));
}

criterion_group!(benches, models, diagnostics);
criterion_main!(benches);
