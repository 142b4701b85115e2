"""Drive the set-up page as a user does, and make what users bring to it."""

import json
from contextlib import contextmanager
from urllib.parse import urljoin

import yaml
from PIL import Image, ImageDraw
from playwright.sync_api import expect
from support.browser import open_page

DESK, TABLET = {"width": 1440, "height": 900}, {"width": 820, "height": 1180}
PICTURE, MARGIN, PIXELS_A_METRE = (1400, 1000), 100, 40  # of a building of 30 by 20 m


def write_plan_picture(path):
    """A hall with a reading room in its north-east corner, a west door, and a door between the two."""
    picture = Image.new("RGB", PICTURE, "white")
    pen = ImageDraw.Draw(picture)

    def wall(*ends, colour="black", width=9):
        pen.line([in_picture(end) for end in ends], colour, width)

    wall((0, 12), (0, 20), (30, 20), (30, 0), (0, 0), (0, 8))
    wall((20, 20), (20, 10), (24, 10))
    wall((26, 10), (30, 10))
    wall((0, -1.2), (30, -1.2), colour="grey", width=2)
    for words, place in (("HALL", (10, 16)), ("READING ROOM", (25, 18)), ("30.00 m", (15, -1.8))):
        pen.text(in_picture(place), words, "dimgrey", anchor="mm", font_size=26)
    picture.save(path)
    return path


def in_picture(point):
    return MARGIN + PIXELS_A_METRE * point[0], PICTURE[1] - MARGIN - PIXELS_A_METRE * point[1]


def site_file(folder):
    return yaml.safe_load((folder / "site.yaml").read_text())


def features(folder, kind):
    plan = json.loads((folder / "plan.geojson").read_text())
    return [feature for feature in plan["features"] if feature["properties"]["kind"] == kind]


class SetUp:
    def __init__(self, page):
        self.page, self.side = page, page.get_by_role("complementary")

    def on_plan(self, point):
        """Where plan metres are on the screen, going by a floor whose corners are 0, 0 and 30, 20."""
        left, top, width, height = self._box(".shape.is-floor")
        return left + width * point[0] / 30, top + height * (1 - point[1] / 20)

    def on_picture(self, point):
        """Where the building's metres are on the screen, going by its picture."""
        left, top, width, height = self._box("image.backdrop")
        across, down = in_picture(point)
        return left + width * across / PICTURE[0], top + height * down / PICTURE[1]

    def on_still(self, pixel, size):
        left, top, width, height = self._box(".still canvas")
        return left + width * pixel[0] / size[0], top + height * pixel[1] / size[1]

    def _box(self, selector):
        self.settle()
        box = self.page.locator(selector).first.evaluate("one => one.getBoundingClientRect().toJSON()")
        return box["left"], box["top"], box["width"], box["height"]

    def settle(self):
        """Let the page draw, as it has time to between a hand's movements."""
        self.page.evaluate("() => new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    def click(self, *spots):
        for spot in spots:
            self.page.mouse.click(*spot)
            self.settle()

    def drag(self, start, end):
        mouse = self.page.mouse
        mouse.move(*start)
        mouse.down()
        mouse.move(*end, steps=3)
        mouse.up()
        self.settle()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def tool(self, name):
        self.page.get_by_role("toolbar").get_by_role("button", name=name).click()
        self.settle()

    def pick(self, name):
        """Select something from the panel's list."""
        if self.button("Back").is_visible():
            self.button("Back").click()
        self.side.get_by_role("listitem").get_by_role("button", name=name).first.click()

    def fill(self, label, text):
        field = self.page.get_by_label(label, exact=True)
        field.fill(text)
        field.press("Enter")
        self.settle()

    def choose(self, label, option):
        self.page.get_by_label(label, exact=True).select_option(label=option)
        self.settle()

    def save(self):
        with self.page.expect_response(lambda reply: reply.request.method == "PUT", timeout=300_000):
            self.button("Save").click()
        expect(self.page.locator(".state")).to_have_text("All saved")


@contextmanager
def setting_up(browser, url, viewport=DESK, **options):
    with open_page(browser, urljoin(str(url), "setup"), viewport, **options) as page:
        page.locator(".drawing .grid").wait_for(state="attached")
        yield SetUp(page)
