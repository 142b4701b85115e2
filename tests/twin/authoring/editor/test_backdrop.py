import io

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.authoring.editor.backdrop import MAX_SIDE, encode
from crowdtwin.twin.authoring.importers.writing import start_blank
from crowdtwin.twin.site.reader import read_site
from crowdtwin.twin.site.warnings import site_warnings


def saved(image, form="png", **options):
    image.save(content := io.BytesIO(), form, **options)
    return content.getvalue()


def pixels(picture):
    return np.asarray(Image.open(io.BytesIO(picture.content)))


def test_a_site_starts_from_a_picture_that_awaits_its_scale(tmp_path):
    Image.new("L", (40, 30)).save(tmp_path / "plan.tiff")
    reading = read_site(start_blank(tmp_path / "site", name="010", image=tmp_path / "plan.tiff"))
    (backdrop,) = reading.site.settings.backdrops
    assert (reading.site.name, backdrop.width) == ("010", None)
    assert Image.open(tmp_path / "site" / backdrop.image).size == (40, 30)
    assert ["no scale yet" in warning.cause for warning in site_warnings(*reading)] == [True]
    with pytest.raises(InputError, match="exists already"):
        start_blank(tmp_path / "site", name="other", image=tmp_path / "plan.tiff")


def test_a_bad_name_leaves_nothing_behind(tmp_path):
    Image.new("L", (40, 30)).save(tmp_path / "plan.png")
    with pytest.raises(InputError, match="cannot name a topic"):
        start_blank(tmp_path / "site", name="a/b", image=tmp_path / "plan.png")
    assert not (tmp_path / "site").exists()


def test_nothing_but_the_pixels_is_kept():
    notes = PngImagePlugin.PngInfo()
    notes.add_text("Author", "confidential")
    picture = encode(saved(Image.new("RGB", (8, 8), "red"), pnginfo=notes) + b"<script>")
    assert b"confidential" not in picture.content
    assert b"<script>" not in picture.content
    assert (pixels(picture) == (255, 0, 0)).all()


@pytest.mark.parametrize(
    ("image", "level"),
    [
        (Image.new("RGBA", (4, 4)), 255),
        (Image.new("I;16", (4, 4), 257 * 100), 100),
        (Image.new("1", (4, 4)), 0),
    ],
    ids=["transparent", "16 bits", "1 bit"],
)
def test_drawings_and_scans_look_as_on_paper(image, level):
    assert (pixels(encode(saved(image))) == level).all()


def test_a_photograph_is_set_upright_and_a_large_one_shrunk():
    turned = Image.Exif()
    turned[0x0112] = 6
    picture = encode(saved(Image.new("RGB", (2 * MAX_SIDE, 64)), "jpeg", exif=turned))
    assert (picture.format, picture.size) == ("jpeg", (32, MAX_SIDE))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: b"%PDF-1.7", "export a PDF"),
        (lambda: b"<svg xmlns='http://www.w3.org/2000/svg'/>", "no PNG"),
        (lambda: saved(Image.effect_noise((64, 64), 50))[:500], "damaged"),
        (lambda: saved(Image.new("1", (9000, 9000))), "80 million pixels"),
        (lambda: bytes(33 * 2**20), "32 MiB"),
    ],
)
def test_what_is_no_usable_picture_is_refused_with_the_cause(make, cause):
    with pytest.raises(InputError, match=cause):
        encode(make())
