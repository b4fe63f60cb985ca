"""Files pass both ways between stickbreak and the programs that statisticians use."""

import json
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest
from conftest import run, stickbreak

ATHLETES = "configs/data/athletes.csv"


def fitted(path: str) -> str:
    return stickbreak("fit", path, "BMI ~ sex + RCC + Fe", "--model", "rq")


def test_files_from_pandas_polars_and_r_give_the_clean_result() -> None:
    frame = pd.read_csv(ATHLETES)
    frame.to_csv("indexed.csv")
    frame.to_csv("german.csv", sep=";", decimal=",", encoding="cp1252")
    frame.to_csv("unicode.txt", sep="\t", encoding="utf-16")
    frame.astype({"sex": "category", "Fe": "Int16"}).to_parquet("pandas.parquet", row_group_size=50)
    frame.assign(RCC=[Decimal(str(value)) for value in frame["RCC"]]).to_parquet("decimal.parquet")
    pl.read_csv(ATHLETES).write_parquet("polars.parquet")
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"About": ["BMI of athletes"]}).to_excel(book, sheet_name="notes")
        frame.to_excel(book, sheet_name="data", startrow=3, startcol=1)
    run(
        "Rscript",
        "-e",
        f"d <- read.csv('{ATHLETES}', stringsAsFactors = TRUE); write.csv2(d, 'r.csv'); write.table(d, 'r.txt');"
        "write.table(d, 'r.tsv', sep = '\\t', quote = FALSE); nanoparquet::write_parquet(d, 'r.parquet')",
    )
    clean, files = fitted(ATHLETES), [path.name for path in Path().iterdir() if path.is_file()]
    assert len(files) == 11
    assert [name for name in files if fitted(name) != clean] == []


def test_posterior_reads_the_draws_and_agrees_with_the_summary() -> None:
    stickbreak("fit", "configs/data/engel.csv", "foodexp ~ income", "--quantile", "0.5,0.9", "--out", "fit")
    script = """draws <- posterior::as_draws_df(as.data.frame(nanoparquet::read_parquet("fit/draws.parquet")))
        summary <- posterior::summarise_draws(draws, "mean", "rhat", "ess_bulk", "ess_tail", "mcse_mean")
        cat(jsonlite::toJSON(lapply(summary[-1], as.numeric), digits = NA))"""
    ours = pd.read_parquet("fit/summary.parquet")
    for name, theirs in json.loads(run("Rscript", "-e", script)).items():
        assert list(ours[name]) == pytest.approx(theirs, rel=1e-6)


def test_the_example_methods_run_and_quantreg_agrees_with_rq() -> None:
    stickbreak("study", "configs/outside/study.toml", "--replicates", 20, "--out", "study")
    rows = pd.read_parquet("study/estimates")
    assert set(rows["status"]) == {"ok"}
    ours, theirs, other = (rows[rows["method"] == name] for name in ["rq", "quantreg", "theil-sen"])
    assert list(ours["lower"]) == pytest.approx(list(theirs["lower"]), abs=1e-5)
    assert abs((other["estimate"] - other["truth"]).mean()) < 0.1
    assert pd.read_parquet("study/benchmark.parquet")["seconds"].gt(0).sum() == 6


def test_a_thousand_shards_open_as_one_table() -> None:
    Path("s.toml").write_text("replicates = 1500\ngrid.n = [10, 20]\n[[method]]\nmodel = 'ols'")

    def shard(index: int) -> None:
        stickbreak("study", "s.toml", "--shard", f"{index}/1000", "--threads", 1, "--out", "parts")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(shard, range(1, 1001)))
    stickbreak("study", "s.toml", "--out", "parts")
    stickbreak("study", "s.toml", "--out", "whole")
    order = [("n", "ascending"), ("replicate", "ascending")]
    assert pq.read_table("parts/estimates").sort_by(order).equals(pq.read_table("whole/estimates").sort_by(order))
    assert duckdb.connect().execute("select count(*) from 'parts/estimates/*.parquet'").fetchone() == (3000,)
    script = "cat(nrow(do.call(rbind, lapply(dir('parts/estimates', full.names = TRUE), nanoparquet::read_parquet))))"
    assert run("Rscript", "-e", script) == "3000"
