"""The ports and the examples of docs/porting.md do what that page says."""

import os
import re
import shutil

import pytest
from porting.command_line import DOCS_DIRECTORY, UNITFREE, run_check, run_command

from unitfree.testing._protocol.messages import parse_reply
from unitfree.testing._protocol.vectors import format_vectors, load_shipped_vectors

PORTING_GUIDE = (DOCS_DIRECTORY / "porting.md").read_text(encoding="utf-8")
TEXTBOOK_PORT, EXACT_PORT = DOCS_DIRECTORY / "ports" / "textbook.ml", DOCS_DIRECTORY / "ports" / "exact.mjs"


def require_program(program):
    if not shutil.which(program):
        skip_or_fail = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        skip_or_fail(f"`{program}` is not on PATH: install it to run this port")
    return program


@pytest.mark.slow
def test_ocaml_passes_invariant():
    report = run_check([require_program("ocaml"), TEXTBOOK_PORT], "--ddof", "1", "--seed", "7")
    assert report["failures"] == [] and report["seed"] == 7
    families = {
        f"vectors/{vector.family}" for vector in load_shipped_vectors() if vector.level == "invariant"
    }
    assert families | {"values", "neighbours"} <= set(report["passed"])


@pytest.mark.slow
def test_javascript_passes_exact():
    report = run_check([require_program("node"), EXACT_PORT], "--level", "exact")
    assert report["failures"] == []
    families = {f"vectors/{vector.family}" for vector in load_shipped_vectors()}
    assert families | {"full_range", "neighbours_edge_of_tie"} <= set(report["passed"])


@pytest.mark.parametrize(
    ("original", "mutated", "family"),
    [
        ("kept % 2n === 1n", "true", "mean-halfway"),
        ("magnitude % n === 0n", "true", "mean-halfway"),
        ("root * root * divisor === sumOfSquares", "true", "sigma-halfway"),
        ("sigma === 0 || ", "", "sigma-limit"),
        (" || sigma === Infinity", "", "sigma-limit"),
        ("<< 51n <= abs", "<< 51n < abs", "constant"),
        ("<< 51n <= abs", "<< 50n <= abs", "varying"),
        ("? (x - mu) / sigma", "? (x - mu) * (1 / sigma)", "transform"),
        ("Number.isFinite(x - mu)", "true", "transform-wide"),
        ("!Number.isFinite(z)", "false", "transform-limit"),
        ("relativeBase << 21n", "0n", "tie"),
        ("relativeBase << 21n", "relativeBase << 22n", "chain"),
        ("abs(query[j]) + abs(row[j])", "2n * abs(query[j])", "edge-touching"),
        ("abs(query[j]) + abs(row[j])", "0n", "edge-resolution"),
        ("min(relativeBase << 43n, inputError)", "inputError", "cap"),
        ("relativeBase << 43n", "relativeBase << 42n", "cap"),
        ("relativeBase << 43n", "(relativeBase << 43n) - (relativeBase << 21n)", "edge-cap"),
        ("low <= minUpperBound", "low < minUpperBound", "edge-touching"),
        ("(surrogate << 2150n)", "(surrogate << 2152n)", "distances"),
        ("neighbours.map(({ surrogate })", "neighbours.map(({ low: surrogate })", "distances-range"),
        (
            "selectNearest(rows.toSpliced(i, 1), k)",
            "selectNearest(rows, k + 1).slice(1)",
            "others-tie",
        ),
        ("({ low }) => low << 2150n", "({ surrogate }) => surrogate << 2150n", "within-edge"),
        ("low <= kthUpperBound", "low < kthUpperBound", "voters-tie"),
        ("integerSqrt(numerator / bound)", "numerator / bound", "classify"),
        ("b.rowCount - a.rowCount || ", "", "classify-tie"),
        ("a.label - b.label", "b.label - a.label", "classify-tie"),
        ("lowerBounds[rank] <= minUpperBound", "true", "classify-tie"),
        ("squared ? 2n * surrogate : surrogate", "2n * surrogate", "manhattan-edge"),
        ("min(difference << 52n, magnitude)", "magnitude", "manhattan-edge"),
        ("combine(inputErrors)", "sum(inputErrors)", "chebyshev-edge"),
        ("terms.push(mismatch, mismatch)", "terms.push(0n)", "gaps"),
        ("terms.push(mismatch, mismatch)", "terms.push(mismatch)", "gaps"),
        ("terms.push(mismatch, mismatch)", "terms.push(mismatch)", "gaps-manhattan"),
        ("terms.push(mismatch, mismatch)", "terms.push(2n * mismatch)", "gaps-chebyshev"),
        ("query[j] === null) return", "query[j] === null) return row[j] ?? terms.push(mismatch)", "gaps"),
        ("terms.length === 0) throw", "terms.push(0n) === 0) throw", "gaps-empty-query"),
        (
            "terms.push(mismatch, mismatch)",
            "terms.push(mismatch, mismatch), inputErrors.push(mismatch << 30n)",
            "gaps-tie",
        ),
    ],
)
def test_vectors_detect_a_mutated_expression(tmp_path, original, mutated, family):
    assert original in EXACT_PORT.read_text(encoding="utf-8")
    (port := tmp_path / "port.mjs").write_bytes(
        EXACT_PORT.read_bytes().replace(original.encode(), mutated.encode())
    )
    vectors = [vector for vector in load_shipped_vectors() if vector.family == family]
    replies = run_command(
        [require_program("node"), port], input="".join(f"{v.request.to_line()}\n" for v in vectors)
    ).stdout
    pairs = list(zip(vectors, replies.splitlines(), strict=True))
    assert not all(vector.is_satisfied_by(parse_reply(line, vector.request)) for vector, line in pairs)


def test_the_shell_recipe_needs_no_python(tmp_path):
    require_program("node")
    (tmp_path / "vectors.tsv").write_text(format_vectors(load_shipped_vectors()))
    (tmp_path / "docs").symlink_to(DOCS_DIRECTORY)
    result = run_command(re.search(r"```sh\n(.*?)```", PORTING_GUIDE, re.DOTALL)[1], shell=True, cwd=tmp_path)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    assert len((tmp_path / "expected.txt").read_text().splitlines()) == len(load_shipped_vectors())


def test_example_session_matches_the_server():
    requests, replies = (re.findall(f"^{prefix} (.*\n)", PORTING_GUIDE, re.MULTILINE) for prefix in "><")
    assert replies and run_command([*UNITFREE, "serve"], input="".join(requests)).stdout == "".join(replies)
