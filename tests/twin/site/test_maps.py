import numpy as np
import pytest
from PIL import Image

from crowdtwin.ingest.errors import InputError
from crowdtwin.sim.behaviours.settings import MapSettings
from crowdtwin.twin.site.maps import read_map

NAN = np.nan


def read(folder, name, text=None, quantity="friction", **keys):
    if text is not None:
        (folder / name).write_text(text)
    return read_map(folder, MapSettings(file=name, **keys), quantity, ("0", "1"))


def xml(*cells, size='cellSize="0.2"'):
    return f"<terrain {size}>" + "".join(f"<cell {cell}/>" for cell in cells) + "</terrain>"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.xml", xml('x="12" y="5" friction="0.85"', 'x="13" y="6" friction="0.5"')),
        ("a.XML", xml('y="6" x="13" friction="0.5"', 'x="12" y="5" friction="0,85"', size='xmlns="urn:a"')),
        ("a.csv", "x,y,friction\n12,5,0.85\n13,6,0.5\n"),
        ("a.csv", "Floor survey\n\nY;X;Friction\n5;12;0,85\n6;13;0,5\n;;\n"),
    ],
)
def test_cells_are_counted_from_the_origin(tmp_path, name, text):
    grid = read(tmp_path, name, text, origin=(10, -3), storey="1")
    np.testing.assert_allclose(grid.values, [[0.85, NAN], [NAN, 0.5]])
    assert (grid.left, grid.bottom, grid.cell, grid.storey) == pytest.approx((12.4, -2, 0.2, 1))


def test_an_image_stands_upright_and_says_nothing_where_it_is_transparent(tmp_path):
    pixels = np.array([[[255, 255], [51, 255]], [[0, 255], [255, 0]]], np.uint8)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    Image.fromarray(pixels[..., 0].astype(np.uint16) * 257).save(tmp_path / "deep.png")
    np.testing.assert_allclose(read(tmp_path, "a.png", quantity="salience").values, [[0, NAN], [1, 0.2]])
    np.testing.assert_allclose(read(tmp_path, "deep.png").values, [[0.05, 1], [1, 0.2]])


@pytest.mark.parametrize(
    ("name", "text", "keys", "cause"),
    [
        ("a.xml", None, {}, "No such file"),
        ("a.xml", "<terrain>", {}, "line 1"),
        ("a.xml", xml(), {}, "lists no cell"),
        ("a.xml", xml('x="1" y="1" friction="1"', 'x="1" y="2"'), {}, "cell 2: friction is missing"),
        ("a.xml", xml('x="1" y="1" friction="85"'), {}, "cell 1: give a friction of 0.05 to 3"),
        ("a.xml", xml('x="1" y="1" friction="1"', size='cellSize="0"'), {}, "cellSize is 0"),
        ("a.xml", xml('x="1" y="1" friction="1"', size='cell_size="1"'), {}, "write cell_size as cellSize"),
        ("a.xml", xml('x="1" y="1" friction="1"'), {"cell_size": 0.5}, "but cell_size is 0.5"),
        ("a.csv", "x,y,friction\n2.4,1,0.8\n", {}, "line 2: x and y count cells"),
        ("a.csv", "x,y,friction\n1,1,0.8\n2,1,wet\n", {}, "line 3"),
        ("a.csv", "x,y,friction\n0,0,1\n90000,90000,1\n", {}, "spans 90,001 by 90,001 cells"),
        ("a.csv", "x,y,friction\n0,0,1\n", {"storey": "2"}, "no storey '2'"),
        ("a.png", "not an image", {}, "cannot identify"),
    ],
)
def test_a_faulty_map_is_refused_with_the_place_and_the_cause(tmp_path, name, text, keys, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, name, text, **keys)


def test_entities_that_multiply_are_refused(tmp_path):
    entities = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 10))
    with pytest.raises(InputError, match="amplification"):
        read(tmp_path, "a.xml", f'<!DOCTYPE t [<!ENTITY e0 "cell">{entities}]><terrain>&e9;</terrain>')
