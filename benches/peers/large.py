"""Fits the nonparametric models to large data, and writes results/large.md."""

from common import clustered, figure, fit, simulated, write_table

SKEWED = 'errors = { family = "skew-normal" }'
CURVES = 'curves = ["sine", "bump", "quadratic", "step"]\nscale = [0.5, 0, 0, 0, 0]'


def large(model: str, name: str, *arguments: object) -> list[str]:
    done = fit(*arguments, "--model", model)
    rate = min(ess for ess in done.summary["ess_bulk"] if ess) / done.run["sampling_cpu_seconds"]
    rhat = max(rhat for rhat in done.summary["rhat"] if rhat)
    sweeps = done.run["draws_per_chain"]
    cells = [
        f"`{model}`",
        name,
        f"{sweeps:,}",
        figure(done.usage.cpu),
        figure(done.usage.megabytes),
        figure(rate),
        f"{rhat:.2f}",
    ]
    print(*cells, flush=True)
    return cells


rows = [
    large(
        model,
        f"n = {n:,}, {covariates} covariates",
        simulated(n, covariates, SKEWED),
        "y ~ .",
        "--draws",
        draws,
        "--warmup",
        150,
    )
    for model in ["skewed-dp", "skewed-dp-conditional", "skewed-dp-dependent"]
    for n, covariates, draws in [(200, 10, 2000), (2000, 2, 500), (20_000, 2, 100)]
]
rows += [
    large("joint-mixture", "n = 10,000, 10 dimensions", clustered(10_000, 10), "y ~ .", "--draws", 500),
    large("joint-mixture", "n = 100,000, 10 dimensions", clustered(100_000, 10), "y ~ .", "--draws", 100),
    large("dependent-uniform-mixture", "500 doses of one row each", simulated(500, 1), "y ~ .", "--draws", 4000),
    large("dependent-uniform-mixture", "5,000 doses of one row each", simulated(5000, 1), "y ~ .", "--draws", 200),
    large("additive-gp", "n = 10,000, 4 smooth terms, until converged", simulated(10_000, 4, CURVES), "y ~ ."),
    large("location-scale-mixture", "n = 10,000, 4 covariates", simulated(10_000, 4, SKEWED), "y ~ .", "--draws", 1000),
]
headings = ["model", "data", "sweeps a chain", "CPU s", "peak MB", "least ESS/s", "greatest R-hat"]
write_table("large.md", "The nonparametric models on large data", headings, rows)
