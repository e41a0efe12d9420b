"""Lets several docstrings share a section, which each includes as `$name`."""

import inspect
from string import Template


class DocstringSections:
    """Named sections of docstrings, written without indentation."""

    def __init__(self, **sections: str) -> None:
        self._sections = sections

    def expand_docstrings[Target](self, target: Target) -> Target:
        """Replace each `$name` in the docstring of a function, or of a class and its methods, in place."""
        methods = filter(inspect.isfunction, vars(target).values()) if isinstance(target, type) else ()
        for member in target, *methods:
            if member.__doc__:
                member.__doc__ = Template(member.__doc__).substitute(self._sections)
        return target
