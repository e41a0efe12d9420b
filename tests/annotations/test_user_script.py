"""The static types that `user_script.py` asserts are also the types of its values at run time."""

import runpy
import typing
from pathlib import Path


def list_classes(annotation):
    """Return the classes that `annotation` allows, without their type arguments."""
    if isinstance(annotation, typing.TypeAliasType):
        return list_classes(annotation.__value__)
    if isinstance(annotation, typing.Union):
        return tuple(cls for member in typing.get_args(annotation) for cls in list_classes(member))
    origin = typing.get_origin(annotation)
    return (annotation,) if origin is None else list_classes(origin)


def test_each_value_has_its_static_type(monkeypatch):
    pairs = []
    monkeypatch.setattr(typing, "assert_type", lambda value, annotation: pairs.append((value, annotation)))
    monkeypatch.setenv("UNITFREE_COMPILE", "never")  # the tables have four rows
    runpy.run_path(str(Path(__file__).with_name("user_script.py")))
    assert pairs
    assert [(value, hint) for value, hint in pairs if not isinstance(value, list_classes(hint))] == []
