"""List mutmut's mutants of a module, each as the source that replaces it."""

import ast
import re
import textwrap
from typing import NamedTuple

from mutmut.mutation.file_mutation import create_mutations


class Mutant(NamedTuple):
    label: str
    source: str


def iter_mutants(source):
    """Yield each mutant of `source`.

    mutmut skips constants, decorated functions and the methods of decorated classes, so each definition is
    passed to it separately, as a plain function.
    """
    lines = source.splitlines(keepends=True)
    for name, node in _iter_definitions(ast.parse(source)):
        before, after = "".join(lines[: node.lineno - 1]), "".join(lines[node.end_lineno :])
        text = textwrap.dedent("".join(lines[node.lineno - 1 : node.end_lineno]))
        is_constant = isinstance(node, ast.Assign)
        function = "def wrapper():\n" + textwrap.indent(text, "    ") if is_constant else text
        tree, mutations, _, _ = create_mutations("source.py", function)
        for mutation in mutations:
            mutated = tree.deep_replace(mutation.original_node, mutation.mutated_node).code
            new = textwrap.dedent(mutated.partition("\n")[2]) if is_constant else mutated
            label = f"{name}: {_describe_change(function, mutated)}"
            yield Mutant(label, before + textwrap.indent(new, " " * node.col_offset) + after)


def _iter_definitions(parent):
    for node in parent.body:
        if isinstance(node, ast.ClassDef):
            yield from _iter_definitions(node)
        elif isinstance(node, ast.FunctionDef | ast.Assign):
            yield getattr(node, "name", "constants"), node


def _describe_change(before, after):
    """Return the line that differs, as `start ⟦old → new⟧ end`."""
    old, new = (re.findall(r"\w+|\s+|.", ast.unparse(ast.parse(text))) for text in (before, after))
    prefix, suffix = [], []
    while old and new and old[0] == new[0]:
        prefix.append(old.pop(0))
        del new[0]
    while old and new and old[-1] == new[-1]:
        suffix.insert(0, old.pop())
        del new[-1]
    start, end = "".join(prefix).split("\n")[-1][-50:], "".join(suffix).split("\n")[0][:30]
    return " ".join(f"{start}⟦{''.join(old)[:50]} → {''.join(new)[:50]}⟧{end}".split())
