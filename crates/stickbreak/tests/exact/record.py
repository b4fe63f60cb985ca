"""Writes expected.json for the cases named on the command line, by importance sampling from the prior.

Usage: python3 record.py BATCHES CASE...
It shares no code with the samplers. G is broken into 30 sticks, and the Gaussian process is the exact one.
"""

import csv
import json
import sys
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr
from scipy.stats import invwishart, wishart

Array = NDArray[np.float64]
Table = dict[str, Any]
# The variables, each row's likelihood given its covariates, and the covariates' own likelihood.
Batch = tuple[dict[str, Array], Array, Array | float]
SIZE, BATCHES, STICKS = 10_000, int(sys.argv[1]), 30
rng = np.random.default_rng(1)


def gamma(prior: Table | float) -> Array:
    return rng.gamma(prior["shape"], 1 / prior["rate"], SIZE) if isinstance(prior, dict) else np.full(SIZE, prior)


def inverse_gamma(prior: Table) -> Array:
    return np.asarray(prior["scale"] / rng.gamma(prior["shape"], 1, SIZE))


def sticks(alpha: Array) -> Array:
    left = np.exp(-np.cumsum(rng.exponential(size=(SIZE, STICKS - 1)), 1) / alpha[:, None])
    return -np.diff(left, axis=1, prepend=1, append=0)


def normal(y: float, event: float, mean: Array, sd: Array) -> Array:
    z = (y - mean) / sd
    return np.asarray(np.exp(-z * z / 2) / sd / np.sqrt(2 * np.pi) if event else ndtr(-z))


def location_scale(fit: Table, x: Array, y: Array, event: Array) -> Batch:
    prior = fit["prior"]
    beta = rng.normal(prior["beta"]["mean"], prior["beta"]["sd"], (SIZE, 2))
    g, alpha, scale = (
        rng.normal(prior["spread"]["mean"], prior["spread"]["sd"], SIZE),
        gamma(prior["alpha"]),
        gamma(prior["base_scale"]),
    )
    weights, means = sticks(alpha), rng.normal(0, prior["base_sd"], (SIZE, STICKS))
    sds = np.sqrt(scale[:, None] / rng.gamma(prior["base_shape"], 1, (SIZE, STICKS)))
    spread, line = 1 + np.outer(g, x - x.mean()), beta[:, :1] + beta[:, 1:] * x
    rows = [
        (weights * normal(y[i], event[i], line[:, [i]] + spread[:, [i]] * means, abs(spread[:, [i]]) * sds)).sum(1)
        for i in range(len(y))
    ]
    quantile, step = np.zeros(SIZE), 4.0
    for _ in range(14):
        quantile += step * np.sign(fit["quantile"] - (weights * ndtr((quantile[:, None] - means) / sds)).sum(1))
        step /= 2
    variables = {"beta[Intercept]": beta[:, 0] + (1 - g * x.mean()) * quantile, "beta[x]": beta[:, 1] + g * quantile}
    return (
        variables | {"spread[x]": g, "alpha": alpha, "base_scale": scale},
        np.array(rows).T,
        (spread.min(1) > 0) * 1.0,
    )


def process(prior: Table, x: Array) -> tuple[Array, Array, Array]:
    amplitude, bounds = abs(rng.normal(0, prior["amplitude"]["sd"], SIZE)), prior["length_scale"]
    length = np.ptp(x) * np.exp(rng.uniform(np.log(bounds["lower"]), np.log(bounds["upper"]), SIZE))
    correlation = np.exp(-0.5 * (np.subtract.outer(x, x) / length[:, None, None]) ** 2) + 1e-10 * np.eye(len(x))
    return amplitude, length, correlation


