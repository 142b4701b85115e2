"""The pictures under a site's plan, for whoever may look at it."""

from contextlib import suppress
from dataclasses import dataclass

from fastapi import APIRouter, HTTPException, Response

from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.authoring.editor.backdrop import Picture, read_picture
from crowdtwin.twin.site.site import Site

BINARY = {"schema": {"type": "string", "format": "binary"}}
PICTURE: dict[int | str, dict[str, object]] = {200: {"content": {"image/png": BINARY, "image/jpeg": BINARY}}}


@dataclass(frozen=True)
class BackdropRow:
    """A picture in plan metres, turned anticlockwise by `turn` degrees about its lower left corner x, y."""

    storey: str
    url: str  # from the service's root
    x: float
    y: float
    width: float
    height: float
    turn: float


def picture_reply(picture: Picture) -> Response:
    return Response(picture.content, media_type=f"image/{picture.format}")


def router(site: Site) -> APIRouter:
    routes = APIRouter(prefix="/api/backdrops", tags=["state"])
    entries = site.settings.backdrops

    @routes.get("")
    def backdrops() -> list[BackdropRow]:
        """Those that have a scale, and can be read."""
        rows = []
        for index, one in enumerate(entries):
            with suppress(InputError):
                if one.width is not None:
                    across, up = read_picture(site.folder / one.image).size
                    size = one.width, one.width * up / across
                    rows.append(
                        BackdropRow(one.storey, f"api/backdrops/{index}", one.x, one.y, *size, one.turn)
                    )
        return rows

    @routes.get("/{index}", response_class=Response, responses=PICTURE)
    def backdrop(index: int) -> Response:
        with suppress(InputError):
            if 0 <= index < len(entries):
                return picture_reply(read_picture(site.folder / entries[index].image))
        raise HTTPException(404, f"there is no backdrop {index}")

    return routes
