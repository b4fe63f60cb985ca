"""Every kind of report, in a real browser."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import pytest
from conftest import stickbreak
from playwright.sync_api import Browser, sync_playwright

# Labels that leave their figure, or run into another label.
MISPLACED = """() => [...document.querySelectorAll('svg')].flatMap(svg => {
    const frame = svg.getBoundingClientRect();
    const labels = [...svg.querySelectorAll('text')].map(text => [text.textContent, text.getBoundingClientRect()]);
    const meet = (a, b) => a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 2 && b.top < a.bottom - 2;
    return labels.filter(([, box], index) => box.width > 0 && (
        box.left < frame.left - 1 || box.right > frame.right + 1 || box.height < 6 && box.width < 6 ||
        labels.slice(0, index).some(([, other]) => meet(box, other)))).map(([text]) => text);
})"""


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def visible_text(browser: Browser, folder: str, figures: int) -> str:
    page, trouble = browser.new_page(), []
    address = Path(folder, "report.html").resolve().as_uri()
    page.on("request", lambda request: trouble.append(request.url))
    page.on("console", lambda message: trouble.append(message.text))
    page.goto(address)
    assert trouble == [address]
    assert page.locator("script, img").count() == 0
    assert page.locator("h1 + #verdict p").count() > 0
    assert page.evaluate(MISPLACED) == []
    files = list(Path(folder, "figures").iterdir())
    assert page.locator("figure svg").count() == len(files) == figures
    assert all(ElementTree.parse(file).getroot().tag.endswith("svg") for file in files)
    assert Path(folder, "report.html").stat().st_size < 5e6
    return str(page.inner_text("body"))


def test_fits_and_their_comparison(browser: Browser) -> None:
    hostile = "<img src=x onerror=alert(1)>"
    Path("d.csv").write_text(Path("configs/data/lung.csv").read_text().replace("female", hostile))
    stickbreak("fit", "d.csv", "log(days) ~ sex + age", "--event", "died", "--quantile", "0.25,0.5", "--out", "a")
    stickbreak("fit", "d.csv", "days ~ sex", "--event", "died", "--out", "b")
    stickbreak("compare", "a", "b", "--out", "c")
    text = visible_text(browser, "a", 9)
    assert "The chains converged" in text and hostile in text
    assert "predicts best" in visible_text(browser, "c", 2)


def test_a_study_of_200_cells(browser: Browser) -> None:
    Path("s.toml").write_text(
        f"replicates = 5\ndata.coefficients = [1, 2]\ngrid.n = {list(range(30, 55))}\n"
        "grid.errors = ['normal', 'laplace', 'student-t', 'log-normal']\ngrid.censoring = [0, 0.1]\n"
        "[[method]]\nmodel = 'ald'\n[[method]]\nmodel = 'rq'\n[[method]]\nmodel = 'ols'"
    )
    stickbreak("study", "s.toml", "--out", "a")
    assert "fits failed" in visible_text(browser, "a", 20)


def test_a_calibration(browser: Browser) -> None:
    stickbreak("calibrate", "configs/calibrate-ald.toml", "--replicates", 50, "--out", "a")
    assert "CALIBRATED" in visible_text(browser, "a", 1)
