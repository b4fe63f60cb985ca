"""The commands and the code that the manual shows run as they stand, in order."""

import re
import shlex
from pathlib import Path
from typing import Any

import pandas as pd
import pytest
from conftest import BINARY, ROOT, run, stickbreak

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def commands(page: Path) -> list[str]:
    return re.findall(r"^    stickbreak (.*)$", page.read_text(), re.MULTILINE)


def code(language: str) -> str:
    return "".join(re.findall(f"```{language}\n(.*?)```", (ROOT / "docs/r-and-python.md").read_text(), re.DOTALL))


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_the_commands_of_a_page_run(page: Path) -> None:
    for command in commands(page):
        stickbreak(*shlex.split(command))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_of_a_page_lead_to_files(page: Path) -> None:
    links = re.findall(r"\]\(([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_r_code_runs(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("STICKBREAK", str(BINARY))
    Path("page.R").write_text(code("r"))
    assert re.search(r"200 +mine +beta\[x1\]", run("Rscript", "page.R"))


def test_the_python_code_agrees_with_the_stored_summaries() -> None:
    test_the_commands_of_a_page_run(ROOT / "docs/tutorial.md")
    found: dict[str, Any] = {}
    exec(code("python"), found)  # noqa: S102
    summary = pd.read_parquet("out/tutorial/ald/summary.parquet").set_index("variable")
    assert list(found["diagnostics"].loc[summary.index, "r_hat"]) == pytest.approx(list(summary["rhat"]))
    stored = pd.read_parquet("out/tutorial/study/performance.parquet").query("measure == 'bias'")
    assert list(found["bias"]) == pytest.approx(list(stored.sort_values(["cell", "method", "variable"])["value"]))
