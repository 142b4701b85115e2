"""A made-up railway as a GTFS feed, and messages of its live updates."""

import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

from google.transit.gtfs_realtime_pb2 import FeedMessage

TABLES = {
    "agency.txt": "agency_name,agency_url,agency_timezone\nRail,https://example.org,Europe/Vienna\n",
    "stops.txt": """stop_id,stop_name,parent_station,platform_code
west,West,,
mill,Mill,,
central,Central,,
c1,Central,central,1
c2,Central,central,2
east,East,,
""",
    "routes.txt": "route_id,route_short_name,route_type\nic,IC,102\nu,U1,1\n",
    "calendar.txt": """service_id,monday,tuesday,wednesday,thursday,friday,saturday,sunday,start_date,end_date
daily,1,1,1,1,1,1,1,20200101,20991231
weekdays,1,1,1,1,1,0,0,20270101,20270331
""",
    "calendar_dates.txt": "service_id,date,exception_type\nweekdays,20270302,2\nweekdays,20270306,1\n",
    "trips.txt": """route_id,service_id,trip_id,trip_headsign,direction_id
ic,weekdays,morning,"East, fast",0
ic,daily,night,East,0
ic,daily,elsewhere,Mill,0
u,daily,shuttle,East,0
""",
    "stop_times.txt": """trip_id,arrival_time,departure_time,stop_id,stop_sequence
morning,8:00:00,8:00:00,west,10
morning,08:10:00,08:10:00,mill,20
night,23:50:00,23:50:00,west,1
morning,08:40:00,08:40:00,east,40
morning,08:20:00,08:22:00,c1,30
night,24:30:00,24:31:00,c2,2
elsewhere,09:00:00,09:00:00,west,1
elsewhere,09:10:00,09:10:00,mill,2
shuttle,00:00:00,00:00:00,mill,1
shuttle,,,c2,2
shuttle,00:10:00,00:10:00,east,3
""",
    "frequencies.txt": "trip_id,start_time,end_time,headway_secs\nshuttle,12:00:00,12:40:00,1200\n",
}


def write_feed(path, within="", **tables):
    """A zip file or a folder, by its suffix. Tables are named without `.txt`, and None leaves one out."""
    given = TABLES | {f"{name}.txt": text for name, text in tables.items()}
    texts = {name: text for name, text in given.items() if text is not None}
    if path.suffix == ".zip":
        with zipfile.ZipFile(path.with_suffix(".draft"), "w", zipfile.ZIP_DEFLATED) as archive:
            for name, text in texts.items():
                archive.writestr(within + name, text)
        return path.with_suffix(".draft").replace(path)
    path.mkdir(exist_ok=True)
    for name, text in texts.items():
        (path / name).write_text(text, "utf-8", newline="")
    return path


def message(*updates, **header):
    entities = [{"id": str(number), "trip_update": update} for number, update in enumerate(updates)]
    return FeedMessage(header={"gtfs_realtime_version": "2.0", **header}, entity=entities).SerializeToString()


def update(trip, *stops, delay=None, properties=None, **descriptor):
    trip = {"trip_id": trip, **descriptor}
    return {"trip": trip, "stop_time_update": stops, "delay": delay, "trip_properties": properties}


class FeedServer:
    """Answers with `status` and `content()`, and keeps each request's path and headers."""

    def __init__(self):
        self.status = 200
        self.content = message
        self.requests = []

    def __enter__(self):
        feed = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                feed.requests.append((self.path, self.headers))
                self.send_response(feed.status)
                self.end_headers()
                self.wfile.write(feed.content())

            def log_message(self, *_):
                pass

        self._server = HTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/trips"
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
