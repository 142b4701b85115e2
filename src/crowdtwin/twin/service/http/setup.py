"""Set-up in the browser."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Body, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from crowdtwin.ingest.errors import quoted
from crowdtwin.twin.authoring.editor.activity import ActivityMonitor, RecentActivity
from crowdtwin.twin.authoring.editor.backdrop import encode_frame
from crowdtwin.twin.authoring.editor.edits import GroundPoints, SiteEdit
from crowdtwin.twin.authoring.editor.folder import NotSavedError, is_packaged
from crowdtwin.twin.authoring.editor.homography_fit import HomographyFit, fit_points
from crowdtwin.twin.authoring.editor.session import Editor, OpenedSite
from crowdtwin.twin.authoring.editor.site_files import EditProblem
from crowdtwin.twin.service.http.backdrops import BINARY, PICTURE, picture_reply
from crowdtwin.twin.service.inputs.cameras import LiveCamera
from crowdtwin.twin.service.mqtt.topics import Topics
from crowdtwin.twin.service.runtime.driver import Driver
from crowdtwin.twin.site.reader import SITE_FILE
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.renaming import Renaming

_PREFIX = "/api/setup"
_UPLOAD = {"required": True, "content": {"image/*": BINARY}}


@dataclass(frozen=True)
class CheckReply:
    findings: list[EditProblem]


@dataclass(frozen=True)
class SaveReply:
    """`opened` is null if a mistake has stopped the save."""

    findings: list[EditProblem]
    opened: OpenedSite | None


@dataclass(frozen=True)
class PictureReply:
    image: str  # its name in a draft's backdrops


@dataclass(frozen=True)
class BrokerReply:
    """Where a counter publishes the twin's own messages: under `topic`, with its name as the last level."""

    host: str
    port: int
    topic: str


def router(driver: Driver, cameras: Sequence[LiveCamera], reload: Callable[[Renaming], None]) -> APIRouter:
    routes = APIRouter(prefix=_PREFIX, tags=["set-up"])
    routes.include_router(_files(driver.site, reload))
    routes.include_router(_sensors(driver, cameras))
    return routes


def _files(site: Site, reload: Callable[[Renaming], None]) -> APIRouter:
    routes = APIRouter(responses={409: {"description": "The files have changed, or are read-only"}})
    file = site.file or (site.folder / SITE_FILE if is_packaged(site.folder) else None)
    editor = Editor(file, reload) if file else None

    @contextmanager
    def editing() -> Iterator[Editor]:
        if editor is None:
            raise HTTPException(409, "this site was made by a program, and has no files to edit")
        try:
            yield editor
        except NotSavedError as error:
            raise HTTPException(409, str(error)) from error

    @routes.get("/site")
    def open_site() -> OpenedSite:
        """The site's files as they are now, as a draft."""
        with editing() as files:
            return files.open()

    @routes.put("/site")
    def save_site(draft: SiteEdit) -> SaveReply:
        """Check a draft and, if it has no mistake, write it and have the twin take it up."""
        with editing() as files:
            outcome = files.save(draft)
            return SaveReply(outcome.findings, files.open() if outcome.is_usable else None)

    @routes.post("/check")
    def check_draft(draft: SiteEdit) -> CheckReply:
        with editing() as files:
            return CheckReply(files.check(draft))

    @routes.post(
        "/archive", response_class=Response, responses={200: {"content": {"application/zip": BINARY}}}
    )
    def download_draft(draft: SiteEdit) -> Response:
        """The files that a save would write."""
        with editing() as files:
            return Response(files.archive(draft), media_type="application/zip")

    @routes.post("/picture", openapi_extra={"requestBody": _UPLOAD})
    async def load_picture(request: Request) -> PictureReply:
        """Take a picture of a plan. It is written with the first saved draft that names it."""
        with editing() as files:
            return PictureReply((await run_in_threadpool(files.load_picture, await request.body())).name)

    @routes.get("/picture", response_class=Response, responses=PICTURE)
    def picture(image: str) -> Response:
        with editing() as files:
            return picture_reply(files.picture(image))

    return routes


def _sensors(driver: Driver, cameras: Sequence[LiveCamera]) -> APIRouter:
    routes = APIRouter()
    monitor = ActivityMonitor(driver.site)
    driver.taps.append(monitor.take)

    @routes.get("/heard")
    def heard(tracks: Annotated[str | None, Query(description="A source's id.")] = None) -> RecentActivity:
        """What has come in since the twin last started."""
        return monitor.heard(driver.latest(), driver.clock(), tracks)

    @routes.get("/broker")
    def broker() -> BrokerReply | None:
        mqtt = driver.site.settings.mqtt
        return BrokerReply(*mqtt.address, Topics(driver.site.name).of("in")) if mqtt else None

    @routes.post("/fit")
    def fit(ground_points: Annotated[GroundPoints, Body(embed=True)]) -> HomographyFit:
        """How well rows of [u, v, x, y] agree."""
        return fit_points(ground_points)

    @routes.get("/still", response_class=Response, responses=PICTURE)
    def still(camera: str) -> Response:
        """A live camera's newest picture. Nothing is stored."""
        frame = next((one.still() for one in cameras if one.id == camera), None)
        if frame is None:
            raise HTTPException(404, f"camera {quoted(camera)} has no picture now: check its address")
        return Response(encode_frame(frame), media_type="image/jpeg", headers={"Cache-Control": "no-store"})

    return routes
