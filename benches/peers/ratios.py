"""Times each peer beside stickbreak, and writes results/peers.md."""

import json
import os
import shutil
from pathlib import Path
from statistics import median

from common import BINARY, ROOT, WORK, clustered, figure, fit, measure, simulated, write_table

HERE = Path(__file__).resolve().parent
ENGEL = ROOT / "configs/data/engel.csv"
MCYCLE = ROOT / "configs/data/mcycle.csv"
SEEDS = range(1, 4)
STUDY = "replicates = 4000\ndata.coefficients = [1, 2]\ngrid.n = [100, 300]\n[[method]]\nmodel = 'ald'"


def peer(**job: object) -> dict[str, float]:
    reply: dict[str, float] = json.loads(measure("Rscript", HERE / "peers.R", json.dumps(job)).stdout)
    return reply


def row(work: str, unit: str, ours: float, theirs: float, target: float) -> list[str]:
    ratio = ours / theirs if unit == "ESS/s" else theirs / ours
    verdict = "met" if ratio >= target else "MISSED"
    cells = [work, unit, figure(ours), figure(theirs), figure(ratio), f"{target:,}: {verdict}"]
    print(*cells, flush=True)
    return cells


def ald(name: str, data: Path, formula: str, quantile: float, target: int) -> list[list[str]]:
    common = (data, formula, "--quantile", quantile, "--threads", 1)
    long = [fit(*common, "--draws", 5000, "--seed", seed) for seed in SEEDS]
    default = [fit(*common, "--seed", seed) for seed in SEEDS]
    sigma = long[0].summary["mean"][-1]
    theirs = peer(peer="ald", data=str(data), formula=formula, quantile=quantile, sigma=sigma, draws=5000)
    rate = theirs["ess"] / theirs["seconds"]
    return [
        row(
            f"`ald`, {name}, p = {quantile}, {effort}; MCMCquantreg",
            "ESS/s",
            median(one.rate() for one in fits),
            rate,
            target,
        )
        for effort, fits in [("5,000 draws", long), ("default draws", default)]
    ]


def nimble(model: str, script: str, name: str, arguments: tuple[object, ...], target: int, data: Path) -> list[str]:
    fits = [fit(*arguments, "--model", model, "--threads", 1, "--seed", seed) for seed in SEEDS]
    ours = median(one.rate(("beta[", "sigma2", "theta") if "skewed" in model else ("beta[",)) for one in fits)
    command = (os.environ.get("NIMBLE_RSCRIPT", "Rscript"), HERE / "nimble/run.R", HERE / "nimble" / script)
    theirs = json.loads(measure(*command, data, model).stdout.splitlines()[-1])
    work = f"`{model}`, {name}; NIMBLE at R-hat {theirs['rhat']:.3f}"
    return row(work, "ESS/s", ours, theirs["ess"] / theirs["seconds"], target)


def on_skewed_250(model: str, script: str, target: int) -> list[str]:
    data = ROOT / "configs/data/skewed_250.csv"
    return nimble(model, script, "skewed_250", (data, "y ~ x"), target, data)


def on_athletes(model: str, target: int) -> list[str]:
    config = (ROOT / f"configs/athletes-{model}.toml").read_text().replace("data/", f"{ROOT}/configs/data/")
    (WORK / "athletes.toml").write_text(config.replace("sd = 3.1623", "sd = 1, standardised = true"))
    name = "athletes, standardised atoms" if "atoms" in config else "athletes"
    return nimble(model, "skewed.R", name, ("athletes.toml",), target, ROOT / "configs/data/athletes.csv")


def on_doses() -> list[str]:
    measure(BINARY, "generate", ROOT / "configs/doses.toml", "--out", "doses.csv")
    return nimble(
        "dependent-uniform-mixture", "dependent.R", "five doses", ("doses.csv", "y ~ x1"), 100, WORK / "doses.csv"
    )


