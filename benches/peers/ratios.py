"""Times each peer beside stickbreak, and writes results/peers.md."""

import json
import os
import shutil
from pathlib import Path
from statistics import median

from common import BINARY, ROOT, WORK, figure, fit, measure, simulated, write_table

HERE = Path(__file__).resolve().parent
ENGEL = ROOT / "configs/data/engel.csv"
STUDY = "replicates = 4000\ndata.coefficients = [1, 2]\ngrid.n = [100, 300]\n[[method]]\nmodel = 'ald'"


def peer(**job: object) -> dict[str, float]:
    reply: dict[str, float] = json.loads(measure("Rscript", HERE / "peers.R", json.dumps(job)).stdout)
    return reply


def row(work: str, unit: str, ours: float, theirs: float, target: float) -> list[str]:
    ratio = ours / theirs if unit == "ESS/s" else theirs / ours
    verdict = "met" if ratio >= target else "MISSED"
    return [work, unit, figure(ours), figure(theirs), figure(ratio), f"{target:,}: {verdict}"]


def ald(name: str, data: Path, formula: str, quantile: float, target: int) -> list[list[str]]:
    common = (data, formula, "--quantile", quantile, "--threads", 1)
    long = [fit(*common, "--draws", 5000, "--seed", seed) for seed in range(1, 6)]
    default = [fit(*common, "--seed", seed) for seed in range(1, 6)]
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


def mixture(model: str, target: int) -> list[str]:
    data = ROOT / "configs/data/skewed_250.csv"
    ours = median(fit(data, "y ~ x", "--model", model, "--threads", 1, "--seed", seed).rate() for seed in range(1, 6))
    theirs = json.loads(
        measure(os.environ.get("NIMBLE_RSCRIPT", "Rscript"), HERE / "nimble.R", data, model).stdout.splitlines()[-1]
    )
    name = f"`{model}`, skewed_250; NIMBLE at R-hat {theirs['rhat']:.3f}"
    return row(name, "ESS/s", ours, theirs["ess"] / theirs["seconds"], target)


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
    mixture("ald-mixture", 100),
    mixture("uniform-mixture", 200),
    rq(),
    *study(),
    command(),
]
write_table("peers.md", "Speed beside the peers", ["work; peer", "unit", "stickbreak", "peer", "ratio", "target"], rows)
