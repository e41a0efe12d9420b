"""Sphinx's configuration. The source directory is the repository, so relative links need no rewriting."""

import re

from docutils import nodes
from sphinx import addnodes

import unitfree
from unitfree import sklearn, testing

project = "unitfree"
release = unitfree.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = ["*.md", "docs/**", "proofs_notes/**"]
myst_heading_anchors = 3
smartquotes_action = "D"  # only dashes, so that a quoted option value can be copied
highlight_language = "text"

default_role = "py:obj"
autodoc_default_options = {"members": True, "inherited-members": "BaseException"}
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # the docstrings give the types
napoleon_google_docstring = False
napoleon_custom_sections = [("Attributes", "params_style")]
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"unitfree {release}"
html_static_path = ["manual.css"]
html_css_files = ["manual.css"]
html_copy_source = False
html_show_copyright = False

PUBLIC_OBJECTS = {name: module for module in (unitfree, sklearn, testing) for name in module.__all__}
CHILD_PAGES = {"docs/api": "api/*", "proofs_notes/README": "*\ncoq/README"}


def append_toctrees(app, docname, source):
    """Append the `toctree` directives, which a repository browser would display as code."""
    toctrees = []
    if docname == root_doc:
        for part, page in re.findall(r"^\| ?(\w[\w-]*)? \| \[.*?\]\((\S+)\.md\) \|", source[0], re.MULTILINE):
            if part:
                toctrees.append(f":caption: {part}\n")
            toctrees[-1] += f"\n{page}"
    elif docname in CHILD_PAGES:
        toctrees.append(f":glob:\n\n{CHILD_PAGES[docname]}")
    source[0] += "".join(f"\n```{{toctree}}\n:hidden:\n{toctree}\n```\n" for toctree in toctrees)


def link_public_names(app, doctree):
    """Link each public name in inline code, such as `Scaler.fit`, to its entry in the reference."""
    for literal in list(doctree.findall(nodes.literal)):
        module = PUBLIC_OBJECTS.get(literal.astext().partition(".")[0])
        if module is sklearn and app.env.docname != "docs/api":
            continue  # elsewhere the name can mean scikit-learn's own class
        if module and isinstance(literal.parent, nodes.paragraph):
            target = f"{module.__name__}.{literal.astext()}"
            link = addnodes.pending_xref(
                "", literal.deepcopy(), refdomain="py", reftype="obj", reftarget=target
            )
            literal.replace_self(link)


def skip_foreign_member(app, what, name, member, skip, options):
    """Skip the methods that a class inherits from scikit-learn, whose own manual documents them."""
    return str(getattr(member, "__module__", "")).startswith("sklearn") or None


def escape_shapes(app, what, name, member, options, lines):
    """Escape the underscore in a shape such as `(n_features_in_,)`, which would otherwise be a link."""
    lines[:] = [re.sub(r"_(?=,?\))", r"\\_", line) if " of shape (" in line else line for line in lines]


def link_cited_pages(app, what, name, member, options, lines):
    """Link each page that a docstring cites by its path, such as docs/ties.md."""
    lines[:] = [re.sub(r"\b(docs/[\w-]+)\.md", r":doc:`/\1`", line) for line in lines]


def hide_private_constructor(app, what, name, member, options, signature, return_annotation):
    """Omit the signature of a class that users do not construct, which has no Parameters section."""
    return ("", None) if what == "class" and "Parameters\n" not in member.__doc__ else None


def setup(app):
    app.connect("autodoc-process-signature", hide_private_constructor)
    app.connect("autodoc-process-docstring", link_cited_pages)
    app.connect("autodoc-process-docstring", escape_shapes)
    app.connect("source-read", append_toctrees)
    app.connect("doctree-read", link_public_names)
    app.connect("autodoc-skip-member", skip_foreign_member)
