"""Every example in the manual runs, and every link leads to a file. The manual's build checks the anchors."""

import re
from pathlib import Path

import pytest

import unitfree
from unitfree import sklearn, testing

ROOT = Path(__file__).parent.parent
PAGES = {
    str(path.relative_to(ROOT)): path
    for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("proofs_notes/*.md")))
}


def list_examples(page):
    return re.findall(r"^```python\n(.*?)^```", PAGES[page].read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if list_examples(page)])
def test_the_examples_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("docs").symlink_to(ROOT / "docs")
    names = {}
    for number, example in enumerate(list_examples(page), 1):
        exec(compile(example, f"{page}, example {number}", "exec"), names)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`.*?`", "", PAGES[page].read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (PAGES[page].parent / target).exists()] == []


def test_the_reference_lists_every_public_name():
    public_names = {name for module in (unitfree, sklearn, testing) for name in module.__all__}
    directives = "".join(path.read_text("utf-8") for path in ROOT.glob("docs/api/*.rst"))
    assert set(re.findall(r"^\.\. auto\w+:: (\w+)", directives, re.MULTILINE)) == public_names
    assert public_names <= set(re.findall(r"`(\w+)`", PAGES["docs/api.md"].read_text("utf-8")))
