//! The command line.

mod commands;
mod terminal;

use std::num::NonZero;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use commands::{
    compare, completions, fit, generate, init, models, predict, replay, report, status, study, submit, table,
};
use stickbreak::Error;

/// The samplers make many small vectors, which this serves faster than the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Seeded, parallel simulation studies and fast Bayesian quantile regression.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 done, 2 bad input, 3 unfinished, 130 interrupted, 1 any other failure."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Threads to use [default: SLURM_CPUS_PER_TASK, or else every core]. Results do not depend on it
    #[arg(long, global = true, value_parser = clap::value_parser!(u16).range(1..=4096))]
    threads: Option<u16>,
}

#[derive(Subcommand)]
enum Command {
    Init(init::Init),
    Fit(fit::Fit),
    Predict(predict::Predict),
    Compare(compare::Compare),
    /// Run a simulation study, or whatever is missing of it
    #[command(after_help = "Example: stickbreak study configs/quickstart.toml --replicates 200")]
    Study(study::Study),
    /// Test a model's sampler by simulation-based calibration, at a fit's design and prior
    #[command(after_help = "Example: stickbreak calibrate configs/calibrate-ald.toml --replicates 1000")]
    Calibrate(study::Study),
    Status(status::Status),
    Table(table::Table),
    Report(report::Report),
    Generate(generate::Generate),
    Replay(replay::Replay),
    Submit(submit::Submit),
    /// List the models, with their assumptions and prior keys
    #[command(after_help = "Example: stickbreak models")]
    Models,
    Completions(completions::Completions),
}

fn run(arguments: Arguments) -> Result<ExitCode, Error> {
    // The machine's count of cores can exceed what Slurm has given the job.
    let allotted = std::env::var("SLURM_CPUS_PER_TASK").ok().and_then(|count| count.parse::<NonZero<usize>>().ok());
    let threads = arguments.threads.map(usize::from).or(allotted.map(NonZero::get)).unwrap_or(0);
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .build_global()
        .map_err(|error| Error::Failed(error.to_string()))?;
    match arguments.command {
        Command::Study(study) => return study.run(stickbreak_runner::Kind::Study),
        Command::Calibrate(study) => return study.run(stickbreak_runner::Kind::Calibration),
        Command::Fit(fit) => fit.run(),
        Command::Predict(predict) => predict.run(),
        Command::Compare(compare) => compare.run(),
        Command::Status(status) => status.run(),
        Command::Table(table) => table.run(),
        Command::Report(report) => report.run(),
        Command::Generate(generate) => generate.run(),
        Command::Replay(replay) => replay.run(),
        Command::Submit(submit) => submit.run(),
        Command::Init(init) => init.run(),
        Command::Completions(completions) => completions.run(Arguments::command()),
        Command::Models => models::run(),
    }?;
    Ok(ExitCode::SUCCESS)
}

fn main() -> ExitCode {
    run(Arguments::parse()).unwrap_or_else(|error| {
        terminal::say(&format!("error: {error}"));
        ExitCode::from(match error {
            Error::Input(_) => 2,
            Error::Interrupted => 130,
            Error::Io(_) | Error::Failed(_) => 1,
        })
    })
}