def additive_lpml(fit: Table, x: Array, y: Array, event: Array) -> float:
    """With Laplace errors, y is normal given their mixing variables. Drawing the curve too would leave an error of 0.2."""
    prior, p, design = fit["prior"], fit["quantile"], np.c_[np.ones(len(x)), x]
    off_line, total, left_out = np.eye(len(x)) - design @ np.linalg.pinv(design), 0.0, np.zeros(len(x))
    for _ in range(BATCHES):
        amplitude, _, correlation = process(prior, x)
        if "sigma" in prior:
            sigma = inverse_gamma(prior["sigma"])[:, None]
        else:
            labels = (rng.random((SIZE, len(x), 1)) > sticks(gamma(prior["alpha"])).cumsum(1)[:, None, :-1]).sum(2)
            sigma = np.take_along_axis(
                prior["base_scale"] / rng.gamma(prior["base_shape"], 1, (SIZE, STICKS)), labels, 1
            )
        mixing = sigma * rng.exponential(size=(SIZE, len(x))) / (p * (1 - p))
        covariance = amplitude[:, None, None] ** 2 * (off_line @ correlation @ off_line)
        covariance += prior["beta"]["sd"] ** 2 * design @ design.T + (2 * sigma * mixing)[..., None] * np.eye(len(x))
        # A censored response is drawn beyond its bound, with density 1 / (1 + excess)^2.
        excess = rng.pareto(1, mixing.shape) * (1 - event) if not event.all() else np.zeros(mixing.shape)
        log_weights = 2 * np.log1p(excess)
        precision, errors = np.linalg.inv(covariance), y + excess - (1 - 2 * p) * mixing
        pulls, own = (precision @ errors[..., None])[..., 0], precision.diagonal(0, 1, 2)
        log_density = log_weights.sum(1) - 0.5 * ((pulls * errors).sum(1) + np.linalg.slogdet(covariance)[1])
        total += np.exp(log_density).sum()
        left_out += np.exp(log_density[:, None] - log_weights + 0.5 * (pulls**2 / own - np.log(own / (2 * np.pi)))).sum(
            0
        )
    return float(np.log(total / left_out).sum())


def additive(fit: Table, x: Array, y: Array, event: Array) -> Batch:
    prior, p = fit["prior"], fit["quantile"]
    beta, (amplitude, length, covariance) = rng.normal(0, prior["beta"]["sd"], (SIZE, 2)), process(prior, x)
    curve = amplitude[:, None] * (np.linalg.cholesky(covariance) @ rng.normal(size=(SIZE, len(x), 1)))[..., 0]
    design = np.c_[np.ones(len(x)), x]
    errors = (y - beta @ design.T - curve + curve @ design @ np.linalg.pinv(design))[..., None]
    variables = {
        "beta[Intercept]": beta[:, 0],
        "beta[s(x)]": beta[:, 1],
        "amplitude[s(x)]": amplitude,
        "length_scale[s(x)]": length,
    }
    if "sigma" in prior:
        variables["sigma"] = inverse_gamma(prior["sigma"])
        weights, scales = np.ones((2, SIZE, 1, 1)), np.stack([variables["sigma"][:, None, None]] * 2)
    else:
        weights = np.stack([sticks(gamma(prior["alpha"]))[:, None] for _ in range(2)])
        scales = prior["base_scale"] / rng.gamma(prior["base_shape"], 1, (2, SIZE, 1, STICKS))
    below = errors < 0
    mass = np.where(below, p, 1 - p)
    if prior.get("errors") == "uniform-mixture":
        weight, scale = np.where(below, *weights), np.where(below, *scales)
        density, tail = mass * (abs(errors) < scale) / scale, mass * np.maximum(1 - abs(errors) / scale, 0)
    else:
        weight, tail = weights[0], mass * np.exp(-abs(errors) * (1 - mass) / scales[0])
        density = tail * (1 - mass) / scales[0]
    return variables, (weight * np.where(event[:, None], density, np.where(below, 1 - tail, tail))).sum(2), 1.0


def skewed(fit: Table, x: Array, y: Array, event: Array) -> Batch:
    prior = fit["prior"]
    slope, sigma2, tau = (
        rng.normal(prior["beta"]["mean"], prior["beta"]["sd"], SIZE),
        inverse_gamma(prior["sigma2"]),
        inverse_gamma(prior["tau"]),
    )
    theta = np.where(
        rng.random(SIZE) < prior["theta"]["symmetric"], 0.5, rng.beta(prior["theta"]["a"], prior["theta"]["b"], SIZE)
    )
    weights, sizes = sticks(gamma(prior["alpha"])), abs(rng.normal(size=(SIZE, STICKS))) * np.sqrt(tau)[:, None]
    up, sd = theta[:, None], np.sqrt(sigma2)[:, None]
    rows = [
        (
            weights
            * sum(abs(lean) * normal(y[i], event[i], slope[:, None] * x[i] + lean * sizes, sd) for lean in (up, up - 1))
        ).sum(1)
        for i in range(len(y))
    ]
    return (
        {"beta[x]": slope, "sigma2": sigma2, "tau": tau, "theta": theta, "symmetric": (theta == 0.5) * 1.0},
        np.array(rows).T,
        1.0,
    )


