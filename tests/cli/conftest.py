"""Run the data commands in this process, in a temporary directory."""

import csv
import io
from pathlib import Path
from typing import NamedTuple

import pytest

from unitfree._cli import main

PARCELS = """\
id,mass,length,colour,sent,size
001,1.0,100,red,2024-01-05,small
002,1.20,104,red,2024-01-20,small
003,1.1,98,blue,2024-02-01,small
004,1.3,,red,2024-02-11,small
005,2.0,130,blue,2024-03-15,large
006,2.2,1350.5,blue,2024-03-28,large
007,NA,140,blue,2024-04-13,large
008,2.4,138,,2024-04-30,large
"""


class Result(NamedTuple):
    status: int
    stdout: str
    stderr: str

    def get_column(self, name):
        assert self.status == 0, self.stderr
        return [row[name] for row in csv.DictReader(io.StringIO(self.stdout))]

    def get_error(self):
        assert (self.status, self.stdout) == (1, "")
        return self.stderr.partition(": error: ")[2]


@pytest.fixture
def parcels():
    return PARCELS


@pytest.fixture
def run_command(tmp_path, monkeypatch, capsysbinary):
    """Return a function that writes each keyword argument to NAME.csv, and then runs a command line."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(
        "UNITFREE_COMPILE", "never"
    )  # the tables are tiny, and the kernels are tested elsewhere
    Path("parcels.csv").write_text(PARCELS)

    def run(command, *arguments, **files):
        for name, content in files.items():
            Path(f"{name}.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        status = main([*command.split(), *arguments])
        return Result(status, *(stream.decode() for stream in capsysbinary.readouterr()))

    return run
