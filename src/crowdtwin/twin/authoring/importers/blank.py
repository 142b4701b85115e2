"""A site with nothing in it, or only a picture to draw on."""

import re
from pathlib import Path

import tzlocal
import yaml

from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.authoring.editor.backdrop import read_picture
from crowdtwin.twin.site.reader import SITE_FILE, read_site


def first_keys(out: Path, name: str | None, timezone: str | None) -> dict[str, object]:
    """Those of any new site. By default it is named after its folder, and in this machine's timezone."""
    return {
        "name": name or re.sub(r"[^\w-]+", "-", out.resolve().name).strip("-")[:64] or "site",
        "timezone": timezone or tzlocal.get_localzone_name() or "UTC",
    }


def start_blank(
    out: Path, *, name: str | None = None, timezone: str | None = None, image: Path | None = None
) -> Path:
    """Write the site, whose picture then awaits its scale, and return its site file. Raises InputError."""
    file, picture = out / SITE_FILE, read_picture(image) if image else None
    if file.exists():
        raise InputError(f"{file} exists already: give another folder")
    keys = first_keys(out, name, timezone)
    if picture:
        keys["backdrops"] = [{"image": picture.name}]
    content = yaml.safe_dump(keys, sort_keys=False, allow_unicode=True).replace("\n- ", "\n  - ").encode()
    read_site(file, {file: content})
    out.mkdir(parents=True, exist_ok=True)
    if picture:
        (out / picture.name).write_bytes(picture.content)
    file.write_bytes(content)
    return file
