import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted((ROOT / "docs").glob("*.md"))


def anchors(page):
    """Those that GitHub gives a page's headings."""
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    titles = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda page: page.name)
def test_every_link_within_the_project_leads_to_a_file_and_its_heading(page):
    def is_broken(name, heading):
        target = page.parent / name if name else page
        return not target.exists() or (heading and heading not in anchors(target))

    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text())
    assert [link for link in links if is_broken(*link)] == []


def test_every_command_is_listed():
    commands = (ROOT / "src/crowdtwin/twin/cli/commands").glob("[!_]*.py")
    listed = re.findall(r"^\|[^|]*\| `([\w-]+)", (ROOT / "docs/commands.md").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(file.stem.replace("_", "-") for file in commands)


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES if f"(docs/{page.name})" not in readme] == []
