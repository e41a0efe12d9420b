"""Run the `unitfree` command as a user does."""

import json
import subprocess
import sys
from pathlib import Path

UNITFREE = [sys.executable, "-m", "unitfree"]
DOCS_DIRECTORY = Path(__file__).parents[2] / "docs"


def run_command(command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def make_faulty_command(*arguments):
    return [sys.executable, str(Path(__file__).with_name("faulty_port.py")), *map(str, arguments)]


def run_check(command, *options):
    """Run `unitfree check` on `command`, assert that the exit code matches the JSON report, and return it."""
    result = run_command([*UNITFREE, "check", "--json", *options, "--", *command])
    assert result.stderr == ""
    report = json.loads(result.stdout)
    assert result.returncode == (0 if report["ok"] else 1)
    return report
