"""Writes the cases of `weibull` by quadrature, with SciPy's own Weibull law. Run it in this folder."""

import json
from pathlib import Path

import numpy as np
from scipy import stats

X = [-1.2, -0.7, -0.2, 0.0, 0.3, 0.8, 1.1, 1.6]
TIMES = [0.4, 1.3, 0.2, 2.1, 0.9, 3.4, 1.7, 5.0]
CONFIG = """data = "data.csv"
formula = "time ~ x"
model = "weibull"
quantile = {}
event = "observed"

[prior]
beta = {{ mean = 0, sd = 1 }}
sigma = {{ shape = 6, scale = 4 }}
"""

for case, (p, observed) in enumerate([(0.5, [1] * 8), (0.8, [1, 0, 1, 1, 0, 1, 1, 0])], start=1):
    axis = np.linspace(-4, 5, 241)
    intercept, slope, sigma = np.meshgrid(axis, axis, np.geomspace(0.1, 10, 101), sparse=True)
    laws = [stats.weibull_min(1 / sigma, scale=np.exp(intercept + slope * x) / (-np.log(1 - p)) ** sigma) for x in X]
    # The model is of log time, whose density is time's own times time.
    logs = [law.logpdf(t) + np.log(t) if seen else law.logsf(t) for law, t, seen in zip(laws, TIMES, observed)]
    prior = (
        stats.norm.logpdf(intercept)
        + stats.norm.logpdf(slope)
        + stats.invgamma(6, scale=4).logpdf(sigma)
        + np.log(sigma)
    )
    weights = np.exp(prior + sum(logs))
    without = [np.exp(prior + sum(logs[:row] + logs[row + 1 :])).sum() for row in range(len(X))]
    variables = {}
    for name, values in {"beta[Intercept]": intercept, "beta[x]": slope, "sigma": sigma}.items():
        mean = (weights * values).sum() / weights.sum()
        variables[name] = {
            "mean": mean,
            "sd": np.sqrt((weights * (values - mean) ** 2).sum() / weights.sum()),
            "mcse": 0,
        }
    lpml = sum(np.log(weights.sum() / total) for total in without)

    folder = Path(f"weibull-{case}")
    folder.mkdir(exist_ok=True)
    (folder / "fit.toml").write_text(CONFIG.format(p))
    (folder / "data.csv").write_text(
        "x,time,observed\n" + "".join(f"{x},{t},{seen}\n" for x, t, seen in zip(X, TIMES, observed))
    )
    (folder / "expected.json").write_text(
        json.dumps({"variables": variables, "lpml": {"value": lpml, "mcse": 0}}, indent=2) + "\n"
    )
