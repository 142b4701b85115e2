"""Pictures of a storey's plan."""

import hashlib
import io
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.site.errors import read_limited

SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".gif", ".bmp", ".tif", ".tiff")
# The numbers below are chosen, not fitted.
MAX_FILE_BYTES = 32 * 2**20  # bytes
MAX_PIXELS = 80_000_000
MAX_SIDE = 4096  # pixels that are kept: 5 cm each on a building of 200 m
OWN_NAME = re.compile(r"backdrop-[0-9a-f]{12}\.(png|jpeg)")

_FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF")
_TOO_MANY_PIXELS = f"it has over {MAX_PIXELS // 10**6} million pixels: save it at a lower resolution"


@dataclass(frozen=True)
class Picture:
    """Pixels alone, encoded anew: nothing else of the user's file is in it."""

    content: bytes
    format: str  # png or jpeg
    size: tuple[int, int]

    @property
    def name(self) -> str:
        return f"backdrop-{hashlib.sha256(self.content).hexdigest()[:12]}.{self.format}"


def encode(content: bytes) -> Picture:
    """Upright, on white, and no larger than a browser draws quickly. Raises InputError."""
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_FILE_BYTES // 2**20} MiB")
    try:
        with Image.open(io.BytesIO(content), formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            form = "jpeg" if image.format in ("JPEG", "MPO") else "png"
            flat = _flattened(image)
    except Image.DecompressionBombError:
        raise InputError(_TOO_MANY_PIXELS) from None
    except UnidentifiedImageError:
        raise InputError(
            "it is no PNG, JPEG, WebP, GIF, BMP or TIFF picture: export a PDF or a drawing as PNG"
        ) from None
    except (OSError, ValueError, SyntaxError, EOFError):
        raise InputError("the picture is damaged or incomplete: save it again") from None
    flat.save(encoded := io.BytesIO(), form, quality=90, compress_level=3)
    return Picture(encoded.getvalue(), form, flat.size)


def _flattened(image: Image.Image) -> Image.Image:
    image.draft(None, (MAX_SIDE, MAX_SIDE))
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I"):  # a 16-bit scan, which `convert` would clip to white
        image = image.convert("I").point(lambda level: level / 257)
    image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    image.thumbnail((MAX_SIDE, MAX_SIDE))
    paper = Image.new("RGB", image.size, "white")
    paper.paste(image, mask=image if image.mode == "RGBA" else None)
    return paper


def encode_frame(frame: NDArray[Any]) -> bytes:
    """A camera's picture, in OpenCV's order of colours, as a JPEG of the same size."""
    Image.fromarray(frame[..., ::-1]).save(encoded := io.BytesIO(), "jpeg", quality=90)
    return encoded.getvalue()


def read_picture(path: Path) -> Picture:
    """Raises InputError."""
    return _read_picture(path, path.stat().st_mtime_ns if path.exists() else None)


@lru_cache(32)
def _read_picture(path: Path, _changed: int | None) -> Picture:
    content = read_limited(path, MAX_FILE_BYTES)
    try:
        return encode(content)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
