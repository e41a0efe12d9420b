"""Imports run one way: each part of the package may use only the parts that are listed before it."""

import ast
import re
import sys
import tomllib
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src"
ORDER = """
    reference _docstrings _runtime _jit
    _input _exact _metrics
    _scaling _index _ranking
    _moments _scaler
    _search
    _index_options _neighbours _models _imputer _estimator_queries _pair_search _tuning_queries
    _join _matching _tuning
    _pickle_aliases __init__ sklearn testing _cli __main__
"""
APPLICATIONS = {"_join", "_matching", "_tuning", "sklearn", "testing", "_cli"}


def build_import_graph():
    """Each module, with the package's modules that it imports, at the top or inside a function."""
    names = {".".join(path.relative_to(SOURCE).with_suffix("").parts): path for path in SOURCE.rglob("*.py")}
    graph = {}
    for name, path in names.items():
        graph[name] = set()
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), name.rpartition(".")[0])
                for alias in node.names:
                    choices = (
                        f"{base}.{alias.name}",
                        f"{base}.{alias.name}.__init__",
                        base,
                        f"{base}.__init__",
                    )
                    graph[name].update([choice for choice in choices if choice in names][:1])
    return graph


def test_no_modules_import_each_other():
    graph = build_import_graph()
    assert len(list(TopologicalSorter(graph).static_order())) == len(graph) > 100


def test_each_part_uses_only_those_before_it():
    def get_rank(module):
        return ORDER.split().index(module.split(".")[1])

    assert [
        (name, used)
        for name, uses in build_import_graph().items()
        for used in uses
        if get_rank(used) > get_rank(name)
    ] == []


def test_the_index_and_the_ranking_know_nothing_of_each_other():
    parts = {
        (name.split(".")[1], used.split(".")[1])
        for name, uses in build_import_graph().items()
        for used in uses
    }
    assert ("_search", "_index") in parts
    assert not parts & {("_index", "_ranking"), ("_ranking", "_index")}


def test_applications_use_no_search_internals():
    parts = {
        (name.split(".")[1], used.split(".")[1])
        for name, uses in build_import_graph().items()
        for used in uses
    }
    assert {used for name, used in parts if name in APPLICATIONS} & {"_search", "_index"} == set()


def test_applications_use_only_the_csr_helpers_of_the_ranking():
    graph = build_import_graph()
    imported = {used for name in graph if name.split(".")[1] in APPLICATIONS for used in graph[name]}
    assert {name for name in imported if name.split(".")[1] == "_ranking"} == {"unitfree._ranking.csr"}


def test_applications_never_access_a_backend():
    paths = [path for name in APPLICATIONS for path in (SOURCE / "unitfree" / name).rglob("*.py")]
    assert paths
    assert [
        path for path in paths if re.search(r"\bget_backend\b|\._backend\b", path.read_text("utf-8"))
    ] == []


def test_every_library_that_is_imported_is_a_dependency_or_is_optional():
    """A module outside this list must work on a plain install."""
    optional_users = {
        "sklearn": ("sklearn/", "testing/_audit/"),
        "scipy": ("sklearn/",),
        "dask": ("_input/dask/", "_search/sharded/", "_runtime/placement"),
        "tqdm": ("_runtime/progress",),
        "hypothesis": ("testing/strategies",),
        "pytest": ("testing/_suite/pytest_helper",),
        "pandas": ("_input/frames/pandas", "_input/times", "_input/dask/", "_join/", "sklearn/_frames"),
        "polars": ("_input/frames/polars", "sklearn/_frames"),
        "pyarrow": ("_cli/", "_input/frames/arrow", "_input/frames/streams"),
        "duckdb": ("_input/frames/streams",),
    }
    for library in "pandas", "polars", "pyarrow":
        optional_users[library] += ("_input/frames/annotations",)  # only under TYPE_CHECKING
    project = tomllib.loads((SOURCE.parent / "pyproject.toml").read_text("utf-8"))["project"]
    available = {re.match(r"\w+", requirement)[0] for requirement in project["dependencies"]}
    available |= {"unitfree", "llvmlite", *sys.stdlib_module_names}  # numba brings llvmlite
    for path in SOURCE.rglob("*.py"):
        name = path.relative_to(SOURCE / "unitfree").as_posix()
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import) or (isinstance(node, ast.ImportFrom) and not node.level):
                library = getattr(node, "module", node.names[0].name).partition(".")[0]
                assert library in available or name.startswith(optional_users.get(library, ())), (
                    name,
                    library,
                )
