"""The index in proofs_notes/README.md is complete, and the notes name only what exists."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
NOTES = ROOT / "proofs_notes"
INDEX = (NOTES / "README.md").read_text(encoding="utf-8")
CITED = re.compile(r"`([\w/]+\.py)::(\w+)`")


def is_defined(path, name):
    file = ROOT / path
    nodes = ast.walk(ast.parse(file.read_text(encoding="utf-8"))) if file.is_file() else ()
    return any(isinstance(node, ast.FunctionDef) and node.name == name for node in nodes)


def iter_faults(index):
    rows = [line.strip("| ").split(" | ") for line in index.splitlines() if re.match(r"\| \d", line)]
    for claim, status, _, code, properties in rows:
        if not re.search("Coq|paper|measured", status):
            yield f"{claim}: no status"
        if not CITED.search(code):
            yield f"{claim}: no code"
        if not any(name.startswith("test_") for _, name in CITED.findall(properties)):
            yield f"{claim}: no property"
    linked = {name for row in rows for name in re.findall(r"\(([^()]+\.md)\)", row[2])}
    for name in linked ^ {note.name for note in NOTES.glob("[0-9]*.md")}:
        yield f"{name}: a note without a claim, or the reverse"
    yield from (
        f"{path}::{name} does not exist" for path, name in CITED.findall(index) if not is_defined(path, name)
    )


def test_every_claim_has_a_note_code_and_a_property():
    assert list(iter_faults(INDEX)) == []


@pytest.mark.parametrize(
    ("pattern", "fault"),
    [
        ("::test_smallest_leak(?=`)", "does not exist"),
        ("::round_sqrt(?=`)", "does not exist"),
        (r"`tests/[\w/]+\.py::\w+`", "no property"),
        (r"`src/[\w/]+\.py::\w+`", "no code"),
        (r"(?m)^\| 8.*", "a note without a claim"),
    ],
)
def test_a_broken_index_is_detected(pattern, fault):
    assert any(fault in found for found in iter_faults(re.sub(pattern, "::missing", INDEX)))


def test_the_lemmas_named_in_the_notes_exist():
    notes = "".join(note.read_text(encoding="utf-8") for note in NOTES.glob("*.md"))
    named = set(re.findall(r"Z3:\s+`(\w+)`", notes))
    paths = list(ROOT.glob("tests/proofs/test_*lemmas.py"))
    assert named and all(any(is_defined(path, name) for path in paths) for name in named)


def test_every_section_on_ties_has_claims_in_the_index():
    sections = re.findall(r"(?m)^## (.+)", (ROOT / "docs" / "ties.md").read_text(encoding="utf-8"))
    claims = dict(re.findall(r"(?m)^\| \[(.+)\]\(\.\./docs/ties\.md#.+\) \| (.+) \|$", INDEX))
    assert list(claims) == sections
    assert set(", ".join(claims.values()).split(", ")) <= set(re.findall(r"(?m)^\| (\d+\w?)\. ", INDEX))
