"""The manual's links, anchors and options, and the pages that the code names."""

import functools
import html
import re
from collections import Counter
from pathlib import Path

import cmarkgfm
import pytest

from support.paths import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
CODE = (
    "agent",
    "bench",
    "cmake",
    "include",
    "packaging",
    "python",
    "scripts",
    "src",
    "tests",
    "web",
)
each_page = pytest.mark.parametrize("path", PAGES, ids=lambda path: str(path.relative_to(ROOT)))


@functools.cache
def rendered(path):
    return cmarkgfm.github_flavored_markdown_to_html(path.read_text())


def anchors(path):
    """As GitHub makes them."""
    headings = re.findall(r"<h\d>(.*)</h\d>", rendered(path))
    texts = (html.unescape(re.sub(r"<.*?>", "", heading)).lower() for heading in headings)
    return [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in texts]


def links(path):
    """The file and the anchor of each link or image within the repository."""
    for target in re.findall(r'<(?:a href|img src)="([^":]*)"', rendered(path)):
        file, _, anchor = target.partition("#")
        yield (path.parent / file).resolve() if file else path, anchor


def is_there(file, anchor):
    return file.is_file() and (not anchor or anchor in anchors(file))


@each_page
def test_links_lead_somewhere(path):
    assert [link for link in links(path) if not is_there(*link)] == []
    # A link to a repeated heading would lead to the first.
    linked = {anchor for page in PAGES for file, anchor in links(page) if file == path}
    assert [
        name for name, count in Counter(anchors(path)).items() if count > 1 and name in linked
    ] == []


def test_the_readme_leads_to_every_page():
    readme = ROOT / "README.md"
    assert set(PAGES) - {file for file, _ in links(readme)} <= {readme}


def test_the_pages_that_the_code_names_exist():
    files = [ROOT / "dev", ROOT / "CMakeLists.txt", *PAGES]
    files += [path for folder in CODE for path in (ROOT / folder).rglob("*") if path.is_file()]
    named = {
        (str(path.relative_to(ROOT)), page.decode(), anchor.decode())
        for path in files
        if path.suffix != ".pyc"
        for page, anchor in re.findall(rb"\b(docs/[\w/-]+\.md)#?([\w-]*)", path.read_bytes())
    }
    assert any(Path(path).suffix == ".c" for path, _, _ in named)
    assert {row for row in named if not is_there(ROOT / row[1], row[2])} == set()


def test_the_options_in_examples_exist(stackwell):
    commands = re.findall(r"^  (\w+)  ", stackwell("--help").stdout, re.M)
    option = r"(?<![\w-])--?[a-zA-Z][\w-]*"
    known = {name: set(re.findall(option, stackwell(name, "--help").stdout)) for name in commands}
    # An example ends with its code span or line, or where another command begins.
    example = rf"stackwell ({'|'.join(commands)}) (.*?)(?: -- | \| | && | #|`|$)"
    used = {
        (path.name, command, name)
        for path in PAGES
        if path.parent.name != "internals"
        for command, arguments in re.findall(example, path.read_text(), re.M)
        for name in re.findall(option, arguments)
    }
    assert {command for _, command, _ in used} >= {"record", "trace", "report", "convert", "diff"}
    assert {row for row in used if row[2] not in known[row[1]] | {"--help"}} == set()
