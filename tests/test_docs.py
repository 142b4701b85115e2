import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
INDEX = DOCS / "README.md"
PAGES = sorted(DOCS.rglob("*.md"))


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    """Those that GitHub gives a page's headings."""
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def links(page):
    """The file and the anchor of each link within the project."""
    found = re.findall(r"\]\((?!https?://)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / name).resolve() if name else page, anchor) for name, anchor in found]


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", ROOT / "CHANGELOG.md", *PAGES], ids=lambda page: str(page.relative_to(ROOT))
)
def test_every_link_within_the_project_leads_to_a_file_and_its_heading(page):
    def is_broken(target, anchor):
        return not target.exists() or (anchor and anchor not in anchors(target))

    assert [link for link in links(page) if is_broken(*link)] == []


def test_every_command_is_listed():
    commands = (ROOT / "src/crowdtwin/twin/cli/commands").glob("[!_]*.py")
    listed = re.findall(
        r"^\|[^|]*\| `([\w-]+)", prose(DOCS / "reference/commands.md").split("\n## ")[0], re.M
    )
    assert sorted(listed) == sorted(file.stem.replace("_", "-") for file in commands)


def test_the_index_lists_every_page():
    listed = {target for target, _ in links(INDEX)}
    assert [page for page in PAGES if page != INDEX and page.resolve() not in listed] == []


def test_every_source_path_in_the_manual_exists():
    pattern = r"(?<=[` ])(?:twin|sim|ingest|detectors|base|tests|benchmarks)/[\w/.]*\w(?=[` ])"
    named = {path for page in PAGES for path in re.findall(pattern, prose(page))}
    bases = (ROOT, ROOT / "src/crowdtwin")
    assert named
    assert sorted(path for path in named if not any((base / path).exists() for base in bases)) == []
