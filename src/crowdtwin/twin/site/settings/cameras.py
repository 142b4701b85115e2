"""The `cameras` of a site file."""

import re
from dataclasses import dataclass, field
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from crowdtwin.ingest.columns import check_name
from crowdtwin.ingest.homography import Homography

PASSWORD = "{password}"  # stands for the password in a camera's address

_SCHEMES = ("rtsp", "rtsps", "http", "https")
_PASSWORD_IN_QUERY = re.compile(r"\b(password|passwd|pass|pwd|token)=(?!\{password\})", re.IGNORECASE)

Side = Annotated[int, Field(ge=32, le=4096)]


@dataclass(frozen=True, kw_only=True)
class PersonModel:
    """An ONNX object detector."""

    path: str  # relative to the site file
    size: tuple[Side, Side] = (640, 640)  # the width and height of its input
    person: Annotated[int, Field(ge=0)] | None = None  # its class for people; by default COCO's


@dataclass(frozen=True, kw_only=True)
class CameraEntry:
    id: Annotated[str, Field(min_length=1), AfterValidator(check_name)]
    url: str | None = field(default=None, repr=False)
    trusted_network: bool = False  # its password may go to another machine without TLS
    device: Annotated[int, Field(ge=0, lt=100)] | None = None  # the number of a USB camera
    fps: Annotated[float, Field(ge=0.01, le=1000)] | None = None  # in place of a video file's own rate
    ground_points: tuple[tuple[float, float, float, float], ...] = ()
    storey: str | None = None
    model: PersonModel | None = None

    def __post_init__(self) -> None:
        if self.url is not None:
            _check_url(self.url)
            if self.device is not None:
                raise ValueError("give `url` or `device`, not both")
        if self.ground is None and self.model:
            raise ValueError("a `model` needs ground_points, to place the people that it finds")

    @property
    def ground(self) -> Homography | None:
        return Homography.fit(self.ground_points) if self.ground_points else None

    @property
    def password_variable(self) -> str:
        return f"CROWDTWIN_CAMERA_{re.sub('[^A-Z0-9]', '_', self.id.upper())}_PASSWORD"


def _check_url(url: str) -> None:
    """The errors do not quote the address, which may hold a secret."""
    scheme, _, rest = url.partition("://")
    # A password may itself hold any of / ? # @, so the address cannot be split in the usual way first.
    password = rest.rpartition("@")[0].partition(":")[2]
    if password not in ("", PASSWORD) or _PASSWORD_IN_QUERY.search(rest):
        raise ValueError(
            f"the address holds a password: write {PASSWORD} there, and set it in the environment"
        )
    if scheme not in _SCHEMES or not url.isprintable() or not urlsplit(url).hostname:
        raise ValueError("give an address such as rtsp://viewer:{password}@192.0.2.10/stream")
