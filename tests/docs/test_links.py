import re

from tests.docs.runner import ROOT

README, PAGES = ROOT / "README.md", sorted((ROOT / "docs").glob("*.md"))


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)


def anchors(page):
    """Those that GitHub makes of the headings."""
    titles = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def broken_links(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)[^)]*\)", prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield link


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES if f"(docs/{page.name})" not in prose(README)] == []


def test_no_link_is_broken():
    pages = README, ROOT / "CHANGELOG.md", *PAGES
    assert [(page.name, link) for page in pages for link in broken_links(page)] == []


def test_a_missing_page_or_heading_is_noticed(file):
    page = file("# A `--flag`\n[a](#a---flag) [b](#b) [c](page.md#c) [d](d.md)", "page.md")
    assert list(broken_links(page)) == ["#b", "page.md#c", "d.md"]
