"""Times every model through each interface at three sizes, and writes results/everywhere.md.

Chains have a fixed length, so that the interfaces do the same work; the rate says how long a default fit needs.
"""

import os
import re

from common import BINARY, ROOT, WORK, Usage, figure, fit, measure, simulated, write_table

DRAWS = 250
DESIGN = 'errors = "student-t"\ncovariates = [{ family = "fixed", values = [0, 1, 2, 4, 8] }, "normal", "uniform"]'


def seconds(usage: Usage) -> str:
    return f"{usage.wall:.2f}"


def through_each(model: str, n: int) -> list[str]:
    data = simulated(n, 3, DESIGN)
    formula, varying = (
        f"{'exp(y)' if model == 'weibull' else 'y'} ~ x1 + x2 + x3",
        'varying = "x1"' * model.startswith("dependent"),
    )
    (WORK / "fit.toml").write_text(
        f'data = "data.csv"\nformula = "{formula}"\nmodel = "{model}"\ndraws = {DRAWS}\n{varying}'
    )
    done = fit("fit.toml")
    least = min((ess for ess in done.summary["ess_bulk"] if ess), default=None)
    rate = figure(least / done.run["sampling_cpu_seconds"]) if least else ""
    others = [
        measure(BINARY, "predict", "fit", "--points", 100, "--grid", "x2", "--out", "p.parquet", "--overwrite"),
        measure(BINARY, "report", "fit"),
        measure(BINARY, "compare", "fit", "./fit"),
    ]
    callers = ["", ""]
    # These two add a cost that does not depend on the model's size, so the largest fits are not repeated.
    if n <= 500:
        call = f"stickbreak::stickbreak({formula}, read.csv('{data.name}'), '{model}', draws = {DRAWS}, {varying})".replace(
            ", )", ")"
        )
        callers = [
            seconds(measure(ROOT / "target/release/examples/timed", "fit.toml")),
            seconds(measure(RSCRIPT, "-e", call)),
        ]
    peak = max(usage.megabytes for usage in [done.usage, *others])
    cells = [f"`{model}`", f"{n:,}", seconds(done.usage), *map(seconds, others), *callers, figure(peak), rate]
    print(*cells, flush=True)
    return cells


RSCRIPT = os.environ.get("PACKAGE_RSCRIPT", "Rscript")
os.environ["STICKBREAK"] = str(BINARY)
models = re.findall(r"^(\S+)$", measure(BINARY, "models").stdout, re.MULTILINE)
headings = ["model", "n", "`fit`", "`predict`", "`report`", "`compare`", "library", "R", "peak MB", "least ESS/s"]
rows = [through_each(model, n) for model in models for n in (50, 500, 5000)]
write_table("everywhere.md", f"Wall seconds through each interface, for four chains of {DRAWS} draws", headings, rows)
