"""Runs Python code in a subprocess."""

import os
import subprocess
import sys

import pytest

POSIX = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def run_python(code, **environment):
    """Run `code` with the variables of `environment` added, assert that it succeeds, and return stdout."""
    process = subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | {name: str(value) for name, value in environment.items()},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert process.returncode == 0, process.stderr
    return process.stdout.strip()
