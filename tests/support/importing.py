"""Start sites from files that a test has written."""

import shapely

from crowdtwin.twin.authoring.importers.draft import Hints
from crowdtwin.twin.authoring.importers.start import start_site


def started(folder, name, content=None, /, **hints):
    """From the file `name` in `folder`, which is written first if there is `content`."""
    if content is not None:
        (folder / name).write_text(content, encoding="utf-8", newline="")
    out = folder / f"site-{len(list(folder.iterdir()))}"
    return start_site(folder / name, out, Hints(**hints))


def drawn(result, kind):
    return [feature for feature in result.site.plan.features if feature.kind == kind]


def floor(result, storey="0"):
    return result.site.plan.walkable(storey)


def is_walkable(result, x, y):
    return floor(result).contains(shapely.Point(x, y))


def says(result, words):
    return any(words in note for note in result.notes)