def joint(fit: Table, x: Array, y: Array, groups: list[str]) -> Batch:
    prior = fit["prior"]
    alpha, centre = (
        gamma(prior["alpha"]),
        rng.multivariate_normal(prior["mean"]["mean"], prior["mean"]["covariance"], SIZE),
    )
    spread = np.linalg.cholesky(invwishart.rvs(*prior["mean_covariance"].values(), SIZE, rng))[:, None]
    scale = np.linalg.cholesky(wishart.rvs(*prior["wishart_scale"].values(), SIZE, rng))[:, None]
    weights, means = sticks(alpha), centre[:, None] + (spread @ rng.normal(size=(SIZE, STICKS, 2, 1)))[..., 0]
    normals = rng.normal(size=(SIZE, STICKS, prior["wishart_df"], 2))
    covariance = scale @ np.linalg.inv(normals.swapaxes(2, 3) @ normals) @ scale.swapaxes(2, 3)
    (yy, yx), (_, xx) = np.moveaxis(covariance, (2, 3), (0, 1))
    share, rows, of_covariates = rng.beta(prior["dirichlet"], prior["dirichlet"], (SIZE, STICKS)), [], np.ones(SIZE)
    for own_x, own_y, group in zip(x, y, groups):
        weight, mean, variance = weights * {"a": share, "b": 1 - share}.get(group, 1), means[..., 0], yy
        if not np.isnan(own_x):
            weight = weight * normal(own_x, 1, means[..., 1], np.sqrt(xx))
            mean, variance = mean + yx / xx * (own_x - means[..., 1]), yy - yx * yx / xx
        rows.append(
            (weight * normal(-own_y, own_y > fit["left_limit"], -mean, np.sqrt(variance))).sum(1) / weight.sum(1)
        )
        of_covariates *= weight.sum(1)
    return {"alpha": alpha, "response_mean": (weights * means[..., 0]).sum(1)}, np.array(rows).T, of_covariates


def ratio(tops: Array, bottoms: Array) -> tuple[float, float]:
    value = tops.sum() / bottoms.sum()
    return value, (tops - value * bottoms).std() / bottoms.mean() / np.sqrt(BATCHES)


def record(case: Path) -> None:
    fit, rows = (
        tomllib.loads((case / "fit.toml").read_text()),
        list(csv.DictReader((case / "data.csv").read_text().splitlines())),
    )
    x, y, event = (np.array([float(row.get(name, 1) or "nan") for row in rows]) for name in ("x", "y", "event"))
    models: dict[str, Callable[..., Batch]] = {
        "location-scale-mixture": location_scale,
        "additive-gp": additive,
        "skewed-dp": skewed,
        "joint-mixture": joint,
    }
    totals, moments, left_out = [], [], []
    for _ in range(BATCHES):
        variables, likelihoods, others = models[fit["model"]](
            fit, x, y, [row["g"] for row in rows] if "g" in rows[0] else event
        )
        weights = likelihoods.prod(1) * others
        totals.append(weights.sum())
        moments.append([[weights @ values, weights @ values**2] for values in variables.values()])
        left_out.append([(np.delete(likelihoods, row, 1).prod(1) * others).sum() for row in range(len(y))])
    total, found = np.array(totals), {}
    for name, (first, second) in zip(variables, np.moveaxis(np.array(moments), 0, 2)):
        mean, mcse = ratio(first, total)
        if (variance := second.sum() / total.sum() - mean**2) > 1e-9:
            found[name] = {"mean": mean, "sd": np.sqrt(variance), "mcse": mcse}
    lpml = sum(np.log(ratio(total, others)[0]) for others in np.array(left_out).T)
    if fit["model"] == "additive-gp" and fit["prior"].get("errors") != "uniform-mixture":
        lpml = additive_lpml(fit, x, y, event)
    expected = {"draws": SIZE * BATCHES, "variables": found, "lpml": {"value": lpml}}
    (case / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


for name in sys.argv[2:]:
    record(Path(name))
