"""Runs the release binary and measures it."""

import json
import os
import platform
import random
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

ROOT = Path(__file__).resolve().parents[2]
BINARY = ROOT / "target/release/stickbreak"
SCRATCH = tempfile.TemporaryDirectory()
WORK = Path(SCRATCH.name)
os.environ["OPENBLAS_NUM_THREADS"] = "1"


@dataclass
class Usage:
    wall: float
    cpu: float
    megabytes: float
    stdout: str


def measure(*command: object) -> Usage:
    # GNU time reports the child's own peak memory, without this process's.
    timed = ["time", "-o", "usage", "-f", "%U %S %M", *map(str, command)]
    start = time.perf_counter()
    done = subprocess.run(timed, cwd=WORK, capture_output=True, text=True, check=False)
    wall = time.perf_counter() - start
    if done.returncode:
        raise RuntimeError(f"{command}: {done.stderr}")
    user, system, kilobytes = map(float, (WORK / "usage").read_text().split())
    return Usage(wall, user + system, kilobytes / 1000, done.stdout)


@dataclass
class Fit:
    usage: Usage
    run: dict[str, Any]
    summary: dict[str, list[Any]]

    def rate(self, watched: tuple[str, ...] = ("beta[",)) -> float:
        """Effective draws per CPU second, of the variable that has the fewest among those whose names start so."""
        pairs = zip(self.summary["variable"], self.summary["ess_bulk"])
        least = min(ess for name, ess in pairs if name.startswith(watched) and name != "theta_below_half")
        return float(least / self.run["sampling_cpu_seconds"]) if self.run["converged"] else 0.0


def fit(*arguments: object) -> Fit:
    usage = measure(BINARY, "fit", *arguments, "--out", "fit", "--overwrite")
    run = json.loads((WORK / "fit/run.json").read_text())
    return Fit(usage, run, pq.read_table(WORK / "fit/summary.parquet").to_pydict())


def simulated(rows: int, covariates: int, more: str = "") -> Path:
    (WORK / "data.toml").write_text(f"[data]\nn = {rows}\ncoefficients = {[1] * (covariates + 1)}\n{more}")
    measure(BINARY, "generate", "data.toml", "--seed", 2, "--out", "data.csv", "--overwrite")
    return WORK / "data.csv"


def clustered(rows: int, dimensions: int) -> Path:
    """Four spherical normal clusters, whose centres have three times their sd."""
    chance = random.Random(2)
    centres = [[chance.gauss(0, 3) for _ in range(dimensions)] for _ in range(4)]
    lines = [",".join(f"{chance.gauss(mean, 1):.6f}" for mean in chance.choice(centres)) for _ in range(rows)]
    (WORK / "clusters.csv").write_text(
        "\n".join([",".join(["y", *(f"x{index}" for index in range(1, dimensions))]), *lines])
    )
    return WORK / "clusters.csv"


def figure(value: float) -> str:
    return f"{float(f'{value:.3g}'):,.0f}" if value >= 100 else f"{value:.3g}"


def write_table(name: str, title: str, headings: list[str], rows: list[list[str]]) -> None:
    about = Path("/proc/cpuinfo").read_text()
    processor = re.findall(r"model name\s*: (.*)", about) or [platform.machine()]
    vectors = "AVX-512" if "avx512f" in about else "AVX2" if "avx2" in about else "no AVX2"
    lines = [headings, ["---"] * len(headings), *rows]
    table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    machine = f"{processor[0]}, {os.cpu_count()} cores, {vectors}"
    text = f"# {title}\n\nMeasured on {machine}. [The method](../docs/speed.md).\n\n{table}"
    (ROOT / "results" / name).write_text(text)
    print(text)
