"""Times every model through each interface at three sizes, and writes results/everywhere.md.

Chains have a fixed length, so that the interfaces do the same work; the rate says how long a default fit needs.
"""

import os
import re

from common import BINARY, ROOT, WORK, Usage, figure, fit, measure, simulated, write_table

DRAWS = 250
DESIGN = 'errors = "student-t"\ncovariates = [{ family = "fixed", values = [0, 1, 2, 4, 8] }, "normal", "uniform"]'


def replicated(command: str, config: str) -> Usage:
    """Two replicates of two chains, which is the sampling of one fit."""
    (WORK / "replicated.toml").write_text(f"replicates = 2\n{config}\nchains = 2")
    return measure(BINARY, command, "replicated.toml", "--out", command, "--overwrite")


def through_each(model: str, n: int) -> list[str]:
    data = simulated(n, 3, DESIGN)
    formula = f"{'exp(y)' if model == 'weibull' else 'y'} ~ x1 + x2 + x3"
    options = [f"draws = {DRAWS}", *['varying = "x1"'] * model.startswith("dependent")]
    method = "\n".join([f'model = "{model}"', *options])
    config = f'data = "{data.name}"\nformula = "{formula}"\n{method}'
    (WORK / "fit.toml").write_text(config)
    done = fit("fit.toml")
    least = min((ess for ess in done.summary["ess_bulk"] if ess), default=None)
    rate = figure(least / done.run["sampling_cpu_seconds"]) if least else ""
    readers = [
        measure(BINARY, "predict", "fit", "--points", 100, "--grid", "x2", "--out", "p.parquet", "--overwrite"),
        measure(BINARY, "report", "fit"),
        measure(BINARY, "compare", "fit", "./fit"),
    ]
    points = "points = [[1, 0, 0.5]]" * (model == "joint-mixture")
    study = replicated("study", f"{(WORK / 'data.toml').read_text()}\n{points}\n[[method]]\n{method}")
    calibration = replicated("calibrate", config) if least else None
    call = f"stickbreak::stickbreak({formula}, read.csv('{data.name}'), '{model}', {', '.join(options)})"
    usages = [done.usage, *readers, study, calibration, measure(ROOT / "target/release/examples/timed", "fit.toml")]
    # R's own memory would hide ours.
    peak = max(usage.megabytes for usage in usages if usage)
    usages.append(measure(RSCRIPT, "-e", call))
    cells = [f"`{model}`", f"{n:,}", *(f"{usage.wall:.2f}" if usage else "" for usage in usages), figure(peak), rate]
    print(*cells, flush=True)
    return cells


RSCRIPT = os.environ.get("PACKAGE_RSCRIPT", "Rscript")
os.environ["STICKBREAK"] = str(BINARY)
models = re.findall(r"^(\S+)$", measure(BINARY, "models").stdout, re.MULTILINE)
commands = [f"`{command}`" for command in ["fit", "predict", "report", "compare", "study", "calibrate"]]
headings = ["model", "n", *commands, "library", "R", "peak MB", "least ESS/s"]
rows = [through_each(model, n) for model in models for n in (50, 500, 5000)]
write_table("everywhere.md", f"Wall seconds through each interface, for four chains of {DRAWS} draws", headings, rows)
