"""Certificates from an authority made for one test, and the real servers with TLS switched on."""

import ssl
from pathlib import Path

import httpx
import trustme
from support.servers import LOOPBACK, InfluxDB, Mosquitto


class Authority:
    """Writes `ca.pem` into its folder."""

    def __init__(self, folder):
        self.folder, self._ca = Path(folder), trustme.CA()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.pem = self.folder / "ca.pem"
        self._ca.cert_pem.write_to_path(self.pem)

    def issue(self, name=LOOPBACK, **options):
        """The paths of a new certificate and of its key."""
        issued = self._ca.issue_cert(name, common_name=name, **options)
        certificate, key = self.folder / f"{name}.pem", self.folder / f"{name}.key"
        issued.cert_chain_pems[0].write_to_path(certificate)
        issued.private_key_pem.write_to_path(key)
        return certificate, key

    def trust(self):
        return ssl.create_default_context(cafile=self.pem)


class TlsMosquitto(Mosquitto):
    """Has a listener with TLS at `tls_port`, beside the plain one that a test's own client uses."""

    def secure(self, port, certificate, key, clients=None):
        """With `clients`, only those with a certificate from that authority may connect."""
        self.tls_port = port
        self.extra += f"user root\nlistener {port} {LOOPBACK}\ncertfile {certificate}\nkeyfile {key}\n"
        self.extra += f"cafile {clients.pem}\nrequire_certificate true\n" if clients else ""
        return self


class TlsInfluxDB(InfluxDB):
    """Wants the password of the user `twin`."""

    def __init__(self, folder, authority, password):
        super().__init__(folder)
        self.url = self.url.replace("http:", "https:")
        self._authority, self._password = authority, password

    def ask(self, text):
        query = {"db": "crowdtwin", "q": text}
        with httpx.Client(verify=self._authority.trust(), trust_env=False) as client:
            reply = client.post(f"{self.url}/query", params=query, auth=("twin", self._password))
        return reply.raise_for_status().json()["results"][0].get("series")

    def start(self):
        super().start()
        self.ask(f"CREATE USER twin WITH PASSWORD '{self._password}' WITH ALL PRIVILEGES")

    def _config(self, text):
        certificate, key = self._authority.issue()
        secured = f'https-enabled = true\nhttps-certificate = "{certificate}"\nhttps-private-key = "{key}"'
        return super()._config(text.replace("[http]", f"[http]\nauth-enabled = true\n{secured}"))
