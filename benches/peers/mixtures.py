"""Fits both mixtures with their defaults at several sizes, and writes results/mixtures.md."""

from itertools import product

from common import figure, fit, simulated, write_table

rows = []
sizes = [*product([250, 2500], [1, 8], [0.1, 0.5, 0.9]), (25_000, 1, 0.5)]
for (n, covariates, quantile), model in product(sizes, ["ald-mixture", "uniform-mixture"]):
    done = fit(simulated(n, covariates, f"quantile = {quantile}"), "y ~ .", "--model", model, "--quantile", quantile)
    effort = [
        f"{done.run['draws_per_chain']:,}",
        figure(done.rate()),
        figure(done.usage.wall),
        figure(done.usage.megabytes),
    ]
    rows.append(
        [f"`{model}`", f"{n:,}", str(covariates), str(quantile), "yes" if done.run["converged"] else "NO", *effort]
    )
    print(*rows[-1], flush=True)
headings = ["model", "n", "covariates", "p", "converged", "draws a chain", "ESS/s", "wall s", "peak MB"]
write_table("mixtures.md", "The mixtures with their defaults, on normal errors", headings, rows)
