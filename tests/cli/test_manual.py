"""The manual's shell examples run, and its page names every flag."""

import re
import shlex
from pathlib import Path

import pytest

from unitfree._cli import main
from unitfree._cli.arguments import DATA_COMMANDS

DOCS_DIRECTORY = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("page", ["../README.md", "tutorial.md"])
def test_the_shell_examples_run_on_the_files_of_a_clone(page, run_command):
    Path("docs").symlink_to(DOCS_DIRECTORY)
    lines = re.findall(
        r"(?m)^(?:\.venv/bin/)?unitfree (\w+ docs/.*)", (DOCS_DIRECTORY / page).read_text("utf-8")
    )
    results = [run_command("", *shlex.split(line, comments=True)) for line in lines]
    assert {result.status for result in results} == {0}
    assert results[0].get_column("prediction") == ["large", "small"]


@pytest.mark.parametrize("command", DATA_COMMANDS)
def test_every_flag_is_documented(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    flags = set(re.findall(r"--[a-z-]+", capsys.readouterr().out))
    assert flags - set(re.findall(r"--[a-z-]+", (DOCS_DIRECTORY / "shell.md").read_text("utf-8"))) == set()
