"""The manual holds together: its links lead somewhere, and so do the code's mentions of it."""

import re

from support.command import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SOURCES = [".ci", ".packaging", "configs", "daemon", "kernels", "suites"]


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """As GitHub makes them: a heading that comes again gets -1, -2 and so on."""
    found = set()
    for heading in re.findall(r"^#+ (.*)", prose(page), re.MULTILINE):
        text = re.sub(r"\[(.*?)\]\(.*?\)", r"\1", heading)
        name = anchor = re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
        count = 0
        while anchor in found:
            count += 1
            anchor = f"{name}-{count}"
        found.add(anchor)
    return found


def links(page):
    targets = re.findall(r"\]\(([^)]*)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    return [target for target in targets if "://" not in target]


def leads_somewhere(page, target):
    path, _, anchor = target.partition("#")
    file = page.parent / path if path else page
    return file.exists() and (not anchor or anchor in anchors(file))


def test_every_link_leads_to_a_file_and_a_heading():
    every = [(page, target) for page in PAGES for target in links(page)]
    assert len(every) > len(PAGES)
    assert [
        f"{page.relative_to(ROOT)}: {target}"
        for page, target in every
        if not leads_somewhere(page, target)
    ] == []


def test_the_readme_leads_to_every_page():
    """The operators' pages are listed by the page above them."""
    lists = [ROOT / "README.md", ROOT / "docs/reference/operators.md"]
    listed = {(page.parent / t.partition("#")[0]).resolve() for page in lists for t in links(page)}
    assert set(PAGES) - listed == {ROOT / "README.md"}


def test_every_column_of_a_table_has_a_heading():
    heads = [
        (page.name, head)
        for page in PAGES
        for head in re.findall(r"(?m)^(\|.*\|)\n\|[-:| ]+\|$", prose(page))
    ]
    assert heads
    assert [(name, head) for name, head in heads if re.search(r"\| *\|", head)] == []


def test_every_page_that_the_code_names_exists():
    named = [
        (file, target)
        for folder in SOURCES
        for file in (ROOT / folder).rglob("*")
        if file.is_file()
        for target in re.findall(r"docs/[\w/-]+\.md(?:#[\w-]+)?", file.read_text(errors="replace"))
    ]
    assert named
    assert [
        f"{file.relative_to(ROOT)}: {target}"
        for file, target in named
        if not leads_somewhere(ROOT / "README.md", target)
    ] == []
