"""The Coq definitions carry the names and constants of the reference. proofs_notes/coq/build.sh runs Coq."""

import ast
import operator
import re
from fractions import Fraction
from pathlib import Path

import pytest

from unitfree import reference
from unitfree.testing import bounds

COQ = Path(__file__).parents[2] / "proofs_notes" / "coq"
OPERATORS = {ast.Add: operator.add, ast.Div: operator.truediv, ast.Pow: operator.pow}

# The Coq definitions have no row weights, ranks, imputing, matching or Mahalanobis distance.
NOT_IN_COQ = {"pair_with_weights", "WEIGHT_TOLERANCE", "compute_rank", "impute", "match_without_replacement"}
NOT_IN_COQ |= {"is_present"}  # a cell is an option there
NOT_IN_COQ |= {"compute_correlation", "compute_whitening", "compute_mahalanobis_interval", "sum_products"}
NOT_IN_COQ |= {"round_without_overflow"}  # Coq's floats have no largest value


def read_source(name):
    return re.sub(r"\(\*.*?\*\)", "", (COQ / name).read_text(encoding="utf-8"), flags=re.DOTALL)


def find_declarations(keywords, text):
    return set(re.findall(rf"^\s*(?:{keywords}) (\w+)", text, flags=re.MULTILINE))


def list_reference_names():
    """Return the names of the reference's functions, classes and constants, without a leading underscore."""
    return {
        name.lstrip("_")
        for name, value in vars(reference).items()
        if name.isupper() or getattr(value, "__module__", "") == reference.__name__
    }


def evaluate_constant(name, text):
    def evaluate(node):
        if isinstance(node, ast.Constant):
            return Fraction(node.value)
        return OPERATORS[type(node.op)](evaluate(node.left), evaluate(node.right))

    [formula] = re.findall(rf"Definition {name} : \w+ := ([^.]+)\.", text)
    return evaluate(ast.parse(formula.replace("^", "**"), mode="eval").body)


def test_each_name_of_the_reference_is_defined_in_coq_or_known_to_be_absent():
    in_coq = find_declarations("Definition|Fixpoint|Record", read_source("Reference.v"))
    assert list_reference_names() - in_coq == NOT_IN_COQ


@pytest.mark.parametrize(
    "name", sorted(name for name in list_reference_names() - NOT_IN_COQ - {"POWERS"} if name.isupper())
)
def test_constants_are_equal(name):
    assert evaluate_constant(name, read_source("Reference.v")) == getattr(reference, name)


def test_the_error_bounds_use_the_suites_constants():
    assert evaluate_constant("ROUNDOFF", read_source("Rounding.v")) == bounds.ROUNDOFF
    assert evaluate_constant("HIGHER_ORDERS", read_source("ErrorBounds.v")) == bounds._MARGIN


@pytest.mark.parametrize("record", [reference.Interval, reference.Change])
def test_records_have_the_same_fields(record):
    [fields] = re.findall(rf"Record {record.__name__} .*?:= \{{(.*?)\}}", read_source("Reference.v"))
    assert tuple(re.findall(r"(\w+) :", fields)) == record._fields


def test_each_statement_has_an_example_that_uses_it():
    examples = dict(re.findall(r"Example (\w+)_example(.*?)Qed", read_source("Examples.v"), flags=re.DOTALL))
    theorems = find_declarations("Theorem", read_source("Statements.v"))
    assert theorems and theorems == set(examples)
    assert [name for name in theorems if not re.search(rf"\b{name}\b", examples[name])] == []


def test_the_build_leaves_out_no_file():
    listed = re.findall(r"\w+\.v", (COQ / "_CoqProject").read_text(encoding="utf-8"))
    assert sorted(listed) == sorted(path.name for path in COQ.glob("*.v"))
