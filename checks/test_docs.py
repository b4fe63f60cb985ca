"""The commands that the manual shows run as they stand, in order."""

import re
import shlex

import pytest
from conftest import ROOT, stickbreak


@pytest.mark.parametrize("page", ["fitting.md", "studies.md", "clusters.md"])
def test_the_commands_of_a_page_run(page: str) -> None:
    commands = re.findall(r"^    stickbreak (.*)$", (ROOT / "docs" / page).read_text(), re.MULTILINE)
    assert commands
    for command in commands:
        stickbreak(*shlex.split(command))
