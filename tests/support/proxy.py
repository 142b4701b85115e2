"""nginx in front of a service, with the configuration that the project ships."""

from pathlib import Path

from support.certificates import Authority
from support.servers import LOOPBACK, Peer

_SHIPPED = Path(__file__).parents[2] / "deploy" / "nginx" / "crowdtwin.conf"
_BUFFERS = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


class Nginx(Peer):
    """Serves `upstream` at `url`, which has TLS and a sub-path."""

    program = "nginx"

    def __init__(self, folder, upstream):
        super().__init__(folder)
        self.url = f"https://{LOOPBACK}:{self.port}/twin/"
        self._upstream = upstream

    def _arguments(self):
        certificate, key = Authority(self.folder).issue()
        server = _SHIPPED.read_text()
        for shipped, ours in {
            "listen 443": f"listen {LOOPBACK}:{self.port}",
            "/etc/ssl/crowdtwin/twin.pem": certificate,
            "/etc/ssl/crowdtwin/twin.key": key,
            "http://127.0.0.1:8000": self._upstream,
        }.items():
            assert shipped in server
            server = server.replace(shipped, str(ours))
        buffers = "".join(f"{name}_temp_path {name};\n" for name in _BUFFERS)
        main = "daemon off;\nmaster_process off;\npid pid;\nevents {}\n"
        config = self._config(f"{main}http {{\naccess_log off;\n{buffers}{server}}}\n")
        return ["-e", "stderr", "-p", self.folder, "-c", config]
