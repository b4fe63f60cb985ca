"""Times whole commands at small and large sizes, and writes results/scale.md."""

from common import BINARY, WORK, Usage, figure, fit, measure, simulated, write_table

FITS = [
    ("ald", 20, 1, 0.5, 0.0),
    ("ald", 20, 1, 0.99, 0.0),
    ("ald", 10_000, 5, 0.99, 0.0),
    ("ald", 1000, 50, 0.5, 0.0),
    ("ald", 20_000, 50, 0.9, 0.0),
    ("ald", 100_000, 5, 0.5, 0.3),
    ("rq", 1_000_000, 5, 0.5, 0.0),
    ("ald", 1_000_000, 5, 0.5, 0.0),
]


def row(work: str, usage: Usage, note: str = "") -> list[str]:
    return [work, figure(usage.wall), figure(usage.cpu), figure(usage.megabytes), note]


rows = []
for model, n, covariates, quantile, censoring in FITS:
    event = ["--event", "event"] if censoring else []
    data = simulated(n, covariates, f"censoring = {censoring}")
    done = fit(data, "y ~ .", "--model", model, "--quantile", quantile, *event)
    note = f"page {(WORK / 'fit/report.html').stat().st_size / 1e6:.1f} MB"
    if done.run["draws_per_chain"]:
        note += f"; converged, {figure(done.rate())} ESS/s" if done.run["converged"] else "; NOT CONVERGED"
    censored = f", {censoring:.0%} censored" if censoring else ""
    rows.append(row(f"`fit` {model}, n = {n:,}, k = {covariates + 1}, p = {quantile}{censored}", done.usage, note))

fit(simulated(1000, 5), "y ~ .")
usage = measure(BINARY, "predict", "fit", "--at", simulated(100_000, 5), "--out", "predicted.parquet")
rows.append(row("`predict` ald at 100,000 rows, 4,000 draws", usage))

(WORK / "cheap.toml").write_text("data = { n = 20, coefficients = [1, 2] }\n[[method]]\nmodel = 'ols'")
for replicates in [100_000, 1_000_000]:
    command = (BINARY, "study", "cheap.toml", "--replicates", replicates, "--out", replicates)
    usage = measure(*command)
    files = list((WORK / f"{replicates}/estimates").iterdir())
    note = f"{1e6 * usage.cpu / replicates:.1f} µs of CPU a replicate, all told; {len(files)} files of estimates"
    rows.append(row(f"`study` of ols, n = 20, {replicates:,} replicates", usage, note))
rows.append(row("the same again: nothing to compute, and the summary", measure(*command)))
write_table("scale.md", "Whole commands, small and large", ["work", "wall s", "CPU s", "peak MB", "notes"], rows)
