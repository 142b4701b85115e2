"""Read the page's feed as a page does, and look at the plan in a browser."""

import struct
from dataclasses import replace

import numpy as np
from support.browser import button, region
from support.dashboard import now
from websockets.sync.client import connect

from crowdtwin.detectors.findings import SiteFields
from crowdtwin.detectors.grid import FieldGrid

# Where a point of the plan is in the window.
_PIXEL_OF = """([x, y]) => {
    const point = new DOMPoint(x, -y).matrixTransform(document.querySelector(".solid").getScreenCTM());
    return [point.x, point.y];
}"""
_INK_AT = """([name, left, top]) => {
    const canvas = document.querySelector(`canvas.${name}`);
    const box = canvas.getBoundingClientRect();
    return [...canvas.getContext("2d").getImageData(left - box.left, top - box.top, 1, 1).data];
}"""


def socket_to(url, **options):
    return connect(f"{url.replace('http', 'ws')}/live", proxy=None, max_size=None, **options)


def framed(update):
    """Each section's name and body."""
    while update:
        name, length = struct.unpack_from("<12sI", update)
        yield name.decode().strip(), update[16 : 16 + length]
        update = update[16 + length :]


def next_update(socket, *wanted):
    socket.send(" ".join(["next", *wanted]))
    return dict(framed(socket.recv()))


def moments(body):
    return [dict(framed(moment)) for _, moment in framed(body)]


def read_points(body, dtype):
    """The rows, their places on the plan as [row, axis], and the size of each."""
    _, left, bottom, unit, size = struct.unpack_from("<5d", body)
    rows = np.frombuffer(body[40:], dtype)
    return rows, np.column_stack([left + unit * rows["x"], bottom + unit * rows["y"]]), size


def fields_round(site, x, y, *, predicted, observed, radius=1):
    """The same forces in each cell within `radius` of a point of the first storey, and nobody elsewhere."""
    plane = site.space.plane
    grid = FieldGrid.over(plane)
    density, forces = np.zeros(grid.size, np.float32), np.ones((grid.size, 2), np.float32)
    density[grid.disc(complex(*plane.from_plan(x, y, 0)), radius)] = 1
    return SiteFields(
        time=now(), grid=grid, density=density, predicted=forces * predicted, observed=forces * observed
    )


def believe(stage, **changes):
    stage.show(plan_view=replace(stage.snapshot.plan_view, **changes))


def walk(stage, vx, vy=0):
    """Give the people who were placed a velocity."""
    people = stage.snapshot.people
    stage.show(people=replace(people, vx=people.vx + vx, vy=people.vy + vy))


def on_plan(page, name):
    return button(region(page, "Plan"), name)


def pixel_of(page, x, y):
    page.locator(".solid").wait_for()
    return np.array(page.evaluate(_PIXEL_OF, [x, y]))


def ink_at(page, layer, x, y, *, shift=(0, 0)):
    """Red, green, blue and opacity of a layer's canvas, `shift` pixels from a point of the plan."""
    return page.evaluate(_INK_AT, [layer, *(pixel_of(page, x, y) + shift).tolist()])


def opacity_at(page, layer, x, y, **where):
    return ink_at(page, layer, x, y, **where)[3]