def joint(name: str, data: Path, formula: str, draws: int, tries: int) -> list[str]:
    fits = [fit(data, formula, "--model", "joint-mixture", "--threads", 1, "--seed", seed) for seed in SEEDS]
    ours = median(one.rate(("clusters", "log_density[")) for one in fits)
    # One stuck chain can cost bayesm a factor of ten, so it is given its best run.
    runs = [peer(peer="joint", data=str(data), formula=formula, draws=draws, seed=seed + 1) for seed in range(tries)]
    theirs = max(runs, key=lambda run: run["ess"] / run["seconds"])
    return row(
        f"`joint-mixture`, {name}; bayesm at R-hat {theirs['rhat']:.3f}",
        "ESS/s",
        ours,
        theirs["ess"] / theirs["seconds"],
        20,
    )


def density_grid() -> list[str]:
    fit(MCYCLE, "accel ~ times", "--model", "joint-mixture", "--draws", 1000)
    points = ",".join(str(2.2 * step - 140) for step in range(100))
    usage = measure(
        BINARY, "predict", "fit", "--what", "density", "--points", 100, f"--y={points}", "--out", "grid.parquet"
    )
    ours = 1e3 * usage.cpu / 4000
    return [
        "a 100 x 100 density grid, mcycle; no peer",
        "ms a draw",
        figure(ours),
        "",
        "",
        f"0.5: {'met' if ours <= 0.5 else 'MISSED'}",
    ]


def rq() -> list[str]:
    data = simulated(100_000, 5)
    ours = median(fit(data, "y ~ .", "--model", "rq").run["sampling_cpu_seconds"] for _ in range(5))
    theirs = peer(peer="rq", data=str(data), formula="y ~ .", quantile=0.5)["seconds"]
    return row("`rq`, n = 100,000, with intervals; quantreg", "ms", 1e3 * ours, 1e3 * theirs, 5)


def study() -> list[list[str]]:
    (WORK / "study.toml").write_text(STUDY)
    runs = []
    for threads in [1, 2] * 3:
        shutil.rmtree(WORK / "study", ignore_errors=True)
        runs.append(measure(BINARY, "study", "study.toml", "--threads", threads, "--out", "study"))
    ours, theirs = median(run.cpu for run in runs[::2]) / 8000, peer(peer="study")
    one, two = (median(run.wall for run in runs[start::2]) for start in (0, 1))
    return [
        row(
            f"a whole study, per replicate; an R loop at ESS {theirs['ess']:.0f}",
            "ms",
            1e3 * ours,
            1e3 * theirs["seconds"],
            30,
        ),
        row("the same study on two threads; itself on one", "s", two, one, 1.9),
    ]


def command() -> list[str]:
    ours = median(fit(ENGEL, "foodexp ~ income").usage.wall for _ in range(9))
    script = f"invisible(MCMCpack::MCMCquantreg(foodexp ~ income, read.csv({json.dumps(str(ENGEL))})))"
    theirs = median(measure("Rscript", "-e", script).wall for _ in range(3))
    return row("`fit` of engel with its report; starting R and fitting", "ms", 1e3 * ours, 1e3 * theirs, 5)


rows = [
    *ald("engel", ENGEL, "foodexp ~ income", 0.5, 500),
    *ald("engel", ENGEL, "foodexp ~ income", 0.9, 500),
    *ald("n = 10,000, 5 covariates", simulated(10_000, 5), "y ~ .", 0.5, 2000),
    on_skewed_250("ald-mixture", "quantile_mixtures.R", 100),
    on_skewed_250("uniform-mixture", "quantile_mixtures.R", 200),
    on_skewed_250("location-scale-mixture", "location_scale.R", 100),
    on_doses(),
    on_athletes("skewed-dp", 300),
    on_athletes("skewed-dp-conditional", 1000),
    on_athletes("skewed-dp-dependent", 50),
    joint("mcycle", MCYCLE, "accel ~ times", 2000, 4),
    joint("n = 2,000, 5 dimensions", clustered(2000, 5), "y ~ .", 800, 1),
    density_grid(),
    rq(),
    *study(),
    command(),
]
write_table("peers.md", "Speed beside the peers", ["work; peer", "unit", "stickbreak", "peer", "ratio", "target"], rows)
